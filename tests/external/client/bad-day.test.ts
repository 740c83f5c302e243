import fc from "fast-check";
import assert from "node:assert/strict";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { PostgresStore } from "../../../client";
import { startSandbox } from "../../../sandbox";
import { startNetwork } from "../../client/network";
import { range, Rig, until } from "../../client/rig";
import { Database } from "./database";

/** `BAD_DAY_SEEDS=50` runs the seeds 1 to 50. */
const SEEDS = range(Number(process.env.BAD_DAY_SEEDS ?? 3)).map((n) => n + 1);
const [KEYS, EVENTS, REPLICAS] = [12, 360, 3];
const PATIENCE_MS = 180_000;
/** Leases run out this many times as fast as the replicas think. That shortens the test, and costs live ones theirs. */
const HASTE = 5;

// The seed fixes the events, their fates, the order of the faults, the victims and the sandbox's dice. Timing varies.
describe("strictOrder on a bad day", () => {
  const db = new Database();

  for (const seed of SEEDS) {
    describe(`seed ${seed}`, () => {
      const start = Date.now();
      const rig = new Rig(() => startSandbox({ seed, clock: () => start + (Date.now() - start) * HASTE }));

      it("has every effect once and every key in order", async () => {
        const dice = fc.sample(fc.noBias(fc.nat(999_999)), { seed, numRuns: EVENTS * 3 + 100 });
        const roll = (sides: number) => dice.pop()! % sides;
        const plan = range(EVENTS).map((n) => {
          const [key, chance] = [`k${roll(KEYS)}`, roll(100)];
          const fate = n === 5 || chance === 0 ? "poison" : chance === 1 ? "hopeless" : "fine";
          return { key, eventId: `${key}:${n}`, json: { n, fate } };
        });

        // `effects` has no unique constraint: only the store stands between a redelivery and a second row.
        await db.pool.query(`DROP SCHEMA public CASCADE; CREATE SCHEMA public;
          CREATE TABLE effects (position bigserial, key text, n int);
          CREATE TABLE world AS SELECT 'up' AS dependency, false AS is_fixed`);
        const store = new PostgresStore(db.pool);
        await store.createTable();
        const queue = await rig.queue({ maxAttempts: 100, exactlyOnce: seed % 3 === 0 });
        rig.server.setHarsh(true);

        const [toPubSub, toDatabase] = [await startNetwork(rig.server.host), await startNetwork(db.server.host)];
        rig.defer(() => [toPubSub.close(), toDatabase.close()]);
        const row = { ...queue.row, strictOrder: true, retry: { maxAttempts: 5, minBackoffMs: 20, maxBackoffMs: 100 } };
        const database = db.server.url.replace(db.server.host, toDatabase.host);
        const started: ReturnType<typeof rig.run>[] = [];
        const launch = () => {
          const program = [join(__dirname, "bad-day-replica.js"), JSON.stringify(row), database];
          started.push(rig.run(program, { PUBSUB_EMULATOR_HOST: toPubSub.host }));
          return started.at(-1)!;
        };
        const alive = range(REPLICAS).map(launch);
        const logged = (what: string) => started.flatMap(({ lines }) => lines).filter((line) => line === what).length;
        await until(() => logged("started") === REPLICAS, PATIENCE_MS);

        const replacing = alive.map(() => Promise.resolve());
        const replace = (signal: NodeJS.Signals, exit: unknown) => {
          const victim = roll(REPLICAS);
          // One after the other, or two faults could signal one process.
          return (replacing[victim] = replacing[victim]!.then(async () => {
            await until(() => alive[victim]!.lines.includes("started"), PATIENCE_MS);
            assert.equal(await alive[victim]!.kill(signal), exit);
            alive[victim] = launch();
          }));
        };
        const setDependency = (state: string) => db.pool.query("UPDATE world SET dependency = $1", [state]);
        const dependencyOutage = async (state: string) => {
          await setDependency(state);
          await sleep(1500);
          await setDependency("up");
        };
        const faults = [
          () => dependencyOutage("declared"),
          () => dependencyOutage("undeclared"),
          () => sleep(1500, toDatabase.refuse()).then(toDatabase.restore),
          () => replace("SIGKILL", "SIGKILL"),
          () => replace("SIGKILL", "SIGKILL"),
          () => replace("SIGTERM", 0),
          () => replace("SIGTERM", 0),
          () => toPubSub.reset(),
          () => toPubSub.reset(),
          () => toDatabase.reset(),
        ];

        // One event in twenty is followed by a resend of an earlier one.
        const sends = plan.flatMap((event, n) => (roll(20) ? [event] : [event, plan[Math.floor(n / 2)]!]));
        const publishing = (async () => {
          for (const event of sends) await sleep(15, await queue.publisher.publish(event));
        })();
        // Faults overlap. The poison is fixed in their midst, so that they also strike replays and waiting events.
        const striking: unknown[] = [];
        const strike = async (count: number) => {
          for (const _ of range(count)) {
            await sleep(400 + roll(400));
            const [fault] = faults.splice(roll(faults.length), 1);
            striking.push(fault!());
          }
        };
        await strike(6);
        await until(() => logged("blocked") > 0, PATIENCE_MS);
        await db.pool.query("UPDATE world SET is_fixed = true");
        queue.replayAll();
        await strike(faults.length);
        await Promise.all([publishing, ...striking]);

        const effects = async () => (await db.pool.query("SELECT key, n FROM effects ORDER BY key, position")).rows;
        const isOver = async () =>
          new Set((await sleep(200).then(effects)).map(({ n }) => n)).size === EVENTS &&
          (await store.blockedKeys(queue.subscription)).length === 0;
        await until(isOver, PATIENCE_MS);
        await until(() => alive.every(({ lines }) => lines.includes("started")), PATIENCE_MS);
        await Promise.all(alive.map(({ kill }) => kill("SIGTERM")));

        const expected = plan.map(({ key, json: { n } }) => ({ key, n }));
        const byKey = (rows: typeof expected) => range(KEYS).map((k) => rows.filter(({ key }) => key === `k${k}`));
        assert.deepEqual(byKey(await effects()), byKey(expected));
        assert.ok(logged("paused") > 0, "no outage was noticed");
      });
    });
  }
});
