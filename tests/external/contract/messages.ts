import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";
import type { Message } from "@google-cloud/pubsub";
import { texts } from "../../sandbox/harness";
import { ALREADY_EXISTS, INVALID_ARGUMENT, NOT_FOUND, type Project } from "./project";

export function messageCases(c: Project) {
  it("refuses bad, taken and missing names", async () => {
    await assert.rejects(c.publisher.createTopic({ name: `${c.path}/topics/goog-x` }), INVALID_ARGUMENT);
    await assert.rejects(c.publisher.createTopic({ name: c.topic }), ALREADY_EXISTS);
    await assert.rejects(c.publisher.getTopic({ topic: `${c.topic}-missing` }), NOT_FOUND);
    await assert.rejects(c.subscribe({ topic: `${c.topic}-missing` }), NOT_FOUND);
    await assert.rejects(c.pull(c.newName("subscriptions")), NOT_FOUND);
  });

  it("fills in defaults, and updates by mask", async () => {
    const name = await c.subscribe();
    const [stored] = await c.subscriber.getSubscription({ subscription: name });
    assert.deepEqual([stored.ackDeadlineSeconds, stored.messageRetentionDuration!.seconds], [10, "604800"]);
    const updateMask = { paths: ["ack_deadline_seconds"] };
    const [updated] = await c.subscriber.updateSubscription({
      subscription: { name, ackDeadlineSeconds: 30 },
      updateMask,
    });
    assert.deepEqual([updated.ackDeadlineSeconds, updated.topic], [30, c.topic]);
  });

  it("refuses settings out of range, and an empty message", async () => {
    await assert.rejects(c.subscribe({ ackDeadlineSeconds: 601 }), INVALID_ARGUMENT);
    await assert.rejects(c.publish([""]), INVALID_ARGUMENT);
  });

  it("lists across pages", async () => {
    const names = [await c.subscribe(), await c.subscribe(), await c.subscribe()];
    const [listed] = await c.publisher.listTopicSubscriptions({ topic: c.topic, pageSize: 2 }, { autoPaginate: false });
    assert.equal(listed.length, 2);
    assert.deepEqual((await c.publisher.listTopicSubscriptions({ topic: c.topic }))[0].sort(), names.sort());
  });

  it("orphans the subscriptions of a deleted topic", async () => {
    const subscription = await c.subscribe();
    await c.publisher.deleteTopic({ topic: c.topic });
    assert.equal((await c.subscriber.getSubscription({ subscription }))[0].topic, "_deleted-topic_");
  });

  it("gives every subscription each byte published after it was created", async () => {
    await c.publish(["too early"]);
    const subscriptions = [await c.subscribe(), await c.subscribe()];
    const sent = { data: Buffer.from([0, 255, 10]), attributes: { ключ: "a,b" }, orderingKey: "k" };
    const [{ messageIds }] = await c.publisher.publish({ topic: c.topic, messages: [sent] });
    for (const subscription of subscriptions) {
      const [{ message, deliveryAttempt }, ...others] = await c.receive(subscription, 1);
      const { publishTime, ...rest } = message;
      assert.deepEqual([rest, deliveryAttempt, others], [{ ...sent, messageId: messageIds![0] }, 0, []]);
      assert(Math.abs(publishTime.seconds - Date.now() / 1000) < 300);
    }
  });

  it("redelivers what is nacked or expires, and not what is acked or extended", async () => {
    const subscription = await c.subscribe({ ackDeadlineSeconds: 600 });
    await c.publish(["acked", "expired", "extended", "nacked"]);
    const [acked, expired, extended, nacked] = (await c.receive(subscription, 4)).sort((a, b) =>
      a.message.data.compare(b.message.data),
    );
    await c.subscriber.acknowledge({ subscription, ackIds: [acked.ackId] });
    await c.modify(subscription, [extended], 600);
    await c.modify(subscription, [expired], 1);
    await c.modify(subscription, [nacked], 0);
    assert.deepEqual(texts(await c.receive(subscription, 2)).sort(), ["expired", "nacked"]);
    assert.deepEqual(await c.pull(subscription), []);
  });

  it("streams each key in order to Google's client", async () => {
    const subscription = c.pubsub.subscription(await c.subscribe({ enableMessageOrdering: true }));
    const bodies = Array.from({ length: 20 }, (_, n) => String(n));
    const seen: Record<string, string[]> = { a: [], b: [] };
    subscription
      .on("error", () => {})
      .on("message", (message) => {
        const ofKey = seen[message.orderingKey!]!;
        if (!ofKey.includes(String(message.data))) ofKey.push(String(message.data));
        message.ack();
      });
    for (const orderingKey of ["a", "b"]) await c.publish(bodies, { orderingKey });
    await c.eventually("40 messages", () => seen.a!.length + seen.b!.length >= 40);
    await subscription.close();
    assert.deepEqual(seen, { a: bodies, b: bodies });
  });

  it("redelivers a key from its nacked message on", async () => {
    const subscription = await c.subscribe({ enableMessageOrdering: true });
    await c.publish(["1", "2"], { orderingKey: "k" });
    await c.modify(subscription, await c.receive(subscription, 1), 0);
    assert.equal(texts(await c.receive(subscription, 1))[0], "1");
  });

  it("confirms an exactly-once ack to Google's client", async () => {
    const subscription = c.pubsub.subscription(await c.subscribe({ enableExactlyOnceDelivery: true }));
    await c.publish(["a"]);
    let received: Message | undefined;
    subscription.on("error", () => {}).on("message", (message) => (received ??= message));
    const outcome = await (await c.eventually("a message", () => received)).ackWithResponse();
    await subscription.close();
    assert.equal(outcome, "SUCCESS");
  });
}

