// The little that we use of `pg`, described here so that a service without it still compiles.

export interface PostgresResult<Row = unknown> {
  command: string;
  rowCount: number | null;
  rows: Row[];
}

export interface Queryable {
  query(text: string, values?: unknown[]): Promise<unknown>;
}

/** A `PoolClient` of `pg`. */
export interface PostgresClient extends Queryable {
  /** What the server, or a pooler, gave as its process ID when the connection was made. */
  readonly processID?: number | null;
  release(destroy?: boolean): void;
  on(event: "error", listener: (error?: Error) => void): unknown;
  off(event: "error", listener: (error?: Error) => void): unknown;
}

/** A `Pool` of `pg`. It lists both overloads so that TypeScript infers `pg`'s own client type from the first. */
export interface PostgresPool<Client> {
  connect(): Promise<Client>;
  connect(callback: never): void;
  readonly options?: { max?: number; connectionTimeoutMillis?: number; statement_timeout?: number | false };
  listenerCount?(event: "error"): number;
  on?(event: "error", listener: () => void): unknown;
}

/** PostgreSQL's error codes, as far as this client tells them apart. */
export const SQLSTATE = {
  protocolViolation: "08P01",
  invalidText: "22P02",
  uniqueViolation: "23505",
  readOnly: "25006",
  inFailedTransaction: "25P02",
  idleTimeout: "25P03",
  transactionTimeout: "25P04",
  notPrepared: "26000",
  serializationFailure: "40001",
  deadlock: "40P01",
  undefinedColumn: "42703",
  undefinedObject: "42704",
  undefinedTable: "42P01",
  duplicateTable: "42P07",
  lockNotAvailable: "55P03",
} as const;

export function hasCode(error: unknown, ...codes: string[]): boolean {
  return codes.includes(codeOf(error));
}

export function codeOf(error: unknown): string {
  return error instanceof Object && "code" in error ? String(error.code) : "";
}

/** Another transaction won, and the same work may succeed if it is done again. */
export const isConflict = (error: unknown): boolean => hasCode(error, SQLSTATE.serializationFailure, SQLSTATE.deadlock);

/** The number of an advisory lock, from an ID of hex digits. */
export const lockOf = (id: string): string => BigInt(`0x${id.slice(0, 15)}`).toString();

/** `table` or `schema.table`, as SQL. */
export function quoted(table: string): string {
  const parts = table.split(".");
  return parts.map((part) => `"${part.replaceAll('"', '""')}"`).join(".");
}

/** Text as SQL, where a query of several statements can have no parameters. As hex, it needs no escaping. */
export function literal(text: string | undefined): string {
  if (text === undefined) return "NULL";
  if (/^[\w/:.#-]*$/.test(text)) return `'${text}'`;
  // PostgreSQL's text cannot hold NUL.
  return `convert_from(decode('${Buffer.from(text.replaceAll("\0", "\uFFFD")).toString("hex")}', 'hex'), 'UTF8')`;
}
