// One command at a time on a drain. docs/reference/formats.md describes the stored format.
import { randomUUID } from "node:crypto";
import { hostname } from "node:os";
import { z } from "zod";
import { pause } from "../../../client/pause";
import { BUCKET_LABEL } from "../../../table/expand/pubsub";
import { messageOf } from "../../../text/errors";
import { DEFAULT_WAIT_MS, PATIENCE, type ReadOptions } from "../options";
import { BusyError, type Notes } from "../problems";
import type { Queue } from "../queue";
import { Bucket, type ListedObject } from "./bucket";

export interface LeaseOptions extends ReadOptions {
  readonly command: string;
  /** A command that only reads may do without a lease on a drain that has no bucket. */
  readonly onlyReads?: boolean;
  readonly notes: Notes;
  /** The command must stop: another may be at work. */
  readonly onLost: (why: string) => void;
}

const termsSchema = z.object({
  holder: z.string(),
  command: z.string(),
  by: z.string(),
  /** For how long the drain is taken, which covers the leases of the messages too. 0 gives it back. */
  seconds: z.coerce.number(),
  /** Messages acked since the holder's previous object. */
  removed: z.coerce.number(),
});

/** One numbered object of the lease. */
interface LeaseObject extends z.infer<typeof termsSchema> {
  readonly number: number;
  /** By Google's clock. */
  readonly createdAt: number;
}

/** Names count down from this, so that a listing starts with the newest. */
const LAST_NUMBER = 999_999_999_999;
/** Enough objects to reach back past Monitoring's delay. */
const HISTORY = 100;
const RENEWAL_SECONDS = 15;
const MARGIN_SECONDS = 5;
/** A killed command's pull can lease messages for this long. */
const PULL_SECONDS = 20;
export const MIN_HOLD_SECONDS = 30;
const MAX_HOLD_SECONDS = 600;
/** Leases get longer as more messages are held, which keeps renewals at about 400 KB a second. */
const HELD_PER_SECOND = 1000;
/** How many writes in a row may turn out to have been stored without a confirmation. */
const WRITES = 3;

/**
 * Operators can only create objects. So taking, renewing and giving back the lease each create the next numbered object,
 * and of two commands that try the same number, Storage lets one through.
 */
export class DrainLease {
  /** Set when messages may stay hidden after the command, so that the lease runs out with theirs. */
  leavesHidden = false;
  private readonly holder = randomUUID();
  private readonly folder: string;
  /** Undefined while the command works without a lease. */
  private bucket?: Bucket;
  /** Why the lease is no longer this command's. */
  private loss?: string;
  /** The newest first. */
  private history: LeaseObject[] = [];
  private number = 0;
  private removed = 0;
  /** How long the messages' leases need to be, and how long the newest object allows them to be. */
  private wantedHoldSeconds = MIN_HOLD_SECONDS;
  private statedHoldSeconds = MIN_HOLD_SECONDS;
  // These two are by `Date.now()`, which goes on while a laptop sleeps.
  private renewedAt = 0;
  private endsAt = 0;
  private timer?: NodeJS.Timeout;
  private renewal?: Promise<void>;

  private constructor(
    private readonly queue: Queue,
    private readonly options: LeaseOptions,
  ) {
    this.folder = `dlq-leases/${queue.drain.name}/`;
  }

  /** Throws a `BusyError` if another command keeps the lease, and another error if there is none to be had. */
  static async take(queue: Queue, options: LeaseOptions): Promise<DrainLease> {
    const lease = new DrainLease(queue, options);
    const { drain, live } = queue;
    const warn = (why: string): void =>
      options.notes.warn(`Make sure that nobody else works on ${drain.name}, since no lease keeps them off: ${why}`);
    const refusal = (why: string): Error =>
      new Error(
        `it cannot take the lease on ${drain.name}, without which two commands can send a key out of order: ${why} ` +
          "If you are sure that nobody else works on this drain, add --without-lease.",
      );

    const label = drain.labels[BUCKET_LABEL];
    const name = label ?? options.bucket;
    if (!name && !options.withoutLease && !options.onlyReads)
      throw refusal(`it has no ${BUCKET_LABEL} label. Give it one, or name a bucket with --bucket.`);
    if (!label) warn(`it has no ${BUCKET_LABEL} label.`);
    if (!name) return lease;

    const bucket = new Bucket(live.connection, name);
    try {
      await lease.awaitTurn(bucket);
    } catch (error) {
      if (error instanceof BusyError) throw error;
      if (!options.withoutLease) throw refusal(messageOf(error));
      warn(messageOf(error));
      return lease;
    }
    lease.bucket = bucket;
    lease.timer = setInterval(() => void lease.renew(), RENEWAL_SECONDS * 1000).unref();
    return lease;
  }

