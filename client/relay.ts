import { setMaxListeners } from "node:events";
import { LIMITS } from "./attributes";
import { asError, PermanentError } from "./errors";
import { ReceivedEvent } from "./event";
import {
  cannotKeepOrder,
  refuseUnknown,
  requireFunction,
  SUBSCRIBER_OPTIONS,
  subscriberSettings,
  wholeNumber,
  type OptionNames,
  type SubscriberOptions,
  type SubscriberSettings,
} from "./options";
import { pause } from "./pause";
import { Subscriber, type SubscriberEvents } from "./subscriber";
import { traceBatch } from "./tracing";
import type { PubSubInstance } from "./transport/connection";
import { Feed } from "./transport/feed";
import type { PulledMessage } from "./transport/puller";
import { Bodies } from "./bodies";
import type { Subscription } from "./typed-names";

/** Commits a whole batch or throws. `signal` aborts when `stop` runs out of time. */
export type Sink<Body = unknown> = (batch: ReceivedEvent<Body>[], context: { readonly signal: AbortSignal }) => unknown;

export interface RelayOptions<Body = unknown> extends SubscriberOptions<Body> {
  readonly subscription: Subscription<"pull">;
  readonly sink: Sink<Body>;
  /** How many batches are being pulled or sunk at once. Default: 10. */
  readonly pulls?: number;
  /** The most messages in a batch, up to 1,000. Default: 1,000. */
  readonly batchSize?: number;
}

export interface RelayEvents extends SubscriberEvents {
  /** The sink has committed the batch. */
  relayed: [batch: ReceivedEvent[]];
  /** The sink threw. */
  failed: [batch: ReceivedEvent[], error: Error];
}

export interface RelayStats {
  /** Messages under lease now. */
  readonly held: number;
  readonly relayed: number;
  /** Calls of the sink that threw. */
  readonly failed: number;
  readonly deadLettered: number;
}

interface RelaySettings extends SubscriberSettings {
  readonly sink: Sink;
  readonly pulls: number;
  readonly batchSize: number;
}

const RELAY_OPTIONS: OptionNames<RelayOptions> = { ...SUBSCRIBER_OPTIONS, sink: true, pulls: true, batchSize: true };
const MIN_WAIT_MS = 100;

/** Moves a subscription's messages to another system in batches, and acks each batch after the sink commits it. */
export function relay<Body = unknown>(pubsub: PubSubInstance, options: RelayOptions<Body>): Relay {
  refuseUnknown(options, RELAY_OPTIONS);
  const { pulls = 10, batchSize = LIMITS.messagesPerRequest } = options;
  const settings = {
    ...subscriberSettings(options),
    sink: requireFunction("sink", options.sink as Sink),
    pulls: wholeNumber("pulls", pulls, 1, 1000),
    batchSize: wholeNumber("batchSize", batchSize, 1, LIMITS.messagesPerRequest),
  };
  if (settings.strictOrder) {
    throw cannotKeepOrder("a relay has no store for the events behind a dead letter", "Use consume.");
  }
  return new Relay(pubsub, settings);
}

/**
 * A running relay. Its loops need no coordination to keep keys in order, because an ordered subscription
 * gives out one batch of a key at a time.
 */
export class Relay extends Subscriber<RelayEvents> {
  private readonly sink: Sink;
  private readonly feed: Feed;
  private readonly bodies: Bodies;
  private sinkError: Error | undefined;
  private readonly loops: Promise<void>[];
  /** Batches that are waiting for the sink to recover. Nothing is pulled while there is one. */
  private readonly retrying = new Set<Promise<unknown>>();
  private readonly stopping = new AbortController();
  private readonly abandoned = new AbortController();
  private readonly counts = { relayed: 0, failed: 0, deadLettered: 0 };

  constructor(pubsub: PubSubInstance, settings: RelaySettings) {
    super(pubsub, settings);
    const { sink, pulls, batchSize } = settings;
    this.sink = sink;
    this.bodies = new Bodies(this.pubsub, settings);
    setMaxListeners(0, this.stopping.signal, this.abandoned.signal);
    this.feed = new Feed(this.pubsub, this.settings, (warning) => this.warn(warning));
    this.loops = Array.from({ length: pulls }, () => this.loop(batchSize));
  }

