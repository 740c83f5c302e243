import { EventEmitter } from "node:events";
import type { ReceivedEvent } from "../event";
import {
  cannotKeepOrder,
  MAX_TIMER_MS,
  refuseUnknown,
  SUBSCRIBER_OPTIONS,
  type OptionNames,
  requireFunction,
  requireName,
  subscriberSettings,
  wholeNumber,
  type SubscriberOptions,
  type SubscriberSettings,
} from "../options";
import { keepsKeys, type KeyStore } from "../stores/keys";
import type { Store } from "../stores/store";
import type { TimeLimit } from "./attempt";
import type { Parse } from "../bodies";
import type { EventIdOption } from "./event-id";

export interface HandlerContext<Transaction> {
  /** The store's transaction. Its writes commit with the event's record or not at all, and it ends with the attempt. */
  readonly transaction: Transaction;
  /** Aborts when the attempt is called off: at `handlerTimeoutMs` or `maxLeaseMs`, or when `stop` runs out of time. */
  readonly signal: AbortSignal;
  /** The same on every delivery and replay of this event to this subscription. Pass it to outside APIs. */
  readonly idempotencyKey: string;
}

/** Returning acks the event. Throwing retries it, or with a `PermanentError` dead-letters it. */
export type Handler<Transaction = undefined, Body = unknown> = (
  event: ReceivedEvent<Body>,
  context: HandlerContext<Transaction>,
) => unknown;

export interface OutageOptions {
  /** How long ordinary errors are taken for an outage while several keys fail and none succeeds. Default: an hour. */
  readonly maxMs?: number;
}

/** How events are handled, whichever way they arrive. */
export interface ProcessingOptions<
  Transaction = undefined,
  Body = unknown,
  TopicBody = unknown,
> extends SubscriberOptions<TopicBody> {
  readonly handler: Handler<Transaction, unknown extends Body ? TopicBody : Body>;
  /** For another publisher's events: gives the ID that is in the body, or in another attribute. */
  readonly eventId?: EventIdOption;
  /** How many handlers this process starts in a second, at most. Default: no limit. */
  readonly rateLimit?: { readonly perSecond: number };
  /** Such as a zod schema's `parse`. It gets the body's JSON, or the decoded body if that is binary, and the handler gets its result as `event.body`. */
  readonly parse?: Parse<Body>;
  /** Remembers which events are done. `new MemoryStore()` says that repeats after a restart are acceptable. */
  readonly store: Store<Transaction>;
  /** How many handlers run at once. Default: 10. */
  readonly concurrency?: number;
  /** Then `signal` aborts, and a few seconds later the attempt is given up as a failure. Default: 10 minutes. */
  readonly handlerTimeoutMs?: number;
  /** Waits out an outage, at no cost in attempts. With `false`, every failure costs one. Default: on. */
  readonly outage?: boolean | OutageOptions;
  /** How many events the store keeps behind one key's dead letter. Default: 100,000. */
  readonly maxBlockedEvents?: number;
}

export const PROCESSING_OPTIONS: OptionNames<ProcessingOptions> = {
  ...SUBSCRIBER_OPTIONS,
  handler: true,
  parse: true,
  eventId: true,
  rateLimit: true,
  store: true,
  concurrency: true,
  handlerTimeoutMs: true,
  outage: true,
  maxBlockedEvents: true,
};

export interface ProcessingSettings<Transaction> extends SubscriberSettings {
  handler(event: ReceivedEvent, context: HandlerContext<Transaction>): unknown;
  readonly parse: Parse<unknown> | undefined;
  readonly store: Store<Transaction>;
  /** The same store, if it can save events. Under strict order it can. */
  readonly keyStore: KeyStore<Transaction> | undefined;
  readonly identity: string | undefined;
  readonly eventId: EventIdOption | undefined;
  readonly isPush: boolean;
  readonly concurrency: number;
  /** The least time between the starts of two handlers. */
  readonly intervalMs: number;
  readonly timeLimit: TimeLimit;
  readonly outage: Required<OutageOptions> | undefined;
  readonly maxBlockedEvents: number;
  /** How much of the saved events' bodies is in memory at once. */
  readonly maxSavedBytes: number;
}

