import type { PostgresClient } from "../postgres/driver";
import { rowsOf, type PostgresAdapter } from "./adapter";

interface PGliteResult {
  readonly rows: Record<string, unknown>[];
}

interface PGliteTransaction {
  query(text: string, values?: unknown[], options?: object): Promise<unknown>;
  exec(text: string, options?: object): Promise<unknown[]>;
  sql(strings: TemplateStringsArray, ...values: unknown[]): Promise<unknown>;
}

interface PGlite<Transaction> {
  transaction<Result>(work: (transaction: Transaction) => Promise<Result>): Promise<Result>;
}

/** A handler's call. It passes the store's guard as a query of `pg` does, which may replace its text. */
interface Call {
  readonly text: string;
  run(real: PGliteTransaction, text: string): Promise<unknown>;
}

/** For a first run and for tests, with no server. PGlite has one connection, so one handler runs at a time. */
export function fromPGlite<Transaction extends PGliteTransaction>(
  db: PGlite<Transaction>,
): PostgresAdapter<Transaction> {
  // A transaction of PGlite keeps every other caller out. It is ended at once, and serves only as that lock.
  const connect = (): Promise<PostgresClient> =>
    new Promise((resolve, reject) => {
      db.transaction(async (real) => {
        const [ended] = await real.exec("COMMIT");
        // Without `command`, a commit cannot be told from a rollback.
        if (!(ended instanceof Object && "command" in ended))
          throw new TypeError("fromPGlite: use PGlite 0.6 or later");
        await new Promise<void>((release) => resolve(clientOn(real, () => release())));
        await real.exec("ROLLBACK");
      }).catch(reject);
    });
  return {
    pool: { options: { max: 1 }, connect },
    transactionOn: (client, work) => work(transactionThrough(client) as PGliteTransaction as Transaction),
    query: (transaction, text, values) => transaction.query(text, values).then(rowsOf),
  };
}

function clientOn(real: PGliteTransaction, release: () => void): PostgresClient {
  const query = async (given: string | Partial<Call>, values?: unknown[]): Promise<unknown> => {
    const { text = "", run } = typeof given === "string" ? { text: given } : given;
    if (run) return run(real, text);
    const results = (values ? [await real.query(text, values)] : await real.exec(text)) as PGliteResult[];
    // `pg` gives bytes as a Buffer, and an array only for several statements.
    for (const row of results.flatMap(({ rows }) => rows))
      if (row.data instanceof Uint8Array) row.data = Buffer.from(row.data);
    return results.length === 1 ? results[0] : results;
  };
  return { query, release, on() {}, off() {} };
}

function transactionThrough(client: PostgresClient): PGliteTransaction & { rollback(): Promise<unknown> } {
  const send = <Result>(call: Call): Promise<Result> => client.query(call as never) as Promise<Result>;
  return {
    query: (text, values, options) => send({ text, run: (real, checked) => real.query(checked, values, options) }),
    exec: (text, options) => send({ text, run: (real, checked) => real.exec(checked, options) }),
    sql(strings, ...values) {
      const text = strings.join(" NULL ");
      return send({
        text,
        run: (real, checked) => (checked === text ? real.sql(strings, ...values) : real.query(checked)),
      });
    },
    rollback: () => client.query("ROLLBACK"),
  };
}
