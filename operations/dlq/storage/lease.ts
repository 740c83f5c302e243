// One command at a time on a drain. docs/dlq.md describes the stored format.
import { randomUUID } from "node:crypto";
import { hostname } from "node:os";
import { z } from "zod";
import { asError } from "../../../client/errors";
import { pause } from "../../../client/pause";
import { BUCKET_LABEL } from "../../../table/expand/pubsub";
import { BusyError } from "../errors";
import { DEFAULT_WAIT_MS, PATIENCE } from "../limits";
import type { Notes } from "../notes";
import type { Queue } from "../queue";
import type { ReadOptions } from "../reading/source";
import { Bucket, type Listed } from "./bucket";

export interface LeaseOptions extends ReadOptions {
  readonly command: string;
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
  /** Messages acked since the holder's previous entry. */
  removed: z.coerce.number(),
});
type Entry = z.infer<typeof termsSchema> & { readonly number: number; readonly at: number };

/** Names count down from this, so that a listing starts with the newest. */
const LAST_NUMBER = 999_999_999_999;
/** Enough entries to reach back past Monitoring's delay. */
const HISTORY = 100;
const RENEWAL_SECONDS = 15;
const MARGIN_SECONDS = 5;
/** A killed command's pull can lease messages for this long. */
const PULL_SECONDS = 20;
export const MIN_HOLD_SECONDS = 30;
const MAX_HOLD_SECONDS = 600;
/** Leases get longer as more messages are held, which keeps renewals at about 400 KB a second. */
const HELD_PER_SECOND = 1000;

/**
 * Operators can only create objects. So taking, renewing and giving back the lease each create the next numbered object,
 * and of two commands that try the same number, Storage lets one through.
 */
export class DrainLease {
  /** Messages may stay hidden after the command, so the lease must run out with theirs. */
  leavesHidden = false;
  private readonly holder = randomUUID();
  private readonly folder: string;
  /** Undefined where it works without a lease. */
  private bucket?: Bucket;
  private history: Entry[] = [];
  private number = 0;
  private removed = 0;
  private hold = { wanted: MIN_HOLD_SECONDS, stated: MIN_HOLD_SECONDS };
  private endsAt = 0;
  private timer?: NodeJS.Timeout;
  private writing: Promise<void> = Promise.resolve();

  private constructor(
    private readonly queue: Queue,
    private readonly options: LeaseOptions,
  ) {
    this.folder = `dlq-leases/${queue.drain.name}/`;
  }

  /** Throws a `BusyError` if another command keeps it. A bucket that cannot be used stops nothing, and is warned of. */
  static async take(queue: Queue, options: LeaseOptions): Promise<DrainLease> {
    const lease = new DrainLease(queue, options);
    const { drain, live } = queue;
    const label = drain.labels[BUCKET_LABEL];
    const warn = (why: string): void =>
      options.notes.warn(`Make sure that nobody else works on ${drain.name}, since no lease keeps them off: ${why}`);
    if (!label) warn(`it has no ${BUCKET_LABEL} label.`);
    const name = label ?? options.bucket;
    if (!name) return lease;
    lease.bucket = new Bucket(live.connection, name);
    await lease.awaitTurn().catch((error: unknown) => {
      if (error instanceof BusyError) throw error;
      lease.bucket = undefined;
      warn(asError(error).message);
    });
    if (lease.bucket) lease.timer = setInterval(() => void lease.renew(), RENEWAL_SECONDS * 1000).unref();
    return lease;
  }

  /** How long the messages' leases may be. It grows only once an entry says so, for whoever comes after a kill. */
  holdSeconds(held: number): number {
    const wanted = Math.min(Math.ceil(held / HELD_PER_SECOND), MAX_HOLD_SECONDS);
    this.hold.wanted = Math.max(this.hold.wanted, wanted);
    return this.bucket ? this.hold.stated : this.hold.wanted;
  }

  countRemoved(messages: number): void {
    this.removed += messages;
  }

  /** What earlier commands may have taken off the drain since a time on Google's clock. */
  removedSince(time: number): number {
    return this.history.reduce((sum, { at, removed }) => sum + (at >= time ? removed : 0), 0);
  }

  /** It never throws. */
  renew(): Promise<void> {
    return this.inTurn(async () => {
      const isKept = await this.write(this.seconds()).catch(() => Date.now() + RENEWAL_SECONDS * 1000 < this.endsAt);
      if (isKept) return;
      this.bucket = undefined;
      this.options.onLost(`Its lease on ${this.queue.drain.name} ran out, so another command may be at work there.`);
    });
  }

