import assert from "node:assert/strict";
import { parse } from "yaml";
import { importProject } from "../../../operations/import";
import { toYaml } from "../../../operations/import/yaml";
import { example } from "../../support/manual";
import { cli, tempFolder } from "../../support/project";
import { buildMessyProject, PROJECT, Site, topicPath } from "../messy-project";

describe("import: the messy project", () => {
  let site: Site;
  before(async () => buildMessyProject((site = await Site.start())));
  after(() => site.close());

  it("prints a table that passes check, with irregular names, shared queues and no secret", async () => {
    const { code, stdout, output } = await site.cli(".", "import", "--project", PROJECT);
    assert.equal(code, 0);
    assert.doesNotMatch(output, /s3cr3t/);
    const checked = await cli(tempFolder({ "table.yaml": stdout }), "check", "table.yaml");
    assert.equal(checked.code, 0, checked.output);

    const { topics, subscriptions, adopt } = parse(stdout, { version: "1.1" });
    assert.deepEqual(topics.orders, {
      publishers: ["user:ana@example.com"],
      labels: { team: "payments", year: "0123", pii: "no" },
    });
    const queue = { maxAttempts: 7, topic: "shared-bin", drain: "shared-bin-reader", retention: "7d" };
    for (const row of ["shipping", "Billing_v2", "partner"]) assert.deepEqual(subscriptions[row].deadLetter, queue);
    assert.equal(subscriptions.partner.topic, topicPath("partner-feed", "demo-partner"));
    assert.equal(subscriptions.null.topic, "off");
    assert.deepEqual(adopt.schemas, ["notes-schema"]);
    assert.match(stdout, /# The second up gives its schema a new revision.*\n {2}notes:/);
    assert.deepEqual(stdout.match(/(?<=^# +subscription )[^:]+/gm), ["mail-paid-only", "stranded"]);
    const row = example("imported-row").replace("subscriptions:\n", "");
    assert.ok(stdout.includes(row), row);
  });

  it("takes only the topics asked for, with their queues", async () => {
    const args = example("import-topics")
      .trim()
      .replace(/^.*reliable-pubsub /, "");
    const [part, wrong] = await Promise.all([
      site.cli(".", ...args.replace("example-prod", PROJECT).split(" "), "--json"),
      site.cli(".", "import", "--project", PROJECT, "--topic", "ordres"),
    ]);
    assert.deepEqual(JSON.parse(part.stdout).table.adopt, {
      topics: ["orders", "refunds", "refunds-dead", "shared-bin"],
      subscriptions: ["Billing_v2", "forgotten", "refunds-worker", "shared-bin-reader", "shipping"],
    });
    assert.deepEqual([wrong.code, wrong.stdout], [2, ""]);
    assert.match(wrong.stderr, /did you mean orders/);
  });

  it("prints no table for an empty project", async () => {
    const { code, stdout, stderr } = await site.cli(".", "import", "--project", "demo-empty");
    assert.deepEqual([code, stdout], [1, ""]);
    assert.match(stderr, /demo-empty has no topic/);
  });

  it("says so when it may not read the grants", async () => {
    site.sandbox.faults.fail({ call: "GetIamPolicy", resource: "orders" }, { code: "PERMISSION_DENIED" });
    assert.match(
      toYaml(await importProject(site.survey())),
      /# Its grants stay as they are.*\n {2}orders:\n {4}labels/,
    );
  });
});
