// What each subscription is meant to do. For a row, its table says so, whatever the program made of it.
import { AlertIndex, thresholdsOn, type Watcher } from "../model/alerts/watchers";
import { groupBy } from "../model/group-by";
import { digest, successorAmong } from "../model/moves";
import { projectOf, subscriptionPath } from "../model/paths";
import { readSubscription } from "../model/read/google";
import { splitFilter } from "../model/replay-filter";
import type { ResolvedTable } from "../model/resolved";
import { Context } from "../model/rules/support/context";
import { factsIn } from "../model/rules/support/facts";
import { byPath, deliveryOf, type AlertPolicy, type Grant, type Subscription, type Topology } from "../model/topology";
import { isUnknown } from "../model/unknown";
import { topologyOf } from "../table/expand";
import { ROLES } from "../table/expand/project";
import type { Deployment } from "./deploy";

/** An alert that a scene expects to open. */
export interface ExpectedAlert {
  /** Its policy's declared name. */
  readonly policy: string;
  readonly above: number;
  readonly for: number;
  /** How many seconds its value may take to follow the series. */
  readonly period: number;
}

export interface Expectation {
  readonly intended: Subscription;
  /** The name of the subscription that takes over from this one, and is played in its place. */
  readonly movingTo?: string;
  readonly isolateReplays: boolean;
  readonly rowFilter?: string;
  /** Its dead-letter policy, if that names a topic which is declared here. */
  readonly forwarding?: Subscription["deadLetter"];
  readonly drain?: Subscription;
  /** The drain is the rehearsal's own, since the real reader is an export, a push or a trigger, which cannot be pulled. */
  readonly isDrainAStandIn: boolean;
  /** The members who are meant to be able to replay its dead letters. */
  readonly operators: readonly string[];
  readonly ageAlert?: ExpectedAlert;
  readonly depthAlert?: ExpectedAlert;
  /** The age at which the depth alert also opens for a few dead letters. */
  readonly forgottenAfter?: number;
}

export function expectations(deployment: Deployment, tables: readonly ResolvedTable[]): Expectation[] {
  const deployed = deployment.topology;
  const ofTables = tables.map(topologyOf);
  const deployedByPath = byPath(deployed.subscriptions);
  const all = [
    ...ofTables.flatMap(({ subscriptions }) => subscriptions),
    ...deployed.subscriptions.filter(({ row }) => !row),
  ];
  const topics = byPath([...ofTables, deployed].flatMap((each) => each.topics));
  const context = new Context({ ...deployed, subscriptions: all }, factsIn(deployed));
  const successorOf = successorAmong(all);
  const alertsOn = expectedAlerts(ofTables, deployment);
  const holdersOf = expectedHolders(ofTables, deployed);
  // A drain is still one if the sandbox did not take its source.
  const whole = new Context({ ...deployed, subscriptions: [...all, ...deployment.notDeployed] }, context.facts);
  const isDrain = (each: Subscription): boolean =>
    each.row ? each.row.role === "drain" : whole.isDrain(each) === true;

  return all
    .filter((each) => !isDrain(each))
    .map((subscription) => {
      const { path, deadLetter } = subscription;
      // A topic that is an Output is known only by the stand-in that was deployed for it.
      const topic = isUnknown(subscription.topic) ? (deployedByPath.get(path)?.topic ?? "") : subscription.topic;
      const intended = { ...subscription, topic };
      const { drain, isDrainAStandIn } = drainOf(subscription, context);
      const [depthAlert] = isDrainAStandIn ? [] : alertsOn(drain, "depth");
      const { isolateReplays, filter: rowFilter } = splitFilter(subscription);
      const publishers = holdersOf(topic, ROLES.publish);
      return {
        intended,
        movingTo: successorOf(path)?.name,
        isolateReplays,
        rowFilter,
        forwarding: deadLetter && topics.has(deadLetter.topic) ? deadLetter : undefined,
        drain,
        isDrainAStandIn,
        operators: holdersOf(drain?.path, ROLES.view).filter((member) => publishers.includes(member)),
        ageAlert: alertsOn(intended, "age")[0],
        depthAlert,
        forgottenAfter: alertsOn(drain, "age").find(({ policy }) => policy === depthAlert?.policy)?.above,
      };
    });
}

function drainOf({ deadLetter, row }: Subscription, context: Context): Pick<Expectation, "drain" | "isDrainAStandIn"> {
  const topic = deadLetter?.topic ?? "";
  const readers = context.readers.get(topic) ?? [];
  const pulled = readers.filter((each) => deliveryOf(each) === "pull");
  const drain = pulled.find(({ filter }) => !filter);
  const isReadOtherwise =
    readers.some(({ filter }) => !filter) || context.neighbours.get(topic)?.some(({ does }) => does === "reads");
  if (drain || row || !isReadOtherwise) return { drain: drain ?? pulled[0], isDrainAStandIn: false };
  const name = subscriptionPath(projectOf(topic), `rehearsal-drain-${digest(topic, 8)}`);
  return { drain: readSubscription({ name, topic, expirationPolicy: {} }), isDrainAStandIn: true };
}

/** The sandbox evaluates no query, and knows neither a resource's metadata nor a metrics scope. */
function isPlayed({ policy, filter }: Required<Watcher>, { path }: Subscription): boolean {
  return filter !== "" && !filter.includes("metadata.") && projectOf(policy.name ?? "") === projectOf(path);
}

/** Gives the alerts on a subscription, the easiest to open first. A row is held to its table's own alerts. */
function expectedAlerts(
  ofTables: readonly Topology[],
  { topology, alertPolicies: created }: Deployment,
): (watched: Subscription | undefined, signal: "depth" | "age") => ExpectedAlert[] {
  const policies = [
    // The expiry alerts open only near the end of retention, which no scene waits for.
    ...ofTables.flatMap(({ alertPolicies }) => alertPolicies.filter(({ key }) => !key?.endsWith("Expiry"))),
    ...topology.alertPolicies.filter(({ key, declaration }) => !key && created[declaration.name]),
  ];
  const index = new AlertIndex(policies);
  const names = new Map<AlertPolicy, string>(policies.map((policy) => [policy, policy.declaration.name]));
  return (watched, signal) =>
    (watched ? thresholdsOn(watched, signal, index) : [])
      .filter((watcher) => watcher.policy.key ?? (watched && !watched.row && isPlayed(watcher, watched)))
      .map((watcher) => ({ ...watcher, policy: names.get(watcher.policy) ?? "" }));
}

/** Gives the members who are meant to hold a role. One that is an Output is known only by its deployed stand-in. */
function expectedHolders(
  ofTables: readonly Topology[],
  deployed: Topology,
): (path: string | undefined, role: string) => string[] {
  const index = (grants: readonly Grant[]) => groupBy(grants, ({ resource, role }) => `${resource} ${role}`);
  const intended = index(ofTables.flatMap(({ grants }) => grants));
  const found = index(deployed.grants);
  return (path, role) => {
    const grants = intended.get(`${path} ${role}`) ?? [];
    const known = grants.some(({ member }) => isUnknown(member)) ? (found.get(`${path} ${role}`) ?? []) : grants;
    return known.map(({ member }) => member);
  };
}
