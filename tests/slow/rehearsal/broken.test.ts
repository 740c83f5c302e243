import assert from "node:assert/strict";
import { cpSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { cli, ROOT, shipped, stackFiles, tempFolder, tempProject, write } from "../../support/project";
import { oneRow } from "../../support/table";

const failuresIn = (stdout: string) => stdout.split("\n").filter((line) => line.startsWith("✗"));

/** A file in components/, some of its code, what to put in that code's place, and the failure that must follow. */
const BREAKAGES = {
  "the agent's grant on the dead-letter topic": [
    "dead-letter-queue.ts",
    "access.grantOn(this.topicGrants, wanted)",
    "[]",
    "poison: .* the service agent lacks roles/pubsub.publisher on orders-dead-letter",
  ],
  "the agent's grant on the subscription": [
    "reliable-subscription.ts",
    "access.grantOn(this.grants, wanted)",
    "[]",
    "poison: .* the service agent lacks roles/pubsub.subscriber on orders-processor",
  ],
  "the drain": [
    "dead-letter-queue.ts",
    "declareDrain(this, drain, drainFields(row), shared, this.topic)",
    "this.topic",
    "poison: 5 tries, 0 on drain.* orders-dead-letter has no drain",
  ],
  "the drain's alerts": [
    "dead-letter-queue.ts",
    "declareAlerts(this, drain, sources, shared);",
    "",
    "depth alert: silent.* the deadLetters policy was not deployed",
  ],
  ordering: [
    "resources/pubsub.ts",
    "(subscriptionFields(row))",
    "({ ...subscriptionFields(row), enableMessageOrdering: false })",
    "events: out of order.* without message ordering",
  ],
};

/** This repository's stack, on a copy of the components' source. */
function clone() {
  const files = ["Pulumi.yaml", "Pulumi.prod.yaml", "index.ts", "tsconfig.json"];
  const folder = tempFolder(Object.fromEntries(files.map((file) => [file, shipped(file)])));
  cpSync(join(ROOT, "components"), join(folder, "components"), { recursive: true });
  for (const built of ["model", "table", "text"])
    symlinkSync(join(ROOT, "dist", built), join(folder, built), "junction");
  symlinkSync(join(ROOT, "node_modules"), join(folder, "node_modules"), "junction");
  return folder;
}

describe("`npm start`", () => {
  const [, , ...args] = JSON.parse(shipped("package.json")).scripts.start.split(" ");

  for (const [lost, [file, code, replacement, failure]] of Object.entries(BREAKAGES)) {
    it(`fails with the cause when the components lose ${lost}`, async () => {
      const folder = clone();
      const source = shipped(`components/${file}`);
      assert.ok(source.includes(code), `components/${file} no longer has ${code}`);
      write(folder, { [`components/${file}`]: source.replace(code, replacement) });
      const { code: exitCode, stdout, output } = await cli(folder, ...args);
      assert.equal(exitCode, 1, output);
      assert.match(stdout, new RegExp(`^✗ orders-processor, ${failure}`, "m"));
    });
  }
});

/** By the topic whose row gets the fault: a resource's Pulumi name, an edit of its inputs, and the failure that must follow. */
const FAULTS = {
  "topic-grant": [
    "topic-grant-dlq/pubsub.publisher/service-agent",
    'props.member = "user:nobody@example.com"',
    "poison: .* the service agent lacks roles/pubsub.publisher on topic-grant-dlq",
  ],
  "own-grant": [
    "own-grant-sub/pubsub.subscriber/service-agent",
    'props.member = "user:nobody@example.com"',
    "poison: .* the service agent lacks roles/pubsub.subscriber on own-grant-sub",
  ],
  drain: [
    "drain-dlq-sub",
    'Object.assign(props, { name: "unrelated-sub", topic: "unrelated" })',
    "poison: 5 tries, 0 on drain.* drain-dlq has no drain",
  ],
  alert: [
    "alert-dlq-sub/deadLetters",
    'props.conditions = JSON.parse(JSON.stringify(props.conditions).replace("alert-dlq-sub", "alert-sibling"))',
    "depth alert: silent.* watches alert-sibling, not alert-dlq-sub",
  ],
  order: ["order-sub", "props.enableMessageOrdering = false", "events: out of order.* without message ordering"],
  operator: [
    "operator/pubsub.publisher/group:ops@example.com",
    'props.member = "user:nobody@example.com"',
    "replay: 0 of .* needs roles/pubsub.publisher",
  ],
  filter: ["filter-sub", "props.filter = undefined", "replay: .* filter-sub was deployed without its replay filter"],
};

describe("a rehearsal of a broken program", () => {
  it("fails each row that a transformation breaks, with the cause, and no sibling that it leaves alone", async () => {
    const faults = Object.entries(FAULTS);
    const edits = faults.map(
      ([, [resource, edit]]) => `if (type.startsWith("gcp:") && name === "${resource}") ${edit};`,
    );
    const program = `
      import { Messaging, readStackTable } from "./components";
      const sabotage = ({ type, name, props, opts }) => {
        ${edits.join("\n")}
        return { props, opts };
      };
      new Messaging("messaging", readStackTable(), { transformations: [sabotage] });`;
    const rows = faults.flatMap(([topic]) => [
      [`${topic}-sub`, { topic, operators: ["group:ops@example.com"] }],
      [`${topic}-sibling`, { topic }],
    ]);
    const topics = Object.fromEntries(faults.map(([topic]) => [topic, {}]));
    const table = oneRow({}, { topics, subscriptions: Object.fromEntries(rows) });
    const { code, stdout, output } = await cli(tempProject({ ...stackFiles(table), "index.ts": program }), "rehearse");

    assert.equal(code, 1, output);
    for (const [topic, [, , failure]] of faults) assert.match(stdout, new RegExp(`^✗ ${topic}-sub, ${failure}`, "m"));
    // A sibling's replay does reach a row without the filter.
    assert.match(stdout, /^✗ filter-sibling, replay: also filter-sub\./m);
    assert.equal(failuresIn(stdout).length, faults.length + 1, stdout);
  });

  it("shows the program's own error, without a stack trace", async () => {
    const { code, stderr } = await cli(
      tempProject({ ...stackFiles(oneRow()), "index.ts": 'throw new Error("oops")' }),
      "rehearse",
    );
    assert.deepEqual([code, stderr], [1, "error: the Pulumi program failed: oops\n"]);
  });
});