export const HOUR_MS = 3_600_000;
export const DEFAULT_MAX_BYTES = 10_000_000;
const DEFAULT_HANDLER_TIMEOUT_MS = 600_000;
const GRACE_MS = 5000;
/** `speed` does not make a handler any faster, so it leaves one at least this long. */
const MIN_SPED_UP_TIMEOUT_MS = 2000;

export function processingSettings<T, Body, TopicBody>(
  options: ProcessingOptions<T, Body, TopicBody>,
): ProcessingSettings<T> {
  const shared = subscriberSettings(options);
  const { identity, parse, eventId, concurrency = 10, maxBlockedEvents = 100_000 } = options;
  const store = requireStore(options.store);
  const settings = {
    ...shared,
    store,
    keyStore: keepsKeys(store) ? store : undefined,
    handler: requireFunction("handler", options.handler as Handler<T>),
    eventId: eventId === undefined ? undefined : requireFunction("eventId", eventId),
    isPush: false,
    intervalMs: intervalOf(options.rateLimit) / shared.speed,
    parse: parse === undefined ? undefined : requireFunction("parse", parse),
    identity: identity === undefined ? undefined : requireName("identity", identity),
    concurrency: wholeNumber("concurrency", concurrency, 1),
    timeLimit: timeLimitOf(options.handlerTimeoutMs, shared.speed),
    outage: outageOf(options.outage, shared.speed),
    maxBlockedEvents: wholeNumber("maxBlockedEvents", maxBlockedEvents, 1),
    maxSavedBytes: DEFAULT_MAX_BYTES,
  };
  if (shared.strictOrder && !settings.keyStore) {
    const why = "a MemoryStore, or a store of your own, cannot save the events behind a dead letter";
    throw cannotKeepOrder(why, "Set store to a PostgresStore or a FirestoreStore.");
  }
  if (shared.strictOrder && !shared.deadLetterTopic) {
    throw cannotKeepOrder("there is nowhere to put a dead letter", "Set deadLetterTopic, as a row's output does.");
  }
  return settings;
}

function requireStore<T>(store: Store<T>): Store<T> {
  if (store == null) {
    throw new TypeError(
      "store: it is required, because without one an event runs again after a crash, a resend or a replay. " +
        "Add store: new PostgresStore(pool), or a FirestoreStore. " +
        "Where repeats and a broken order are acceptable, add store: new MemoryStore() and strictOrder: false.",
    );
  }
  // A pool has the `once` of an EventEmitter, through which every event would pass for handled.
  const { once } = store as { once?: unknown };
  if (typeof once !== "function" || once === Reflect.get(EventEmitter.prototype, "once")) {
    throw new TypeError("store: got something that is not a Store; for a pool, use new PostgresStore(pool)");
  }
  return store;
}

function timeLimitOf(givenMs = DEFAULT_HANDLER_TIMEOUT_MS, speed: number): TimeLimit {
  wholeNumber("handlerTimeoutMs", givenMs, 1, MAX_TIMER_MS);
  const timeoutMs = Math.min(givenMs, Math.max(Math.ceil(givenMs / speed), MIN_SPED_UP_TIMEOUT_MS));
  return { timeoutMs, graceMs: Math.min(GRACE_MS / speed, timeoutMs) };
}

function intervalOf(rateLimit: ProcessingOptions["rateLimit"]): number {
  if (rateLimit === undefined) return 0;
  if (typeof rateLimit === "object") refuseUnknown(rateLimit, { perSecond: true }, "rateLimit.");
  if (Number.isFinite(rateLimit.perSecond) && rateLimit.perSecond > 0) return 1000 / rateLimit.perSecond;
  throw new RangeError(`rateLimit: got ${JSON.stringify(rateLimit)}, use { perSecond } with a number above 0`);
}

function outageOf(given: boolean | OutageOptions = true, speed: number): Required<OutageOptions> | undefined {
  if (given === false) return undefined;
  const options = given === true ? {} : given;
  if (typeof options !== "object")
    throw new TypeError(`outage: got ${JSON.stringify(given)}, use true, false or { maxMs }`);
  refuseUnknown(options, { maxMs: true }, "outage.");
  return { maxMs: wholeNumber("outage.maxMs", options.maxMs ?? HOUR_MS, 0, MAX_TIMER_MS) / speed };
}
