// What a rule may ask beyond the topics and subscriptions that it judges.
import type { Series } from "../../alerts/selectors";
import { AlertIndex, type Watcher } from "../../alerts/watchers";
import { groupBy } from "../../group-by";
import { isProjectPath, projectOf } from "../../paths";
import { isAgentOf, isProjectNumber, numberIn, projectIdsIn } from "../../projects";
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
export const NOT_KNOWN_YET = "An ID that this depends on is not known until the first deployment.";
export const NOT_MANAGED = "A topic that this depends on is not managed here.";

export interface Facts {
  /** The paths of a topic's subscriptions, in any project. Status 404 says that there is no such topic. */
  subscriptionsOf(topic: string): Answer<readonly string[]>;
  subscription(path: string): Answer<Subscription>;
  grantsOn(resource: string): Answer<readonly Grant[]>;
  /** The IDs of a schema's revisions, the newest first. */
  revisionsOf(schema: string): Answer<readonly string[]>;
  /** Pub/Sub's service agent of a project, as a member. */
  agent(project: string): Answer<string>;
  /** Where the project's number may not be known, so that the agent's address cannot simply be compared. */
  isAgent?(member: string, project: string): boolean;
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
  return isUnseen(inherited) && isProjectPath(project) ? [project, inherited] : [resource, refusal];
}

/** Stand for the targets of grants that could be any topic or subscription, and any project. */
const ANY_RESOURCE = "any resource";
const ANY_PROJECT = "any project";

/** The facts that a program or a plan holds. A resource that it refers to and does not manage is unseen, not missing. */
export function factsIn(topology: Topology): Facts {
  const { topics, subscriptions, grants, emptyGrants = [], alertPolicies, channels, others } = topology;
  const managed = byPath<Resource>([...topics, ...subscriptions]);
  const readers = groupBy(subscriptions, ({ topic }) => topic);
  const alerts = new AlertIndex(alertPolicies, channels);
  const ids = projectIdsIn(others);
  const grantsByTarget = groupBy([...grants, ...emptyGrants], ({ resource }) => {
    if (!isProjectPath(resource)) return isUnknown(resource) && !managed.has(resource) ? ANY_RESOURCE : resource;
    return isUnknown(resource) || isProjectNumber(projectOf(resource)) ? ANY_PROJECT : resource;
  });
  const on = (target: string): Grant[] => grantsByTarget.get(target) ?? [];
  const elsewhere = (path: string): Unseen =>
    new Unseen(isUnknown(path) ? NOT_KNOWN_YET : NOT_MANAGED, AFTER_DEPLOYING);
  return {
    subscriptionsOf: (topic) =>
      managed.has(topic) ? (readers.get(topic) ?? []).map(({ path }) => path) : elsewhere(topic),
    subscription: elsewhere,
    grantsOn(resource) {
      if (isProjectPath(resource)) return [...on(resource), ...on(ANY_PROJECT)];
      const isSettled = managed.has(resource) || on(resource).some(({ member }) => isServiceAgent(member));
      return isSettled ? [...on(resource), ...on(ANY_RESOURCE)] : elsewhere(resource);
    },
    revisionsOf: () => [],
    agent: (project) => serviceAgent(isProjectNumber(project) ? project : (numberIn(ids, project) ?? "PROJECT_NUMBER")),
    isAgent: (member, project) => isAgentOf(member, project, ids),
    alertsFor: () => [alerts],
  };
}
