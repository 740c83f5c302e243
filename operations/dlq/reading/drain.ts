import type { PubSub } from "@google-cloud/pubsub";
import { setMaxListeners } from "node:events";
import { LIMITS } from "../../../client/attributes";
import { asError, statusOf, TRANSIENT } from "../../../client/errors";
import { pause } from "../../../client/pause";
import { Puller, type PulledMessage } from "../../../client/transport/puller";
import { deliveryOf } from "../../../model/topology";
import { toLetter, type Letter } from "../letter";
import { DEFAULT_WAIT_MS, PATIENCE, PULLS, type ReadOptions } from "../options";
import type { Notes } from "../problems";
import type { Queue } from "../queue";
import type { DrainLease } from "../storage/lease";
import { HeldMessages } from "./held";
import { HiddenMessages, type Reading } from "./hidden";
import type { DeadLetterSource, Visit } from "./source";

export interface DrainOptions extends ReadOptions {
  readonly lease: DrainLease;
  readonly notes: Notes;
  readonly visit: Visit;
  /** Whether the command can do without whatever is hidden. */
  readonly hasEnough?: () => boolean;
  /** Pulls go on while the command acts, and can fail then too. */
  readonly onFailure?: (error: Error) => void;
}

/** Longer than Google holds a pull, since one that is given up on can still lease messages. */
const PULL_TIMEOUT_MS = 120_000;
const POLL_MS = 200;
const RETRIES = 4;
/** How many quiet periods it spends on pulls that bring only what arrived after the start. */
const FLOOD_WAITS = 10;
/** How long the last pulls get to come back with what was released. */
const LAST_PULLS_MS = 5000;

/**
 * Reads a drain with several pulls at once. It holds the lease of everything it has seen until `close`, so that each
 * pull brings something new.
 */
export class DrainReader implements DeadLetterSource {
  private readonly puller: Puller;
  private readonly held: HeldMessages;
  private readonly hidden: HiddenMessages;
  private readonly waitMs: number;
  private readonly startedAt = Date.now();
  private readonly loops = new Set<Promise<void>>();
  /** Ends the pauses and the loops. */
  private readonly ending = new AbortController();
  /** Cancels the pulls that still wait. */
  private readonly abandoning = new AbortController();
  /** Runs of pulls that are answered at once. Silence does not count meanwhile, as the link may just be slow. */
  private readonly busy = new Set<Promise<void>>();
  /** When the quiet period ends, unless more comes. */
  private quietAt = 0;
  /** When a pull last brought a message that arrived after the start. */
  private lastLateAt = 0;
  private hasRead = false;
  private doubt?: string;
  private failure?: Error;

  static async open(queue: Queue, options: DrainOptions): Promise<DrainReader> {
    const { drain, live } = queue;
    const { name } = drain;
    const { notes } = options;
    if (deliveryOf(drain) !== "pull")
      throw new Error(`${name} is a ${deliveryOf(drain)} subscription and cannot be read; give its topic a pull one`);
    if (drain.ordered)
      notes.add(`${name} is ordered, so a message that stays on it can hide or repeat later ones of its key.`);
    if (drain.deadLetter?.topic)
      notes.add(`${name} has a dead-letter policy of its own, and each reading counts as several attempts.`);
    if (drain.retry) notes.add(`${name} has a retry policy, so what stays on it is hidden for a backoff.`);
    return new DrainReader(queue, options, await live.endpointFor(drain.topic, "pull"));
  }

  private constructor(
    private readonly queue: Queue,
    private readonly options: DrainOptions,
    pubsub: PubSub,
  ) {
    const { lease, notes } = options;
    this.waitMs = options.waitMs ?? DEFAULT_WAIT_MS;
    this.puller = new Puller(pubsub, queue.drain.path, { exactlyOnce: queue.drain.exactlyOnce });
    this.hidden = new HiddenMessages(queue, lease);
    const onError = ({ message }: Error): void => void notes.add(message);
    this.held = new HeldMessages(this.puller.acks, queue.drain, (count) => lease.holdSeconds(count), onError);
    setMaxListeners(0, this.ending.signal, this.abandoning.signal);
  }

  get seen(): number {
    return this.held.seen;
  }

  get reading(): Reading {
    const doubt = this.options.hasEnough?.() ? undefined : (this.doubt ?? this.hidden.doubt(this.seen));
    return { quietSeconds: this.waitMs / 1000, counted: this.hidden.counted, doubt };
  }

  async read(): Promise<void> {
    if (this.hasRead) return this.untilQuiet();
    // The sample is asked for first, so that it cannot count what arrives after the last pull.
    await this.hidden.recount();
    this.expectMore(this.waitMs);
    await this.untilQuiet();
    const giveUpAt = performance.now() + PATIENCE * this.waitMs;
    while (this.isOpen && this.reading.doubt && this.hidden.mayClearUp(this.seen) && performance.now() < giveUpAt) {
      this.options.notes.add("Some messages seemed hidden, so it waited for their leases to end.");
      this.options.onProgress?.(this.seen, this.hidden.counted ?? this.seen, "waiting for messages that seem hidden");
      await pause(Math.min(this.waitMs, 1000), this.ending.signal);
      await this.hidden.recount();
      await this.untilQuiet();
    }
    this.hasRead = this.isOpen;
  }

  async finish(letters: readonly Pick<Letter, "id">[]): Promise<void> {
    await this.held.ack(letters);
    this.options.lease.countRemoved(letters.length);
    // If an ack was lost, its message comes again. On an ordered drain, an ack lets the key's next ones out.
    this.expectMore(this.queue.drain.ordered ? this.waitMs : this.waitMs / 10);
  }

