import assert from "node:assert/strict";
import { truncateSync } from "node:fs";
import { join } from "node:path";
import { formerlyLabels } from "../../model/moves";
import { cli, ROOT, run, tempFolder } from "../support/project";

const TOPIC = "projects/demo-local/topics/jobs";
const MAIN = join(ROOT, "dist/cli/main.js");

function terraform(...changes: object[]) {
  const resource_changes = changes.map((change, index) => {
    const [type, name] = ["google_pubsub_subscription", `sub${index}`];
    return { address: `${type}.${name}`, mode: "managed", type, name, change };
  });
  return { format_version: "1.2", planned_values: {}, resource_changes };
}
const values = (more: object = {}) => ({ name: "work", project: "demo-local", topic: TOPIC, ...more });

function step(op: string, name: string, oldInputs?: object, newInputs?: object, state: object = {}) {
  const type = "gcp:pubsub/subscription:Subscription";
  const urn = `urn:pulumi:prod::shop::${type}::${name}`;
  const stateOf = (inputs?: object) =>
    inputs && { urn, type, custom: true, inputs: values(inputs), sourcePosition: "project:///index.ts#7,1", ...state };
  return { op, urn, oldState: stateOf(oldInputs), newState: stateOf(newInputs) };
}

function review(command: string, plan: object | string | Buffer, ...args: string[]) {
  const content = typeof plan === "string" || Buffer.isBuffer(plan) ? plan : JSON.stringify(plan);
  return cli(tempFolder({ "plan.json": content }), command, "--plan", "plan.json", ...args);
}

