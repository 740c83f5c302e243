import assert from "node:assert/strict";
import { evaluate, valueOf } from "../components/mocks";
import { examples, runExample } from "../support/manual";
import { cli, ROOT, shipped, tempFolder } from "../support/project";

describe("the README", () => {
  it("shows what the rehearsal prints", async () => {
    const { code, stdout } = await cli(ROOT, "rehearse", "--stack", "prod");
    // Where in a minute the consumer stops decides which sample first sees it.
    const steady = (text: string) => text.replace(/after \d+m/g, "after a while");
    assert.equal(steady(stdout), steady(examples("README.md", "text")[0]));
    assert.equal(code, 0);
  });

  it("shows a table that has the names in its diagram", async () => {
    const folder = tempFolder({ "table.yaml": examples("README.md", "yaml")[0] });
    const { code, stdout } = await cli(folder, "check", "table.yaml");
    assert.equal(code, 0);
    assert.match(stdout, /^orders-sub +orders +pull, ordered .* 5 .* orders-dlq-sub$/m);
  });
});

describe("docs/table.md", () => {
  it("shows a project that passes check", async () => {
    const [project, staging] = examples("docs/table.md", "yaml");
    const { code, stdout } = await cli(
      tempFolder({ "Pulumi.yaml": project, "Pulumi.staging.yaml": staging }),
      "check",
      "--strict",
    );
    assert.equal(code, 0);
    assert.match(stdout, /^staging-orders-processor .* 10 /m);
  });
});

describe("docs/guides/second-region.md", () => {
  it("shows a stack that passes check", async () => {
    const [project] = examples("docs/table.md", "yaml");
    const [stack] = examples("docs/guides/second-region.md", "yaml");
    const folder = tempFolder({ "Pulumi.yaml": project, "Pulumi.prod-eu.yaml": stack });
    const { code, output } = await cli(folder, "check", "--strict");
    assert.equal(code, 0, output);
  });
});

describe("docs/moving.md", () => {
  it("shows a move that passes check", async () => {
    const { code, stdout } = await cli(
      tempFolder({ "table.yaml": /```yaml\n(.*?)```/s.exec(shipped("docs/moving.md"))![1] }),
      "check",
      "table.yaml",
    );
    assert.equal(code, 0);
    assert.match(stdout, /^billing-v2 .* filtered .* billing-dlq-sub$/m);
  });
});

describe("docs/components.md", () => {
  const [table, alone] = examples("docs/components.md", "ts");
  const config = { "gcp:project": "demo-shop" };

  it("shows a table in TypeScript, and its outputs", async () => {
    const { result, warnings } = await evaluate(() => runExample(table, {}, "{ ...exports }"), config);
    const [outputs] = examples("docs/components.md", "json");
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

describe("docs/sandbox.md", () => {
  for (const heading of ["From a test", "With your stack in it"])
    it(`shows a test that passes: ${heading}`, () => runExample(examples("docs/sandbox.md", "js", heading)[0]));
});
