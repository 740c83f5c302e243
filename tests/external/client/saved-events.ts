import assert from "node:assert/strict";
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { OutageError, PermanentError, RetryAfter } from "../../../client";
import type { KeyStore } from "../../../client/stores/keys";
import { BusyError } from "../../../client/stores/store";
import { rpcClient } from "../../../client/transport/connection";
import type { Sandbox } from "../../../sandbox";
import { gate, ofKey, range, until, type Rig } from "../../client/rig";
import { strictService } from "./strict-service";

/** What both durable stores must do for an event that is redelivered or delayed. */
export function savedEventTests(rig: Rig<Sandbox>, create: () => KeyStore<any>) {
  const service = (poison: string[], queueOptions = {}) => strictService(rig, create, poison, queueOptions);

  describe("with saved events", () => {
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

    it("keeps a key in order under Google's five attempts, through any number of stops once its events are saved", async () => {
      const row = await service([], { maxAttempts: 5 });
      // As many as a first pull takes, so that all are saved before a handler hangs.
      await row.publish(["a:1", "a:2", "keyless"]);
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
      await row.publish(["a:3"]);
      row.start();
      await until(async () => row.done.length === 4 && (await row.blocked()).length === 0);
      assert.deepEqual(ofKey(row.done, "a"), ["a:1", "a:2", "a:3"]);
    });

    /** The handler hangs on the saved a:1, and then a:2 arrives for the nth time. `seen` are a:1's attempt numbers. */
    async function behindHungHandler(nth: number, speed: number) {
      const row = await service([], { maxAttempts: 5 });
      await row.publish(["a:1"]);
      await row.expireLeases(1);
      const saver = row.start({ handler: (_: any, { signal }: any) => signal.aborted || once(signal, "abort") });
      await until(() => saver.stats().running === 1 && saver.stats().held === 0);
      await saver.stop({ timeoutMs: 0 });
      await row.publish(["a:2"]);
      for (const _ of range(nth - 1)) await row.expireLeases(1);

      const [hung, mended, seen] = [gate(), gate(), [] as number[]];
      rig.defer(rig.server.faults.onCall(({ name }) => name === "Pull" && hung.opened));
      const consumer = row.start({
        speed,
        handler({ eventId, attempt }: any) {
          if (eventId === "a:1") seen.push(attempt);
          hung.open();
          return mended.opened;
        },
      });
      const mend = () => (mended.open(), until(() => row.done.length === 2));
      return { row, consumer, seen, mend };
    }

    for (const [when, nth, speed] of [
      ["while a later event of its key has most of its deliveries left", 2, 50],
      ["for some seconds, even if a later event is running out of deliveries", 3, 1],
    ] as const)
      it(`lets a handler run on ${when}`, async () => {
        const { row, consumer, seen, mend } = await behindHungHandler(nth, speed);
        await until(() => consumer.stats().held === 1).then(() => sleep(300));
        await mend();
        assert.deepEqual([row.done, seen], [["a:1", "a:2"], [1]]);
      });

    it("calls off a handler, at no cost to its event, to save a later one that is running out of deliveries", async () => {
      const { row, consumer, seen, mend } = await behindHungHandler(3, 5);
      await until(() => consumer.stats().saved === 1 && seen.length === 2);
      await mend();
      assert.deepEqual(row.done, ["a:1", "a:2"]);
      assert.deepEqual([seen, consumer.stats().failed], [[1, 1], 0]);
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

    it("waits for its key's lock to dead-letter an event, and does not run the handler again", async () => {
      const [row, store] = [await service([]), create()];
      const updateKey = store.updateKey.bind(store);
      let busyTries = 0;
      store.updateKey = (...args) => (busyTries-- > 0 ? Promise.reject(new BusyError("locked")) : updateKey(...args));
      const consumer = row.start({
        store,
        handler() {
          if (consumer.stats().failed === 0) busyTries = 3;
          throw new PermanentError("poison");
        },
      });
      await row.publish(["a:1"]);
      await until(() => consumer.stats().deadLettered === 1);
      assert.ok(busyTries < 0);
      assert.equal(consumer.stats().failed, 1);
    });

    it("takes a redelivered replay back to its dead letter's place", async () => {
      const row = await service(["a:1"]);
      await row.publish(["a:1", "a:2"]);
      const letter = await row.blockKey(1);
      row.broken.clear();
      await row.sendBack(letter);
      await row.expireLeases(1);
      const consumer = row.start();
      await until(() => row.done.length === 2);
      assert.deepEqual([row.done, consumer.stats().saved], [["a:1", "a:2"], 1]);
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
  });
}
