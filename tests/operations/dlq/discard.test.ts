import assert from "node:assert/strict";
import { discard } from "../../../operations/dlq/commands/discard";
import { peek } from "../../../operations/dlq/commands/peek";
import { quarantine } from "../../../operations/dlq/commands/quarantine";
import { restore } from "../../../operations/dlq/commands/restore";
import { because, counts, events, reasons, seeds, World } from "./world";

describe("dlq discard", () => {
  const world = World.perTest();

  it("ends what --where selects, publishes and stores nothing, and prints a receipt without a body", async () => {
    const data = (id: string) => JSON.stringify({ customer: { id, card: "4111-secret" } });
    const attributes = because("card 4111-secret was declined");
    await world.seed([
      { event: "a:1", data: data("C-42"), attributes },
      { event: "b:1", data: data("C-421") },
    ]);
    const args = ["discard", "billing", "--where", "customer.id=C-42", "--wait", "0"];
    assert.match((await world.cli(...args, "--dry-run")).stdout, /It would discard:\n.*event a:1 +key a/);
    const { code, output, stdout } = await world.cli(...args, "--yes", "--json");
    assert.deepEqual([code, JSON.parse(stdout).receipt.map(({ eventId }: any) => eventId)], [0, ["a:1"]]);
    assert.doesNotMatch(output, /secret/);
    assert.deepEqual(
      [events(await world.onDrain()), await world.take("billing"), await world.objects()],
      [["b:1"], [], {}],
    );
  });

  it("leaves a message that blocks its key, unless it has the store", async () => {
    await world.seed([{ event: "a:1", attributes: { deadLetterBlocksKey: "true" } }]);
    assert.match(reasons(await discard(...world.on("billing"))), /blocks its key; add --store/);
    assert.equal((await world.onDrain()).length, 1);
  });

  it("keeps restore from sending the record that a broken quarantine left", async () => {
    await world.seed(seeds("a:1"));
    const mend = world.sandbox.faults.fail({ call: "Acknowledge", times: Infinity }, { code: "PERMISSION_DENIED" });
    await quarantine(...world.on("billing", { reason: "r" }));
    mend();
    assert.deepEqual((await discard(...world.on("billing"))).counts, counts({ discarded: 1 }));
    await restore(...world.on("billing"));
    assert.deepEqual(await world.take("billing"), []);
  });
});

describe("--where", () => {
  const world = World.perTest();

  it("reads a string as it decodes, and any other value as it is written", async () => {
    const bodies = {
      long: '{"n":9007199254740993}',
      rounded: '{"n":9007199254740992}',
      text: '\uFEFF{ "n" : "9007199254740993" }',
      escaped: '{"list":[{"a/b":"\\u00e9=1"}]}',
      repeated: '{"n":"9007199254740993","n":null}',
      binary: Buffer.from([255]),
    };
    await world.seed(Object.entries(bodies).map(([event, data]) => ({ event, data })));
    const selected = async (fields: Record<string, string>) => {
      const { groups } = await peek(...world.on("billing", { select: { fields } }));
      return groups.flatMap(({ messages }) => messages.map(({ attributes }) => String(attributes.eventId))).sort();
    };
    assert.deepEqual(await selected({ n: "9007199254740993" }), ["long", "text"]);
    assert.deepEqual(await selected({ "list[0].a/b": "é=1" }), ["escaped"]);
    assert.deepEqual(await selected({ n: "null" }), ["repeated"]);
  });
});
