// What the processor asks of whatever receives the messages, and what it tells it.
import type { IncomingMessage } from "../attributes";
import type { ReceivedEvent } from "../event";
import type { SubscriberEvents } from "../subscriber";
import type { PubSub } from "@google-cloud/pubsub";
import type { SubscriberMetrics } from "../metrics";

export interface ProcessingEvents extends SubscriberEvents {
  /** The handler succeeded and the store recorded it. */
  handled: [event: ReceivedEvent];
  /** The store already had the event, so it was acked without the handler. */
  duplicate: [event: ReceivedEvent];
  /** One attempt failed. */
  failed: [event: ReceivedEvent, error: Error];
  /** The event waits in the store, behind its key's dead letter. */
  blocked: [event: ReceivedEvent];
  /** The event was put in the store, where Google cannot forward it, and runs from there. */
  saved: [event: ReceivedEvent];
  /** The handler threw `RetryAfter`, and the event runs again at that time. */
  delayed: [event: ReceivedEvent, until: Date];
  /** The event came back marked to be skipped, so it was acked without the handler. */
  skipped: [event: ReceivedEvent];
  /** An outage has begun. */
  paused: [error: Error];
  resumed: [];
}

export interface ProcessingStats {
  readonly running: number;
  /** Whether it is waiting out an outage. */
  readonly paused: boolean;
  readonly handled: number;
  readonly duplicates: number;
  /** Failed attempts. */
  readonly failed: number;
  readonly deadLettered: number;
  /** Events that it put in the store, behind a dead letter. */
  readonly blocked: number;
  /** Events that it put in the store, to run from there. */
  readonly saved: number;
  /** Attempts that ended in `RetryAfter`. */
  readonly delayed: number;
  readonly skipped: number;
}

export interface Host {
  readonly pubsub: PubSub;
  readonly metrics: SubscriberMetrics;
  notify<K extends keyof ProcessingEvents>(name: K, ...args: ProcessingEvents[K]): void;
  warn(warning: Error): void;
  /** True once the copy is on the dead-letter topic. */
  deadLetter(message: IncomingMessage, event: ReceivedEvent, error: Error, blocksKey: boolean): Promise<boolean>;
  /** When running handlers will be cut short, by `performance.now()`. */
  deadline(): number;
  /** Whether a redelivered message of the key is held, and not yet saved. */
  holdsRedelivery(key: string | undefined): boolean;
}
