import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { parse, stringify } from "yaml";
import {
  BACKLOG,
  brief,
  buildMessyProject,
  FAULTS,
  PUSH_URL,
  Site,
  subscriptionPath,
} from "../operations/messy-project";
import { Engine } from "../support/engine";
import { comparable } from "../support/inventory";
import { examples } from "../support/manual";
import { ROOT, run, tempFolder, write } from "../support/project";

/** The commands of the manual's adoption steps, for the stack `local`. */
const STEPS = examples("adopt-step")
  .flatMap((block) => block.trim().split(/\s*\n\s*/))
  .map((line) => line.replaceAll("example-prod", "demo-local").replaceAll("--stack prod", "--stack local"));

describe("a messy project, adopted by a real pulumi", () => {
  let site: Site;
  let engine: Engine;
  let output = "";
  const deletions: string[] = [];
  const table = () => readFileSync(join(engine.folder, "table.yaml"), "utf8");

  async function shell(line: string) {
    const cli = `reliable_pubsub() { "${process.execPath}" "${join(ROOT, "dist/cli/main.js")}" "$@"; }`;
    const env = {
      ...site.sandbox.env,
      CLOUDSDK_CONFIG: tempFolder(),
      CLOUDSDK_COMPONENT_MANAGER_DISABLE_UPDATE_CHECK: "true",
      PULUMI_BACKEND_URL: `file://${engine.state}`,
      PULUMI_CONFIG_PASSPHRASE: "",
      PULUMI_SKIP_UPDATE_CHECK: "true",
    };
    const script = `${cli}\n${line.replace(/^(npx )?reliable-pubsub/, "reliable_pubsub")}`;
    const result = await run("sh", ["-c", script], { cwd: engine.folder, env });
    output += result.output;
    assert.equal(result.code, 0, `${line}\n${result.output}`);
    return result.stdout;
  }

  /** Runs the manual's next command, which must be the one that the test expects. */
  function step(expected: RegExp, more = "") {
    const line = STEPS.shift() ?? "";
    assert.match(line, expected);
    return shell(line + more);
  }
  const up = () => step(/pulumi up --stack local$/, " --diff --yes --non-interactive --parallel 64");
  const audit = async (...args: string[]) =>
    JSON.parse((await site.cli(engine.folder, "audit", "--json", ...args)).stdout);

  before(async () => {
    site = await Site.start();
    await buildMessyProject(site);
    site.sandbox.faults.onCall(({ name, resource }) => name.startsWith("Delete") && deletions.push(resource));
    const channels = { team: { type: "email", address: "payments@example.com" } };
    engine = await Engine.create(site.sandbox, "table.yaml", { channels });
  });
  after(() => site.close());

  it("has each planted fault, and no other", async () => {
    assert.deepEqual(brief(await audit("--project", "demo-local")), FAULTS);
  });

  it("gives a table that passes check, once its secret is set by the command in its comments", async () => {
    await step(/import .* > table.yaml$/);
    await shell(/^# +(gcloud .* \| pulumi .*)$/m.exec(table())![1]);
    await step(/reliable-pubsub check/);
  });

  it("is imported by the first up, which changes nothing that exists", async () => {
    const before = site.sandbox.inventory();
    await up();
    const after = site.sandbox.inventory();
    for (const kind of ["topics", "subscriptions", "schemas", "alertPolicies"] as const)
      for (const [name, resource] of Object.entries(before[kind])) assert.deepEqual(after[kind][name], resource);
    assert.ok(subscriptionPath("refunds-dead-sub") in after.subscriptions);
  });

  it("is changed by the second up exactly where the comments say", async () => {
    const before = comparable(site.sandbox.inventory());
    const announced = [...table().matchAll(/# The second up changes (?:it:.*\n(?: +#.*\n)* +(\S+):|the \S+ (\S+):)/g)];
    write(engine.folder, { "table.yaml": stringify({ ...parse(table()), adopt: undefined }, { compat: "yaml-1.1" }) });
    await up();
    const after = comparable(site.sandbox.inventory());
    // The stack's own labels come with every resource.
    const settings = ({ labels, pushConfig, ...rest }: any) =>
      JSON.stringify([
        Object.entries(rest).sort(([a], [b]) => a.localeCompare(b)),
        { ...labels, "quarantine-bucket": undefined },
        pushConfig?.pushEndpoint,
      ]);
    const changed = ["topics", "subscriptions"].flatMap((kind) =>
      Object.keys(before[kind]).filter((name) => settings(before[kind][name]) !== settings(after[kind][name])),
    );
    assert.deepEqual(changed.sort(), announced.map(([, row, drain]) => subscriptionPath(row ?? drain)).sort());
    assert.equal(after.subscriptions[subscriptionPath("hooks")].pushConfig.pushEndpoint, PUSH_URL);
    assert.deepEqual(await engine.preview(), []);
  });

  it("has lost no message, and no secret", async () => {
    assert.deepEqual(deletions, []);
    assert.deepEqual(brief(await audit("--stack", "local")), [
      "error deleted-topic stranded",
      "error unread-backlog forgotten",
      "warning orphan mail-paid-only",
    ]);
    for (const [name, messages] of Object.entries(BACKLOG)) assert.deepEqual(await site.consume(name), messages);

    const files = readdirSync(engine.state, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
    const state = files.map((file) => readFileSync(join(file.parentPath, file.name), "utf8")).join();
    assert.match(state, /hooks-bin-pull/);
    assert.deepEqual((state + output + table()).match(/.*s3cr3t.*/g), null);
  });

  it("audits clean once the old backlog is read and what was left out is deleted", async () => {
    for (const name of ["stranded", "mail-paid-only"]) await site.pubsub.subscription(name).delete();
    assert.match(await step(/audit --stack local$/), /no findings/);
    assert.deepEqual(STEPS, []);
  });
});

describe("the fixes that audit prints, run by a real gcloud", () => {
  it("clear their findings", async () => {
    const site = await Site.start();
    try {
      await site.topics("jobs", "dead~a+b");
      await site.source("jobs", "jobs~a+b", "dead~a+b", { expirationPolicy: null, retryPolicy: null });
      await site.revokeAll(subscriptionPath("jobs~a+b"));
      const audit = async () => JSON.parse((await site.cli(".", "audit", "--project", "demo-local", "--json")).stdout);
      const { findings } = await audit();
      assert.equal(findings.length, 5);
      const env = {
        ...site.sandbox.env,
        CLOUDSDK_CONFIG: tempFolder(),
        CLOUDSDK_COMPONENT_MANAGER_DISABLE_UPDATE_CHECK: "true",
      };
      for (const { command } of findings) {
        const { code, output } = await run("sh", ["-c", command], { env });
        assert.equal(code, 0, `${command}\n${output}`);
      }
      assert.deepEqual(brief(await audit()), ["warning unwatched-drain dead~a+b-sub"]);
    } finally {
      await site.close();
    }
  });
});