  /**
   * Call it just before each change. It throws if the lease is lost, and gives the milliseconds for which it still
   * holds. A command that was frozen has missed a renewal, so it first finds out whether another took the drain.
   */
  readonly permit = async (): Promise<number> => {
    if (!this.bucket) return Infinity;
    if (Date.now() > this.renewedAt + (RENEWAL_SECONDS + MARGIN_SECONDS) * 1000) await this.renew();
    const leftMs = this.endsAt - MARGIN_SECONDS * 1000 - Date.now();
    // The command can also have been frozen while it waited for that renewal.
    if (leftMs <= 0) this.lose();
    if (this.loss) throw new Error(this.loss);
    return leftMs;
  };

  /** How long the messages' leases may be. It grows only once the bucket says so, for whoever comes after a kill. */
  holdSeconds(held: number): number {
    const needed = Math.min(Math.ceil(held / HELD_PER_SECOND), MAX_HOLD_SECONDS);
    this.wantedHoldSeconds = Math.max(this.wantedHoldSeconds, needed);
    return this.bucket ? this.statedHoldSeconds : this.wantedHoldSeconds;
  }

  countRemoved(messages: number): void {
    this.removed += messages;
  }

  /** What earlier commands may have taken off the drain since a time on Google's clock. */
  removedSince(time: number): number {
    return this.history.reduce((sum, { createdAt, removed }) => sum + (createdAt >= time ? removed : 0), 0);
  }

  /** Calls that come while a renewal is out share it. It never throws: a loss goes to `onLost`. */
  renew(): Promise<void> {
    const { bucket } = this;
    if (!bucket || this.loss) return Promise.resolve();
    const lastsUntilNextRenewal = (): boolean => Date.now() + RENEWAL_SECONDS * 1000 < this.endsAt;
    this.renewal ??= this.write(bucket, this.seconds())
      .catch(lastsUntilNextRenewal)
      .then((isKept) => {
        this.renewal = undefined;
        if (!isKept) this.lose();
      });
    return this.renewal;
  }

  /** A failure only makes the next command wait, so it is noted. */
  async release(): Promise<void> {
    clearInterval(this.timer);
    await this.renewal;
    if (!this.bucket || this.loss) return;
    const { notes } = this.options;
    const seconds = this.leavesHidden ? this.seconds() : 0;
    if (seconds > 0)
      notes.add(`Some messages may be hidden for now, so the next command waits up to ${seconds} seconds.`);
    await this.write(this.bucket, seconds).catch((error: unknown) =>
      notes.add(`The next command must wait for this one's lease to run out. ${messageOf(error)}`),
    );
  }

  private lose(): void {
    if (this.loss) return;
    this.loss = `Its lease on ${this.queue.drain.name} ran out, so another command may be at work there.`;
    this.options.onLost(this.loss);
  }

