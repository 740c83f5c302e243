// One replica of the bad-day test. It runs the build, to start quickly. Arguments: the row as JSON, and the database.
const { PubSub } = require("@google-cloud/pubsub");
const { Pool } = require("pg");
const { consume, OutageError, PermanentError, PostgresStore } = require("../../../dist/client");

const [row, connectionString] = process.argv.slice(2);
const pool = new Pool({ connectionString }).on("error", () => {});
const consumer = consume(new PubSub({ projectId: process.env.GOOGLE_CLOUD_PROJECT }), {
  ...JSON.parse(row),
  store: new PostgresStore(pool),
  ackDeadlineSeconds: 10,
  // Few enough that a replica gets from pulling to streaming within its short life.
  maxMessages: 30,
  async handler(event, { transaction }) {
    // The write comes first, so each failure also has to be rolled back.
    await transaction.query("INSERT INTO effects (key, n) VALUES ($1, $2)", [event.key, event.json().n]);
    const [world] = (await transaction.query("SELECT world.*, pg_sleep(0.01) FROM world")).rows;
    if (world.dependency === "declared") throw new OutageError("The dependency is down");
    if (world.dependency === "undeclared") throw new Error("Connection refused");
    if (!world.is_fixed && event.json().fate === "poison") throw new PermanentError("poison");
    if (!world.is_fixed && event.json().fate === "hopeless") throw new Error("hopeless");
  },
});
for (const name of ["handled", "paused", "blocked", "warning"]) consumer.on(name, () => console.log(`"${name}"`));
process.once("SIGTERM", () => void consumer.stop({ timeoutMs: 1000 }).then(() => process.exit()));
console.log('"started"');
