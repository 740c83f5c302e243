import { Firestore } from "@google-cloud/firestore";
import fc from "fast-check";
import assert from "node:assert/strict";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { Pool } from "pg";
import { PostgresStore } from "../../../client";
import { startSandbox } from "../../../sandbox";
import { startFirestoreEmulator, startPostgres } from "../../../scripts/programs";
import { ofKey, range, Rig, until } from "../../client/rig";
import type { Fate } from "./chaos-consumer";

const SEED = Number(process.env.CHAOS_SEED ?? 1);
const PATIENCE_MS = 200_000;

interface Scenario {
  events: number;
  keys: number;
  kills: number;
  store: [kind: string, address: string];
  /** The eventId of every effect. Each key's are in the order in which they were written. */
  effects: () => Promise<string[]>;
}

// The seed fixes the events, their fates, the resends and the victims. Timing still varies from run to run.
describe(`three consumer processes under chaos (seed ${SEED})`, () => {
  // Google's emulator cannot dead-letter on an ordered subscription.
  const rig = new Rig(() => startSandbox({ seed: SEED }));

  async function chaos({ events, keys, kills, store, effects }: Scenario) {
    const dice = fc.sample(fc.noBias(fc.nat(999_999)), { seed: SEED, numRuns: events * 3 + kills });
    const roll = (sides: number) => dice.pop()! % sides;
    const fateOf = (n: number): Fate => (n < 3 ? "poison" : n < 6 ? "hopeless" : n < 40 ? "flaky" : "fine");
    const plan = range(events).map((n) => {
      const key = `k${roll(keys)}`;
      return { key, eventId: `${key}:${n}`, json: fateOf(roll(1000)) };
    });

    const queue = await rig.queue({ maxAttempts: 10 });
    const drained = new Set<string>();
    queue.relay({ subscription: queue.drain, pulls: 1, sink: (batch) => batch.map((it) => drained.add(it.eventId)) });
    const program = ["-r", "ts-node/register", join(__dirname, "chaos-consumer.ts"), JSON.stringify(queue.row)];
    const alive = range(3).map(() => rig.run([...program, ...store]));
    const started = [...alive];
    const logged = (what: string) => started.flatMap(({ lines }) => lines).filter((line) => line === what).length;

    // One event in twenty is followed by a resend of an earlier one, and some acks are lost.
    const sends = plan.flatMap((event, n) => (roll(20) ? [event] : [event, plan[Math.max(0, n - (n % 500))]!]));
    for (const n of range(10))
      rig.server.faults.duplicate({ resource: queue.subscription, nth: 1 + (n * events) / 10, times: 3 });
    await Promise.all(sends.map((event) => queue.publisher.publish(event)));

    for (const kill of range(kills)) {
      const victim = roll(3);
      const due = (events * (kill + 1)) / (kills + 2);
      await until(() => sleep(50).then(() => logged("handled") >= due), PATIENCE_MS);
      assert.equal(await alive[victim]!.kill("SIGKILL"), "SIGKILL");
      started.push((alive[victim] = rig.run([...program, ...store])));
    }
    await until(async () => new Set([...(await sleep(500).then(effects)), ...drained]).size === events, PATIENCE_MS);

    // A last event behind each key shows that every resend before it has been dealt with too.
    const last = range(keys).map((n) => ({ key: `k${n}`, eventId: `k${n}:last`, json: "fine" as Fate }));
    await Promise.all(last.map((event) => queue.publisher.publish(event)));
    plan.push(...last);
    await until(
      async () => new Set([...(await sleep(200).then(effects)), ...drained]).size === plan.length,
      PATIENCE_MS,
    );
    await Promise.all(alive.map(({ kill }) => kill("SIGTERM")));

    const written = await effects();
    assert.equal(new Set(written).size, written.length, "an effect happened twice");
    const offDrain = (ids: string[]) => ids.filter((id) => !drained.has(id));
    const [actual, expected] = [offDrain(written), offDrain(plan.map(({ eventId }) => eventId))];
    for (const n of range(keys)) assert.deepEqual(ofKey(actual, `k${n}`), ofKey(expected, `k${n}`));

    const doomed = plan.filter(({ json }) => json === "poison" || json === "hopeless").map(({ eventId }) => eventId);
    assert.ok(doomed.length > 0 && doomed.every((id) => drained.has(id) && !written.includes(id)));
    assert.ok(drained.size - doomed.length <= events / 100, `${drained.size - doomed.length} healthy events drained`);
    assert.ok(logged("duplicate") > 0);
  }

  async function onPostgres() {
    const server = await startPostgres();
    const pool = new Pool({ connectionString: server.url }).on("error", () => {});
    rig.defer(() => pool.end().finally(server.stop));
    await new PostgresStore(pool).createTable();
    // It has no unique constraint: only the store stands between a redelivery and a second row.
    await pool.query("CREATE TABLE effects (position bigserial, event_id text)");
    const read = () => pool.query("SELECT event_id FROM effects ORDER BY position");
    const effects = async () => (await read()).rows.map((row) => row.event_id);
    await chaos({ events: 10_000, keys: 100, kills: 6, store: ["postgres", server.url], effects });
  }

  async function onFirestore() {
    const server = await startFirestoreEmulator();
    const firestore = new Firestore({ projectId: "demo-client", host: server.host, ssl: false });
    rig.defer(() => firestore.terminate().finally(server.stop));
    const effects = async () => (await firestore.collection("effects").get()).docs.flatMap((doc) => doc.get("ids"));
    // One kill only: the emulator keeps the locks of a dead process for a minute.
    await chaos({ events: 1000, keys: 20, kills: 1, store: ["firestore", server.host], effects });
  }

  // Side by side, because the second mostly waits for those locks.
  it("has each effect once and each key in order, on PostgreSQL and on Google's Firestore emulator", () =>
    Promise.all(
      [onPostgres, onFirestore].map((scenario) =>
        scenario().catch((cause) => Promise.reject(new Error(`${scenario.name} failed`, { cause }))),
      ),
    ));
});
