// The outbox's SQL. A *lane* is the rows of one topic and key, and its *head* is the oldest of them.
// The forwarder's statements each commit by themselves, so a process that freezes holds no lock.
import { hash, randomUUID } from "node:crypto";
import { EVENT_ID, EVENT_SEQ, type Attributes, type OutgoingMessage } from "../attributes";
import type { PostgresSource } from "../adapters/adapter";
import { Database } from "../postgres/database";
import { lockOf, quoted } from "../postgres/driver";
import { migrate, schemaOf, type Table } from "../postgres/schema";
import { shortName } from "../transport/connection";

/** The version of a row's layout, and of how its lane is derived. */
export const OUTBOX_FORMAT = 1;

/** An event in the outbox. */
export interface OutboxEvent {
  readonly topic: string;
  readonly key: string | undefined;
  readonly eventId: string;
  /** Its number in the outbox, as in its `eventSeq` attribute. */
  readonly eventSeq: string;
  readonly attributes: Attributes;
  readonly data: Buffer;
  /** How many times it could not be published. */
  readonly failures: number;
}

/** An event whose last publish failed. */
export interface StuckEvent extends Omit<OutboxEvent, "data" | "attributes"> {
  readonly error: string;
  readonly addedAt: Date;
  /** How many events of its key wait behind it. */
  readonly waiting: number;
}

/** An event that is committed, and not yet published. */
export interface PendingEvent extends Pick<StuckEvent, "topic" | "key" | "eventId" | "addedAt"> {
  readonly error?: string;
}

export interface OutboxStats {
  /** Events that are committed and not yet published. */
  readonly depth: number;
  /** The time since the oldest of them was added, or 0. */
  readonly oldestAgeMs: number;
  /** Those of them whose last publish failed. */
  readonly stuck: number;
}

export interface OutboxRow {
  readonly lane: string;
  readonly format: number;
  readonly event: OutboxEvent;
}

export interface FailedRow extends OutboxRow {
  readonly error: string;
  readonly retryInMs: number;
}

interface Columns {
  readonly lane: string;
  readonly seq: string;
  readonly format: number;
  readonly topic: string;
  readonly envelope: string;
  readonly data: Buffer;
  readonly failures: number;
}

const COLUMNS = "lane::text, seq::text, format, topic, envelope, failures";
const BYTES = "octet_length(data) + octet_length(envelope)";
const afterMs = (ms: string): string => `now() + ${ms} * interval '1 millisecond'`;

/** A setting that is true only in the transaction that set it. Anywhere else it is empty, or does not exist. */
const IN_TRANSACTION = "'reliable_pubsub.in_transaction'";

/** Numbers start at the time in microseconds, so that they go on from those of an `OrderedPublisher`. */
function layoutOf(name: string): Table {
  const definition = `(
  lane bigint NOT NULL,
  seq bigint GENERATED ALWAYS AS IDENTITY (START WITH ${Date.now() * 1000}),
  format smallint NOT NULL,
  topic text NOT NULL,
  envelope text NOT NULL,
  data bytea NOT NULL,
  added_at timestamptz NOT NULL DEFAULT clock_timestamp(),
  due_at timestamptz NOT NULL DEFAULT '-infinity',
  failures integer NOT NULL DEFAULT 0,
  error text,
  PRIMARY KEY (lane, seq)
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 10000)`;
  return { name, definition };
}

const laneOf = (topic: string, key: string): string => lockOf(hash("sha256", `outbox\n${shortName(topic)}\n${key}`));

function eventOf({ seq, format, topic, envelope, data, failures }: Columns): OutboxEvent {
  const unreadable = { attributes: {} };
  const { attributes, orderingKey } = (format === OUTBOX_FORMAT ? JSON.parse(envelope) : unreadable) as OutgoingMessage;
  const stamped = { ...attributes, [EVENT_SEQ]: seq };
  return {
    topic,
    key: orderingKey,
    eventId: attributes[EVENT_ID] ?? "",
    eventSeq: seq,
    attributes: stamped,
    data,
    failures,
  };
}

export class OutboxTable<Transaction = unknown> {
  private readonly database: Database<Transaction>;
  private readonly table: string;

