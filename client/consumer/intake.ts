import { setMaxListeners } from "node:events";
import { LIMITS } from "../attributes";
import { asError } from "../errors";
import type { Processor } from "../processing/processor";
import type { Feed } from "../transport/feed";
import type { PulledMessage } from "../transport/puller";
import type { Inventory } from "./inventory";
import type { ConsumerSettings } from "./options";

/** Google answers promptly only while several pulls are outstanding, so each asks for at most this much of the limit. */
const SHARE = 1 / 4;
const MAX_PULLS = 20;
/** As many as Google's client opens, since each has a limit on its rate. */
const MAX_STREAMS = 5;
const MESSAGES_FOR_A_STREAM = 20;
/** So few that no message is handed back five times, even by processes that each finish only one message. */
const FIRST_PULL = 3;
/** On a stop, pulls get this long to answer. What a cancelled pull had leased waits out its lease, and loses an attempt. */
const LAST_PULL_MS = 200;

interface Amount {
  readonly messages: number;
  readonly bytes: number;
}

interface Streams {
  readonly limit: Amount;
  /** How much was waiting when the streams opened. */
  readonly waiting: Amount;
  readonly end: AbortController;
}

/**
 * Decides how much to ask Pub/Sub for, and asks. Single pulls give exact control, and bring at most one batch of a key.
 * Streams are faster, but their limit is fixed, so they are used only while any mix of keys would be finished in time.
 */
export class Intake<Transaction> {
  private readonly calls = new Set<Promise<void>>();
  private readonly cancel = new AbortController();
  private streams: Streams | undefined;
  private readonly streamCount: number;
  private isOpen = false;
  private isDue = false;
  /** Messages that the outstanding calls may bring. */
  private asked = 0;
  private typicalBytes = 0;
  private lastProbe = 0;

  constructor(
    private readonly settings: ConsumerSettings<Transaction>,
    private readonly feed: Feed,
    private readonly inventory: Inventory,
    private readonly processor: Processor<Transaction>,
    private readonly outlets: { receive(messages: PulledMessage[]): void; fail(error: Error): void },
  ) {
    setMaxListeners(0, this.cancel.signal);
    this.streamCount = Math.min(MAX_STREAMS, Math.ceil(settings.maxMessages / MESSAGES_FOR_A_STREAM));
  }

  open(): void {
    this.isOpen = true;
    this.fill();
  }

  /** Waits a turn of the event loop, so that all that finishes in this one makes room for the same pull. */
  fill(): void {
    if (this.isDue) return;
    this.isDue = true;
    setImmediate(() => {
      this.isDue = false;
      if (this.isOpen) this.ask();
    });
  }

  /** Resolves once nothing more can arrive. */
  async close(): Promise<void> {
    this.isOpen = false;
    this.streams?.end.abort();
    const timer = setTimeout(() => this.cancel.abort(), LAST_PULL_MS);
    await Promise.all(this.calls);
    clearTimeout(timer);
  }

  private ask(): void {
    if (this.streams && !this.suits(this.streams)) this.streams.end.abort();
    if (this.streams) return;
    const limit = this.streamLimit();
    if (limit) return this.track(limit.messages, this.openStreams(limit));
    // The outstanding pulls are not replaced as they end, which leaves their room to a stream.
    if (this.isCruising && this.calls.size > 1) return;
    for (let size; this.calls.size < MAX_PULLS && (size = this.pullSize()) > 0;) this.track(size, this.pull(size));
  }

  private track(size: number, call: Promise<void>): void {
    this.asked += size;
    const tracked = call.then(() => {
      this.asked -= size;
      this.calls.delete(tracked);
      this.fill();
    });
    this.calls.add(tracked);
  }

  private async pull(size: number): Promise<void> {
    try {
      this.receive(await this.feed.next(size, this.cancel.signal));
    } catch (error) {
      this.outlets.fail(asError(error));
    }
  }

  /** When one stream ends, all do. */
  private async openStreams(limit: Amount): Promise<void> {
    const { messages, bytes } = this.inventory.waiting;
    const end = new AbortController();
    this.streams = { limit, waiting: { messages, bytes }, end };
    const options = {
      maxMessages: Math.floor(limit.messages / this.streamCount),
      maxBytes: Math.ceil(limit.bytes / this.streamCount),
      onMessages: (received: PulledMessage[]) => this.receive(received),
      end: end.signal,
      signal: this.cancel.signal,
    };
    await Promise.all(
      Array.from({ length: this.streamCount }, () => this.feed.stream(options).then(() => end.abort())),
    );
    this.streams = undefined;
  }

