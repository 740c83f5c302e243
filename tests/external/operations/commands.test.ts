// `--store` as a person types it.
import assert from "node:assert/strict";
import { consume, OrderedPublisher, PermanentError, PostgresOutbox, PostgresStore } from "../../../client";
import { subscriptionPath } from "../../../model/paths";
import { range, until } from "../../client/rig";
import { events, MAIN, PROJECT, seeds, World } from "../../operations/dlq/world";
import { ROOT, run, tempFolder } from "../../support/project";
import { Database } from "../client/database";

describe("the commands with --store", () => {
  const db = new Database();
  const world = World.perTest();
  let url: string;
  beforeEach(async () => {
    url = db.server.url.replace("postgres@", "postgres:hunter2@");
    await db.pool.query("DROP SCHEMA public CASCADE; CREATE SCHEMA public");
    await new PostgresStore(db.pool).createTable();
    await world.connection.pubsub.topic("orders").setMetadata({ messageRetentionDuration: { seconds: 86_400 } });
  });

  async function cli(args: string[], env = {}) {
    const all = { PUBSUB_EMULATOR_HOST: world.sandbox.host, ...env };
    const result = await run(process.execPath, [MAIN, ...args, "--project", PROJECT], { env: all });
    assert.doesNotMatch(result.output, /hunter2/);
    return result;
  }

  /** Publishes the events of one key, and handles them up to the poison. */
  async function handle(key: string, count: number, poison: number, options = {}) {
    const publisher = new OrderedPublisher(world.connection.pubsub, "orders");
    await Promise.all(range(count).map((n) => publisher.publish({ key, eventId: `e${n}`, json: n })));
    const consumer = consume(world.connection.pubsub, {
      subscription: "billing",
      deadLetterTopic: "dead",
      store: new PostgresStore(db.pool, options),
      logger: false,
      handler: (event) => event.json() === poison && Promise.reject(new PermanentError("merchant 7 not found")),
    });
    const settled = ({ handled, deadLettered, blocked } = consumer.stats()) => handled + deadLettered + blocked;
    await until(() => settled() === count).finally(() => consumer.stop());
  }

  it("find tells a long story on one screen, and the command that it prints pastes", async () => {
    const key = "P-123\u00a0\n👩‍💻";
    await handle(key, 80, 40);
    const outbox = new PostgresOutbox(db.pool);
    await outbox.createTable();
    const client = await db.pool.connect();
    await client.query("BEGIN");
    await outbox.add(client, "orders", { key, eventId: "refund", json: 1 });
    await client.query("COMMIT").finally(() => client.release());

    const { code, stdout } = await cli(["find", key, "--wait", "0"], { RELIABLE_PUBSUB_STORE: url });
    assert.deepEqual([code, stdout.split("\n").length < 30], [0, true], stdout);
    assert.match(
      stdout,
      /and 32 more +handled[^]*e40 +dead-letter +blocks the key.*merchant 7[^]*e79 +waiting +behind e40\n.*refund +outbox/,
    );
    const byId = await cli(["find", "--event-id", "refund", "--wait", "0", "--store", url, "--json"]);
    assert.deepEqual(
      JSON.parse(byId.stdout).events.map(({ state }: any) => state),
      ["outbox"],
    );
    assert.match((await cli(["dlq", "status", "--store", url])).stdout, /billing +1 +39 +P-123/);

    const pasted = /^ +(PUBSUB.*)/m.exec(stdout)![1].replace("npx --no -- reliable-pubsub", `node ${MAIN}`);
    assert.match((await run("bash", ["-c", `${pasted} --wait 0 --yes`])).stdout, /1 replayed/);
  });

  it("finds, lists and restores what 0.1.0 and 0.2.0 quarantined, and says where it could not look", async () => {
    await world.seed(seeds("old:cd7c734", "old:c20555d"));
    for (const commit of ["cd7c734", "c20555d"]) {
      const folder = tempFolder();
      const unpacked = await run(
        "sh",
        ["-c", `git archive ${commit} | tar -x -C "$0" && ln -s "$PWD/node_modules" "$0"`, folder],
        { cwd: ROOT },
      );
      assert.equal(unpacked.code, 0, `this test needs the repository's history: ${unpacked.output}`);
      const words = `dlq quarantine billing --attribute eventId=old:${commit} --reason old --wait 0 --yes --project ${PROJECT}`;
      const env = { PUBSUB_EMULATOR_HOST: world.sandbox.host };
      const { code, output } = await run(
        process.execPath,
        ["-r", "ts-node/register", "cli/main.ts", ...words.split(" ")],
        { cwd: folder, env },
      );
      assert.equal(code, 0, output);
      world.sandbox.skip(300_000);
    }
    const { code, stdout, stderr } = await cli(["find", "old", "--wait", "0"]);
    assert.deepEqual(
      [code, stdout.match(/old:\w+ +quarantined/g)?.length, /without --store/.test(stderr)],
      [1, 2, true],
    );
    assert.match((await world.cli("peek", "billing", "--quarantined")).stdout, /2 quarantined messages/);
    await world.cli("restore", "billing", "--all", "--wait", "0", "--yes");
    assert.deepEqual(events(await world.take("billing")), ["old:cd7c734", "old:c20555d"]);
  });

  it("find reads no more of a table of 50,000 records than the key's own", async () => {
    await handle("mine", 3, -1);
    await db.pool.query(
      `INSERT INTO processed_events (id, format, subscription, event_id, ordering_key, processed_at, expires_at)
       SELECT n, 1, $1, n, n, now(), 'infinity' FROM generate_series(1, 50000) AS n`,
      [subscriptionPath(PROJECT, "billing")],
    );
    await db.pool.query("ANALYZE processed_events");
    const sessions = async () =>
      (await db.pool.query("SELECT FROM pg_stat_activity WHERE application_name = 'find'")).rowCount;
    const read =
      "SELECT seq_tup_read + idx_tup_fetch AS rows FROM pg_stat_user_tables WHERE relname = 'processed_events'";
    const rowsRead = async () => Number((await db.pool.query(read)).rows[0].rows);
    const before = await rowsRead();
    for (const wanted of [["mine"], ["--event-id", "e1"]])
      assert.equal((await cli(["find", ...wanted, "--wait", "0", "--store", `${url}?application_name=find`])).code, 0);
    await until(async () => (await sessions()) === 0 && (await rowsRead()) > before);
    assert.ok((await rowsRead()) - before < 100);
  });

  it("rewind is one command, whose suggestions name the store without its password", async () => {
    await handle("k", 3, -1);
    const dry = await cli(["rewind", "billing", "--since", "1h", "--dry-run", "--store", url]);
    assert.match(dry.stdout, /3 events will run again[^]*--store postgres:\/\/postgres@127/);
    const { runAgain } = JSON.parse(
      (await cli(["rewind", "billing", "--since", "1h", "--dry-run", "--json", "--store", url])).stdout,
    );
    assert.deepEqual(
      runAgain.map(({ key }) => key),
      ["k", "k", "k"],
    );
    const ids = runAgain.map(({ eventId }) => eventId);
    assert.deepEqual(ids, ids.toSorted());
    for (const { eventId } of runAgain) assert.ok(dry.stdout.includes(`\n  ${eventId}\n`), dry.stdout);
    const done = await cli(["rewind", "billing", "--since", "1h", "--yes", "--store", url]);
    assert.match(done.stdout, /Running consumers have resumed/);
    assert.equal((await world.take("billing")).length, 3);
  });

  it("rewind refuses where records have expired", async () => {
    await handle("k", 3, -1, { retentionMs: 600_000 });
    const { stderr } = await cli(["rewind", "billing", "--since", "1h", "--yes", "--store", url]);
    assert.match(stderr, /records last only 10m, so events that were handled well would run twice/);
  });

  it("rewind reaches the records of 0.2.0 by Monitoring, or --backlog-age", async () => {
    await handle("k", 3, -1);
    const age = "UPDATE processed_events SET ordering_key = NULL, published_at = NULL";
    const args = ["rewind", "billing", "--since", "1h", "--yes", "--store", url];
    await db.pool.query(`${age} WHERE event_id = 'e0'`);
    assert.match((await cli(args)).stderr, /records from before 0.3.0.*and newer ones.*--no-keep-order/);
    await db.pool.query(age);
    assert.match((await cli(args)).stderr, /too few samples.*--backlog-age/);
    assert.equal((await cli([...args, "--backlog-age", "0"])).code, 0);
    assert.deepEqual(
      [(await db.pool.query("TABLE processed_events")).rows, (await world.take("billing")).length],
      [[], 3],
    );
  });

  it("a wrong store is refused with the fix, and its password is never shown", async () => {
    const wrong: [string[], RegExp][] = [
      [["host=db password=hunter2"], /is no URL; use postgres:/],
      [["mysql://ops:hunter2@127.0.0.1:1/db"], /use postgres:/],
      [["postgres://ops:1/hunter2@127.0.0.1:1/db"], /percent-encode/],
      [["postgres://ops@127.0.0.1:1/db?password=hunter2"], /ECONNREFUSED/],
      [[url, "--store-table", "other"], /lacks the tables/],
    ];
    assert.match((await cli(["dlq", "replay", "billing", "--all", `--store=${url}`])).stderr, /unknown option/);
    for (const [words, expected] of wrong)
      assert.match((await cli(["dlq", "status", "--store", ...words])).stderr, expected);
  });
});
