import assert from "node:assert/strict";
import { once } from "node:events";
import { OutageError, PermanentError, RetryAfter } from "../../../client";
import { ownAttributes, RESTORE, SKIP, SPLIT_PARTS } from "../../../client/attributes";
import type { KeyStore } from "../../../client/stores/keys";
import { eventRecord } from "../../../client/stores/store";
import { publishBatch } from "../../../client/transport/publish";
import { Puller, type PulledMessage } from "../../../client/transport/puller";
import { newRecord, nothing } from "../../client/store-contract";
import { gate, ofKey, range, until, type Rig } from "../../client/rig";
import { setTimeout as sleep } from "node:timers/promises";
import type { Sandbox } from "../../../sandbox";
import { rpcClient } from "../../../client/transport/connection";

/** What both durable stores must do for strict order, which is the default. */
export function strictOrderTests(rig: Rig<Sandbox>, create: () => KeyStore<any>) {
  async function service(poison: string[], queueOptions = {}) {
    const [queue, store] = [await rig.queue({ maxAttempts: 100, ...queueOptions }), create()];
    const [broken, done] = [new Set(poison), [] as string[]];
    const retry = { maxAttempts: 3, minBackoffMs: 25, maxBackoffMs: 100 };
    const fail = ({ eventId }: any) => broken.has(eventId) && Promise.reject(new PermanentError("poison"));
    return {
      ...queue,
      broken,
      done,
      start: (options = {}) =>
        queue
          .consume({ store, retry, strictOrder: undefined, speed: 5, handler: fail, ...options })
          .on("handled", ({ eventId }) => done.push(eventId)),
      deadLetter: async () => (await rig.take(queue.drain, 1))[0]!,
      sendBack: ({ data, orderingKey, attributes }: PulledMessage, extra = {}) =>
        publishBatch(rig.pubsub, queue.topic, [
          { data, orderingKey, attributes: { ...ownAttributes(attributes), ...extra } },
        ]),
      /** As a replica that dies with these messages in hand. */
      async expireLeases(count: number) {
        const puller = new Puller(rig.pubsub, queue.subscription);
        await until(async () => (await puller.pull(count), puller.held === count));
        await puller.close();
      },
      blocked: () => store.blockedKeys(queue.subscription),
      waitFor: (waiting: number) =>
        until(async () => (await store.blockedKeys(queue.subscription))[0]?.waiting === waiting),
    };
  }

  it("honours a record that was kept without its project", async () => {
    const former = eventRecord("projects/{{projectId}}/subscriptions/s", "early");
    await create().once(former, nothing);
    assert.equal(await create().once({ ...newRecord("early"), formerId: former.id }, nothing), false);
  });

  describe("under strict order", () => {
    it("keeps a key's events behind its dead letter, and one replay runs them in order while more arrive", async () => {
      const row = await service(["a:1"]);
      const ids = range(30).map((n) => `a:${n}`);
      const start = Date.now();
      await row.publish([...ids.slice(0, 10), "a:5", "b:1"]);
      const consumer = row.start();
      const letter = await row.deadLetter();
      assert.equal(letter.attributes.deadLetterBlocksKey, "true");
      await until(() => consumer.stats().duplicates === 1 && row.done.length === 2);
      const [{ since, ...blocked }] = (await row.blocked()) as any;
      assert.deepEqual(blocked, { key: "a", eventId: "a:1", waiting: 8, released: false });
      assert.ok(+since >= start && +since <= Date.now());

      row.broken.clear();
      await row.sendBack(letter);
      for (const id of ids.slice(10)) await row.publish([id]);
      await until(() => row.done.length === 31);
      assert.deepEqual([row.done.filter((id) => id !== "b:1"), await row.blocked()], [ids, []]);
      assert.equal(consumer.stats().nacked, 0);
    });

    it("stays blocked when the replay fails, blocks at a waiting event in its turn, and skips on request", async () => {
      const row = await service(["a:1", "a:3"]);
      await row.publish(["a:1", "a:2", "a:3", "a:4"]);
      row.start();
      await row.sendBack(await row.deadLetter());
      const again = await row.deadLetter();
      assert.deepEqual([again.attributes.eventId, row.done], ["a:1", []]);
      row.broken.delete("a:1");
      await row.sendBack(again);
      const second = await row.deadLetter();
      await row.waitFor(1);
      assert.deepEqual([second.attributes.eventId, row.done], ["a:3", ["a:1", "a:2"]]);
      await row.sendBack(second, { [SKIP]: "true" });
      await until(() => row.done.length === 3);
      assert.deepEqual([row.done, await row.blocked()], [["a:1", "a:2", "a:4"], []]);
    });

    it("lets the parts of a split stand in for their original, also when a part is split again", async () => {
      const row = await service(["a:1", "a:1#2"]);
      const split = async (parts: number[]) => {
        const letter = await row.deadLetter();
        for (const part of parts) {
          const count = String(Math.max(...parts));
          await row.sendBack(letter, { eventId: `${letter.attributes.eventId}#${part}`, [SPLIT_PARTS]: count });
        }
      };
      await row.publish(["a:1", "a:2"]);
      row.start();
      // A split that was interrupted sends its first parts again.
      await split([1, 2, 1, 2, 3]);
      await split([1, 2]);
      await until(() => row.done.length === 5);
      assert.deepEqual(row.done, ["a:1#1", "a:1#2#1", "a:1#2#2", "a:1#3", "a:2"]);
    });

    it("drops an original that comes again after its first part, and waits for the other parts", async () => {
      const row = await service(["a:1"]);
      await row.publish(["a:1", "a:2"]);
      const consumer = row.start();
      const letter = await row.deadLetter();
      row.broken.clear();
      const part = (number: number) => row.sendBack(letter, { eventId: `a:1#${number}`, [SPLIT_PARTS]: "2" });
      await part(1);
      await row.sendBack(letter);
      await part(2);
      await row.publish(["a:1", "a:3"]);
      await until(() => row.done.length === 4);
      assert.deepEqual([row.done, consumer.stats().duplicates], [["a:1#1", "a:1#2", "a:2", "a:3"], 2]);
    });

    it("drops the parts of an original that has been handled, and lets no skip undo that", async () => {
      const row = await service(["a:1"]);
      await row.publish(["a:1"]);
      row.start();
      const letter = await row.deadLetter();
      row.broken.clear();
      const parts = [1, 2].map((number) => ({ eventId: `a:1#${number}`, [SPLIT_PARTS]: "2" }));
      for (const extra of [{}, ...parts, { [SKIP]: "true" }, { [RESTORE]: "true" }]) await row.sendBack(letter, extra);
      await row.publish(["a:2"]);
      await until(() => row.done.includes("a:2"));
      assert.deepEqual(row.done, ["a:1", "a:2"]);
    });

    it("aborts the handler of a saved event at handlerTimeoutMs, and runs it again", async () => {
      const row = await service(["a:1"]);
      await row.publish(["a:1", "a:2"]);
      const blocker = row.start();
      const letter = await row.deadLetter();
      await row.waitFor(1);
      await blocker.stop();
      await row.sendBack(letter);
      let calls = 0;
      const consumer = row.start({
        handlerTimeoutMs: 1000,
        handler: ({ eventId }: any, { signal }: any) => eventId === "a:2" && calls++ === 0 && once(signal, "abort"),
      });
      await until(() => calls > 0);
      await row.publish(["a:3"]);
      await until(() => row.done.length === 3);
      assert.deepEqual(row.done, ["a:1", "a:2", "a:3"]);
      assert.equal(consumer.stats().failed, 1);
    });

    it("keeps any message whole, and another replica's sweep finishes a key that was left released", async () => {
      const row = await service(["\0/é:1"]);
      await row.publish(["\0/é:1"]);
      const [data, attributes] = [Buffer.alloc(2_500_000, "\0\xff1", "latin1"), { __x__: "\0注", "a.b": "" }];
      const messageId = await row.publisher.publish({ key: "\0/é", eventId: "large", data, attributes });
      await row.publisher.publish({ key: "\0/é", eventId: "empty", data: "" });
      const blocker = row.start();
      const letter = await row.deadLetter();
      await row.waitFor(2);
      await blocker.stop();

      await row.sendBack(letter);
      const stuck = gate();
      const first = row.start({
        handler: ({ eventId }: any, { signal }: any) => eventId === "large" && (stuck.open(), once(signal, "abort")),
      });
      await stuck.opened;
      await first.stop({ timeoutMs: 0 });
      assert.equal((await row.blocked())[0]!.released, true);
      const seen: any[] = [];
      row.start({ handler: (event: any) => seen.push(event) });
      await until(() => row.done.length === 3);
      const { eventSeq: _, ...rest } = seen[0].attributes;
      assert.deepEqual([rest, seen[0].messageId], [{ ...attributes, eventId: "large" }, messageId]);
      assert.ok(seen[0].data.equals(data) && seen.at(-1).data.length === 0 && seen[0].publishTime <= new Date());
    });

    it("holds leases and nacks nothing at maxBlockedEvents, until that is raised", async () => {
      const row = await service(["a:0"]);
      const ids = range(6).map((n) => `a:${n}`);
      await row.publish(ids);
      const consumer = row.start({ maxBlockedEvents: 2 });
      const letter = await row.deadLetter();
      await until(() => row.warnings.length > 0);
      assert.match(row.warnings[0]!, /"a:3" is held unacked.*raise maxBlockedEvents/);
      assert.deepEqual([consumer.stats().blocked, consumer.stats().nacked], [2, 0]);
      await consumer.stop();
      row.broken.clear();
      await row.sendBack(letter);
      row.start();
      await until(() => row.done.length === 6);
      assert.deepEqual(row.done, ids);
    });

    it("spends maxAttempts only on the handler's failures, and never nacks a failure", async () => {
      const row = await service([], { exactlyOnce: true });
      await row.publish(["a:1"]);
      for (const _ of range(3)) {
        const consumer = row.start({ handler: (_: any, { signal }: any) => signal.aborted || once(signal, "abort") });
        await until(() => consumer.stats().running === 1);
        await consumer.stop({ timeoutMs: 0 });
      }
      await row.publish(["keyless"]);
      const attempts: number[] = [];
      const fault = { call: "Publish", resource: row.deadLetterTopic, times: Infinity };
      const mend = rig.server.faults.fail(fault, { code: "PERMISSION_DENIED" });
      const consumer = row.start({
        handler: ({ key, attempt }: any) => assert.fail(String(key && attempts.push(attempt))),
      });
      await until(() => attempts.length > 3 && row.warnings.length >= 3);
      assert.deepEqual(
        [attempts.slice(0, 3), (await row.blocked()).filter(({ released }) => !released)],
        [[1, 2, 3], []],
      );
      mend();
      await until(() => consumer.stats().deadLettered === 2);
      assert.equal(consumer.stats().nacked, 0);
    });

    it("keeps a key in order under Google's five attempts, however often its replicas are stopped", async () => {
      const row = await service([], { maxAttempts: 5 });
      await row.publish(["a:1", "a:2", "a:3", "keyless"]);
      for (const _ of range(7)) {
        const hung = gate();
        const handler = ({ key }: any, { signal }: any) => (
          key && hung.open(),
          signal.aborted || once(signal, "abort")
        );
        const consumer = row.start({ handler, speed: 1 });
        await hung.opened;
        await until(() => consumer.stats().held === 0 || consumer.stats().running === 2);
        await consumer.stop({ timeoutMs: 0 });
      }
      await row.publish(["a:4"]);
      row.start();
      await until(async () => row.done.length === 5 && (await row.blocked()).length === 0);
      assert.deepEqual(ofKey(row.done, "a"), ["a:1", "a:2", "a:3", "a:4"]);
    });

    it("saves what it holds, in order, when a lease runs out during a backoff", async () => {
      const row = await service([], { maxAttempts: 5 });
      const ackIds: string[] = [];
      rig.defer(
        rig.server.faults.onCall(
          ({ name, request }) => name === "ModifyAckDeadline" && ackIds.push(...(request as any).ackIds),
        ),
      );
      await row.publish(["a:1", "a:2", "a:3"]);
      const attempts: number[] = [];
      const consumer = row.start({
        retry: { minBackoffMs: 15_000 },
        handler: ({ eventId, attempt }: any) => eventId === "a:1" && assert.ok(attempts.push(attempt) > 1),
      });
      await until(() => ackIds.length >= 3);
      const client = await rpcClient(rig.pubsub, "SubscriberClient");
      await client.modifyAckDeadline({ subscription: row.subscription, ackIds, ackDeadlineSeconds: 0 });
      await until(() => row.done.length === 3);
      assert.deepEqual([row.done, attempts, consumer.stats().saved], [["a:1", "a:2", "a:3"], [1, 2], 3]);
    });

    it("adds up a saved event's attempts across replicas", async () => {
      const row = await service([]);
      await row.publish(["a:1", "a:2"]);
      await row.expireLeases(2);
      const attempts: number[] = [];
      const handler = ({ attempt }: any) => assert.fail(String(attempts.push(attempt)));
      const options = { handler, retry: { maxAttempts: 4, minBackoffMs: 1000 } };
      const first = row.start(options);
      await new Promise((resolve) => first.on("failed", ({ attempt }) => attempt === 2 && resolve(first.stop())));
      row.start(options);
      assert.equal((await row.deadLetter()).attributes.CloudPubSubDeadLetterSourceDeliveryCount, "4");
      assert.deepEqual(attempts, [1, 2, 3, 4]);
    });

    it("does not take a dead letter's lost ack for its replay", async () => {
      const row = await service(["a:1"]);
      await row.publish(["a:1"]);
      await row.expireLeases(1);
      rig.defer(rig.server.faults.duplicate({ resource: row.subscription, times: Infinity }));
      const consumer = row.start();
      await until(() => consumer.stats().deadLettered === 1);
      const { duplicates } = consumer.stats();
      await until(() => consumer.stats().duplicates > duplicates + 3);
      assert.deepEqual([consumer.stats().failed, consumer.stats().deadLettered], [1, 1]);
    });

    it("takes a redelivered replay back to its dead letter's place", async () => {
      const row = await service(["a:1"]);
      await row.publish(["a:1", "a:2"]);
      const blocker = row.start();
      const letter = await row.deadLetter();
      await row.waitFor(1);
      await blocker.stop();
      row.broken.clear();
      await row.sendBack(letter);
      await row.expireLeases(1);
      const consumer = row.start();
      await until(() => row.done.length === 2);
      assert.deepEqual([row.done, consumer.stats().saved], [["a:1", "a:2"], 1]);
    });

    it("refuses strictOrder: false while a key is blocked, and runs the saved events of one that is not", async () => {
      const row = await service(["a:1"]);
      await row.publish(["a:1", "a:2"]);
      const blocker = row.start();
      const letter = await row.deadLetter();
      await row.waitFor(1);
      await blocker.stop();
      const [refusal] = await once(row.start({ strictOrder: false }), "error");
      assert.match(refusal.message, /strictOrder is false, but .* has keys that are blocked.*replay those/);

      await row.sendBack(letter);
      const stuck = gate();
      const handler = ({ eventId }: any, { signal }: any) => eventId === "a:2" && (stuck.open(), once(signal, "abort"));
      const interrupted = row.start({ handler });
      await stuck.opened;
      await interrupted.stop({ timeoutMs: 0 });
      await row.publish(["a:3"]);
      row.start({ strictOrder: false });
      await until(() => row.done.length === 3);
      assert.deepEqual([row.done, await row.blocked()], [["a:1", "a:2", "a:3"], []]);
    });

    it("warns of a repeat that has another key or body, whether the first is done or saved", async () => {
      const row = await service(["b:1"]);
      const consumer = row.start();
      const paid = { key: "a", eventId: "paid", json: 1 };
      const waiting = { key: "b", eventId: "waiting", json: 1 };
      await row.publish(["b:1"]);
      for (const event of [paid, paid, { ...paid, json: 2 }, waiting, waiting, { ...waiting, json: 2 }])
        await row.publisher.publish(event);
      await until(() => consumer.stats().duplicates === 4);
      await row.publisher.publish({ ...paid, key: undefined });
      await until(() => consumer.stats().duplicates === 5);
      const warned = row.warnings.map(
        (text) => /^Event "(.*)" was dropped as a repeat, but has another/.exec(text)?.[1] ?? text,
      );
      assert.deepEqual(warned.sort(), ["paid", "paid", "waiting"]);
    });

    for (const strictOrder of [undefined, false]) {
      it(`runs an event again after its RetryAfter, across a restart, with its key behind it (strictOrder: ${strictOrder})`, async () => {
        const row = await service([], { maxAttempts: 5 });
        await row.publish(["a:1", "a:2", "keyless"]);
        const runs: { eventId: string; attempt: number; at: number }[] = [];
        const runsOf = (id: string) => runs.filter(({ eventId }) => eventId === id);
        // At a speed of 5, these are a wait that outlasts a sweep, and then two that do not.
        const handler = ({ eventId, attempt }: any) => {
          runs.push({ eventId, attempt, at: Date.now() });
          const ms =
            eventId.startsWith("b") || eventId === "a:2" ? undefined : [15_000, 50, 50][runsOf(eventId).length - 1];
          if (ms) throw new RetryAfter(ms);
        };
        const first = row.start({ strictOrder, handler });
        await until(() => first.stats().saved === 3 && first.stats().held === 0);
        await row.publish(["b:1"]);
        await until(() => row.done.includes("b:1"));
        assert.deepEqual(
          (await row.blocked()).map(({ delayedUntil }) => delayedUntil instanceof Date),
          [true, true],
        );
        await first.stop();
        const second = row.start({ strictOrder, handler });
        await until(async () => row.done.length === 4 && (await row.blocked()).length === 0);
        assert.deepEqual([ofKey(row.done, "a"), first.stats().failed + second.stats().failed], [["a:1", "a:2"], 0]);
        for (const id of ["a:1", "keyless"]) {
          // Firestore may run the last of the four again, on contention.
          assert.match(
            runsOf(id)
              .map(({ attempt }) => attempt)
              .join(""),
            /^1111+$/,
          );
          assert.ok(runsOf(id)[1].at >= runsOf(id)[0].at + 3000, "it ran before it was due");
        }
      });
    }

    it("handles once a resent event for which the eventId option failed, after that is mended", async () => {
      const row = await service([]);
      const message = { data: Buffer.from('{"id":77}'), attributes: {}, orderingKey: "a" };
      await publishBatch(rig.pubsub, row.topic, [message, message]);
      const broken = row.start({ eventId: (event: any) => event.json().id });
      await row.waitFor(1);
      await broken.stop();
      const mended = row.start({ eventId: (event: any) => String(event.json().id) });
      row.replayAll();
      await until(async () => mended.stats().duplicates === 1 && (await row.blocked()).length === 0);
      assert.equal(broken.stats().handled + mended.stats().handled, 1);
    });

    it("under strictOrder: false, goes on beside a strict replica that blocks a key, and waits behind that key", async () => {
      const row = await service(["a:1"]);
      const other = await rig.queue();
      const lenient = row.start({
        subscription: other.subscription,
        identity: row.subscription,
        strictOrder: false,
        speed: 50,
      });
      await until(() => lenient.health().status === "ok");
      await row.publish(["a:1"]);
      row.start();
      const letter = await row.deadLetter();
      await row.waitFor(0);
      await sleep(300, await other.publish(["a:2"]));
      await row.waitFor(1);
      assert.equal(lenient.health().status, "ok");
      row.broken.clear();
      await row.sendBack(letter);
      await until(() => row.done.length === 2);
      assert.deepEqual(row.done, ["a:1", "a:2"]);
    });

    it("is no longer paused once an outage's probe ends in RetryAfter", async () => {
      const row = await service([]);
      await row.publish(["a:1"]);
      await row.expireLeases(1);
      const errors = [new OutageError("down"), new RetryAfter(3_600_000)];
      await once(row.start({ handler: () => Promise.reject(errors.shift()) }), "resumed");
    });

    it("holds no more of the saved events' bodies than maxBytes", async () => {
      const row = await service([]);
      for (const n of range(12))
        await row.publisher.publish({ key: `k${n}`, eventId: `e${n}`, data: Buffer.alloc(200_000) });
      await row.expireLeases(12);
      const running: number[] = [];
      const consumer = row.start({
        maxBytes: 500_000,
        handler: () => sleep(100, running.push(consumer.stats().running)),
      });
      await until(() => row.done.length === 12);
      assert.equal(Math.max(...running), 2);
    });
  });
}
