// One replica of a service whose program is an example from the manual. It runs the build, to start quickly.
// Arguments: the example as JavaScript, the stack's outputs as JSON, and the database.
const { setTimeout: sleep } = require("node:timers/promises");
const { PubSub } = require("@google-cloud/pubsub");
const { Pool } = require("pg");
const client = require("../../../dist/client");

const [example, outputs, connectionString] = process.argv.slice(2);

/** The write comes first, so each failure also has to be rolled back. Each `fate` lasts until the world is fixed. */
async function charge(transaction, { key, n, fate }) {
  const write = () => transaction.query("INSERT INTO effects (key, n) VALUES ($1, $2)", [key, n]);
  await write();
  const [world] = (await transaction.query("SELECT world.*, pg_sleep(0.01) FROM world")).rows;
  if (world.dependency === "declared") throw new client.OutageError("The dependency is down");
  if (world.dependency === "undeclared") throw new Error("Connection refused");
  if (world.is_fixed) return;
  if (fate === "poison") throw new client.PermanentError("poison");
  if (fate === "hopeless") throw new Error("hopeless");
  if (fate === "late") await Promise.all([Promise.reject(new Error("the other branch")), sleep(30).then(write)]);
  if (fate === "hangs") await sleep(8000).then(write);
  if (fate === "crashes") process.kill(process.pid, "SIGKILL");
}

const scope = {
  require: () => client,
  exports: {},
  pubsub: new PubSub({ projectId: process.env.GOOGLE_CLOUD_PROJECT }),
  pool: new Pool({ connectionString }),
  outputs: JSON.parse(outputs),
  charge,
};
const program = new (async () => {}).constructor(...Object.keys(scope), `${example}\nreturn consumer;`);
program(...Object.values(scope)).then(
  (consumer) => {
    for (const name of ["handled", "paused", "blocked", "saved"]) consumer.on(name, () => console.log(`"${name}"`));
    process.once("SIGTERM", () => void consumer.stop({ timeoutMs: 1000 }).then(() => process.exit()));
    console.log('"started"');
  },
  // The database may be down at that moment. A platform would start the replica again, and so does the test.
  () => process.exit(1),
);
