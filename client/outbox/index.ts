import { refuseUnknown, requireName, wholeNumber } from "../options";
import { toMessage, type OutgoingEvent } from "../publisher";
import type { PostgresAdapter, PostgresSource } from "../adapters/adapter";
import type { PostgresClient, PostgresPool, Queryable } from "../postgres/driver";
import type { Topic } from "../typed-names";
import { traceNew, withTrace } from "../tracing";
import type { PubSubInstance } from "../transport/connection";
import { Forwarder, type ForwardOptions } from "./forwarder";
import { OutboxTable, type OutboxEvent, type OutboxStats, type StuckEvent } from "./table";

export interface PostgresOutboxOptions {
  /** `table` or `schema.table`. Default: `outbox_events`. */
  readonly table?: string;
}

const TOPIC = /^(projects\/[^/\s]+\/topics\/)?(?!goog)[A-Za-z][\w.~+%-]{2,254}$/;
/** Holds the place of the database's number while the event's size is checked. */
const LONGEST_SEQ = String(2n ** 63n - 1n);

/** Publishes an event, at least once, if and only if the transaction that added it commits. */
export class PostgresOutbox<Transaction = Queryable> {
  private readonly table: OutboxTable<Transaction>;

  constructor(
    source: PostgresPool<PostgresClient> | PostgresAdapter<Transaction>,
    options: PostgresOutboxOptions = {},
  ) {
    refuseUnknown(options, { table: true });
    this.table = new OutboxTable(
      source as PostgresSource<Transaction>,
      requireName("table", options.table ?? "outbox_events"),
    );
  }

  /** Creates its table if that does not exist. Several processes may call this at once. */
  createTable(): Promise<void> {
    return this.table.create();
  }

  /** What `createTable` runs, for your own migrations. */
  schema(): string[] {
    return this.table.schema();
  }

  /**
   * Saves the event in your open transaction, and locks its key until that ends. It rejects outside a transaction,
   * and for an event that breaks one of Google's limits. `topic` is a short name, or `projects/P/topics/T`.
   */
  async add<Json>(transaction: Transaction, topic: Topic<Json>, event: OutgoingEvent<NoInfer<Json>>): Promise<void> {
    if (!TOPIC.test(requireName("topic", topic))) {
      throw new TypeError(`topic: got ${JSON.stringify(topic)}, use a topic's ID or projects/PROJECT/topics/ID`);
    }
    const message = toMessage(event, LONGEST_SEQ);
    await traceNew("create", topic, event, (span) => this.table.insert(transaction, topic, withTrace(message, span)));
  }

  /** Publishes the committed events until it is stopped. Any number of processes may do so. */
  forward(pubsub: PubSubInstance, options: ForwardOptions = {}): Forwarder {
    return new Forwarder(pubsub, this.table, options);
  }

  stats(): Promise<OutboxStats> {
    return this.table.stats();
  }

  /** The oldest events whose last publish failed, each of which holds up its key. */
  async stuckEvents(limit = 100): Promise<StuckEvent[]> {
    return this.table.stuck(wholeNumber("limit", limit, 1));
  }

  /** Deletes a stuck event, so that its key goes on without it, and returns it. */
  async discard(eventSeq: string): Promise<OutboxEvent> {
    const event = /^\d{1,18}$/.test(eventSeq) && (await this.table.deleteStuck(eventSeq));
    if (event) return event;
    throw new RangeError(`eventSeq: got ${JSON.stringify(eventSeq)}, use that of an event in stuckEvents()`);
  }
}
