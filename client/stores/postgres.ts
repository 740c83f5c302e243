import type { PostgresSource } from "../adapters/adapter";
import { refuseUnknown, requireName, type OptionNames } from "../options";
import { Database, type BegunForHandler } from "../postgres/database";
import { literal, lockOf, quoted } from "../postgres/driver";
import { sqlFor, type Statement } from "../postgres/prepared";
import { checkSchema, migrate, schemaOf, type Table } from "../postgres/schema";
import type { Session } from "../postgres/session";
import {
  blockedKeysOf,
  dueOf,
  KeyHeldError,
  envelopeOf,
  KEY_FORMAT,
  messageOf,
  type BlockedKey,
  type Change,
  type Found,
  type KeyedRecord,
  type KeyState,
  type KeyStore,
  type SavedEvent,
} from "./keys";
import { storeTables } from "./postgres-tables";
import {
  BusyError,
  forgetting,
  RECORD_FORMAT,
  requireFullName,
  retentionOf,
  type AttemptLink,
  type Effect,
  type EventRecord,
  type ForgetOptions,
  type StoreOptions,
} from "./store";

export interface PostgresStoreOptions extends StoreOptions {
  /** `table` or `schema.table`. Two more end in `_keys` and `_waiting`. Default: `processed_events`. */
  readonly table?: string;
}

interface FoundRow {
  readonly is_done: boolean;
  readonly state: string | null;
  readonly position: string | null;
  readonly first: string | null;
  readonly fingerprint: string | null;
}

type Send = (text: string, values: unknown[]) => Promise<unknown>;

const OPTIONS: OptionNames<PostgresStoreOptions> = { retentionMs: true, table: true };
/** Records are deleted this many at a time, so that no statement meets a timeout or holds up a handler. */
const BATCH = 2000;

/** Records each event in PostgreSQL. The handler's `transaction` is a client of `pg` or, with an adapter, its library's own. */
export class PostgresStore<Transaction> implements KeyStore<Transaction> {
  private readonly database: Database<Transaction>;
  private readonly tables: Table[];
  private readonly records: string;
  private readonly keys: string;
  private readonly waiting: string;
  private readonly retentionMs: number;
  private readonly claimTexts: { readonly usual: string; readonly withFormerId: string };

  constructor(source: PostgresSource<Transaction>, options: PostgresStoreOptions = {}) {
    refuseUnknown(options, OPTIONS);
    const { records, keys, waiting } = storeTables(requireName("table", options.table ?? "processed_events"));
    this.database = new Database(source);
    this.tables = [records, keys, waiting];
    this.records = quoted(records.name);
    this.keys = quoted(keys.name);
    this.waiting = quoted(waiting.name);
    this.retentionMs = retentionOf(options);
    const hasNoFormerRecord = `AND NOT EXISTS (SELECT FROM ${this.records} WHERE id = $8::text AND expires_at > now())`;
    this.claimTexts = { usual: this.claimText(""), withFormerId: this.claimText(hasNoFormerRecord) };
  }

  /** Creates or upgrades the tables. Once they are up to date, it needs no right but to use their rows. */
  createTable(): Promise<void> {
    return migrate(this.database, this.tables);
  }

  /** What `createTable` runs, for your own migrations. Run each statement by itself, outside a transaction. */
  schema(): string[] {
    return schemaOf(this.tables);
  }

  async check(): Promise<void> {
    await checkSchema(this.database, this.tables);
    // An adapter with the wrong pool, or a library with settings that cannot be kept, would fail every event.
    await this.database.transactForHandler({}, async () => {});
  }

  /** Deletes expired records and returns their number. A running consumer does this by itself. */
  async deleteExpired({ signal }: { readonly signal?: AbortSignal } = {}): Promise<number> {
    // The expiry is checked again as a row is deleted, since a handler may just have renewed it.
    const text = `DELETE FROM ${this.records} WHERE expires_at <= now() AND id = ANY(ARRAY(
      SELECT id FROM ${this.records} WHERE expires_at <= now() ORDER BY expires_at LIMIT $1 FOR UPDATE SKIP LOCKED
    )) RETURNING true`;
    let deleted = 0;
    while (!signal?.aborted) {
      const { length } = await this.database.rows(text, [BATCH]);
      deleted += length;
      if (length < BATCH) break;
    }
    return deleted;
  }

