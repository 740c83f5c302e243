import { Firestore } from "@google-cloud/firestore";
import assert from "node:assert/strict";
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { Pool } from "pg";
import { FirestoreStore, PostgresOutbox, PostgresStore } from "../../../client";
import { startFirestoreEmulator, startPostgres, type Program } from "../../../scripts/programs";
import { startSandbox } from "../../../sandbox";
import { example, runExample } from "../../support/manual";
import { startNetwork } from "../../client/network";
import { gate, idsOf, range, Rig, until } from "../../client/rig";
import { newRecord, nothing, storeContract } from "../../client/store-contract";
import { openStore } from "../../../operations/store";
import { operationTests } from "../operations/with-store";
import { savedEventTests } from "./saved-events";
import { strictOrderTests } from "./strict-order";
import { strictPushTests } from "./strict-push";

const DAY_MS = 86_400_000;
let stores = 0;

/** Sends one event through the manual's example. */
async function throughExample(rig: Rig, name: string, scope: object) {
  const { row, publish } = await rig.queue();
  await publish(["order:paid"]);
  const consumer = await runExample(
    example(name),
    { pubsub: rig.pubsub, outputs: { subscriptions: { "orders-processor": row } }, ...scope },
    "consumer",
  );
  await once(consumer, "handled").finally(() => consumer.stop());
}

