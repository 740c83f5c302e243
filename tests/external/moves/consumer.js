// A service that writes each event's effect to PostgreSQL. It gets the stack's output for its row, and for push, a port.
const { createServer } = require("node:http");
const { PubSub } = require("@google-cloud/pubsub");
const { Pool } = require("pg");
const { consume, PermanentError, PostgresStore, pushHandler } = require("../../../dist/client");

const [database, rows] = [process.argv[2], JSON.parse(process.argv[3])];
const pool = new Pool({ connectionString: database, max: 20 });
const [pubsub, store] = [new PubSub(), new PostgresStore(pool)];

for (const { lane, port, settings } of rows) {
  async function handler(event, { transaction }) {
    const { n, isPoison } = event.json();
    if (isPoison && !process.env.IS_FIXED) throw new PermanentError("cannot read it");
    await transaction.query("INSERT INTO effects (lane, key, n) VALUES ($1, $2, $3)", [lane, event.key, n]);
  }
  const options = { strictOrder: false, logger: false, ...settings, store, handler };
  if (port) {
    // In a rolling deploy, the old replica has the port until it is gone.
    const listen = () => server.listen(port, "127.0.0.1");
    const server = createServer(pushHandler(pubsub, { ...options, verify: false })).on("error", () =>
      setTimeout(listen, 100),
    );
    listen();
  } else consume(pubsub, { ...options, ackDeadlineSeconds: 10 });
}
console.log('"started"');
