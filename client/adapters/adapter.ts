import { AsyncLocalStorage } from "node:async_hooks";
import type { PostgresClient, PostgresPool, Queryable } from "../postgres/driver";

/**
 * Joins a database library to `PostgresStore` and `PostgresOutbox`. The store still opens, guards and ends each
 * transaction on a connection of `pg`, so its promises hold through any library.
 */
export interface PostgresAdapter<Transaction> {
  /** The library's connections. */
  readonly pool: PostgresPool<PostgresClient>;
  /** Opens one of the library's transactions on `client`, and calls `work` in it. Its BEGIN and COMMIT do nothing. */
  transactionOn<Result>(client: PostgresClient, work: (transaction: Transaction) => Promise<Result>): Promise<Result>;
  /** Runs a statement in one of the library's transactions, and gives its rows. `$1`, `$2`, … each come once, in order. */
  query(transaction: Transaction, text: string, values: unknown[]): Promise<unknown[]>;
}

/** A `Pool` of `pg`, or an adapter. */
export type PostgresSource<Transaction> = PostgresPool<Transaction & PostgresClient> | PostgresAdapter<Transaction>;

export function adapterOf<Transaction>(source: PostgresSource<Transaction>): PostgresAdapter<Transaction> {
  if (source instanceof Object && "transactionOn" in source) return source;
  return {
    pool: requirePool(source, "pool: use a Pool of pg, or an adapter such as fromDrizzle(db)"),
    transactionOn: (client, work) => work(client as Transaction),
    async query(transaction, text, values) {
      const client = transaction as Queryable;
      if (typeof client?.query !== "function" || "totalCount" in client) {
        const fix = "use the client on which you ran BEGIN or, for an ORM's transaction, give the outbox its adapter";
        throw new TypeError(`transaction: ${fix}. A pool would commit the event by itself.`);
      }
      return rowsOf(await client.query(text, values));
    },
  };
}

/** Libraries give a result either as `pg` does, or as its rows alone. */
export function rowsOf(result: unknown): unknown[] {
  return Array.isArray(result) ? result : (result as { rows: unknown[] }).rows;
}

/** A single `Client` of `pg` has `connect` too, but every transaction on it would be the same one. */
export function requirePool(pool: unknown, refusal: string): PostgresPool<PostgresClient> {
  const isPool = pool instanceof Object && "connect" in pool && !("connectionParameters" in pool);
  if (!isPool) throw new TypeError(refusal);
  return pool as PostgresPool<PostgresClient>;
}

/** A connection that a library's next request for one will get. */
interface Loan {
  readonly lender: object;
  client: PostgresClient | undefined;
}

const loans = new AsyncLocalStorage<Loan>();
const lenders = new WeakSet<object>();

/**
 * For a library that cannot be told which connection to use. While `open` starts its transaction, the library's one
 * call of `lender[method]` gets `client`. All other callers of that method get what they always did.
 */
export function onLoan<Transaction, Result>(
  { lender, method, client }: { lender: object; method: string; client: PostgresClient },
  open: (work: (transaction: Transaction) => Promise<Result>) => Promise<Result>,
  work: (transaction: Transaction) => Promise<Result>,
): Promise<Result> {
  if (!lenders.has(lender)) {
    lenders.add(lender);
    const original = Reflect.get(lender, method) as (...args: unknown[]) => unknown;
    Reflect.set(lender, method, (...args: unknown[]) => {
      const loan = loans.getStore();
      // A callback means a single query, such as the library's own first look at the server.
      if (loan?.lender !== lender || !loan.client || typeof args[0] === "function") return original.apply(lender, args);
      const lent = loan.client;
      loan.client = undefined;
      return Promise.resolve(lent);
    });
  }
  const loan: Loan = { lender, client };
  return loans.run(loan, () =>
    open(async (transaction) => {
      if (loan.client)
        throw new TypeError("pool: the library does not use this pool; give the adapter the one that it does");
      return work(transaction);
    }),
  );
}
