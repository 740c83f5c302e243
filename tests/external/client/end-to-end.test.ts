import fc from "fast-check";
import assert from "node:assert/strict";
import { request } from "node:http";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { PostgresOutbox, PostgresStore } from "../../../client";
import { startSandbox } from "../../../sandbox";
import { PUSHER, range, Rig, until } from "../../client/rig";
import { Database } from "./database";

/** `END_TO_END_SEEDS=20` runs the seeds 1 to 20. */
const SEEDS = range(Number(process.env.END_TO_END_SEEDS ?? 2)).map((n) => n + 1);
const [KEYS, ORDERS, REPLICAS, STRIKES] = [6, 400, 2, 12];
const ROLES = ["writer", "forwarder", "server"] as const;
const PATIENCE_MS = 180_000;

// The seed fixes the orders, their fates, the victims and the sandbox's dice. Timing varies.
describe("from an outbox to a push handler, on a bad day", () => {
  const db = new Database();

  for (const seed of SEEDS) {
    describe(`seed ${seed}`, () => {
      const rig = new Rig(() => startSandbox({ seed, speed: 10 }));

      it("gives every committed order its effect once and in order, and no other order any", async () => {
        const dice = fc.sample(fc.noBias(fc.nat(999_999)), { seed, numRuns: ORDERS * 3 + 100 });
        const roll = (sides: number) => dice.pop()! % sides;
        const orders = range(ORDERS).map((n) => {
          const [key, chance, ms] = [`k${roll(KEYS)}`, roll(100), roll(60)];
          const fate = n === 2 ? "poison" : chance < 15 ? "rolled back" : ["poison", "hopeless"][chance - 15];
          return { key, fate, ms };
        });
        await db.pool.query(`DROP SCHEMA public CASCADE; CREATE SCHEMA public; CREATE SEQUENCE plan MINVALUE 0;
          CREATE TABLE orders (position bigserial, key text, n int);
          CREATE TABLE effects (position bigserial, key text, n int);
          CREATE TABLE world AS SELECT false AS is_fixed`);
        const [outbox, store] = [new PostgresOutbox(db.pool), new PostgresStore(db.pool)];
        await Promise.all([outbox.createTable(), store.createTable()]);
        const queue = await rig.queue({ maxAttempts: 100 });
        rig.server.setHarsh(true);

        const row = { ...queue.row, strictOrder: true, ackDeadlineSeconds: 10, retry: { maxBackoffMs: 100 } };
        const settings = JSON.stringify({ database: db.server.url, row, verify: PUSHER, orders });
        const launch = async (role: string) => {
          const process = rig.run([join(__dirname, "end-to-end-process.js"), role, settings]);
          await until(() => process.lines.length > 0, PATIENCE_MS);
          return process;
        };
        const launchAll = (role: string) => Promise.all(range(REPLICAS).map(() => launch(role)));
        const [server, forwarder] = await Promise.all([launchAll("server"), launchAll("forwarder")]);

        // A load balancer that does not know when a server has died.
        let requests = 0;
        const balancer = await rig.serve((incoming, response) => {
          const port = server[requests++ % REPLICAS]!.lines[0].started;
          const options = { host: "127.0.0.1", port, method: "POST", headers: incoming.headers };
          const onward = request(options, (answer) => response.writeHead(answer.resume().statusCode!).end());
          incoming.pipe(onward.on("error", () => response.destroy()));
        });
        await queue.pushTo(balancer, { unwrap: seed % 2 === 0 });
        const alive = { server, forwarder, writer: await launchAll("writer") };

        const rowsOf = async (table: string) =>
          (await db.pool.query(`SELECT key, n FROM ${table} ORDER BY key, position`)).rows;
        const strike = async (role: (typeof ROLES)[number], times: number) => {
          const plan = range(times).map(() => ({ ms: 200 + roll(600), victim: roll(REPLICAS) }));
          for (const { ms, victim } of plan) {
            await sleep(ms);
            // A forwarder may first freeze, for longer than its lease.
            if (role === "forwarder" && ms % 2 === 0) {
              void alive[role][victim]!.kill("SIGSTOP");
              await sleep(800);
              void alive[role][victim]!.kill("SIGCONT");
              await sleep(100);
            }
            await alive[role][victim]!.kill("SIGKILL");
            alive[role][victim] = await launch(role);
          }
        };
        // The poison is fixed in the midst of the kills, so that they also strike replays and waiting events.
        const repair = async () => {
          await sleep(2000);
          const isHeldUp = async () => (await store.blockedKeys(queue.subscription)).some(({ waiting }) => waiting > 0);
          await until(isHeldUp, PATIENCE_MS);
          await db.pool.query("UPDATE world SET is_fixed = true");
          queue.replayAll();
        };
        await Promise.all([repair(), ...ROLES.map((role) => strike(role, STRIKES / ROLES.length))]);
        assert.deepEqual(await Promise.all(alive.writer.map(({ exited }) => exited)), [0, 0]);

        const committed = await rowsOf("orders");
        const isOver = async () =>
          (await sleep(200).then(() => rowsOf("effects"))).length >= committed.length &&
          (await outbox.stats()).depth === 0 &&
          (await store.blockedKeys(queue.subscription)).length === 0;
        await until(isOver, PATIENCE_MS);
        assert.deepEqual(await rowsOf("effects"), committed);
        const planned = orders.filter(({ fate }) => fate !== "rolled back").length;
        assert.ok(committed.length <= planned && committed.length >= planned - STRIKES / ROLES.length);
      });
    });
  }
});
