import assert from "node:assert/strict";
import { discard } from "../../../operations/dlq/commands/discard";
import { logs } from "../../../operations/dlq/commands/logs";
import { peek } from "../../../operations/dlq/commands/peek";
import { quarantine } from "../../../operations/dlq/commands/quarantine";
import { replay } from "../../../operations/dlq/commands/replay";
import { restore } from "../../../operations/dlq/commands/restore";
import { split } from "../../../operations/dlq/commands/split";
import { counts, events, seeds, World } from "./world";

describe("twin dead letters", () => {
  const world = World.perTest();
  const twin = { event: "a:1", data: "[1,2]", attributes: { deadLetterBlocksKey: "true" } };

  it("are one message and one key to peek", async () => {
    await world.seed([twin, twin, { ...twin, source: "shipping" }]);
    const { groups, twins } = await peek(...world.on("billing"));
    assert.deepEqual([groups.map(({ count, blocking }) => [count, blocking]), twins], [[[1, 1]], 1]);
    const logged = await logs(...world.on("billing"));
    assert.deepEqual([logged.deadLetters, logged.groups.map(({ blocking }) => blocking)], [1, [1]]);
  });

  it("go together when the later one is split, so that no replay sends the whole", async () => {
    const [, , id] = await world.seed([twin, { event: "a:2" }, twin]);
    const outcome = await split(...world.on("billing", { id, into: { field: ".", size: 1 } }));
    assert.deepEqual([outcome.counts, outcome.twins], [counts({ quarantined: 2, left: 1 }), 1]);
    await replay(...world.on("billing"));
    assert.deepEqual(events(await world.take("billing")), ["a:1#1", "a:1#2", "a:2"]);
  });

  it("are sent once, and recorded once", async () => {
    const [id] = await world.seed([twin, twin, ...seeds("b:1", "b:1")]);
    await quarantine(...world.on("billing", { reason: "r", keepBlocked: true, select: { ids: [id] } }));
    assert.equal(Object.keys(await world.objects()).length, 1);
    assert.deepEqual((await replay(...world.on("billing"))).counts, counts({ replayed: 2 }));
    await restore(...world.on("billing"));
    assert.deepEqual([events(await world.take("billing")).sort(), await world.onDrain()], [["a:1", "b:1"], []]);
  });

  it("are not those with another body, another key, another source or no eventId", async () => {
    const one = { event: "a:1" };
    const [id] = await world.seed([one, { ...one, data: "2" }, { ...one, key: "b" }, { ...one, source: "shipping" }]);
    await world.seed([{ data: "same" }, { data: "same" }]);
    await discard(...world.on("dead-sub", { select: { ids: [id] } }));
    assert.equal((await replay(...world.on("dead-sub"))).twins, 0);
    assert.equal((await world.take("billing")).length + (await world.take("shipping")).length, 5);
  });
});
