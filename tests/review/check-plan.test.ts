import assert from "node:assert/strict";
import { dirname } from "node:path";
import { checkPlan } from "../../review/check-plan";
import { example } from "../support/manual";
import {
  AGENT,
  alertOn,
  edited,
  planFile,
  SOUND,
  terraformPlan,
  topicPath,
  UNKNOWN,
  type Resources,
} from "../support/plans";
import { cli, stackFiles, tempFolder } from "../support/project";
import { oneRow } from "../support/table";

const WORK = "pubsub_subscription.work";
const HOLD = "pubsub_subscription.hold";
const FORWARD = "pubsub_topic_iam_member.forward";
const ACK = "pubsub_subscription_iam_member.ack";
const ALERT = "monitoring_alert_policy.held";
const PROJECT = { "project.this": { project_id: "demo-shop", number: "7" } };

const fileOf = (edits: Resources) => planFile(terraformPlan(edited(SOUND, edits)));
const brief = ({ findings }) =>
  findings.map(({ severity, code, resource }) => `${severity} ${code} ${resource.split("/").at(-1)}`);
const onProject = (project: string) => ({
  [FORWARD]: null,
  [ACK]: null,
  "project_iam_member.agent": { project, role: "roles/pubsub.editor", member: AGENT },
});
const promql = (query: string) => ({ [ALERT]: { conditions: [{ condition_prometheus_query_language: [{ query }] }] } });
const threshold = (more: object) => ({ [ALERT]: alertOn("subscription/dead_letter_message_count", more) });
const noPolicy = { [WORK]: null, [ACK]: null, [FORWARD]: null, [ALERT]: null };

/** An edit of a sound queue, and all that must be found. */
const CASES: Record<string, [Resources, ...found: string[]]> = {
  "nothing wrong": [{}],
  "grants on the project's number": [{ ...onProject("7"), ...PROJECT }],
  "grants on a number whose project it does not know": [
    onProject("7"),
    "unknown missing-grant work",
    "unknown missing-grant bin",
  ],
  "one grant of the two": [{ [ACK]: null }, "unknown missing-grant work"],
  "neither grant": [{ [ACK]: null, [FORWARD]: null }, "unknown missing-grant work", "unknown missing-grant bin"],
  "an agent made from the ID": [{ [ACK]: { member: AGENT.replace("7", "demo-shop") } }, "error missing-grant work"],
  "another project's agent": [{ [ACK]: { member: AGENT.replace("7", "8") }, ...PROJECT }, "error missing-grant work"],
  "a binding that leaves the agent out, beside its grant": [
    {
      "pubsub_subscription_iam_binding.app": {
        subscription: "work",
        role: SOUND[ACK].role,
        members: ["user:ana@example.com"],
      },
    },
    "unknown missing-grant work",
  ],
  "no drain": [{ [HOLD]: null }, "unknown no-drain bin"],
  "a function in place of the drain": [
    {
      [HOLD]: null,
      ...threshold({}),
      "cloudfunctions2_function.f": { event_trigger: [{ pubsub_topic: topicPath("bin") }] },
    },
  ],
  "a short name for the queue": [
    { [WORK]: { dead_letter_policy: [{ dead_letter_topic: "bin" }] } },
    "error refused work",
  ],
  "a distribution's count in PromQL": [promql("increase(pubsub_googleapis_com:topic_message_sizes_count[5m]) > 0")],
  "a query that is not known": [promql(UNKNOWN), "unknown unwatched-drain hold"],
  "an alert for one or more": [threshold({ comparison: "COMPARISON_GE", threshold_value: 1 })],
  "a rate that one dead letter never reaches": [
    threshold({ threshold_value: 0.5, aggregations: [{ alignment_period: "60s", per_series_aligner: "ALIGN_RATE" }] }),
    "warning unwatched-drain hold",
  ],
  "a policy that is not known": [
    { [WORK]: { dead_letter_policy: UNKNOWN } },
    "unknown no-dead-letter hold",
    "unknown no-dead-letter work",
    "unknown no-retry hold",
  ],
  "a drain that only its label tells": [
    { ...noPolicy, [HOLD]: { labels: { "pubsub-role": "drain" } } },
    "warning unwatched-drain hold",
  ],
  "a job that publishes its own dead letters": [
    { ...noPolicy, "dataflow_job.ship": { parameters: { outputDeadletterTopic: topicPath("bin") } } },
    "warning unwatched-drain hold",
  ],
};