  /** A holder that renews is at work, and is not waited for. A holder that does not renew may have been killed. */
  private async awaitTurn(bucket: Bucket): Promise<void> {
    const { waitMs = DEFAULT_WAIT_MS, signal = new AbortController().signal, onProgress } = this.options;
    const giveUpAt = performance.now() + PATIENCE * waitMs;
    /** The first object that was seen of the holder that is being waited for. */
    let awaited: LeaseObject | undefined;
    for (;;) {
      const now = await this.readHistory(bucket).catch((error: unknown) => {
        // A holder has been seen, so not even --without-lease goes on.
        throw awaited ? new BusyError(`${nameOf(awaited)} may still be at work. ${messageOf(error)}`) : error;
      });
      const [newest] = this.history;
      const secondsLeft = newest?.seconds ? Math.ceil((newest.createdAt - now) / 1000) + newest.seconds : 0;
      this.number = newest?.number ?? 0;
      if (!newest || secondsLeft <= 0) {
        if (await this.write(bucket, this.seconds())) return;
        if (this.history[0]?.number === newest?.number) throw new Error(`${this.folder} did not keep its lease.`);
        continue;
      }
      if (awaited?.holder !== newest.holder) awaited = newest;
      const isAtWork = newest.number > awaited.number;
      if (isAtWork || signal.aborted || performance.now() >= giveUpAt) {
        const ending = isAtWork ? "" : ` If it was killed, its lease runs out in ${secondsLeft} seconds.`;
        throw new BusyError(
          `${nameOf(newest)} is working on ${this.queue.drain.name}; run this again when it has ended.${ending}`,
        );
      }
      onProgress?.(newest.seconds - secondsLeft, newest.seconds, "seconds, waiting for another command's lease");
      await pause(Math.min(waitMs, 1000), signal);
    }
  }

  /** How long the lease must be to outlast the messages that this command would leave hidden if it were killed. */
  private seconds(): number {
    const hiddenFor = Math.max(this.wantedHoldSeconds, PULL_SECONDS + this.queue.drain.ackDeadline);
    return RENEWAL_SECONDS + hiddenFor + MARGIN_SECONDS;
  }

  /** Creates the next object. False if another command has taken that number. */
  private async write(bucket: Bucket, seconds: number): Promise<boolean> {
    const { holder, options } = this;
    for (let writes = 0; writes < WRITES; writes++) {
      // Until it has the lease, a command has nothing to finish or give back.
      if (!this.bucket && options.signal?.aborted) throw new BusyError("It was interrupted.");
      const { removed, wantedHoldSeconds } = this;
      const number = this.number + 1;
      const startedAt = Date.now();
      const terms = { holder, command: options.command, by: options.by ?? hostname(), seconds, removed };
      const name = `${this.folder}${String(LAST_NUMBER - number).padStart(12, "0")}.json`;
      const metadata = Object.fromEntries(Object.entries(terms).map(([key, value]) => [key, String(value)]));
      if (await bucket.create(name, { format: "reliable-pubsub/lease", version: 1, ...terms }, metadata)) {
        this.number = number;
        this.removed -= removed;
        this.renewedAt = startedAt;
        this.endsAt = startedAt + seconds * 1000;
        this.statedHoldSeconds = wantedHoldSeconds;
        return true;
      }
      // The object that is there may be this command's own, whose reply was lost in this call or an earlier one.
      await this.readHistory(bucket);
      const [newest] = this.history;
      if (newest?.holder !== holder || newest.number < number) return false;
      this.number = newest.number;
      this.removed -= newest.removed;
    }
    throw new Error(`gs://${bucket.name} stores the lease, but does not confirm it.`);
  }

  /** Reads the newest objects, and returns the time on Google's clock. */
  private async readHistory(bucket: Bucket): Promise<number> {
    const { objects, now } = await bucket.first(this.folder, HISTORY);
    this.history = objects.flatMap((object) => this.parse(object) ?? []);
    return now;
  }

  private parse({ name, timeCreated, metadata }: ListedObject): LeaseObject | undefined {
    const digits = /^(\d{12})\.json$/.exec(name.slice(this.folder.length))?.[1];
    if (!digits) return undefined;
    const terms = termsSchema.safeParse(metadata).data ?? { holder: "", command: "", by: "", seconds: 0, removed: 0 };
    return { ...terms, number: LAST_NUMBER - Number(digits), createdAt: Date.parse(timeCreated) };
  }
}

const nameOf = ({ command, by }: LeaseObject): string => `\`dlq ${command}\` by ${by}`;
