import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import fc from "fast-check";
import { SKIP } from "../../../client/attributes";
import { cutArray, readParts } from "../../../operations/dlq/content/split-body";
import { quarantine } from "../../../operations/dlq/commands/quarantine";
import { FanoutError } from "../../../operations/dlq/problems";
import { restore } from "../../../operations/dlq/commands/restore";
import { replay } from "../../../operations/dlq/commands/replay";
import { split } from "../../../operations/dlq/commands/split";
import { SEEDED } from "../../support/table";
import { counts, events, PROJECT, reasons, recordOf, World } from "./world";

const cut = (text: string | Buffer, field: string, size: number) =>
  cutArray(Buffer.from(text), field, size).map(String);

describe("cutting a body", () => {
  it("keeps every value's source text", () => {
    const body = (items: string) => `\uFEFF{ "id": 1.0, "a/b": [{"items": [\n${items}\n]}], "z": "\\u00e9" }`;
    const [first, second] = ['9007199254740993 , "],\\"東"', '{"n":1e400}'];
    for (const path of ["a/b[0].items", "$.a/b.0.items", "/a~1b/0/items"])
      assert.deepEqual(cut(body(`${first},${second}`), path, 2), [body(first), body(second)]);
  });

  it("loses and reorders nothing of any JSON", () => {
    const cases = fc.tuple(
      fc.array(fc.jsonValue(), { minLength: 4 }),
      fc.jsonValue(),
      fc.integer({ min: 1, max: 3 }),
      fc.nat(2),
    );
    const property = fc.property(cases, ([items, before, size, indent]) => {
      const text = JSON.stringify({ before, items }, null, indent);
      const parts = cut(text, "items", size).map((part) => JSON.parse(part));
      assert.equal(parts.length, Math.ceil(items.length / size));
      for (const part of parts)
        assert.deepEqual({ ...part, items: parts.flatMap((each) => each.items) }, JSON.parse(text));
    });
    fc.assert(property, SEEDED);
  });

  it("cuts a body that is nested too deeply for a recursive parser", () => {
    const deep = "[".repeat(100_000) + "]".repeat(100_000);
    assert.deepEqual(cut(`[${deep},1]`, ".", 1), [`[${deep}]`, "[1]"]);
  });

  it("says why it cannot", () => {
    const cases = [
      [Buffer.from([255]), ".", /not JSON.*--parts/],
      ["", ".", /not JSON/],
      ['{"a":1,"b":2}', "c", /no c; the keys there are a, b/],
      ['{"a":{"b":[]}}', "a", /a is not an array; the keys there are b/],
      ['{"a":[1,2],"a":[3,4]}', "a", /has a twice/],
      ["[1]", ".", /would not cut it/],
      [JSON.stringify(Array(10_001).fill(0)), ".", /at most 10000 parts/],
      [JSON.stringify({ a: Array(200).fill(0), pad: "x".repeat(1e6) }), "a", /100 MB in all/],
    ] as const;
    for (const [text, field, why] of cases) assert.throws(() => cut(text, field, 1), why);
  });

  it("reads parts from an array or from lines", () => {
    for (const file of ['[{"n":9007199254740993}, [2]]', '{"n":9007199254740993}\r\n\r\n[2]\r\n'])
      assert.deepEqual(readParts(file).map(String), ['{"n":9007199254740993}', "[2]"]);
    assert.throws(() => readParts("{}\n{"), /line 2/);
    for (const file of ["", "[]"]) assert.throws(() => readParts(file), /no parts/);
  });
});

