import { someOf } from "../../text/printable";
import { METRICS } from "../alerts/signals";
import { seriesOf, type Watcher } from "../alerts/watchers";
import { differences, type Difference } from "../compare/settings";
import { groupBy } from "../group-by";
import { projectOf } from "../paths";
import { DELETED_TOPIC, type Grant, type Subscription, type Topic } from "../topology";
import { isUnknown, isUnseen } from "../unknown";
import type { Context } from "./support/context";
import { unreadableGrants, watchersOf } from "./support/facts";
import { defineRule, unread, type Verdict } from "./support/rule";

const RECONCILE = "Run `pulumi up --refresh`, or change the table to match.";

export default defineRule({
  code: "drift",
  severity: "error",
  meaning: "With `audit --stack`: a declared topic, subscription, member's grant or alert is missing or different.",

  *intended(declared, context) {
    const subscription = context.subscriptions.get(declared.path);
    const live = subscription ?? context.topics.get(declared.path);
    if (!live) {
      const emptyFirst = "First empty the subscriptions that were on it, which a refresh replaces.";
      yield {
        message: `The table declares this ${declared.row?.role}, and it does not exist.`,
        fix: "topic" in declared ? RECONCILE : `${emptyFirst} ${RECONCILE}`,
      };
      return;
    }
    yield* changedSettings(declared, live);
    yield* missingGrants(live.path, context);
    if (subscription) yield* missingAlerts(subscription, context);
    const schema = "schema" in live && live.schema?.path;
    if (schema) for (const verdict of missingGrants(schema, context)) yield { resource: schema, ...verdict };
  },
});

function* changedSettings(declared: Topic | Subscription, live: Topic | Subscription): Iterable<Verdict> {
  // A deleted topic has a rule of its own, and no table can match it.
  const changed = differences(declared, live).filter((each) => each.live !== DELETED_TOPIC);
  if (changed.length === 0) return;
  const list = changed.map((each) => `${each.key} is ${each.live}, and the table says ${each.declared}`);
  yield { message: `It differs from the table: ${list.join("; ")}.`, fix: fixWithoutLoss(changed, declared, live) };
}

function fixWithoutLoss(
  changed: readonly Difference[],
  { row, retention = 0 }: Topic | Subscription,
  live: Topic | Subscription,
): string {
  const replacing = changed.find(({ replaces }) => replaces);
  if (replacing) return `Change the table to match. Deploying another ${replacing.key} would delete the backlog.`;
  const deploy = row?.isAdopting
    ? "Finish the adoption: `pulumi up`, remove `adopt`, and `pulumi up` again."
    : RECONCILE;
  if ((live.retention ?? 0) <= retention) return deploy;
  return row?.role === "dead-letter topic"
    ? `Deploying ends its retention, so first make its drain keep messages as long. ${deploy}`
    : "Change the table to match. Deploying a shorter retention would delete older messages.";
}

/** Grants are additive, so only a missing one is drift. The service agent's have a rule of their own. */
function* missingGrants(path: string, { intended, facts }: Context): Iterable<Verdict> {
  const wanted = (intended.grants.get(path) ?? []).filter(({ member }) => !isUnknown(member));
  if (wanted.length === 0) return;
  const live = facts.grantsOn(path);
  if (isUnseen(live)) {
    yield unread(...unreadableGrants(path, live, facts));
    return;
  }
  const bindingOf = ({ role, member }: Grant): string => `${role} ${member.toLowerCase()}`;
  const granted = new Set(live.filter(({ condition }) => !condition).map(bindingOf));
  const missing = wanted.filter((grant) => !granted.has(bindingOf(grant)));
  for (const [role, grants] of groupBy(missing, (grant) => grant.role)) {
    const members = someOf(grants.map(({ member }) => member));
    yield { message: `The table grants ${role} to ${members}, and that grant is missing.`, fix: RECONCILE };
  }
}

/** An alert is known by what it watches, so a new title is no drift, and a new threshold is. */
function* missingAlerts(watched: Subscription, { intended, facts }: Context): Iterable<Verdict> {
  for (const { type, where } of Object.values(METRICS)) {
    const series = seriesOf(watched, type, where && "deadline_exceeded");
    for (const wanted of intended.alerts.watchers(series)) {
      const answers = watchersOf(series, facts);
      const alike = answers.filter(
        (each): each is Watcher =>
          !isUnseen(each) && each.isCertain && each.above === wanted.above && each.for === wanted.for,
      );
      if (alike.some(({ silence }) => !silence || silence === wanted.silence)) continue;
      const refusal = answers.find(isUnseen);
      const flaw = alike[0]?.silence ?? "is missing, or has another threshold or duration";
      yield refusal
        ? unread(`projects/${projectOf(watched.path)}`, refusal)
        : { message: `Its ${wanted.policy.key} alert ${flaw}.`, fix: RECONCILE };
    }
  }
}
