// A rewind's work in the store. Each event that must run again gets a place at the head of its key's line, in the order
// in which it was first handled. The key then waits until Google has delivered them all, in whatever order they come.
import { EVENT_ID, eventIdOf } from "../../../client/attributes";
import { positionAt, REWOUND, unlessFree } from "../../../client/processing/strict-order";
import { ifBlockedBy, isAwaited, keyedRecord, type Change, type Found } from "../../../client/stores/keys";
import { END_OF_TIME, withoutProject } from "../../../client/stores/store";
import { groupBy } from "../../../model/group-by";
import { CompactMap } from "../../dlq/disk/compact-map";
import { inParallel } from "../../dlq/parallel";
import { changeKey, type OrderedRecord, type ServiceStore } from "../../store/service-store";
import type { SetAside } from "./set-aside";

/** When the handling that must be redone began and ended. */
export interface Span {
  readonly since: Date;
  readonly until?: Date;
}

/** What the store knows of a span. */
export interface Survey {
  /** Whether the subscription has any record, in the span or not. */
  hasRecords: boolean;
  events: number;
  /** Some of those, in the order in which they were handled, so that an operator can reverse what they wrote. */
  listed: Pick<OrderedRecord, "eventId" | "key" | "order">[];
  /** Of those, how many have a record of 0.2.0 or before, which has no key and no publish time. */
  withoutKey: number;
  /** In milliseconds since 1970. */
  oldestPublished: number;
  /** The shortest life of a record. */
  retentionMs: number;
  /** How many keys have, or may have, an event in the span and another that was handled after it. */
  overtakenKeys: number;
  overtakenExample?: string;
}

const KEYS_AT_ONCE = 8;
const MOST_LISTED = 100_000;
/** Stands for the keys of all the records that have none. */
const ANY_KEY = "\0";

const namesOf = (identity: string): string[] => [identity, withoutProject(identity)];

export async function survey(
  store: ServiceStore,
  identity: string,
  { since, until = END_OF_TIME }: Span,
): Promise<Survey> {
  const found: Survey = {
    hasRecords: false,
    events: 0,
    listed: [],
    withoutKey: 0,
    oldestPublished: Infinity,
    retentionMs: Infinity,
    overtakenKeys: 0,
  };
  const keys = new CompactMap(["within", "after"]);
  for await (const page of store.recordsOf(namesOf(identity))) {
    for (const { eventId, order, ending, key = ANY_KEY, publishedAt, processedAt, expiresAt } of page) {
      found.hasRecords = true;
      if (ending !== "handled") continue;
      found.retentionMs = Math.min(found.retentionMs, +expiresAt - +processedAt);
      if (processedAt < since) continue;
      if (key && until !== END_OF_TIME) {
        const row = keys.add(key);
        keys.set(row, processedAt < until ? "within" : "after", 1);
        if (key !== ANY_KEY && keys.get(row, "within") && keys.get(row, "after")) found.overtakenExample ??= key;
      }
      if (processedAt >= until) continue;
      if (found.events++ < MOST_LISTED) found.listed.push({ eventId, order, key: key === ANY_KEY ? undefined : key });
      if (publishedAt) found.oldestPublished = Math.min(found.oldestPublished, +publishedAt);
      else found.withoutKey++;
    }
  }
  for (let row = 0; row < keys.size; row++) {
    if (keys.get(row, "after") && (keys.get(row, "within") || found.withoutKey)) found.overtakenKeys++;
  }
  found.listed.sort((a, b) => Number(a.order - b.order));
  return found;
}

/** It can be repeated. `startedAt` puts its events ahead of those that an earlier rewind has still to run. */
export async function keepPlaces(
  store: ServiceStore,
  identity: string,
  { since, until = END_OF_TIME, startedAt }: Span & { readonly startedAt: Date },
  onProgress: (done: number) => void,
): Promise<void> {
  const prefix = REWOUND + String(+END_OF_TIME - +startedAt);
  let done = 0;
  for await (const page of store.recordsOf(namesOf(identity))) {
    const due = page.filter(
      ({ ending, processedAt }) => ending === "handled" && processedAt >= since && processedAt < until,
    );
    await inParallel(groupBy(due, ({ key, id }) => key || id).values(), KEYS_AT_ONCE, async (records) => {
      for (const record of records) {
        const { id, eventId, key, fingerprint } = record;
        const position = `${prefix}.${String(record.order).padStart(18, "0")}`;
        await changeKey(store, { ...keyedRecord(identity, eventId, key), id, fingerprint }, (found) =>
          placeFor(found, record, position),
        );
        onProgress(++done);
      }
    });
  }
}

function placeFor(
  { state, saved, isPaused }: Found,
  { eventId, key = "", publishedAt }: OrderedRecord,
  position: string,
): Change {
  if (!isPaused) throw new Error("another command has finished or undone this rewind meanwhile");
  if (!publishedAt) return { record: null };
  if (saved?.position.startsWith(REWOUND)) return {};
  const line = state ?? {
    key,
    eventId,
    since: 0,
    position: positionAt(0),
    parts: 0,
    released: true,
    waiting: 0,
    joined: 0,
  };
  const attributes = { [EVENT_ID]: eventId };
  const message = {
    id: "",
    data: Buffer.alloc(0),
    attributes,
    orderingKey: key || undefined,
    publishTime: publishedAt,
    deliveryAttempt: 0,
  };
  return {
    leave: Boolean(saved),
    join: { position, message },
    state: {
      ...line,
      since: line.released ? Date.now() : line.since,
      waiting: line.waiting + (saved ? 0 : 1),
      awaited: (line.awaited ?? 0) + 1,
      attempts: undefined,
    },
  };
}

/** Gives a record to each event that was set aside without one, so that the seek does not run it. */
export async function recordSetAside(
  store: ServiceStore,
  identity: string,
  events: readonly SetAside[],
): Promise<void> {
  for (const { eventId, key, publishedAt, isSplit } of events) {
    await changeKey(
      store,
      { ...keyedRecord(identity, eventId, key), publishedAt },
      ({ recorded, saved, state }): Change => {
        const isWaitedFor = saved ?? ifBlockedBy(state, eventId);
        return recorded || isWaitedFor ? {} : { record: isSplit ? "split" : "skipped" };
      },
    );
  }
}

/** Gives up the places of the events that have not run again yet, and returns their number. Their records stand. */
export async function giveUpPlaces(store: ServiceStore, identity: string): Promise<number> {
  let count = 0;
  await inParallel(await store.client.blockedKeys(identity), KEYS_AT_ONCE, async ({ key, eventId }) => {
    for (const message of await store.savedOf(keyedRecord(identity, eventId, key).keyId)) {
      const record = keyedRecord(identity, message.recordAs ?? eventIdOf(message), key);
      const { leave } = await changeKey(store, record, ({ state, saved, recorded }): Change => {
        if (!state || !saved?.position.startsWith(REWOUND) || !(recorded || isAwaited(saved.message))) return {};
        const awaited = (state.awaited ?? 0) - Number(isAwaited(saved.message));
        return { leave: true, state: unlessFree({ ...state, waiting: state.waiting - 1, awaited }) };
      });
      if (leave) count++;
    }
  });
  return count;
}
