import assert from "node:assert/strict";
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { Pool, type PoolConfig } from "pg";
import { PermanentError, PostgresOutbox, PostgresStore } from "../../../client";
import { startSandbox } from "../../../sandbox";
import { startPgBouncer } from "../../../scripts/programs";
import { startNetwork } from "../../client/network";
import { gate, idsOf, range, Rig, until } from "../../client/rig";
import { newRecord, nothing } from "../../client/store-contract";
import { Database } from "./database";

describe("PostgreSQL needs no care", () => {
  const db = new Database();
  const rig = new Rig(startSandbox);
  before(() => new PostgresStore(db.pool).createTable());

  function poolWith(config: PoolConfig) {
    const pool = new Pool({ connectionString: db.server.url, ...config });
    rig.defer(() => pool.end());
    return pool;
  }
  const count = async (from: string) => Number((await db.pool.query(`SELECT count(*) FROM ${from}`)).rows[0].count);

  it("finds a silent database on a pool with no settings, and lets a slow query be", async () => {
    const [queue, network] = [await rig.queue(), await startNetwork(db.server.host)];
    const pool = new Pool({ connectionString: db.server.url.replace(db.server.host, network.host) });
    rig.defer(network.close);
    await queue.publish(["slow:1"]);
    const attempts: string[] = [];
    const consumer = queue.consume({
      store: new PostgresStore(pool),
      strictOrder: undefined,
      handlerTimeoutMs: 9000,
      async handler({ eventId, attempt }, { transaction }) {
        if (attempts.push(`${eventId} ${attempt}`) === 2) {
          // This connection never recovers, and the server does not learn that it is gone.
          network.silence();
          network.restore();
        }
        await transaction.query(eventId === "slow:1" ? "SELECT pg_sleep(4)" : "SELECT 1");
      },
    });
    await once(consumer, "handled");
    await queue.publish(["a:1"]);
    await until(() => consumer.stats().handled === 2);
    assert.deepEqual(attempts, ["slow:1 1", "a:1 1", "a:1 1"]);
    assert.equal(pool.options.connectionTimeoutMillis, 30_000);
  });

  it("bounds the lock of a frozen replica, but not that of a handler that is only slow", async () => {
    const [store, record] = [new PostgresStore(db.pool), newRecord()];
    const attempt = { abandoned: gate().opened as Promise<never>, patienceMs: 600, onLateUse() {}, onRepeat() {} };
    assert.equal(await store.once(newRecord(), () => sleep(2000), attempt), true);
    const freeze = async () => void Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1500);
    await assert.rejects(store.once(record, freeze, attempt), /too slow for the database: .*idle-in-transaction/);
    assert.equal(await store.once(record, nothing, attempt), true);
  });

  it("works through PgBouncer in transaction mode, and blames an event that is too slow for it", async () => {
    const bouncer = await startPgBouncer(db.server, "default_pool_size = 4\nidle_transaction_timeout = 0.5");
    rig.defer(bouncer.stop);
    const pool = poolWith({ connectionString: bouncer.url });
    const [store, outbox] = [new PostgresStore(pool, { table: "bounced" }), new PostgresOutbox(pool)];
    await Promise.all([store.createTable(), store.createTable(), outbox.createTable()]);
    const [queue, onward] = [await rig.queue(), await rig.queue()];
    await queue.publish(["slow:1", "slow:2", ...range(50).map((n) => `k${n % 10}:${n}`)]);
    const forwarder = outbox.forward(rig.pubsub);
    rig.defer(() => forwarder.stop());
    const consumer = queue.consume({
      store,
      strictOrder: undefined,
      retry: { ...queue.retry, maxAttempts: 2 },
      async handler({ key, eventId }, { transaction }) {
        await outbox.add(transaction, onward.topic, { key, eventId, json: 1 });
        if (key === "slow") await new Promise((resolve) => transaction.once("end", () => resolve(0)));
      },
    });
    const [letter] = await rig.take(queue.drain, 1);
    assert.match(letter.attributes.deadLetterReason!, /too slow for the database: idle transaction timeout/);
    assert.equal(new Set(idsOf(await rig.take(onward.subscription, 50))).size, 50);
    await until(() => consumer.stats().blocked === 1);
    assert.equal(consumer.stats().failed, 2);
    const { rows } = await pool.query("SHOW idle_in_transaction_session_timeout");
    assert.deepEqual(rows, [{ idle_in_transaction_session_timeout: "0" }]);
  });

  it("blames an event that always loses its connection, or always outlasts the pool's query_timeout", async () => {
    const queue = await rig.queue();
    await queue.publish(["killed:1", "slow:1"]);
    queue.consume({
      store: new PostgresStore(poolWith({ query_timeout: 1000 })),
      retry: { maxAttempts: 1 },
      outage: { maxMs: 0 },
      handler: ({ key }, { transaction }) =>
        transaction.query(key === "slow" ? "SELECT pg_sleep(600)" : "SELECT pg_terminate_backend(pg_backend_pid())"),
    });
    assert.deepEqual(idsOf(await rig.take(queue.drain, 2)).sort(), ["killed:1", "slow:1"]);
  });

  it("starts under a role that cannot create tables, once its owner has run the schema", async () => {
    await db.pool.query("CREATE ROLE service LOGIN; CREATE SCHEMA owned; GRANT USAGE ON SCHEMA owned TO service");
    const pool = poolWith({ connectionString: db.server.url.replace("postgres@", "service@") });
    const store = new PostgresStore(pool, { table: "owned.events" });
    const outbox = new PostgresOutbox(pool, { table: "owned.outbox" });
    const queue = await rig.queue();
    const withSql = /this SQL:\nCREATE TABLE IF NOT EXISTS "owned"."events" /;
    await assert.rejects(store.createTable(), withSql);
    assert.match((await once(queue.consume({ store, handler() {} }), "error"))[0].message, withSql);

    for (const statement of [store, store, outbox].flatMap((each) => each.schema())) await db.pool.query(statement);
    await db.pool.query("GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA owned TO service");
    await Promise.all([store.createTable(), outbox.createTable()]);
    await queue.publish(["a:1", "a:2", "a:3"]);
    const consumer = queue.consume({
      store,
      strictOrder: undefined,
      handler: ({ eventId }, { transaction }) =>
        eventId === "a:1"
          ? outbox.add(transaction, "orders", { eventId, json: 1 })
          : Promise.reject(new PermanentError("no")),
    });
    await once(consumer, "blocked");
    assert.deepEqual([await count("owned.outbox"), queue.warnings], [1, []]);
  });

  it("takes a new connection once the service has discarded its prepared statements", async () => {
    const pool = poolWith({ max: 1 });
    const store = new PostgresStore(pool);
    await store.once(newRecord(), nothing);
    assert.equal((await pool.query("TABLE pg_prepared_statements")).rowCount, 2);
    await pool.query("DISCARD ALL");
    await assert.rejects(store.once(newRecord(), nothing), { name: "OutageError" });
    assert.equal(await store.once(newRecord(), nothing), true);
  });

  it("builds again an index whose building was cut off", async () => {
    const store = new PostgresStore(db.pool, { table: "cut" });
    await store.createTable();
    await db.pool.query("UPDATE pg_index SET indisvalid = false WHERE indexrelid = 'cut_expires_at_idx'::regclass");
    await store.createTable();
    assert.equal(await count("pg_index WHERE indrelid = 'cut'::regclass AND indisvalid"), 3);
  });

  // `RECORDS=1500000` gives the size at which one statement no longer fits in the timeout.
  it("deletes in batches: expired records by itself, and forgotten ones, under a statement timeout", async () => {
    const records = Number(process.env.RECORDS ?? 30_000);
    const store = new PostgresStore(poolWith({ statement_timeout: 1000 }), { table: "many" });
    await store.createTable();
    await db.pool.query(
      `INSERT INTO many SELECT md5(n::text), 1, 'projects/p/subscriptions/' || n % 3, n, now(),
         now() + CASE n % 3 WHEN 0 THEN interval '-1 day' ELSE interval '1 day' END FROM generate_series(1, $1) AS n`,
      [records],
    );
    await db.pool.query(`CREATE TABLE deletions (size int);
      CREATE FUNCTION note() RETURNS trigger AS $$ BEGIN INSERT INTO deletions SELECT count(*) FROM gone; RETURN NULL; END $$ LANGUAGE plpgsql;
      CREATE TRIGGER note AFTER DELETE ON many REFERENCING OLD TABLE AS gone EXECUTE FUNCTION note()`);
    (await rig.queue()).consume({ store, handler() {} });
    await until(async () => (await sleep(100).then(() => count("many"))) === (records * 2) / 3, 300_000);
    assert.equal(await store.forget({ subscription: "projects/p/subscriptions/1", since: new Date(0) }), records / 3);
    assert.deepEqual([await count("many"), await count("deletions WHERE size > 2000")], [records / 3, 0]);
  });

  it("keeps a record that a handler renews while it is being deleted", async () => {
    const [brief, lasting] = [new PostgresStore(db.pool, { retentionMs: 1 }), new PostgresStore(db.pool)];
    const record = newRecord();
    await brief.once(record, () => sleep(5));
    await lasting.once(record, async () => assert.equal(await lasting.deleteExpired(), 0));
    assert.deepEqual([await lasting.deleteExpired(), await lasting.once(record, nothing)], [0, false]);
  });
});
