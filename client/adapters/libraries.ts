// Each adapter describes the little that it uses of its library, so that a service needs only its own.
import type { PostgresClient, PostgresPool } from "../postgres/driver";
import { onLoan, requirePool, rowsOf, type PostgresAdapter } from "./adapter";

type Work<Transaction, Result> = (transaction: Transaction) => Promise<Result>;

/** The longest that Node's timers allow. The consumer's `handlerTimeoutMs` is the only limit. */
const NO_LIMIT_MS = 2 ** 31 - 1;

interface Drizzle<Transaction> {
  readonly $client: unknown;
  transaction<Result>(work: Work<Transaction, Result>): Promise<Result>;
}

interface DrizzleTransaction {
  readonly _: { readonly session: { prepareQuery(query: object): { execute(): Promise<unknown> } } };
}

/** For `drizzle(pool)` or `drizzle(url)` of `drizzle-orm/node-postgres`. */
export function fromDrizzle<Transaction>(db: Drizzle<Transaction>): PostgresAdapter<Transaction> {
  const pool = requirePool(db?.$client, "fromDrizzle: use a database of drizzle-orm/node-postgres, on a Pool");
  return {
    pool,
    transactionOn: (client, work) =>
      onLoan({ lender: pool, method: "connect", client }, (run) => db.transaction(run), work),
    query: (transaction, sql, params) =>
      (transaction as DrizzleTransaction)._.session.prepareQuery({ sql, params }).execute().then(rowsOf),
  };
}

interface Kysely<Transaction> {
  transaction(): { execute<Result>(work: Work<Transaction, Result>): Promise<Result> };
}

interface KyselyTransaction {
  executeQuery(query: object): Promise<unknown>;
}

/** `pool` is the one in its `PostgresDialect`, which Kysely does not give out. */
export function fromKysely<Transaction>(
  db: Kysely<Transaction>,
  pool: PostgresPool<PostgresClient>,
): PostgresAdapter<Transaction> {
  return {
    pool: requirePool(pool, "fromKysely: also give it the Pool of its PostgresDialect, as in fromKysely(db, pool)"),
    transactionOn: (client, work) =>
      onLoan({ lender: pool, method: "connect", client }, (run) => db.transaction().execute(run), work),
    query(transaction, sql, parameters) {
      const query = { kind: "RawNode", sqlFragments: [sql], parameters: [] };
      return (transaction as KyselyTransaction)
        .executeQuery({ sql, parameters, query, queryId: { queryId: "" } })
        .then(rowsOf);
    },
  };
}

interface Prisma<Transaction> {
  $transaction<Result>(
    work: Work<Transaction, Result>,
    options?: { maxWait?: number; timeout?: number },
  ): Promise<Result>;
}

interface PrismaTransaction {
  $queryRawUnsafe(text: string, ...values: unknown[]): Promise<unknown[]>;
}

/** For a client on `new PrismaPg(pool)`. `pool` is that one, which Prisma does not give out. */
export function fromPrisma<Transaction>(
  prisma: Prisma<Transaction>,
  pool: PostgresPool<PostgresClient>,
): PostgresAdapter<Transaction> {
  const limits = { maxWait: NO_LIMIT_MS, timeout: NO_LIMIT_MS };
  return {
    pool: requirePool(pool, "fromPrisma: also give it the Pool of its PrismaPg, as in fromPrisma(prisma, pool)"),
    transactionOn: (client, work) =>
      onLoan({ lender: pool, method: "connect", client }, (run) => prisma.$transaction(run, limits), work),
    query: (transaction, text, values) => (transaction as PrismaTransaction).$queryRawUnsafe(text, ...values),
  };
}

/** A connection of `pg` in another library's pool. */
interface Connection extends Omit<PostgresClient, "release"> {
  end(): Promise<void>;
}

/** Stores share out a pool's connections among their handlers, so all adapters of one instance must have the same pool. */
const pools = new WeakMap<object, PostgresPool<PostgresClient>>();

/** Makes another library's pool look like that of `pg`. */
function poolOver(
  owner: object,
  max: number | undefined,
  acquire: () => Promise<Connection>,
  giveBack: (connection: Connection, isUnfit: boolean) => unknown,
): PostgresPool<PostgresClient> {
  const connect = async (): Promise<PostgresClient> => {
    const connection = await acquire();
    return Object.assign(connection, { release: (isUnfit = false) => void giveBack(connection, isUnfit) });
  };
  const pool = pools.get(owner) ?? { options: { max }, connect };
  pools.set(owner, pool);
  return pool;
}

