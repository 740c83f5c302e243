import { partOf, RESTORE, SKIP, type IncomingMessage } from "../attributes";
import { KeyHeldError, RewindingError, type Found, type KeyedRecord } from "../stores/keys";
import { eventRecord, fingerprintOf, type Effect } from "../stores/store";
import { Attempt } from "./attempt";
import type { ProcessingSettings } from "./options";
import type { Reporter } from "./reporter";
import { afterItsTurn, unlessItsTurn, type Action, type Decision, type Outcome, type Turn } from "./strict-order";
import type { Task } from "./task";

/** Google's count is not exact, so a push is saved past `maxBlockedEvents` this many deliveries before its last. */
const LAST_PUSHES = 10;

/** Acts on an event within the store's transaction, and only if it is new and it is its key's turn. */
export class Transactions<Transaction> {
  constructor(
    private readonly settings: ProcessingSettings<Transaction>,
    private readonly reporter: Reporter,
    /** Runs a key's saved events. */
    private readonly released: (keyId: string) => Promise<boolean> | undefined,
  ) {}

  /** Runs `handler` as one attempt, which the job can call off. */
  async handle(
    task: Task,
    message: IncomingMessage,
    handler: (transaction: Transaction, attempt: Attempt) => Promise<unknown>,
  ): Promise<Outcome> {
    const { job } = task;
    const { store, keyStore, timeLimit } = this.settings;
    if (SKIP in message.attributes && !keyStore) return "skipped";
    // What an operator sent needs more of the store than whether the event has a record.
    task.takesTurn ||= SKIP in message.attributes || RESTORE in message.attributes || partOf(message) !== undefined;
    const record = recordOf(task, message);
    const lateUse =
      "used its transaction after its attempt had ended, which was refused. Await all of a handler's work.";
    const attempt = new Attempt(
      timeLimit,
      () => this.reporter.warnRarely("late", job, lateUse),
      (fingerprint) => this.compare(task, record, fingerprint),
    );
    const effect: Effect<Transaction> = (transaction) => attempt.run(() => handler(transaction, attempt));

    job.attempt = attempt;
    try {
      if (!keyStore || !task.takesTurn) {
        const isNew = await store.once(record, effect, attempt).catch(unlessKeyHeld);
        if (!keyStore || isNew !== undefined) return isNew ? "handled" : "duplicate";
        task.takesTurn = true;
      }
      const decide = async (found: Found, transaction: Transaction): Promise<Decision> => {
        if (found.isPaused) throw new RewindingError();
        return this.inTurn(task, { message, record }, found, () => effect(transaction).then(() => "handled"));
      };
      return this.committed(task, record, await keyStore.handleInKey(record, decide, attempt));
    } finally {
      attempt.end();
      job.attempt = undefined;
    }
  }

  /** Does what runs no handler: saves the event, or publishes its dead letter. */
  async update(task: Task, message: IncomingMessage, act: () => Promise<Action>): Promise<Outcome> {
    const { keyStore } = this.settings;
    if (!keyStore) throw new Error("The store cannot save events");
    const record = recordOf(task, message);
    const decision = await keyStore.updateKey(record, (found) => this.inTurn(task, { message, record }, found, act));
    return this.committed(task, record, decision);
  }

  blocksKey({ orderingKey }: IncomingMessage): boolean {
    return this.settings.strictOrder && Boolean(orderingKey);
  }

  /** Calls `act` if no earlier event of the key is in the way. */
  private async inTurn(
    task: Task,
    { message, record }: { message: IncomingMessage; record: KeyedRecord },
    found: Found,
    act: () => Promise<Action>,
  ): Promise<Decision> {
    const turn: Turn = {
      message,
      isSaved: Boolean(task.fromStore),
      blocksKey: this.blocksKey(message),
      maxBlockedEvents: this.limitFor(task),
    };
    const decision = unlessItsTurn(found, turn) ?? afterItsTurn(found, turn, await act());
    if (decision.outcome === "duplicate") this.compare(task, record, (found.recorded ?? found.saved)?.fingerprint);
    return decision;
  }

  private committed(task: Task, { keyId }: KeyedRecord, { outcome, isReleased }: Decision): Outcome {
    if (isReleased && !task.fromStore) task.releases = this.released(keyId);
    return outcome;
  }

  /** The limit on a key's saved events gives way before Google would forward one. */
  private limitFor({ job }: Task): number {
    const { maxBlockedEvents, deliveryLimit = 0 } = this.settings;
    const givesWay = job.source === "push" ? job.message.deliveryAttempt >= deliveryLimit - LAST_PUSHES : job.isAtRisk;
    return givesWay ? Infinity : maxBlockedEvents;
  }

  private compare({ job }: Task, record: KeyedRecord, known: string | undefined): void {
    if (!known || known === record.fingerprint) return;
    const text = "was dropped as a repeat, but has another key or body than the first with that eventId.";
    this.reporter.warn(job, `${text} Give each event an eventId of its own.`);
  }
}

function unlessKeyHeld(error: unknown): undefined {
  if (!(error instanceof KeyHeldError)) throw error;
}

/** An event without a key is saved by itself, under its own ID. */
function recordOf({ record, keyId = record.id }: Task, message: IncomingMessage): KeyedRecord {
  const { id, subscription, eventId, formerId } = record;
  const { orderingKey: key = "", publishTime: publishedAt } = message;
  const part = partOf(message);
  const original = part && { ...eventRecord(subscription, part.original), key, publishedAt };
  const fingerprint = fingerprintOf(message);
  // Spreading `record` would give each event an object of a new shape, which slows all that reads it.
  return { id, subscription, eventId, formerId, key, publishedAt, keyId, original, fingerprint };
}
