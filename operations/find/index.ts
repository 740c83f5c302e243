// Tells what has become of a key's events, or of one event.
import { keyIdOf, rewindIdOf } from "../../client/stores/keys";
import { messageOf } from "../../text/errors";
import type { ReadOptions } from "../dlq/options";
import { inParallel } from "../dlq/parallel";
import { findQueue, findSubscription, type Queue } from "../dlq/queue";
import { readIdle, type Connection } from "../google";
import { LiveProject } from "../project";
import { byIdentity, requireIdentity, type ServiceStore } from "../store/service-store";
import { findInBucket, findOnDrain } from "./in-queue";
import { findInStore, lineOf } from "./in-store";
import type { Findings, Sighting, Wanted } from "./sighting";
import { timelineOf } from "./timeline";

export interface FindOptions extends ReadOptions {
  /** Default: all of the project's. */
  readonly subscription?: string;
  readonly store?: ServiceStore;
}

export interface Story {
  /** By subscription, and then in the key's order. */
  readonly events: readonly Sighting[];
  /** Each place in which it could not look, and why. */
  readonly unread: readonly string[];
  readonly notes: readonly string[];
}

const QUEUES_AT_ONCE = 16;
const NO_STORE = "It cannot see what was handled, what waits behind a dead letter, or the outbox, without --store.";

/** The saved events of a key, in their order. It reads only the store. */
export async function savedEventsOf(
  connection: Connection,
  store: ServiceStore,
  name: string,
  key: string,
): Promise<Sighting[]> {
  const identity = requireIdentity(await findSubscription(new LiveProject(connection), name));
  const [stored] = await store.keys([keyIdOf(identity, key)]);
  return stored ? (await lineOf(store, stored, name)).filter(({ blocksKey }) => !blocksKey) : [];
}

/** It changes nothing, though it takes the lease of each drain that it reads. */
export async function find(connection: Connection, wanted: Wanted, options: FindOptions = {}): Promise<Story> {
  const { store, subscription: name } = options;
  const live = new LiveProject(connection);
  const subscriptions = name === undefined ? await live.subscriptions() : [await findSubscription(live, name)];
  const sightings: Sighting[] = [];
  const unread = store ? [] : [NO_STORE];
  const gather = async <T>(place: string, search: Promise<T & Partial<Findings>>): Promise<T | undefined> => {
    try {
      const found = await search;
      sightings.push(...(found.sightings ?? []));
      unread.push(...(found.unread ?? []));
      return found;
    } catch (error) {
      options.signal?.throwIfAborted();
      unread.push(`${place}: ${messageOf(error)}`);
      return undefined;
    }
  };

  if (store) await gather("The store", findInStore(store, subscriptions, wanted));
  const blocked = new Set(sightings.filter(({ blocksKey }) => blocksKey).map(({ on }) => on));
  // Reading a drain takes its quiet period. Among many, those that Monitoring has shown empty for a while are passed by.
  const idle = name === undefined ? await readIdle(connection).catch(() => undefined) : undefined;
  const topics = new Set(subscriptions.flatMap(({ deadLetter }) => deadLetter?.topic ?? []));
  let passedBy = 0;
  await inParallel(topics, QUEUES_AT_ONCE, async (topic) => {
    const queue = await gather<Queue>(topic, findQueue(connection, { name: name ?? topic, live }));
    if (!queue) return;
    const isPassedBy =
      topics.size > QUEUES_AT_ONCE &&
      idle?.has(queue.drain.name) &&
      !queue.sources.some((each) => blocked.has(each.name));
    if (isPassedBy) passedBy++;
    else await gather(queue.drain.name, findOnDrain(queue, wanted, options));
    await gather(`The bucket of ${queue.drain.name}`, findInBucket(queue, wanted, options));
  });

  const events = timelineOf(
    sightings.filter(({ eventId }) => wanted.eventId === undefined || eventId === wanted.eventId),
  );
  for (const { eventId, on } of events.filter(({ blocksKey, id }) => blocksKey && !id)) {
    const fix = "A reader may hold it, so try again in a minute. If it is gone for good, publish the event again.";
    unread.push(`${eventId} blocks its key on ${on}, and its dead letter was not found. ${fix}`);
  }
  if (passedBy > 0)
    unread.push(`It did not read ${passedBy} drain(s) that were empty a few minutes ago; --subscription reads one.`);
  const notes: string[] = [];
  for (const [identity, { name: paused }] of byIdentity(
    subscriptions.filter((each) => events.some(({ on }) => on === each.name)),
  )) {
    if (await store?.readPlan(rewindIdOf(identity)))
      notes.push(`A rewind has paused the consumers of ${paused}. If that command has died, run it again.`);
  }
  return { events, unread, notes };
}