/** Google counts attempts by best effort, and cannot reach this machine. */
export function localCases(c: Project) {
  it("dead-letters after the last attempt, keeping the key and adding the source", async () => {
    const { source, drain } = await c.deadLetterPath({ grants: false });
    await c.publish(["bad"], { orderingKey: "k", attributes: { own: "kept" } });
    let publishTime: any;
    for (let attempt = 1; attempt <= 5; attempt++) {
      const received = await c.receive(source, 1);
      assert.equal(received[0].deliveryAttempt, attempt);
      publishTime = received[0].message.publishTime;
      await c.modify(source, received, 0);
    }
    // The emulator forwards only when the source is pulled again.
    assert.deepEqual(await c.pull(source), []);
    const [{ message }] = await c.receive(drain, 1);
    const { CloudPubSubDeadLetterSourceTopicPublishTime: publishedAt, ...attributes } = message.attributes;
    assert.equal(Math.floor(Date.parse(publishedAt) / 1000), Number(publishTime.seconds));
    assert.deepEqual([message.data.toString(), message.orderingKey], ["bad", "k"]);
    assert.deepEqual(attributes, {
      own: "kept",
      CloudPubSubDeadLetterSourceDeliveryCount: "5",
      CloudPubSubDeadLetterSourceSubscription: source.split("/")[3],
      CloudPubSubDeadLetterSourceSubscriptionProject: c.id,
    });
  });

  it("pushes a wrapped message again until the endpoint accepts it", async () => {
    const bodies: any[] = [];
    const server = createServer((request, response) => {
      void json(request).then((body) => response.writeHead(bodies.push(body) === 1 ? 500 : 204).end());
    });
    await once(server.listen(0, "127.0.0.1").unref(), "listening");
    const pushEndpoint = `http://127.0.0.1:${(server.address() as AddressInfo).port}/`;
    const subscription = await c.subscribe({ pushConfig: { pushEndpoint } });
    await c.publish(["a"], { attributes: { type: "paid" } });
    await c.eventually("two pushes", () => bodies.length >= 2);
    server.close().closeAllConnections();
    assert.deepEqual(
      [texts(bodies), bodies[1].subscription, bodies[1].message.attributes],
      [["a", "a"], subscription, { type: "paid" }],
    );
  });
}
