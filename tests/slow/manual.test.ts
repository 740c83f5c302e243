import assert from "node:assert/strict";
import { defineRule } from "../../model/rules/support/rule";
import { evaluate, valueOf } from "../components/mocks";
import { example, runExample } from "../support/manual";
import { cli, ROOT, tempFolder } from "../support/project";
import { oneRow, planOf } from "../support/table";

describe("the manual's first pages", () => {
  it("shows what the rehearsal prints", async () => {
    const { code, stdout } = await cli(ROOT, "rehearse", "--stack", "prod");
    // Where in a minute the consumer stops decides which sample first sees it.
    const steady = (text: string) => text.replace(/after \d+m/g, "after a while");
    assert.equal(steady(stdout), steady(example("rehearsal")));
    assert.equal(code, 0);
  });

  it("shows a table that has the names in its diagram", async () => {
    const folder = tempFolder({ "table.yaml": example("readme-table") });
    const { code, stdout } = await cli(folder, "check", "table.yaml");
    assert.equal(code, 0);
    assert.match(stdout, /^orders-sub +orders +pull, ordered .* 5 .* orders-dlq-sub$/m);
  });
});

describe("the table's reference", () => {
  it("shows a project that passes check", async () => {
    const [project, staging] = [example("table-project"), example("table-staging")];
    const { code, stdout } = await cli(
      tempFolder({ "Pulumi.yaml": project, "Pulumi.staging.yaml": staging }),
      "check",
      "--strict",
    );
    assert.equal(code, 0);
    assert.match(stdout, /^staging-orders-processor .* 10 /m);
  });
});

describe("the guide to a second region", () => {
  it("shows a stack that passes check", async () => {
    const project = example("table-project");
    const stack = example("second-region");
    const folder = tempFolder({ "Pulumi.yaml": project, "Pulumi.prod-eu.yaml": stack });
    const { code, output } = await cli(folder, "check", "--strict");
    assert.equal(code, 0, output);
  });
});

describe("the guide to a move", () => {
  it("shows a move that passes check", async () => {
    const { code, stdout } = await cli(tempFolder({ "table.yaml": example("move") }), "check", "table.yaml");
    assert.equal(code, 0);
    assert.match(stdout, /^billing-v2 .* filtered .* billing-dlq-sub$/m);
  });
});

describe("the components' reference", () => {
  const [table, alone] = [example("table-in-code"), example("components-alone")];
  const config = { "gcp:project": "demo-shop" };

  it("shows a table in TypeScript, and its outputs", async () => {
    const { result, warnings } = await evaluate(() => runExample(table, {}, "{ ...exports }"), config);
    const outputs = example("row-output");
    assert.deepEqual(await valueOf((await result).subscriptions["orders-sub"]), JSON.parse(outputs));
    assert.deepEqual(warnings, []);
  });

  it("shows two subscriptions on one queue", async () => {
    const { result, all, warnings } = await evaluate(() => runExample(alone), config);
    await result;
    const names = all("Subscription").map(({ name }) => name);
    assert.deepEqual(names.sort(), ["orders-billing", "orders-failures-sub", "orders-shipping"]);
    assert.deepEqual(warnings, []);
  });
});

describe("the guide to tests", () => {
  for (const name of ["start-sandbox-test", "start-stack"])
    it(`shows a test that passes: ${name}`, () => runExample(example(name)));
});

describe("the guide to contributing", () => {
  it("shows a rule that finds its fault", async () => {
    const rule = await runExample(example("new-rule"), {}, "exports.default", (() => ({ defineRule })) as any);
    const verdicts = (ackDeadline: number) => [
      ...rule.table(planOf(oneRow({ ackDeadline }))),
      ...rule.subscription({ ackDeadline }),
    ];
    assert.deepEqual([verdicts(10).length, verdicts(20).length], [2, 0]);
  });
});
