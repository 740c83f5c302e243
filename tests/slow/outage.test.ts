import assert from "node:assert/strict";
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { OutageError } from "../../client";
import { startSandbox } from "../../sandbox";
import { idsOf, ofKey, range, Rig, until } from "../client/rig";

/** The rig's rows wait 5, 10, 20 and 20 ms, and a dead letter waits 500 ms for other keys to fail. */
const BUDGET_MS = 500;
const events = (keys: number, each: number, name = "k") => range(keys * each).map((n) => `${name}${n % keys}:${n}`);

describe("an outage", () => {
  const rig = new Rig(startSandbox);

  /** A consumer whose handler throws what `state.error` holds, and always fails on a key that starts with `bad`. */
  async function service(options = {}, queueOptions = {}) {
    const queue = await rig.queue({ maxAttempts: 5, ...queueOptions });
    const state = { error: undefined as Error | undefined, done: [] as string[], calls: [] as string[], said: "" };
    const consumer = queue.consume({
      ...options,
      handler({ eventId }) {
        state.calls.push(eventId);
        if (eventId.startsWith("bad")) throw new Error("poison");
        if (state.error) throw state.error;
        state.done.push(eventId);
      },
    });
    consumer.on("paused", () => (state.said += "paused ")).on("resumed", () => (state.said += "resumed "));
    return { queue, state, consumer };
  }

  it("of ten retry budgets costs no attempt and keeps every key in order, whether or not it is declared", async () => {
    const cases = [
      [new Error("connection refused"), events(20, 10), {}],
      [new Error("connection refused"), range(30).map(String), { ordered: false }],
      [new OutageError("the provider is down"), events(1, 10), {}],
    ] as const;
    const outlast = async ([error, ids, queueOptions]: (typeof cases)[number]) => {
      // Nor does it count towards maxLeaseMs.
      const { queue, state, consumer } = await service({ maxLeaseMs: 8 * BUDGET_MS }, queueOptions);
      state.error = error;
      await queue.publish([...ids]);
      await sleep(10 * BUDGET_MS);
      assert.deepEqual([state.said, consumer.stats().paused], ["paused ", true]);
      state.error = undefined;
      await until(() => state.done.length === ids.length);
      for (const n of range(20)) assert.deepEqual(ofKey(state.done, `k${n}`), ofKey([...ids], `k${n}`));
      const { deadLettered, nacked, paused } = consumer.stats();
      assert.deepEqual([deadLettered, nacked, paused, state.said], [0, 0, false, "paused resumed "]);
    };
    await Promise.all(cases.map(outlast));
  });

  it("probes with one event at a time, and takes little more after fifty failures", async () => {
    const queue = await rig.queue();
    await queue.publish(events(500, 1));
    const consumer = queue.consume({
      maxMessages: 10,
      retry: { minBackoffMs: 60_000 },
      handler: () => assert.fail("down"),
    });
    await once(consumer, "paused");
    const start = Date.now();
    await until(() => consumer.stats().failed >= 50);
    await sleep(1000);
    const probes = (Date.now() - start) / 250;
    const { held, failed } = consumer.stats();
    assert.ok(held <= 70 + probes && failed > held && failed <= held + probes, JSON.stringify(consumer.stats()));
  });

  it("is not seen in poison that is alone, which is dead-lettered within its budget each time", async () => {
    const { queue, state } = await service();
    for (const id of events(3, 1, "bad")) {
      await queue.publish([id]);
      assert.deepEqual(idsOf(await rig.take(queue.drain, 1)), [id]);
    }
    assert.deepEqual([state.calls.length, state.said], [15, ""]);
  });

  for (const [kind, poison] of [
    ["keys", events(5, 1, "bad")],
    ["events without a key", range(5).map((n) => `bad${n}`)],
  ] as const) {
    it(`is suspected in five poisoned ${kind}, until one fresh event succeeds`, async () => {
      const { queue, state, consumer } = await service();
      await queue.publish([...poison]);
      await until(() => consumer.stats().waiting === 5 && state.said);
      await queue.publish(["good:1"]);
      assert.deepEqual(idsOf(await rig.take(queue.drain, 5)).sort(), poison);
      assert.deepEqual([state.done, state.said], [["good:1"], "paused resumed "]);
    });
  }

  it("that is only suspected ends at outage.maxMs, and with outage: false there is none", async () => {
    for (const [outage, said] of [
      [{ maxMs: 200 }, "paused resumed "],
      [false, ""],
    ] as const) {
      const { queue, state } = await service({ outage });
      await queue.publish(events(4, 1, "bad"));
      await rig.take(queue.drain, 4);
      assert.equal(state.said, said);
    }
  });

  it("that is declared for one key outlasts outage.maxMs, while other keys go on and poison is dead-lettered", async () => {
    const queue = await rig.queue();
    const attempts = new Set<number>();
    let isDown = true;
    const consumer = queue.consume({
      outage: { maxMs: 1 },
      handler({ key, attempt }) {
        if (key === "tenant" && attempts.add(attempt) && isDown) throw new OutageError("down");
        assert.notEqual(key, "bad");
      },
    });
    await queue.publish(["tenant:1", "bad:1", ...events(10, 20)]);
    assert.deepEqual(idsOf(await rig.take(queue.drain, 1)), ["bad:1"]);
    await until(() => consumer.stats().handled === 200);
    assert.equal(consumer.stats().paused, true);
    isDown = false;
    await until(() => consumer.stats().handled === 201);
    assert.deepEqual([[...attempts], consumer.stats().paused], [[1], false]);
  });

  it("that most events declare does not hold the others to the pace of the probes", async () => {
    const queue = await rig.queue();
    // Were it to take one event a probe, this would last for minutes.
    await queue.publish(range(500).map(String));
    // The sandbox delivers in any order, so an event's fate goes by its arrival: each 25th succeeds, and not the first.
    const isUp = new Map<string, boolean>();
    const consumer = queue.consume({
      maxMessages: 5,
      retry: { minBackoffMs: 60_000 },
      handler({ eventId }) {
        if (!isUp.has(eventId)) isUp.set(eventId, isUp.size % 25 === 24);
        if (!isUp.get(eventId)) throw new OutageError("down");
      },
    });
    await until(() => consumer.stats().handled === 20);
    assert.equal(consumer.stats().paused, true);
  });
});
