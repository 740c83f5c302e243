// Every kind of move at once, each in a lane of its own: a row of one topic, whose publisher never pauses.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { Pool } from "pg";
import { OrderedPublisher, PostgresStore } from "../../../client";
import { Connection } from "../../../operations/google";
import { migrate } from "../../../operations/moves/migrate";
import { startSandbox } from "../../../sandbox";
import { startPostgres } from "../../../scripts/programs";
import { freePort } from "../../../scripts/programs/process";
import { range, Rig, until } from "../../client/rig";
import { Engine } from "../../support/engine";
import { ROOT, run } from "../../support/project";

const PROJECT = "demo-local";
const PATIENCE_MS = 200_000;
const MAIN = join(ROOT, "dist/cli/main.js");
const POISON = 4;

/** The keys of each name that a lane's row has in turn. Every third event is of the kind `b`. */
const LANES: Record<string, object[]> = {
  name: [{}, {}, {}],
  filter: [{}, { filter: 'attributes.kind = "a"' }],
  ordering: [{ ordered: false }, {}],
  adopted: [{ isolateReplays: false }, {}],
  push: [{}, { filter: "attributes:kind" }],
  bare: [{}, { filter: "attributes:kind" }],
};

describe("a move, under a real pulumi and on the harsh sandbox", () => {
  // A minute of Monitoring takes a second.
  const rig = new Rig(() => startSandbox({ speed: 60 }));
  let postgres: Awaited<ReturnType<typeof startPostgres>>;
  before(async () => (postgres = await startPostgres()));
  after(() => postgres.stop());

  it("has every effect once and in order, with a kill at every step, and a second move", async () => {
    const sandbox = rig.server;
    const pool = new Pool({ connectionString: postgres.url });
    rig.defer(() => pool.end());
    await pool.query("CREATE TABLE effects (position bigserial, lane text, key text, n int)");
    await new PostgresStore(pool).createTable();
    const connection = new Connection({ project: PROJECT, emulatorHost: sandbox.host });
    rig.defer(() => connection.close());
    const { pubsub } = connection;
    const [engine, port] = [await Engine.create(sandbox), await freePort()];
    const nameOf = (lane: string, turn: number) => `${lane}-${turn}`;
    const turnOf = (lane: string, turn: number) => Math.min(turn, LANES[lane].length - 1);

    /** The rows of the turns `from` to `to`, with the push on `pushing`. Returns the outputs. */
    const deploy = async (from: number, to: number, pushing: number) => {
      const rows = Object.keys(LANES).flatMap((lane) =>
        [from, to].map((wanted) => {
          const turn = turnOf(lane, wanted);
          const push = lane === "push" && turn === turnOf(lane, pushing) && { endpoint: `http://127.0.0.1:${port}/` };
          return [
            nameOf(lane, turn),
            { ...LANES[lane][turn], push, formerly: range(turn).map((each) => nameOf(lane, each)) },
          ];
        }),
      );
      const defaults = {
        topic: "jobs",
        alerts: false,
        ackDeadline: 10,
        deadLetter: { maxAttempts: 100 },
        retry: { minBackoff: 10, maxBackoff: 300 },
      };
      engine.setTable({
        protect: false,
        dashboard: false,
        defaults,
        topics: { jobs: {} },
        subscriptions: Object.fromEntries(rows),
      });
      await engine.up("--skip-preview");
      return JSON.parse(await engine.ok("stack", "output", "--json")).subscriptions;
    };

    const seenByBareClient = new Set<number>();
    const start = async (outputs: any, turn: number, env = {}) => {
      const rows = Object.keys(LANES).map((lane) => ({
        lane,
        port: lane === "push" && port,
        settings: outputs[nameOf(lane, turnOf(lane, turn))],
      }));
      const [bare] = rows.splice(-1);
      const service = rig.run([join(__dirname, "consumer.js"), postgres.url, JSON.stringify(rows)], {
        GOOGLE_CLOUD_PROJECT: PROJECT,
        ...env,
      });
      const listener = pubsub.subscription(bare.settings.subscription, { streamingOptions: { maxStreams: 1 } });
      listener
        .on("error", () => {})
        .on("message", (message) => (seenByBareClient.add(JSON.parse(message.data).n), message.ack()));
      rig.defer(() => listener.close());
      await until(() => service.lines.length > 0, PATIENCE_MS);
      return () => Promise.all([service.kill("SIGKILL"), listener.close()]);
    };

    /** Kills one `migrate`, and has others carry on. */
    const reach = async (step: string, turn: number) => {
      const names = Object.keys(LANES)
        .filter((lane) => LANES[lane][turn])
        .map((lane) => nameOf(lane, turn));
      const doomed = spawn(process.execPath, [MAIN, "migrate", names[0], "--project", PROJECT], {
        env: { ...process.env, ...sandbox.env },
        stdio: "ignore",
      });
      await sleep(700).then(() => doomed.kill("SIGKILL"));
      for (const name of names)
        await until(
          async () => (await sleep(300, migrate(connection, { name, waitMs: 0 }))).step === step,
          PATIENCE_MS,
        );
    };

    let outputs = await deploy(0, 0, 0);
    sandbox.setHarsh(true);
    const publisher = new OrderedPublisher(pubsub, "jobs");
    const sent: { key: string; n: number; kind: string }[] = [];
    let isPublishing = true;
    const publishing = (async () => {
      for (let n = 0; isPublishing; n++) {
        const [key, kind] = [n === POISON ? "poison" : `k${n % 8}`, n % 3 === 2 ? "b" : "a"];
        await sleep(
          200,
          await publisher.publish({
            key,
            eventId: `e${n}`,
            attributes: { kind },
            json: { n, isPoison: key === "poison" },
          }),
        );
        sent.push({ key, n, kind });
      }
    })();
    rig.defer(() => ((isPublishing = false), publishing));

    // The old consumers are down as the move begins, so the old subscriptions hold what the new ones never get.
    await until(() => sent.length > 10);
    outputs = await deploy(0, 1, 0);
    assert.equal((await migrate(connection, { name: "name-1", waitMs: 0 })).step, "catching-up");
    let kill = await start(outputs, 0);
    const movedAt: number[] = [];
    for (const turn of [1, 2]) {
      await reach("move-consumer", turn);
      // The first move stops the old consumers first. The second is a rolling deploy.
      if (turn === 1) [outputs] = await Promise.all([deploy(0, 1, 1), kill()]);
      movedAt.push(sent.length);
      const killOld = kill;
      kill = await start(outputs, turn);
      await sleep(2000).then(killOld);
      await reach("remove-old", turn);
      // The next move begins as this one ends.
      [outputs] = await Promise.all([deploy(turn, 2, 1), kill()]);
      kill = await start(outputs, turn, turn === 2 ? { IS_FIXED: "1" } : {});
    }
    await reach("done", 2);

    const { code, output } = await run(
      process.execPath,
      [MAIN, "dlq", "replay", "name-2", "--all", "--yes", "--project", PROJECT],
      { env: sandbox.env },
    );
    assert.equal(code, 0, output);
    isPublishing = false;
    await publishing;

    const effects = async (lane: string) =>
      (await pool.query("SELECT key, n FROM effects WHERE lane = $1 ORDER BY position", [lane])).rows;
    for (const lane of Object.keys(LANES).slice(0, -1)) {
      const wanted = sent.filter(
        ({ key, kind }) => (key !== "poison" || lane === "name") && (lane !== "filter" || kind === "a"),
      );
      const missing = async () => {
        const done = new Set((await sleep(200, await effects(lane))).map(({ n }) => n));
        return wanted.filter(({ n }) => !done.has(n));
      };
      await until(async () => (await missing()).length === 0, 60_000).catch(async () =>
        assert.deepEqual({ [lane]: await missing() }, {}),
      );
      const all = await effects(lane);
      assert.equal(new Set(all.map(({ n }) => n)).size, all.length, `${lane} had an effect twice`);
      // Order holds among the events that both filters take, where both rows are ordered.
      const promised = all.filter(
        ({ n }) => (lane !== "filter" || sent[n].kind === "a") && (lane !== "ordering" || n > movedAt[0]),
      );
      for (const key of range(8)) {
        const order = promised.filter((each) => each.key === `k${key}`).map(({ n }) => n);
        assert.deepEqual({ [lane]: order }, { [lane]: order.toSorted((a, b) => a - b) });
      }
    }
    await until(() => seenByBareClient.size === sent.length, 60_000);
  }).timeout(600_000);
});
