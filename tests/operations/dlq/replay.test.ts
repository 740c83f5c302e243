import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { consume, PermanentError } from "../../../client";
import { replay } from "../../../operations/dlq/commands/replay";
import { invalid } from "../../../sandbox/errors";
import { isDone } from "../../../operations/dlq/run/outcome";
import { describeOutcome } from "../../../operations/dlq/run/summary";
import { lenient, ofKey, range } from "../../client/rig";
import { tempFolder } from "../../support/project";
import { because, counts, EPOCH, events, reasons, seeds, World } from "./world";

describe("replay", () => {
  const world = World.perTest();

  it("sends one key no faster than Google takes it", async () => {
    await world.seed(["a:1", "a:2", "a:3"].map((event) => ({ event, data: Buffer.alloc(900_000) })));
    const sentAt: number[] = [];
    world.sandbox.faults.onCall(({ name }) => name === "Publish" && sentAt.push(performance.now()));
    const start = performance.now();
    await replay(...world.on("billing"));
    assert.ok(sentAt.length === 3 && sentAt[2] - start >= 1700);
  });

  it("sends what Google forwarded back to its subscription alone, unchanged", async () => {
    const attributes = { eventId: "e1", list: "a,b=c", city: "東京", template: "{{projectId}}" };
    const data = Buffer.from([0, 255, 10, 27]);
    await world.publish("orders", { data, attributes, orderingKey: "k" });
    await world.take("shipping");
    await world.reject("billing");

    assert.deepEqual((await replay(...world.on("dead-sub"))).counts, counts({ replayed: 1 }));
    const [message, ...more] = await world.take("billing");
    const own = Object.entries(message!.attributes).filter(([name]) => !name.startsWith("deliverTo_"));
    assert.deepEqual([message!.data, Object.fromEntries(own), message!.orderingKey], [data, attributes, "k"]);
    assert.deepEqual([more, await world.take("shipping"), await world.onDrain()], [[], [], []]);
  });

  it("orders each key by original publish time, then eventSeq, and reports the ties", async () => {
    const ids = await world.seed([
      { event: "a:4", at: 9 },
      { event: "a:3", at: 5, attributes: { eventSeq: "18446744073709551617" } },
      { event: "a:2", at: 5, attributes: { eventSeq: "18446744073709551616" } },
      { event: "a:1", at: 5, attributes: { eventSeq: "9" } },
      { event: "b:1", at: 5 },
      { event: "b:2", at: 5 },
      { event: "c:1#10", at: 5 },
      { event: "c:1#2", at: 5 },
      { event: "keyless1", at: 5 },
      { event: "keyless2", at: 5 },
    ]);
    const { ties } = await replay(...world.on("billing"));
    const got = events(await world.take("billing"));
    assert.deepEqual([...ofKey(got, "a"), ...ofKey(got, "c")], ["a:1", "a:2", "a:3", "a:4", "c:1#2", "c:1#10"]);
    assert.deepEqual(ties, { count: 1, examples: [{ key: "b", ids: ids.slice(4, 6) }] });
  });

  it("sends each message of a shared queue to its own source, and takes a source's name as a selection", async () => {
    await world.seed([{ event: "b1" }, { event: "s1", source: "shipping" }, { event: "s2", source: "shipping" }]);
    assert.deepEqual((await replay(...world.on("billing"))).counts, counts({ replayed: 1, left: 2 }));
    await world.seed(seeds("b2"));
    assert.deepEqual((await replay(...world.on("dead"))).counts, counts({ replayed: 3 }));
    assert.deepEqual(events(await world.take("billing")).sort(), ["b1", "b2"]);
    assert.deepEqual(events(await world.take("shipping")).sort(), ["s1", "s2"]);
  });

  it("selects by ID, key, attribute, time and number", async () => {
    const ids = await world.seed([...seeds("a:0", "a:1", "b:2", "b:3"), { event: "4", attributes: { tier: "a,b" } }]);
    const cases = [
      [{ ids: [ids[1]!, "404"] }, "a:1"],
      [{ attributes: { tier: "a,b" } }, "4"],
      [{ keys: ["b"], since: new Date(EPOCH + 3) }, "b:3"],
      [{ since: new Date(EPOCH + 1), until: new Date(EPOCH + 2) }, ""],
      [{ limit: 1 }, "a:0"],
    ] as const;
    for (const [select, expected] of cases) {
      const { notFound } = await replay(...world.on("dead-sub", { select, keepOrder: false }));
      assert.equal(events(await world.take("billing")).join(), expected);
      assert.deepEqual(notFound, "ids" in select ? ["404"] : []);
    }
    assert.deepEqual(events(await world.onDrain()), ["b:2"]);
  });

  it("holds unselected messages until the end, and reads past empty and short pulls", async () => {
    await world.seed(range(30).map((n) => ({ event: `k:${n}`, attributes: { odd: String(n % 2) } })));
    world.sandbox.faults.shortPull({ times: 6 }, 0);
    world.sandbox.faults.shortPull({ times: Infinity }, 2);
    const calls: string[] = [];
    world.sandbox.faults.onCall(({ name, request }: any) =>
      calls.push(name === "ModifyAckDeadline" && !request.ackDeadlineSeconds ? "Release" : name),
    );
    const outcome = await replay(
      ...world.on("dead-sub", { select: { attributes: { odd: "1" } }, keepOrder: false, waitMs: 300 }),
    );
    assert.deepEqual([outcome.counts, outcome.passes], [counts({ replayed: 15, left: 15 }), 1]);
    assert.ok(calls.indexOf("Release") > calls.lastIndexOf("Acknowledge"));
    assert.equal((await world.onDrain()).length, 15);
  });

  it("waits for a straggler before it sends anything", async () => {
    await world.seed(["k:2", "k:1"].map((event, index) => ({ event, at: 2 - index })));
    world.sandbox.faults.shortPull({}, 1);
    world.sandbox.faults.shortPull({ times: 24 }, 0);
    const outcome = await replay(...world.on("billing", { waitMs: 300 }));
    assert.deepEqual([outcome.counts, outcome.passes], [counts({ replayed: 2 }), 1]);
    assert.deepEqual(events(await world.take("billing")), ["k:1", "k:2"]);
  });

  it("changes nothing in a dry run, or when the answer is no", async () => {
    await world.seed(seeds("e1", "e2"));
    assert.deepEqual((await replay(...world.on("billing", { dryRun: true }))).counts, counts({ replayed: 2 }));
    const asked: unknown[] = [];
    const outcome = await replay(...world.on("billing", { confirm: async (what: unknown) => !asked.push(what) }));
    assert.deepEqual(asked, [{ messages: 2, overtaking: 0, targets: ["billing"] }]);
    assert.deepEqual([outcome.counts, outcome.stopped], [counts({ left: 2 }), "It was not confirmed."]);
    assert.deepEqual([(await world.onDrain()).length, await world.take("billing")], [2, []]);
  });

  it("keeps each key in order far past its memory, and leaves no file behind", async () => {
    const all = range(3000).map((n) => `${n % 3}:${n}`);
    await world.seed(all.map((event, at) => ({ event, at, data: "x".repeat(500) })).reverse());
    const [before, folder] = [process.env.TMPDIR, tempFolder({})];
    process.env.TMPDIR = folder;
    const confirm = async () => readdirSync(folder).length === 0;
    const outcome = await replay(...world.on("billing", { passBytes: 12_000, confirm })).finally(() =>
      before ? (process.env.TMPDIR = before) : delete process.env.TMPDIR,
    );
    assert.deepEqual([outcome.counts, outcome.passes], [counts({ replayed: 3000 }), 1]);
    const got = events(await world.take("billing"));
    for (const key of ["0", "1", "2"]) assert.deepEqual(ofKey(got, key), ofKey(all, key));
  });

  it("says how many overtake an earlier one of their key, and with keepOrder leaves those", async () => {
    const [slow, gone] = [because("timed out after 31 ms"), because("merchant 7 not found")];
    const causes = { "a:1": slow, "a:2": gone, "a:3": slow, "b:1": gone, "b:2": slow, free: slow };
    await world.seed(Object.entries(causes).map(([event, attributes]) => ({ event, attributes })));
    const select = { errors: ["TIMED OUT"] };
    const asked: number[] = [];
    const confirm = async ({ overtaking }) => !asked.push(overtaking);
    await replay(...world.on("billing", { select, confirm, keepOrder: false }));
    const dry = await replay(...world.on("billing", { select, dryRun: true, keepOrder: false }));
    assert.deepEqual([asked, dry.overtaking], [[2], 2]);

    const outcome = await replay(...world.on("billing", { select: { causes: [dry.groups[0]!.cause] } }));
    assert.deepEqual([outcome.counts, outcome.overtaking], [counts({ replayed: 2, skipped: 2, left: 2 }), 0]);
    assert.deepEqual(events(await world.take("billing")).sort(), ["a:1", "free"]);
    const { notFound } = await replay(...world.on("billing", { select: { causes: ["stale", "large-000000"] } }));
    assert.deepEqual([events(await world.take("billing")).sort(), notFound], [["a:2", "b:1"], ["large-000000"]]);
  });

  it("is not done when keepOrder holds back a message that was asked for by ID", async () => {
    const [, second] = await world.seed(seeds("k:1", "k:2"));
    const outcome = await replay(...world.on("billing", { select: { ids: [second] } }));
    assert.deepEqual([outcome.counts, isDone(outcome)], [counts({ failed: 1, left: 1 }), false]);
    assert.match(reasons(outcome), /an earlier message of its key stays.*--no-keep-order/);
  });

  it("finds a message that the topic refuses by halving, and leaves its key's later ones", async () => {
    await world.seed(seeds("a:1", "a:bad", "a:3", "a:4", "b:1"));
    world.sandbox.faults.onCall(({ name, request }: any) => {
      if (name === "Publish" && events(request.messages).includes("a:bad")) throw invalid("It misfits.");
    });
    // At this rate a request has two messages, so a:3 and a:4 have one of their own.
    const outcome = await replay(...world.on("billing", { rate: 20 }));
    assert.deepEqual(outcome.counts, counts({ replayed: 2, failed: 1, skipped: 2 }));
    assert.deepEqual(events(await world.onDrain()).sort(), ["a:3", "a:4", "a:bad"]);
  });

  it("takes one list of IDs cause by cause, as peek suggests, and no message outside it", async () => {
    const errors = { slow: "timed out", gone: "merchant not found", other: "timed out" };
    const all = await world.seed(Object.entries(errors).map(([event, why]) => ({ event, attributes: because(why) })));
    for (const cause of ["transient", "stale"]) {
      const outcome = await replay(...world.on("billing", { select: { ids: all.slice(0, 2), causes: [cause] } }));
      assert.deepEqual([outcome.counts.replayed, isDone(outcome)], [1, true]);
    }
    assert.deepEqual(events(await world.onDrain()), ["other"]);
  });

  it("keeps attributes that are named like the members of every object", async () => {
    const attributes = Object.fromEntries(["__proto__", "constructor", "toString"].map((name) => [name, "kept"]));
    await world.seed([{ event: "k:1", attributes }]);
    await replay(...world.on("billing"));
    const kept = Object.entries((await world.take("billing"))[0]!.attributes).filter(([, value]) => value === "kept");
    assert.deepEqual(Object.fromEntries(kept), attributes);
  });

  it("leaves what arrives after the start", async () => {
    await world.seed(seeds("old"));
    const outcome = await replay(...world.on("billing", { confirm: async () => !!(await world.seed(seeds("new"))) }));
    assert.deepEqual([outcome.counts, outcome.arrivedLater], [counts({ replayed: 1, left: 1 }), 1]);
    assert.deepEqual(events(await world.onDrain()), ["new"]);
  });

  it("stops when replays bounce back, even if our clock is ahead of Google's", async () => {
    await world.stop();
    await world.start(3_600_000);
    await world.seed(range(100).map((n) => ({ event: `e${n}` })));
    const consumer = consume(world.connection.pubsub, {
      ...lenient(),
      subscription: "billing",
      deadLetterTopic: "dead",
      handler: () => Promise.reject(new PermanentError("still broken")),
    });
    const outcome = await replay(...world.on("billing", { rate: 10, waitMs: 100 }));
    await consumer.stop();
    assert.match(outcome.stopped!, /dead-lettered again/);
    assert.ok(outcome.bounced > 0 && outcome.counts.skipped > 0, JSON.stringify(outcome));
    assert.equal(outcome.counts.replayed + outcome.counts.skipped, 100);
    assert.equal(outcome.counts.left, outcome.bounced);
    assert.match(describeOutcome(outcome).join("\n"), new RegExp(`^${outcome.bounced} replays? came back`, "m"));
    assert.equal(new Set(events([...(await world.onDrain()), ...(await world.take("billing"))])).size, 100);
  });

  it("sends no faster than its rate", async () => {
    await world.seed(range(11).map((n) => ({ event: `e${n}` })));
    const start = performance.now();
    assert.equal((await replay(...world.on("billing", { rate: 20 }))).counts.replayed, 11);
    assert.ok(performance.now() - start >= 490);
  });

  it("acks again, and does not send again, when an ack is lost", async () => {
    await world.seed(seeds("e1"));
    world.sandbox.faults.duplicate({ resource: "dead-sub" });
    assert.deepEqual((await replay(...world.on("billing"))).counts, counts({ replayed: 1 }));
    assert.deepEqual([events(await world.take("billing")), await world.onDrain()], [["e1"], []]);
  });

  it("finds the one message that a topic refuses, and keeps the rest of its key behind it", async () => {
    await world.seed(seeds("a:1", "a:bad", "a:3", "b:1", "1", "bad", "3"));
    world.sandbox.faults.onCall(({ name, request }: any) => {
      if (name === "Publish" && events(request.messages).some((event) => event.endsWith("bad")))
        world.sandbox.faults.fail({ call: "Publish" }, { code: "INVALID_ARGUMENT" });
    });
    const outcome = await replay(...world.on("billing"));
    assert.deepEqual(outcome.counts, counts({ replayed: 4, failed: 2, skipped: 1 }));
    assert.deepEqual(events(await world.onDrain()).sort(), ["a:3", "a:bad", "bad"]);
  });

  it("gets through an ordered drain", async () => {
    await world.subscribe("in-order", { topic: "projects/demo-oncall/topics/dead", enableMessageOrdering: true });
    await world.seed(seeds("k:1", "k:2", "k:3"));
    world.sandbox.faults.shortPull({ resource: "in-order", times: Infinity }, 1);
    const outcome = await replay(...world.on("billing", { drain: "in-order", withoutLease: true }));
    assert.deepEqual(events(await world.take("billing")), ["k:1", "k:2", "k:3"]);
    assert.match(outcome.notes.join(), /in-order is ordered/);
  });
});