describe("split", () => {
  const world = World.perTest();
  const BODY = '{"items":[1,2,3]}';
  let id: string;
  beforeEach(
    async () =>
      void ([id] = await world.seed([{ event: "k:1", data: BODY, attributes: { a: "b,c" } }, { event: "other" }])),
  );
  const inTwo = (options = {}) => split(...world.on("billing", { id, into: { field: "items", size: 2 }, ...options }));

  it("records the original and the plan, publishes the parts, and only then acks", async () => {
    const calls: string[] = [];
    const stop = world.sandbox.faults.onCall(({ name }) => /insert|Publish|Acknowledge/.test(name) && calls.push(name));
    const outcome = await inTwo();
    stop();
    const lease = "storage.objects.insert";
    assert.deepEqual(calls, [lease, "storage.objects.insert", "Publish", "Acknowledge", lease]);
    assert.deepEqual(
      [outcome.counts, outcome.parts],
      [counts({ quarantined: 1, left: 1 }), { planned: 2, published: 2 }],
    );

    const got = await world.take("billing");
    assert.deepEqual(
      got.map(({ data, orderingKey, attributes }) => [String(data), orderingKey, attributes.eventId, attributes.a]),
      [
        ['{"items":[1,2]}', "k", "k:1#1", "b,c"],
        ['{"items":[3]}', "k", "k:1#2", "b,c"],
      ],
    );
    const record = (await world.objects())[recordOf(id)];
    const parts = got.map(({ data, attributes: { eventId } }) => ({
      eventId,
      sha256: createHash("sha256").update(data).digest("hex"),
    }));
    assert.deepEqual([record.split, atob(record.message.data)], [{ field: "items", size: 2, parts }, BODY]);
    assert.deepEqual([await world.take("shipping"), events(await world.onDrain())], [[], ["other"]]);
  });

  it("makes no events of a message that was sent only to unblock its key", async () => {
    [id] = await world.seed([{ event: "s:1", data: BODY, attributes: { [SKIP]: "true" } }]);
    await inTwo();
    assert.deepEqual(
      (await world.take("billing")).map(({ attributes }) => attributes[SKIP]),
      ["true", "true"],
    );
  });

  it("holds a second run to the plan, and keeps the original from restore and quarantine", async () => {
    world.sandbox.faults.fail({ call: "Publish" }, { code: "FAILED_PRECONDITION", after: true });
    assert.match(reasons(await inTwo()), /Run the same split again/);
    await assert.rejects(inTwo({ into: { field: "items", size: 1 } }), /has begun.*--field items --size 2/);
    const select = { ids: [id] };
    assert.match(reasons(await quarantine(...world.on("billing", { select, reason: "x" }))), /has begun/);
    assert.equal((await inTwo()).counts.quarantined, 1);

    const refused = await restore(...world.on("billing", { select }));
    assert.deepEqual(
      [refused.counts, reasons(refused)],
      [counts({ failed: 1 }), "it was split, and its parts would be handled twice"],
    );
    assert.deepEqual(events(await world.take("billing")), ["k:1#1", "k:1#2", "k:1#1", "k:1#2"]);
  });

  it("sends parts made by hand, of a binary body with no eventId", async () => {
    [id] = await world.seed([{ data: Buffer.from([255]), key: "other-key" }]);
    await inTwo({ into: readParts("[1,2]") });
    assert.deepEqual(events(await world.take("billing")), [`${id}#1`, `${id}#2`]);
  });

  it("cuts a body near 10 MB", async () => {
    const item = `"${"x".repeat(99_900)}"`;
    [id] = await world.seed([{ event: "big:1", data: `{"items":[${Array(100).fill(item).join()}]}` }]);
    await inTwo({ into: { field: "items", size: 40 } });
    assert.deepEqual(
      (await world.take("billing")).map(({ data }) => JSON.parse(String(data)).items.length),
      [40, 40, 20],
    );
  });

  it("changes nothing in a dry run, or when it refuses", async () => {
    assert.deepEqual((await inTwo({ dryRun: true })).parts, { planned: 2, published: 0 });
    assert.deepEqual((await inTwo({ id: "404" })).notFound, ["404"]);
    await assert.rejects(inTwo({ into: [Buffer.from("1"), Buffer.alloc(10_000_000)] }), /part 2: the byte length/);
    await world.subscribe("analytics");
    await assert.rejects(inTwo(), FanoutError);
    assert.deepEqual([(await world.onDrain()).length, await world.take("billing"), await world.objects()], [2, [], {}]);
  });

  it("that broke off keeps a replay from sending the whole, whichever bucket that names", async () => {
    const [id] = await world.seed([{ event: "own:1", data: "[1,2]" }]);
    world.sandbox.faults.fail({ call: "Publish", nth: 2 }, { code: "PERMISSION_DENIED" });
    await split(...world.on("billing", { id, rate: 1, into: { field: ".", size: 1 } }));
    await world.post("storage", "storage/v1/b", { name: "other-bucket" }, { project: PROJECT });
    const outcome = await replay(...world.on("billing", { bucket: "other-bucket", select: { ids: [id] } }));
    assert.match(reasons(outcome), /a split of it has begun/);
    assert.deepEqual(events(await world.take("billing")), ["own:1#1"]);
  });
});
