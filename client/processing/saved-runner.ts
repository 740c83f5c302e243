import { setTimeout as sleep } from "node:timers/promises";
import type { IncomingMessage } from "../attributes";
import { asError } from "../errors";
import { Slots } from "../slots";
import type { KeyStore } from "../stores/keys";
import { BusyError } from "../stores/store";
import type { HandlerSlots } from "./handler-slots";
import type { ProcessingSettings } from "./options";
import { beginAttempt, endAttempt, type Request } from "./saved-attempts";
import type { FromStore, Task } from "./task";

/** The event cannot be tried yet, through no fault of its own. */
export interface Wait {
  readonly waitMs: number;
}

/** Why the handler did not run. A delayed event is "late": it stays in the store, and this replica lets go of it. */
type NotRun = Wait | "stale" | "late";

/** The event has spent its last attempt on a crash. */
export class CrashError extends Error {
  override readonly name = "CrashError";
}

/** The time from marking an attempt to locking its key, during which other replicas must not take it for a crash. */
const CLAIM_MS = { usual: 5000, min: 1000 };
const BUSY_RETRIES = { count: 10, ms: 100 };

/** What an attempt at a saved event needs beyond any other: room for its body, and a mark in the store. */
export class SavedRunner {
  private readonly bytes: Slots;
  private readonly claimMs: number;
  private readonly startedAt = performance.now();

  constructor(
    private readonly store: KeyStore<unknown>,
    private readonly settings: ProcessingSettings<unknown>,
    private readonly slots: HandlerSlots,
  ) {
    this.bytes = new Slots(settings.maxSavedBytes);
    this.claimMs = Math.max(CLAIM_MS.usual / settings.speed, CLAIM_MS.min);
  }

  /** Calls `handle` with the whole message, if it is this replica's turn to. It rejects as `handle` does. */
  async attempt<Result>(
    task: Task,
    saved: FromStore,
    handle: (message: IncomingMessage) => Promise<Result>,
  ): Promise<Result | NotRun> {
    const patienceMs = saved.alonePatienceMs;
    const work = (): Promise<Result | NotRun> => this.marked(task, saved, handle);
    if (patienceMs === undefined) return this.bytes.with(saved.bytes, () => this.slots.withOthers(task.job, work));

    // A process that has just started first saves what the last crash made Google deliver again.
    const untilSettledMs = this.startedAt + this.claimMs - performance.now();
    if (untilSettledMs > 0) return { waitMs: untilSettledMs };
    const result = await this.bytes.with(saved.bytes, () => this.slots.alone(patienceMs, work));
    if (result !== "crowded") return result;
    saved.alonePatienceMs = patienceMs * 2;
    return { waitMs: patienceMs * 4 };
  }

  /** Calls `work` with the whole message, once there is room for its body. */
  withBody<Result>(saved: FromStore, work: (message: IncomingMessage) => Promise<Result>): Promise<Result | "stale"> {
    return this.bytes.with(saved.bytes, () => read(saved, work));
  }

  /** Writes what the event has spent, and when it is due. If that fails, the owner's next attempt writes it. */
  async recordAttempts({ job, record, dueAt, isDelayed }: Task, { keyId, owner }: FromStore): Promise<void> {
    const attempts = { eventId: job.eventId, spent: job.spent, dueAt, isDelayed, owner };
    for (let tries = 0; tries < BUSY_RETRIES.count; tries++) {
      const result = await this.store
        .updateKey({ ...record, keyId }, (found) => endAttempt(found, attempts))
        .catch(asError);
      if (!(result instanceof BusyError)) return;
      await sleep(BUSY_RETRIES.ms);
    }
  }

  private async marked<Result>(
    task: Task,
    saved: FromStore,
    handle: (message: IncomingMessage) => Promise<Result>,
  ): Promise<Result | NotRun> {
    const { job, record } = task;
    if (job.cancelled) return { waitMs: 0 };
    const { maxAttempts, backoffMs } = this.settings;
    const request: Request = {
      eventId: job.eventId,
      message: saved.message,
      owner: saved.owner,
      spent: job.spent,
      maxAttempts,
      isAlone: saved.alonePatienceMs !== undefined,
      now: Date.now(),
      claimMs: (crashes) => Math.max(this.claimMs, crashes > 0 ? backoffMs(crashes) : 0),
    };
    const keyed = { ...record, keyId: saved.keyId };
    const { verdict, spent, dueAt = 0 } = await this.store.updateKey(keyed, (found) => beginAttempt(found, request));
    if (spent !== job.spent) task.spentElsewhere = spent;
    job.spent = spent;
    task.attemptNumber = Math.max(task.attemptNumber, spent + 1);
    // Whatever comes of this, the event is a suspect again only if the store says so.
    saved.alonePatienceMs = verdict === "runAlone" ? this.claimMs : undefined;

    if (verdict === "run") return read(saved, handle);
    if (verdict === "stale") return verdict;
    if (verdict === "delayed") {
      saved.resumeAt = dueAt;
      return "late";
    }
    if (verdict === "crashedOut") {
      task.attemptNumber = spent;
      throw new CrashError("The process ended while this event ran alone");
    }
    const untilDueMs = Math.max(dueAt - Date.now(), 0);
    return { waitMs: verdict === "busy" ? Math.min(untilDueMs, CLAIM_MS.min) : untilDueMs };
  }
}

async function read<Result>(
  saved: FromStore,
  work: (message: IncomingMessage) => Promise<Result>,
): Promise<Result | "stale"> {
  const data = await saved.readBody();
  return data ? work({ ...saved.message, data }) : "stale";
}
