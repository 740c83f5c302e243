// What each subscription is meant to do. For ours, the plan says so, whatever the program made of it.
import { AlertIndex, thresholdsOn } from "../model/alerts/watchers";
import { groupBy } from "../model/group-by";
import { successorAmong } from "../model/moves";
import { splitFilter } from "../model/replay-filter";
import type { ResolvedTable } from "../model/resolved";
import { byPath, byQueue, deliveryOf, type Subscription, type Topology } from "../model/topology";
import { isUnknown } from "../model/unknown";
import { topologyOf } from "../table/expand";
import { ROLES } from "../table/expand/project";
import type { Deployment } from "./deploy";

/** An alert that a scene expects to open. */
export interface Expected {
  /** Its policy's declared name. */
  readonly policy: string;
  readonly above: number;
  readonly for: number;
}

export interface Expectation {
  readonly meant: Subscription;
  /** The name of the subscription that takes over from it, and is played in its place. */
  readonly movingTo?: string;
  readonly isolateReplays: boolean;
  readonly rowFilter?: string;
  /** Whether it dead-letters to a topic that is declared here. */
  readonly hasQueue: boolean;
  readonly drain?: Subscription;
  /** The members who are meant to be able to replay its dead letters. */
  readonly operators: readonly string[];
  readonly ageAlert?: Expected;
  readonly depthAlert?: Expected;
  /** The age at which the depth alert also opens for a few dead letters. */
  readonly forgottenAfter?: number;
}

export function expectations({ topology }: Deployment, tables: readonly ResolvedTable[]): Expectation[] {
  const ours = tables.map(topologyOf);
  const deployed = byPath(topology.subscriptions);
  const all = [
    ...ours.flatMap(({ subscriptions }) => subscriptions),
    ...topology.subscriptions.filter(({ row }) => !row),
  ];
  const alerts = new AlertIndex([
    // These open only near the end of retention, which no scene waits for.
    ...ours.flatMap(({ alertPolicies }) => alertPolicies.filter(({ key }) => !key?.endsWith("Expiry"))),
    ...topology.alertPolicies.filter(({ key }) => !key),
  ]);
  const thresholds = (watched: Subscription | undefined, signal: "depth" | "age"): Expected[] =>
    (watched ? thresholdsOn(watched, signal, alerts) : [])
      .filter(({ policy }) => !watched?.row || policy.key)
      .map((watcher) => ({ ...watcher, policy: watcher.policy.declaration!.name }));
  const holders = holdersIn(ours, topology);
  const readers = groupBy(all, ({ topic }) => topic);
  const topics = byPath([...ours, topology].flatMap((each) => each.topics));
  const queues = byQueue(all);
  const successorOf = successorAmong(all);
  const isDrain = ({ row, topic, deadLetter }: Subscription): boolean =>
    row ? row.role === "drain" : queues.has(topic) && !deadLetter;

  return all
    .filter((each) => !isDrain(each))
    .map((planned) => {
      const meant = isUnknown(planned.topic) ? { ...planned, topic: deployed.get(planned.path)?.topic ?? "" } : planned;
      const drains = (readers.get(meant.deadLetter?.topic ?? "") ?? []).filter((each) => deliveryOf(each) === "pull");
      const drain = drains.find(({ filter }) => !filter) ?? drains[0];
      const [depthAlert] = thresholds(drain, "depth");
      const forgottenAfter = thresholds(drain, "age").find(({ policy }) => policy === depthAlert?.policy)?.above;
      const { isolateReplays, filter: rowFilter } = splitFilter(planned);
      return {
        hasQueue: topics.has(meant.deadLetter?.topic ?? ""),
        meant,
        movingTo: successorOf(meant.path)?.name,
        isolateReplays,
        rowFilter,
        drain,
        operators: holders(drain?.path, ROLES.view).filter((each) =>
          holders(meant.topic, ROLES.publish).includes(each),
        ),
        depthAlert,
        forgottenAfter,
        ageAlert: thresholds(meant, "age")[0],
      };
    });
}

/** Who is meant to hold a role. A member that is an Output is known only by its stand-in, in what was deployed. */
function holdersIn(
  planned: readonly Topology[],
  deployed: Topology,
): (path: string | undefined, role: string) => string[] {
  const index = (grants: Topology["grants"]) => groupBy(grants, ({ resource, role }) => `${resource} ${role}`);
  const [meant, found] = [index(planned.flatMap(({ grants }) => grants)), index(deployed.grants)];
  return (path, role) => {
    const grants = meant.get(`${path} ${role}`) ?? [];
    const known = grants.some(({ member }) => isUnknown(member)) ? (found.get(`${path} ${role}`) ?? []) : grants;
    return known.map(({ member }) => member);
  };
}
