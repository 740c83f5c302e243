import type { PubSub } from "@google-cloud/pubsub";
import { asError, OutageError } from "../errors";
import { DELIVERY_LIMIT } from "../options";
import { BusyError } from "../stores/store";
import { Actions } from "./actions";
import type { Host, ProcessingStats } from "./host";
import type { Job } from "./job";
import type { ProcessingSettings } from "./options";
import { Outages } from "./outages";
import { Recovery } from "./recovery";
import { Reporter } from "./reporter";
import { SavedEvents } from "./saved-events";
import { identityOf, taskOf, type FromStore, type Identity, type Task } from "./task";
import { keepUp } from "./upkeep";
import { observe } from "../metrics";
import { RewindingError, waitingIn, type Waiting } from "../stores/keys";

const BUSY_MS = { first: 10, max: 1000, warnAfter: 10_000 };
/** How long a handler may keep an event that is running out of deliveries from being saved. */
const MAKE_WAY_MS = 5000;

/**
 * Takes one event to its end: handled once, dead-lettered, or saved in the store. It knows nothing of leases.
 * Its caller gives it one event of a key at a time.
 */
export class Processor<Transaction> {
  readonly outages: Outages | undefined;
  readonly actions: Actions<Transaction>;
  private readonly recovery: Recovery;
  private readonly reporter: Reporter;
  private readonly stopping = new AbortController();
  private savedEvents: SavedEvents | undefined;
  private identity: Identity = { name: "", formerName: undefined };

  constructor(
    private readonly settings: ProcessingSettings<Transaction>,
    private readonly host: Host,
  ) {
    const { outage, backoffMs, log } = settings;
    this.reporter = new Reporter(host, log);
    this.outages = outage && new Outages({ ...outage, backoffMs }, this.reporter);
    this.actions = new Actions(settings, host, this.reporter, {
      succeeded: (startedAt) => this.outages?.succeeded(startedAt),
      released: (keyId) => this.savedEvents?.run(keyId),
    });
    this.recovery = new Recovery(settings, this.actions, this.outages, this.reporter, this.stopping.signal);
  }

  /** Wait for this before the first job. It rejects where the promise of once and in order cannot be kept. */
  async start(pubsub: PubSub): Promise<void> {
    const { settings, host, stopping } = this;
    this.identity = await identityOf(pubsub, settings);
    // A store that is down is waited for, like any other outage.
    await settings.store.check?.().catch((error: unknown) => error instanceof OutageError || Promise.reject(error));
    if (stopping.signal.aborted) return;
    const { keyStore } = settings;
    const process = (job: Job, fromStore: FromStore): Promise<boolean> => this.process(job, fromStore);
    this.savedEvents = keyStore && new SavedEvents(keyStore, this.identity.name, settings, host, process);
    await this.savedEvents?.start();
    if (stopping.signal.aborted) return;

    keepUp(stopping.signal, this.identity.name, settings, host);
    if (!keyStore) return;
    const read = async (): Promise<Waiting> => waitingIn(await keyStore.blockedKeys(this.identity.name));
    stopping.signal.addEventListener("abort", observe(["blockedKeys", "savedEvents"], host.metrics.attributes, read));
  }

  /** The outage that is being waited out. */
  get outage(): Error | undefined {
    return this.reporter.outage;
  }

  stats(): ProcessingStats {
    return { running: this.actions.running, paused: this.outages?.isPaused ?? false, ...this.reporter.stats() };
  }

  /** From now on, a job that would have to wait is refused. Resolves when no saved event is running. */
  async stop(): Promise<void> {
    this.stopping.abort();
    await this.savedEvents?.stop();
  }

  /** Calls off the saved events that are running. */
  abandon(reason: Error): void {
    for (const job of this.savedEvents?.jobs ?? []) job.cancel(reason);
  }

  /** True if the message may be acked, and false if it must be delivered again. It never rejects. */
  async process(job: Job, fromStore?: FromStore): Promise<boolean> {
    const task = taskOf(job, this.identity, this.settings, fromStore);
    const timer = this.makeWayFor(job);
    const isSettled = await this.tryUntilSettled(task);
    clearTimeout(timer);
    this.outages?.left(job, isSettled || task.isDelayed);
    if (!isSettled || job.source !== "push" || !task.releases) return isSettled;
    // Between requests a server may have no CPU, or no instance. So a push is acked only after its key's saved events.
    return (await this.waitForRun(job, task.releases)) && !job.cancelled && task.releases;
  }

  private async tryUntilSettled(task: Task): Promise<boolean> {
    const { job } = task;
    const mustSave = (): boolean => task.canSave && job.isAtRisk;
    // A key's new events let the saved ones go first. If they joined them instead, the line might never end.
    const run = task.fromStore || mustSave() ? undefined : this.savedEvents?.runOf(job.message.orderingKey);
    if (run && !(await this.waitForRun(job, run))) return false;

    while (!job.cancelled) {
      const wasSaving = mustSave();
      const result = await (wasSaving ? this.actions.save(task) : this.actions.attempt(task)).catch(asError);
      if (result === "settled") return true;
      if (result === "late") return false;
      // Without outages, a rewind is waited for as a lock is.
      const isBusy = result instanceof BusyError || (result instanceof RewindingError && !this.outages);
      if (result instanceof Error && !isBusy) {
        const next = await this.recovery.after(task, result, { wasSaving });
        if (next !== "tryAgain") return next === "settled";
      } else {
        task.event = undefined;
        if (this.stopping.signal.aborted) return false;
        await job.sleep(
          "others",
          result === "full" || result instanceof Error ? this.busyMs(task, result) : result.waitMs,
        );
      }
    }
    return false;
  }

  /** A save needs its key's lock, and the handler that has it may hang through all of Google's remaining deliveries. */
  private makeWayFor({ source, message }: Job): NodeJS.Timeout | undefined {
    const { deliveryLimit = DELIVERY_LIMIT.min, speed } = this.settings;
    if (source !== "pull" || message.deliveryAttempt <= deliveryLimit / 2) return undefined;
    const abort = (): unknown => this.stopping.signal.aborted || this.savedEvents?.abortAttempt(message.orderingKey);
    return setTimeout(abort, MAKE_WAY_MS / speed);
  }

  /** False if there is no time to wait. */
  private async waitForRun(job: Job, run: Promise<unknown>): Promise<boolean> {
    if (this.stopping.signal.aborted) return false;
    void run.then(() => job.wake());
    await job.sleep("others");
    return true;
  }

  /** How long to wait for a lock, or for room in the store. */
  private busyMs(task: Task, obstacle: "full" | Error): number {
    if (!task.hasWarned && (obstacle === "full" || task.waitedMs >= BUSY_MS.warnAfter)) {
      task.hasWarned = true;
      const full =
        `is held unacked, because its key has maxBlockedEvents (${this.settings.maxBlockedEvents}) in the store. ` +
        "A replay of the key's dead letter would queue behind it: raise maxBlockedEvents to let that through.";
      this.reporter.warn(task.job, obstacle === "full" ? full : "waits for a lock that another replica holds.");
    }
    const ms = Math.min(BUSY_MS.first + task.waitedMs, BUSY_MS.max);
    task.waitedMs += ms;
    return ms;
  }
}