  stats(): RelayStats {
    return { held: this.feed.held, ...this.counts };
  }

  protected trouble(): Error | undefined {
    return this.retrying.size > 0 ? this.sinkError : this.feed.trouble;
  }

  protected hasStarted(): boolean {
    return this.feed.hasConnected;
  }

  protected async drain(): Promise<void> {
    this.stopping.abort();
    this.feed.stopRetrying();
    await Promise.race([Promise.all(this.loops), this.outOfTime]);
    await this.feed.close();
  }

  protected abandon(): void {
    this.abandoned.abort(new Error("The relay was stopped before the sink finished"));
  }

  private async loop(batchSize: number): Promise<void> {
    const { signal } = this.stopping;
    while (!signal.aborted) {
      try {
        const messages = await this.feed.next(batchSize, signal);
        this.metrics.received(messages.length);
        await this.deliver(messages, new Set());
        await this.feed.handBack(messages);
      } catch (error) {
        return this.fail(asError(error));
      }
      while (this.retrying.size > 0) await Promise.all(this.retrying);
    }
  }

  /** Sinks or dead-letters what it can, and acks that. `stuckKeys` gathers the keys that must go no further. */
  private async deliver(candidates: PulledMessage[], stuckKeys: Set<string | undefined>): Promise<void> {
    const messages = candidates.filter(({ orderingKey }) => !orderingKey || !stuckKeys.has(orderingKey));
    const [first] = messages;
    if (!first || this.stopping.signal.aborted) return;

    let error = await this.commit(messages);
    if (error && !(error instanceof PermanentError)) {
      const retries = this.retry(messages, error);
      this.retrying.add(retries);
      error = await retries;
      this.retrying.delete(retries);
    }
    if (error) {
      if (!(error instanceof PermanentError)) return;
      if (messages.length > 1) {
        const half = Math.ceil(messages.length / 2);
        await this.deliver(messages.slice(0, half), stuckKeys);
        return this.deliver(messages.slice(half), stuckKeys);
      }
      const event = new ReceivedEvent(first);
      if (!(await this.deadLetter(first, event, error))) return void stuckKeys.add(first.orderingKey);
      this.counts.deadLettered++;
      this.metrics.reached("deadLettered");
      this.notify("deadLettered", event, error);
    }
    await this.feed.ack(messages);
  }

  /** Tries until the sink commits, names a permanent error, or the relay stops. Returns the last error. */
  private async retry(messages: PulledMessage[], firstError: Error): Promise<Error | undefined> {
    const { signal } = this.stopping;
    let error: Error | undefined = firstError;
    for (let failures = 1; error && !(error instanceof PermanentError); failures++) {
      await pause(Math.max(MIN_WAIT_MS, this.settings.backoffMs(failures)), signal);
      if (signal.aborted) break;
      error = await this.commit(messages, failures);
    }
    return error;
  }

  /** Calls the sink once, and returns what it threw. */
  private async commit(messages: PulledMessage[], retries = 0): Promise<Error | undefined> {
    const batch = messages.map((message) => new ReceivedEvent(message, Math.max(message.deliveryAttempt, 1) + retries));
    const { signal } = this.abandoned;
    const start = performance.now();
    try {
      if (this.settings.schema) for (const event of batch) await this.bodies.prepare(event);
      await traceBatch(this.settings.subscription, batch, async () => this.sink([...batch], { signal }));
      signal.throwIfAborted();
      this.counts.relayed += batch.length;
      this.metrics.attempted(start);
      this.metrics.reached("relayed", batch.length);
      this.notify("relayed", batch);
      return undefined;
    } catch (thrown) {
      const error = asError(signal.aborted ? signal.reason : thrown);
      this.counts.failed++;
      this.sinkError = error;
      this.metrics.attempted(start, error);
      this.log("warn", `The sink failed on a batch of ${batch.length}`, { error });
      this.notify("failed", batch, error);
      return error;
    }
  }
}
