import assert from "node:assert/strict";
import { audit, type AuditOptions } from "../../../operations/audit";
import { tolerate } from "../../../operations/google/errors";
import { loseAges } from "../dlq/world";
import {
  brief,
  buildMessyProject,
  DAY,
  depthFilter,
  FAULTS,
  PROJECT,
  Site,
  subscriptionPath,
  topicPath,
} from "../messy-project";

describe("audit", () => {
  let site: Site;
  const found = async (options?: AuditOptions) => brief(await audit(site.survey(), options));
  beforeEach(async () => (site = await Site.start()));
  afterEach(() => site.close());

  async function soundProject() {
    await site.topics("jobs");
    await site.queue("bin");
    await site.subscribe("bin", "bin-sub");
    await site.source("jobs", "worker", "bin");
    return site.alert(depthFilter(""));
  }

  it("finds each planted fault and nothing else, by reading only", async () => {
    await buildMessyProject(site);
    const calls = new Set<string>();
    site.sandbox.faults.onCall(({ name }) => calls.add(name));
    const { code, stdout, stderr } = await site.cli(".", "audit", "--project", PROJECT, "--json");
    assert.deepEqual([code, brief(JSON.parse(stdout))], [1, FAULTS]);
    assert.match(stderr, /^Using \S+ \(PUBSUB_EMULATOR_HOST\), not Google Cloud\.\n$/);
    assert.deepEqual(
      [...calls].filter((name) => !/^(Get|List)|\.(get\w*|list)$/.test(name)),
      [],
    );
    assert.doesNotMatch(stdout, /s3cr3t/);
  });

  it("exits 0 for what --allow accepts, and 2 for a code that does not exist", async () => {
    await site.topics("jobs");
    await site.subscribe("jobs", "worker", { retryPolicy: null });
    const cli = (...allow: string[]) =>
      site.cli(".", "audit", "--project", PROJECT, ...allow.map((each) => `--allow=${each}`));
    const [some, all, wrong] = await Promise.all([
      cli("no-retry:other,no-dead-letter"),
      cli("no-retry:worker", "no-dead-letter"),
      cli("no-rety"),
    ]);
    assert.deepEqual([some.code, all.code, wrong.code], [1, 0, 2]);
    assert.match(some.stdout, /^warning \[no-retry\] subscription worker\n.*\n {2}Fix: .*\n {4}gcloud /);
    assert.match(all.stdout, /no findings \(2 allowed\)/);
    assert.match(wrong.stderr, /Did you mean no-retry/);
  });

  describe("the agent's grants", () => {
    const both = (severity: string) => [`${severity} missing-grant bin`, `${severity} missing-grant worker`];
    const cases: [string, string[], string?, object?][] = [
      ["roles/owner", []],
      ["roles/editor", []],
      ["roles/pubsub.admin", []],
      ["roles/pubsub.editor", []],
      ["roles/pubsub.publisher", ["error missing-grant worker"]],
      ["roles/pubsub.serviceAgent", both("error")],
      ["roles/editor", both("error"), "user:ana@example.com"],
      ["roles/viewer", both("error"), "group:all@example.com"],
      ["roles/editor", both("unknown"), "group:all@example.com"],
      [`projects/${PROJECT}/roles/forwarder`, both("unknown")],
      ["roles/pubsub.editor", both("unknown"), undefined, { expression: "true" }],
    ];
    for (const [role, expected, member, condition] of cases) {
      it(`judges ${role} on the project, for ${member ?? "the agent"}${condition ? ", with a condition" : ""}`, async () => {
        await soundProject();
        for (const path of [topicPath("bin"), subscriptionPath("worker")]) await site.revokeAll(path);
        await site.grant(`projects/${PROJECT}`, role, member, condition);
        assert.deepEqual(await found(), expected);
      });
    }
  });

  it("says once what it may not read, and calls it unknown", async () => {
    await soundProject();
    await site.source("jobs", "second", "bin");
    await site.grant(`projects/${PROJECT}`, "roles/pubsub.viewer", "user:ana@example.com");
    site.sandbox.actAs("user:ana@example.com");
    const codes = ["missing-grant", "unread-backlog", "unwatched-drain"];
    assert.deepEqual(
      await found(),
      codes.map((code) => `unknown ${code} ${PROJECT}`),
    );
    assert.deepEqual(await found({ allow: ["unknown"] }), []);
    site.sandbox.actAs("user:stranger@example.com");
    await assert.rejects(found(), /needs roles\/pubsub.viewer/);
  });

  it("does not call a grant missing while the project's policy is hidden", async () => {
    await soundProject();
    await site.revokeAll(topicPath("bin"));
    site.sandbox.faults.fail({ call: "resourcemanager.projects.getIamPolicy" }, { code: "PERMISSION_DENIED" });
    assert.deepEqual(await found(), ["unknown missing-grant bin"]);
  });

  it("follows dead letters into other projects", async () => {
    const [queue, drain] = [topicPath("far-bin", "demo-other"), subscriptionPath("far-drain", "demo-third")];
    await site.topics("jobs", queue);
    await site.source("jobs", "worker", queue);
    assert.deepEqual(await found(), ["error missing-grant far-bin", "error no-drain far-bin"]);
    await site.grant("projects/demo-other", "roles/pubsub.publisher");
    await site.subscribe(queue, drain, { expirationPolicy: null });
    assert.deepEqual(await found(), ["warning can-expire far-drain", "warning unwatched-drain far-drain"]);
    await site.alert(depthFilter('resource.labels.project_id="demo-third"'), {}, "demo-watch");
    assert.deepEqual(await found({ alertsProject: "demo-watch" }), ["warning can-expire far-drain"]);
    site.sandbox.faults.fail({ call: "GetSubscription" }, { code: "PERMISSION_DENIED" });
    assert.deepEqual(await found(), ["unknown no-drain far-bin"]);
    await site.pubsub.topic(queue).delete();
    assert.deepEqual(await found(), ["error deleted-dead-letter-topic far-bin"]);
  });

  it("finds a loop, a deleted dead-letter topic and a deleted schema", async () => {
    await soundProject();
    await site.source("jobs", "looper", "jobs");
    await site.pubsub.topic("bin").delete();
    await site.pubsub.createSchema("shape", "AVRO", '"string"');
    await site.pubsub.createTopic({ name: "typed", schemaSettings: { schema: `projects/${PROJECT}/schemas/shape` } });
    await site.rest(`v1/projects/${PROJECT}/schemas/shape`, undefined, "DELETE");
    assert.deepEqual(await found(), [
      "error dead-letter-loop looper",
      "error deleted-dead-letter-topic bin",
      "error deleted-schema typed",
      "error deleted-topic bin-sub",
    ]);
  });

  it("finds a loop through two topics, and takes no subscription on it for a drain", async () => {
    await soundProject();
    await site.queue("jobs-retry");
    await site.queue("pay");
    await site.source("pay", "payer", "jobs-retry");
    await site.source("jobs-retry", "retrier", "pay");
    await site.subscribe("pay", "ledger");
    assert.deepEqual(await found(), [
      "error dead-letter-loop payer",
      "error dead-letter-loop retrier",
      "warning no-dead-letter ledger",
    ]);
  });

  it("reports an old backlog while nobody acks, or once half its retention is gone", async () => {
    await soundProject();
    await site.publish("jobs", "first", "second");
    await site.publish("bin", "dead");
    site.sandbox.skip((DAY / 2) * 1000);
    assert.deepEqual(await found(), []);
    site.sandbox.skip(DAY * 1000);
    assert.deepEqual(await found(), ["error unread-backlog bin-sub", "error unread-backlog worker"]);
    const path = `v1/${subscriptionPath("worker")}`;
    const { receivedMessages } = await site.rest(`${path}:pull`, { maxMessages: 1 });
    await site.rest(`${path}:acknowledge`, { ackIds: [receivedMessages[0].ackId] });
    assert.deepEqual(await found(), ["error unread-backlog bin-sub"]);

    await site.publish("jobs", "third");
    site.sandbox.skip(3 * DAY * 1000);
    const later = await site.rest(`${path}:pull`, { maxMessages: 1 });
    await site.rest(`${path}:acknowledge`, { ackIds: [later.receivedMessages[0].ackId] });
    await site.pubsub.subscription("worker").setMetadata({ messageRetentionDuration: 5 * DAY });
    const { findings } = await audit(site.survey());
    assert.match(findings.find(({ resource }) => resource.endsWith("/worker"))!.message, /^Some messages were acked/);
  });

  it("cannot tell whether a backlog is read while Monitoring lacks its age", async () => {
    await soundProject();
    await site.publish("jobs", "first");
    site.sandbox.skip(600_000);
    const live = site.survey();
    loseAges(live.connection);
    assert.deepEqual(brief(await audit(live)), ["unknown unread-backlog worker"]);
  });

  it("does not count an alert that one dead letter would not open in time", async () => {
    await site.rest(`v3/${(await soundProject()).name}`, undefined, "DELETE");
    const verdict = async (keys: object) => {
      const conditionThreshold = { filter: depthFilter(""), comparison: "COMPARISON_GT", ...keys };
      const { name } = await site.alert("", { conditions: [{ conditionThreshold }] });
      const { findings } = await audit(site.survey());
      await site.rest(`v3/${name}`, undefined, "DELETE");
      return findings.map(({ message }) => message).join();
    };
    await site.pubsub.subscription("bin-sub").setMetadata({ messageRetentionDuration: 600 });
    assert.match(await verdict({ thresholdValue: 100_000 }), /opens only above 100000/);
    assert.match(await verdict({ duration: "3600s" }), /would open too late/);
    assert.equal(await verdict({ duration: "60s" }), "");
  });

  it("counts an alert on every source, and not one that is silent or out of reach", async () => {
    await site.rest(`v3/${(await soundProject()).name}`, undefined, "DELETE");
    await site.source("jobs", "second", "bin");
    const on = (metric: string, match: string) => depthFilter(match).replace("num_undelivered_messages", metric);
    const never = {
      filter: on("oldest_unacked_message_age", ""),
      comparison: "COMPARISON_GT",
      thresholdValue: 7 * DAY,
    };
    await site.alert("", { conditions: [{ conditionThreshold: never }] });
    await site.alert(depthFilter(""), { notificationChannels: [] });
    await site.alert(on("dead_letter_message_count", 'metric.labels.response_code != "success"'));
    await site.alert(on("dead_letter_message_count", 'resource.labels.subscription_id = "worker"'));
    assert.deepEqual(await found(), ["warning unwatched-drain bin-sub"]);
    const query = "pubsub_googleapis_com:subscription_num_undelivered_messages / 2 > bool on() up";
    await site.alert("", { conditions: [{ conditionPrometheusQueryLanguage: { query } }] });
    assert.deepEqual(await found(), ["unknown unwatched-drain bin-sub"]);
    await site.alert(on("dead_letter_message_count", 'resource.labels.subscription_id = "second"'));
    assert.deepEqual(await found(), []);
  });

  it("follows pages, and asks for nothing twice", async () => {
    await site.topics("jobs");
    const names = Array.from({ length: 1001 }, (_, index) => `sub-${index}`);
    await Promise.all(names.map((name) => site.subscribe("jobs", name)));
    const calls: string[] = [];
    site.sandbox.faults.onCall(({ name }) => calls.push(name));
    assert.deepEqual(await found(), names.map((name) => `warning no-dead-letter ${name}`).sort());
    assert.deepEqual(calls.filter((name) => name.startsWith("List")).sort(), [
      "ListSubscriptions",
      "ListSubscriptions",
      "ListTopics",
    ]);
  });

  it("waits for the quota, and reports its progress", async () => {
    const progress: unknown[] = [];
    const survey = site.survey({ quota: { calls: 2, perMs: 100 }, onProgress: (...step) => progress.push(step) });
    const start = performance.now();
    await Promise.all(
      ["aaa", "bbb", "ccc", "ddd", "eee", "aaa"].map((name) => survey.grantsOn(topicPath(name)).catch(tolerate(404))),
    );
    // Only a lower bound: the fifth call belongs to the third window.
    assert.ok(performance.now() - start >= 195);
    assert.deepEqual(progress.at(-1), [5, 5, false]);
  });
});
