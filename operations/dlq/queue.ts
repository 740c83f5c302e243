import { shortName, subscriptionPath, topicPath } from "../../model/paths";
import { deliveryOf, type Subscription } from "../../model/topology";
import { BUCKET_LABEL } from "../../table/expand/pubsub";
import { UsageError } from "../../text/errors";
import { nearest } from "../../text/suggest";
import { tolerate, type Connection } from "../google";
import { LiveProject } from "../project";

export interface QueueOptions {
  /** A subscription, its drain or its dead-letter topic, by short or full name. */
  readonly name: string;
  /** The subscription that holds the dead letters, where there are several or nothing marks it as a drain. */
  readonly drain?: string;
  /** Shares look-ups between calls. Default: a new one. */
  readonly live?: LiveProject;
}

/** What a name leads to: a drain, if there is one, and its sources. */
export interface Lookup {
  readonly live: LiveProject;
  readonly drain?: Subscription;
  /** The project's subscriptions that dead-letter to the drain. For a caller who may not list them, only `named`. */
  readonly sources: readonly Subscription[];
  /** Whether several subscriptions may dead-letter to the drain. */
  readonly isShared: boolean;
  /** Set if the name was a source's. Only its dead letters are then meant. */
  readonly named?: Subscription;
}

export interface Queue extends Lookup {
  readonly drain: Subscription;
}

export async function isDrain(live: LiveProject, { topic, labels }: Subscription): Promise<boolean> {
  return Boolean(labels[BUCKET_LABEL]) || Boolean((await live.sourcesOf(topic))?.length);
}

/** A subscription that must exist, by short or full name. */
export async function findSubscription(live: LiveProject, name: string): Promise<Subscription> {
  const { project } = live.connection;
  const found = await live.subscription(pathOf(name, project));
  if (found) return found;
  const names = (await live.subscriptions().catch(tolerate(403)))?.map((each) => each.name) ?? [];
  const near = nearest(shortName(name), names);
  const fix = near ? `did you mean ${near}?` : "use the name in the alert, or see `dlq status`";
  throw new UsageError(`there is no subscription ${name} in ${project}; ${fix}`);
}

function pathOf(name: string, project: string): string {
  return /^projects\/[^/]+\/subscriptions\/[^/]+$/.test(name) ? name : subscriptionPath(project, name);
}

/** Like {@link findQueue}, for commands that can do without a drain. */
export async function lookUp(connection: Connection, options: QueueOptions): Promise<Lookup> {
  const { live = new LiveProject(connection) } = options;
  const name = options.name.trim();
  const chosen = options.drain === undefined ? undefined : await findSubscription(live, options.drain);
  const lookupOf = async (topic: string, drain?: Subscription, named?: Subscription): Promise<Lookup> => {
    const listed = await live.sourcesOf(topic);
    return { live, drain, named, sources: listed ?? (named ? [named] : []), isShared: !listed || listed.length > 1 };
  };
  const byDeadLetterTopic = async (topic: string | undefined, named?: Subscription): Promise<Lookup> => {
    if (topic && chosen && chosen.topic !== topic)
      throw new UsageError(`--drain: ${chosen.name} is not a subscription of ${topic}`);
    const drain = chosen ?? (topic ? await drainOf(live, topic) : undefined);
    return lookupOf(drain?.topic ?? topic ?? "", drain, named);
  };

  const topic = name.includes("/") ? name : topicPath(connection.project, name);
  const isSubscription = await live.subscription(pathOf(name, connection.project)).catch(tolerate(400, 403));
  if (!isSubscription && (await isDeadLetterTopic(live, topic))) return byDeadLetterTopic(topic);
  const subscription = await findSubscription(live, name);
  if (chosen ? chosen.path === subscription.path : await isDrain(live, subscription))
    return lookupOf(subscription.topic, subscription);
  return byDeadLetterTopic(subscription.deadLetter?.topic, subscription);
}

/** A subscription is never taken for a drain on its name alone: pulling from it would take a service's messages. */
export async function findQueue(connection: Connection, options: QueueOptions): Promise<Queue> {
  const { drain, ...lookup } = await lookUp(connection, options);
  if (drain) return { ...lookup, drain };
  const topic = lookup.named ? lookup.named.deadLetter?.topic : options.name;
  throw new Error(
    topic
      ? `the dead-letter topic ${topic} is missing or has no subscription, so no dead letter is kept; run \`audit\``
      : `${options.name} has no dead-letter policy, and nothing that it can see in ${connection.project} dead-letters to its topic. ` +
          `If it does hold dead letters, add --drain ${options.name}`,
  );
}

/** A caller who may not list the project knows a dead-letter topic by its drain's label. */
async function isDeadLetterTopic(live: LiveProject, topic: string): Promise<boolean> {
  const sources = await live.sourcesOf(topic);
  if (sources) return sources.length > 0;
  return Boolean((await drainOf(live, topic).catch(tolerate(400, 403)))?.labels[BUCKET_LABEL]);
}

async function drainOf(live: LiveProject, topic: string): Promise<Subscription | undefined> {
  const names = (await live.subscriptionsOf(topic).catch(tolerate(404))) ?? [];
  const read = async (...refusals: number[]): Promise<Subscription[]> => {
    const found = await Promise.all(names.map((name) => live.subscription(name).catch(tolerate(...refusals))));
    return found.filter((each) => each !== undefined);
  };
  // Where one subscription is labelled as the drain, it does not matter that another cannot be read.
  const labelled = (await read(403)).filter(({ labels }) => labels[BUCKET_LABEL]);
  const all = labelled.length > 0 ? labelled : await read();
  const pulled = all.filter((each) => deliveryOf(each) === "pull");
  const candidates = [labelled, pulled].find(({ length }) => length > 0) ?? all;
  const [drain, second] = candidates;
  if (!second) return drain;
  const choices = all.map(({ name }) => name).join(", ");
  throw new UsageError(`${shortName(topic)} has several subscriptions (${choices}); choose one with --drain`);
}
