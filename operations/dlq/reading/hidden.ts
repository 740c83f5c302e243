import { POINTS, readMetric, type Sample } from "../../google";
import type { Queue } from "../queue";
import { MIN_HOLD_SECONDS, type DrainLease } from "../storage/lease";

/** How sure a command is to have seen the whole drain. */
export interface Reading {
  /** For how long pulls had to bring nothing new. */
  readonly quietSeconds: number;
  /** The greatest depth in Monitoring's newest samples, less what commands have taken off since. Absent with no fresh sample. */
  readonly counted?: number;
  /** What may be left unseen, and why. */
  readonly doubt?: string;
}

/** A sample comes two minutes late and stands for a minute, and there can be gaps. */
const FRESH_MS = 7 * 60_000;
const SAMPLE_MS = 60_000;
const MARGIN_SECONDS = 1;

/** Tells whether a drain may have messages that pulls did not bring: held by another reader, or by a lost reply. */
export class HiddenMessages {
  private readonly startedAt = Date.now();
  private readonly othersHoldUntil: number;
  /** When the leases end that a failed pull may have taken while the drain was being read. */
  private lostUntil = 0;
  /** The same for any failed pull, also one that came after the reading. */
  private anyLostUntil = 0;
  /** The newest first. */
  private samples: readonly Sample[] = [];
  /** How many of the messages seen reached the drain in each second that a fresh sample can precede. */
  private readonly arrivals = new Map<number, number>();

  constructor(
    private readonly queue: Queue,
    private readonly lease: DrainLease,
  ) {
    this.othersHoldUntil = this.endOfLease(MIN_HOLD_SECONDS);
  }

  get counted(): number | undefined {
    return this.samples.length > 0 ? Math.max(...this.samples.map((sample) => this.countOf(sample))) : undefined;
  }

  get isAnyLost(): boolean {
    return performance.now() < this.anyLostUntil;
  }

  saw(publishTime: number): void {
    if (publishTime < this.startedAt - FRESH_MS) return;
    const second = publishTime - (publishTime % 1000);
    this.arrivals.set(second, (this.arrivals.get(second) ?? 0) + 1);
  }

  pullFailed({ isReading }: { isReading: boolean }): void {
    this.anyLostUntil = this.endOfLease();
    if (isReading) this.lostUntil = this.anyLostUntil;
  }

  /** Fetches the newest samples. A command goes ahead without Monitoring too. */
  async recount(): Promise<void> {
    const { drain, live } = this.queue;
    const samples = await readMetric(live.connection, "depth", drain.path, FRESH_MS).catch(() => undefined);
    if (samples?.length) this.samples = samples.slice(0, POINTS);
  }

  doubt(allSeen: number): string | undefined {
    const { counted = 0, queue } = this;
    const seen = this.inSamples(allSeen);
    if (seen < counted) {
      const cause = "held by another reader or a killed command, or gone since, as Monitoring is minutes behind";
      return `Monitoring last counted ${counted} on ${queue.drain.name}, and this command saw ${seen} of them. The other ${counted - seen} are ${cause}.`;
    }
    if (performance.now() < this.lostUntil) return "A pull failed, and what it carried is hidden until its lease ends.";
    return undefined;
  }

  /** Whether a lease may still end, or a newer sample still come. */
  mayClearUp(seen: number): boolean {
    const now = performance.now();
    if (now < this.lostUntil) return true;
    // An ordered drain hides a key's later messages itself.
    if (this.queue.drain.ordered) return false;
    const tooHigh = this.samples.find((sample) => this.countOf(sample) > this.inSamples(seen));
    if (!tooHigh) return false;
    return now < this.othersHoldUntil || tooHigh.time.getTime() < this.startedAt;
  }

  /** How many of the messages seen the samples can count. Those that came later must not make up for hidden ones. */
  private inSamples(seen: number): number {
    const sampledAt = this.samples[0]?.time.getTime() ?? Infinity;
    const later = [...this.arrivals].filter(([second]) => second > sampledAt);
    return seen - later.reduce((sum, [, count]) => sum + count, 0);
  }

  private countOf({ value, time }: Sample): number {
    return Math.max(0, value - this.lease.removedSince(time.getTime() - SAMPLE_MS));
  }

  private endOfLease(atLeast = 0): number {
    return performance.now() + (Math.max(this.queue.drain.ackDeadline, atLeast) + MARGIN_SECONDS) * 1000;
  }
}