  private receive(messages: PulledMessage[]): void {
    if (messages.length === 0) return;
    const bytes = messages.reduce((sum, { data }) => sum + data.length, 0);
    this.typicalBytes = Math.max(bytes / messages.length, this.typicalBytes / 2);
    this.outlets.receive(messages);
  }

  /** How many events of one key would be finished in time. */
  private get inTime(): number {
    const { finishWithinMs, intervalMs, concurrency } = this.settings;
    const eachMs = Math.max(this.processor.actions.typicalMs, intervalMs * concurrency);
    return Math.max(1, Math.floor(finishWithinMs / eachMs));
  }

  private get isCruising(): boolean {
    const { maxMessages, concurrency } = this.settings;
    const proven = Math.min(this.inventory.finished, this.inTime * Math.min(concurrency, this.streamCount));
    return proven >= maxMessages && this.feed.isWell && !this.processor.outages?.isDown;
  }

  /** The limit for new streams, if they are called for and would have at least half of the room. */
  private streamLimit(): Amount | undefined {
    if (!this.isCruising) return undefined;
    const room = this.room();
    const limit = {
      messages: room.messages - this.asked,
      bytes: Math.floor(room.bytes - this.asked * this.typicalBytes),
    };
    const { maxMessages, maxBytes } = this.settings;
    return limit.messages >= maxMessages / 2 && limit.bytes >= maxBytes / 2 ? limit : undefined;
  }

  /** Pub/Sub counts a waiting message against the stream that brought it, so a clogged stream must be replaced. */
  private suits({ limit, waiting }: Streams): boolean {
    const now = this.inventory.waiting;
    const half = 1 / (2 * this.streamCount);
    const isClogged =
      now.messages - waiting.messages >= limit.messages * half || now.bytes - waiting.bytes >= limit.bytes * half;
    const couldGrow = this.calls.size === 1 && this.room().messages * (1 - SHARE) >= limit.messages;
    return this.isCruising && !isClogged && !couldGrow;
  }

  /** How many messages the next pull should ask for, or 0 for no pull yet. */
  private pullSize(): number {
    const { concurrency, maxMessages } = this.settings;
    const { moving, finished } = this.inventory;
    const { outages, actions } = this.processor;
    const idleSlots = concurrency - moving.keys;
    const { messages, bytes } = this.room();
    const room = bytes > 0 ? Math.min(messages, Math.ceil(bytes / this.typicalBytes)) : 0;
    if (outages?.isDown) return room > 0 && idleSlots > 0 && this.wantsFreshEvent(outages.probes) ? 1 : 0;

    // The consumer starts small, and takes more only as it proves that it can finish as much.
    const window = Math.min(concurrency * this.inTime, Math.max(concurrency, FIRST_PULL) + finished);
    const proven = Math.max(FIRST_PULL, finished, actions.running);
    const share = Math.max(FIRST_PULL, Math.ceil(maxMessages * SHARE));
    const size = Math.min(share, proven, this.inTime, LIMITS.messagesPerRequest);
    const wanted = Math.min(room, Math.max(window - moving.messages, idleSlots)) - this.asked;
    if (wanted >= size) return size;
    // A smaller pull is worth its cost only while a handler is idle.
    return this.calls.size === 0 && idleSlots > 0 ? wanted : 0;
  }

  /** How much more the limits allow. Waiting messages count only as far as they exceed their own limits. */
  private room(): Amount {
    const { maxMessages, maxBytes, maxWaitingMessages, maxWaitingBytes } = this.settings;
    const { moving, waiting } = this.inventory;
    return {
      messages: maxMessages - moving.messages - Math.max(0, waiting.messages - maxWaitingMessages),
      bytes: maxBytes - moving.bytes - Math.max(0, waiting.bytes - maxWaitingBytes),
    };
  }

  /** In an outage, only a fresh event can show that the held ones are poison. Once many keys wait, one for each probe is enough. */
  private wantsFreshEvent(probes: number): boolean {
    if (this.calls.size > 0) return false;
    if (this.inventory.waiting.keys >= this.settings.maxMessages && probes === this.lastProbe) return false;
    this.lastProbe = probes;
    return true;
  }
}
