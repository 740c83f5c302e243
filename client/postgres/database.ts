import { adapterOf, type PostgresAdapter, type PostgresSource } from "../adapters/adapter";
import { asError } from "../errors";
import { within } from "../pause";
import { Slots } from "../slots";
import { BusyError, InterruptedError, PATIENCE_MS, type AttemptLink } from "../stores/store";
import { hasCode, isConflict, SQLSTATE, type PostgresResult } from "./driver";
import { Guard } from "./guard";
import { outageOf, Session, type Backend } from "./session";
import { prepare, sqlFor, type Statement } from "./prepared";

export interface Opening {
  /** The advisory lock to take, or to throw a {@link BusyError} for. */
  readonly lock?: string;
  /** A first statement, sent in the same round trip. Its snapshot has all that the lock's last holder wrote. */
  readonly statement?: Statement;
}

/** A transaction that has begun. `opened` is the result of the opening's statement. */
export interface Begun {
  readonly session: Session;
  readonly opened: PostgresResult | undefined;
}

/** A transaction in which a handler may run. `handle` runs one, which gets the connection behind a {@link Guard}. */
export interface BegunForHandler<Transaction> extends Begun {
  handle<Result>(this: void, handler: (transaction: Transaction) => Promise<Result>): Promise<Result>;
}

/** Gives the error to throw for a transaction that has failed. */
type Failure = (session: Session, error: unknown) => unknown;
type OpeningResults = [PostgresResult, PostgresResult<Backend & { locked: boolean }>, PostgresResult?];

/** How long a rollback waits behind a handler's queries, before their backend is ended instead. */
const ROLLBACK_MS = 1000;
const CONFLICT_RETRIES = 10;
const POOL_IS_FULL = /timeout exceeded when trying to connect/;

/** By pool, the connections that handlers may hold. Several stores may share a pool. */
const handlerConnections = new WeakMap<object, Slots>();

/** A service's pool, as the store and the outbox use it. It needs no setting on the pool, the role or the server. */
export class Database<Transaction = unknown> {
  readonly adapter: PostgresAdapter<Transaction>;
  private readonly forHandlers: Slots;

  constructor(source: PostgresSource<Transaction>) {
    this.adapter = adapterOf(source);
    const { pool } = this.adapter;
    // A pool emits `error` when an idle connection drops. Unheard, that would end the process as an outage begins.
    if (pool.listenerCount?.("error") === 0) pool.on?.("error", () => {});
    // Without this, each try to connect to a silent server would keep its place in the pool for ever.
    if (pool.options) pool.options.connectionTimeoutMillis ||= PATIENCE_MS;
    // One connection stays free: for saving events, for probes, and for a handler that also queries the pool itself.
    this.forHandlers = handlerConnections.get(pool) ?? new Slots((pool.options?.max ?? Infinity) - 1);
    handlerConnections.set(pool, this.forHandlers);
  }

  async connect(patienceMs = PATIENCE_MS): Promise<Session> {
    const client = await this.adapter.pool.connect().catch((error: unknown) => Promise.reject(outageOf(error)));
    return new Session(client, patienceMs, (backend, quietMs) => this.isAtWork(backend, quietMs, patienceMs));
  }

  /** Runs one statement, which commits by itself. */
  async rows<Row>(text: string, values?: unknown[], patienceMs = PATIENCE_MS): Promise<Row[]> {
    for (let conflicts = 0; ; conflicts++) {
      const session = await this.connect(patienceMs);
      try {
        return await session.rows<Row>(text, values);
      } catch (error) {
        if (!(error instanceof BusyError) || conflicts === CONFLICT_RETRIES) throw error;
      } finally {
        session.release();
      }
    }
  }

  transact<Result>(opening: Opening, work: (begun: Begun) => Promise<Result>): Promise<Result> {
    return this.inSession(opening, PATIENCE_MS, ownFailure, async (begun) => commit(begun.session, await work(begun)));
  }

  transactForHandler<Result>(
    opening: Opening,
    work: (begun: BegunForHandler<Transaction>) => Promise<Result>,
    attempt?: AttemptLink,
  ): Promise<Result> {
    let guard: Guard | undefined;
    const failure: Failure = (session, error) => (guard?.wasUsed ? handlerFailure : ownFailure)(session, error);
    const guarded = ({ session, opened }: Begun): Promise<Result> => {
      const own = new Guard(session, attempt);
      guard = own;
      // The commit is inside the library's transaction, so that its hooks for after a commit run after the real one.
      const inLibrary = async (transaction: Transaction): Promise<Result> =>
        commit(session, await work({ session, opened, handle: (handler) => own.around(() => handler(transaction)) }));
      return own.inLibrary((client) => this.adapter.transactionOn(client, inLibrary));
    };
    return this.forHandlers.with(1, () =>
      this.inSession(opening, attempt?.patienceMs ?? PATIENCE_MS, failure, guarded),
    );
  }

