import assert from "node:assert/strict";
import { peek } from "../../../operations/dlq/commands/peek";
import { adviceOnDrain } from "../../../operations/dlq/content/advice";
import { causeOfError } from "../../../operations/dlq/content/causes";
import { range } from "../../client/rig";
import { because, World } from "./world";

describe("a cause", () => {
  const ALIKE = {
    "merchant # not found": [
      "m_8f3k2",
      "404",
      "3f2504e0-4f89-41d3-9a0c-0305e82c3301",
      "cus_NffrFeUfNVbzkq",
      "ana@example.com",
    ].map((id) => `merchant ${id} not found`),
    "amount # is over the limit": ["12.50", "-3", "$1,200.00", "45 EUR"].map(
      (sum) => `amount ${sum} is over the limit`,
    ),
    'field "…" can\'t be "…"': ['field "a" can\'t be "b c"', "field 'total' can't be `12,5`"],
    "connect ECONNREFUSED #": [
      "connect ECONNREFUSED 10.0.0.1:5432\n  at a.js:1",
      "connect ECONNREFUSED 10.2.0.17:6432",
    ],
    'Unexpected token "…" is not valid JSON': ['{"a":1,"b":x}', `{"long":"${"y".repeat(40)}","b":z}`].map((body) => {
      const quoted = body.length > 20 ? `..."${body.slice(-12)}"` : `"${body}"`;
      return `Unexpected token '${body.at(-2)}', ${quoted} is not valid JSON`;
    }),
    "GET /orders/# at #: HTTP 5xx": [
      "GET /orders/17 at 2026-01-31T14:05:00Z: HTTP 503",
      "GET /orders/9 at 14:05: HTTP 500",
    ],
    "GET /orders/# at #: HTTP 4xx": ["GET /orders/17 at 14:05: HTTP 404"],
    "orders # are locked": ["orders 1, 2, 3 are locked", "orders 4 are locked"],
    "java.lang.NullPointerException": ["java.lang.NullPointerException"],
  };

  it("is the same for errors that differ only in IDs, numbers and quoted values", () => {
    for (const [pattern, errors] of Object.entries(ALIKE))
      for (const error of errors) assert.equal(causeOfError(error).pattern, pattern, error);
  });

  it("keeps its name from release to release, since people paste it", () => {
    const names = ["merchant 7 not found", "HTTP 503", "HTTP 404", "odd"].map((error) => causeOfError(error).name);
    assert.deepEqual(names, ["stale-9f8268", "transient-54e624", "refused-5cb819", "other-990cb8"]);
  });

  describe("on a drain", () => {
    const world = World.perTest();

    it("is what the messages have in common, where there is no reason", async () => {
      const refund = (n: number) => ({
        data: `{"type":"refund","cents":"${n}"}`,
        attributes: { tenant: "acme", n: `${n}` },
      });
      const charges = range(2).map((n) => ({ data: `{"cents":${n},"type":"charge"}` }));
      await world.seed([...range(3).map(refund), ...charges, { data: Buffer.from([255]) }]);
      const { groups } = await peek(...world.on("billing"));
      assert.deepEqual(
        groups.map(({ pattern, count, common }) => [pattern, count, common]),
        [
          ["type=refund, JSON {cents: string, type: string}", 3, { tenant: "acme" }],
          ["type=charge, JSON {cents: number, type: string}", 2, {}],
          ["a binary body", 1, {}],
        ],
      );
      const { groups: chosen } = await peek(...world.on("billing", { select: { causes: [groups[1]!.cause] } }));
      assert.deepEqual(chosen, [groups[1]]);
    });

    it("shows no such value that the error has without quotes, nor one in an attribute's JSON", async () => {
      const attributes = { ...because("Ana Lopez of Acme (Lyon) is barred"), firm: "Acme", to: '{"payer":"Ana"}' };
      await world.seed([{ data: '{"payer":{"names":["Ana","Ana Lopez"],"city":"LYON"}}', attributes }]);
      const { groups } = await peek(...world.on("billing", { redact: ["payer", "firm"] }));
      assert.equal(groups[0]!.pattern, "[redacted] of [redacted] ([redacted]) is barred");
      assert.doesNotMatch(JSON.stringify(groups), /Ana|Acme|Lyon/i);
    });

    it("is not offered --unblock as its next step on a guess from the error's words", async () => {
      const next = async (deadLetterBlocksKey: string) => {
        await world.seedEarlier([
          { event: "a:1", attributes: { ...because("merchant 7 not found"), deadLetterBlocksKey } },
        ]);
        const { groups } = await peek(...world.on("billing"));
        return adviceOnDrain(groups[0], groups).command;
      };
      assert.deepEqual([await next("false"), await next("true")], ["quarantine", "replay"]);
    });

    it("shows no value that is to be redacted, though the error quotes it", async () => {
      await world.seed([{ data: '{"card":"4111"}', attributes: because('card "4111" declined for Ana') }]);
      const shown = async (field: string) =>
        JSON.stringify((await peek(...world.on("billing", { redact: [field] }))).groups);
      assert.doesNotMatch(await shown("card"), /"4111/);
      assert.doesNotMatch(await shown("deadLetterReason"), /Ana/);
    });
  });
});
