import { setTimeout as sleep } from "node:timers/promises";
import type { PostgresSource } from "../../client/adapters/adapter";
import type { IncomingMessage } from "../../client/attributes";
import { OutboxTable } from "../../client/outbox/table";
import { Database } from "../../client/postgres/database";
import { quoted } from "../../client/postgres/driver";
import { KEY_FORMAT, messageOf, type KeyedRecord, type KeyState } from "../../client/stores/keys";
import { PostgresStore } from "../../client/stores/postgres";
import { storeTables } from "../../client/stores/postgres-tables";
import type { Ending } from "../../client/stores/store";
import type { OrderedRecord, ServiceStore, StoredKey } from "./service-store";

export interface TableNames {
  readonly storeTable?: string;
  readonly outboxTable?: string;
}

interface RecordRow {
  readonly id: string;
  readonly subscription: string;
  readonly event_id: string;
  readonly fingerprint: string | null;
  readonly ending: Ending | null;
  readonly ordering_key: string | null;
  readonly published_at: Date | null;
  readonly processed_at: Date;
  readonly expires_at: Date;
  readonly micros: string;
}

const PAGE = 2000;
const POLL_MS = 200;

export class PostgresServiceStore implements ServiceStore {
  readonly client: PostgresStore<unknown>;
  private readonly database: Database;
  private readonly tables: Record<"records" | "keys" | "waiting", string>;

  constructor(
    private readonly source: PostgresSource<unknown>,
    readonly address: string,
    readonly close: () => Promise<void>,
    private readonly names: TableNames = {},
  ) {
    const { storeTable: table = "processed_events" } = names;
    const { records, keys, waiting } = storeTables(table);
    this.client = new PostgresStore(source, { table });
    this.database = new Database(source);
    this.tables = { records: quoted(records.name), keys: quoted(keys.name), waiting: quoted(waiting.name) };
  }

  async outbox(): Promise<OutboxTable | undefined> {
    const { outboxTable: name = "outbox_events" } = this.names;
    const found = await this.database.rows("SELECT WHERE to_regclass($1) IS NOT NULL", [quoted(name)]);
    if (found.length > 0) return new OutboxTable(this.source, name);
    if (this.names.outboxTable) throw new Error(`--outbox-table: there is no table ${name}`);
    return undefined;
  }

  async *recordsOf(names: readonly string[]): AsyncGenerator<OrderedRecord[]> {
    // Each statement takes a stretch of the primary key, so that none is slow however few of its rows are wanted.
    for (let after = ""; ;) {
      const page = await this.records("id > $1 ORDER BY id LIMIT $2", [after, PAGE]);
      const last = page.at(-1);
      if (!last) return;
      yield page.filter(({ subscription }) => names.includes(subscription));
      after = last.id;
    }
  }

  recordsOfKey(key: string, limit: number): Promise<OrderedRecord[]> {
    return this.records("ordering_key = $1 ORDER BY processed_at DESC LIMIT $2", [key, limit]);
  }

  recordsById(ids: readonly string[]): Promise<OrderedRecord[]> {
    return this.records("id = ANY($1)", [ids]);
  }

  keys(keyIds: readonly string[]): Promise<StoredKey[]> {
    return this.keysWhere("id = ANY($1)", keyIds);
  }

  keysSaving(events: readonly KeyedRecord[]): Promise<StoredKey[]> {
    const ids = events.map(({ id }) => id);
    return this.keysWhere(`id IN (SELECT key_id FROM ${this.tables.waiting} WHERE id = ANY($1))`, ids);
  }

  async savedOf(keyId: string, limit?: number): Promise<IncomingMessage[]> {
    const text = `SELECT envelope::text FROM ${this.tables.waiting} WHERE key_id = $1 ORDER BY position, id LIMIT $2`;
    const rows = await this.database.rows<{ envelope: string }>(text, [keyId, limit ?? null]);
    return rows.map(({ envelope }) => messageOf(envelope));
  }

  async readPlan(id: string): Promise<string | undefined> {
    const text = `SELECT state::text FROM ${this.tables.keys} WHERE id = $1`;
    const [row] = await this.database.rows<{ state: string }>(text, [id]);
    return row?.state;
  }

  async writePlan(id: string, json: string | undefined): Promise<void> {
    const { keys } = this.tables;
    const write = `INSERT INTO ${keys} (id, format, subscription, released, state) VALUES ($1, ${KEY_FORMAT}, '', false, $2)
      ON CONFLICT (id) DO UPDATE SET state = excluded.state`;
    if (json === undefined) await this.database.rows(`DELETE FROM ${keys} WHERE id = $1`, [id]);
    else await this.database.rows(write, [id, json]);
  }

  /** A handler's transaction starts by claiming a record, so it has this lock until it ends. */
  async awaitHandlers(onWait: () => void): Promise<void> {
    const text = `SELECT virtualtransaction AS id FROM pg_locks
      WHERE relation = to_regclass($1) AND mode = 'RowExclusiveLock'
      AND database = (SELECT oid FROM pg_database WHERE datname = current_database())`;
    let running: string[] | undefined;
    while (running?.length !== 0) {
      if (running) onWait();
      // The first pause lets a transaction that has its snapshot, from before the plan, get as far as its lock.
      await sleep(POLL_MS);
      const ids = (await this.database.rows<{ id: string }>(text, [this.tables.records])).map(({ id }) => id);
      running = running?.filter((id) => ids.includes(id)) ?? ids;
    }
  }

  private async records(condition: string, values: unknown[]): Promise<OrderedRecord[]> {
    const micros = "(extract(epoch FROM processed_at) * 1000000)::bigint::text AS micros";
    const text = `SELECT *, ${micros} FROM ${this.tables.records} WHERE ${condition}`;
    return (await this.database.rows<RecordRow>(text, values)).map((row) => ({
      id: row.id,
      subscription: row.subscription,
      eventId: row.event_id,
      fingerprint: row.fingerprint ?? undefined,
      ending: row.ending ?? "handled",
      key: row.ordering_key ?? undefined,
      publishedAt: row.published_at ?? undefined,
      processedAt: row.processed_at,
      expiresAt: row.expires_at,
      order: BigInt(row.micros),
    }));
  }

  private async keysWhere(condition: string, ids: readonly string[]): Promise<StoredKey[]> {
    const text = `SELECT id, subscription, state::text FROM ${this.tables.keys} WHERE ${condition}`;
    const rows = await this.database.rows<Record<"id" | "subscription" | "state", string>>(text, [ids]);
    return rows.map(({ id, subscription, state }) => ({
      keyId: id,
      subscription,
      state: JSON.parse(state) as KeyState,
    }));
  }
}
