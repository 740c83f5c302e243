// Compares a project with the stack that is meant to own it.
import { someOf } from "../../text/printable";
import { METRICS } from "../alerts/signals";
import { AlertIndex, seriesOf, type Watcher } from "../alerts/watchers";
import { differences } from "../compare/settings";
import { groupBy } from "../group-by";
import { projectOf, shortName } from "../paths";
import { DELETED_TOPIC, type Grant, type Subscription, type Topic, type Topology } from "../topology";
import { isUnknown, isUnseen } from "../unknown";
import type { Check } from ".";
import { watchersOf, type Context, type Facts } from "./context";
import { fault, unread, type Finding } from "./finding";
import { unreadGrants } from "./grants";

const REDEPLOY = "Run `pulumi up --refresh`, or change the table to match.";

/** A subscription that has one of these, and not with its topic's value, says whose it is. */
const OWNER_LABELS = ["owner", "team", "stack"];

export function driftChecks(intended: Topology, context: Context): Check[] {
  const declared = [...intended.topics, ...intended.subscriptions];
  const owned = new Set(declared.map(({ path }) => path));
  const grants = groupBy(intended.grants, ({ resource }) => resource);
  const alerts = new AlertIndex(intended.alertPolicies);
  return declared.flatMap((each): Check[] => {
    const { path, row } = each;
    const subscription = context.subscriptions.get(path);
    const live = subscription ?? context.topics.get(path);
    const fix =
      "topic" in each
        ? REDEPLOY
        : `First empty the subscriptions that were on it, which a refresh replaces. ${REDEPLOY}`;
    if (!live)
      return [() => [fault("drift", path, `The table declares this ${row!.role}, and it does not exist.`, fix)]];
    return [
      () => checkSettings(each, live),
      () => checkMembers(path, grants.get(path) ?? [], context.facts),
      () => (subscription ? checkAlerts(subscription, alerts, context.facts) : checkOrphans(path, owned, context)),
    ];
  });
}

function checkSettings(declared: Topic | Subscription, live: Topic | Subscription): Finding[] {
  // A deleted topic has a finding of its own, and no table can match it.
  const changed = differences(declared, live).filter((each) => each.live !== DELETED_TOPIC);
  const list = changed.map((each) => `${each.key} is ${each.live}, and the table says ${each.declared}`);
  if (list.length === 0) return [];
  const { role, isAdopting } = declared.row!;
  const replacing = changed.find(({ replaces }) => replaces)?.key;
  let fix = isAdopting ? "Finish the adoption: `pulumi up`, remove `adopt`, and `pulumi up` again." : REDEPLOY;
  if ((live.retention ?? 0) > (declared.retention ?? 0))
    fix =
      role === "dead-letter topic"
        ? `Deploying ends its retention, so first make its drain keep messages as long. ${fix}`
        : "Change the table to match. Deploying a shorter retention would delete older messages.";
  if (replacing) fix = `Change the table to match. Deploying another ${replacing} would delete the backlog.`;
  return [fault("drift", live.path, `It differs from the table: ${list.join("; ")}.`, fix)];
}

/** Grants are additive, so only a missing one is drift. The agent's have a rule of their own. */
function checkMembers(path: string, intended: readonly Grant[], facts: Facts): Finding[] {
  const wanted = intended.filter(({ member }) => !isUnknown(member));
  if (wanted.length === 0) return [];
  const live = facts.grantsOn(path);
  if (isUnseen(live)) return [unreadGrants("drift", facts, path, live)];
  const binding = ({ role, member }: Grant): string => `${role} ${member.toLowerCase()}`;
  const granted = new Set(live.filter(({ condition }) => !condition).map(binding));
  const missing = wanted.filter((grant) => !granted.has(binding(grant)));
  return [...groupBy(missing, ({ role }) => role)].map(([role, grants]) => {
    const members = someOf(grants.map(({ member }) => member));
    return fault("drift", path, `The table grants ${role} to ${members}, and that grant is missing.`, REDEPLOY);
  });
}

/** An alert is known by what it watches, so that a new title is no drift, and a new threshold is. */
function checkAlerts(watched: Subscription, intended: AlertIndex, facts: Facts): Finding[] {
  return Object.values(METRICS).flatMap(({ type, where }) => {
    const series = seriesOf(watched, type, where && "deadline_exceeded");
    return intended.watchers(series).flatMap((wanted) => {
      const answers = watchersOf(series, facts);
      const same = answers.filter(
        (each): each is Watcher =>
          !isUnseen(each) && each.isCertain && each.above === wanted.above && each.for === wanted.for,
      );
      if (same.some(({ silence }) => !silence || silence === wanted.silence)) return [];
      const refusal = answers.find(isUnseen);
      if (refusal) return [unread("drift", `projects/${projectOf(watched.path)}`, refusal)];
      const why = same[0]?.silence ?? "is missing, or has another threshold or duration";
      return [fault("drift", watched.path, `Its ${wanted.policy.key} alert ${why}.`, REDEPLOY)];
    });
  });
}

/** Subscriptions on one of the stack's topics, in any project, that the table does not declare. */
function checkOrphans(topic: string, declared: ReadonlySet<string>, context: Context): Finding[] {
  const paths = context.facts.subscriptionsOf(topic);
  if (isUnseen(paths)) return [unread("orphan", topic, paths)];
  const message = `It reads ${shortName(topic)}, and the table does not declare it, so it may be collecting messages that nobody reads.`;
  const { labels: ours } = context.topics.get(topic)!;
  const isOrphan = (path: string): boolean => {
    const found = context.subscriptions.get(path) ?? context.facts.subscription(path);
    if (isUnseen(found)) return true;
    return !found.detached && !OWNER_LABELS.some((key) => found.labels[key] && found.labels[key] !== ours[key]);
  };
  return paths
    .filter((path) => !declared.has(path) && isOrphan(path))
    .map((path) => {
      const adopt =
        context.subscriptions.has(path) && !context.sources.has(topic) ? "Adopt it into the table, delete" : "Delete";
      const fix = `${adopt} it if nobody needs it, label it with its owner, or accept it with --allow orphan:${shortName(path)}.`;
      return fault("orphan", path, message, fix);
    });
}
