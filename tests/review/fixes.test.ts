// Follows the text of each fix, as a user would.
import assert from "node:assert/strict";
import fc from "fast-check";
import { joinRoots } from "../../model/read/roots";
import { readTerraformPlan } from "../../model/read/terraform";
import { judgePlan, type PlanFinding } from "../../review/check-plan";
import { alertOn, edited, SOUND, terraformPlan, topicPath, type Resources } from "../support/plans";

const findingsOf = (all: Resources) =>
  judgePlan(joinRoots(new Map([["plan", readTerraformPlan(terraformPlan(all))]]))).findings;

const maybe = <T>(values: fc.Arbitrary<T>) => fc.option(values, { nil: undefined, freq: 2 });
const number = fc.constantFrom(1, 5, 10, 59, 60, 300, 600, 601, 999, 86_400, 700_000, 2_678_401, 2 ** 40);
const seconds = number.map((each) => `${each}s`);
const block = (fields: Record<string, fc.Arbitrary<unknown>>) => maybe(fc.tuple(fc.record(fields)));
const word = fc.constantFrom("team", "Team", "cost centre", "9lives", "_x", "Größe", "A".repeat(70));
const removed = fc.constantFrom({}, {}, null);

const faults = fc.record({
  "project.this": fc.constant({ project_id: "demo-shop", number: "7" }),
  "pubsub_topic.jobs": fc.record({ message_retention_duration: maybe(seconds) }),
  "pubsub_subscription.work": fc.record({
    ack_deadline_seconds: maybe(number),
    message_retention_duration: maybe(seconds),
    expiration_policy: block({ ttl: seconds }),
    retry_policy: block({ minimum_backoff: maybe(seconds), maximum_backoff: maybe(seconds) }),
    cloud_storage_config: block({
      bucket: fc.constant("files"),
      max_duration: maybe(seconds),
      max_bytes: maybe(number),
    }),
    dead_letter_policy: fc.tuple(
      fc.record({ dead_letter_topic: fc.constantFrom(topicPath("bin"), "bin"), max_delivery_attempts: maybe(number) }),
    ),
    enable_exactly_once_delivery: fc.boolean(),
    labels: fc.dictionary(word, word, { maxKeys: 1 }),
  }),
  "pubsub_subscription.hold": fc.constantFrom(
    {},
    null,
    { filter: "attributes:a" },
    { bigquery_config: [{ table: "p.d.t" }] },
  ),
  "pubsub_topic_iam_member.forward": removed,
  "pubsub_subscription_iam_member.ack": removed,
  "pubsub_subscription_iam_binding.workers": fc.constantFrom(null, {
    subscription: "work",
    role: "roles/pubsub.subscriber",
    members: ["user:ana@example.com"],
  }),
  "monitoring_alert_policy.held": removed,
});

interface Site {
  all: Resources;
  /** The values of the resource that the finding is on. */
  values: any;
  /** Which end of a range to take. */
  takesMost: boolean;
}

function set({ values }: Site, field: string, text: string | undefined) {
  const [outer, inner] = field.split(".");
  const value = /^\d+$/.test(text ?? "") ? Number(text) : text;
  values[outer] = inner ? [{ ...values[outer]?.[0], [inner]: value }] : value;
}

const WAYS: [RegExp, (site: Site, ...words: string[]) => unknown][] = [
  [
    /^(\S+) is \w+; use (\w+) to (\w+)\.$/,
    (site, field, least, most) => set(site, field, site.takesMost ? most : least),
  ],
  [/^(\S+) is \w+; use (\w+)(?: or more|, the nearest)/, set],
  [
    /raise (\S+) to (\d+) or more, up to (\d+)/,
    (site, field, least, most) => set(site, field, site.takesMost ? most : least),
  ],
  [/^(\S+) is the short name (\w+).* use \.id/, (site, field, name) => set(site, field, topicPath(name))],
  [/^(\S+) works only with pull; remove it/, (site, field) => set(site, field, undefined)],
  [
    /^labels\.(.+?): .*; call it (\S+)\.$/,
    ({ values }, key, better) => (values.labels = { [better]: values.labels[key] }),
  ],
  [/^labels\.(.+?): .*; use (\S+)\.$/, ({ values }, key, better) => (values.labels = { [key]: better })],
  [/^(?:Add|Write) (\w+) \{ (\w+) = "(.*)" \}/, (site, outer, inner, value) => set(site, `${outer}.${inner}`, value)],
  [
    /^Add a google_(pubsub_(\w+)_iam_member) that gives (\S+) to .*?, (\S+\.com)/,
    ({ all, values }, type, kind, role, member) => (all[`${type}.added`] = { [kind]: values.name, role, member }),
  ],
  [
    /(?:^|now: )Change google_(\S+) so that it gives \S+ to .*?, (\S+\.com)/,
    ({ all }, address, member) => all[address].members.push(member),
  ],
  [
    /^Add a google_(pubsub_subscription) on it, with no filter and with (\w+) \{ ttl = "" \}/,
    ({ all, values }, type, policy) =>
      (all[`${type}.added`] = { name: "added", topic: values.name, [policy]: [{ ttl: "" }] }),
  ],
  [
    /^Add a google_(monitoring_alert_policy) with a channel, for (its|the dead-letter topic's) (\w+) above 0/,
    ({ all }, type, whose, metric) =>
      (all[`${type}.added`] = alertOn(`${whose === "its" ? "subscription" : "topic"}/${metric}`)),
  ],
];

describe("the fixes of check --plan", () => {
  it("each remove their finding, and together leave none", () => {
    const used = new Set<RegExp>();
    const follow = (all: Resources, { fix, address = "" }: PlanFinding, takesMost: boolean) => {
      const [pattern, apply] = WAYS.find(([each]) => each.test(fix)) ?? assert.fail(`nobody can follow: ${fix}`);
      used.add(pattern);
      apply({ all, values: all[address.replace("google_", "")], takesMost }, ...pattern.exec(fix)!.slice(1));
    };
    const property = fc.property(faults, fc.nat(), fc.boolean(), (edits, pick, takesMost) => {
      const all = JSON.parse(JSON.stringify(edited(SOUND, edits)));
      let findings = findingsOf(all);
      for (let step = 0; findings.length > 0; step++) {
        assert.ok(step < 20, "the fixes go round in circles");
        const finding = findings[pick % findings.length];
        const refusals = findings.filter(({ code }) => code === "refused").length;
        follow(all, finding, takesMost);
        findings = findingsOf(all);
        const isSame = ({ code, resource, fix }) =>
          code === finding.code && resource === finding.resource && (code !== "refused" || fix === finding.fix);
        assert.ok(!findings.some(isSame), finding.fix);
        if (finding.code === "refused")
          assert.ok(findings.filter(({ code }) => code === "refused").length < refusals, finding.fix);
      }
    });
    fc.assert(property, { seed: 1, numRuns: 200 });
    assert.equal(used.size, WAYS.length);
  });
});
