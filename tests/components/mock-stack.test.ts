import assert from "node:assert/strict";
import { mockStack } from "../../rehearsal/testing";
import { ROOT, stackFiles, tempProject } from "../support/project";
import { oneRow } from "../support/table";

describe("the shipped stacks", () => {
  for (const [stack, prefix, protect] of [
    ["prod", "", true],
    ["staging", "staging-", false],
    ["local", "", false],
  ] as const) {
    it(`give every row both of the agent's grants and a drain: ${stack}`, async () => {
      const { resources, resource, outputs } = await mockStack({ stack, cwd: ROOT });
      const agentsRoles = (target: string) =>
        resources
          .filter(({ inputs }) => (inputs.topic ?? inputs.subscription) === target)
          .flatMap(({ inputs }) =>
            inputs.member?.endsWith("@gcp-sa-pubsub.iam.gserviceaccount.com") ? inputs.role : [],
          );
      assert.equal(Object.keys(outputs.subscriptions).length, 8);
      for (const row of Object.keys(outputs.subscriptions)) {
        const subscription = resource("Subscription", prefix + row);
        const { deadLetterTopic } = subscription.inputs.deadLetterPolicy;
        assert.deepEqual(agentsRoles(prefix + row), ["roles/pubsub.subscriber"]);
        assert.deepEqual(agentsRoles(deadLetterTopic.split("/")[3]), ["roles/pubsub.publisher"]);
        assert.equal(resources.filter(({ inputs }) => inputs.topic === deadLetterTopic).length, 1);
        assert.equal(subscription.protect, protect);
      }
    });
  }
});

describe("mockStack", () => {
  it("runs a program of several modules again for each stack, also when asked at once", async () => {
    const cwd = tempProject({
      ...stackFiles("table.json"),
      "table.json": JSON.stringify(oneRow()),
      "Pulumi.eu.yaml": "config: { 'gcp:project': demo-eu }",
      "index.ts": 'export { topics } from "./messaging";',
      "messaging.ts": `import { Messaging, readStackTable } from "./components";
        export const { topics } = new Messaging("messaging", readStackTable()).outputs;`,
    });
    const before = process.cwd();
    const both = await Promise.all(["local", "eu"].map((stack) => mockStack({ stack, cwd })));
    assert.deepEqual(
      both.map(({ outputs }) => outputs.topics.jobs),
      ["projects/demo-local/topics/jobs", "projects/demo-eu/topics/jobs"],
    );
    assert.equal(process.cwd(), before);
    assert.throws(() => both[0].resource("Topic", "job"), /no Topic called job; did you mean jobs\?/);
  });

  it("takes outputs for the program's own resources, answers to look-ups, and secrets", async () => {
    const program = `
      import * as secrets from "@pulumi/gcp/secretmanager";
      import { Messaging, readStackTable } from "./components";
      const secret = new secrets.Secret("token", { replication: { auto: {} } });
      const { table } = readStackTable();
      new Messaging("messaging", { table, overrides: { labels: { made: secret.createTime } } });
      export const found = secrets.getSecretOutput({ secretId: "other" }).expireTime;`;
    const config = { "reliable-pubsub:url": { secure: "v1:abc" } };
    const { resource, outputs } = await mockStack({
      cwd: tempProject({ ...stackFiles(oneRow({ push: { secretFrom: "url" } }), config), "index.ts": program }),
      config: { url: "https://example.com/in" },
      newResource: ({ name }) => (name === "token" ? { createTime: "today" } : undefined),
      call: () => ({ expireTime: "never" }),
    });
    const { labels, pushConfig } = resource("gcp:pubsub/subscription:Subscription", "jobs-sub").inputs;
    assert.deepEqual([labels, pushConfig.pushEndpoint], [{ made: "today" }, "https://example.com/in"]);
    assert.deepEqual(outputs, { found: "never" });
  });

  it("rejects with the table's error", () =>
    assert.rejects(
      mockStack({ cwd: tempProject(stackFiles(oneRow({ ackDeadline: 1 }))) }),
      /subscriptions.jobs-sub.ackDeadline: got 1, use 10s to 600s/,
    ));

  it("rejects with an error that shows only once an Output is known, and leaves the next call unharmed", async () => {
    const program = `import { output } from "@pulumi/pulumi";
      import { Messaging, readStackTable } from "./components";
      new Messaging("messaging", { table: readStackTable().table, overrides: { labels: { team: output("A B") } } });`;
    const files = stackFiles(oneRow());
    const cwd = tempProject({ ...files, "index.ts": program });
    await assert.rejects(mockStack({ cwd }), /labels.team: its value is refused/);
    const { resource, resources } = await mockStack({ cwd: tempProject(files) });
    assert.deepEqual(resource("Topic", "jobs").inputs.labels, {});
    assert.equal(new Set(resources.map(({ type, name }) => type + name)).size, resources.length);
  });

  it("shows the one grant on a binary Avro schema that two rows and grantConsume ask for", async () => {
    const schema = { name: "event", type: "avro", definition: '"string"', encoding: "binary" };
    const subscriptions = { "mail-sub": { topic: "mail", subscribers: "worker" } };
    const table = oneRow({ subscribers: "worker" }, { topics: { jobs: { schema }, mail: { schema } }, subscriptions });
    const program = `import { Messaging, readStackTable } from "./components";
      new Messaging("messaging", readStackTable()).subscriptions["mail-sub"].grantConsume(["worker", "mailer"]);`;
    const { resources } = await mockStack({ cwd: tempProject({ ...stackFiles(table), "index.ts": program }) });
    const grants = resources.filter(({ type }) => type.endsWith(":SchemaIamMember"));
    assert.deepEqual(
      grants.map(({ inputs }) => `${inputs.schema} ${inputs.role} ${inputs.member.split("@")[0]}`).sort(),
      ["event roles/pubsub.viewer serviceAccount:mailer", "event roles/pubsub.viewer serviceAccount:worker"],
    );
  });
});