interface Knex<Transaction> {
  readonly client: {
    readonly driverName?: string;
    readonly pool?: { readonly max?: number };
    acquireConnection(): Promise<Connection>;
    releaseConnection(connection: Connection): unknown;
  };
  transaction<Result>(work: Work<Transaction, Result>, config?: { connection?: unknown }): Promise<Result>;
}

interface KnexTransaction {
  raw(text: string, values: unknown[]): PromiseLike<unknown>;
}

/** For `knex({ client: "pg" })`. */
export function fromKnex<Transaction>(knex: Knex<Transaction>): PostgresAdapter<Transaction> {
  const { client } = knex;
  if (client?.driverName !== "pg") throw new TypeError('fromKnex: use an instance of knex({ client: "pg" })');
  // Knex drops a connection from its pool once that has ended.
  const giveBack = (connection: Connection, isUnfit: boolean): unknown =>
    isUnfit
      ? connection.end().finally(() => client.releaseConnection(connection))
      : client.releaseConnection(connection);
  return {
    pool: poolOver(client, client.pool?.max, () => client.acquireConnection(), giveBack),
    transactionOn: (connection, work) => knex.transaction(work, { connection }),
    query: async (transaction, text, values) =>
      rowsOf(await (transaction as KnexTransaction).raw(text.replace(/\$\d+/g, "?"), values)),
  };
}

interface TypeOrm<Manager> {
  readonly driver: object;
  readonly manager: Manager;
  createQueryRunner(): { readonly manager: Manager; release(): Promise<void> };
}

interface TypeOrmManager {
  transaction<Result>(work: Work<this, Result>): Promise<Result>;
  query(text: string, values: unknown[]): Promise<unknown>;
}

/** For a `DataSource` of type `postgres` that is initialized. The transaction is an `EntityManager`. */
export function fromTypeOrm<Manager extends TypeOrmManager>(dataSource: TypeOrm<Manager>): PostgresAdapter<Manager> {
  const refusal = 'fromTypeOrm: use a DataSource of type "postgres", and await its initialize() first';
  return {
    pool: requirePool(Reflect.get(dataSource?.driver ?? {}, "master"), refusal),
    transactionOn(client, work) {
      const runner = Object.assign(dataSource.createQueryRunner(), { connect: async () => client });
      return runner.manager.transaction(work).finally(() => runner.release());
    },
    query: (manager, text, values) => manager.query(text, values).then(rowsOf),
  };
}

/** Its default, which its `config` does not show. */
const SEQUELIZE_POOL_SIZE = 5;

interface Sequelize<Transaction> {
  readonly config: { readonly pool?: { readonly max?: number } };
  readonly connectionManager: {
    getConnection(options: { type: "write" }): Promise<object>;
    releaseConnection(connection: object): unknown;
    destroyConnection(connection: object): unknown;
  };
  transaction<Result>(work: Work<Transaction, Result>): Promise<Result>;
  transaction(): Promise<Transaction>;
  query(text: string, options: object): Promise<unknown>;
}

/** For Sequelize 6. Pass the transaction to each of its calls, as `{ transaction }`. */
export function fromSequelize<Transaction>(sequelize: Sequelize<Transaction>): PostgresAdapter<Transaction> {
  const { connectionManager: manager } = sequelize;
  const acquire = (): Promise<Connection> => manager.getConnection({ type: "write" }) as Promise<Connection>;
  const giveBack = (connection: Connection, isUnfit: boolean): unknown =>
    isUnfit ? manager.destroyConnection(connection) : manager.releaseConnection(connection);
  return {
    pool: poolOver(manager, sequelize.config.pool?.max ?? SEQUELIZE_POOL_SIZE, acquire, giveBack),
    transactionOn: (client, work) =>
      onLoan({ lender: manager, method: "getConnection", client }, (run) => sequelize.transaction(run), work),
    query: (transaction, text, bind) => sequelize.query(text, { transaction, bind, type: "SELECT" }).then(rowsOf),
  };
}
