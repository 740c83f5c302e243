import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { Pool, Query, type PoolClient } from "pg";
import { PostgresOutbox, PostgresStore, RetryAfter } from "../../../client";
import { startSandbox } from "../../../sandbox";
import { gate, idsOf, range, Rig, until } from "../../client/rig";
import { newRecord, nothing } from "../../client/store-contract";
import { Database } from "./database";
import { drizzle, Kysely, PostgresDialect, sql } from "../libraries/builders";

describe("a handler's transaction on PostgreSQL", () => {
  const db = new Database();
  const rig = new Rig(startSandbox);
  let store: PostgresStore<PoolClient>;
  let outbox: PostgresOutbox;
  before(async () => {
    [store, outbox] = [new PostgresStore(db.pool), new PostgresOutbox(db.pool)];
    await Promise.all([store.createTable(), outbox.createTable(), db.pool.query("CREATE TABLE effects (name text)")]);
  });
  beforeEach(() => db.pool.query("TRUNCATE effects, outbox_events"));

  const write = (transaction: PoolClient, name: string) => transaction.query("INSERT INTO effects VALUES ($1)", [name]);
  const effects = async () =>
    (await db.pool.query("SELECT name FROM effects ORDER BY name")).rows.map(({ name }) => name);
  const handle = (handler: (transaction: PoolClient) => Promise<any>) => store.once(newRecord(), handler);
  /** The attempt fails, and leaves neither an effect nor a record. */
  async function fails(handler: (transaction: PoolClient) => Promise<any>, why: RegExp) {
    const record = newRecord();
    await assert.rejects(store.once(record, handler), why);
    assert.deepEqual([await effects(), await store.once(record, nothing)], [[], true]);
  }

  it("rejects a write from a branch that outlives its attempt, and says so", async () => {
    const queue = await rig.queue();
    const ids = range(40).map((n) => `k${n}:1`);
    await queue.publish(ids);
    const late: Promise<unknown>[] = [];
    const consumer = queue.consume({
      store,
      strictOrder: undefined,
      outage: false,
      handler({ eventId, attempt }, { transaction }) {
        if (attempt > 1) return write(transaction, eventId);
        const branch = sleep(30).then(() => write(transaction, eventId));
        late.push(assert.rejects(branch, /ended with its attempt/));
        return Promise.all([Promise.reject(new Error("the other branch")), branch]);
      },
    });
    await until(() => consumer.stats().handled === 40);
    await Promise.all(late);
    assert.deepEqual(await effects(), ids.sort());
    assert.match(queue.warnings.join(), /used its transaction after its attempt had ended/);
  });

  it("ends the query and frees the lock of a handler that gives up on it, or hangs in it", async () => {
    const queue = await rig.queue();
    await queue.publish(["race:1", "hang:1"]);
    const consumer = queue.consume({
      store,
      strictOrder: undefined,
      handlerTimeoutMs: 500,
      async handler({ key, attempt }, { transaction }) {
        await write(transaction, key!);
        if (attempt > 1) return;
        const slow = transaction.query("SELECT pg_sleep(3600)");
        await (key === "hang" ? slow : Promise.race([slow, sleep(10).then(() => assert.fail("deadline"))]));
      },
    });
    await until(() => consumer.stats().handled === 2);
    assert.deepEqual(await effects(), ["hang", "race"]);
  });

  it("commits the queries that were not awaited, and those that follow them", async () => {
    await handle(async (transaction) => {
      void transaction.query("SELECT pg_sleep(0.05)").then(() => write(transaction, "chained"));
      void drizzle(transaction)
        .execute(sql`INSERT INTO effects VALUES ('builder')`)
        .then(() => {});
      transaction.query("INSERT INTO effects VALUES ($1)", ["callback"], () => {});
      void outbox.add(transaction, "orders", { eventId: "e", json: 1 });
    });
    assert.deepEqual([await effects(), (await outbox.stats()).depth], [["builder", "callback", "chained"], 1]);
  });

  it("fails with a query that was not awaited, on the server or before it is sent", async () => {
    await fails(
      async (transaction) => void transaction.query("SELECT pg_sleep(0.05), 1 / (random() * 0)::int"),
      /division/,
    );
    const unsendable = { toPostgres: () => assert.fail("cannot be sent") };
    await fails(async (transaction) => {
      void transaction.query("SELECT pg_sleep(0.05)");
      void transaction.query("INSERT INTO effects VALUES ($1)", [unsendable]);
    }, /cannot be sent/);
  });

  const ownTransactions = {
    Drizzle: (transaction: PoolClient, work: () => Promise<any>) => drizzle(transaction).transaction(work),
    Kysely(transaction: PoolClient, work: () => Promise<any>) {
      const dialect = new PostgresDialect({ pool: { connect: async () => transaction, end: nothing } as any });
      return new Kysely({ dialect }).transaction().execute(work);
    },
  };
  for (const [library, inner] of Object.entries(ownTransactions)) {
    it(`makes a savepoint of ${library}'s own transaction`, async () => {
      await fails(async (transaction) => {
        await inner(transaction, () => write(transaction, "inner"));
        throw new Error("afterwards");
      }, /afterwards/);
      await handle(async (transaction) => {
        await write(transaction, "before");
        const undone = () => write(transaction, "undone").then(() => transaction.query("SELECT 1/0"));
        await assert.rejects(inner(transaction, undone), /division/);
        await inner(transaction, () => write(transaction, "inner"));
      });
      assert.deepEqual(await effects(), ["before", "inner"]);
    });

    it(`fails if ${library}'s is left open, or is undone beside another`, async () => {
      await fails(
        async (transaction) => void inner(transaction, () => write(transaction, "a").then(() => gate().opened)),
        /inside a transaction of its own/,
      );
      await fails(async (transaction) => {
        const undone = () => write(transaction, "a").then(() => assert.fail("no"));
        await Promise.allSettled([inner(transaction, undone), inner(transaction, () => write(transaction, "b"))]);
      }, /side by side/);
    });
  }

  it("fails if two branches end the same savepoint, one by a rollback", () =>
    fails(async (transaction) => {
      await transaction.query("SAVEPOINT a; INSERT INTO effects VALUES ('bad'); SAVEPOINT b; ROLLBACK TO b; RELEASE b");
    }, /side by side/));

  it("cannot be ended by the handler, even one that catches the refusal", async () => {
    for (const ending of [
      "COMMIT",
      "select 1; end",
      "ROLLBACK",
      "BEGIN; COMMIT AND CHAIN",
      "PREPARE TRANSACTION 'x'",
    ]) {
      await fails(
        (transaction) => write(transaction, "a").then(() => transaction.query(ending).catch(nothing)),
        /cannot end its transaction/,
      );
    }
    await fails(async (transaction) => {
      await transaction.query("BEGIN; INSERT INTO effects VALUES ('a'); COMMIT;");
      transaction.release(true);
      await write(transaction, "b").then(() => assert.fail("afterwards"));
    }, /afterwards/);
  });

  it("does not run at a weaker isolation than the handler asks for", async () => {
    await fails((transaction) => transaction.query("BEGIN ISOLATION LEVEL SERIALIZABLE"), /ISOLATION LEVEL/);
    await handle((transaction) =>
      transaction.query("BEGIN ISOLATION LEVEL READ COMMITTED, READ ONLY; COMMIT").then(() => write(transaction, "a")),
    );
    assert.deepEqual(await effects(), ["a"]);
  });

  it("tries again at no cost after a serialization failure or a deadlock, within a bound", async () => {
    const pool = new Pool({
      connectionString: db.server.url,
      options: "-c default_transaction_isolation=serializable",
    });
    rig.defer(() => pool.end());
    await pool.query("CREATE TABLE total AS SELECT 0 AS n");
    const queue = await rig.queue();
    await queue.publish([...range(40).map((n) => `k${n % 4}:${n}`), "deadlocks:1"]);
    let deadlocks = 0;
    const consumer = queue.consume({
      store: new PostgresStore(pool),
      strictOrder: undefined,
      speed: 20,
      retry: { maxAttempts: 1 },
      outage: false,
      async handler({ key }, { transaction }) {
        if (key === "deadlocks")
          await transaction.query(`DO $$ BEGIN RAISE 'No. ${++deadlocks}' USING ERRCODE = '40P01'; END $$`);
        await transaction.query("UPDATE total SET n = n + 1").catch(() => assert.fail("wrapped"));
      },
    });
    assert.deepEqual(idsOf(await rig.take(queue.drain, 1)), ["deadlocks:1"]);
    await until(() => consumer.stats().handled === 40);
    assert.deepEqual(
      [(await pool.query("TABLE total")).rows, deadlocks, consumer.stats().failed],
      [[{ n: 40 }], 21, 1],
    );
  });

  it("lets the handler of a saved event set its own role and schema", async () => {
    await db.pool.query("CREATE ROLE tenant; GRANT INSERT ON effects TO tenant");
    const queue = await rig.queue();
    await queue.publish(["a:1"]);
    let runs = 0;
    const consumer = queue.consume({
      store,
      async handler(_, { transaction }) {
        if (runs++ === 0) throw new RetryAfter(0);
        await transaction.query(
          "SET LOCAL ROLE tenant; SET LOCAL search_path = nowhere; INSERT INTO public.effects VALUES ('a')",
        );
      },
    });
    await until(() => consumer.stats().handled + consumer.stats().failed > 0);
    assert.deepEqual([await effects(), runs], [["a"], 2]);
  });

  it("waits for a cursor, however long the server works on it", async () => {
    const attempt = { abandoned: gate().opened as Promise<never>, patienceMs: 600, onLateUse() {}, onRepeat() {} };
    const slow = new Query("INSERT INTO effects SELECT 'a' FROM pg_sleep(1.5)");
    await store.once(newRecord(), async (transaction) => void transaction.query(slow), attempt);
    assert.deepEqual(await effects(), ["a"]);
  });

  it("leaves a connection for handlers that also query the pool itself", async () => {
    const queue = await rig.queue();
    await queue.publish(range(60).map((n) => `k${n}:1`));
    const consumer = queue.consume({ store, handler: () => sleep(50).then(() => db.pool.query("SELECT 1")) });
    await until(() => consumer.stats().handled === 60, 20_000);
  });

  it("is the only place where outbox.add writes", async () => {
    const add = (target: any) => outbox.add(target, "orders", { key: "a", eventId: "e", json: 1 });
    const refusal = /it has no open transaction/;
    await assert.rejects(add({ query: db.pool.query.bind(db.pool) }), refusal);
    const client = await db.pool.connect();
    rig.defer(() => client.release());
    await assert.rejects(add(client), refusal);
    await client.query("BEGIN");
    await add(client);
    await client.query("ROLLBACK");
    await assert.rejects(add(client), refusal);
    await client.query("BEGIN");
    await Promise.all([assert.rejects(add(client), refusal), client.query("ROLLBACK")]);
    assert.equal((await outbox.stats()).depth, 0);
  });
});
