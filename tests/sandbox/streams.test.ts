import assert from "node:assert/strict";
import { createPublicKey } from "node:crypto";
import { once } from "node:events";
import { createServer, type Server } from "node:http";
import { type AddressInfo, connect, createServer as createRelay, type Socket } from "node:net";
import { buffer } from "node:stream/consumers";
import { PubSub, v1 } from "@google-cloud/pubsub";
import { credentials } from "@grpc/grpc-js";
import { OAuth2Client } from "google-auth-library";
import { MINUTE, SECOND, subscription, texts, topic, until, useSandbox } from "./harness";

describe("sandbox: gRPC", () => {
  const h = useSandbox();
  let client: v1.SubscriberClient;
  const clientOf = (port: number, options = {}) =>
    new v1.SubscriberClient({
      servicePath: "127.0.0.1",
      port,
      sslCreds: credentials.createInsecure(),
      projectId: "demo-test",
      ...options,
    });
  beforeEach(() => void (client = clientOf(Number(new URL(h.sandbox.url).port))));
  afterEach(() => client.close());

  function open(settings: object = {}) {
    const stream = client.streamingPull();
    const received: any[] = [];
    const errors: any[] = [];
    stream.on("data", (reply) => received.push(...reply.receivedMessages)).on("error", (error) => errors.push(error));
    stream.write({ subscription: subscription("sub"), streamAckDeadlineSeconds: 30, ...settings });
    return { stream, received, errors };
  }

  it("keeps a stream within its flow control, and takes acks on it", async () => {
    await h.subscribe("sub");
    await h.publish(["a", "b", "c", "d"]);
    const { stream, received } = open({ maxOutstandingMessages: 2 });
    await until(() => received.length >= 2);
    assert.equal((await h.pull("sub", 1)).length, 1);
    stream.write({ ackIds: [received[0].ackId] });
    await until(() => received.length === 3);
  });

  // Google's own tests of seek take a message's ID from the reply, and only then look for the message.
  it("delivers a message after its publisher has the reply, and before it only when harsh", async () => {
    await h.subscribe("sub");
    const pubsub = new PubSub({ projectId: "demo-test", apiEndpoint: h.sandbox.host });
    const publisher = pubsub.topic("orders", { batching: { maxMessages: 1 } });
    const listener = pubsub.subscription("sub");
    const earlyOf = async (count: number) => {
      let early = 0;
      for (let n = 0; n < count; n++) {
        let hasReply = false;
        const arrived = once(listener, "message").then(() => hasReply || early++);
        await publisher.publishMessage({ json: { n } });
        hasReply = true;
        await arrived;
      }
      return early;
    };
    listener.on("message", (message) => message.ack());
    try {
      await earlyOf(1);
      assert.equal(await earlyOf(30), 0);
      h.sandbox.setHarsh(["earlyDelivery"]);
      assert.notEqual(await earlyOf(30), 0);
    } finally {
      await listener.close();
      await pubsub.close();
    }
  });

  it("redelivers on a stream when the stream's deadline passes", async () => {
    await h.subscribe("sub");
    const { received } = open();
    await h.publish(["a"]);
    await until(() => received.length === 1);
    h.now += 30 * SECOND;
    await until(() => received.length === 2);
    assert.equal(received[1].message.messageId, received[0].message.messageId);
  });

  it("gives nothing to the stream of a client whose process has ended", async () => {
    await h.subscribe("sub");
    // The kernel ends a dead process's connection with no word of HTTP/2, as this relay does.
    let upstream!: Socket;
    const relay = createRelay((socket) => {
      upstream = connect(Number(new URL(h.sandbox.url).port), "127.0.0.1");
      socket.on("error", () => {}).pipe(upstream, { end: false });
      upstream.pipe(socket);
    });
    await once(relay.listen(0, "127.0.0.1").unref(), "listening");
    client = clientOf((relay.address() as AddressInfo).port);
    const { received } = open();
    await h.publish(["before"]);
    await until(() => received.length === 1);
    relay.close();
    await once(upstream.end(), "close");
    await h.publish(["after"]);
    assert.deepEqual(texts(await h.pull("sub")), ["after"]);
  });

  it("closes a stream within 30 s when harsh, and its leases outlive it", async () => {
    h.sandbox.setHarsh(["closingStreams"]);
    await h.subscribe("sub");
    await h.publish(["a"]);
    const { received, errors } = open({ streamAckDeadlineSeconds: 60 });
    await until(() => received.length === 1);
    h.now += 30 * SECOND;
    await until(() => errors.length > 0);
    assert.deepEqual([errors[0].code, await h.pull("sub")], [14, []]);
  });

  it("ends a stream with NOT_FOUND when its subscription is deleted", async () => {
    await h.subscribe("sub");
    await h.publish(["a"]);
    const { received, errors } = open();
    await until(() => received.length === 1);
    await h.ok("DELETE", subscription("sub"));
    await until(() => errors.length > 0);
    assert.equal(errors[0].code, 5);
  });

  it("ends a stream with FAILED_PRECONDITION when its subscription is detached", async () => {
    await h.subscribe("sub");
    await h.publish(["a"]);
    const { received, errors } = open();
    await until(() => received.length === 1);
    await h.ok("POST", `${subscription("sub")}:detach`);
    await until(() => errors.length > 0);
    assert.equal(errors[0].code, 9);
  });

  it("refuses a keyed publish from outside a topic's regions, and in transit every call but a regional endpoint's", async () => {
    const confine = (enforceInTransit: boolean) =>
      h.ok("PATCH", `${topic("orders")}?updateMask=messageStoragePolicy`, {
        topic: { messageStoragePolicy: { allowedPersistenceRegions: ["europe-west1"], enforceInTransit } },
      });
    const publish = (orderingKey = "") =>
      h.outcome("POST", `${topic("orders")}:publish`, { messages: [{ data: "aGk=", orderingKey }] });
    await confine(false);
    await h.subscribe("sub");
    assert.equal(await publish("k"), "OK");
    h.sandbox.setRegion("us-east1");
    assert.deepEqual([await publish("k"), await publish()], ["FAILED_PRECONDITION", "OK"]);
    await confine(true);
    assert.equal(await publish(), "FAILED_PRECONDITION");
    const request = { subscription: subscription("sub"), maxMessages: 1 };
    await assert.rejects(client.pull(request), /FAILED_PRECONDITION.*europe-west1-pubsub\.googleapis\.com/);
    await client.close();
    // The connection is still to loopback: only the name in the request changes.
    client = clientOf(Number(new URL(h.sandbox.url).port), {
      "grpc.default_authority": "europe-west1-pubsub.googleapis.com",
    });
    assert.equal((await client.pull(request))[0].receivedMessages!.length, 1);
    h.sandbox.setRegion("europe-west1");
    assert.equal(await publish("k"), "OK");
  });

  it("refuses a stream to a member without the role", async () => {
    await h.subscribe("sub");
    h.sandbox.actAs("user:a@example.com");
    const { errors } = open();
    await until(() => errors.length > 0);
    assert.match(errors[0].message, /PERMISSION_DENIED.*pubsub\.subscriptions\.consume/);
  });

  it("tells Google's client which exactly-once ack failed", async () => {
    await h.subscribe("sub", { enableExactlyOnceDelivery: true });
    await h.publish(["a"]);
    const [{ ackId }] = await h.pull("sub");
    h.now += MINUTE;
    const failure: any = await client
      .acknowledge({ subscription: subscription("sub"), ackIds: [ackId] })
      .catch((error) => error);
    assert.deepEqual([failure.code, failure.errorInfoMetadata], [3, { [ackId]: "PERMANENT_FAILURE_INVALID_ACK_ID" }]);
  });

  it("shares policies with REST", async () => {
    await h.subscribe("sub");
    await h.grant(subscription("sub"), "pubsub.viewer", "user:a@example.com");
    const [policy] = await client.getIamPolicy({ resource: subscription("sub") } as any);
    assert.deepEqual(policy.bindings[0]!.members, ["user:a@example.com"]);
    await client.setIamPolicy({ resource: subscription("sub"), policy: { etag: policy.etag } } as any);
    assert.deepEqual(h.sandbox.inventory().iam, {});
  });
});

