// What a store keeps for `strictOrder`. The rules are in processing/strict-order.ts; a store only reads and writes.
import { hash } from "node:crypto";
import type { IncomingMessage } from "../attributes";
import { OutageError, recogniseAcrossCopies } from "../errors";
import {
  END_OF_TIME,
  eventRecord,
  type AttemptLink,
  type Ending,
  type EventRecord,
  type Recorded,
  type Store,
} from "./store";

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
  /** When that message was published, by Google's clock. Its replay is later. */
  readonly publishedAt?: number;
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
  /** Set by a rewind: how many of the saved events are only a place in line, kept until Google delivers them again. */
  readonly awaited?: number;
  /** When a consumer last sent a reminder of this key. */
  readonly remindedAt?: number;
}

/** The state, if it is this event's dead letter that blocks the key. */
export const ifBlockedBy = (state: KeyState | undefined, eventId: string): KeyState | undefined =>
  state?.released === false && state.eventId === eventId ? state : undefined;

/** Whether the key's saved events may run. */
export const mayRun = (state: KeyState | undefined): state is KeyState => Boolean(state?.released && !state.awaited);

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
  readonly recorded?: Recorded;
  /** For a part of a split: its original's record. */
  readonly original?: Recorded;
  readonly state?: KeyState;
  readonly saved?: SavedPlace;
  /** A rewind is under way, so no handler may run. */
  readonly isPaused?: boolean;
}

/** Where a saved event is. */
export interface SavedPlace {
  readonly position: string;
  readonly isFirst: boolean;
  readonly fingerprint?: string;
  /** Without its body. */
  readonly message: IncomingMessage;
}

/** A place that a rewind keeps in line has a message with no ID. */
export const isAwaited = ({ id }: IncomingMessage): boolean => id === "";

/** What to write in the same transaction. */
export interface Change {
  /** How the event has ended, or null to delete its record. */
  readonly record?: Ending | null;
  /** Record the part's original as split. */
  readonly splitsOriginal?: boolean;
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
  /** How many of its events a rewind has asked for, and Google has not yet delivered again. The key waits for them. */
  readonly awaited?: number;
  readonly remindedAt?: Date;
}

/** One event, and the key whose lock a transaction takes. */
export interface KeyedRecord extends EventRecord {
  readonly keyId: string;
  /** For a part of a split. */
  readonly original?: EventRecord;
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

/** An event without a key is saved by itself, under its own ID. */
export function keyedRecord(subscription: string, eventId: string, key = ""): KeyedRecord {
  const record = eventRecord(subscription, eventId);
  return { ...record, key, keyId: key ? keyIdOf(subscription, key) : record.id };
}

/** The ID under which a rewind that is under way is kept, among the keys. */
export function rewindIdOf(subscription: string): string {
  return hash("sha256", `rewind\n${subscription}`);
}

/** Oldest first. */
export function blockedKeysOf(states: KeyState[]): BlockedKey[] {
  return states
    .toSorted((a, b) => a.since - b.since)
    .map((state) => {
      const { key, eventId, since, waiting, released, awaited, remindedAt } = state;
      const delayedUntil = delayOf(state);
      return {
        key,
        eventId,
        since: new Date(since),
        waiting,
        released,
        ...(delayedUntil && { delayedUntil }),
        ...(awaited && { awaited }),
        ...(remindedAt && { remindedAt: new Date(remindedAt) }),
      };
    });
}

export type Waiting = Record<"blockedKeys" | "savedEvents", number>;

/** An event that was due this long ago, and still has not run, needs a person as a dead letter does. */
const OVERDUE_MS = 300_000;

/** Since when a key has needed a person. Undefined if it will go on by itself. */
export function stuckSince({ released, since, delayedUntil, awaited }: BlockedKey): Date | undefined {
  if (!released) return since;
  const due = awaited ? since : delayedUntil;
  return due && +due + OVERDUE_MS < Date.now() ? due : undefined;
}

export function waitingIn(keys: readonly BlockedKey[]): Waiting {
  return {
    blockedKeys: keys.filter(stuckSince).length,
    savedEvents: keys.reduce((sum, { waiting }) => sum + waiting, 0),
  };
}

function delayOf({ attempts, released }: KeyState): Date | undefined {
  return released && attempts?.isDelayed ? new Date(attempts.dueAt) : undefined;
}

/**
 * When a sweep should take up a key that is delayed, or an event without a key. A store does not mark these as released,
 * because a replica of 0.2.0 would run the first too early, and the second again and again. No sweep takes up a key
 * that awaits events.
 */
export function dueOf(state: KeyState): Date | undefined {
  if (state.released && state.awaited) return END_OF_TIME;
  return delayOf(state) ?? (state.released && !state.key ? new Date(state.since) : undefined);
}

/** Thrown by `once` for a record whose key is blocked or has saved events. The event must take its turn in that key. */
export class KeyHeldError extends Error {
  override readonly name = "KeyHeldError";
  static {
    recogniseAcrossCopies(this, "KeyHeldError");
  }
}

/** No handler may run while a rewind is under way. */
export class RewindingError extends OutageError {
  static {
    recogniseAcrossCopies(this, "RewindingError");
  }

  constructor() {
    super("A rewind is under way. If its command has died, run that again to finish it.");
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
