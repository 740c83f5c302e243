import assert from "node:assert/strict";
import { audit } from "../../../operations/audit";
import { importProject } from "../../../operations/import";
import { deploy, deployStack } from "../../../rehearsal/deploy";
import { declaredIn } from "../../../table/expand";
import { onDisk } from "../../../table/files/folder";
import { Project } from "../../../table/files/stack";
import { resolveTable } from "../../../table/resolve/table";
import { ROOT } from "../../support/project";
import { brief, PROJECT, PUSH_URL, Site, subscriptionPath, topicPath } from "../messy-project";

const resolve = (table: unknown) => resolveTable({ project: PROJECT, table, readFile: () => "" });

describe("the shipped stack, freshly deployed", () => {
  const stack = new Project(onDisk(ROOT)).stack("local");
  let site: Site;
  let alertPolicies: Record<string, string>;
  before(async () => {
    site = await Site.start();
    ({ alertPolicies } = await deployStack(stack, ROOT, site.sandbox));
  });
  after(() => site.close());

  it("audits clean with --stack", async () => {
    const { code, stdout } = await site.cli(ROOT, "audit", "--stack", "local");
    assert.match(stdout, /^demo-local, \d+ topics and \d+ subscriptions: no findings\n$/);
    assert.equal(code, 0);
  });

  it("is imported with its replay filters recognised, and nothing to change", async () => {
    const { table, remarks, leftOut } = await importProject(site.survey());
    assert.deepEqual([remarks.filter(({ kind }) => kind !== "note"), leftOut], [[], []]);
    const essence = ({ resolved }) =>
      resolved.subscriptions.map(({ name, filter, isolateReplays, deadLetter, subscribers, consumer }) => [
        name,
        filter,
        isolateReplays,
        deadLetter,
        subscribers,
        consumer,
      ]);
    assert.deepEqual(essence(resolve(table)), essence(stack.resolve()));
    assert.match((table.quarantine as any).bucket, /^demo-local-quarantine-/);
  });

  it("shows each change by hand as drift, and each stranger as an orphan", async () => {
    const { pubsub } = site;
    await pubsub
      .subscription("orders-relay-sub")
      .setMetadata({ ackDeadlineSeconds: 20, pushConfig: { pushEndpoint: PUSH_URL } });
    await pubsub.subscription("settlement-events-sub").delete();
    await site.revokeAll(topicPath("orders"));
    await site.rest(`v3/${alertPolicies["orders-processor/oldestUnacked"]}`, undefined, "DELETE");
    await site.rest(
      `v3/${alertPolicies["transaction-events-sub/backlogExpiry"]}?updateMask=enabled`,
      { enabled: false },
      "PATCH",
    );
    await site.subscribe("orders", subscriptionPath("debugging", "demo-other"));
    await site.subscribe("orders", subscriptionPath("analytics", "demo-other"), { labels: { team: "data" } });
    await pubsub.topic("webhook-delivery").setMetadata({ labels: { added: "by-hand" } });

    const result = await audit(site.survey(), { stack: stack.resolve() });
    assert.deepEqual(
      result.findings.map(({ code, resource, message }) => `${code} ${resource.split("/").at(-1)}: ${message}`),
      [
        "drift orders-processor: Its oldestUnacked alert is missing, or has another threshold or duration.",
        "drift orders-relay-sub: It differs from the table: ackDeadline is 20s, and the table says 1m; push.endpoint is (hidden), and the table says none.",
        "drift settlement-events-sub: The table declares this subscription, and it does not exist.",
        "drift transaction-events-sub: Its backlogExpiry alert is disabled.",
        "drift orders: The table grants roles/pubsub.publisher to serviceAccount:checkout@demo-local.iam.gserviceaccount.com, group:on-call@example.com, and that grant is missing.",
        "drift orders: The table grants roles/pubsub.viewer to group:on-call@example.com, and that grant is missing.",
        "orphan debugging: It reads orders, and the table does not declare it, so it may be collecting messages that nobody reads.",
      ],
    );
  });
});

describe("audit", () => {
  it("warns before a schema runs out of revisions, with the one to remove", async () => {
    const site = await Site.start();
    try {
      const schema = { type: "AVRO", definition: '"string"' };
      const { name, revisionId } = await site.rest(`v1/projects/${PROJECT}/schemas?schemaId=job`, schema);
      await site.pubsub.createTopic({ name: "jobs", schemaSettings: { schema: name, encoding: "JSON" } });
      for (let revision = 2; revision <= 17; revision++) await site.rest(`v1/${name}:commit`, { schema });
      assert.deepEqual(brief(await audit(site.survey())), []);
      await site.rest(`v1/${name}:commit`, { schema });
      const result = await audit(site.survey());
      assert.deepEqual(brief(result), ["warning schema-revisions job"]);
      assert.ok(result.findings[0].fix.includes(`delete-revision job@${revisionId}`));
    } finally {
      await site.close();
    }
  });
});

describe("audit with a stack", () => {
  it("notices that a consumer may no longer read its binary Avro schema", async () => {
    const site = await Site.start();
    try {
      const schema = { name: "job", type: "avro", encoding: "binary", definition: '"string"' };
      const worker = { topic: "jobs", subscribers: ["worker"], alerts: false, deadLetter: false };
      const stack = resolve({ topics: { jobs: { schema } }, subscriptions: { worker } });
      await deploy({ declared: declaredIn(stack.resolved), tables: [stack.resolved] } as any, site.sandbox);
      const drift = async () => brief(await audit(site.survey(), { stack })).filter((each) => each.includes("drift"));
      assert.deepEqual(await drift(), []);
      await site.revokeAll(`projects/${PROJECT}/schemas/job`);
      assert.deepEqual(await drift(), ["error drift job"]);
    } finally {
      await site.close();
    }
  });

  it("accepts what a row allows, and never advises an up that would delete a backlog", async () => {
    const site = await Site.start();
    try {
      await site.topics("jobs");
      await site.subscribe("jobs", "worker", { retryPolicy: null, ackDeadlineSeconds: 60 });
      const row = {
        topic: "jobs",
        isolateReplays: false,
        alerts: false,
        retry: false,
        deadLetter: false,
        allow: "no-retry",
      };
      const result = await audit(site.survey(), {
        stack: resolve({ topics: { jobs: {} }, subscriptions: { worker: row } }),
      });
      assert.deepEqual(brief(result), ["error drift worker", "warning no-dead-letter worker"]);
      assert.match(result.findings[0].fix, /would delete the backlog/);
      assert.equal(result.findings[1].command, undefined);
      assert.deepEqual(brief({ findings: result.allowed }), ["warning no-retry worker"]);

      const shorter = { ...row, ordered: false, retention: "1d" };
      const stack = resolve({ topics: { jobs: {} }, subscriptions: { worker: shorter } });
      assert.match((await audit(site.survey(), { stack })).findings[0].fix, /^Change the table.*delete older/);
      await site.pubsub.topic("jobs").delete();
      assert.doesNotMatch(JSON.stringify(await audit(site.survey(), { stack })), /topic is _deleted-topic_/);
    } finally {
      await site.close();
    }
  });
});
