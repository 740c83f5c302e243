// One process of the end-to-end test. It runs the build, to start quickly. Arguments: its role, and settings as JSON.
const { PubSub } = require("@google-cloud/pubsub");
const { createServer } = require("node:http");
const { setTimeout: sleep } = require("node:timers/promises");
const { Pool } = require("pg");
const { PermanentError, PostgresOutbox, PostgresStore, pushHandler } = require("../../../dist/client");

const { database, row, verify, orders } = JSON.parse(process.argv[3]);
const pool = new Pool({ connectionString: database }).on("error", () => {});
const pubsub = new PubSub({ projectId: process.env.GOOGLE_CLOUD_PROJECT });
const outbox = new PostgresOutbox(pool);
const say = (what) => console.log(JSON.stringify(what));

const roles = {
  // It takes the plan's orders one by one. One that a kill interrupts is never committed.
  async writer() {
    const client = await pool.connect();
    say({ started: true });
    for (;;) {
      const { n } = (await client.query("SELECT nextval('plan')::int AS n")).rows[0];
      if (n >= orders.length) return client.release(true);
      const { key, fate, ms } = orders[n];
      await client.query("BEGIN");
      // Nothing but `add` keeps two writers of one key apart, so `position` is in commit order only if `add` does.
      await outbox.add(client, row.topic, { key, eventId: `${key}:${n}`, json: { n, fate } });
      await sleep(ms);
      await client.query("INSERT INTO orders (key, n) VALUES ($1, $2)", [key, n]);
      await client.query(fate === "rolled back" ? "ROLLBACK" : "COMMIT");
    }
  },

  forwarder() {
    outbox.forward(pubsub, { leaseMs: 500, logger: false });
    say({ started: true });
  },

  server() {
    const listener = pushHandler(pubsub, {
      ...row,
      verify,
      logger: false,
      store: new PostgresStore(pool),
      async handler(event, { transaction }) {
        const { n, fate } = event.json();
        await transaction.query("INSERT INTO effects (key, n) VALUES ($1, $2)", [event.key, n]);
        const [world] = (await transaction.query("SELECT is_fixed, pg_sleep(0.02) FROM world")).rows;
        if (!world.is_fixed && fate === "poison") throw new PermanentError("poison");
        if (!world.is_fixed && fate === "hopeless") throw new Error("hopeless");
      },
    });
    const server = createServer(listener).listen(0, "127.0.0.1", () => say({ started: server.address().port }));
  },
};
void roles[process.argv[2]]();
