import { setTimeout as sleep } from "node:timers/promises";
import type { IncomingMessage } from "../../client/attributes";
import type { OutboxTable } from "../../client/outbox/table";
import type { Change, Found, KeyedRecord, KeyState, KeyStore } from "../../client/stores/keys";
import { BusyError, type StoredRecord } from "../../client/stores/store";
import { formerly } from "../../model/moves";
import { projectOf, subscriptionPath } from "../../model/paths";
import type { Subscription } from "../../model/topology";

export interface OrderedRecord extends StoredRecord {
  /** When it was written, in microseconds by the database's own clock. */
  readonly order: bigint;
}

export interface StoredKey {
  readonly keyId: string;
  readonly subscription: string;
  readonly state: KeyState;
}

/** A service's store, as the commands see it. They change events and keys only through `client`, under its locks. */
export interface ServiceStore {
  /** Its URL, without a password. */
  readonly address: string;
  readonly client: KeyStore<unknown>;
  /** Undefined if it has none. */
  outbox(): Promise<OutboxTable | undefined>;
  /** All the records of these subscriptions, a page at a time and in no order. */
  recordsOf(names: readonly string[]): AsyncIterable<OrderedRecord[]>;
  /** By an index. */
  recordsOfKey(key: string, limit: number): Promise<OrderedRecord[]>;
  recordsById(ids: readonly string[]): Promise<OrderedRecord[]>;
  keys(keyIds: readonly string[]): Promise<StoredKey[]>;
  /** The keys that have a saved copy of one of these events. */
  keysSaving(events: readonly KeyedRecord[]): Promise<StoredKey[]>;
  /** A key's saved events in their order, without bodies. */
  savedOf(keyId: string, limit?: number): Promise<IncomingMessage[]>;
  /** A rewind's plan, as JSON. Plans are kept among the keys, where every handler's transaction looks anyway. */
  readPlan(id: string): Promise<string | undefined>;
  /** Undefined deletes it. */
  writePlan(id: string, json: string | undefined): Promise<void>;
  /** Resolves once every handler has ended that began before the last `writePlan`. */
  awaitHandlers(onWait: () => void): Promise<void>;
  close(): Promise<void>;
}

/** The name under which a subscription's records are kept. Undefined where no label can hold that. */
export function identityOf(subscription: Subscription): string | undefined {
  const [first] = formerly(subscription);
  return first ? first.name && subscriptionPath(projectOf(subscription.path), first.name) : subscription.path;
}

export function requireIdentity(subscription: Subscription): string {
  const identity = identityOf(subscription);
  if (identity) return identity;
  throw new Error(`${subscription.name} has moved from a name that no label can hold, so its records cannot be found`);
}

/** The two subscriptions of a move have one identity, for which the newer stands. */
export function byIdentity(subscriptions: readonly Subscription[]): Map<string, Subscription> {
  const oldestFirst = subscriptions.toSorted((a, b) => formerly(a).length - formerly(b).length);
  return new Map(oldestFirst.map((each) => [identityOf(each) ?? each.path, each]));
}

/** Whether the store has any key or record of an identity. One that has none is most likely the wrong one. */
export async function knowsOf(store: ServiceStore, identity: string): Promise<boolean> {
  if ((await store.client.keyIds(identity, { released: false, limit: 1 })).length > 0) return true;
  for await (const page of store.recordsOf([identity])) if (page.length > 0) return true;
  return false;
}

const BUSY = { tries: 600, ms: 100 };

/** `updateKey`, which waits up to a minute for a handler that has the key. */
export async function changeKey<C extends Change>(
  { client }: ServiceStore,
  record: KeyedRecord,
  decide: (found: Found) => C,
): Promise<C> {
  for (let tries = 1; ; tries++) {
    try {
      return await client.updateKey(record, decide);
    } catch (error) {
      if (!(error instanceof BusyError)) throw error;
      if (tries === BUSY.tries)
        throw new Error(`a consumer keeps the key of ${record.eventId} locked; try again`, { cause: error });
      await sleep(BUSY.ms);
    }
  }
}
