// Each database library, used as its own manual would. `type-checks.ts` has what the compiler must make of them.
import { PGlite } from "@electric-sql/pglite";
import { PrismaPg } from "@prisma/adapter-pg";
import { sql } from "drizzle-orm";
import { drizzle } from "drizzle-orm/node-postgres";
import { pgTable, text } from "drizzle-orm/pg-core";
import knex from "knex";
import { Kysely, sql as kyselySql, PostgresDialect } from "kysely";
import { Pool } from "pg";
import { DataTypes, Sequelize } from "sequelize";
import { PrismaClient } from "test-prisma";
import { DataSource, EntitySchema } from "typeorm";
import { fromDrizzle, fromKnex, fromKysely, fromPGlite, fromPrisma, fromSequelize, fromTypeOrm } from "../../../client";

export interface Library {
  /** What the store and the outbox take. */
  source: any;
  write(transaction: any, name: string): PromiseLike<unknown>;
  raw(transaction: any, text: string): PromiseLike<unknown>;
  /** One of the library's own transactions, outside any handler. */
  own(work: (transaction: any) => Promise<unknown>): Promise<unknown>;
  /** The same, inside a handler's. */
  nested?(transaction: any, work: (inner: any) => Promise<unknown>): Promise<unknown>;
  /** What a user might take for a transaction, and is none. */
  root: unknown;
  /** Where the effects are, if not on the server. */
  query?(text: string): Promise<{ rows: any[] }>;
  close(): Promise<unknown>;
}

async function inPgTransaction(client: any, work: (client: any) => Promise<unknown>) {
  await client.query("BEGIN");
  await work(client).then(
    () => client.query("COMMIT"),
    (error) => client.query("ROLLBACK").then(() => Promise.reject(error)),
  );
}

export const LIBRARIES: Record<string, (url: string) => Promise<Library>> = {
  async pg(connectionString) {
    const pool = new Pool({ connectionString });
    return {
      source: pool,
      root: { query: pool.query.bind(pool) },
      write: (client, name) => client.query("INSERT INTO effects (name) VALUES ($1)", [name]),
      raw: (client, text) => client.query(text),
      own: (work) => pool.connect().then((client) => inPgTransaction(client, work).finally(() => client.release())),
      nested: inPgTransaction,
      close: () => pool.end(),
    };
  },

  async Drizzle(url) {
    const db = drizzle(url);
    const effects = pgTable("effects", { name: text() });
    return {
      get source() {
        return fromDrizzle(db);
      },
      root: db,
      write: (transaction, name) => transaction.insert(effects).values({ name }).execute(),
      raw: (transaction, text) => transaction.execute(sql.raw(text)).execute(),
      own: (work) => db.transaction(work),
      nested: (transaction, work) => transaction.transaction(work),
      close: () => db.$client.end(),
    };
  },

  async Kysely(connectionString) {
    const pool = new Pool({ connectionString });
    const db = new Kysely<any>({ dialect: new PostgresDialect({ pool }) });
    return {
      get source() {
        return fromKysely(db, pool);
      },
      root: db,
      write: (transaction, name) => transaction.withSchema("public").insertInto("effects").values({ name }).execute(),
      raw: (transaction, text) => kyselySql.raw(text).execute(transaction),
      own: (work) => db.transaction().execute(work),
      close: () => pool.end(),
    };
  },

  async Prisma(connectionString) {
    const pool = new Pool({ connectionString });
    const prisma = new PrismaClient({ adapter: new PrismaPg(pool as any) });
    return {
      get source() {
        return fromPrisma(prisma, pool);
      },
      root: prisma,
      // A query of Prisma starts only when `then` is called.
      write: (transaction, name) => transaction.effects.create({ data: { name } }).then(),
      raw: (transaction, text) => transaction.$executeRawUnsafe(text).then(),
      own: (work) => prisma.$transaction(work),
      nested: (transaction, work) => transaction.$transaction(work),
      close: () => prisma.$disconnect().then(() => pool.end()),
    };
  },

  async Knex(connection) {
    const db = knex({ client: "pg", connection });
    return {
      get source() {
        return fromKnex(db);
      },
      root: db,
      write: (transaction, name) => transaction("effects").insert({ name }).then(),
      raw: (transaction, text) => transaction.raw(text).then(),
      own: (work) => db.transaction(work),
      nested: (transaction, work) => transaction.transaction(work),
      close: () => db.destroy(),
    };
  },

  async TypeORM(url) {
    const columns = { position: { type: Number, primary: true, generated: true }, name: { type: String } } as const;
    const effects = new EntitySchema<any>({ name: "effects", columns });
    const dataSource = await new DataSource({ type: "postgres", url, entities: [effects] }).initialize();
    return {
      get source() {
        return fromTypeOrm(dataSource);
      },
      root: dataSource.manager,
      write: (manager, name) => manager.save(effects, { name }),
      raw: (manager, text) => manager.query(text),
      own: (work) => dataSource.transaction(work),
      nested: (manager, work) => manager.transaction(work),
      close: () => dataSource.destroy(),
    };
  },

  async Sequelize(url) {
    const sequelize = new Sequelize(url, { logging: false });
    const columns = {
      position: { type: DataTypes.INTEGER, primaryKey: true, autoIncrement: true },
      name: DataTypes.TEXT,
    };
    const effects = sequelize.define("effects", columns, { timestamps: false });
    return {
      get source() {
        return fromSequelize(sequelize);
      },
      root: undefined,
      write: (transaction, name) => effects.create({ name }, { transaction }),
      raw: (transaction, text) => sequelize.query(text, { transaction }),
      own: (work) => sequelize.transaction(work),
      nested: (transaction, work) => sequelize.transaction({ transaction }, work),
      close: () => sequelize.close(),
    };
  },

  async PGlite() {
    const db = new PGlite();
    return {
      get source() {
        return fromPGlite(db);
      },
      root: db,
      write: (transaction, name) => transaction.sql`INSERT INTO effects (name) VALUES (${name})`,
      raw: (transaction, text) => transaction.exec(text),
      own: (work) => db.transaction(work),
      nested: inPgTransaction,
      query: (text) => db.query(text),
      close: () => db.close(),
    };
  },
};
