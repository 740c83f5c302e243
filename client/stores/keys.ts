// What a store keeps for `strictOrder`. The rules are in processing/strict-order.ts; a store only reads and writes.
import { hash } from "node:crypto";
import type { IncomingMessage } from "../attributes";
import type { AttemptLink, EventRecord, Store } from "./store";
import { recogniseAcrossCopies } from "../errors";

/** The version of the stored layout of keys and waiting events, and of how a key's ID is derived. */
export const KEY_FORMAT = 1;

/** Exists while a key is blocked by a dead letter, or has saved events. */
export interface KeyState {
  /** Empty for an event without a key, which is saved by itself. */
  readonly key: string;
  /** The `eventId` of the latest dead letter or, if there was none, of the first event that was saved. */
  readonly eventId: string;
  /** The ID of the message that was dead-lettered. Its replay has another. */
  readonly messageId?: string;
  /** When that event was dead-lettered or saved, in milliseconds since 1970. */
  readonly since: number;
  /** The dead letter's place in the key's order. */
  readonly position: string;
  /** How many parts of the dead letter's split have arrived. */
  readonly parts: number;
  /** False while a dead letter blocks the key. True while the saved events may run. */
  readonly released: boolean;
  /** How many events are saved. */
  readonly waiting: number;
  /** How many events have joined the end of the line. */
  readonly joined: number;
  readonly attempts?: SavedAttempts;
}

/** The attempts of a key's first saved event, which add up across crashes and replicas. */
export interface SavedAttempts {
  readonly eventId: string;
  readonly spent: number;
  /** No other replica tries the event before this time, in milliseconds since 1970. */
  readonly dueAt: number;
  /** The handler asked for that wait, with `RetryAfter`. No replica keeps the event in hand meanwhile. */
  readonly isDelayed?: boolean;
  /** Tells the replica that wrote this from the others. */
  readonly owner: string;
  /** Written before the handler starts, and removed after it ends. One that is left over means a crash. */
  readonly running?: "alone" | "with others";
}

/** What a store knows of an event and its key, while it holds the key's lock. */
export interface Found {
  readonly isDone: boolean;
  readonly state?: KeyState;
  /** Where the event is, if it is saved. */
  readonly saved?: { readonly position: string; readonly isFirst: boolean };
  /** That of the event's record or of its saved copy. */
  readonly fingerprint?: string;
}

/** What to write in the same transaction. */
export interface Change {
  /** Record the event as handled. */
  readonly record?: boolean;
  /** The key's new state, or null to delete it. */
  readonly state?: KeyState | null;
  /** Save the event, at a position that sorts bytewise. */
  readonly join?: { readonly position: string; readonly message: IncomingMessage };
  /** Delete the event's saved copy. */
  readonly leave?: boolean;
}

/** A saved event. Its body stays in the store until there is room for it. */
export interface SavedEvent {
  /** With an empty body. */
  readonly message: IncomingMessage;
  /** The body's size, or a little more. */
  readonly bytes: number;
  /** Resolves to undefined if another replica has run the event meanwhile. */
  readBody(): Promise<Buffer | undefined>;
}

export interface BlockedKey {
  readonly key: string;
  /** The dead letter that blocks the key, or did. For a key that had none, its first saved event. */
  readonly eventId: string;
  readonly since: Date;
  /** How many of the key's events are saved. */
  readonly waiting: number;
  /** True while the saved events run: the dead letter is dealt with, or there was none. */
  readonly released: boolean;
  /** When its first saved event runs again, if that asked for a delay with `RetryAfter`. */
  readonly delayedUntil?: Date;
}

/** One event, and the key whose lock a transaction takes. */
export interface KeyedRecord extends EventRecord {
  readonly keyId: string;
}

/** A store that can save events. Services call only `blockedKeys`. */
export interface KeyStore<Transaction> extends Store<Transaction> {
  /** Locks the key, and commits the change that `decide` returns together with what a handler wrote meanwhile. */
  handleInKey<C extends Change>(
    record: KeyedRecord,
    decide: (found: Found, transaction: Transaction) => Promise<C>,
    attempt: AttemptLink,
  ): Promise<C>;
  /** Locks the key, and commits the change that `decide` returns. No handler runs. */
  updateKey<C extends Change>(record: KeyedRecord, decide: (found: Found) => C | Promise<C>): Promise<C>;
  /** The first saved event, if the key is released. */
  firstSaved(keyId: string): Promise<SavedEvent | undefined>;
  /** The IDs of some of the keys that are released and not delayed, or of those that are not released. */
  keyIds(subscription: string, which: { readonly released: boolean; readonly limit: number }): Promise<string[]>;
  blockedKeys(subscription: string): Promise<BlockedKey[]>;
}

export function keepsKeys<Transaction>(store: Store<Transaction>): store is KeyStore<Transaction> {
  return "handleInKey" in store;
}

export function keyIdOf(subscription: string, key: string): string {
  // The prefix keeps a key's lock apart from that of an event with the same name.
  return hash("sha256", `key\n${subscription}\n${key}`);
}

/** Oldest first. */
export function blockedKeysOf(states: KeyState[]): BlockedKey[] {
  return states
    .toSorted((a, b) => a.since - b.since)
    .map((state) => {
      const { key, eventId, since, waiting, released } = state;
      const delayedUntil = delayOf(state);
      return { key, eventId, since: new Date(since), waiting, released, ...(delayedUntil && { delayedUntil }) };
    });
}

export type Waiting = Record<"blockedKeys" | "savedEvents", number>;

/** A delay that ended this long ago, and whose event still has not run, needs a person as a dead letter does. */
const OVERDUE_MS = 300_000;

export function waitingIn(keys: BlockedKey[]): Waiting {
  const isBlocked = ({ released, delayedUntil }: BlockedKey): boolean =>
    !released || (delayedUntil !== undefined && +delayedUntil + OVERDUE_MS < Date.now());
  return {
    blockedKeys: keys.filter(isBlocked).length,
    savedEvents: keys.reduce((sum, { waiting }) => sum + waiting, 0),
  };
}

function delayOf({ attempts, released }: KeyState): Date | undefined {
  return released && attempts?.isDelayed ? new Date(attempts.dueAt) : undefined;
}

/**
 * When a sweep should take up a key that is delayed, or an event without a key. A store does not mark these as released,
 * because a replica of 0.2.0 would run the first too early, and the second again and again.
 */
export function dueOf(state: KeyState): Date | undefined {
  return delayOf(state) ?? (state.released && !state.key ? new Date(state.since) : undefined);
}

/** Thrown by `once` for a record whose key is blocked or has saved events. The event must take its turn in that key. */
export class KeyHeldError extends Error {
  override readonly name = "KeyHeldError";
  static {
    recogniseAcrossCopies(this, "KeyHeldError");
  }
}

/** All of a message but its body, as JSON, which can hold any attribute's name and any character. */
export function envelopeOf({ id, attributes, orderingKey, publishTime, fault, recordAs }: IncomingMessage): string {
  return JSON.stringify({ id, attributes, orderingKey, publishTime, fault, recordAs });
}

/** The message, with an empty body. */
export function messageOf(envelope: string): IncomingMessage {
  const fields = JSON.parse(envelope) as IncomingMessage;
  return { ...fields, data: Buffer.alloc(0), publishTime: new Date(fields.publishTime), deliveryAttempt: 0 };
}
