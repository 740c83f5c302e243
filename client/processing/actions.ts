import type { IncomingMessage } from "../attributes";
import { asError, PermanentError } from "../errors";
import { ReceivedEvent } from "../event";
import { BusyError } from "../stores/store";
import { traceAttempt } from "../tracing";
import type { Attempt } from "./attempt";
import { HandlerSlots } from "./handler-slots";
import type { Host } from "./host";
import type { ProcessingSettings } from "./options";
import { Bodies } from "../bodies";
import type { Reporter } from "./reporter";
import { SavedRunner, type Wait } from "./saved-runner";
import type { Outcome } from "./strict-order";
import type { Task } from "./task";
import { Transactions } from "./transactions";

/** How a try ended, unless it failed. "late" means that a stop leaves no time for the handler. */
export type Result = "settled" | "full" | "late" | Wait;

export interface ActionListeners {
  /** A handler that started at this time has succeeded. */
  succeeded(startedAt: number): void;
  /** A key's saved events may run. */
  released(this: void, keyId: string): Promise<boolean> | undefined;
}

/** The weight of the latest handler in `typicalMs`. */
const SMOOTHING = 0.1;
const SAVING_POLL_MS = 10;

/** The three things that can be done with an event: run its handler, save it, and dead-letter it. */
export class Actions<Transaction> {
  /** How many attempts are under way. */
  running = 0;
  /** How long a handler has lately taken to succeed. 0 until one has. */
  typicalMs = 0;
  private readonly slots: HandlerSlots;
  private readonly bodies: Bodies;
  private readonly transactions: Transactions<Transaction>;
  private readonly savedRunner: SavedRunner | undefined;

  constructor(
    private readonly settings: ProcessingSettings<Transaction>,
    private readonly host: Host,
    private readonly reporter: Reporter,
    private readonly listeners: ActionListeners,
  ) {
    this.bodies = new Bodies(host.pubsub, settings);
    this.slots = new HandlerSlots(settings);
    this.transactions = new Transactions(settings, reporter, listeners.released);
    this.savedRunner = settings.keyStore && new SavedRunner(settings.keyStore, settings, this.slots);
  }

  /** Runs the handler once, if the store says that it should. It rejects if the attempt fails. */
  async attempt(task: Task): Promise<Result> {
    const { job, fromStore } = task;
    if (!fromStore || !this.savedRunner) return this.slots.withOthers(job, () => this.handle(task, job.message));
    // The key's redeliveries are saved first. They need its lock, and this handler may crash the process.
    if (this.host.holdsRedelivery(job.message.orderingKey)) return { waitMs: SAVING_POLL_MS };
    const result = await this.savedRunner.attempt(task, fromStore, (message) => this.handle(task, message));
    if (result === "late") await this.recordAttempts(task);
    return result === "stale" ? "settled" : result;
  }

  /** Puts a delivered event in the store, with the attempts that it has spent. It rejects if the store does. */
  async save(task: Task): Promise<Result> {
    const { eventId, message, spent } = task.job;
    const event = new ReceivedEvent(message, task.attemptNumber);
    task.event = event;
    const save = { eventId, spent, dueAt: task.dueAt, isDelayed: task.isDelayed, owner: "" };
    return this.reported(await this.transactions.update(task, message, async () => ({ save })), event);
  }

  /** A key is blocked in the transaction within which its dead letter is published. */
  async deadLetter(task: Task, error: Error, attemptNumber: number): Promise<"settled" | "busy" | "failed"> {
    const { job, fromStore } = task;
    const unpublished = new Error("The dead letter was not published");
    const send = async (message: IncomingMessage): Promise<Result> => {
      const event = new ReceivedEvent(message, attemptNumber);
      const publish = async (): Promise<"deadLettered"> => {
        if (await this.host.deadLetter(message, event, error, this.transactions.blocksKey(message)))
          return "deadLettered";
        throw unpublished;
      };
      return this.reported(
        await (task.takesTurn ? this.transactions.update(task, message, publish) : publish()),
        event,
        error,
      );
    };
    try {
      const result = await (fromStore && this.savedRunner
        ? this.savedRunner.withBody(fromStore, send)
        : send(job.message));
      return result === "full" ? "failed" : "settled";
    } catch (cause) {
      if (cause instanceof BusyError) return "busy";
      if (cause === unpublished) return "failed";
      this.reporter.warn(job, `could not block its key, so it is kept and tried again. ${asError(cause).message}`);
      return "failed";
    }
  }

  /** Tells the store what a saved event has spent, after an attempt that did not settle it. */
  async recordAttempts(task: Task): Promise<void> {
    if (task.fromStore) await this.savedRunner?.recordAttempts(task, task.fromStore);
  }

  private async handle(task: Task, message: IncomingMessage): Promise<Result> {
    const { job, record } = task;
    const { settings } = this;
    const start = performance.now();
    if (job.cancelled || start + this.typicalMs > this.host.deadline()) return "late";
    const event = new ReceivedEvent(message, task.attemptNumber);
    task.event = event;
    const handler = async (transaction: Transaction, attempt: Attempt): Promise<void> => {
      if (message.fault) throw new PermanentError(message.fault);
      await this.bodies.prepare(event);
      await settings.handler.call(undefined, event, {
        transaction,
        idempotencyKey: record.id,
        get signal() {
          return attempt.signal;
        },
      });
    };

    this.running++;
    try {
      const outcome = await traceAttempt(settings.subscription, event, job.source === "push", async (span) => {
        const reached = await this.transactions.handle(task, message, handler);
        span?.setAttribute("reliable_pubsub.outcome", reached);
        return reached;
      });
      if (outcome === "handled") {
        this.typicalMs += (performance.now() - start - this.typicalMs) * (this.typicalMs ? SMOOTHING : 1);
        this.listeners.succeeded(start);
      }
      this.host.metrics.attempted(start);
      return this.reported(outcome, event);
    } catch (error) {
      if (!(error instanceof BusyError)) this.host.metrics.attempted(start, asError(error));
      throw error;
    } finally {
      this.running--;
    }
  }

  private reported(outcome: Outcome, event: ReceivedEvent, error?: Error): Result {
    this.reporter.outcome(outcome, event, error);
    return outcome === "full" ? outcome : "settled";
  }
}
