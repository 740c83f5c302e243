// Compiled by types.test.ts, and never run. Each handler gets its library's own transaction, and the outbox takes it.
import type { PGlite, Transaction as PGliteTransaction } from "@electric-sql/pglite";
import type { PubSub } from "@google-cloud/pubsub";
import { drizzle } from "drizzle-orm/node-postgres";
import { integer, pgTable } from "drizzle-orm/pg-core";
import type { Knex } from "knex";
import type { Kysely, Transaction as KyselyTransaction } from "kysely";
import type { Pool } from "pg";
import type { Sequelize, Transaction as SequelizeTransaction } from "sequelize";
import type { Prisma, PrismaClient } from "test-prisma";
import type { DataSource, EntityManager } from "typeorm";
import * as client from "../../../client";

declare const given: {
  pubsub: PubSub;
  pool: Pool;
  kysely: Kysely<{ charges: { cents: number } }>;
  prisma: PrismaClient;
  knex: Knex;
  dataSource: DataSource;
  sequelize: Sequelize;
  pglite: PGlite;
};

/** The type that a handler gets, or a wrong one if that is `any`. */
function transactionOf<Transaction>(
  adapter: client.PostgresAdapter<Transaction>,
): 0 extends 1 & Transaction ? never[] : Transaction {
  const outbox = new client.PostgresOutbox(adapter);
  client.consume(given.pubsub, {
    subscription: "s",
    store: new client.PostgresStore(adapter),
    handler: (_, { transaction }) => outbox.add(transaction satisfies Transaction, "t", { eventId: "e", json: 1 }),
  });
  throw new Error("never run");
}

const charges = pgTable("charges", { cents: integer() });
const db = drizzle("postgres://127.0.0.1");
client.consume(given.pubsub, {
  subscription: "s",
  store: new client.PostgresStore(client.fromDrizzle(db)),
  async handler(_, { transaction }) {
    await transaction.insert(charges).values({ cents: 1 });
    // @ts-expect-error The column is a number.
    await transaction.insert(charges).values({ cents: "1" });
    // @ts-expect-error The database itself is no transaction.
    await new client.PostgresOutbox(client.fromDrizzle(db)).add(db, "t", { eventId: "e", json: 1 });
  },
});

transactionOf(client.fromKysely(given.kysely, given.pool)) satisfies KyselyTransaction<{ charges: { cents: number } }>;
transactionOf(client.fromPrisma(given.prisma, given.pool)) satisfies Prisma.TransactionClient;
transactionOf(client.fromKnex(given.knex)) satisfies Knex.Transaction;
transactionOf(client.fromTypeOrm(given.dataSource)) satisfies EntityManager;
transactionOf(client.fromSequelize(given.sequelize)) satisfies SequelizeTransaction;
transactionOf(client.fromPGlite(given.pglite)) satisfies PGliteTransaction;
