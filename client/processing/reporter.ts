import type { ReceivedEvent } from "../event";
import { Warnings, type Log } from "../log";
import type { Host, ProcessingStats } from "./host";
import type { Job } from "./job";
import type { Outcome } from "./strict-order";

/** Counts, emits and logs what becomes of events. */
export class Reporter {
  /** What began the outage that is being waited out. */
  outage: Error | undefined;
  private readonly counts = {
    handled: 0,
    duplicate: 0,
    skipped: 0,
    blocked: 0,
    saved: 0,
    delayed: 0,
    failed: 0,
    deadLettered: 0,
  };
  private readonly warnings: Warnings;

  constructor(
    private readonly host: Host,
    private readonly log: Log,
  ) {
    this.warnings = new Warnings((warning) => host.warn(warning));
  }

  stats(): Omit<ProcessingStats, "running" | "paused"> {
    const { duplicate: duplicates, ...others } = this.counts;
    return { duplicates, ...others };
  }

  /** `error` is the reason of a dead letter. */
  outcome(outcome: Outcome, event: ReceivedEvent, error?: Error): void {
    if (outcome === "full" || outcome === "stale") return;
    this.count(outcome);
    if (outcome !== "deadLettered") this.host.notify(outcome, event);
    else if (error) this.host.notify(outcome, event, error);
    const { eventId, key } = event;
    if (outcome === "blocked") this.log("info", "An event waits behind its key's dead letter", { eventId, key });
    if (outcome === "skipped") this.log("info", "Skipped an event, as an operator asked", { eventId, key });
  }

  /** A declared outage is logged once, as it begins, and not at each probe. */
  failure(event: ReceivedEvent, error: Error, { isDeclaredOutage }: { isDeclaredOutage: boolean }): void {
    this.count("failed");
    this.host.notify("failed", event, error);
    const { eventId, key, attempt } = event;
    if (!isDeclaredOutage) this.log("warn", "An attempt failed", { eventId, key, attempt, error });
  }

  delayed(event: ReceivedEvent, until: Date): void {
    this.count("delayed");
    this.host.notify("delayed", event, until);
  }

  paused(error: Error): void {
    this.outage = error;
    this.log("warn", "Paused for an outage, and will resume by itself", { error });
    this.host.notify("paused", error);
  }

  resumed(): void {
    this.outage = undefined;
    this.log("info", "Resumed after an outage");
    this.host.notify("resumed");
  }

  warn(job: Job, text: string): void {
    this.host.warn(aboutEvent(job, text));
  }

  /** For trouble that a fault in the service would bring about at every event. */
  warnRarely(kind: string, job: Job, text: string): void {
    this.warnings.report(kind, aboutEvent(job, text));
  }

  private count(what: keyof Reporter["counts"]): void {
    this.counts[what]++;
    this.host.metrics.reached(what);
  }
}

const aboutEvent = ({ eventId }: Job, text: string): Error => new Error(`Event ${JSON.stringify(eventId)} ${text}`);
