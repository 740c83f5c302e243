import type { Series } from "../alerts/selectors";
import { AlertIndex, type Watcher } from "../alerts/watchers";
import { groupBy } from "../group-by";
import {
  byPath,
  byQueue,
  isServiceAgent,
  serviceAgent,
  type Grant,
  type Resource,
  type Subscription,
  type Topic,
  type Topology,
} from "../topology";
import { isUnknown, isUnseen, Unseen, type Answer } from "../unknown";

export const AFTER_DEPLOYING = "Run `reliable-pubsub audit` after the deployment.";

/** What a rule may ask beyond the topics and subscriptions that it judges. */
export interface Facts {
  /** The paths of a topic's subscriptions, in any project. Status 404 says that there is no such topic. */
  subscriptionsOf(topic: string): Answer<readonly string[]>;
  subscription(path: string): Answer<Subscription>;
  grantsOn(resource: string): Answer<readonly Grant[]>;
  /** The IDs of a schema's revisions, the newest first. */
  revisionsOf(schema: string): Answer<readonly string[]>;
  agent(): Answer<string>;
  /** One for each project whose policies can watch this one. */
  alertsFor(project: string): Answer<AlertIndex>[];
}

export interface Context {
  readonly facts: Facts;
  /** By path. */
  readonly topics: ReadonlyMap<string, Topic>;
  /** By path. */
  readonly subscriptions: ReadonlyMap<string, Subscription>;
  /** By the path of the topic that they read. */
  readonly readers: ReadonlyMap<string, readonly Subscription[]>;
  /** By the path of the dead-letter topic that they forward to. */
  readonly sources: ReadonlyMap<string, readonly Subscription[]>;
  /** Those of which it is not known what they receive. */
  readonly undecided: readonly Subscription[];
}

export function contextOf(
  { topics, subscriptions }: Pick<Topology, "topics" | "subscriptions">,
  facts: Facts,
): Context {
  return {
    facts,
    topics: byPath(topics),
    subscriptions: byPath(subscriptions),
    readers: groupBy(
      subscriptions.filter(({ detached }) => !detached),
      ({ topic }) => topic,
    ),
    sources: byQueue(subscriptions),
    undecided: subscriptions.filter(({ unknown }) => unknown.topic ?? unknown.filter),
  };
}

export function watchersOf(series: Series, facts: Facts): Answer<Watcher>[] {
  const indexes = facts.alertsFor(series["resource.labels.project_id"]!);
  return indexes.flatMap((index): Answer<Watcher>[] => (isUnseen(index) ? [index] : index.watchers(series)));
}

/** The answers that a program or a plan holds. What it refers to and does not manage is unseen, not missing. */
export function factsIn({ topics, subscriptions, grants, alertPolicies, channels }: Topology): Facts {
  const managed = byPath<Resource>([...topics, ...subscriptions]);
  const readers = groupBy(subscriptions, ({ topic }) => topic);
  const alerts = new AlertIndex(alertPolicies, channels);
  // Without the project's number, any Pub/Sub agent is taken for this project's.
  const agent = serviceAgent("PROJECT_NUMBER");
  const granted = groupBy(
    grants.map((grant) => (isServiceAgent(grant.member) ? { ...grant, member: agent } : grant)),
    ({ resource }) => (isUnknown(resource) && !managed.has(resource) ? "" : resource),
  );
  const elsewhere = (path: string): Unseen =>
    new Unseen(isUnknown(path) ? "Which one it is, is not known yet." : "It is not managed here.", AFTER_DEPLOYING);
  return {
    subscriptionsOf: (topic) =>
      managed.has(topic) ? (readers.get(topic) ?? []).map(({ path }) => path) : elsewhere(topic),
    subscription: elsewhere,
    grantsOn(resource) {
      const own = granted.get(resource) ?? [];
      if (/^projects\/[^/]*$/.test(resource)) return own;
      const isSettled = managed.has(resource) || own.some(({ member }) => member === agent);
      return isSettled ? [...own, ...(granted.get("") ?? [])] : elsewhere(resource);
    },
    revisionsOf: () => [],
    agent: () => agent,
    alertsFor: () => [alerts],
  };
}
