import type { PostgresSource } from "../adapters/adapter";
import { refuseUnknown, requireName, type OptionNames } from "../options";
import { Database, type BegunForHandler } from "../postgres/database";
import { lockOf, quoted } from "../postgres/driver";
import { sqlFor } from "../postgres/prepared";
import { checkSchema, migrate, schemaOf, type Table } from "../postgres/schema";
import type { Session } from "../postgres/session";
import {
  blockedKeysOf,
  dueOf,
  KeyHeldError,
  envelopeOf,
  KEY_FORMAT,
  messageOf,
  rewindIdOf,
  type BlockedKey,
  type Change,
  type Found,
  type KeyedRecord,
  type KeyState,
  type KeyStore,
  type SavedEvent,
} from "./keys";
import { recordedIn, Records } from "./postgres-records";
import { storeTables } from "./postgres-tables";
import {
  BusyError,
  END_OF_TIME,
  forgetting,
  requireFullName,
  retentionOf,
  seekFallsShort,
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
  readonly record: string | null;
  readonly original: string | null;
  readonly state: string | null;
  readonly first: string | null;
  readonly is_paused: boolean;
  readonly position: string | null;
  readonly envelope: string | null;
  readonly fingerprint: string | null;
}

type Send = (text: string, values?: unknown[]) => Promise<unknown>;

const OPTIONS: OptionNames<PostgresStoreOptions> = { retentionMs: true, table: true };

/** Records each event in PostgreSQL. The handler's `transaction` is a client of `pg` or, with an adapter, its library's own. */
export class PostgresStore<Transaction> implements KeyStore<Transaction> {
  private readonly database: Database<Transaction>;
  private readonly tables: Table[];
  private readonly records: Records;
  private readonly keys: string;
  private readonly waiting: string;
  private readonly retentionMs: number;

  constructor(source: PostgresSource<Transaction>, options: PostgresStoreOptions = {}) {
    refuseUnknown(options, OPTIONS);
    const { records, keys, waiting } = storeTables(requireName("table", options.table ?? "processed_events"));
    this.database = new Database(source);
    this.tables = [records, keys, waiting];
    this.keys = quoted(keys.name);
    this.waiting = quoted(waiting.name);
    this.retentionMs = retentionOf(options);
    this.records = new Records(this.database, quoted(records.name), this.keys, this.retentionMs);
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
  deleteExpired({ signal }: { readonly signal?: AbortSignal } = {}): Promise<number> {
    return this.records.deleteExpired(signal);
  }

  /** Deletes the records of what was handled in a span of time, so that it can run again, and returns their number. */
  async forget(options: ForgetOptions): Promise<number> {
    const span = forgetting(options, this.retentionMs);
    if (span.seekTo) {
      if ((await this.blockedKeys(options.subscription)).length > 0) throw seekFallsShort("has keys that are blocked");
      if (await this.records.countPublishedBefore(span, span.seekTo))
        throw seekFallsShort("handled older events in that span");
    }
    return this.records.deleteHandled(span);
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
        const { recorded, state } = await this.find(session, { ...record, keyId: record.keyId ?? record.id });
        // A rewind keeps the record of an event that is to run again, so its key's state comes first.
        if (record.keyId && (state || !recorded)) throw new KeyHeldError();
        if (!recorded) throw new BusyError("Its record has just been deleted");
        attempt?.onRepeat(recorded.fingerprint);
      }
      return Boolean(opened?.rowCount);
    };
    const lock = attempt && lockOf(record.id);
    return this.database.transactForHandler(
      { lock, statement: this.records.claim(record, { lock, unlessKey: record.keyId }) },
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
      const found: Found = isPlain ? {} : await this.find(session, record);
      const isClaimed = !found.recorded && !found.isPaused;
      if (!isPlain && isClaimed && !(await session.own(sqlFor(session, this.records.claim(record, {})))).rowCount) {
        throw new BusyError("It has just been recorded");
      }
      const restore = isPlain ? undefined : await rememberSettings(session);
      const change = await handle((transaction) => decide(found, transaction));
      await restore?.();
      // The claim has recorded the event as handled, so only any other ending is left to write.
      const unclaimed = change.record === "handled" ? undefined : (change.record ?? null);
      // If this fails on a connection that works, the handler has done that, and it is no outage.
      const send: Send = (text, values) => session.send(text, values);
      await this.apply(session, send, record, isClaimed ? { ...change, record: unclaimed } : change);
      return change;
    };
    const lock = lockOf(record.keyId);
    // A part may run only if its original has not, which the opening does not look at.
    const statement = record.original ? undefined : this.records.claim(record, { lock, unlessKey: record.keyId });
    return this.database.transactForHandler({ lock, statement }, work, attempt);
  }

  updateKey<C extends Change>(record: KeyedRecord, decide: (found: Found) => C | Promise<C>): Promise<C> {
    return this.database.transact({ lock: lockOf(record.keyId) }, async ({ session }) => {
      const change = await decide(await this.find(session, record));
      await this.apply(session, (text, values) => session.own(text, values), record, change);
      return change;
    });
  }

  async firstSaved(keyId: string): Promise<SavedEvent | undefined> {
    const [first] = await this.database.rows<{ id: string; envelope: string; bytes: number }>(
      `SELECT id, envelope::text, octet_length(data) AS bytes FROM ${this.waiting}
       WHERE key_id = $1 AND (SELECT released OR due_at < $2 FROM ${this.keys} WHERE id = $1) ORDER BY position, id LIMIT 1`,
      [keyId, END_OF_TIME],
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

  private async find(session: Session, record: KeyedRecord): Promise<Found> {
    const [row] = await session.rows<FoundRow>(
      `SELECT ${this.records.lookUp(record)} AS record, ${this.records.lookUp(record.original)} AS original,
         (SELECT state::text FROM ${this.keys} WHERE id = $1),
         (SELECT id FROM ${this.waiting} WHERE key_id = $1 ORDER BY position, id LIMIT 1) AS first,
         EXISTS (SELECT FROM ${this.keys} WHERE id = $3) AS is_paused,
         position, envelope::text, fingerprint
       FROM (SELECT) AS one LEFT JOIN ${this.waiting} ON key_id = $1 AND id = $2`,
      [record.keyId, record.id, rewindIdOf(record.subscription)],
    );
    if (!row) return {};
    const { position, envelope, fingerprint } = row;
    const isFirst = row.first === record.id;
    return {
      recorded: recordedIn(row.record),
      original: recordedIn(row.original),
      state: row.state ? stateOf(row.state) : undefined,
      saved:
        position && envelope
          ? { position, isFirst, fingerprint: fingerprint ?? undefined, message: messageOf(envelope) }
          : undefined,
      isPaused: row.is_paused,
    };
  }

  private async apply(session: Session, send: Send, record: KeyedRecord, change: Change): Promise<void> {
    const { id, keyId, subscription, fingerprint, original } = record;
    const { state, join, leave } = change;
    if (change.record === null) await send(this.records.deletion(record));
    if (change.record) await send(sqlFor(session, this.records.write(record, change.record)));
    if (change.splitsOriginal && original) await send(sqlFor(session, this.records.write(original, "split")));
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
