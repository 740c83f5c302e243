import { Firestore } from "@google-cloud/firestore";
import assert from "node:assert/strict";
import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import * as current from "../../../client";
import { startSandbox } from "../../../sandbox";
import { startFirestoreEmulator } from "../../../scripts/programs";
import { idsOf, ofKey, range, Rig, until } from "../../client/rig";
import { ROOT, run, tempFolder } from "../../support/project";
import { Database } from "./database";
import { Puller } from "../../../client/transport/puller";

const RELEASED = "c20555d";

describe("an upgrade of the client from 0.2.0", () => {
  const db = new Database();
  const rig = new Rig(startSandbox);
  let released: typeof current;
  before(async () => {
    const folder = tempFolder();
    const { code, output } = await run("sh", ["-c", `git archive ${RELEASED} client | tar -x -C "$0"`, folder], {
      cwd: ROOT,
    });
    assert.equal(code, 0, `this test needs the repository's history: ${output}`);
    symlinkSync(join(ROOT, "node_modules"), join(folder, "node_modules"), "junction");
    released = require(join(folder, "client"));
  });
  afterEach(() => rig.server.setHarsh(false));

  function start(version: typeof current, options: any) {
    const consumer = version.consume(rig.pubsub, { logger: false, ...options });
    rig.defer(() => consumer.stop({ timeoutMs: 0 }));
    return consumer.on("warning", () => {}).on("paused", () => {});
  }

  async function usesWhatWasStored(storeOf: (version: typeof current) => Promise<any>) {
    const queue = await rig.queue({ maxAttempts: 100 });
    const large = Buffer.alloc(1_500_000, "\0\xff", "latin1");
    await queue.publish(["a:1", "a:2", "a:3"]);
    await queue.publisher.publish({ key: "a", eventId: "a:4", data: large, attributes: { note: "注" } });
    const handler = ({ eventId }: any) => eventId === "a:2" && Promise.reject(new released.PermanentError("no"));
    const before = start(released, { ...queue.row, strictOrder: true, store: await storeOf(released), handler });
    await until(() => before.stats().blocked === 2);
    await before.stop();

    const store = await storeOf(current);
    const [{ since: _, ...blocked }] = await store.blockedKeys(queue.subscription);
    assert.deepEqual(blocked, { key: "a", eventId: "a:2", waiting: 2, released: false });
    const seen: current.ReceivedEvent[] = [];
    const after = start(current, { ...queue.row, store, handler: (event: any) => seen.push(event) });
    await queue.publish(["a:1", "a:5"]);
    await until(() => after.stats().blocked === 1);
    queue.replayAll();
    await until(() => after.stats().handled === 4);
    assert.deepEqual([seen.map(({ eventId }) => eventId), after.stats().duplicates], [["a:2", "a:3", "a:4", "a:5"], 1]);
    assert.ok(seen[2].data.equals(large) && seen[2].attributes.note === "注");
    await after.stop();

    // A replica of 0.2.0 would run a saved event without a key again and again, so its sweep must not find one.
    await queue.publish(["keyless"]);
    const puller = new Puller(rig.pubsub, queue.subscription);
    await until(async () => (await puller.pull(1)).length).finally(() => puller.close());
    const failing = start(current, { ...queue.row, retry: {}, store, handler: () => assert.fail("not yet") });
    await until(() => failing.stats().failed === 1);
    assert.deepEqual(
      [failing.stats().saved, await (await storeOf(released)).releasedKeys(queue.subscription, 10)],
      [1, []],
    );
  }

  async function postgresStore(version: typeof current, table: string) {
    const store = new version.PostgresStore(db.pool, { table });
    await store.createTable();
    return store;
  }

  it("uses its records, blocked keys and saved events whole, on PostgreSQL", () =>
    usesWhatWasStored((version) => postgresStore(version, "stored")));

  it("uses its records, blocked keys and saved events whole, on Firestore", async () => {
    const server = await startFirestoreEmulator();
    const firestore = new Firestore({ projectId: "demo-client", host: server.host, ssl: false });
    rig.defer(() => firestore.terminate().finally(server.stop));
    await usesWhatWasStored(async (version) => new version.FirestoreStore(firestore));
  });

  it("forwards its outbox rows ahead of new ones", async () => {
    const queue = await rig.queue();
    const client = await db.pool.connect();
    rig.defer(() => client.release());
    for (const [n, version] of [released, current].entries()) {
      const outbox = new version.PostgresOutbox(db.pool);
      await outbox.createTable();
      await client.query("BEGIN");
      await outbox.add(client, queue.topic, { key: "a", eventId: `a:${n}`, json: n, attributes: { note: "注" } });
      await client.query("COMMIT");
    }
    const forwarder = new current.PostgresOutbox(db.pool).forward(rig.pubsub);
    rig.defer(() => forwarder.stop());
    const sent = await rig.take(queue.subscription, 2);
    assert.deepEqual([idsOf(sent), String(sent[0].data), sent[0].attributes.note], [["a:0", "a:1"], "0", "注"]);
  });

  for (const strictOrder of [true, false]) {
    it(`keeps every effect once and in order through the changelog's steps, from strictOrder: ${strictOrder}`, async () => {
      const table = `rolling_${strictOrder}`;
      await db.pool.query(`CREATE TABLE ${table}_effects (position bigserial, id text)`);
      const queue = await rig.queue({ maxAttempts: strictOrder ? 100 : 5 });
      rig.server.setHarsh(["duplicates", "earlyRedelivery", "shortPulls"]);
      const [published, poison] = [[] as string[], new Set<string>()];
      const replica = async (version: typeof current, options: object) =>
        start(version, {
          ...queue.row,
          ...options,
          store: await postgresStore(version, table),
          maxMessages: 6,
          async handler({ eventId }: any, { transaction }: any) {
            await transaction.query(`INSERT INTO ${table}_effects (id) SELECT $1 FROM pg_sleep(0.01)`, [eventId]);
            if (poison.has(eventId)) throw new version.PermanentError("poison");
          },
        });
      let isPublishing = true;
      const publishing = (async () => {
        while (isPublishing) {
          const ids = range(6).map((key) => `k${key}:${published.length}`);
          published.push(...ids);
          await sleep(30, await queue.publish(ids));
        }
      })();
      rig.defer(() => void (isPublishing = false));
      /** Each replica works beside the others for a while. Where all are strict, that includes a blocked key. */
      async function overlap(replicas: current.Consumer[], isStrict: boolean) {
        const sum = (name: "deadLettered" | "blocked") =>
          replicas.reduce((total, each) => total + each.stats()[name], 0);
        const [handled, blocked] = [replicas.map((each) => each.stats().handled), sum("blocked")];
        if (isStrict) poison.add(`k0:${published.length}`);
        await until(
          () =>
            replicas.every((each, n) => each.stats().handled > handled[n] + 60) &&
            (!isStrict || sum("blocked") > blocked + 3),
        );
        poison.clear();
      }

      const old = await replica(released, { strictOrder });
      await overlap([old], strictOrder);
      const writtenOut = await replica(current, { strictOrder });
      queue.replayAll();
      await overlap([old, writtenOut], strictOrder);
      await old.stop();
      const byDefault = await replica(current, {});
      await overlap([writtenOut, byDefault], strictOrder);
      await writtenOut.stop();
      await overlap([byDefault], true);
      isPublishing = false;
      await publishing;

      const effects = async () =>
        (await db.pool.query(`SELECT id FROM ${table}_effects ORDER BY position`)).rows.map(({ id }) => id);
      await until(async () => new Set(await effects()).size === published.length);
      for (const key of range(6)) assert.deepEqual(ofKey(await effects(), `k${key}`), ofKey(published, `k${key}`));
    });
  }
});