  /** Deletes the records of what was handled in a span of time, so that it can run again, and returns their number. */
  async forget(options: ForgetOptions): Promise<number> {
    const { names, since, until } = forgetting(options);
    // No index serves the condition, so each statement takes the next stretch of the primary key.
    const text = `WITH stretch AS (
      SELECT max(id) AS last FROM (SELECT id FROM ${this.records} WHERE id > $1 ORDER BY id LIMIT $2) AS next
    ), deleted AS (
      DELETE FROM ${this.records} WHERE id > $1 AND id <= (SELECT last FROM stretch)
      AND subscription = ANY($3) AND processed_at >= $4 AND processed_at < $5 RETURNING true
    ) SELECT last, (SELECT count(*)::int FROM deleted) AS count FROM stretch WHERE last IS NOT NULL`;
    let deleted = 0;
    for (let after = ""; ;) {
      const values = [after, BATCH, names, since, until];
      const [stretch] = await this.database.rows<{ last: string; count: number }>(text, values);
      if (!stretch) return deleted;
      deleted += stretch.count;
      after = stretch.last;
    }
  }

  /** The keys that are blocked or have saved events, oldest first. */
  async blockedKeys(subscription: string): Promise<BlockedKey[]> {
    const text = `SELECT state::text FROM ${this.keys} WHERE subscription = $1`;
    const rows = await this.database.rows<{ state: string }>(text, [requireFullName(subscription)]);
    return blockedKeysOf(rows.map(({ state }) => stateOf(state)));
  }

  once(record: EventRecord, effect: Effect<Transaction>, attempt?: AttemptLink): Promise<boolean> {
    const work = async ({ session, opened, handle }: BegunForHandler<Transaction>): Promise<boolean> => {
      if (opened?.rowCount) await handle(effect);
      else {
        const [known] = await session.rows<{ fingerprint: string | null }>(this.recordOf(record));
        if (!known) throw record.keyId ? new KeyHeldError() : new BusyError("Its record has just been deleted");
        attempt?.onRepeat(known.fingerprint ?? undefined);
      }
      return Boolean(opened?.rowCount);
    };
    const lock = attempt && lockOf(record.id);
    return this.database.transactForHandler(
      { lock, statement: this.claim(record, { lock, unlessKey: record.keyId }) },
      work,
      attempt,
    );
  }

  handleInKey<C extends Change>(
    record: KeyedRecord,
    decide: (found: Found, transaction: Transaction) => Promise<C>,
    attempt: AttemptLink,
  ): Promise<C> {
    const work = async ({ session, opened, handle }: BegunForHandler<Transaction>): Promise<C> => {
      // Nearly always the event is new and its key is free, and the opening has settled that.
      const isPlain = Boolean(opened?.rowCount);
      const found = isPlain ? { isDone: false } : await this.find(session, record);
      if (!isPlain && !found.isDone && !(await session.own(sqlFor(session, this.claim(record, {})))).rowCount) {
        throw new BusyError("It has just been recorded");
      }
      const restore = isPlain ? undefined : await rememberSettings(session);
      const change = await handle((transaction) => decide(found, transaction));
      await restore?.();
      // If these fail on a connection that works, the handler has done that, and it is no outage.
      const send: Send = (text, values) => session.send(text, values);
      if (!found.isDone && !change.record) await send(`DELETE FROM ${this.records} WHERE id = $1`, [record.id]);
      return this.apply(send, record, change);
    };
    const lock = lockOf(record.keyId);
    const statement = this.claim(record, { lock, unlessKey: record.keyId });
    return this.database.transactForHandler({ lock, statement }, work, attempt);
  }

  updateKey<C extends Change>(record: KeyedRecord, decide: (found: Found) => C | Promise<C>): Promise<C> {
    return this.database.transact({ lock: lockOf(record.keyId) }, async ({ session }) =>
      this.apply((text, values) => session.own(text, values), record, await decide(await this.find(session, record))),
    );
  }

  async firstSaved(keyId: string): Promise<SavedEvent | undefined> {
    const [first] = await this.database.rows<{ id: string; envelope: string; bytes: number }>(
      `SELECT id, envelope::text, octet_length(data) AS bytes FROM ${this.waiting}
       WHERE key_id = $1 AND (SELECT released OR due_at IS NOT NULL FROM ${this.keys} WHERE id = $1) ORDER BY position, id LIMIT 1`,
      [keyId],
    );
    if (!first) return undefined;
    const readBody = async (): Promise<Buffer | undefined> => {
      const text = `SELECT data FROM ${this.waiting} WHERE key_id = $1 AND id = $2`;
      const [row] = await this.database.rows<{ data: Buffer }>(text, [keyId, first.id]);
      return row?.data;
    };
    return { message: messageOf(first.envelope), bytes: first.bytes, readBody };
  }

  async keyIds(subscription: string, { released, limit }: { released: boolean; limit: number }): Promise<string[]> {
    const text = `SELECT id FROM ${this.keys}
      WHERE subscription = $1 AND (released = $2 AND due_at IS NULL OR $2 AND due_at <= $3) LIMIT $4`;
    return (await this.database.rows<{ id: string }>(text, [subscription, released, new Date(), limit])).map(
      ({ id }) => id,
    );
  }

