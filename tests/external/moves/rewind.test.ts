import assert from "node:assert/strict";
import { PubSub } from "@google-cloud/pubsub";
import { Pool } from "pg";
import { consume, OrderedPublisher, PermanentError, PostgresStore } from "../../../client";
import { startStack } from "../../../rehearsal/testing";
import { startPostgres } from "../../../scripts/programs";
import { range, until } from "../../client/rig";
import { runExample } from "../../support/manual";
import { ROOT, run, stackFiles, tempProject } from "../../support/project";
import { oneRow } from "../../support/table";

const MINUTE = 60_000;

describe("a consumer with a backlog, that acked an hour of events without effect", () => {
  it("gives each its effect once after forget and a rewind without --store, and no other event a second one", async () => {
    let behind = 200 * MINUTE;
    const now = () => Date.now() - behind;
    const cwd = tempProject(stackFiles(oneRow({}, { topics: { jobs: { retention: "1d" } } })));
    const [postgres, stack] = await Promise.all([startPostgres(), startStack({ cwd, clock: now })]);
    const pool = new Pool({ connectionString: postgres.url });
    const pubsub = new PubSub({ projectId: stack.project, apiEndpoint: stack.host });
    const cli = async (...args: string[]) => {
      const { code, stdout, output } = await run(
        process.execPath,
        [`${ROOT}/dist/cli/main.js`, ...args, "--stack", "local"],
        { cwd, env: stack.env },
      );
      assert.equal(code, 0, output);
      return stdout;
    };
    try {
      const store = new PostgresStore(pool);
      await store.createTable();
      await pool.query("CREATE TABLE effects (position bigserial, n int)");
      const publisher = new OrderedPublisher(pubsub, "jobs");
      const publish = (n: number) =>
        publisher.publish({ key: n === 9 ? "poison" : `k${n % 2}`, eventId: `e${n}`, json: n });
      const work = async (isBroken: boolean, isDone: (seen: number) => unknown) => {
        let seen = 0;
        const consumer = consume(pubsub, {
          ...stack.subscriptions["jobs-sub"],
          store,
          logger: false,
          async handler(event, { transaction }) {
            if (event.json() === 9) throw new PermanentError("cannot read it");
            if (!isBroken) await transaction.query("INSERT INTO effects (n) VALUES ($1)", [event.json()]);
          },
        });
        for (const outcome of ["handled", "duplicate", "deadLettered"] as const) consumer.on(outcome, () => seen++);
        await until(() => isDone(seen)).finally(() => consumer.stop());
        // The database has the real clock.
        await pool.query(
          "UPDATE processed_events SET processed_at = $1 WHERE processed_at > now() - interval '2 minutes'",
          [new Date(now())],
        );
      };

      // It handles each event 20 minutes late. The bug is there from 125 to 65 minutes ago.
      let next = 0;
      for (const minutesAgo of [190, 160, 130, 100, 70, 40]) {
        behind = minutesAgo * MINUTE;
        for (const _ of range(4)) await publish(next++);
        behind -= 20 * MINUTE;
        await work(minutesAgo === 130 || minutesAgo === 100, (seen) => seen === 4);
      }
      behind = 0;
      const effects = async () => (await pool.query("SELECT n FROM effects ORDER BY position")).rows.map(({ n }) => n);
      assert.equal((await effects()).length, 16);
      await cli(
        "dlq",
        "quarantine",
        "jobs-sub",
        "--all",
        "--reason",
        "a test order",
        "--keep-blocked",
        "--wait",
        "0",
        "--yes",
      );

      const span = ["rewind", "jobs-sub", "--since", "125m", "--until", "65m"];
      await assert.rejects(cli(...span, "--dry-run"), /only --store can tell whether a key has had later events/);
      span.push("--no-keep-order");
      await assert.rejects(cli(...span, "--dry-run"), /1 event\(s\) that someone quarantined.*Add --store/);
      span.push("--without-store");
      const said = await cli(...span, "--dry-run");
      assert.match(said, /1 event that someone quarantined or split may run again:\n {2}e9: a test order/);
      const forget = () => runExample(/await store.forget.*/.exec(said)![0], { store });
      await assert.rejects(forget(), /has keys that are blocked/);
      await cli("dlq", "restore", "jobs-sub", "--all", "--wait", "0", "--yes");
      await work(false, (seen) => seen === 1);
      await cli("dlq", "discard", "jobs-sub", "--all", "--wait", "0", "--yes", "--store", postgres.url);
      await forget();
      await cli(...span, "--yes");
      await work(false, (seen) => seen >= 16);

      assert.deepEqual(
        (await effects()).toSorted((a, b) => a - b),
        range(24).filter((n) => n !== 9),
      );
    } finally {
      await Promise.all([pubsub.close(), pool.end()]);
      await Promise.all([stack.close(), postgres.stop()]);
    }
  });
});
