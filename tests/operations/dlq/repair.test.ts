import assert from "node:assert/strict";
import { join } from "node:path";
import { ownAttributes } from "../../../client/attributes";
import { quarantine } from "../../../operations/dlq/commands/quarantine";
import { replay } from "../../../operations/dlq/commands/replay";
import { restore } from "../../../operations/dlq/commands/restore";
import { loadTransform } from "../../../operations/dlq/sending/transform-file";
import { tempFolder } from "../../support/project";
import { counts, EPOCH, events, reasons, recordOf, seeds, World } from "./world";

describe("a replay with a transform", () => {
  const world = World.perTest();
  const through = (apply: (message: any) => unknown, options = {}) =>
    replay(...world.on("billing", { transform: { name: "fix.js", apply }, ...options }));
  const shout = ({ data }) => (String(data).includes("bad") ? { data: String(data).toUpperCase() } : undefined);

  it("sends the repair in the original's place, and keeps the original from restore", async () => {
    const [, id] = await world.seed(seeds("k:1", "k:bad", "k:3"));
    const outcome = await through(async (message) => shout(message) ?? message);
    assert.deepEqual([outcome.counts, outcome.repaired!.count], [counts({ replayed: 3 }), 1]);
    assert.deepEqual(
      (await world.take("billing")).map(({ data, attributes }) => `${attributes.eventId} ${String(data)}`),
      ['k:1 {"id":"k:1"}', 'k:bad {"ID":"K:BAD"}', 'k:3 {"id":"k:3"}'],
    );
    const objects = await world.objects();
    assert.deepEqual(Object.keys(objects), [recordOf(id), `dlq-restored/dead-sub/${id}.json`]);
    assert.deepEqual(
      [atob(objects[recordOf(id)].message.data), objects[recordOf(id)].reason],
      ['{"id":"k:bad"}', "repaired by fix.js"],
    );
    assert.deepEqual((await restore(...world.on("billing"))).counts, counts({ left: 1 }));
  });

  it("leaves a message on which it throws, with its key's later ones", async () => {
    await world.seed(seeds("a:1", "a:2", "a:3", "b:2", "c:1"));
    const outcome = await through(({ attributes: { eventId } }) =>
      assert.ok(!eventId.endsWith("2"), `no way for "${eventId}"`),
    );
    assert.deepEqual(outcome.counts, counts({ replayed: 2, failed: 2, skipped: 1 }));
    assert.match(reasons(outcome), /^the transform threw AssertionError: no way for "…"$/m);
    assert.deepEqual(events(await world.onDrain()).sort(), ["a:2", "a:3", "b:2"]);
  });

  it("refuses a result that would break order or deduplication, or is no message", async () => {
    await world.seed([{ event: "k:1", attributes: { eventSeq: "1" } }]);
    const cases = [
      [() => ({ orderingKey: "other" }), /its orderingKey/],
      [() => ({ attributes: { eventSeq: "1" } }), /its eventId/],
      [(message) => ((message.attributes.eventSeq = "2"), message), /its eventSeq/],
      [() => ({ data: { cents: 1 } }), /data is not a Buffer/],
      [({ attributes }) => ({ attributes: { ...attributes, n: 1 } }), /attributes.n is not a string/],
      [() => ({ cents: 1 }), /must return/],
      [({ data }) => data, /must return/],
      [() => null, /must return/],
    ] as const;
    for (const [apply, why] of cases) assert.match(reasons(await through(apply, { waitMs: 0 })), why);
    assert.deepEqual([await world.take("billing"), await world.objects()], [[], {}]);
  });

  it("shows before and after in a dry run, redacted, and changes nothing", async () => {
    const [id] = await world.seed([{ event: "e1", data: '{"card":"4111","cents":"5"}' }]);
    const apply = ({ data, attributes }) => ({
      data: String(data).replace('"5"', "5"),
      attributes: { ...attributes, card: "4111" },
    });
    const { repaired } = await through(apply, { dryRun: true, redact: ["card"] });
    const before = { preview: '{"card":"[redacted]","cents":"5"}', attributes: { eventId: "e1" } };
    const after = { preview: '{"card":"[redacted]","cents":5}', attributes: { eventId: "e1", card: "[redacted]" } };
    assert.deepEqual([repaired!.count, repaired!.examples], [1, [{ id, before, after }]]);
    assert.deepEqual([await world.take("billing"), await world.objects(), (await world.onDrain()).length], [[], {}, 1]);
  });

  it("sends no repair whose original is not in the bucket, nor what is behind it", async () => {
    await world.seed(seeds("k:bad", "k:2"));
    world.sandbox.faults.fail({ call: "storage.objects.insert", nth: 2 }, { code: "INVALID_ARGUMENT" });
    assert.deepEqual(
      [(await through(shout)).counts, await world.take("billing")],
      [counts({ failed: 1, skipped: 1 }), []],
    );
  });

  it("keeps restore from sending an original that is still on the drain, or what is behind it", async () => {
    await world.seed(seeds("k:1", "k:bad", "k:3", "other"));
    await quarantine(...world.on("billing", { reason: "r", select: { since: new Date(EPOCH + 2) } }));
    world.sandbox.faults.fail({ call: "Publish" }, { code: "PERMISSION_DENIED" });
    await through(shout);
    const outcome = await restore(...world.on("billing"));
    assert.deepEqual(events(await world.take("billing")), ["other"]);
    assert.deepEqual(outcome.counts, counts({ replayed: 1, skipped: 2 }));
    assert.match(reasons(outcome), /its repair broke off/);
    await through(shout);
    await restore(...world.on("billing"));
    assert.deepEqual(events(await world.take("billing")), ["k:1", "k:bad", "k:3"]);
  });

  it("lets restore send nothing while such an original may be hidden on the drain", async () => {
    await world.seedEarlier(seeds("bad"));
    world.sandbox.faults.fail({ call: "Publish" }, { code: "PERMISSION_DENIED" });
    await through(shout);
    world.sandbox.faults.shortPull({ resource: "dead-sub", times: Infinity }, 0);
    await assert.rejects(restore(...world.on("billing", { waitMs: 0 })), /may still be on dead-sub/);
    assert.deepEqual(await world.take("billing"), []);
  });

  it("leaves an original restorable if its repair never went out", async () => {
    await world.seed(seeds("bad"));
    world.sandbox.faults.fail({ call: "Publish" }, { code: "INVALID_ARGUMENT" });
    assert.deepEqual((await through(shout)).counts, counts({ failed: 1 }));
    await quarantine(...world.on("billing", { reason: "r" }));
    await restore(...world.on("billing"));
    assert.deepEqual(ownAttributes((await world.take("billing"))[0]!.attributes), {
      eventId: "bad",
      reliablePubsubRestore: "true",
    });
  });
});

describe("a transform's file", () => {
  it("loads a transform from either kind of module", async () => {
    const folder = tempFolder({
      "plain.cjs": "module.exports = () => 1",
      "compiled.cjs": "exports.__esModule = true; exports.default = () => 1",
      "default.mjs": "export default () => 1; export const helper = () => 2",
      "named.mjs": "export const repair = () => 1",
      "two.mjs": "export const a = () => 1, b = () => 2",
      "broken.cjs": "module.exports = (",
      "misnamed.mjs": "module.exports = () => 1",
      "misnamed.cjs": "export default () => 1",
    });
    for (const file of ["plain.cjs", "compiled.cjs", "default.mjs", "named.mjs"])
      assert.equal(((await loadTransform(join(folder, file))).apply as any)(), 1, file);
    await assert.rejects(loadTransform(join(folder, "two.mjs")), /must export one function/);
    await assert.rejects(loadTransform(join(folder, "broken.cjs")), /cannot load.*SyntaxError/);
    await assert.rejects(loadTransform(join(folder, "misnamed.mjs")), /end its name in \.cjs$/);
    await assert.rejects(loadTransform(join(folder, "misnamed.cjs")), /end its name in \.mjs$/);
  });
});