  /** A failure only makes the next command wait, so it is noted. */
  release(): Promise<void> {
    clearInterval(this.timer);
    return this.inTurn(async () => {
      const { notes } = this.options;
      const seconds = this.leavesHidden ? this.seconds() : 0;
      if (seconds > 0)
        notes.add(`Some messages may be hidden for now, so the next command waits up to ${seconds} seconds.`);
      await this.write(seconds).catch(({ message }: Error) =>
        notes.add(`The next command must wait for this one's lease to run out. ${message}`),
      );
    });
  }

  private inTurn(work: () => Promise<void>): Promise<void> {
    return (this.writing = this.writing.then(() => this.bucket && work()));
  }

  /** A holder that renews is at work, and is not waited for. One that does not may have been killed. */
  private async awaitTurn(): Promise<void> {
    const { waitMs = DEFAULT_WAIT_MS, signal = new AbortController().signal, onProgress } = this.options;
    const giveUpAt = performance.now() + PATIENCE * waitMs;
    for (let awaited: Entry | undefined; ;) {
      const now = await this.look().catch((error: Error) => {
        // Once it has seen a holder, it does not go on as if there were none.
        throw awaited
          ? new BusyError(`\`dlq ${awaited.command}\` by ${awaited.by} may still be at work. ${error.message}`)
          : error;
      });
      const [newest] = this.history;
      const left = newest?.seconds ? Math.ceil((newest.at - now) / 1000) + newest.seconds : 0;
      this.number = newest?.number ?? 0;
      if (!newest || left <= 0) {
        if (await this.write(this.seconds())) return;
        if (this.history[0]?.number === newest?.number) throw new Error(`${this.folder} did not keep its lease.`);
        continue;
      }
      if (awaited?.holder !== newest.holder) awaited = newest;
      const who = `\`dlq ${newest.command}\` by ${newest.by}`;
      const isAtWork = newest.number > awaited.number;
      if (isAtWork || signal.aborted || performance.now() >= giveUpAt) {
        const ending = isAtWork ? "" : ` If it was killed, its lease runs out in ${left} seconds.`;
        throw new BusyError(
          `${who} is working on ${this.queue.drain.name}; run this again when it has ended.${ending}`,
        );
      }
      onProgress?.(newest.seconds - left, newest.seconds, "seconds, waiting for another command's lease");
      await pause(Math.min(waitMs, 1000), signal);
    }
  }

  private seconds(): number {
    const hiddenFor = Math.max(this.hold.wanted, PULL_SECONDS + this.queue.drain.ackDeadline);
    return RENEWAL_SECONDS + hiddenFor + MARGIN_SECONDS;
  }

  /** False if another command has taken the next number. */
  private async write(seconds: number): Promise<boolean> {
    const { holder, removed, hold, options } = this;
    const [number, wanted, startedAt] = [this.number + 1, hold.wanted, Date.now()];
    const terms = { holder, command: options.command, by: options.by ?? hostname(), seconds, removed };
    const name = `${this.folder}${String(LAST_NUMBER - number).padStart(12, "0")}.json`;
    const metadata = Object.fromEntries(Object.entries(terms).map(([key, value]) => [key, String(value)]));
    if (!(await this.bucket!.create(name, { format: "reliable-pubsub/lease", version: 1, ...terms }, metadata))) {
      // It may be our own, whose reply was lost, in this call or in an earlier one.
      await this.look();
      const [newest] = this.history;
      if (newest?.holder !== holder || newest.number < number) return false;
      this.number = newest.number;
      this.removed -= newest.removed;
      return this.write(seconds);
    }
    this.number = number;
    this.removed -= removed;
    this.endsAt = startedAt + seconds * 1000;
    hold.stated = wanted;
    return true;
  }

  /** Reads the newest entries, and returns the time on Google's clock. */
  private async look(): Promise<number> {
    const { objects, now } = await this.bucket!.first(this.folder, HISTORY);
    this.history = objects.flatMap((object) => this.entryOf(object) ?? []);
    return now;
  }

  private entryOf({ name, timeCreated, metadata }: Listed): Entry | undefined {
    const digits = /^(\d{12})\.json$/.exec(name.slice(this.folder.length))?.[1];
    if (!digits) return undefined;
    const terms = termsSchema.safeParse(metadata).data ?? { holder: "", command: "", by: "", seconds: 0, removed: 0 };
    return { ...terms, number: LAST_NUMBER - Number(digits), at: Date.parse(timeCreated) };
  }
}