describe("check --plan", () => {
  for (const [name, [edits, ...found]] of Object.entries(CASES))
    it(`judges a queue with ${name}`, async () => assert.deepEqual(brief(await checkPlan([fileOf(edits)], {})), found));

  it("makes an error of what the plans lack, once they are said to be complete", async () => {
    const checked = await checkPlan([fileOf({ [ACK]: null, [FORWARD]: null, [HOLD]: null })], { complete: true });
    assert.deepEqual(brief(checked), ["error missing-grant work", "error missing-grant bin", "error no-drain bin"]);
  });

  it("takes the --allow that its fix names", async () => {
    const file = fileOf({ [HOLD]: null });
    const [{ fix }] = (await checkPlan([file], {})).findings;
    assert.ok((await checkPlan([file], { strict: true, allow: [/--allow (\S+)\. /.exec(fix)![1]] })).ok);
  });

  it("judges several roots together, also of two tools, and keeps their like addresses apart", async () => {
    const type = "gcp:pubsub/subscription:Subscription";
    const urn = `urn:pulumi:prod::shop::${type}::hold`;
    const inputs = { project: "demo-shop", name: "hold", topic: "bin" };
    const files = [
      fileOf({ [HOLD]: null, ...onProject("7") }),
      planFile(terraformPlan({ ...PROJECT, [WORK]: { ...SOUND[WORK], name: "other", retry_policy: [] } })),
      planFile({ steps: [{ op: "create", urn, newState: { urn, type, custom: true, inputs } }] }),
    ];
    const { stdout } = await cli(".", "check", "--json", ...files.flatMap((file) => ["--plan", file]));
    assert.deepEqual(
      JSON.parse(stdout).findings.map(({ address, fix }) => [address, fix]),
      [
        [`${files[2]}:${type}::hold`, 'Write expirationPolicy: { ttl: "" }.'],
        [`${files[1]}:google_${WORK}`, 'Add retry_policy { minimum_backoff = "10s" }.'],
      ],
    );
  });

  it("refuses a first plan that was made with -target, and none whose loop is empty", async () => {
    const plan = (more: object, complete?: boolean) => {
      const resources = [{ address: `google_${HOLD}`, mode: "managed", type: "google_pubsub_subscription", ...more }];
      return [
        planFile({
          ...terraformPlan(edited(SOUND, { [HOLD]: null })),
          complete,
          configuration: { root_module: { resources } },
        }),
      ];
    };
    await assert.rejects(checkPlan(plan({}), {}), /lacks google_pubsub_subscription.hold, as with -target/);
    assert.ok((await checkPlan(plan({ count_expression: { references: ["var.wanted"] } }), {})).ok);
    // `for_each = toset([])` leaves no expression.
    assert.ok((await checkPlan(plan({}, true), {})).ok);
  });

  it("finds nothing where two roots split the two grants, and no error in either", async () => {
    const roots = [fileOf({ [ACK]: null }), planFile(terraformPlan({ [ACK]: SOUND[ACK] }))];
    for (const root of roots) assert.ok((await checkPlan([root], {})).ok);
    assert.deepEqual(brief(await checkPlan(roots, { complete: true })), []);
  });

  it("cannot tell whether a name that is not known yet is the queue's full path", async () => {
    const reading = async (attribute: string) => {
      const references = [`google_pubsub_topic.bin.${attribute}`, "google_pubsub_topic.bin"];
      const expressions = { dead_letter_policy: [{ dead_letter_topic: { references } }] };
      const configuration = { root_module: { resources: [{ address: `google_${WORK}`, expressions }] } };
      const plan = terraformPlan(edited(SOUND, { [WORK]: { dead_letter_policy: [{ dead_letter_topic: UNKNOWN }] } }));
      const { findings } = await checkPlan([planFile({ ...plan, configuration })], {});
      return [...new Set(findings.map(({ severity }) => severity))];
    };
    assert.deepEqual([await reading("id"), await reading("name")], [[], ["unknown"]]);
  });

  it("has the same doubt of a name that comes through a module's output", async () => {
    const references = ["google_pubsub_topic.bin.name", "google_pubsub_topic.bin"];
    const module_calls = { queue: { module: { outputs: { topic: { expression: { references } } } } } };
    const dead_letter_topic = { references: ["module.queue.topic", "module.queue"] };
    const resources = [{ address: `google_${WORK}`, expressions: { dead_letter_policy: [{ dead_letter_topic }] } }];
    const plan = terraformPlan(edited(SOUND, { [WORK]: { dead_letter_policy: [{ dead_letter_topic: UNKNOWN }] } }));
    const bin = plan.resource_changes.find(({ address }) => address === "google_pubsub_topic.bin");
    Object.assign(bin, { module_address: "module.queue", address: `module.queue.${bin.address}` });
    const file = planFile({ ...plan, configuration: { root_module: { resources, module_calls } } });
    const { findings } = await checkPlan([file], {});
    assert.deepEqual([...new Set(findings.map(({ severity }) => severity))], ["unknown"]);
  });

  // This type is only in the provider google-beta, so no case of the external tests can plan it.
  it("takes a service identity for the agent, if its service is Pub/Sub", async () => {
    const withIdentityOf = async (service: string) => {
      const references = ["google_project_service_identity.it.email", "google_project_service_identity.it"];
      const resources = [{ address: `google_${ACK}`, expressions: { member: { references } } }];
      const edits = { [ACK]: { member: UNKNOWN }, "project_service_identity.it": { service, email: UNKNOWN } };
      const plan = { ...terraformPlan(edited(SOUND, edits)), configuration: { root_module: { resources } } };
      return brief(await checkPlan([planFile(plan)], { complete: true }));
    };
    assert.deepEqual(await withIdentityOf("pubsub.googleapis.com"), []);
    assert.deepEqual(await withIdentityOf("eventarc.googleapis.com"), ["error missing-grant work"]);
  });

  it("takes a reference to the source's own topic for a loop only if no root can hold a topic with a longer name", async () => {
    const urnOf = (name: string) => `urn:pulumi:prod::shop::any::${name}`;
    const step = (name: string, type: string, inputs: object = {}, propertyDependencies?: object) => ({
      op: "create",
      urn: urnOf(name),
      newState: {
        urn: urnOf(name),
        type,
        custom: true,
        inputs: { project: "demo-shop", name, ...inputs },
        propertyDependencies,
      },
    });
    const policy = { topic: "jobs", deadLetterPolicy: { deadLetterTopic: "04da6b54-80e4-46f7-96ec-b56ff0331ba9" } };
    const topic = (name: string) => step(name, "gcp:pubsub/topic:Topic");
    const work = step("work", "gcp:pubsub/subscription:Subscription", policy, { deadLetterPolicy: [urnOf("jobs")] });
    const loopBeside = async (other: string, complete: boolean) => {
      const files = [[topic("jobs"), work], [topic(other)]].map((steps) => planFile({ steps }));
      return brief(await checkPlan(files, { complete })).filter((each) => each.includes("dead-letter-loop"));
    };
    assert.deepEqual(await loopBeside("mail", true), ["error dead-letter-loop work"]);
    assert.deepEqual(await loopBeside("mail", false), ["unknown dead-letter-loop work"]);
    assert.deepEqual(await loopBeside("jobs-dlq", true), ["unknown dead-letter-loop work"]);
  });

  it("does not quote a secret that is a label's key", async () => {
    const plan = terraformPlan(edited(SOUND, { [WORK]: { labels: { "Project X": "yes" } } }));
    const configuration = { root_module: { variables: { code: { sensitive: true } } } };
    const file = planFile({ ...plan, configuration, variables: { code: { value: "Project X" } } });
    assert.doesNotMatch(JSON.stringify(await checkPlan([file], {})), /project.x/i);
  });

  it("says the cause of many doubts once", async () => {
    const policy = { dead_letter_policy: [{ dead_letter_topic: UNKNOWN }] };
    const many = Array.from({ length: 9 }, (_, n) => [`${WORK}${n}`, { ...SOUND[WORK], name: `work${n}`, ...policy }]);
    const grants = { ...onProject("demo-shop"), [WORK]: null };
    const { stdout } = await cli(
      ".",
      "check",
      "--plan",
      fileOf({ ...grants, [HOLD]: null, ...Object.fromEntries(many) }),
    );
    assert.equal(stdout.match(/not known until/g)?.length, 1);
    assert.match(stdout, /^(unknown .* and 6 more\n){2}.*\n {2}Fix: Plan again.*\n\n.* 18 unknown\n$/);
    assert.doesNotMatch(stdout, /⟨/);
  });

  it("gives the findings that the manual shows", async () => {
    const file = fileOf({ [ACK]: { member: AGENT.replace("7", "demo-shop") }, [HOLD]: null, ...PROJECT });
    const { stdout, code } = await cli(".", "check", "--plan", file);
    assert.equal(stdout, example("plan-findings"));
    assert.equal(code, 1);
  });
});

