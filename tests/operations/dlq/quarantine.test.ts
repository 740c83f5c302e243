import assert from "node:assert/strict";
import { DEAD_LETTER, LIMITS, ownAttributes, SKIP } from "../../../client/attributes";
import { UsageError } from "../../../text/errors";
import { peek } from "../../../operations/dlq/commands/peek";
import { quarantine } from "../../../operations/dlq/commands/quarantine";
import { FanoutError } from "../../../operations/dlq/problems";
import { restore } from "../../../operations/dlq/commands/restore";
import { RecordError } from "../../../operations/dlq/storage/bucket";
import { range } from "../../client/rig";
import { example } from "../../support/manual";
import { shipped } from "../../support/project";
import { because, BUCKET, counts, EPOCH, events, PROJECT, reasons, recordOf, seeds, World } from "./world";

/** Users' buckets hold records like this one. Never edit it: a new version gets a file of its own. */
const STORED = shipped("tests/operations/dlq/record-v1.json");
const V1 = JSON.parse(STORED);

describe("quarantine and restore", () => {
  const world = World.perTest();
  const move = (options = {}) => quarantine(...world.on("dead-sub", { reason: "why", ...options }));
  const bringBack = (options = {}) => restore(...world.on("dead-sub", options));

  it("writes version 1 of the record", async () => {
    const { attributes, orderingKey, data } = V1.message;
    const [id] = await world.publish("dead", { attributes, orderingKey, data: Buffer.from(data, "base64") });
    const [letter] = await world.onDrain();
    const outcome = await move({ reason: V1.reason, ticket: V1.ticket });
    assert.deepEqual([outcome.counts, await world.onDrain()], [counts({ quarantined: 1 }), []]);

    const objects = await world.objects();
    const { at } = objects[recordOf(id)];
    const message = { ...V1.message, id, publishTime: letter!.publishTime.toISOString() };
    assert.deepEqual(objects, { [recordOf(id)]: { ...V1, at, message } });
    assert.ok(outcome.startedAt <= new Date(at) && new Date(at) <= outcome.endedAt);
  });

  it("restores a stored version 1 record once, and the manual's example", async () => {
    await world.store(recordOf("1234567890"), STORED);
    assert.deepEqual((await bringBack()).counts, counts({ replayed: 1 }));
    const [{ data, orderingKey, attributes }] = await world.take("billing");
    assert.deepEqual(
      [data, orderingKey, ownAttributes(attributes)],
      [
        Buffer.from([0, 255, 10, 27]),
        "order-7",
        { eventId: "order-7:paid", cities: "東京,Київ", reliablePubsubRestore: "true" },
      ],
    );
    assert.deepEqual([(await bringBack()).counts, await world.take("shipping")], [counts({ left: 1 }), []]);
    assert.match(reasons(await bringBack({ select: { ids: ["1234567890"] } })), /restored before; --again/);
    assert.deepEqual((await bringBack({ again: true })).counts, counts({ replayed: 1 }));
    assert.deepEqual(Object.keys(await world.objects()), [
      recordOf("1234567890"),
      "dlq-restored/dead-sub/1234567890.json",
    ]);

    await world.store(
      recordOf("1"),
      example("quarantine-record").replace(/(?<="drain": ")[^"]+/, JSON.parse(STORED).drain),
    );
    await bringBack({ to: "shipping" });
    assert.equal(String((await world.take("shipping"))[0]!.data), '{"id":7}');
  });

  it("carries awkward messages to the bucket and back, byte for byte", async () => {
    const bodies = {
      empty: Buffer.alloc(0),
      binary: Buffer.from(range(256)),
      large: Buffer.alloc(LIMITS.messageBytes - 500, 254),
    };
    const attributes = { list: 'a,b="c"\n', city: "東京", blank: "" };
    await world.seed(Object.entries(bodies).map(([event, data]) => ({ event, data, attributes })));
    assert.deepEqual((await move()).counts, counts({ quarantined: 3 }));
    assert.deepEqual((await bringBack()).counts, counts({ replayed: 3 }));
    const got = await world.take("billing");
    assert.equal(got.length, 3);
    for (const message of got) {
      const { eventId, ...rest } = ownAttributes(message.attributes);
      assert.ok(message.data.equals(bodies[eventId as keyof typeof bodies]), eventId);
      assert.deepEqual(rest, { ...attributes, reliablePubsubRestore: "true" });
    }
  });

  it("keeps what restore cannot address in the bucket, with the reason", async () => {
    const attributes = Object.fromEntries(range(100).map((n) => [`a${n}`, "x"]));
    await world.publish("orders", { data: Buffer.from("full"), attributes });
    await world.reject("billing");
    await world.seed([{ event: "bare", source: null }]);
    assert.deepEqual((await move()).counts, counts({ quarantined: 2 }));
    const outcome = await bringBack();
    assert.deepEqual(outcome.counts, counts({ failed: 2 }));
    for (const why of [/number of attributes/, /no source attributes/]) assert.match(reasons(outcome), why);
    assert.deepEqual((await bringBack({ to: "billing" })).counts, counts({ replayed: 1, failed: 1 }));
  });

  it("restores a selection in original order, also past its memory", async () => {
    await world.seed([...range(3).map((n) => ({ event: `a:${n}`, at: 9 - n })), ...seeds(...range(20).map(String))]);
    await move();
    assert.deepEqual((await bringBack({ select: { keys: ["a"] } })).counts, counts({ replayed: 3, left: 20 }));
    assert.deepEqual(events(await world.take("billing")), ["a:2", "a:1", "a:0"]);
    const outcome = await bringBack({ passBytes: 1000 });
    assert.deepEqual([outcome.counts, outcome.passes], [counts({ replayed: 20, left: 3 }), 1]);
  });

  it("shows the bucket as peek shows a drain, and restores no record past an earlier one with keepOrder", async () => {
    const causes = { "a:1": "card 1 declined", "a:2": "timed out", "b:1": "timed out" };
    await world.seed(Object.entries(causes).map(([event, reason]) => ({ event, attributes: because(reason) })));
    await move();
    const look = () => peek(...world.on("billing", { quarantined: true }));
    const { groups, mixedKeys } = await look();
    assert.deepEqual([groups.map(({ count }) => count), mixedKeys], [[2, 1], 1]);
    assert.deepEqual([groups[0]!.messages[0]!.quarantined!.reason, groups[0]!.messages[0]!.key], ["why", "a"]);

    const select = { ids: groups[0]!.messages.map(({ id }) => id) };
    const outcome = await bringBack({ select });
    assert.deepEqual(
      [outcome.counts, events(await world.take("billing"))],
      [counts({ replayed: 1, failed: 1, left: 1 }), ["b:1"]],
    );
    assert.deepEqual(
      (await look()).groups.map(({ count }) => count),
      [1, 1],
    );
  });

  it("restores no record past an earlier message that a half-failed quarantine left on the drain", async () => {
    const [stuck] = await world.seed(seeds("k:1", "k:2", "other:1"));
    const call = world.connection.call.bind(world.connection);
    world.connection.call = (request) => {
      const isOfStuck = Buffer.isBuffer(request.body) && request.body.includes(recordOf(stuck));
      return isOfStuck ? Promise.reject(new RecordError("It could not be written.")) : call(request);
    };
    await move();
    world.connection.call = call;
    assert.deepEqual(events(await world.onDrain()), ["k:1"]);

    const held = await bringBack();
    assert.deepEqual(
      [held.counts, events(await world.take("billing"))],
      [counts({ replayed: 1, skipped: 1 }), ["other:1"]],
    );
    assert.match(reasons(held), /an earlier message of its key stays.*--no-keep-order/);
    await move();
    await bringBack();
    assert.deepEqual(events(await world.take("billing")), ["k:1", "k:2"]);
  });

  it("restores a record that is ahead of what is on the drain, or behind it when told to", async () => {
    await world.seed(seeds("k:1", "k:2", "k:3"));
    await move({ select: { until: new Date(EPOCH + 1) } });
    await move({ select: { since: new Date(EPOCH + 2) } });
    assert.deepEqual((await bringBack()).counts, counts({ replayed: 1, skipped: 1 }));
    assert.deepEqual((await bringBack({ keepOrder: false })).counts, counts({ replayed: 1, left: 1 }));
    assert.deepEqual(events(await world.take("billing")), ["k:1", "k:3"]);
  });

  it("restores nothing while an earlier message may be hidden on the drain", async () => {
    await world.seedEarlier(seeds("k:1", "k:2"));
    world.sandbox.setHarsh(["laggingMetrics"]);
    await move({ select: { since: new Date(EPOCH + 1) } });
    world.sandbox.faults.shortPull({ resource: "dead-sub", times: Infinity }, 0);
    await assert.rejects(bringBack({ waitMs: 0 }), /may still be on dead-sub.*--no-keep-order/);
    assert.deepEqual(await world.take("billing"), []);
  });

  it("takes a dead letter that blocks its key only when told what becomes of the key", async () => {
    const attributes = { [DEAD_LETTER.blocksKey]: "true" };
    await world.seed([{ event: "a:1", attributes }, { event: "b:1", attributes }, { event: "c:1" }]);
    const refused = await move();
    assert.deepEqual(refused.counts, counts({ quarantined: 1, failed: 2 }));
    assert.match(reasons(refused), /--unblock.*--keep-blocked/);
    assert.deepEqual((await move({ keepBlocked: true, select: { keys: ["a"] } })).keys, {
      unblocked: 0,
      stillBlocked: 1,
    });

    world.sandbox.faults.fail({ call: "Publish" }, { code: "PERMISSION_DENIED" });
    assert.deepEqual((await move({ unblock: true })).counts, counts({ failed: 1 }));
    assert.deepEqual((await move({ unblock: true })).keys, { unblocked: 1, stillBlocked: 0 });
    const got = (await world.take("billing")).map(({ attributes: all, orderingKey }) => [
      all.eventId,
      orderingKey,
      SKIP in all,
    ]);
    assert.deepEqual([got, await world.take("shipping"), await world.onDrain()], [[["b:1", "b", true]], [], []]);
  });

  it("saves a drain whose topic was deleted, and restores from the drain that replaces it", async () => {
    await world.seed(seeds("k:1", "k:2"));
    const { pubsub } = world.connection;
    await pubsub.topic("dead").delete();
    assert.deepEqual((await move()).counts, counts({ quarantined: 2 }));
    await pubsub.subscription("dead-sub").delete();
    const [topic] = await pubsub.createTopic("dead");
    await world.subscribe("dead-sub", { topic: topic.name, labels: { "quarantine-bucket": BUCKET } });
    await restore(...world.on("billing"));
    assert.deepEqual(events(await world.take("billing")), ["k:1", "k:2"]);
  });

  it("takes its own message in the bucket as success, and never overwrites another", async () => {
    const [same, other] = await world.seed(seeds("same", "other"));
    await world.store(recordOf(other), STORED);
    // The first object is the lease.
    world.sandbox.faults.fail({ call: "storage.objects.insert", nth: 2 }, { code: "FAILED_PRECONDITION", after: true });
    assert.deepEqual((await move({ reason: "first", select: { ids: [same] } })).counts, counts({ failed: 1, left: 1 }));

    const outcome = await move({ reason: "second" });
    assert.deepEqual(outcome.counts, counts({ quarantined: 1, failed: 1 }));
    assert.match(reasons(outcome), /holds a different message/);
    const objects = await world.objects();
    assert.deepEqual([objects[recordOf(same)].reason, objects[recordOf(other)]], ["first", V1]);
    assert.deepEqual(events(await world.onDrain()), ["other"]);
  });

  it("does not ack when the upload was damaged on the way", async () => {
    await world.seed(seeds("e1"));
    const call = world.connection.call.bind(world.connection);
    world.connection.call = (request) => {
      const { body } = request;
      if (Buffer.isBuffer(body) && body.includes("why")) body.write("WHY", body.indexOf("why"));
      return call(request);
    };
    const outcome = await move();
    assert.match(reasons(outcome), /md5/i);
    assert.deepEqual([events(await world.onDrain()), await world.objects()], [["e1"], {}]);
  });

  it("refuses without a bucket, or with one that does not exist, even in a dry run", async () => {
    await world.subscribe("plain", { topic: `projects/${PROJECT}/topics/dead` });
    await world.seed(seeds("e1"));
    await assert.rejects(
      move({ name: "plain" }),
      (error) => error instanceof UsageError && /--bucket/.test(error.message),
    );
    await assert.rejects(move({ bucket: "missing", dryRun: true }), /gs:\/\/missing/);
    assert.deepEqual((await move({ name: "plain", bucket: BUCKET })).counts, counts({ quarantined: 1 }));
  });

  it("changes nothing in a dry run, and restores to no sibling", async () => {
    await world.seed(seeds("e1"));
    assert.deepEqual((await move({ dryRun: true })).counts, counts({ quarantined: 1 }));
    assert.deepEqual([events(await world.onDrain()), await world.objects()], [["e1"], {}]);
    await move();
    assert.deepEqual((await bringBack({ dryRun: true })).counts, counts({ replayed: 1 }));
    await world.subscribe("analytics");
    await assert.rejects(bringBack(), FanoutError);
    assert.deepEqual([await world.take("billing"), Object.keys(await world.objects()).length], [[], 1]);
  });

  it("names the objects that it cannot read, and restores a key past them only when told to", async () => {
    await world.store(recordOf("1"), "not JSON");
    await world.store(recordOf("2"), JSON.stringify({ ...V1, version: 2 }));
    await world.store(recordOf("3"), JSON.stringify({ ...V1, message: { ...V1.message, data: "AP8*Gw==" } }));
    await world.store(recordOf("4"), STORED);
    const held = await bringBack();
    assert.deepEqual(held.counts, counts({ skipped: 1, failed: 3 }));
    assert.match(reasons(held), /a record that cannot be read may be an earlier message.*--no-keep-order/);
    const { counts: got, problems, notes } = await bringBack({ keepOrder: false });
    assert.match(notes.join(), /may overtake/);
    assert.deepEqual(got, counts({ replayed: 1, failed: 3 }));
    assert.deepEqual(Object.fromEntries(problems.map(({ reason, ids }) => [reason, ids.toSorted()])), {
      "its object is not a quarantine record": ["1", "3"],
      "its record is of a newer version; upgrade reliable-pubsub": ["2"],
    });
  });
});