  /** The query for an event's record, unless that has expired. */
  private recordOf({ id, formerId = id }: EventRecord): string {
    const ids = `${literal(id)}, ${literal(formerId)}`;
    return `SELECT fingerprint FROM ${this.records} WHERE id IN (${ids}) AND expires_at > now() LIMIT 1`;
  }

  /**
   * The statement that writes an event's record, unless it has one, `lock` is taken, or `unlessKey` has a state. The
   * record comes before the handler, so that a racing transaction waits on its row.
   */
  private claim(record: EventRecord, { lock = "NULL", unlessKey }: { lock?: string; unlessKey?: string }): Statement {
    const { id, subscription, eventId, formerId, fingerprint } = record;
    const literals = [id, subscription, eventId, fingerprint, unlessKey].map(literal);
    literals.push(String(this.retentionMs), lock);
    if (formerId) literals.push(literal(formerId));
    return { text: formerId ? this.claimTexts.withFormerId : this.claimTexts.usual, literals };
  }

  private claimText(condition: string): string {
    return `INSERT INTO ${this.records} AS record
        (id, format, subscription, event_id, fingerprint, processed_at, expires_at)
      SELECT $1::text, ${RECORD_FORMAT}, $2::text, $3::text, $4::text, now(), now() + $6::float8 * interval '1 millisecond'
      WHERE coalesce(pg_try_advisory_xact_lock($7::bigint), true)
      AND NOT EXISTS (SELECT FROM ${this.keys} WHERE id = $5::text) ${condition}
      ON CONFLICT (id) DO UPDATE
      SET fingerprint = excluded.fingerprint, processed_at = excluded.processed_at, expires_at = excluded.expires_at
      WHERE record.expires_at <= now()`;
  }

  private async find(session: Session, record: KeyedRecord): Promise<Found> {
    const [row] = await session.rows<FoundRow>(
      `WITH done AS (${this.recordOf(record)}),
         saved AS (SELECT position, fingerprint FROM ${this.waiting} WHERE key_id = $1 AND id = $2)
       SELECT EXISTS (TABLE done) AS is_done,
         (SELECT state::text FROM ${this.keys} WHERE id = $1),
         (SELECT position FROM saved),
         (SELECT id FROM ${this.waiting} WHERE key_id = $1 ORDER BY position, id LIMIT 1) AS first,
         coalesce((TABLE done), (SELECT fingerprint FROM saved)) AS fingerprint`,
      [record.keyId, record.id],
    );
    return {
      isDone: row?.is_done ?? false,
      state: row?.state ? stateOf(row.state) : undefined,
      saved: row?.position ? { position: row.position, isFirst: row.first === record.id } : undefined,
      fingerprint: row?.fingerprint ?? undefined,
    };
  }

  private async apply<C extends Change>(send: Send, record: KeyedRecord, change: C): Promise<C> {
    const { id, keyId, subscription, fingerprint } = record;
    const { state, join, leave } = change;
    if (leave) await send(`DELETE FROM ${this.waiting} WHERE key_id = $1 AND id = $2`, [keyId, id]);
    if (join) {
      await send(
        `INSERT INTO ${this.waiting} (key_id, id, position, envelope, data, fingerprint) VALUES ($1, $2, $3, $4, $5, $6)`,
        [keyId, id, join.position, envelopeOf(join.message), join.message.data, fingerprint],
      );
    }
    if (state === null) await send(`DELETE FROM ${this.keys} WHERE id = $1`, [keyId]);
    if (state) {
      await send(
        `INSERT INTO ${this.keys} (id, format, subscription, released, state, due_at) VALUES ($1, $2, $3, $4, $5, $6)
         ON CONFLICT (id) DO UPDATE
         SET released = excluded.released, state = excluded.state, due_at = excluded.due_at`,
        [keyId, KEY_FORMAT, subscription, state.released && !dueOf(state), JSON.stringify(state), dueOf(state) ?? null],
      );
    }
    return change;
  }
}

const stateOf = (json: string): KeyState => JSON.parse(json) as KeyState;

/** A handler may set a role or a schema for itself. The function that this gives puts the store's own back. */
async function rememberSettings(session: Session): Promise<() => Promise<unknown>> {
  const read = "SELECT current_setting('role') AS role, current_setting('search_path') AS path";
  const [before] = await session.rows<{ role: string; path: string }>(read);
  const restore = "SELECT set_config('role', $1, true), set_config('search_path', $2, true)";
  return () => session.send(restore, [before?.role, before?.path]);
}
