import { OutageError, PermanentError, RetryAfter } from "../errors";
import { InterruptedError } from "../stores/store";
import type { Actions } from "./actions";
import { afterFailure, type Facts } from "./after-failure";
import type { ProcessingSettings } from "./options";
import type { Outages } from "./outages";
import type { Reporter } from "./reporter";
import { CrashError } from "./saved-runner";
import type { Task } from "./task";
import type { ReceivedEvent } from "../event";

const RETRY_MS = { first: 10, max: 1000 };

/** Deals with a failure: charges the event if it is to blame, and carries out what `afterFailure` says. */
export class Recovery {
  constructor(
    private readonly settings: ProcessingSettings<unknown>,
    private readonly actions: Pick<Actions<unknown>, "deadLetter" | "recordAttempts">,
    private readonly outages: Outages | undefined,
    private readonly reporter: Reporter,
    private readonly stopping: AbortSignal,
  ) {}

  async after(
    task: Task,
    error: Error,
    { wasSaving }: { wasSaving: boolean },
  ): Promise<"settled" | "handBack" | "tryAgain"> {
    const { job, attemptNumber } = task;
    const failure = this.charge(task, error);
    if (!(error instanceof CrashError)) await this.actions.recordAttempts(task);

    let deadLetterFailed = false;
    while (!job.cancelled) {
      const step = afterFailure({
        ...this.factsOf(task),
        failure,
        canSave: task.canSave && !wasSaving,
        deadLetterFailed,
      });
      switch (step) {
        case "handBack":
          return "handBack";
        case "save":
          job.isAtRisk = true;
          return "tryAgain";
        case "retry":
          await job.sleep("others", Math.random() * this.retryMs(task));
          return "tryAgain";
        case "awaitRecovery":
          await this.outages?.hold(job);
          return "tryAgain";
        case "backOff":
          // A dead letter that cannot be published is not the event's fault, so that wait spares its lease.
          if (deadLetterFailed) await job.sleep("others", Math.max(task.dueAt - Date.now(), RETRY_MS.max));
          else await this.waitUnlessOutage(task, task.dueAt - Date.now());
          return "tryAgain";
        case "awaitEvidence":
          if (await this.waitUnlessOutage(task, this.outages?.doubtMs(job) ?? 0)) return "tryAgain";
          break;
        case "deadLetter": {
          const result = await this.actions.deadLetter(task, error, attemptNumber);
          if (result === "settled") return result;
          // A lock is waited for here, since a dead letter that has failed makes the handler run again.
          deadLetterFailed = result === "failed" || this.stopping.aborted;
          if (!deadLetterFailed) await job.sleep("others", (Math.random() * RETRY_MS.max) / this.settings.speed);
        }
      }
    }
    return "handBack";
  }

  /** Says what kind of failure this is, reports it, and spends an attempt on it if the event is to blame. */
  private charge(task: Task, error: Error): Facts["failure"] {
    const { job, event } = task;
    task.event = undefined;
    if (error instanceof CrashError) return "permanent";
    if (error instanceof RetryAfter && this.delay(task, error, event)) return "delay";
    // A delay holds until the event is saved with it.
    if (task.fromStore) task.isDelayed = false;
    task.interruptions = error instanceof InterruptedError ? task.interruptions + 1 : 0;
    if (error instanceof InterruptedError && task.interruptions <= error.freeRetries) return "interruption";

    const isDeclaredOutage = Boolean(this.outages) && error instanceof OutageError;
    if (event) this.reporter.failure(event, error, { isDeclaredOutage });
    if (job.cancelled) return "interruption";
    if (!isDeclaredOutage) task.attemptNumber++;
    const isPermanent = error instanceof PermanentError;
    if (!isPermanent && this.outages?.isPartOfOutage(job, error)) return "outage";
    job.spent++;
    task.dueAt = Date.now() + this.settings.backoffMs(job.spent);
    return isPermanent ? "permanent" : "ordinary";
  }

  /** False if the delay cannot be honoured. */
  private delay(task: Task, { ms }: RetryAfter, event: ReceivedEvent | undefined): boolean {
    const { job, fromStore } = task;
    const { keyStore, speed } = this.settings;
    if (!keyStore || this.settings.isPush) {
      const why = keyStore ? "a server that gets pushes may not be awake then" : "the store cannot save events";
      this.reporter.warnRarely("delay", job, `threw RetryAfter, which counts as an ordinary failure, because ${why}.`);
      return false;
    }
    task.dueAt = Date.now() + Math.ceil(ms / speed);
    task.isDelayed = true;
    if (fromStore) fromStore.resumeAt = task.dueAt;
    else task.canSave = true;
    if (event) this.reporter.delayed(event, new Date(task.dueAt));
    return true;
  }

  private retryMs({ interruptions }: Task): number {
    return Math.min(RETRY_MS.first * 2 ** interruptions, RETRY_MS.max) / this.settings.speed;
  }

  private factsOf({ job }: Task): Omit<Facts, "failure" | "canSave" | "deadLetterFailed"> {
    const { strictOrder, maxAttempts, deliveryLimit = Infinity } = this.settings;
    return {
      source: job.source,
      hasKey: Boolean(job.message.orderingKey),
      strictOrder,
      spent: job.spent,
      maxAttempts,
      isAtRisk: job.isAtRisk,
      isLastDelivery: job.message.deliveryAttempt >= deliveryLimit,
      mayBeOutage: (this.outages?.doubtMs(job) ?? 0) > 0,
      isStopping: this.stopping.aborted,
    };
  }

  /** True if an outage came to light during the wait, which takes back the attempts that the event spent here. */
  private async waitUnlessOutage(task: Task, ms: number): Promise<boolean> {
    const { job } = task;
    const wasOutage = await (this.outages ? this.outages.backOff(job, ms) : job.sleep("backoff", ms));
    if (!wasOutage) return false;
    job.spent = task.spentElsewhere;
    task.dueAt = 0;
    return true;
  }
}