describe("check --format sarif", () => {
  const resultsIn = (stdout: string) =>
    JSON.parse(stdout).runs[0].results.map(({ ruleId, level, locations: [{ physicalLocation, logicalLocations }] }) => [
      `${level} ${ruleId} ${physicalLocation.artifactLocation.uri}:${physicalLocation.region.startLine}`,
      logicalLocations?.[0].fullyQualifiedName,
    ]);

  it("gives a Terraform resource's address, and its line if its source is beside the plan", async () => {
    const plan = terraformPlan(
      edited(SOUND, { [ACK]: null, [HOLD]: { expiration_policy: [] }, "pubsub_topic.jobs": { name: "goog" } }),
    );
    const moveInto = (address: string, module: string) => {
      const change = plan.resource_changes.find((each) => each.address === `google_${address}`)!;
      Object.assign(change, { module_address: `module.${module}`, address: `module.${module}.${change.address}` });
    };
    moveInto(WORK, "near");
    moveInto(HOLD, "far");
    const module_calls = { near: { source: "./a queue" }, far: { source: "registry/queue/google" } };
    const file = planFile(
      { ...plan, configuration: { root_module: { module_calls } } },
      {
        "main.tf": '\nmodule "far" {}',
        "a queue/sub.tf": '\r\n\r\nresource "google_pubsub_subscription" "work" {\r\n}',
      },
    );
    const { stdout, code } = await cli(dirname(file), "check", "--plan=plan.json", "--complete", "--format=sarif");
    assert.deepEqual(resultsIn(stdout), [
      ["error missing-grant a%20queue/sub.tf:3", `module.near.google_${WORK}`],
      ["error refused plan.json:1", "google_pubsub_topic.jobs"],
      ["warning can-expire main.tf:2", `module.far.google_${HOLD}`],
    ]);
    assert.equal(code, 1);
  });

  it("puts a table's problem on its line, once for all stacks", async () => {
    const files = { ...stackFiles(oneRow({ ackDeadline: 1 })), "Pulumi.prod.yaml": "config: {gcp:project: demo-prod}" };
    const { stdout, code } = await cli(tempFolder(files), "check", "--format", "sarif");
    const line = files["Pulumi.yaml"].split("\n").findIndex((text) => text.includes("ackDeadline")) + 1;
    assert.deepEqual(resultsIn(stdout), [[`error invalid Pulumi.yaml:${line}`, undefined]]);
    assert.equal(code, 1);
  });
});
