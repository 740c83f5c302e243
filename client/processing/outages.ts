import { OutageError } from "../errors";
import { RecentMap } from "../recent-map";
import type { Job } from "./job";
import type { Reporter } from "./reporter";

/** This many keys that fail, while none succeeds, are taken for an outage. */
const SEVERAL_KEYS = 3;
/** After an event's first failure, other keys get this long to fail too, before it is nacked or dead-lettered. */
const EVIDENCE_MS = 500;
/** Intake slows only after this many failures in a row, or an outage that many events meet would starve the others. */
const FAILURES_FOR_DOWN = 50;
const PROBE_MS = { min: 20, first: 250, max: 5000 };
const REMEMBERED_EVENTS = 20_000;

/** What is known of an event that has failed. It outlasts a nack. */
interface History {
  readonly firstFailedAt: number;
  /** The event failed both before and after another one succeeded, so its failures are no evidence of an outage. */
  isToBlame: boolean;
}

export interface OutageSettings {
  readonly maxMs: number;
  readonly backoffMs: (failures: number) => number;
}

const keyOf = ({ message, eventId }: Job): string => message.orderingKey || eventId;

/**
 * Tells an outage from poison, and holds the events that wait one out. An outage is *declared* by an `OutageError`,
 * or *suspected* from ordinary errors. Held events take turns as the probe.
 */
export class Outages {
  isPaused = false;
  /** Rises with each probe. */
  probes = 0;
  private readonly histories = new RecentMap<History>(REMEMBERED_EVENTS);
  /** The keys that have failed with no success since, each with the time of its first failure. */
  private readonly suspects = new Map<string, number>();
  /** The jobs whose last attempt ended in an `OutageError`. */
  private readonly declared = new Set<Job>();
  /** The jobs that wait out an outage, in the order in which they get to probe. */
  private readonly held = new Set<Job>();
  /** Jobs in a backoff, whose failures a suspected outage would explain. */
  private readonly backingOff = new Set<Job>();
  /** Runs while an outage is suspected, and ends that at `maxMs`. */
  private suspicion: NodeJS.Timeout | undefined;
  private hasGivenUp = false;
  private lastSuccessStart = -Infinity;
  private failuresSinceSuccess = 0;
  private probeTimer: NodeJS.Timeout | undefined;

  constructor(
    private readonly settings: OutageSettings,
    private readonly reporter: Reporter,
  ) {}

  /** Paused, with no sign that anything works. */
  get isDown(): boolean {
    return this.isPaused && this.failuresSinceSuccess >= FAILURES_FOR_DOWN;
  }

  /** A success clears only the keys that had failed before its handler started. */
  succeeded(startedAt: number): void {
    this.lastSuccessStart = Math.max(this.lastSuccessStart, startedAt);
    this.failuresSinceSuccess = 0;
    this.hasGivenUp = false;
    if (this.suspects.size === 0) return;
    for (const [key, failedAt] of this.suspects) if (failedAt < startedAt) this.suspects.delete(key);
    if (this.suspects.size < SEVERAL_KEYS) this.endSuspicion();
  }

  /** Weighs a failure as evidence. If the answer is yes, the caller goes on to `hold`. */
  isPartOfOutage(job: Job, error: Error): boolean {
    this.failuresSinceSuccess++;
    if (error instanceof OutageError) this.declared.add(job);
    else {
      this.weigh(job);
      this.undeclare(job);
      if (!this.suspicion) return false;
    }
    if (!this.isPaused) {
      this.isPaused = true;
      this.probes = 0;
      this.reporter.paused(error);
    }
    return true;
  }

  /** Waits until the outage is over, or it is the job's turn to find out. */
  async hold(job: Job): Promise<void> {
    this.held.add(job);
    this.scheduleProbe();
    await job.sleep("others");
    this.held.delete(job);
  }

  /** Waits out a backoff. True if an outage came to light meanwhile, which explains the job's failures so far. */
  async backOff(job: Job, ms: number): Promise<boolean> {
    if (this.histories.get(job.eventId)?.isToBlame === false) this.backingOff.add(job);
    await job.sleep("backoff", ms);
    if (!this.backingOff.delete(job) || !this.suspicion) return false;
    await this.hold(job);
    return true;
  }

  /** How much longer to wait for other keys to fail, before the job's failure is taken as its own. */
  doubtMs({ eventId }: Job): number {
    const history = this.histories.get(eventId);
    if (!history || history.isToBlame || this.hasGivenUp) return 0;
    return history.firstFailedAt + EVIDENCE_MS - performance.now();
  }

  /** The job has left the processor: for good if `isSettled`, or else to be delivered again. */
  left(job: Job, isSettled: boolean): void {
    if (isSettled && this.histories.delete(job.eventId)) {
      this.suspects.delete(keyOf(job));
      if (this.suspects.size === 0) this.endSuspicion();
    }
    if (isSettled) this.undeclare(job);
    else this.declared.delete(job);
  }

  private weigh(job: Job): void {
    const now = performance.now();
    const history = this.histories.get(job.eventId) ?? { firstFailedAt: now, isToBlame: false };
    this.histories.set(job.eventId, history);
    history.isToBlame ||= this.lastSuccessStart > history.firstFailedAt;
    if (history.isToBlame || this.hasGivenUp || this.settings.maxMs === 0) return;

    this.suspects.set(keyOf(job), history.firstFailedAt);
    if (this.suspicion || this.suspects.size < SEVERAL_KEYS) return;
    const giveUp = (): void => {
      this.hasGivenUp = true;
      this.suspects.clear();
      this.endSuspicion();
    };
    this.suspicion = setTimeout(giveUp, this.settings.maxMs).unref();
    for (const each of this.backingOff) each.wake();
  }

  private endSuspicion(): void {
    if (!this.suspicion) return;
    clearTimeout(this.suspicion);
    this.suspicion = undefined;
    for (const job of this.held) if (!this.declared.has(job)) job.wake();
    this.resumeIfOver();
  }

  /** The job ended without an `OutageError`. If it had declared an outage before, that may be over for the others too. */
  private undeclare(job: Job): void {
    if (this.declared.delete(job)) {
      for (const each of this.declared) each.wake();
      this.declared.clear();
    }
    this.resumeIfOver();
  }

  private resumeIfOver(): void {
    if (!this.isPaused || this.suspicion || this.declared.size > 0) return;
    this.isPaused = false;
    clearTimeout(this.probeTimer);
    this.probeTimer = undefined;
    this.reporter.resumed();
  }

  private scheduleProbe(): void {
    if (this.probeTimer || this.held.size === 0) return;
    const probe = (): void => {
      this.probeTimer = undefined;
      this.probes++;
      this.scheduleProbe();
      const [next] = this.held;
      next?.wake();
    };
    const ms = Math.min(PROBE_MS.first * 2 ** this.probes, PROBE_MS.max, this.settings.backoffMs(this.probes + 1));
    this.probeTimer = setTimeout(probe, Math.max(ms, PROBE_MS.min)).unref();
  }
}