  private async inSession<Result>(
    opening: Opening,
    patienceMs: number,
    failure: Failure,
    work: (begun: Begun) => Promise<Result>,
  ): Promise<Result> {
    const session = await this.connect(patienceMs);
    try {
      return await work({ session, opened: await begin(session, opening, patienceMs) });
    } catch (error) {
      await this.rollBack(session);
      throw failure(session, error);
    } finally {
      session.release();
    }
  }

  private async rollBack(session: Session): Promise<void> {
    const rollback = session.send("ROLLBACK").then(
      () => true,
      () => false,
    );
    if (await within(ROLLBACK_MS, rollback)) return;
    session.release({ discard: true });
    if (!session.backend) return;
    // A backend keeps its locks until it notices that its client has gone, and in a long query it does not.
    const terminate = `SELECT pg_terminate_backend(pid) FROM pg_stat_activity
      WHERE pid = $1 AND extract(epoch FROM xact_start)::text = $2`;
    void this.rows(terminate, [session.backend.pid, session.backend.began]).catch(() => {});
  }

  private async isAtWork({ pid }: Backend, quietMs: number, patienceMs: number): Promise<boolean | undefined> {
    const atWork = `SELECT FROM pg_stat_activity
      WHERE pid = $1 AND (state LIKE 'idle%' AND state_change < now() - $2 * interval '1 millisecond') IS NOT TRUE`;
    try {
      return (await this.rows(atWork, [pid, quietMs], patienceMs / 2)).length > 0;
    } catch (error) {
      const { message, cause } = asError(error);
      // A server that refuses the probe, as at its limit of connections, is not silent.
      const wasRefused = cause instanceof Object && "severity" in cause;
      return wasRefused || POOL_IS_FULL.test(message) ? undefined : false;
    }
  }
}

/** The idle timeout is set for this transaction alone, so it also holds through PgBouncer in transaction mode. */
const FIRST_STATEMENT = `SELECT coalesce(pg_try_advisory_xact_lock($1::bigint), true) AS locked,
  pg_backend_pid() AS pid, extract(epoch FROM now())::text AS began,
  CASE current_setting('idle_in_transaction_session_timeout')
    WHEN '0' THEN set_config('idle_in_transaction_session_timeout', $2::text, true) END`;

async function begin(
  session: Session,
  { lock = "NULL", statement }: Opening,
  patienceMs: number,
): Promise<PostgresResult | undefined> {
  const first = { text: FIRST_STATEMENT, literals: [lock, `'${2 * patienceMs}'`] };
  const statements = statement ? [first, statement] : [first];
  const sql = statements.map((each) => sqlFor(session, each));
  const [, { rows }, opened] = await session.own<OpeningResults>(`BEGIN; ${sql.join("; ")}`);
  const [backend] = rows;
  session.backend = backend;
  if (!backend?.locked) throw new BusyError("It is locked");
  await prepare(session, statements);
  return opened;
}

async function commit<Result>(session: Session, result: Result): Promise<Result> {
  // After a failed statement, COMMIT rolls back and reports no error.
  const { command } = await session.send("COMMIT");
  if (command !== "COMMIT") throw new Error("PostgreSQL rolled back, because a query of the handler failed");
  return result;
}

/** The error to throw for a transaction in which no handler ran. */
function ownFailure(session: Session, error: unknown): unknown {
  if (session.lost) return outageOf(session.lost);
  return isConflict(error) ? new BusyError("Another transaction was first", { cause: error }) : error;
}

/** The error to throw once a handler has run. What the handler made of the driver's error does not matter. */
function handlerFailure(session: Session, error: unknown): unknown {
  const timeout = session.errorThat(isTransactionTimeout);
  if (timeout) return new Error(`The handler was too slow for the database: ${timeout.message}`, { cause: timeout });
  if (session.lost) return new InterruptedError("lost connection", session.lost);
  const conflict = session.errorThat(isConflict);
  return conflict ? new InterruptedError("conflict", conflict) : error;
}

/** PgBouncer gives one code to all its errors. */
function isTransactionTimeout(error: Error): boolean {
  if (hasCode(error, SQLSTATE.protocolViolation)) return /(transaction|query).timeout/.test(error.message);
  return hasCode(error, SQLSTATE.idleTimeout, SQLSTATE.transactionTimeout);
}