describe("a plan", () => {
  it("gets each finding with its address, and the fix in its tool's words", async () => {
    const [tofu, pulumi] = await Promise.all([
      review("check", terraform({ actions: ["create"], after: values({ ack_deadline_seconds: 700 }) })),
      review("check", { steps: [step("create", "work", undefined, {})] }),
    ]);
    assert.match(
      tofu.stdout,
      /^error \[refused\] google_pubsub_subscription.sub0\n.*\n {2}Fix: ack_deadline_seconds is 700; use 10 to 600/,
    );
    assert.match(tofu.stdout, /Fix: Write expiration_policy \{ ttl = "" \}/);
    assert.match(
      pulumi.stdout,
      /\[can-expire\] gcp:pubsub\/subscription:Subscription::work\n.*\n {2}Fix: Write expirationPolicy: \{ ttl: "" \}/,
    );
    assert.deepEqual([tofu.code, pulumi.code], [1, 0]);
  });

  it("cannot tell about a queue that it does not manage, which fails only --strict", async () => {
    const sound = {
      expiration_policy: [{ ttl: "" }],
      retry_policy: [{}],
      dead_letter_policy: [{ dead_letter_topic: `${TOPIC}-dlq` }],
    };
    const plan = terraform({ actions: ["create"], after: values(sound) });
    const [lax, strict] = await Promise.all(
      [[], ["--strict"]].map((more) => review("check", plan, "--json", "--allow=missing-grant:work", ...more)),
    );
    assert.deepEqual(
      JSON.parse(lax.stdout).findings.map(({ severity, code }) => `${severity} ${code}`),
      ["unknown missing-grant", "unknown no-drain"],
    );
    assert.deepEqual([lax.code, strict.code], [0, 1]);
  });

  it("is read from standard input, with a byte order mark, and annotated in GitHub Actions", async () => {
    const cwd = tempFolder({
      "plan.json": `\ufeff${JSON.stringify({ steps: [step("create", "work", undefined, {})] })}\r\n`,
    });
    const env = { GITHUB_ACTIONS: "true", GITHUB_WORKSPACE: cwd };
    const { stderr } = await run("sh", ["-c", '"$0" "$1" check --plan - < plan.json', process.execPath, MAIN], {
      cwd,
      env,
    });
    assert.match(stderr, /^::warning file=index.ts,line=7,col=1::After 31d without a consumer/m);
  });

  it("blocks a name that moves to a new URN, unless that loss is allowed", async () => {
    const plan = (state = {}) => ({
      steps: [step("create", "new", undefined, {}), step("delete", "old", {}, undefined, state)],
    });
    const [plain, named, unprotected, guarded] = await Promise.all([
      review("diff", plan()),
      review("diff", plan(), "--allow-loss", "work"),
      review("diff", plan(), "--allow-unprotected"),
      review("diff", plan({ protect: true }), "--allow-unprotected"),
    ]);
    assert.match(
      plain.stdout,
      /Blocked[^]*`old` has a new URN, which \*\*deletes\*\* the subscription `work`[^]*`aliases`/,
    );
    assert.deepEqual(
      [plain, named, unprotected, guarded].map(({ code }) => code),
      [1, 0, 0, 1],
    );
  });

  it("that ends a move passes only once that loss is allowed", async () => {
    const heir = { name: "heir", labels: formerlyLabels(["projects/demo-local/subscriptions/work"]) };
    const plan = { steps: [step("same", "heir", heir, heir), step("delete", "old", {})] };
    const [plain, allowed] = await Promise.all([review("diff", plan), review("diff", plan, "--allow-unprotected")]);
    assert.match(plain.stdout, /\*\*ends\*\* the move from `work` to `heir`/);
    assert.deepEqual([plain.code, allowed.code], [1, 0]);
  });

  it("that failed has its steps reported, and does not pass", async () => {
    const plan = {
      steps: [step("update", "work", {}, { ackDeadlineSeconds: 20 })],
      diagnostics: [{ severity: "error", message: "error: no access\n" }],
    };
    const [diff, check] = await Promise.all([review("diff", plan), review("check", plan)]);
    assert.match(diff.stdout, /ackDeadlineSeconds` goes from `10s` to `20s`[^]*it failed.*no access/);
    assert.match(check.stderr, /the plan failed, so it is not whole: no access/);
    assert.deepEqual([diff.code, check.code], [1, 1]);
  });

  it("keeps its secrets, also where an unmarked value repeats one", async () => {
    const secret = (n: number) => ({
      filter: `attributes.s3cr3t-${n} ==`,
      push_config: [{ push_endpoint: "https://example.com/s3cr3t" }],
    });
    const sensitive = { filter: true, push_config: [{ push_endpoint: true }] };
    const plan = {
      ...terraform({
        actions: ["delete", "create"],
        before: values(secret(1)),
        after: values({ ...secret(2), name: "for-s3cr3t-tenant" }),
        before_sensitive: sensitive,
        after_sensitive: sensitive,
      }),
      variables: { tenant: { value: "s3cr3t-tenant" } },
      configuration: { root_module: { variables: { tenant: { sensitive: true } } } },
    };
    const results = await Promise.all([
      ...["check", "diff", "rehearse"].map((command) => review(command, plan, "--json")),
      review("diff", JSON.stringify(plan).slice(0, -200)),
    ]);
    assert.match(results[1].stdout, /"action": "replace"/);
    assert.match(results[2].stdout, /"resources": \{/);
    for (const { output } of results) assert.doesNotMatch(output, /s3cr3t/);
  });

  it("has no setting in the provider's notes of its defaults", async () => {
    const inputs = (ackDeadlineSeconds: number, __defaults: string[]) => ({
      ackDeadlineSeconds,
      retryPolicy: { __defaults, minimumBackoff: "10s" },
    });
    const plan = { steps: [step("update", "work", inputs(10, []), inputs(20, ["maximumBackoff"]))] };
    assert.match((await review("diff", plan)).stdout, /No loss found/);
  });

  it("blames a replacement on the edit, not on the name that Pulumi makes up", async () => {
    const plan = { steps: [step("replace", "work", { name: "work-1a" }, { name: "work-2b", filter: "attributes:a" })] };
    assert.match((await review("diff", plan)).stdout, /`work.filter` is set to/);
  });

  it("is not refused for what Google already holds, or for what is left of a replacement", async () => {
    const held = values({ labels: { Team: "pay" } });
    const resources = [{ mode: "managed" }, { mode: "managed", deposed_key: "00000001" }];
    const plan = terraform({ actions: ["no-op"], before: held, after: held });
    const { code, output } = await review("check", {
      ...plan,
      prior_state: { values: { root_module: { resources } } },
    });
    assert.equal(code, 0, output);
  });

  it("shows the loss in deleting a deposed subscription or a topic's schema, and the agent's lost grant", async () => {
    const change = (type: string, actions: string[], before: object, more = {}) => {
      const fields = { project: "demo-local", ...before };
      const after = actions[0] === "no-op" || actions.length > 1 ? fields : null;
      return {
        address: `${type}.one`,
        mode: "managed",
        type,
        name: "one",
        change: { actions, before: fields, after },
        ...more,
      };
    };
    const diff = (...changes: object[]) => review("diff", { ...terraform(), resource_changes: changes });
    const schema_settings = [{ schema: "projects/demo-local/schemas/job", encoding: "JSON" }];
    const schema = (...actions: string[]) =>
      diff(
        change("google_pubsub_topic", ["no-op"], { name: "jobs", schema_settings }),
        change("google_pubsub_schema", actions, { name: "job", type: "AVRO", definition: '"string"' }),
      );
    const member = "serviceAccount:service-1@gcp-sa-pubsub.iam.gserviceaccount.com";
    const [deposed, deleted, replaced, forgotten, grant] = await Promise.all([
      diff(
        change("google_pubsub_subscription", ["no-op"], values()),
        change("google_pubsub_subscription", ["delete"], values({ name: "old" }), { deposed: "01" }),
      ),
      schema("delete"),
      schema("delete", "create"),
      schema("forget"),
      diff(change("google_project_iam_member", ["delete"], { role: "roles/pubsub.publisher", member })),
    ]);
    assert.match(deposed.stdout, /deposed 01\)` is removed, which \*\*deletes\*\* the subscription `old`/);
    for (const { stdout } of [deleted, replaced])
      assert.match(stdout, /schema `job` when that is deleted, which makes every publish fail[^]*Take the schema off/);
    assert.match(grant.stdout, /Weakens safety[^]*no longer gives Pub\/Sub's service agent `roles\/pubsub.publisher`/);
    assert.deepEqual(
      [deposed, deleted, replaced, forgotten, grant].map(({ code }) => code),
      [1, 1, 1, 0, 0],
    );
  });

  it("cannot tell who is in a binding whose members a new account hides", async () => {
    const plan = terraform({
      actions: ["create"],
      after: values({ dead_letter_policy: [{ dead_letter_topic: `${TOPIC}-dlq` }] }),
    });
    const create = (type: string, after: object, after_unknown = {}) => {
      const change = { actions: ["create"], after: { project: "demo-local", ...after }, after_unknown };
      return { address: `${type}.one`, mode: "managed", type, name: "one", change };
    };
    const grant = { subscription: "work", role: "roles/pubsub.subscriber" };
    const binding = create("google_pubsub_subscription_iam_binding", grant, { members: true });
    plan.resource_changes.push(create("google_service_account", {}), binding);
    const expressions = { members: { references: ["google_service_account.one.member"] } };
    const configuration = { root_module: { resources: [{ address: binding.address, expressions }] } };
    const { stdout } = await review("check", { ...plan, configuration });
    assert.match(stdout, /^unknown \[missing-grant\] .*sub0\n.*a member that is not known yet/m);
  });

  for (const [form, nobody] of Object.entries({
    binding: { role: "roles/pubsub.subscriber", members: [] },
    policy: { policy_data: "{}" },
  }))
    it(`is blocked by a new ${form} that lists nobody, and so takes another resource's grant away`, async () => {
      const resource = (kind: string, action: string, more: object) => {
        const [type, after] = [
          `google_pubsub_subscription_iam_${kind}`,
          { project: "demo-local", subscription: "work", ...more },
        ];
        const change = { actions: [action], before: action === "create" ? null : after, after };
        return { address: `${type}.one`, mode: "managed", type, name: "one", change };
      };
      const plan = terraform({ actions: ["no-op"], before: values(), after: values() });
      const grant = {
        role: "roles/pubsub.subscriber",
        member: "serviceAccount:worker@demo-local.iam.gserviceaccount.com",
      };
      plan.resource_changes.push(resource("member", "no-op", grant), resource(form, "create", nobody));
      const { code, stdout } = await review("diff", plan);
      assert.match(stdout, /sets all of a role's members/);
      assert.equal(code, 1);
    });

  it("cannot tell either where Pulumi does not know the whole list", async () => {
    const create = (type: string, inputs: object, propertyDependencies = {}) => {
      const urn = `urn:pulumi:prod::shop::${type}::one`;
      return { op: "create", urn, newState: { urn, type, custom: true, inputs, propertyDependencies } };
    };
    const account = create("gcp:serviceaccount/account:Account", {});
    const grant = {
      subscription: "work",
      role: "roles/pubsub.subscriber",
      members: "04da6b54-80e4-46f7-96ec-b56ff0331ba9",
    };
    const steps = [
      step("create", "work", undefined, { deadLetterPolicy: { deadLetterTopic: `${TOPIC}-dlq` } }),
      account,
      create("gcp:pubsub/subscriptionIAMBinding:SubscriptionIAMBinding", grant, { members: [account.urn] }),
    ];
    const { stdout } = await review("check", { config: { "gcp:project": "demo-local" }, steps });
    assert.match(stdout, /^unknown \[missing-grant\] .*work\n.*a member that is not known yet/m);
  });

  it("that is none gets the cause, and the command that makes one", async () => {
    const state = { values: { root_module: { resources: [{ mode: "managed" }] } } };
    const cases: [object | string | Buffer, RegExp][] = [
      ["", /is empty[^]*pulumi preview[^]*terraform show/],
      ["Plan: 1 to add", /is not JSON/],
      ['{"steps": [{"op":', /cut short/],
      ['{"@level":"info"}\n{"@level":"info"}', /the log of `plan -json`/],
      [Buffer.from("PK\x03\x04\xff", "latin1"), /a saved plan, not its JSON[^]*terraform show -json/],
      [Buffer.from("\ufeff{}", "utf16le"), /not UTF-8/],
      [{ format_version: "1.0", ...state }, /a state, not a plan/],
      [{ version: 3, deployment: {} }, /stack's state[^]*--show-sames/],
      [
        { steps: [step("update", "work", {}, {})], changeSummary: { same: 4, update: 1 } },
        /lacks the unchanged resources[^]*--show-sames/,
      ],
      [{ ...terraform(), prior_state: state }, /as with -target/],
      [{ steps: 5 }, /does not have a plan's shape/],
    ];
    for (const [plan, said] of cases) {
      const { code, stderr } = await review("check", plan);
      assert.match(stderr, said);
      assert.equal(code, 1);
    }
    const cwd = tempFolder({ "plan.json": "" });
    truncateSync(join(cwd, "plan.json"), 201e6);
    assert.match((await cli(cwd, "check", "--plan", "plan.json")).stderr, /over the limit of 200 MB/);
  });
});
