import { explain } from "../errors";
import type { ProcessingEvents, ProcessingStats } from "../processing/host";
import { Processor } from "../processing/processor";
import { Subscriber } from "../subscriber";
import type { PubSubInstance } from "../transport/connection";
import { Feed } from "../transport/feed";
import { Intake } from "./intake";
import { Inventory } from "./inventory";
import { consumerSettings, type ConsumeOptions, type ConsumerSettings } from "./options";
import { Replies } from "./replies";
import { identified } from "../processing/event-id";
import type { PulledMessage } from "../transport/puller";

export interface ConsumerEvents extends ProcessingEvents {}

export interface ConsumerStats extends ProcessingStats {
  /** Messages under lease now, running or waiting. */
  readonly held: number;
  /** Those of them whose key is held up: by a backoff, an outage or the store. */
  readonly waiting: number;
  readonly nacked: number;
  /** Messages finished for each second in which it held any, lately. */
  readonly throughput: number;
}

/** Handles a subscription's events: each key in order, each event once, and failures on the dead-letter topic. */
export function consume<Transaction = undefined, Body = unknown, TopicBody = unknown>(
  pubsub: PubSubInstance,
  options: ConsumeOptions<Transaction, Body, TopicBody>,
): Consumer<Transaction> {
  return new Consumer(pubsub, consumerSettings(options));
}

/** A running consumer. The intake pulls into the inventory, which gives the processor one event of a key at a time. */
export class Consumer<Transaction = unknown> extends Subscriber<ConsumerEvents> {
  declare protected readonly settings: ConsumerSettings<Transaction>;
  private readonly feed: Feed;
  private readonly replies: Replies;
  private readonly processor: Processor<Transaction>;
  private readonly inventory: Inventory;
  private readonly intake: Intake<Transaction>;
  private readonly watchdog: NodeJS.Timeout;
  private watchedAt = performance.now();
  private isStopping = false;
  private onEmpty = (): void => {};

  constructor(pubsub: PubSubInstance, settings: ConsumerSettings<Transaction>) {
    super(pubsub, settings);
    const feed = new Feed(this.pubsub, settings, (warning) => this.warn(warning));
    const replies = new Replies(feed, () => {
      const { keys, messages } = this.inventory.moving;
      return keys >= settings.concurrency && messages >= settings.maxMessages / 2;
    });
    this.feed = feed;
    this.replies = replies;
    this.processor = new Processor(settings, {
      notify: (name, ...args) => this.notify(name, ...args),
      deadLetter: (...args) => this.deadLetter(...args),
      pubsub: this.pubsub,
      metrics: this.metrics,
      deadline: () => this.stopsAt,
      warn: (warning) => this.warn(warning),
      holdsRedelivery: (key) => this.inventory.holdsRedelivery(key),
    });
    this.inventory = new Inventory({
      process: (job) => this.processor.process(job),
      ack: (message) => replies.ack(message),
      nack: (messages) => replies.nack(messages),
      forget: (message) => feed.forget(message),
      changed: () => this.review(),
      savesRedeliveries: settings.strictOrder,
    });
    this.intake = new Intake(settings, feed, this.inventory, this.processor, {
      receive: (messages) => this.receive(messages),
      fail: (error) => this.cannotReceive(error),
    });
    this.watchdog = setInterval(() => this.watch(), Math.min(250, settings.maxLeaseMs / 10));
    this.start().catch((error: Error) => this.fail(error));
  }

  stats(): ConsumerStats {
    const { size, waiting, throughput } = this.inventory;
    return {
      held: size,
      waiting: waiting.messages,
      ...this.processor.stats(),
      nacked: this.replies.nacked,
      throughput: throughput.perSecond(),
    };
  }

  protected trouble(): Error | undefined {
    return this.processor.outage ?? this.feed.trouble;
  }

  protected hasStarted(): boolean {
    return this.feed.hasConnected;
  }

  protected async drain(): Promise<void> {
    this.isStopping = true;
    const intakeClosed = this.intake.close();
    // A reply frees messages, and one of our own last pulls would take them.
    this.replies.holdUntil(intakeClosed);
    const storedEnded = this.processor.stop();
    this.inventory.handBack(new Error("The consumer is stopping"), ({ job }) => job.waitsFor);
    await intakeClosed;

    const empty = new Promise<void>((resolve) => (this.inventory.size > 0 ? (this.onEmpty = resolve) : resolve()));
    await Promise.race([Promise.all([empty, storedEnded]), this.outOfTime]);
    clearInterval(this.watchdog);
    this.feed.stopRetrying();
    await this.replies.flush();
    await this.feed.close();
  }

  protected abandon(): void {
    const reason = new Error("The consumer was stopped before the handler finished");
    this.inventory.handBack(reason);
    this.processor.abandon(reason);
  }

  private async start(): Promise<void> {
    await this.processor.start(this.pubsub);
    if (!this.isStopping) this.intake.open();
  }

  private receive(messages: PulledMessage[]): void {
    this.metrics.received(messages.length);
    for (const message of messages) {
      if (this.replies.wouldOvertake(message)) this.replies.nack([message]);
      else this.inventory.add(identified(message, this.settings.eventId));
    }
  }

  private cannotReceive(error: Error): void {
    this.fail(explain(error.cause ?? error, "receive from", this.settings.subscription, "subscriber"));
  }

  private watch(): void {
    const { maxLeaseMs } = this.settings;
    const now = performance.now();
    this.inventory.discountWaiting(now - this.watchedAt);
    this.watchedAt = now;
    const reason = new Error(`The message was held for maxLeaseMs (${maxLeaseMs}) and was handed back`);
    const expired = this.inventory.handBack(reason, ({ since }) => now - since >= maxLeaseMs);
    if (expired > 0)
      this.warn(new Error(`Handed back ${expired} message(s) unfinished at maxLeaseMs (${maxLeaseMs}).`));
    this.review();
  }

  private review(): void {
    if (this.inventory.size === 0) this.onEmpty();
    this.intake.fill();
  }
}