describe("sandbox: push", () => {
  const h = useSandbox();
  let server: Server, pushEndpoint: string, status: number, requests: { headers: any; body: string }[];
  beforeEach(async () => {
    [status, requests] = [204, []];
    server = createServer((request, response) => {
      void buffer(request).then((body) => {
        requests.push({ headers: request.headers, body: body.toString() });
        response.writeHead(status, { location: "/elsewhere" }).end();
      });
    });
    await once(server.listen(0, "127.0.0.1"), "listening");
    pushEndpoint = `http://127.0.0.1:${(server.address() as AddressInfo).port}/`;
  });
  afterEach(() => server.close().closeAllConnections());

  it("posts a key's messages in order, wrapped", async () => {
    await h.subscribe("sub", { pushConfig: { pushEndpoint }, enableMessageOrdering: true });
    await h.publish(["1", "2", "3"], { orderingKey: "k" });
    await until(() => requests.length === 3);
    const bodies = requests.map(({ body }) => JSON.parse(body));
    assert.deepEqual([texts(bodies), bodies[0].subscription], [["1", "2", "3"], subscription("sub")]);
  });

  it("posts the bare body, with attributes as headers", async () => {
    await h.subscribe("sub", { pushConfig: { pushEndpoint, noWrapper: { writeMetadata: true } } });
    const { messageIds } = await h.publish(["body"], { attributes: { type: "paid" } });
    await until(() => requests.length === 1);
    const { body, headers } = requests[0]!;
    assert.deepEqual([body, headers.type, headers["x-goog-pubsub-message-id"]], ["body", "paid", messageIds[0]]);
  });

  it("signs a push with a token that Google's library verifies against the sandbox's keys", async () => {
    await h.start({ clock: Date.now });
    const serviceAccountEmail = "pusher@demo-test.iam.gserviceaccount.com";
    const endpoints = { oauth2FederatedSignonPemCertsUrl: `${h.sandbox.url}/oauth2/v1/certs` };
    const verify = async (audience: string) => {
      const idToken = requests.at(-1)!.headers.authorization.replace(/^Bearer /, "");
      return (await new OAuth2Client({ endpoints }).verifyIdToken({ idToken, audience })).getPayload()!;
    };
    for (const [index, audience] of [undefined, "billing"].entries()) {
      const pushConfig = { pushEndpoint, oidcToken: { serviceAccountEmail, audience } };
      await h.subscribe(`sub-${index}`, { pushConfig, filter: `attributes:to-${index}` });
      await h.publish(["a"], { attributes: { [`to-${index}`]: "" } });
      await until(() => requests.length > index);
      const { email, email_verified } = await verify(audience ?? pushEndpoint);
      assert.deepEqual([email, email_verified], [serviceAccountEmail, true]);
    }
    await assert.rejects(verify(pushEndpoint), /Wrong recipient/);
    const [key] = (await h.ok("GET", "/oauth2/v3/certs")).keys;
    const pem = createPublicKey({ key, format: "jwk" }).export({ type: "spki", format: "pem" });
    assert.deepEqual(await h.ok("GET", "/oauth2/v1/certs"), { [key.kid]: pem });
  });

  it("takes a redirect as a failure, and dead-letters after the last", async () => {
    status = 307;
    await h.deadLetterPath({ pushConfig: { pushEndpoint } });
    await h.publish(["bad"]);
    await until(async () => {
      h.sandbox.skip(SECOND);
      return (await h.pull("drain")).length > 0;
    });
    assert.deepEqual(
      requests.map(({ body }) => JSON.parse(body).deliveryAttempt),
      [1, 2, 3, 4, 5],
    );
  });

  it("holds up every message after a failure when harsh", async () => {
    h.sandbox.setHarsh(["pushBackoff"]);
    status = 500;
    await h.subscribe("sub", { pushConfig: { pushEndpoint } });
    await h.publish(["bad"]);
    await until(async () => (await h.points("push_request_count")).length > 0);
    status = 204;
    await h.publish(["healthy"]);
    await h.ok("POST", `${subscription("sub")}:modifyPushConfig`, { pushConfig: {} });
    assert.deepEqual([texts(await h.pull("sub")), requests.length], [["healthy"], 1]);
  });

  it("holds messages for an endpoint that is not on this machine", async () => {
    await h.deadLetterPath({ pushConfig: { pushEndpoint: "https://service.invalid/" } });
    await h.publish(["waiting"]);
    await h.ok("POST", `${subscription("source")}:modifyPushConfig`, { pushConfig: { pushEndpoint } });
    await until(() => requests.length === 1);
    assert.equal(JSON.parse(requests[0]!.body).deliveryAttempt, 1);
  });
});