  /** Hands back all that it holds. A failure loses nothing, so it is only noted. */
  async close(): Promise<void> {
    this.ending.abort();
    await Promise.all(this.busy);
    const hasHeld = this.held.count > 0;
    await this.release();
    // A cancelled pull could still lease the released messages, and hide them. So each pull is left to take and release them.
    if (hasHeld) await Promise.race([Promise.all(this.loops), pause(LAST_PULLS_MS, this.abandoning.signal)]);
    if (this.hidden.isAnyLost || (hasHeld && this.loops.size > 0)) this.options.lease.leavesHidden = true;
    this.abandoning.abort();
    await Promise.all(this.loops);
    await this.puller.close();
    this.held.close();
  }

  private get isOpen(): boolean {
    return !this.ending.signal.aborted && !this.options.signal?.aborted && !this.failure;
  }

  private expectMore(withinMs: number): void {
    this.quietAt = Math.max(this.quietAt, performance.now() + withinMs);
  }

  private async untilQuiet(): Promise<void> {
    while (this.isOpen && this.loops.size < PULLS) void this.track(this.loops, this.keepPulling());
    const since = performance.now();
    const floodMs = (this.hasRead ? 1 : FLOOD_WAITS) * Math.max(this.waitMs, POLL_MS);
    /** The end of the quiet period for which a last pull has been made. */
    let confirmedAt: number | undefined;
    while (this.isOpen) {
      const quietInMs = this.quietAt - performance.now();
      if (quietInMs <= 0 && this.busy.size === 0) {
        if (this.waitMs === 0 || confirmedAt === this.quietAt) break;
        // One more answer shows that the silence is not the network's.
        confirmedAt = this.quietAt;
        void this.pullWhileAnswered();
      }
      // A flood of new dead letters is no silence: old ones may be among them.
      if (this.lastLateAt > Math.max(this.quietAt, since) + floodMs) {
        if (!this.hasRead) this.doubt = "New dead letters kept coming, so older ones may have gone unseen.";
        break;
      }
      if (!this.hasRead) this.showProgress(quietInMs);
      const restMs = quietInMs > 0 ? Math.min(quietInMs, POLL_MS) : POLL_MS;
      await Promise.race([...this.busy, pause(restMs, this.ending.signal)]);
    }
    if (this.failure) throw this.failure;
  }

  private showProgress(quietInMs: number): void {
    const { seen, waitMs } = this;
    const quiet = Math.floor((waitMs - Math.max(quietInMs, 0)) / 1000);
    if (quiet === 0) this.options.onProgress?.(seen, Math.max(seen, this.hidden.counted ?? 1), "reading");
    else this.options.onProgress?.(quiet, Math.ceil(waitMs / 1000), `seconds of quiet, after ${seen} messages`);
  }

  /** Google can answer a pull that does not wait with nothing, while it has a backlog. So a pull that waits follows. */
  private async keepPulling(): Promise<void> {
    await this.pullWhileAnswered();
    while (this.isOpen && this.waitMs > 0) {
      const messages = await this.pull(false);
      if (messages.length > 0) await this.pullWhileAnswered(messages);
      else await pause(Math.min(POLL_MS, this.waitMs / 10), this.ending.signal);
    }
  }

  private pullWhileAnswered(first: PulledMessage[] = []): Promise<void> {
    const run = async (): Promise<void> => {
      let messages = first;
      do {
        await this.take(messages);
        messages = this.isOpen ? await this.pull(true) : [];
      } while (messages.length > 0);
    };
    return this.track(this.busy, run());
  }

  private track(running: Set<Promise<void>>, work: Promise<void>): Promise<void> {
    const tracked: Promise<void> = work
      .catch((error: unknown) => {
        this.failure ??= asError(error);
        if (this.hasRead && !this.ending.signal.aborted) this.options.onFailure?.(this.failure);
      })
      .then(() => void running.delete(tracked));
    running.add(tracked);
    return tracked;
  }

  private async pull(returnImmediately: boolean): Promise<PulledMessage[]> {
    const options = { returnImmediately, timeoutMs: PULL_TIMEOUT_MS, signal: this.abandoning.signal };
    for (let failures = 0; ; failures++) {
      try {
        return await this.puller.pull(LIMITS.messagesPerRequest, options);
      } catch (error) {
        if (failures === RETRIES || !TRANSIENT.includes(statusOf(error) ?? 0)) throw error;
        this.hidden.pullFailed({ isReading: !this.hasRead });
        await pause(50 * 3 ** failures, this.ending.signal);
        if (!this.isOpen) return [];
      }
    }
  }

  private async take(messages: PulledMessage[]): Promise<void> {
    // From here on `held` renews their leases, in less memory than the puller would take.
    this.puller.forget(messages);
    const states = messages.map((message) => this.held.hold(message));
    const isEnding = this.ending.signal.aborted;
    for (const message of messages.filter((_, index) => states[index] === "new")) {
      const publishTime = message.publishTime.getTime();
      const isLate = publishTime > this.startedAt;
      this.hidden.saw(publishTime);
      if (isLate) this.lastLateAt = performance.now();
      else this.expectMore(this.waitMs);
      if (isEnding && !isLate && this.hasRead) this.doubt ??= "Older dead letters still came after the quiet period.";
      if (!isEnding) await this.options.visit(toLetter(message, this.queue), isLate);
    }
    const lostAcks = messages.filter((_, index) => states[index] === "acked");
    if (lostAcks.length > 0) {
      await this.held.ack(lostAcks);
      this.expectMore(this.waitMs / 10);
    }
    if (isEnding) await this.release();
  }

  private async release(): Promise<void> {
    await this.held.release().catch(({ message }: Error) => {
      this.options.lease.leavesHidden = true;
      this.options.notes.add(`${message} They return when their leases end.`);
    });
  }
}
