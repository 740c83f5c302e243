// What a rule may ask beyond the topics and subscriptions that it judges.
import type { Series } from "../../alerts/selectors";
import { AlertIndex, type Watcher } from "../../alerts/watchers";
import { groupBy } from "../../group-by";
import { isProjectPath, projectOf } from "../../paths";
import {
  byPath,
  isServiceAgent,
  serviceAgent,
  type Grant,
  type Resource,
  type Subscription,
  type Topology,
} from "../../topology";
import { isUnknown, isUnseen, Unseen, type Answer } from "../../unknown";

export const AFTER_DEPLOYING = "Run `reliable-pubsub audit` after the deployment.";

export interface Facts {
  /** The paths of a topic's subscriptions, in any project. Status 404 says that there is no such topic. */
  subscriptionsOf(topic: string): Answer<readonly string[]>;
  subscription(path: string): Answer<Subscription>;
  grantsOn(resource: string): Answer<readonly Grant[]>;
  /** The IDs of a schema's revisions, the newest first. */
  revisionsOf(schema: string): Answer<readonly string[]>;
  /** Pub/Sub's service agent, as a member. */
  agent(): Answer<string>;
  /** One index for each project whose alert policies can watch `project`. */
  alertsFor(project: string): Answer<AlertIndex>[];
  /** Only a live project has messages. */
  readonly traffic?: Traffic;
}

export interface Traffic {
  readonly project: string;
  /** By the subscription's name. */
  backlogs(): Answer<ReadonlyMap<string, { readonly depth: number; readonly oldestAgeSeconds?: number }>>;
  /** The names of the subscriptions on which a consumer has acked lately. */
  ackedWithin(seconds: number): Answer<ReadonlySet<string>>;
  /** With `--store`: what waits there, by the subscription's path. */
  readonly stored?: ReadonlyMap<string, StoredKeys>;
}

/** What waits in a consumer's store. */
export interface StoredKeys {
  /** Keys that need a person. */
  readonly blockedKeys: number;
  readonly savedEvents: number;
  readonly oldest?: { readonly key: string; readonly eventId: string; readonly since: Date };
  /** Its consumers are paused. */
  readonly isRewinding: boolean;
}

export function watchersOf(series: Series, facts: Facts): Answer<Watcher>[] {
  const indexes = facts.alertsFor(series["resource.labels.project_id"]);
  return indexes.flatMap((index): Answer<Watcher>[] => (isUnseen(index) ? [index] : index.watchers(series)));
}

/** Where to report unreadable grants. If no policy can be read, one finding on the project says as much as thousands. */
export function unreadableGrants(resource: string, refusal: Unseen, facts: Facts): [resource: string, why: Unseen] {
  const project = `projects/${projectOf(resource)}`;
  const inherited = facts.grantsOn(project);
  return isUnseen(inherited) ? [project, inherited] : [resource, refusal];
}

/** Stands for every target of a grant that is not known yet. */
const ANY_TARGET = "";

/** The facts that a program or a plan holds. A resource that it refers to and does not manage is unseen, not missing. */
export function factsIn({ topics, subscriptions, grants, alertPolicies, channels }: Topology): Facts {
  const managed = byPath<Resource>([...topics, ...subscriptions]);
  const readers = groupBy(subscriptions, ({ topic }) => topic);
  const alerts = new AlertIndex(alertPolicies, channels);
  // Without the project's number, any Pub/Sub agent is taken for this project's.
  const agent = serviceAgent("PROJECT_NUMBER");
  const grantsByTarget = groupBy(
    grants.map((grant) => (isServiceAgent(grant.member) ? { ...grant, member: agent } : grant)),
    ({ resource }) => (isUnknown(resource) && !managed.has(resource) ? ANY_TARGET : resource),
  );
  const elsewhere = (path: string): Unseen =>
    new Unseen(isUnknown(path) ? "Which one it is, is not known yet." : "It is not managed here.", AFTER_DEPLOYING);
  return {
    subscriptionsOf: (topic) =>
      managed.has(topic) ? (readers.get(topic) ?? []).map(({ path }) => path) : elsewhere(topic),
    subscription: elsewhere,
    grantsOn(resource) {
      const own = grantsByTarget.get(resource) ?? [];
      if (isProjectPath(resource)) return own;
      const isSettled = managed.has(resource) || own.some(({ member }) => member === agent);
      return isSettled ? [...own, ...(grantsByTarget.get(ANY_TARGET) ?? [])] : elsewhere(resource);
    },
    revisionsOf: () => [],
    agent: () => agent,
    alertsFor: () => [alerts],
  };
}
