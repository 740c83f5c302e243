import { v1 } from "@google-cloud/pubsub";
import assert from "node:assert/strict";
import { mock } from "node:test";
import { DEAD_LETTER } from "../../../client/attributes";
import { peek } from "../../../operations/dlq/commands/peek";
import { quarantine } from "../../../operations/dlq/commands/quarantine";
import { replay } from "../../../operations/dlq/commands/replay";
import { restore } from "../../../operations/dlq/commands/restore";
import { split } from "../../../operations/dlq/commands/split";
import { status } from "../../../operations/dlq/commands/status";
import { isDone } from "../../../operations/dlq/run/outcome";
import { ofKey, range } from "../../client/rig";
import { BUCKET, counts, events, PROJECT, reasons, recordOf, seeds, World } from "./world";

describe("the runbook after a mishap", () => {
  const world = World.perTest();
  const KEY = range(6).map((n) => `k:${n}`);

  for (const hasSeq of [true, false])
    it(`replays a bounced message before the rest of its key, ${hasSeq ? "by" : "without"} eventSeq`, async () => {
      await world.seed(KEY.map((event, n) => ({ event, attributes: hasSeq ? { eventSeq: `${n}` } : {} })));
      await replay(...world.on("billing", { select: { limit: 1 } }));
      await world.reject("billing");
      const { ties } = await replay(...world.on("billing"));
      assert.deepEqual([events(await world.take("billing")), ties.count], [KEY, hasSeq ? 0 : 1]);
    });

  /** Another reader takes three of the key, and never comes back. */
  async function hideSome() {
    await world.stop();
    await world.start(120_000);
    await world.seed(seeds(...KEY));
    await world.post("pubsub", `v1/projects/${PROJECT}/subscriptions/dead-sub:pull`, { maxMessages: 3 });
  }

  it("waits for what Monitoring counts and another reader still holds", async () => {
    await hideSome();
    let looks = 0;
    world.sandbox.faults.onCall(({ name }) => /timeSeries/.test(name) && ++looks === 2 && world.expireLeases());
    const outcome = await replay(...world.on("billing", { waitMs: 200 }));
    assert.deepEqual([events(await world.take("billing")), outcome.passes, isDone(outcome)], [KEY, 1, true]);
    assert.match(outcome.notes.join(), /seemed hidden/);
  });

  it("asks the drain's own project for its depth", async () => {
    await hideSome();
    const outcome = await world.fromElsewhere(replay);
    assert.deepEqual([outcome.counts, outcome.reading!.counted, isDone(outcome)], [counts({ skipped: 3 }), 6, false]);
    assert.equal((await world.fromElsewhere(status)).queues[0]!.depth, 6);
  });

  it("sends no key and is not done while Monitoring counts more than it saw", async () => {
    await hideSome();
    await world.seed(seeds("keyless"));
    const outcome = await replay(...world.on("billing"));
    assert.deepEqual([outcome.counts, isDone(outcome)], [counts({ replayed: 1, skipped: 3 }), false]);
    assert.match(outcome.reading!.doubt!, /counted 7 on dead-sub, and this command saw 4/);
  });

  it("keeps that verdict when the hidden messages come just afterwards", async () => {
    await hideSome();
    await world.seed(seeds("keyless"));
    const stop = world.sandbox.faults.onCall(({ name }) => name === "Publish" && (stop(), world.expireLeases()));
    const outcome = await replay(...world.on("billing"));
    assert.deepEqual([outcome.counts, isDone(outcome)], [counts({ replayed: 1, skipped: 6 }), false]);
  });

  it("knows what the command before it took off, which a late sample still counts", async () => {
    await world.seedEarlier(seeds(...KEY));
    world.sandbox.setHarsh(["laggingMetrics"]);
    await quarantine(...world.on("billing", { reason: "r", select: { limit: 2 } }));
    const outcome = await replay(...world.on("billing"));
    assert.deepEqual([outcome.counts, outcome.reading!.counted, isDone(outcome)], [counts({ replayed: 4 }), 4, true]);
  });

  it("does not let dead letters that came after the sample stand in for hidden ones", async () => {
    await world.stop();
    await world.start(480_000);
    await world.seed(seeds(...KEY));
    range(7).forEach(() => world.expireLeases());
    world.sandbox.setHarsh(["laggingMetrics"]);
    await world.post("pubsub", `v1/projects/${PROJECT}/subscriptions/dead-sub:pull`, { maxMessages: 3 });
    await world.seed(seeds("new1", "new2", "new3"));
    const outcome = await replay(...world.on("billing"));
    assert.deepEqual([outcome.counts, isDone(outcome)], [counts({ replayed: 3, skipped: 3 }), false]);
    assert.match(outcome.reading!.doubt!, /counted 6 on dead-sub, and this command saw 3 of them/);
  });

  it("doubts a drain on which it saw nothing but what came after the sample", async () => {
    await world.seedEarlier(seeds("k:1"));
    world.sandbox.setHarsh(["laggingMetrics"]);
    await world.post("pubsub", `v1/projects/${PROJECT}/subscriptions/dead-sub:pull`, { maxMessages: 1 });
    await world.seed(seeds("k:2"));
    const outcome = await replay(...world.on("billing"));
    assert.deepEqual([await world.take("billing"), isDone(outcome)], [[], false]);
    assert.match(outcome.reading!.doubt!, /counted 1 on dead-sub, and this command saw 0 of them/);
  });

  it("sends no key while a lost reply may hide one, even without Monitoring", async () => {
    await world.seed(seeds(...KEY));
    world.sandbox.faults.shortPull({ times: Infinity }, 2);
    world.sandbox.faults.fail({ call: "Pull" }, { code: "UNAVAILABLE", after: true });
    world.sandbox.faults.fail({ call: "monitoring.timeSeries.list", times: Infinity }, { code: "PERMISSION_DENIED" });
    const outcome = await replay(...world.on("billing"));
    assert.deepEqual([await world.take("billing"), isDone(outcome)], [[], false]);
    assert.match(outcome.reading!.doubt!, /A pull failed/);
  });

  it("is not done when a message with a key shows up after sending has begun", async () => {
    await hideSome();
    world.sandbox.faults.fail({ call: "monitoring.timeSeries.list", times: Infinity }, { code: "PERMISSION_DENIED" });
    const stop = world.sandbox.faults.onCall(({ name }) => name === "Publish" && (stop(), world.expireLeases()));
    const outcome = await replay(...world.on("billing"));
    assert.deepEqual([outcome.counts, outcome.stragglers, isDone(outcome)], [counts({ replayed: 6 }), 3, false]);
  });

  it("reads a drain whose pulls are late, empty and short, and leaves nothing hidden for the next command", async () => {
    await world.seed(seeds(...KEY));
    world.sandbox.setHarsh(["longPolls", "latePulls", "emptyPulls", "shortPulls", "abandonedPulls"]);
    assert.equal((await peek(...world.on("billing", { waitMs: 200 }))).seen, 6);
    const outcome = await replay(...world.on("billing", { waitMs: 200 }));
    world.sandbox.setHarsh(false);
    assert.deepEqual([events(await world.take("billing")), isDone(outcome)], [KEY, true]);
  });

  it("finds the old dead letters in a flood of new ones", async () => {
    await world.seed(seeds(...KEY));
    world.sandbox.faults.shortPull({ times: Infinity }, 2);
    const flood = range(300).map(() => ({ data: Buffer.from("new"), attributes: {} }));
    let sent: Promise<unknown> | undefined;
    world.sandbox.faults.onCall(({ name }) => name === "Pull" && (sent ??= world.publish("dead", ...flood)));
    world.sandbox.faults.fail({ call: "monitoring.timeSeries.list", times: Infinity }, { code: "PERMISSION_DENIED" });
    await replay(...world.on("billing", { waitMs: 300 }));
    assert.deepEqual(ofKey(events(await world.take("billing")), "k"), KEY);
  });

  it("acks again what came back while an ack with a lapsed lease was out", async () => {
    await world.stop();
    await world.start(120_000);
    await world.seed(seeds("e1"));
    let lapsed: Promise<unknown> | undefined;
    world.sandbox.faults.onCall(({ name }) => {
      if (name !== "Acknowledge" || lapsed) return undefined;
      world.expireLeases();
      return (lapsed = new Promise((resolve) => setTimeout(resolve, 200)));
    });
    assert.deepEqual((await quarantine(...world.on("billing", { reason: "r" }))).counts, counts({ quarantined: 1 }));
    assert.deepEqual(await world.onDrain(), []);
  });

  it("takes all off an exactly-once drain, though hundreds of leases expired before their acks", async () => {
    await world.stop();
    await world.start(120_000);
    await world.subscribe("once", {
      topic: `projects/${PROJECT}/topics/dead`,
      labels: { "quarantine-bucket": BUCKET },
      enableExactlyOnceDelivery: true,
    });
    await world.seed(seeds(...range(600).map(String)));
    const stop = world.sandbox.faults.onCall(({ name }) => name === "Acknowledge" && (stop(), world.expireLeases()));
    const outcome = await replay(...world.on("once", { waitMs: 200 }));
    assert.deepEqual([outcome.counts, isDone(outcome)], [counts({ replayed: 600 }), true]);
    assert.deepEqual([await world.look("once"), (await world.take("billing")).length], [[], 600]);
  });

  it("asks before its first change, even when the first pass had nothing to send", async () => {
    await world.stop();
    await world.start(120_000);
    await world.seed(seeds("e2"));
    await world.post("pubsub", `v1/projects/${PROJECT}/subscriptions/dead-sub:pull`, { maxMessages: 1 });
    await world.seed([{ event: "e1", source: null }]);
    let asked = 0;
    const onProgress = (_: number, __: number, step: string) => step === "sorting" && !asked && world.expireLeases();
    await replay(...world.on("dead-sub", { waitMs: 0, onProgress, confirm: async () => !++asked }));
    assert.deepEqual([asked, await world.take("billing")], [1, []]);
  });

  it("does not replay the whole of a message whose split has begun", async () => {
    const [id] = await world.seed([{ event: "k:1", data: "[1,2]" }, ...seeds("k:2", "other")]);
    world.sandbox.faults.fail({ call: "Publish" }, { code: "PERMISSION_DENIED" });
    await split(...world.on("billing", { id: id!, into: { field: ".", size: 1 } }));
    const outcome = await replay(...world.on("billing"));
    assert.deepEqual(outcome.counts, counts({ replayed: 1, failed: 1, skipped: 1 }));
    assert.match(reasons(outcome), /finish that with `dlq split`/);
  });

  it("replays nothing whole while it cannot tell whether a split of it has begun", async () => {
    const [id] = await world.seed([{ event: "k:1", data: "[1,2]" }]);
    world.sandbox.faults.fail({ call: "Publish" }, { code: "PERMISSION_DENIED" });
    await split(...world.on("billing", { id: id!, into: { field: ".", size: 1 } }));
    // The first listing is the lease's.
    world.sandbox.faults.fail({ call: "storage.objects.list", nth: 2 }, { code: "INVALID_ARGUMENT" });
    await assert.rejects(replay(...world.on("billing")), /Could not list gs:/);
    world.sandbox.faults.fail({ call: "storage.objects.get" }, { code: "INVALID_ARGUMENT" });
    assert.match(reasons(await replay(...world.on("billing"))), /may say that it was split/);
    assert.deepEqual(await world.take("billing"), []);
  });

  it("acks nothing unless Pub/Sub confirms every message, whichever command publishes", async () => {
    const attributes = { [DEAD_LETTER.blocksKey]: "true" };
    const [, id] = await world.seed([{ event: "k:1", attributes }, { data: "[1,2]" }]);
    const unconfirmed = mock.method(v1.PublisherClient.prototype, "publish", async () => [{ messageIds: [] }]);
    try {
      for (const outcome of [
        await replay(...world.on("billing")),
        await quarantine(...world.on("billing", { reason: "r", unblock: true, select: { keys: ["k"] } })),
        await split(...world.on("billing", { id: id!, into: { field: ".", size: 1 } })),
      ])
        assert.match(reasons(outcome), /did not confirm every message/);
    } finally {
      unconfirmed.mock.restore();
    }
    assert.equal((await world.onDrain()).length, 2);
  });

  it("sends no key on a doubt with --wait 0 either, unless order is given up", async () => {
    await hideSome();
    const held = await replay(...world.on("billing", { waitMs: 0 }));
    assert.deepEqual([held.counts, await world.take("billing")], [counts({ skipped: 3 }), []]);
    assert.match(reasons(held), /--no-keep-order/);
    assert.deepEqual(
      (await replay(...world.on("billing", { waitMs: 0, keepOrder: false }))).counts,
      counts({ replayed: 3 }),
    );
  });

  it("does not restore what a broken quarantine recorded and a replay then sent", async () => {
    const [id] = await world.seed(seeds("e1"));
    world.sandbox.faults.fail({ call: "Acknowledge" }, { code: "PERMISSION_DENIED" });
    await quarantine(...world.on("billing", { reason: "r" }));
    // The record of another message, under the ID of one on the drain, must stay restorable.
    const [other] = await world.seed(seeds("e2"));
    const record = (await world.objects())[recordOf(id)];
    record.message.attributes.eventId = "older";
    await world.store(recordOf(other), JSON.stringify(record));
    await replay(...world.on("billing", { dryRun: true }));
    assert.equal(Object.keys(await world.objects()).length, 2);
    await replay(...world.on("billing"));
    await restore(...world.on("billing"));
    assert.deepEqual(events(await world.take("billing")).sort(), ["e1", "e2", "older"]);
  });

  it("does not replay what a broken quarantine recorded and a restore then sent", async () => {
    const [id] = await world.seed(seeds("k:1"));
    world.sandbox.faults.fail({ call: "Acknowledge" }, { code: "PERMISSION_DENIED" });
    await quarantine(...world.on("billing", { reason: "r" }));
    // The mark of another message, under the ID of one on the drain, must not keep that from being sent.
    const [other] = await world.seed([{ event: "k:2", at: 2 }]);
    const record = (await world.objects())[recordOf(id)];
    record.message.attributes.eventId = "older";
    await world.store(recordOf(other), JSON.stringify(record));
    await restore(...world.on("billing"));
    assert.deepEqual(events(await world.take("billing")).sort(), ["k:1", "older"]);
    const outcome = await replay(...world.on("billing"));
    assert.deepEqual(
      [events(await world.take("billing")), await world.onDrain(), isDone(outcome)],
      [["k:2"], [], true],
    );
  });

  it("does not restore a record of another project's drain", async () => {
    const [id] = await world.seed(seeds("e1"));
    await quarantine(...world.on("billing", { reason: "r" }));
    const record = (await world.objects())[recordOf(id)];
    await world.store(recordOf("77"), JSON.stringify({ ...record, drain: "projects/other/subscriptions/dead-sub" }));
    const outcome = await restore(...world.on("billing"));
    assert.deepEqual(outcome.counts, counts({ replayed: 1, skipped: 1 }));
    assert.match(reasons(outcome), /from projects\/other/);
  });

  it("hands back what it could not ack", async () => {
    await world.seed(seeds("e1"));
    world.sandbox.faults.fail({ call: "Acknowledge" }, { code: "PERMISSION_DENIED" });
    assert.deepEqual((await replay(...world.on("billing"))).counts, counts({ failed: 1 }));
    assert.deepEqual(events(await world.onDrain()), ["e1"]);
  });

  it("takes neither timeouts nor an interrupt for the end of the drain", async () => {
    await assert.rejects(peek(...world.on("billing", { signal: AbortSignal.abort() })), /interrupted/);
    world.sandbox.faults.fail({ call: "Pull", times: Infinity }, { code: "DEADLINE_EXCEEDED" });
    await assert.rejects(peek(...world.on("billing")), /injected a fault/);
  });
});
