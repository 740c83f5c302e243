// TABLE_CASES names another folder like ../stack/cases, and PLAN_SEED picks other configurations.
import assert from "node:assert/strict";
import { cpSync, readdirSync } from "node:fs";
import { basename, join } from "node:path";
import fc from "fast-check";
import { brief, depthFilter, Site } from "../../operations/messy-project";
import { cli, run, tempFolder } from "../../support/project";
import { Tofu, TOOLS, type Resources, type Tool } from "./tools";

const CASES = [join(__dirname, "../stack/cases"), process.env.TABLE_CASES ?? []]
  .flat()
  .flatMap((folder) => readdirSync(join(folder, "next/terraform")).map((name) => join(folder, "next/terraform", name)));
const of = fc.constantFrom;
const mostly = fc.constantFrom(true, true, true, false);
const form = of("Member", "Member", "Binding", "Policy", "", "wrong role");
const queue = fc.record({
  backsOff: mostly,
  lasts: mostly,
  deadLetters: mostly,
  drain: of("whole", "whole", "whole", "filtered", ""),
  alert: of("heard", "heard", "no channel", "disabled channel", ""),
  publish: form,
  ack: form,
  link: of("id", "name"),
});

function resourcesOf(queues: any[]) {
  const channel = (enabled: boolean) => [
    "monitoring.NotificationChannel",
    { displayName: "team", type: "email", labels: { email_address: "team@example.com" }, enabled },
  ];
  const all: any = { team: channel(true), muted: channel(false) };
  const grant = (name: string, kind: string, how: string, target: object, role: string) => {
    const who = {
      Binding: { role, members: ["AGENT"] },
      Policy: { policyData: JSON.stringify({ bindings: [{ members: ["AGENT"], role }] }) },
    }[how] ?? { role: how === "Member" ? role : "roles/pubsub.viewer", member: "AGENT" };
    if (how) all[name] = [`pubsub.${kind}IAM${how === "wrong role" ? "Member" : how}`, { ...target, ...who }];
  };
  for (const [n, { backsOff, lasts, deadLetters, drain, alert, publish, ack, link }] of queues.entries()) {
    const never = { expirationPolicy: { ttl: "" } };
    all[`t${n}`] = ["pubsub.Topic", { name: `jobs-${n}` }];
    all[`q${n}`] = ["pubsub.Topic", { name: `bin-${n}` }];
    const policies = {
      ...(backsOff && { retryPolicy: { minimumBackoff: "10s" } }),
      ...(lasts && never),
      ...(deadLetters && { deadLetterPolicy: { deadLetterTopic: `@q${n}.id` } }),
    };
    all[`s${n}`] = ["pubsub.Subscription", { name: `work-${n}`, topic: `@t${n}.${link}`, ...policies }];
    if (!deadLetters) continue;
    const filter = drain === "filtered" && { filter: "attributes:a" };
    if (drain)
      all[`d${n}`] = ["pubsub.Subscription", { name: `drain-${n}`, topic: `@q${n}.${link}`, ...never, ...filter }];
    grant(`p${n}`, "Topic", publish, { topic: `@q${n}.${link}` }, "roles/pubsub.publisher");
    grant(`a${n}`, "Subscription", ack, { subscription: `@s${n}.${link}` }, "roles/pubsub.subscriber");
    const conditionThreshold = {
      filter: depthFilter(`resource.labels.subscription_id="drain-${n}"`),
      comparison: "COMPARISON_GT",
      duration: "60s",
    };
    const notificationChannels = { heard: ["@team.name"], "disabled channel": ["@muted.name"] }[alert as string] ?? [];
    const policy = {
      displayName: `bin ${n}`,
      combiner: "OR",
      notificationChannels,
      conditions: [{ displayName: "depth", conditionThreshold }],
    };
    if (alert) all[`w${n}`] = ["monitoring.AlertPolicy", policy];
  }
  return all as Resources;
}

// An audit sees the whole project, so the plan is said to be all of it.
const check = async (plan: string) =>
  JSON.parse((await cli(".", "check", "--plan", plan, "--complete", "--json")).stdout);

/** Holds the first plan, and the one after the deployment, against the audit, whose findings it returns. */
async function holdAgainstAudit(tool: Tool, first: any, site: Site) {
  await tool.apply();
  const project = Object.keys(site.sandbox.inventory().topics)[0].split("/")[1];
  const audited = JSON.parse((await site.cli(".", "audit", "--project", project, "--json")).stdout);
  assert.deepEqual(brief(await check(await tool.plan())), brief(audited));
  assert.doesNotMatch(brief(audited).join(), /unknown/);

  const [sure, doubts] = [false, true].map((isDoubt) =>
    first.findings.filter(({ severity }) => (severity === "unknown") === isDoubt),
  );
  assert.deepEqual(
    brief({ findings: sure }).filter((each) => !brief(audited).includes(each)),
    [],
  );
  // What it does not find, it says that it cannot tell. A doubt about a queue's drain covers what follows from that drain.
  const missed = audited.findings.filter((each) => !brief(first).includes(brief({ findings: [each] })[0]));
  for (const { code } of missed)
    assert.ok(
      doubts.some((each) => each.code === code || each.code === "no-drain"),
      code,
    );
  return brief(audited);
}

describe("check --plan", () => {
  let site: Site;
  beforeEach(async () => (site = await Site.start()));
  afterEach(() => site.close());

  for (const folder of CASES) {
    it(`finds what audit finds after a real apply, or what is refused in one: ${basename(folder)}`, async () => {
      const tofu = new Tofu(site.sandbox, tempFolder());
      cpSync(folder, tofu.folder, { recursive: true });
      await run("chmod", ["-R", "u+w", tofu.folder]);
      const first = await check(await tofu.plan());
      if (folder.endsWith("loops")) assert.doesNotMatch(brief(first).join(), /unknown/);
      const refused = first.findings.filter(({ code }) => code === "refused");
      if (refused.length === 0) await holdAgainstAudit(tofu, first, site);
      for (const { address } of refused)
        assert.match((await tofu.tofu("apply", "-auto-approve", `-target=${address}`)).stderr, /Error 400/);
    });
  }

  for (const [name, start] of Object.entries(TOOLS)) {
    it(`finds in generated configurations just what audit finds, and rehearses them alike: ${name}`, async () => {
      const tool = await start(site.sandbox);
      const queues = fc.sample(queue, { seed: Number(process.env.PLAN_SEED ?? 1), numRuns: 14 });
      tool.set(resourcesOf(queues));
      const plan = await tool.plan();
      const [first, rehearsal] = await Promise.all([
        check(plan),
        cli(".", "rehearse", "--plan", plan, "--complete", "--json"),
      ]);
      const audited = await holdAgainstAudit(tool, first, site);
      // Every link here is a direct reference, so even the first plan has no doubts.
      assert.deepEqual(brief(first), audited);
      assert.ok(new Set(audited.map((each) => each.split(" ")[1])).size >= 5, audited.join());

      for (const { subscription, cells } of JSON.parse(rehearsal.stdout).rows) {
        const n = subscription.split("-")[1];
        const isBroken = audited.some((each) => each.startsWith("error") && each.endsWith(`-${n}`));
        const expected = queues[n].deadLetters ? (isBroken ? "failed" : "passed") : "not-applicable";
        assert.deepEqual(
          [subscription, cells.deadLetter.status, cells.replay.status],
          [subscription, expected, "not-applicable"],
        );
      }
    });
  }
});
