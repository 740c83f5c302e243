import { asError } from "../errors";
import { BusyError, storeOutage } from "../stores/store";
import { codeOf, hasCode, isConflict, SQLSTATE, type PostgresClient, type PostgresResult } from "./driver";

/** The server's process that runs a transaction. */
export interface Backend {
  readonly pid: number;
  /** When the transaction began. Behind PgBouncer, the same process soon serves someone else's. */
  readonly began: string;
}

/** Asks over another connection whether a backend is at work. Undefined if there is no way to ask. */
export type Probe = (backend: Backend, quietMs: number) => Promise<boolean | undefined>;

/** A session is looked at this many times within its patience. */
const LOOKS = 6;
const LOOKS_BEFORE_PROBE = 2;
/** A failover has left the server read-only, or the service has discarded the prepared statements. */
const NEEDS_NEW_CONNECTION = [SQLSTATE.readOnly, SQLSTATE.notPrepared];

export function outageOf(error: unknown): Error {
  const lacksSchema = hasCode(error, SQLSTATE.undefinedTable, SQLSTATE.undefinedColumn);
  return storeOutage("PostgreSQL", error, lacksSchema ? " Call createTable()." : "");
}

/** One use of a pooled connection. It notices when the server goes silent, which `pg` by itself never does. */
export class Session {
  /** Set once a transaction is open. */
  backend: Backend | undefined;
  /** Why the connection no longer works. */
  lost: Error | undefined;
  /** The first error that a query or the connection met, of each code. A handler may have caught or wrapped it. */
  private readonly errors = new Map<string, Error>();
  /** Rejects a query that is unanswered. */
  private readonly unanswered = new Set<(error: Error) => void>();
  private handlerQueries = 0;
  private quietLooks = 0;
  private readonly watch: NodeJS.Timeout | undefined;
  private isReleased = false;

  /** With an infinite patience, the session is not watched. */
  constructor(
    readonly client: PostgresClient,
    private readonly patienceMs: number,
    private readonly probe: Probe,
  ) {
    // Without a listener, a connection that drops between two queries ends the process.
    client.on("error", this.lose);
    if (patienceMs < Infinity) this.watch = setInterval(() => void this.look(), patienceMs / LOOKS).unref();
  }

  /** The first error so far that passes the test. */
  errorThat(test: (error: Error) => boolean): Error | undefined {
    return [...this.errors.values()].find(test);
  }

  /** Sends a query as it is, and rejects as `pg` does, or when the connection is lost. */
  send<Result = PostgresResult>(text: string, values?: unknown[]): Promise<Result> {
    return this.answerTo(() => this.client.query(text, values)) as Promise<Result>;
  }

  /** Sends a handler's query, which may take as long as the server really works on it. */
  async sendForHandler(query: () => Promise<unknown>): Promise<unknown> {
    this.handlerQueries++;
    try {
      return await this.answerTo(query);
    } finally {
      this.handlerQueries--;
    }
  }

  /** Sends one of the client's own statements. If that fails, it is most likely an outage. */
  async own<Result = PostgresResult>(text: string, values?: unknown[]): Promise<Result> {
    try {
      return await this.send<Result>(text, values);
    } catch (error) {
      if (isConflict(error)) throw new BusyError("Another transaction was first", { cause: error });
      // Bad data, and a transaction that a handler has broken, are the event's own faults.
      throw codeOf(error).startsWith("22") || hasCode(error, SQLSTATE.inFailedTransaction) ? error : outageOf(error);
    }
  }

  async rows<Row>(text: string, values?: unknown[]): Promise<Row[]> {
    return (await this.own<PostgresResult<Row>>(text, values)).rows;
  }

  /** Gives the connection back to the pool, or closes it if it is not fit for another use. */
  release({ discard = false } = {}): void {
    if (this.isReleased) return;
    this.isReleased = true;
    clearInterval(this.watch);
    const isUnfit =
      discard ||
      Boolean(this.lost) ||
      NEEDS_NEW_CONNECTION.some((code) => this.errors.has(code)) ||
      this.unanswered.size > 0;
    if (!isUnfit) this.client.off("error", this.lose);
    this.client.release(isUnfit);
  }

  private answerTo(query: () => Promise<unknown>): Promise<unknown> {
    return new Promise((resolve, reject) => {
      if (this.lost) return reject(this.lost);
      const answer = query();
      this.unanswered.add(reject);
      const answered = (): void => {
        this.unanswered.delete(reject);
        this.quietLooks = 0;
      };
      answer.then(answered, (error: unknown) => {
        answered();
        this.note(asError(error));
      });
      answer.then(resolve, reject);
    });
  }

  private note(error: Error): void {
    if (!this.errors.has(codeOf(error))) this.errors.set(codeOf(error), error);
  }

  private readonly lose = (error = new Error("the connection was lost")): void => {
    if (this.isReleased) return;
    this.note(error);
    this.lost ??= error;
    for (const reject of this.unanswered) reject(this.lost);
  };

  private async look(): Promise<void> {
    if (this.unanswered.size === 0) {
      // The server ends a transaction that stays idle, which frees the locks of a frozen process. This one is alive.
      if (this.backend) await this.send("SELECT").catch(() => {});
      return;
    }
    const quietLooks = ++this.quietLooks;
    const silence = new Error("the server has gone silent");
    if (!this.backend || this.handlerQueries === 0) {
      if (quietLooks > LOOKS) this.lose(silence);
    } else if (quietLooks % LOOKS === LOOKS_BEFORE_PROBE) {
      const isAtWork = await this.probe(this.backend, this.patienceMs / LOOKS);
      const wasAnsweredMeanwhile = this.quietLooks < quietLooks;
      if (isAtWork === false && !wasAnsweredMeanwhile) this.lose(silence);
    }
  }
}
