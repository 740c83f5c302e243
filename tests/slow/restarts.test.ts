import { PubSub } from "@google-cloud/pubsub";
import assert from "node:assert/strict";
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { consume, MemoryStore, OrderedPublisher, relay } from "../../client";
import { SKIP } from "../../client/attributes";
import { startSandbox } from "../../sandbox";
import { startNetwork } from "../client/network";
import { lenient, gate, PROJECT, range, Rig, until } from "../client/rig";

describe("a deploy", () => {
  const rig = new Rig(startSandbox);

  it("dead-letters nothing in twenty restarts in a row, with or without a timeout", async () => {
    const restart = async (timeoutMs?: number) => {
      const queue = await rig.queue({ maxAttempts: 5 });
      const ids = range(200).map((n) => `a:${n}`);
      await queue.publish(ids);
      const [store, done] = [new MemoryStore(), [] as string[]];
      const start = (ms: number) =>
        queue.consume({ store, handler: () => sleep(ms) }).on("handled", ({ eventId }) => done.push(eventId));
      for (const _ of range(20)) {
        const consumer = start(20);
        await once(consumer, "handled");
        await consumer.stop({ timeoutMs });
      }
      start(0);
      await until(() => done.includes("a:199"));
      assert.deepEqual(done, ids);
    };
    await Promise.all([restart(), restart(0)]);
  });

  it("starts no handler that would not finish before the timeout", async () => {
    const queue = await rig.queue();
    await queue.publish(["a:1", "a:2", "a:3"]);
    const consumer = queue.consume({ handler: ({ eventId }) => sleep(eventId === "a:1" ? 1500 : 10) });
    await once(consumer, "handled");
    await consumer.stop({ timeoutMs: 1400 });
    const { failed, handled, nacked } = consumer.stats();
    assert.ok(failed === 0 && handled < 3 && handled + nacked === 3, JSON.stringify(consumer.stats()));
  });

  it("stops at its timeout, and says so, while Pub/Sub does not answer", async () => {
    const network = await startNetwork(rig.server.host);
    const pubsub = new PubSub({ projectId: PROJECT, apiEndpoint: network.host });
    rig.defer(() => pubsub.close().finally(network.close));
    const [first, second] = [await rig.queue(), await rig.queue()];
    await Promise.all([first.publish(["a:1"]), second.publish(["a:1"])]);
    const { open, opened } = gate();
    const both = [
      consume(pubsub, { ...first.row, ...lenient(), handler: () => opened }),
      relay(pubsub, { ...second.row, strictOrder: false, logger: false, sink: () => opened }),
    ];
    const warnings: string[] = [];
    for (const each of both) (each as any).on("warning", ({ message }: Error) => warnings.push(message));
    await until(() => both.every((each) => each.stats().held === 1));
    network.silence();
    open();
    await Promise.all(both.map((each) => each.stop({ timeoutMs: 0 })));
    await until(() => warnings.filter((text) => text.startsWith("Stopped without an answer")).length === 2, 1000);
  });

  it("shares records with a former subscription through identity", async () => {
    const [old, next, store] = [await rig.queue(), await rig.queue(), new MemoryStore()];
    await Promise.all([old.publish(["a:1"]), next.publish(["a:1"])]);
    await once(old.consume({ store, handler() {} }), "handled");
    await once(next.consume({ store, identity: old.subscriptionId, handler() {} }), "duplicate");
  });

  it("acks an event that is marked to be skipped, and keeps no record of it", async () => {
    const queue = await rig.queue();
    const attributes = { eventId: "a:1", [SKIP]: "true" };
    await rig.pubsub.topic(queue.topic).publishMessage({ attributes, orderingKey: "a" });
    // The mark is not passed on with copied attributes.
    await queue.publisher.publish({ eventId: "a:1", key: "a", json: 1, attributes });
    const consumer = queue.consume({ handler() {} });
    await once(consumer, "handled");
    assert.equal(consumer.stats().skipped, 1);
  });

  it("uses the real project where PubSub has to look it up", async () => {
    const queue = await rig.queue({ topicId: "looked-up" });
    const pubsub = new PubSub({ apiEndpoint: rig.server.host });
    pubsub.auth.getProjectId = (async () => PROJECT) as any;
    rig.defer(() => pubsub.close());
    const [topic, subscription] = [pubsub.topic("looked-up").name, pubsub.subscription(queue.subscriptionId).name];
    assert.match(subscription, /{{projectId}}/);
    const records: string[] = [];
    const store = { once: async (record: any) => records.push(record.subscription) > 0 };
    const consumer = consume(pubsub, { subscription, store, strictOrder: false, handler() {} });
    rig.defer(() => consumer.stop());
    await new OrderedPublisher(pubsub, topic).publish({ eventId: "e", json: 1 });
    await until(() => records.length > 0);
    assert.deepEqual(records, [queue.subscription]);
  });
});
