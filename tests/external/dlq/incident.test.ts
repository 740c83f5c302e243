import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { stripVTControlCharacters } from "node:util";
import { Pool } from "pg";
import { consume, PermanentError, PostgresStore } from "../../../client";
import { logs } from "../../../operations/dlq/commands/logs";
import { quarantine } from "../../../operations/dlq/commands/quarantine";
import { startPostgres } from "../../../scripts/programs";
import { ofKey, range, until } from "../../client/rig";
import { because, events, MAIN, PROJECT, World } from "../../operations/dlq/world";
import { example, examples } from "../../support/manual";
import { run, tempFolder } from "../../support/project";

const [COLUMNS, ROWS] = [120, 50];
const KEYS = 293;

/** Of each ten, six timed out, three have an amount as text, and one names a merchant that is gone. */
const LETTERS = range(3000).map((n) => {
  const [event, digit] = [`order-${n % KEYS}:${n}`, n % 10];
  const cents = 1000 + n * 7;
  const body = (amount: unknown) => JSON.stringify({ order: `order-${n % KEYS}`, cents: amount });
  if (digit < 6)
    return { event, data: body(cents), attributes: because(`charge ch_${n}x timed out after ${5000 + n} ms`) };
  if (digit < 9) return { event, data: body(`${cents}`), attributes: because(`invalid type for cents: "${cents}"`) };
  return { event, data: body(cents), attributes: because(`merchant m_${n.toString(36)}0 not found`) };
});

describe("an incident", () => {
  const world = World.perTest();

  /** Pastes a line into a new shell in a terminal, where no variable points at the sandbox, and answers yes. */
  async function paste(line: string, cwd: string) {
    const pasted = `${line.replace("npx --no -- reliable-pubsub", `${process.execPath} ${MAIN}`)} --wait 1s`;
    const env = { LINE: `stty cols ${COLUMNS} rows ${ROWS}; ${pasted}` };
    const { code, stdout } = await run("sh", ["-c", '(echo y; exec sleep 1) | script -qec "$LINE" /dev/null'], {
      cwd,
      env,
    });
    // The progress bar rewrites its line, and clears it.
    const screen = stripVTControlCharacters(stdout.replace(/^.*\p{Cc}\[2K/gmu, "")).replaceAll("\r", "");
    assert.equal(code, 0, screen);
    return screen;
  }

  it("of 3,000 dead letters with three causes is closed by peek and the two commands that it leads to", async () => {
    await world.seedEarlier(LETTERS);
    world.sandbox.setHarsh(true);
    const folder = tempFolder({ "fix.js": example("incident-fix") });
    const server = `PUBSUB_EMULATOR_HOST=${world.sandbox.host} `;
    const [peek, ...manual] = examples("incident-step").map((line) => line.trim().replace("example-prod", PROJECT));

    const screen = await paste(server + peek, folder);
    const rows = screen.split("\n").reduce((sum, line) => sum + Math.max(1, Math.ceil(line.length / COLUMNS)), 0);
    assert.ok(rows <= ROWS - 2, screen);
    // Which message stands as the example depends on which came first.
    for (const line of example("incident-peek")
      .split("\n")
      .filter((each) => !/As in|quiet|^ *…/.test(each)))
      assert.ok(screen.replaceAll(server, "").includes(line.replace("example-prod", PROJECT)), `${line}\n${screen}`);

    const suggested = screen.match(/PUBSUB_EMULATOR_HOST=\S+ npx .*/g)!;
    const commands = [suggested.find((line) => / quarantine /.test(line))!, `${suggested.at(-1)} --transform fix.js`];
    assert.deepEqual(
      commands,
      manual.map((line) => server + line),
    );
    assert.match(await paste(commands[0]!, folder), /Move 300 messages[^]*300 quarantined/);
    const ending = await paste(`${commands[1]} --report incident.md`, folder);
    assert.match(ending, /2,700 replayed, 0 quarantined, 0 skipped, 0 failed, 0 left[^]*transform: 900 messages/);
    assert.equal(readFileSync(join(folder, "incident.md"), "utf8").match(/^\| `billing`/gm)!.length, 2);

    world.sandbox.setHarsh(false);
    const got = await world.take("billing");
    const kept = LETTERS.filter((_, n) => n % 10 < 9).map(({ event }) => event);
    for (const key of range(KEYS)) assert.deepEqual(ofKey(events(got), `order-${key}`), ofKey(kept, `order-${key}`));
    assert.ok(got.every(({ data }) => typeof JSON.parse(String(data)).cents === "number"));
    assert.deepEqual([got.length, await world.onDrain(), await world.take("shipping")], [2700, [], []]);
  });

  it("on a strictOrder row ends when quarantine --unblock lets the key go on", async () => {
    const server = await startPostgres();
    const pool = new Pool({ connectionString: server.url });
    const store = new PostgresStore(pool);
    await store.createTable();
    const handled: string[] = [];
    const consumer = consume(world.connection.pubsub, {
      subscription: "billing",
      deadLetterTopic: "dead",
      logger: false,
      store,
      handler: ({ eventId }) => (eventId === "k:1" ? Promise.reject(new PermanentError("gone")) : undefined),
    }).on("handled", ({ eventId }) => handled.push(eventId));
    try {
      const all = ["k:1", "k:2", "k:3"].map((eventId) => ({
        data: Buffer.from("x"),
        attributes: { eventId },
        orderingKey: "k",
      }));
      await world.publish("orders", ...all);
      const blocked = () => store.blockedKeys(`projects/${PROJECT}/subscriptions/billing`);
      await until(async () => (await blocked())[0]?.waiting === 2);
      assert.match((await world.cli("peek", "billing", "--wait", "0")).stdout, /blocking 1 key/);
      await quarantine(...world.on("billing", { reason: "r", unblock: true }));
      await until(async () => handled.length === 2 && (await blocked()).length === 0);
      assert.deepEqual([handled, await world.onDrain()], [["k:2", "k:3"], []]);
    } finally {
      await consumer.stop();
      await pool.end().finally(server.stop);
    }
  });

  it("keeps what logs has read when Logging runs out of quota", async () => {
    await world.seed([{ event: "e1", attributes: because("timed out") }]);
    await world.log("billing-worker", ...Array(1001).fill({ textPayload: "timeout" }));
    const refusal = { call: "logging.entries.list", nth: 2, times: Infinity };
    world.sandbox.faults.fail(refusal, { code: "RESOURCE_EXHAUSTED" });
    const { ok, entries, groups, notes } = await logs(...world.on("billing", { limit: 2000 }));
    assert.deepEqual([ok, entries, groups.length], [false, 1000, 1]);
    assert.match(notes.join(), /only 1000 log entries/);
  });
});