  constructor(
    source: PostgresSource<Transaction>,
    readonly name: string,
  ) {
    this.database = new Database(source);
    this.table = quoted(name);
  }

  create(): Promise<void> {
    return migrate(this.database, [layoutOf(this.name)]);
  }

  schema(): string[] {
    return schemaOf([layoutOf(this.name)]);
  }

  /** The lock is taken before the number is drawn and lasts until the commit, so a lane's numbers are in commit order. */
  async insert(transaction: Transaction, topic: string, message: OutgoingMessage): Promise<void> {
    const orderingKey = message.orderingKey || undefined;
    // An event without a key has a lane to itself.
    const lane = laneOf(topic, orderingKey ?? randomUUID());
    const { [EVENT_SEQ]: _, ...attributes } = message.attributes;
    const envelope = JSON.stringify({ orderingKey, attributes });
    const { adapter } = this.database;
    // The insert writes only if it shares a transaction with the query before it, so no ROLLBACK can slip between.
    await adapter.query(transaction, `SELECT set_config(${IN_TRANSACTION}, 'true', true)`, []);
    const added = await adapter.query(
      transaction,
      `INSERT INTO ${this.table} (lane, format, topic, envelope, data)
       SELECT $1::text::bigint, ${OUTBOX_FORMAT}, $2::text, $3::text, $4::bytea
       FROM pg_advisory_xact_lock($5::text::bigint)
       WHERE current_setting(${IN_TRANSACTION}, true) = 'true' RETURNING true AS added`,
      [lane, topic, envelope, message.data, orderingKey ? lane : null],
    );
    if (added.length > 0) return;
    const fix = "Give add the transaction itself, and await it before the commit";
    throw new TypeError(`transaction: it has no open transaction, so the event was not added. ${fix}.`);
  }

  /**
   * Leases the next lanes whose heads are due, and returns them in order. It steps through the index from head to
   * head, so the rows behind a head cost nothing.
   */
  async claim(
    after: string,
    except: string[],
    most: { readonly lanes: number; readonly bytes: number },
    leaseMs: number,
  ): Promise<string[]> {
    const headAfter = (lane: string): string =>
      `(SELECT lane, seq, due_at FROM ${this.table} WHERE lane > ${lane} ORDER BY lane, seq LIMIT 1)`;
    const rows = await this.database.rows<{ lane: string }>(
      `WITH RECURSIVE head AS (
         ${headAfter("$1")} UNION ALL SELECT next.* FROM head, LATERAL ${headAfter("head.lane")} AS next
       ), locked AS (
         SELECT found.* FROM head, LATERAL (
           SELECT lane, seq, ${BYTES} AS bytes FROM ${this.table}
           WHERE (lane, seq) = (head.lane, head.seq) AND due_at <= now() FOR UPDATE SKIP LOCKED
         ) AS found
         WHERE head.due_at <= now() AND head.lane <> ALL($2::bigint[]) LIMIT $3
       ), leased AS (
         UPDATE ${this.table} AS event SET due_at = ${afterMs("$5")}
         FROM (SELECT *, sum(bytes) OVER (ORDER BY lane) - bytes AS ahead FROM locked) AS taken
         WHERE (event.lane, event.seq) = (taken.lane, taken.seq) AND taken.ahead < $4
         RETURNING event.lane
       )
       SELECT lane::text FROM leased ORDER BY leased.lane`,
      [after, except, most.lanes, most.bytes, leaseMs],
    );
    return rows.map(({ lane }) => lane);
  }

  /** The first rows of each lane, in order. The head is among them whatever its size. */
  async read(lanes: string[], each: { readonly rows: number; readonly bytes: number }): Promise<OutboxRow[]> {
    const rows = await this.database.rows<Columns>(
      `SELECT ${COLUMNS}, data FROM unnest($1::bigint[]) AS wanted (id), LATERAL (
         SELECT *, sum(${BYTES}) OVER (ORDER BY seq ROWS UNBOUNDED PRECEDING) AS total, ${BYTES} AS bytes
         FROM ${this.table} WHERE lane = wanted.id ORDER BY seq LIMIT $2
       ) AS event
       WHERE total <= $3 OR total = bytes ORDER BY event.lane, event.seq`,
      [lanes, each.rows, each.bytes],
    );
    return rows.map((columns) => ({ lane: columns.lane, format: columns.format, event: eventOf(columns) }));
  }

