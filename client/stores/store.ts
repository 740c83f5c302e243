import { hash } from "node:crypto";
import type { OutgoingMessage } from "../attributes";
import { asError, OutageError, recogniseAcrossCopies, statusOf } from "../errors";
import { refuseUnknown, wholeNumber } from "../options";

/** Says that one subscription has handled one event. */
export interface EventRecord {
  /** 64 hex digits that depend on the other two fields alone. It is also the handler's `idempotencyKey`. */
  readonly id: string;
  /** The full name. */
  readonly subscription: string;
  readonly eventId: string;
  /** Another `id` under which the event may have been recorded: by 0.1.0, or while the `eventId` option failed. */
  readonly formerId?: string;
  /** A short hash of the key and the body, which tells a repeat from another event with the same `eventId`. */
  readonly fingerprint?: string;
  /** Empty for an event without a key. */
  readonly key?: string;
  readonly publishedAt?: Date;
  /** The ID of the event's key. Only a store that can save events reads it. */
  readonly keyId?: string;
}

/** How an event ended. One that was split has records of its parts too. */
export type Ending = "handled" | "skipped" | "split" | "discarded";

/** What a record that has not expired says. Those of 0.2.0 and before say only "handled". */
export interface Recorded {
  readonly ending: Ending;
  readonly fingerprint?: string;
  readonly publishedAt?: Date;
}

/** A whole record, as a store holds it. */
export interface StoredRecord extends EventRecord, Recorded {
  readonly processedAt: Date;
  readonly expiresAt: Date;
}

/** Remembers successes. Implement it to deduplicate in another database. */
export interface Store<Transaction> {
  /**
   * Resolves to false if the record exists. Otherwise runs `effect`, saves the record in the same transaction and
   * resolves to true. If `effect` throws, it saves nothing and rethrows. Of two racing calls, only one may commit.
   * Throw an `OutageError` when the database cannot be reached.
   */
  once(record: EventRecord, effect: Effect<Transaction>, attempt?: AttemptLink): Promise<boolean>;
  /** Deletes expired records. A consumer calls this every minute, and aborts `signal` when it stops. */
  deleteExpired?(options?: { readonly signal?: AbortSignal }): Promise<unknown>;
  /** Called before the first event. It rejects if the store is not set up, or with an `OutageError` if it is down. */
  check?(): Promise<void>;
}

export type Effect<Transaction> = (transaction: Transaction) => Promise<void>;

/**
 * Joins a transaction to the attempt that it serves. A store that is given one throws a {@link BusyError} rather than
 * wait for a racing call. A store of your own may ignore all of this.
 */
export interface AttemptLink {
  /** Rejects when the attempt is abandoned. The transaction must then end without waiting for its queries. */
  readonly abandoned: Promise<never>;
  /** How long the database may stay silent before it counts as lost. */
  readonly patienceMs: number;
  /** The transaction was used after its end. */
  onLateUse(): void;
  /** The event has a record already, with this fingerprint. */
  onRepeat(fingerprint: string | undefined): void;
}

/** The patience of a store that serves no attempt, and the most that an attempt asks for. */
export const PATIENCE_MS = 30_000;

/** Another transaction has the event or its key. Trying again later costs no attempt. */
export class BusyError extends Error {
  override readonly name = "BusyError";
  static {
    recogniseAcrossCopies(this, "BusyError");
  }
}

/** How many times in a row each kind of interruption is free. Past that, the event itself is the likely cause. */
const FREE_RETRIES = { conflict: 20, "lost connection": 3 };

/** The database ended a handler's transaction, and the event may be blameless. */
export class InterruptedError extends Error {
  override readonly name = "InterruptedError";
  static {
    recogniseAcrossCopies(this, "InterruptedError");
  }
  readonly freeRetries: number;

  constructor(kind: keyof typeof FREE_RETRIES, cause: unknown) {
    super(`The transaction ended in a ${kind} (${asError(cause).message})`, { cause });
    this.freeRetries = FREE_RETRIES[kind];
  }
}

/** The store, and not the event, is at fault. */
export function storeOutage(database: string, cause: unknown, fix = ""): OutageError {
  const code = statusOf(cause);
  const message = `Could not use ${database} (${asError(cause).message || code}).${fix}`;
  return Object.assign(new OutageError(message, { cause }), { code });
}

export const END_OF_TIME = new Date("9999-01-01");

/** Which records to delete: those of the events that a subscription handled in a span of time. */
export interface ForgetOptions {
  /** The full name under which it deduplicates: its `identity`. */
  readonly subscription: string;
  readonly since: Date;
  /** The first moment that is kept. Default: no end. */
  readonly until?: Date;
  /** The time to which the subscription will seek. Nothing is deleted unless that seek brings all back, in order. */
  readonly seekTo?: Date;
}

/** Why `forget` has refused its `seekTo`. */
export function seekFallsShort(why: "has keys that are blocked" | "handled older events in that span"): Error {
  const fix = "Run `rewind` with --store, which deals with that";
  return new Error(
    `Nothing was forgotten: the subscription ${why}, so the seek alone would lose or reorder events. ${fix}.`,
  );
}

/** Checked {@link ForgetOptions}, with every name that the subscription's records may have. */
export function forgetting(
  options: ForgetOptions,
  retentionMs: number,
): { names: string[]; since: Date; until: Date; seekTo?: Date } {
  refuseUnknown(options, { subscription: true, since: true, until: true, seekTo: true });
  const { subscription, since, until = END_OF_TIME, seekTo } = options;
  for (const [name, date] of Object.entries({ since, until, seekTo: seekTo ?? since })) {
    if (!(date instanceof Date) || Number.isNaN(+date)) throw new TypeError(`${name}: got ${String(date)}, use a Date`);
  }
  if (since > until) throw new RangeError(`since: got ${since.toISOString()}, use a time before until`);
  if (seekTo && +seekTo + retentionMs < Date.now())
    throw new RangeError("seekTo: the records of that time have expired, so their events would run twice");
  return { names: [requireFullName(subscription), withoutProject(subscription)], since, until, seekTo };
}

/** A store knows no project, so it cannot complete a short name. */
export function requireFullName(subscription: string): string {
  if (/^projects\/[^/]+\/subscriptions\/[^/]+$/.test(subscription)) return subscription;
  throw new TypeError(`subscription: got ${JSON.stringify(subscription)}, use projects/PROJECT/subscriptions/NAME`);
}

/** The name under which 0.1.0 kept records when its `PubSub` was given no project. */
export function withoutProject(subscription: string): string {
  return subscription.replace(/^projects\/[^/]+/, "projects/{{projectId}}");
}

export interface StoreOptions {
  /** How long a record lasts. Default: 62 days, a source's longest retention plus a drain's. */
  readonly retentionMs?: number;
}

/** The version of the stored layout, and of how `id` is derived. */
export const RECORD_FORMAT = 1;

export function eventRecord(subscription: string, eventId: string): EventRecord {
  return { id: hash("sha256", `${subscription}\n${eventId}`), subscription, eventId };
}

export function fingerprintOf({ orderingKey = "", data }: OutgoingMessage): string {
  return hash("sha256", `${orderingKey}\n${hash("sha256", data)}`).slice(0, 16);
}

export function retentionOf({ retentionMs = 62 * 86_400_000 }: StoreOptions): number {
  return wholeNumber("retentionMs", retentionMs, 1);
}
