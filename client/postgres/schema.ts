// Creates and upgrades tables. It looks first, so a role with only row rights passes once they are up to date.
import { setTimeout as sleep } from "node:timers/promises";
import { asError } from "../errors";
import type { Database } from "./database";
import { hasCode, literal, quoted, SQLSTATE } from "./driver";
import { outageOf, type Session } from "./session";

export interface Table {
  /** `table` or `schema.table`. */
  readonly name: string;
  /** What follows the name in CREATE TABLE, as it was first released. */
  readonly definition: string;
  /** The nullable columns that came later, with their types. */
  readonly addedColumns?: Readonly<Record<string, string>>;
  /** The columns that each have an index, beside those of the definition. */
  readonly indexedColumns?: readonly string[];
}

/** What the database has of a table. */
interface Existing {
  readonly columns: string[];
  /** The columns that come first in an index that is valid, or is being built. */
  readonly indexed: string[];
  /** The names of the indexes whose building failed. */
  readonly broken: string[];
}

const NOTHING: Existing = { columns: [], indexed: [], broken: [] };
/** A new column waits for the handlers that are running, and new ones wait behind it. So each try is short. */
const LOCK_WAITS_MS = [500, 1000, 2000, 4000, 8000, 15_000, 30_000];
/** What a replica gets when another makes the same change at the same time, or handlers hold the table. */
const PASSING = [SQLSTATE.deadlock, SQLSTATE.duplicateTable, SQLSTATE.uniqueViolation, SQLSTATE.lockNotAvailable];
/** `pg` cannot be told to wait without a limit for one query, so this stands for none. */
const DAY_MS = 86_400_000;

/** Every statement, each of which is safe to repeat. */
export function schemaOf(tables: readonly Table[]): string[] {
  return tables.flatMap((table) => {
    const { columns, indexes } = changesTo(table, NOTHING);
    return [...columns, ...indexes];
  });
}

/** Throws, with the SQL, if a table or a column is missing. */
export async function checkSchema(database: Database, tables: readonly Table[]): Promise<void> {
  const { columns, indexes } = await neededChanges(database, tables);
  if (columns.length === 0) return;
  const text = "The store's tables are missing or out of date. Call createTable() before the consumer starts";
  throw new Error(`${text}, or run this SQL:\n${asScript([...columns, ...indexes])}`);
}

/** Makes the changes that the database lacks. Several processes may call this at once. */
export async function migrate(database: Database, tables: readonly Table[]): Promise<void> {
  for (const lockWaitMs of LOCK_WAITS_MS) {
    const { columns, indexes } = await neededChanges(database, tables);
    if (columns.length + indexes.length === 0) return;
    const session = await database.connect(Infinity);
    try {
      for (const statement of columns) await changeTable(session, statement, lockWaitMs);
      // Only a direct connection can have this setting, so changing it reaches no other client of a PgBouncer.
      if (database.adapter.pool.options?.statement_timeout) await session.send("SET statement_timeout = 0");
      for (const text of indexes) await session.client.query({ text, query_timeout: DAY_MS } as never);
      return;
    } catch (cause) {
      if (session.lost) throw outageOf(cause);
      if (!hasCode(cause, ...PASSING) || lockWaitMs === LOCK_WAITS_MS.at(-1)) {
        const text = `Could not create or upgrade the tables (${asError(cause).message}). Have their owner run this SQL`;
        throw new Error(`${text}:\n${asScript([...columns, ...indexes])}`, { cause });
      }
    } finally {
      session.release({ discard: true });
    }
    await sleep(Math.random() * lockWaitMs);
  }
}

/** The statements of one query are one transaction. The lock makes replicas take turns, as PostgreSQL does not. */
function changeTable(session: Session, statement: string, lockWaitMs: number): Promise<unknown> {
  return session.send(`SELECT set_config('lock_timeout', '${lockWaitMs}', true);
    SELECT pg_advisory_xact_lock(hashtext('reliable-pubsub schema')); ${statement}`);
}

const asScript = (statements: string[]): string => statements.map((statement) => `${statement};`).join("\n");

/** `columns` must be there before the first event. `indexes` are built concurrently, so outside any transaction. */
interface Changes {
  readonly columns: string[];
  readonly indexes: string[];
}

async function neededChanges(database: Database, tables: readonly Table[]): Promise<Changes> {
  const all: Changes = { columns: [], indexes: [] };
  for (const table of tables) {
    const { columns, indexes } = changesTo(table, await existing(database, table));
    all.columns.push(...columns);
    all.indexes.push(...indexes);
  }
  return all;
}

function changesTo(table: Table, { columns, indexed, broken }: Existing): Changes {
  const { name, definition, addedColumns = {}, indexedColumns = [] } = table;
  const changes: Changes = { columns: [], indexes: [] };
  if (columns.length === 0) changes.columns.push(`CREATE TABLE IF NOT EXISTS ${quoted(name)} ${definition}`);
  for (const [column, type] of Object.entries(addedColumns)) {
    if (columns.includes(column)) continue;
    changes.columns.push(`ALTER TABLE ${quoted(name)} ADD COLUMN IF NOT EXISTS ${column} ${type}`);
  }
  for (const column of indexedColumns) {
    if (indexed.includes(column)) continue;
    const qualified = `${name}_${column}_idx`;
    const index = qualified.slice(qualified.lastIndexOf(".") + 1);
    if (broken.includes(index)) changes.indexes.push(`DROP INDEX CONCURRENTLY IF EXISTS ${quoted(qualified)}`);
    changes.indexes.push(`CREATE INDEX CONCURRENTLY IF NOT EXISTS ${quoted(index)} ON ${quoted(name)} (${column})`);
  }
  return changes;
}

async function existing(database: Database, { name }: Table): Promise<Existing> {
  const table = `to_regclass(${literal(quoted(name))})`;
  // An index is not valid until it is built, and its builder holds this lock on the table.
  const isUsable = `(indisvalid OR EXISTS (
    SELECT FROM pg_locks WHERE relation = indrelid AND mode = 'ShareUpdateExclusiveLock'))`;
  const [found = NOTHING] = await database.rows<Existing>(
    `SELECT
       ARRAY(SELECT attname::text FROM pg_attribute WHERE attrelid = ${table} AND NOT attisdropped) AS columns,
       ARRAY(SELECT attname::text FROM pg_index JOIN pg_attribute ON (attrelid, attnum) = (indrelid, indkey[0])
         WHERE indrelid = ${table} AND indpred IS NULL AND ${isUsable}) AS indexed,
       ARRAY(SELECT relname::text FROM pg_index JOIN pg_class ON pg_class.oid = indexrelid
         WHERE indrelid = ${table} AND NOT ${isUsable}) AS broken`,
  );
  return found;
}