  /** Deletes what was published, which ends its lane's lease, and sets when each failure is next due. */
  async settle(sent: OutboxRow[], failed: FailedRow[]): Promise<void> {
    const keysOf = (rows: OutboxRow[]): string[][] => [
      rows.map(({ lane }) => lane),
      rows.map(({ event }) => event.eventSeq),
    ];
    await this.database.rows(
      `WITH deleted AS (
         DELETE FROM ${this.table} AS event USING unnest($1::bigint[], $2::bigint[]) AS sent (lane, seq)
         WHERE (event.lane, event.seq) = (sent.lane, sent.seq)
       )
       UPDATE ${this.table} AS event SET failures = failures + 1, error = failed.error, due_at = ${afterMs("failed.ms")}
       FROM unnest($3::bigint[], $4::bigint[], $5::text[], $6::float8[]) AS failed (lane, seq, error, ms)
       WHERE (event.lane, event.seq) = (failed.lane, failed.seq)`,
      [
        ...keysOf(sent),
        ...keysOf(failed),
        failed.map(({ error }) => error.replaceAll("\0", "\uFFFD")),
        failed.map(({ retryInMs }) => retryInMs),
      ],
    );
  }

  async stats(): Promise<OutboxStats> {
    const [stats = { depth: 0, stuck: 0, oldestAgeMs: 0 }] = await this.database
      .rows<OutboxStats>(`SELECT count(*)::float8 AS depth, count(error)::float8 AS stuck,
         coalesce(round(extract(epoch FROM clock_timestamp() - min(added_at)) * 1000), 0)::float8 AS "oldestAgeMs"
       FROM ${this.table}`);
    return stats;
  }

  async stuck(limit: number): Promise<StuckEvent[]> {
    const rows = await this.database.rows<Columns & { error: string; added_at: Date; waiting: number }>(
      `SELECT ${COLUMNS}, error, added_at,
         (SELECT count(*)::float8 FROM ${this.table} WHERE lane = event.lane AND seq > event.seq) AS waiting
       FROM (SELECT * FROM ${this.table} WHERE error IS NOT NULL ORDER BY seq LIMIT $1) AS event ORDER BY event.seq`,
      [limit],
    );
    return rows.map((row) => {
      const { topic, key, eventId, eventSeq, failures } = eventOf(row);
      return { topic, key, eventId, eventSeq, failures, error: row.error, addedAt: row.added_at, waiting: row.waiting };
    });
  }

  /** A key's events on these topics, by the index, or else those with an event ID. Their bodies are left out. */
  async find(
    wanted: { key: string; topics: readonly string[] } | { eventId: string },
    limit: number,
  ): Promise<PendingEvent[]> {
    const [where, value] =
      "key" in wanted
        ? ["lane = ANY($1::bigint[])", wanted.topics.map((topic) => laneOf(topic, wanted.key))]
        : ["strpos(envelope, $1) > 0", JSON.stringify({ [EVENT_ID]: wanted.eventId }).slice(1, -1)];
    const rows = await this.database.rows<Columns & { error: string | null; added_at: Date }>(
      `SELECT ${COLUMNS}, error, added_at FROM ${this.table} AS event WHERE ${where} ORDER BY event.seq LIMIT $2`,
      [value, limit],
    );
    return rows.map((row) => {
      const { topic, key, eventId } = eventOf(row);
      return { topic, key, eventId, addedAt: row.added_at, error: row.error ?? undefined };
    });
  }

  async deleteStuck(eventSeq: string): Promise<OutboxEvent | undefined> {
    const text = `DELETE FROM ${this.table} WHERE seq = $1 AND error IS NOT NULL RETURNING ${COLUMNS}, data`;
    const [row] = await this.database.rows<Columns>(text, [eventSeq]);
    return row && eventOf(row);
  }
}
