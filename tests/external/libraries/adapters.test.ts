import assert from "node:assert/strict";
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { Pool } from "pg";
import { Sequelize } from "sequelize";
import { fromDrizzle, fromKysely, fromSequelize, PermanentError, PostgresOutbox, PostgresStore } from "../../../client";
import { startSandbox } from "../../../sandbox";
import { gate, idsOf, ofKey, range, Rig, until } from "../../client/rig";
import { newRecord, nothing, storeContract } from "../../client/store-contract";
import { Database } from "../client/database";
import { drizzle, Kysely, PostgresDialect } from "./builders";
import { LIBRARIES, type Library } from "./databases";

describe("the store and the outbox", () => {
  const db = new Database();
  const rig = new Rig(startSandbox);

  for (const [name, open] of Object.entries(LIBRARIES)) {
    describe(`through ${name}`, () => {
      let library: Library;
      let store: PostgresStore<any>;
      let outbox: PostgresOutbox<any>;
      const query = (text: string) => library.query?.(text) ?? db.pool.query(text);
      before(async () => {
        await db.pool.query("DROP SCHEMA public CASCADE; CREATE SCHEMA public");
        library = await open(db.server.url);
        [store, outbox] = [new PostgresStore(library.source), new PostgresOutbox(library.source)];
        await Promise.all([
          store.createTable(),
          outbox.createTable(),
          query("CREATE TABLE effects (position serial, name text)"),
        ]);
      });
      beforeEach(() => query("TRUNCATE effects, outbox_events"));
      after(() => library.close());

      const write = (transaction: unknown, effect: string) => Promise.resolve(library.write(transaction, effect));
      const effects = async () =>
        (await query("SELECT name FROM effects ORDER BY position")).rows.map((row) => row.name);
      const handle = (handler: (transaction: any) => Promise<any>) => store.once(newRecord(), handler);
      async function fails(handler: (transaction: any) => Promise<any>) {
        const record = newRecord();
        await assert.rejects(store.once(record, handler));
        assert.deepEqual([await effects(), await store.once(record, nothing)], [[], true]);
      }

      storeContract((options) => new PostgresStore(library.source, options));

      it("keep each effect once and each key in order, through resends, a lost ack, poison and its replay", async () => {
        const [queue, onward] = [await rig.queue({ maxAttempts: 5 }), await rig.queue()];
        const ids = range(30).map((n) => `k${n % 3}:${n}`);
        await queue.publish([...ids, ...ids.slice(0, 5)]);
        rig.server.faults.duplicate({ resource: queue.subscription, times: 3 });
        const forwarder = outbox.forward(rig.pubsub, { logger: false });
        rig.defer(() => forwarder.stop());
        let isFixed = false;
        const consumer = queue.consume({
          store,
          strictOrder: undefined,
          async handler({ key, eventId, data, attempt }, { transaction }) {
            await write(transaction, eventId);
            await outbox.add(transaction, onward.topic, { key, eventId, data, attributes: { note: "?$1'注" } });
            if (eventId === "k0:3" && !isFixed) throw new PermanentError("poison");
            assert.ok(eventId !== "k1:4" || attempt > 1);
          },
        });
        await until(() => consumer.stats().blocked === 8 && consumer.stats().handled === 21);
        isFixed = true;
        queue.replayAll();
        const sent = await rig.take(onward.subscription, 30);
        for (const key of ["k0", "k1", "k2"]) {
          assert.deepEqual([ofKey(await effects(), key), ofKey(idsOf(sent), key)], [ofKey(ids, key), ofKey(ids, key)]);
        }
        assert.ok(
          sent.every(
            ({ data, attributes }) =>
              JSON.parse(String(data)).id === attributes.eventId && attributes.note === "?$1'注",
          ),
        );
      });

      it("reject a write that comes after its attempt, whether that failed, committed or hung", async () => {
        const stale: unknown[] = [];
        await fails(async (transaction) => assert.fail(String(stale.push(transaction))));
        await handle(async (transaction) => stale.push(transaction));
        const queue = await rig.queue();
        await queue.publish(["a:1"]);
        const handler = ({ attempt }: any, { transaction }: any) =>
          write(transaction, `attempt ${attempt}`).then(
            () => attempt === 1 && (stale.push(transaction), gate().opened),
          );
        await once(queue.consume({ store, strictOrder: undefined, handlerTimeoutMs: 500, handler }), "handled");
        for (const transaction of stale) await assert.rejects(async () => write(transaction, "late"));
        assert.deepEqual([stale.length, await effects()], [3, ["attempt 2"]]);
      });

      it("commit a query that was not awaited, and fail with one that fails or whose failure was caught", async () => {
        await fails(
          async (transaction) =>
            void write(transaction, "a")
              .then(() => library.raw(transaction, "SELECT 1/0"))
              .catch(nothing),
        );
        await handle(async (transaction) => void write(transaction, "first").then(() => write(transaction, "second")));
        assert.deepEqual(await effects(), ["first", "second"]);
      });

      it("let no handler end the transaction, and undo a nested one with the event", async () => {
        await fails((transaction) =>
          write(transaction, "a")
            .then(() => library.raw(transaction, "COMMIT"))
            .catch(nothing),
        );
        // Kysely refuses to nest transactions, so there the handler writes the statements itself.
        const byHand = (transaction: any, work: any) =>
          library
            .raw(transaction, "BEGIN")
            .then(() => work(transaction))
            .then(() => library.raw(transaction, "COMMIT"));
        const nested = async (transaction: any) =>
          (library.nested ?? byHand).call(library, transaction, (inner: any) => write(inner, "inner"));
        await fails((transaction) => nested(transaction).then(() => assert.fail("afterwards")));
        await handle(nested);
        assert.deepEqual(await effects(), ["inner"]);
      });

      it("try again at no cost after a deadlock, however the library wraps its error", async () => {
        const deadlock = "DO $x$ BEGIN RAISE deadlock_detected; END $x$";
        await assert.rejects(
          handle(async (transaction) =>
            library.raw(transaction, name === "Sequelize" ? deadlock.replaceAll("$x$", "'") : deadlock),
          ),
          { name: "InterruptedError" },
        );
      });

      it("add an event only in an open transaction, and only if that commits", async () => {
        const add = (transaction: unknown, eventId: string) =>
          outbox.add(transaction, "orders", { key: "a", eventId, json: 1 });
        await assert.rejects(add(library.root, "outside"), /it has no open transaction/);
        await assert.rejects(
          library.own((transaction) => add(transaction, "undone").then(() => assert.fail("no"))),
          /no/,
        );
        await library.own((transaction) => add(transaction, "kept"));
        const { rows } = await query("SELECT envelope::json -> 'attributes' ->> 'eventId' AS id FROM outbox_events");
        assert.deepEqual(rows, [{ id: "kept" }]);
      });

      // Kysely has no nested transactions, and Sequelize never says when one ends.
      if (name !== "Kysely" && name !== "Sequelize") {
        it("never commit the wrong one of two nested transactions side by side", async () => {
          for (const headStartMs of [0, 30]) {
            const branch = async (transaction: any, effect: string, ms: number) =>
              library.nested!(transaction, async (inner) => {
                await write(inner, effect).then(() => sleep(ms));
                assert.equal(effect, "good");
              });
            const both = (transaction: any) =>
              Promise.allSettled([
                branch(transaction, "bad", 60),
                sleep(headStartMs).then(() => branch(transaction, "good", 60)),
              ]);
            let expected: string[] = [];
            await handle(
              async (transaction) => (expected = (await both(transaction))[1].status === "fulfilled" ? ["good"] : []),
            ).catch(() => (expected = []));
            assert.deepEqual(await effects(), expected);
            await query("TRUNCATE effects");
          }
        });
      }

      if (name === "PGlite") return;
      it("leave a connection for handlers that also use the library outside their transaction, in any number of stores", async () => {
        const consumers = [];
        for (const queue of [await rig.queue(), await rig.queue()]) {
          await queue.publish(range(20).map((n) => `k${n}:1`));
          const handler = () => sleep(50).then(() => library.own(nothing));
          consumers.push(queue.consume({ store: new PostgresStore(library.source), handler }));
        }
        for (const consumer of consumers) await until(() => consumer.stats().handled === 20, 20_000);
      });

      it("outlast a connection that is cut between two of a handler's queries", async () => {
        const queue = await rig.queue();
        await queue.publish(["a:1"]);
        let runs = 0;
        const consumer = queue.consume({
          store,
          strictOrder: undefined,
          async handler(_, { transaction }) {
            await write(transaction, `run ${++runs}`);
            if (runs > 1) return;
            await db.pool.query(
              "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE state = 'idle in transaction'",
            );
            await sleep(100).then(() => write(transaction, "after the cut"));
          },
        });
        await once(consumer, "handled");
        assert.deepEqual([await effects(), consumer.stats().failed], [["run 2"], 0]);
      });
    });
  }

  it("refuse an adapter without its pool, or with another, before any event", async () => {
    const pool = new Pool({ connectionString: db.server.url });
    rig.defer(() => pool.end());
    const kysely = new Kysely({ dialect: new PostgresDialect({ pool }) });
    assert.throws(() => fromKysely(kysely, undefined as any), /as in fromKysely\(db, pool\)/);
    const client = await pool.connect();
    assert.throws(() => fromDrizzle(drizzle(client)), /on a Pool/);
    client.release();
    const store = new PostgresStore(fromKysely(kysely, db.pool));
    await store.createTable();
    const [error] = await once((await rig.queue()).consume({ store, handler() {} }), "error");
    assert.match(error.message, /the library does not use this pool/);
  });

  it("run a library's hook for after the commit only once that is real", async () => {
    const sequelize = new Sequelize(db.server.url, { logging: false });
    rig.defer(() => sequelize.close());
    const [store, record] = [new PostgresStore(fromSequelize(sequelize)), newRecord()];
    await store.createTable();
    let seen;
    await store.once(record, async (transaction) =>
      transaction.afterCommit(
        async () => void (seen = await db.pool.query("SELECT FROM processed_events WHERE id = $1", [record.id])),
      ),
    );
    assert.equal(seen!.rowCount, 1);
  });
});
