import assert from "node:assert/strict";
import { generateKeyPairSync, sign, type KeyObject } from "node:crypto";
import { Readable } from "node:stream";
import { PermanentError } from "../../client";
import { startSandbox } from "../../sandbox";
import { post, statusOf, wrapped } from "./pushes";
import { gate, PUSHER, Rig, until } from "./rig";

const express = require("express");
const framework = require("@google-cloud/functions-framework");
const { getTestServer } = require("@google-cloud/functions-framework/testing");

describe("pushHandler's requests", () => {
  const rig = new Rig(startSandbox);

  async function endpoint(options = {}, host = (listener: any) => listener) {
    const queue = await rig.queue();
    const seen: any[] = [];
    const listener = queue.pushHandler({ handler: (event) => seen.push(event), ...options });
    return { queue, seen, listener, url: await rig.serve(host(listener)) };
  }

  const behind = (parser: unknown) => (listener: unknown) => express().set("env", "test").use(parser, listener);
  const hosts = {
    "node:http": (listener: unknown) => listener,
    "Express with no parser": (listener: unknown) => express().post("/", listener),
    "express.json": behind(express.json()),
    "express.raw": behind(express.raw({ type: () => true })),
    "express.text": behind(express.text({ type: "application/json" })),
    "the Functions Framework": (listener: unknown) => (framework.http("push", listener), getTestServer("push")),
  };

  for (const [name, host] of Object.entries(hosts)) {
    it(`gives the handler the message whole, wrapped and unwrapped, on ${name}`, async () => {
      for (const unwrap of [false, true]) {
        const { queue, seen, url } = await endpoint({}, host);
        await queue.pushTo(url, { unwrap });
        const sent = [
          { eventId: "注:1", key: "注", data: Buffer.from([0, 255, 10]), attributes: { city: "東京" } },
          {
            eventId: "注:2",
            key: "注",
            data: Buffer.from('{"a":1}'),
            attributes: { "content-type": "application/json" },
          },
          { eventId: "注:3", key: "注", data: Buffer.alloc(0), attributes: {} },
        ];
        const ids = await Promise.all(sent.map((event) => queue.publisher.publish(event as any)));
        await until(() => seen.length === 3);
        const got = seen.map(({ eventId, key, data, attributes }) => {
          const own = Object.entries(attributes).filter(([name]) => !name.startsWith("event"));
          return { eventId, key, data, attributes: Object.fromEntries(own) };
        });
        assert.deepEqual([got, seen.map(({ messageId }) => messageId), queue.warnings], [sent, ids, []]);
      }
    });
  }

  it("knows its attributes in lower-case headers, and keeps the token out of the dead letter", async () => {
    const { queue, url } = await endpoint({ handler: () => Promise.reject(new PermanentError("no")) });
    const headers = { "x-goog-pubsub-message-id": "7", eventid: "e", deliverto_x: "1", "x-forwarded-for": "10.0.0.1" };
    assert.equal(await statusOf(url, "{}", { headers: { ...headers, "x-goog-pubsub-delivery-attempt": "3" } }), 204);
    const { attributes } = (await rig.take(queue.drain, 1))[0]!;
    const own = Object.keys(attributes).filter((name) => !/^(CloudPubSub|deadLetter)/.test(name));
    assert.deepEqual(own.sort(), ["content-type", "deliverTo_x", "eventId"]);
    assert.deepEqual([attributes.eventId, attributes.CloudPubSubDeadLetterSourceDeliveryCount], ["e", "3"]);
  });

  it("gives their case back to the mark of a restore and to the schema's revision", async () => {
    const { seen, url } = await endpoint();
    const headers = {
      "x-goog-pubsub-message-id": "7",
      reliablepubsubrestore: "true",
      Googclient_schemarevisionid: "r1",
    };
    assert.equal(await statusOf(url, "{}", { headers }), 204);
    const { reliablePubsubRestore, googclient_schemarevisionid } = seen[0].attributes;
    assert.deepEqual([reliablePubsubRestore, googclient_schemarevisionid], ["true", "r1"]);
  });

  it("refuses forged, expired, unsigned and misaddressed tokens, and quotes none", async () => {
    const [google, forger] = [0, 1].map(() => generateKeyPairSync("rsa", { modulusLength: 1024 }));
    const keys = JSON.stringify({ k: google!.publicKey.export({ type: "spki", format: "pem" }) });
    const certsUrl = await rig.serve((_, response) => response.setHeader("content-type", "application/json").end(keys));
    const now = Math.floor(Date.now() / 1000);
    const token = (changes: object, key: KeyObject | null = google!.privateKey, header = {}) => {
      const identity = { iss: "https://accounts.google.com", email: PUSHER.serviceAccount, email_verified: true };
      const claims = { ...identity, aud: PUSHER.audience, iat: now, exp: now + 3600, ...changes };
      const parts = [{ alg: "RS256", kid: "k", ...header }, claims];
      const signed = parts.map((part) => Buffer.from(JSON.stringify(part)).toString("base64url")).join(".");
      return `Bearer ${signed}.${key ? sign("sha256", Buffer.from(signed), key).toString("base64url") : ""}`;
    };
    const { queue, seen, listener, url } = await endpoint({ verify: { ...PUSHER, certsUrl } });
    const refusals: [string, number, RegExp][] = [
      [token({}, forger!.privateKey), 401, /Invalid token signature/],
      [token({}, forger!.privateKey, { kid: "other" }), 401, /No pem found/],
      [token({ iat: now - 4000, exp: now - 400 }), 401, /too late/],
      [token({}, null, { alg: "none" }), 401, /Invalid token signature/],
      [token({ aud: "another service" }), 401, /Wrong recipient. verify.audience/],
      [token({ iss: "https://example.com" }), 401, /Invalid issuer/],
      [token({ email: "other@demo-client.iam.gserviceaccount.com" }), 403, /verify.serviceAccount/],
      [token({ email_verified: false }), 403, /verify.serviceAccount/],
      ["Bearer eyJhbGciOiJub25lIn0.eyJ.x", 401, /parse token payload/],
      ["", 401, /no bearer token. Set push.serviceAccount/],
    ];
    for (const [authorization, status, reason] of refusals) {
      const answer = await post(url, wrapped("e"), { headers: { authorization } });
      assert.equal(answer.status, status, answer.text);
      assert.match(answer.text, reason);
      assert.doesNotMatch(answer.text + queue.warnings.join(), /eyJ/);
    }
    assert.deepEqual([seen, listener.stats().rejected, queue.warnings.length], [[], refusals.length, 2]);
    assert.equal(await statusOf(url, wrapped("e"), { headers: { authorization: token({}) } }), 204);
  });

  it("answers 503, and runs nothing, while it cannot get the keys", async () => {
    const certsUrl = await rig.serve((_, response) => response.writeHead(404).end());
    const { queue, seen, url } = await endpoint({ verify: { ...PUSHER, certsUrl } });
    assert.deepEqual([await statusOf(url, wrapped("e")), seen], [503, []]);
    assert.match(queue.warnings[0]!, /Failed to retrieve verification certificates/);
  });

  it("needs no token with verify: false, and warns of another subscription's push", async () => {
    const { queue, url } = await endpoint({ verify: false });
    const body = JSON.stringify({ message: { message_id: "1" }, subscription: "projects/p/subscriptions/other" });
    assert.equal(await statusOf(url, body, { headers: { authorization: "" } }), 204);
    assert.match(queue.warnings[0]!, /"projects\/p\/subscriptions\/other" was taken for one from/);
  });

  it("refuses what is malformed or too large, parsed or not", async () => {
    const fields = [
      { messageId: 7 },
      { data: "not base64!" },
      { data: {} },
      { attributes: { a: 1 } },
      { attributes: ["a"] },
      { orderingKey: 1 },
      { publishTime: "noon" },
    ];
    const bodies = ["", "{", "[]", "{}", '{"message":null}', '{"message":"a"}', wrapped("e", -1)];
    const atLimit = wrapped("e").padEnd(1000);
    const large = wrapped("e", 1, { data: "A".repeat(1000) });
    for (const host of [hosts["node:http"], hosts["express.raw"], hosts["express.json"]]) {
      const { seen, url } = await endpoint({ maxBodyBytes: 1000 }, host);
      for (const body of [...bodies, ...fields.map((each) => wrapped("e", 1, each))]) {
        assert.equal(await statusOf(url, body), 400, body);
      }
      assert.equal(await statusOf(url, undefined, { method: "GET" }), 405);
      assert.equal(await statusOf(url, `${atLimit} `), 413);
      assert.equal(await statusOf(url, Readable.from([Buffer.from(large)]) as any, { duplex: "half" }), 413);
      assert.deepEqual([seen.length, await statusOf(url, atLimit)], [0, 204]);
    }
  });

  it("takes Pub/Sub's largest message at its default limit", async () => {
    const { seen, url } = await endpoint();
    const data = Buffer.alloc(10_000_000).toString("base64");
    assert.deepEqual([await statusOf(url, wrapped("e", 1, { data })), seen[0].data.length], [204, 10_000_000]);
    assert.equal(await statusOf(url, Buffer.alloc(15_000_001)), 413);
  });

  it("refuses an unwrapped push of which a middleware has taken the first bytes", async () => {
    const tapped = gate();
    const tap = (request: any, _: unknown, next: () => void) => request.once("data", () => (next(), tapped.open()));
    const { url, seen } = await endpoint({ verify: false }, behind(tap));
    async function* body() {
      yield Buffer.from("45");
      await tapped.opened;
      yield Buffer.from("00");
    }
    const headers = { "x-goog-pubsub-message-id": "7" };
    const status = await statusOf(url, Readable.from(body()) as any, { headers, duplex: "half" });
    assert.deepEqual([status, seen.map(({ data }) => String(data))], [400, []]);
  });

  it("refuses an unwrapped push whose bytes a form parser has lost", async () => {
    const { url } = await endpoint({}, behind(express.urlencoded()));
    const headers = { "x-goog-pubsub-message-id": "7", "content-type": "application/x-www-form-urlencoded" };
    assert.match((await post(url, "a=1", { headers })).text, /Mount pushHandler ahead of it/);
  });
});
