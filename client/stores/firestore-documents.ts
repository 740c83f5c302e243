// The stored layout on Firestore.
import type { Snapshot } from "./firestore-transaction";
import { dueOf, type KeyState } from "./keys";
import { RECORD_FORMAT, type Ending, type EventRecord, type StoredRecord } from "./store";

interface Timestamp {
  toDate(): Date;
}

export interface RecordFields {
  readonly subscription: string;
  readonly eventId: string;
  readonly processedAt: Timestamp;
  readonly expiresAt: Timestamp;
  readonly fingerprint?: string;
  /** Absent for "handled". */
  readonly ending?: Ending;
  readonly key?: string;
  /** The start of the ID, a space and the publish time. An index on the time alone would limit the rate of writes. */
  readonly published?: string;
}

export interface SavedFields {
  readonly position: string;
  readonly envelope: string;
  readonly pieces: number;
  readonly bytes?: number;
  readonly fingerprint?: string;
}

/** A key with `due` has neither `true` nor `false` in `released`, so the query for each leaves it out. */
export interface KeyFields {
  readonly subscription: string;
  readonly state: Omit<KeyState, "released"> & { readonly released: boolean | "due" };
  readonly due?: string;
}

export function recordFields(record: EventRecord, ending: Ending, retentionMs: number): object {
  const { id, subscription, eventId, fingerprint, key, publishedAt } = record;
  const published = publishedAt && `${id.slice(0, 4)} ${publishedAt.toISOString()}`;
  return {
    ...withoutUndefined({ format: RECORD_FORMAT, subscription, eventId, fingerprint, key, published }),
    ...(ending !== "handled" && { ending }),
    processedAt: new Date(),
    expiresAt: new Date(Date.now() + retentionMs),
  };
}

export function recordIn(document: Snapshot<RecordFields>): StoredRecord | undefined {
  const fields = document.data();
  if (!fields) return undefined;
  const { subscription, eventId, fingerprint, key, published, ending = "handled" } = fields;
  return {
    id: document.id,
    subscription,
    eventId,
    fingerprint,
    key,
    ending,
    publishedAt: published ? new Date(published.slice(published.indexOf(" ") + 1)) : undefined,
    processedAt: fields.processedAt.toDate(),
    expiresAt: fields.expiresAt.toDate(),
  };
}

/** One field has both, because a query on two would need an index that the user must create. */
export const dueField = (subscription: string, time: Date): string => `${subscription} ${time.toISOString()}`;

export function keyFields(subscription: string, state: KeyState): KeyFields {
  const due = dueOf(state);
  return due
    ? { subscription, state: { ...state, released: "due" }, due: dueField(subscription, due) }
    : { subscription, state };
}

export function stateIn(key: Snapshot<KeyFields>): KeyState | undefined {
  const state = key.data()?.state;
  return state && { ...state, released: state.released !== false };
}

/** Firestore refuses a field that is undefined, at any depth. */
export const withoutUndefined = (fields: object): object => JSON.parse(JSON.stringify(fields)) as object;
