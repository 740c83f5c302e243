import { PubSub } from "@google-cloud/pubsub";
import { join } from "node:path";
import { Pool } from "pg";
import { ModuleKind, ScriptTarget, transpile } from "typescript";
import { OrderedPublisher, relay } from "../../../client";
import { ownAttributes } from "../../../client/attributes";
import { publishBatch } from "../../../client/transport/publish";
import { startStack, type StackOptions } from "../../../rehearsal/testing";
import { startNetwork } from "../../client/network";
import { runProgram } from "../../client/rig";
import { example } from "../../support/manual";
import { shipped, tempProject } from "../../support/project";
import type { Database } from "./database";

const ROW = "orders-processor";
/** Leases run out this many times as fast as the replicas think. That shortens a test, and costs live ones theirs. */
const HASTE = 5;
let databases = 0;

/** The manual's first example, unchanged, as replicas on the shipped table and a new database. */
export async function startService(db: Database, { backstop, ...options }: StackOptions & { backstop: boolean }) {
  const override = backstop ? `    subscriptions: { ${ROW}: { strictOrder: true } }\n` : "";
  const files = { "Pulumi.yaml": shipped("Pulumi.yaml"), "Pulumi.local.yaml": shipped("Pulumi.local.yaml") + override };
  const start = Date.now();
  const clock = () => start + (Date.now() - start) * HASTE;
  const stack = await startStack({ cwd: tempProject(files), speed: 100, clock, ...options });
  const row = stack.subscriptions[ROW];
  const pubsub = new PubSub({ projectId: stack.project, apiEndpoint: stack.host });

  const name = `service_${databases++}`;
  await db.pool.query(`CREATE DATABASE ${name}`);
  const url = db.server.url.replace(/postgres$/, name);
  const pool = new Pool({ connectionString: url, max: 2 });
  // `effects` has no unique constraint: only the store stands between a redelivery and a second row.
  await pool.query(`CREATE TABLE effects (position bigserial, key text, n int);
    CREATE TABLE world AS SELECT 'up' AS dependency, false AS is_fixed`);

  const [toPubSub, toDatabase] = [await startNetwork(stack.host), await startNetwork(db.server.host)];
  const program = transpile(example("consume"), {
    module: ModuleKind.CommonJS,
    target: ScriptTarget.ES2022,
  });
  const args = [
    program,
    JSON.stringify({ subscriptions: { [ROW]: row } }),
    url.replace(db.server.host, toDatabase.host),
  ];
  const started: ReturnType<typeof runProgram>[] = [];
  /** By number, the replica that runs now. One that ends is replaced. */
  const replicas: typeof started = [];
  const stops: (() => unknown)[] = [];
  let isClosed = false;
  const launch = (number: number) => {
    if (isClosed) return;
    const env = { PUBSUB_EMULATOR_HOST: toPubSub.host, GOOGLE_CLOUD_PROJECT: stack.project };
    replicas[number] = runProgram([join(__dirname, "replica.js"), ...args], env);
    started.push(replicas[number]);
    void replicas[number].exited.then(() => launch(number));
  };

  return {
    stack,
    row,
    pubsub,
    pool,
    toPubSub,
    toDatabase,
    replicas,
    started,
    launch,
    publisher: new OrderedPublisher(pubsub, row.topic),
    said: (what: string) => started.flatMap(({ lines }) => lines).filter((line) => line === what).length,
    logs: () => started.flatMap(({ logs }) => logs),
    effects: async () => (await pool.query("SELECT key, n FROM effects ORDER BY position")).rows,
    /** Mends every event, and from now on sends each dead letter back. */
    async fixAndReplay() {
      await pool.query("UPDATE world SET is_fixed = true");
      const replayer = relay(pubsub, {
        subscription: row.drain!,
        strictOrder: false,
        logger: false,
        pulls: 2,
        async sink(letters) {
          for (const { data, key: orderingKey, attributes } of letters) {
            await publishBatch(pubsub, row.topic, [{ data, orderingKey, attributes: ownAttributes(attributes) }]);
          }
        },
      });
      stops.push(() => replayer.stop({ timeoutMs: 0 }));
    },
    async close() {
      isClosed = true;
      await Promise.all([...replicas.map(({ kill }) => kill("SIGKILL")), ...stops.map((stop) => stop())]);
      toPubSub.close();
      toDatabase.close();
      await Promise.all([pubsub.close(), pool.end(), stack.close()]);
    },
  };
}