describe("PostgresStore", () => {
  const rig = new Rig(startSandbox);
  let server: Awaited<ReturnType<typeof startPostgres>>;
  let pool: Pool;
  before(async () => {
    server = await startPostgres();
    pool = new Pool({ connectionString: server.url }).on("error", () => {});
    await Promise.all(range(5).map(() => new PostgresStore(pool).createTable()));
  });
  after(() => pool.end().finally(server.stop));

  storeContract((options) => new PostgresStore(pool, options));
  strictOrderTests(rig, () => new PostgresStore(pool));
  savedEventTests(rig, () => new PostgresStore(pool));
  strictPushTests(rig, () => new PostgresStore(pool));
  operationTests(async () => {
    const table = `operated_${++stores}`;
    await new PostgresStore(pool, { table }).createTable();
    return openStore(server.url, { storeTable: table });
  });

  it("waits out a database that is down, even with one key", async () => {
    const [queue, network] = [await rig.queue({ maxAttempts: 5 }), await startNetwork(server.host)];
    const far = new Pool({ connectionString: server.url.replace(server.host, network.host) }).on("error", () => {});
    rig.defer(() => far.end().finally(network.close));
    const store = new PostgresStore(far);
    await queue.publish(["a:1", "a:2"]);
    const done: string[] = [];
    let calls = 0;
    const consumer = queue.consume({
      store,
      async handler(_, { transaction }) {
        if (++calls === 1) network.refuse();
        // What a handler makes of the driver's error does not matter.
        await transaction.query("SELECT 1").catch(() => assert.fail("no luck"));
      },
    });
    consumer.on("handled", ({ eventId, attempt }) => done.push(`${eventId} ${attempt}`));
    assert.match(String(await once(consumer, "paused")), /Could not use PostgreSQL/);
    await sleep(1000);
    network.restore();
    await until(() => done.length === 2);
    assert.deepEqual(done, ["a:1 1", "a:2 1"]);
  });

  it("blames the event for what its handler breaks at the commit, or by idling", async () => {
    await pool.query("CREATE TABLE seats (n int UNIQUE DEFERRABLE INITIALLY DEFERRED)");
    const queue = await rig.queue();
    await queue.publish(["twice:1", "idle:1"]);
    queue.consume({
      store: new PostgresStore(pool),
      async handler({ key }, { transaction }) {
        if (key === "twice") return transaction.query("INSERT INTO seats VALUES (1), (1)");
        const ended = new Promise((resolve) => transaction.once("end", () => resolve(0)));
        await Promise.all([transaction.query("SET LOCAL idle_in_transaction_session_timeout = 10"), ended]);
      },
    });
    assert.deepEqual(idsOf(await rig.take(queue.drain, 2)).sort(), ["idle:1", "twice:1"]);
  });

  for (const strictOrder of [false, true]) {
    it(`goes on with other keys while a frozen replica holds locks (strictOrder: ${strictOrder})`, async () => {
      const [frozen, queue, store] = [await rig.queue(), await rig.queue(), new PostgresStore(pool)];
      const shared = { store, strictOrder, identity: queue.subscription, concurrency: 2 };
      const { open, opened } = gate();
      let running = 0;
      // The same events on two subscriptions stand for leases that have run out.
      await frozen.publish(["a:1", "b:1"]);
      frozen.consume({ ...shared, handler: () => (running++, opened) });
      await until(() => running === 2);
      await queue.publish(["a:1", "a:2", "b:1"]);
      const consumer = queue.consume({ ...shared, handler() {} });
      await until(() => consumer.stats().waiting === 3);
      await queue.publish(range(20).map((n) => `c:${n}`));
      await until(() => consumer.stats().handled === 20);
      open();
      await until(() => consumer.stats().handled === 21 && consumer.stats().duplicates === 2);
      assert.equal(consumer.stats().failed, 0);
    });
  }

  it("works as the manual shows", async () => {
    await pool.query("CREATE TABLE payments (id text)");
    await throughExample(rig, "postgres-store", { pool });
    assert.deepEqual((await pool.query("TABLE payments")).rows, [{ id: "order" }]);
  });

  it("stores the documented layout, for 62 days", async () => {
    const record = newRecord();
    await new PostgresStore(pool).once(record, nothing);
    const { rows } = await pool.query("SELECT * FROM processed_events WHERE id = $1", [record.id]);
    const { processed_at, expires_at, ...rest } = rows[0];
    assert.deepEqual(rest, {
      id: record.id,
      format: 1,
      subscription: record.subscription,
      event_id: record.eventId,
      fingerprint: null,
      ending: null,
      ordering_key: null,
      published_at: null,
    });
    assert.equal(expires_at - processed_at, 62 * DAY_MS);
  });

  it("does not report success when the handler swallowed a failed query", async () => {
    const [store, record] = [new PostgresStore(pool), newRecord()];
    const swallowing = store.once(record, (client) => client.query("SELECT 1/0").then(nothing, nothing));
    await assert.rejects(swallowing, /rolled back/);
    assert.equal(await store.once(record, nothing), true);
  });

  it("fails the attempt, not the process, when the connection drops mid-handler", async () => {
    const [store, record] = [new PostgresStore(pool), newRecord()];
    const dropped = store.once(record, async (client) => {
      const { rows } = await client.query("SELECT pg_backend_pid() AS pid");
      const ended = new Promise((resolve) => client.once("end", () => resolve(0)));
      await Promise.all([pool.query("SELECT pg_terminate_backend($1)", [rows[0].pid]), ended]);
    });
    await assert.rejects(dropped, /connection/);
    assert.equal(await store.once(record, nothing), true);
  });

  for (const User of [PostgresStore, PostgresOutbox]) {
    it(`keeps the process alive when an idle connection of a ${User.name}'s pool drops`, async () => {
      const plain = new Pool({ connectionString: server.url });
      rig.defer(() => plain.end());
      await new User(plain).createTable();
      const { rows } = await plain.query("SELECT pg_backend_pid() AS pid");
      await pool.query("SELECT pg_terminate_backend($1)", [rows[0].pid]);
      await until(() => plain.totalCount === 0);
      assert.equal(await new PostgresStore(plain).once(newRecord(), nothing), true);
    });
  }

  it("gives up a connection to a server that a failover has left read-only", async () => {
    const single = new Pool({ connectionString: server.url, max: 1 });
    rig.defer(() => single.end());
    await single.query("SET default_transaction_read_only = on");
    const [store, record] = [new PostgresStore(single), newRecord()];
    await assert.rejects(store.once(record, nothing), /OutageError: Could not use PostgreSQL \(cannot .* read-only/);
    assert.equal(await store.once(record, nothing), true);
  });

  it("deletes expired records only, from a table with any name", async () => {
    const table = 'public.odd "name"; --';
    const [brief, lasting] = [new PostgresStore(pool, { table, retentionMs: 1 }), new PostgresStore(pool, { table })];
    await brief.createTable();
    await lasting.once(newRecord("lasting"), nothing);
    await brief.once(newRecord(), nothing);
    await until(async () => (await brief.deleteExpired()) === 1);
    assert.equal(await lasting.once(newRecord("lasting"), nothing), false);
  });
});

describe("FirestoreStore", () => {
  const rig = new Rig(startSandbox);
  let server: Program;
  let firestore: Firestore;
  before(async () => {
    server = await startFirestoreEmulator();
    firestore = new Firestore({ projectId: "demo-client", host: server.host, ssl: false });
  });
  after(() => firestore.terminate().finally(server.stop));

  storeContract((options) => new FirestoreStore(firestore, options));
  strictOrderTests(rig, () => new FirestoreStore(firestore));
  savedEventTests(rig, () => new FirestoreStore(firestore));
  strictPushTests(rig, () => new FirestoreStore(firestore));
  operationTests(() => {
    process.env.FIRESTORE_EMULATOR_HOST = server.host;
    return openStore(`firestore://demo-client/(default)/operated${++stores}`);
  });

  it("runs a handler once an attempt, whatever code its error has", async () => {
    const queue = await rig.queue();
    await queue.publish(["unavailable:1", "exhausted:1"]);
    let runs = 0;
    queue.consume({
      store: new FirestoreStore(firestore),
      handler: ({ key }) =>
        Promise.reject(Object.assign(new Error(`run ${++runs}`), { code: key === "exhausted" ? 8 : 14 })),
    });
    await rig.take(queue.drain, 2);
    assert.equal(runs, 10);
  });

  it("refuses a late write and a commit, and waits for a read that was not awaited", async () => {
    const [store, record] = [new FirestoreStore(firestore), newRecord()];
    const [late, early, unawaited] = ["late", "early", "unawaited"].map((id) => firestore.doc(`fenced/${id}`));
    let stale: any;
    await assert.rejects(
      store.once(record, async (transaction) => assert.fail(String((stale = transaction.set(early, {})) && "no"))),
      /no/,
    );
    await assert.rejects(
      store.once(record, (transaction: any) => transaction.set(early, {}).commit()),
      /cannot end its transaction/,
    );
    await store.once(record, async (transaction) => {
      assert.throws(() => stale.set(late, {}), /ended with its attempt/);
      await assert.rejects(stale.get(late), /ended with its attempt/);
      void transaction.get(unawaited).then(() => transaction.set(unawaited, {}));
    });
    assert.deepEqual(
      (await firestore.collection("fenced").get()).docs.map(({ id }) => id),
      ["unawaited"],
    );
  });

  it("works as the manual shows", async () => {
    await throughExample(rig, "firestore-store", { firestore });
    assert.deepEqual((await firestore.doc("payments/order").get()).data(), { id: "order:paid" });
  });

  it("stores the documented layout, for 62 days, with what the handler wrote", async () => {
    const [record, order] = [newRecord(), firestore.doc("orders/1")];
    await new FirestoreStore(firestore).once(record, async (transaction) => {
      transaction.set(order, { existed: (await transaction.get(order)).exists });
    });
    const { processedAt, expiresAt, ...rest } = (await firestore.doc(`processedEvents/${record.id}`).get()).data()!;
    assert.deepEqual(rest, { format: 1, subscription: record.subscription, eventId: record.eventId });
    assert.equal(Math.round((expiresAt.toMillis() - processedAt.toMillis()) / DAY_MS), 62);
    assert.deepEqual((await order.get()).data(), { existed: false });
  });
});
