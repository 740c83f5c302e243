import { shortName, subscriptionPath } from "../../../model/paths";
import type { StoredKeys } from "../../../model/rules/support/facts";
import type { Subscription } from "../../../model/topology";
import { readBacklog, readBacklogs, type Connection } from "../../google";
import { LiveProject } from "../../project";
import { storedKeysOf } from "../../store/blocked";
import type { ServiceStore } from "../../store/service-store";
import { findQueue, isDrain, type QueueOptions } from "../queue";

export interface QueueStatus {
  readonly drain: string;
  readonly sources: readonly string[];
  /** The rest is absent if Monitoring has no recent point, which does not mean that the drain is empty. */
  readonly depth?: number;
  /** As of now, if nobody has taken the message since. Absent for an empty drain, or if Monitoring gave no age. */
  readonly oldestAgeSeconds?: number;
  /** Until Google deletes the oldest message. */
  readonly secondsToExpiry?: number;
  readonly sampledAt?: Date;
  readonly staleSeconds?: number;
}

export interface Status {
  /** The one nearest to losing a message first. */
  readonly queues: readonly QueueStatus[];
  /** Dead-letter topics that have no subscription in this project, or only detached ones. */
  readonly undrained: readonly string[];
  /** With a store: the subscriptions that have keys or events waiting there, or a rewind under way. */
  readonly stored?: readonly (StoredKeys & { readonly subscription: string })[];
}

export interface StatusOptions extends Partial<QueueOptions> {
  readonly store?: ServiceStore;
}

/** One queue, or all of the project's. It pulls nothing. */
export async function status(connection: Connection, options: StatusOptions = {}): Promise<Status> {
  const { name, store, live = new LiveProject(connection) } = options;
  const all = name === undefined ? await live.subscriptions() : [];
  const drains: Subscription[] = [];
  for (const subscription of all) if (await isDrain(live, subscription)) drains.push(subscription);
  const named = name === undefined ? undefined : await findQueue(connection, { ...options, name, live });
  if (named) drains.push(named.drain);
  const backlogs = named ? undefined : await readBacklogs(connection);

  async function describe(drain: Subscription): Promise<QueueStatus> {
    const id = drain.path.replace(subscriptionPath(connection.project, ""), "");
    const sources = (named?.sources ?? (await live.sourcesOf(drain.topic)) ?? []).map((source) => source.name);
    const backlog = backlogs ? backlogs.get(id) : await readBacklog(connection, drain.path);
    if (!backlog) return { drain: id, sources };
    const { depth, sampledAt } = backlog;
    const staleSeconds = Math.max(0, Math.round((Date.now() - sampledAt.getTime()) / 1000));
    const sampled = { drain: id, sources, depth, sampledAt, staleSeconds };
    if (depth === 0 || backlog.oldestAgeSeconds === undefined) return sampled;
    const oldestAgeSeconds = backlog.oldestAgeSeconds + staleSeconds;
    return { ...sampled, oldestAgeSeconds, secondsToExpiry: Math.max(0, drain.retention - oldestAgeSeconds) };
  }

  const urgency = ({ secondsToExpiry = Number.MAX_SAFE_INTEGER }: QueueStatus): number => secondsToExpiry;
  const queues = (await Promise.all(drains.map(describe))).sort((a, b) => urgency(a) - urgency(b));
  const drained = new Set(all.filter(({ detached }) => !detached).map(({ topic }) => topic));
  const targets = new Set(all.flatMap((each) => each.deadLetter?.topic ?? []));
  const consumed = named ? (named.named ? [named.named] : named.sources) : all.filter((each) => !drains.includes(each));
  const stored = store && (await storedKeysOf(store, consumed));
  return {
    queues,
    undrained: [...targets].filter((topic) => !drained.has(topic)),
    ...(stored && { stored: [...stored].map(([path, keys]) => ({ subscription: shortName(path), ...keys })) }),
  };
}
