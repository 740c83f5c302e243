// Each row's `deadLetter` keys: the queue that it has, or a new one under names that are free.
import { formatDuration } from "../../text/duration";
import { groupBy } from "../../model/group-by";
import { freeName, shortName } from "../../model/paths";
import { byQueue, queueOf, type Subscription, type Topic } from "../../model/topology";
import { DEFAULTS, LIMITS } from "../../table/defaults";
import { compact, type TableKeys } from "./rows";

export interface Existing {
  readonly topics: readonly Topic[];
  readonly subscriptions: readonly Subscription[];
}

/** The subscription with a drain's usual name, or else the one that keeps messages longest. */
export function chooseDrain(candidates: readonly Subscription[]): Subscription | undefined {
  const usual = candidates.find(({ name, topic }) => name === `${shortName(topic)}-sub`);
  return usual ?? candidates.toSorted((a, b) => b.retention - a.retention)[0];
}

/** `drains` are by their topic's path. The result is by the row's path. */
export function deadLetterKeys(
  rows: readonly Subscription[],
  drains: ReadonlyMap<string, Subscription>,
  subscribersOf: (path: string) => readonly string[],
  existing: Existing,
): Map<string, TableKeys> {
  const sources = byQueue(rows);
  const topics = new Set([...existing.topics.map(({ path }) => path), ...sources.keys()].map(shortName));
  const subscriptions = new Set(existing.subscriptions.map(({ name }) => name));
  const claim = (taken: Set<string>, wanted: string): string => {
    const name = freeName(wanted, (each) => taken.has(each));
    taken.add(name);
    return name;
  };
  const keptByTopic = new Map(existing.topics.map(({ path, retention = 0 }) => [path, retention]));
  const keys = new Map<string, TableKeys>();

  for (const [path, sharing] of sources) {
    const topic = shortName(path);
    const drain = drains.get(path);
    // The drain's retention is the longest of its own, its topic's and its sources', so that it loses nothing.
    const retention =
      drain && Math.max(drain.retention, keptByTopic.get(path) ?? 0, ...sharing.map((source) => source.retention));
    const queue = {
      topic,
      drain: drain?.name ?? claim(subscriptions, `${topic}-sub`),
      retention: retention && retention !== DEFAULTS.drainRetention && formatDuration(Math.ceil(retention)),
      subscribers: drain && subscribersOf(drain.path),
    };
    for (const { path: row, deadLetter } of sharing)
      keys.set(row, compact({ maxAttempts: deadLetter?.maxAttempts, ...queue }));
  }

  const withoutQueue = rows.filter((row) => !queueOf(row));
  // If a queue for each row would pass a project's limit, the rows of one topic share theirs.
  const isCrowded = Math.max(topics.size, subscriptions.size) + withoutQueue.length > LIMITS.resources;
  for (const [owner, sharing] of groupBy(withoutQueue, ({ topic, path }) => (isCrowded ? topic : path))) {
    const usual = `${shortName(owner).replace(/-sub$/, "")}-dlq`;
    const topic = claim(topics, usual);
    const drain = claim(subscriptions, `${topic}-sub`);
    const names = { topic: (isCrowded || topic !== usual) && topic, drain: drain !== `${topic}-sub` && drain };
    for (const { path, deadLetter } of sharing)
      keys.set(path, compact({ maxAttempts: deadLetter?.maxAttempts, ...names }));
  }
  return keys;
}
