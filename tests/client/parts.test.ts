import { PubSub } from "@google-cloud/pubsub";
import fc from "fast-check";
import assert from "node:assert/strict";
import { consume, MemoryStore, OrderedPublisher, relay } from "../../client";
import { brokenLimit, LIMITS } from "../../client/attributes";
import { Replies } from "../../client/consumer/replies";
import { Throughput } from "../../client/consumer/throughput";
import { subscriberSettings } from "../../client/options";
import { envelopeOf, keyIdOf } from "../../client/stores/keys";
import { deadLetterCopy } from "../../client/transport/dead-letter";
import { gate, lenient, range } from "./rig";
import { newRecord, nothing, storeContract } from "./store-contract";

describe("MemoryStore", () => {
  storeContract((options) => new MemoryStore(options));

  it("agrees with a plain list of the newest records", async () => {
    const ids = fc.array(fc.nat(20).map(String), { maxLength: 200, size: "max" });
    const property = fc.asyncProperty(fc.integer({ min: 1, max: 8 }), ids, async (maxRecords, ids) => {
      const [store, list] = [new MemoryStore({ maxRecords }), [] as string[]];
      for (const id of ids) {
        const isNew = !list.slice(-maxRecords).includes(id);
        if (isNew) list.push(id);
        assert.equal(await store.once({ id, subscription: "s", eventId: id }, nothing), isNew);
      }
    });
    await fc.assert(property, { seed: 1 });
  });

  it("keeps only the newest maxRecords", async () => {
    const store = new MemoryStore({ maxRecords: 3 });
    const isNew = (n: number) => store.once(newRecord(String(n)), nothing);
    for (const n of range(100)) await isNew(n);
    assert.deepEqual([await isNew(99), await isNew(97), await isNew(96)], [false, false, true]);
  });
});

describe("client parts", () => {
  it("derives a record's ID as documented, because users have stored it", () => {
    assert.equal(newRecord("order-123:paid").id, "04c17fa1d7f057c60e0b47f70095a17822e0f138dda5e9274a0a0cce708f9c48");
  });

  it("derives a blocked key's ID and saves its events as documented, because users have stored them", () => {
    assert.equal(
      keyIdOf("projects/p/subscriptions/s", "order-123"),
      "50781749ac3abf3e87cd263af34011b5217567896d50d605820e6b4de9a42259",
    );
    const message = { id: "7", attributes: { a: "b" }, orderingKey: "k", publishTime: new Date(0) };
    assert.equal(
      envelopeOf({ ...message, data: Buffer.alloc(1), deliveryAttempt: 2 }),
      '{"id":"7","attributes":{"a":"b"},"orderingKey":"k","publishTime":"1970-01-01T00:00:00.000Z"}',
    );
  });

  it("lets no follower in while its key's nack is on the way, and lets the redelivery in at once", async () => {
    const [sent, confirmed] = [gate(), gate()];
    const tryTo = async (reply: string) => (reply === "ack" ? [] : (sent.open(), confirmed.opened.then(() => [])));
    const replies = new Replies({ tryTo } as any);
    const overtakes = (orderingKey: string, id: string) => replies.wouldOvertake({ orderingKey, id } as any);
    replies.nack([
      { orderingKey: "a", id: "a1" },
      { orderingKey: "b", id: "b1" },
    ] as any);
    await sent.opened;
    assert.deepEqual([overtakes("a", "a2"), overtakes("a", "a1"), overtakes("a", "a2")], [true, false, false]);
    assert.equal(overtakes("b", "b2"), true);
    confirmed.open();
    await replies.flush();
    assert.equal(overtakes("b", "b2"), false);
  });

  it("cuts a reason to fit beside any body, on a character boundary", () => {
    const largest = Buffer.alloc(LIMITS.messageBytes - 400);
    const text = fc.string({ unit: "binary", minLength: 1, maxLength: 600, size: "max" });
    const property = fc.property(text, fc.integer({ min: 0, max: 1500 }), (reason, spare) => {
      const message = { id: "1", data: largest.subarray(spare), attributes: {}, publishTime: new Date(0) };
      const failure = { subscription: "projects/p/subscriptions/s", attempts: 1, reason };
      const copy = deadLetterCopy({ ...message, deliveryAttempt: 1 }, failure);
      assert.equal(brokenLimit(copy), undefined);
      assert.ok(copy.attributes.deadLetterReason && reason.startsWith(copy.attributes.deadLetterReason));
    });
    fc.assert(property, { seed: 1 });
  });

  it("doubles the backoff between its bounds, and bends a default to a given bound", () => {
    const waits = (retry: object) => [1, 2, 3, 2000].map(subscriberSettings({ subscription: "s", retry }).backoffMs);
    assert.deepEqual(waits({}), [10_000, 20_000, 40_000, 600_000]);
    assert.deepEqual(waits({ maxBackoffMs: 50 }), [50, 50, 50, 50]);
    assert.deepEqual(waits({ minBackoffMs: 0, maxBackoffMs: 0 }), [0, 0, 0, 0]);
  });

  it("measures throughput over busy time only", () => {
    const throughput = new Throughput();
    throughput.setBusy(true, 0);
    range(10).forEach(() => throughput.finished());
    throughput.setBusy(false, 2000);
    assert.equal(throughput.perSecond(999_000), 5);
  });

  it("refuses a PubSub older than version 5", () => {
    // Google's client states its version in this option.
    const old = new PubSub({ projectId: "demo-client", apiEndpoint: "127.0.0.1", libVersion: "4.11.0" } as any);
    const refusal = /got @google-cloud\/pubsub 4.11.0, which is too old; install version 5 or 6/;
    assert.throws(() => consume(old, { ...lenient(), subscription: "s", handler() {} }), refusal);
    assert.throws(() => relay(old, { subscription: "s", strictOrder: false, sink() {} }), refusal);
    assert.throws(() => new OrderedPublisher(old, "t"), refusal);
  });
});
