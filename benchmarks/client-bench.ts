// What the client's benchmarks on the sandbox share.
import { PubSub } from "@google-cloud/pubsub";
import { fork } from "node:child_process";
import { once } from "node:events";
import { Pool } from "pg";
import { startSandbox } from "../sandbox";
import { startPostgres } from "../scripts/programs";
import { median, Results } from "./results";
import { setTimeout as sleep } from "node:timers/promises";
import { consume, OrderedPublisher, PostgresStore, type SubscriberOptions } from "../client";

export interface Bench {
  readonly pubsub: PubSub;
  readonly pool: Pool;
  readonly databaseUrl: string;
  readonly results: Results;
}

/** Runs `work` with PostgreSQL and a sandbox, each in a process of its own, and prints its results. */
export async function onSandbox(subject: string, work: (bench: Bench) => Promise<void>): Promise<void> {
  process.env.METADATA_SERVER_DETECTION = "none";
  const sandbox = fork(__filename);
  const [[host], postgres] = await Promise.all([once(sandbox, "message") as Promise<[string]>, startPostgres()]);
  const pubsub = new PubSub({ projectId: "demo-bench", apiEndpoint: host });
  const pool = new Pool({ connectionString: postgres.url }).on("error", () => {});
  const results = new Results(subject);
  try {
    await work({ pubsub, pool, databaseUrl: postgres.url, results });
  } finally {
    results.print();
    await Promise.all([pubsub.close(), pool.end()]);
    await postgres.stop();
    sandbox.kill();
  }
}

/** Measures two rates in turns, alternating which goes first. `ratio` is the median of the rounds. */
export async function sideBySide(
  rounds: number,
  ours: () => Promise<number>,
  peer: () => Promise<number>,
): Promise<{ ratio: number; text: string }> {
  const [ourRates, peerRates]: [number[], number[]] = [[], []];
  for (let round = 0; round < rounds; round++) {
    if (round % 2 === 1) peerRates.push(await peer());
    ourRates.push(await ours());
    if (round % 2 === 0) peerRates.push(await peer());
  }
  const ratios = ourRates.map((rate, round) => rate / peerRates[round]!);
  const [ratio, lowest, highest] = [median(ratios), Math.min(...ratios), Math.max(...ratios)];
  const rates = `${Math.round(median(ourRates))}/s against ${Math.round(median(peerRates))}/s`;
  return { ratio, text: `${ratio.toFixed(2)} (${lowest.toFixed(2)} to ${highest.toFixed(2)}): ${rates}` };
}

export const EVENTS = 5000;
export const KEYS = 100;
const data = Buffer.alloc(1024, "x");

let rows = 0;

/** A new ordered subscription, with `count` events waiting. */
export async function newRow(
  pubsub: PubSub,
  count: number,
  keyOf: (n: number) => string,
): Promise<{ publisher: OrderedPublisher; row: SubscriberOptions }> {
  const name = `bench-${rows++}`;
  const [topic] = await pubsub.createTopic(name);
  await topic.createSubscription(name, { enableMessageOrdering: true });
  const publisher = new OrderedPublisher(pubsub, name);
  await Promise.all(
    Array.from({ length: count }, (_, n) => publisher.publish({ key: keyOf(n), eventId: `e${n}`, data })),
  );
  return { publisher, row: { subscription: name, deadLetterTopic: "dead-letters" } };
}

/** Events a second, with a handler that inserts one row. */
export async function consumerRate({ pubsub, pool }: Bench, { strictOrder }: { strictOrder?: false }): Promise<number> {
  const { row } = await newRow(pubsub, EVENTS, (n) => `key-${n % KEYS}`);
  await pool.query("TRUNCATE effects, processed_events");
  const start = performance.now();
  const consumer = consume(pubsub, {
    ...row,
    strictOrder,
    store: new PostgresStore(pool),
    handler: ({ eventId }, { transaction }) => transaction.query("INSERT INTO effects VALUES ($1)", [eventId]),
  });
  while (consumer.stats().handled < EVENTS) await sleep(10);
  const perSecond = (EVENTS * 1000) / (performance.now() - start);
  await consumer.stop();
  return perSecond;
}

/** Makes what `consumerRate` needs, and warms it up. */
export async function prepareConsumers(bench: Bench): Promise<void> {
  await bench.pubsub.createTopic("dead-letters");
  await new PostgresStore(bench.pool).createTable();
  await bench.pool.query("CREATE TABLE effects (event_id text)");
  await consumerRate(bench, {});
}

if (require.main === module) void startSandbox().then(({ host }) => process.send!(host));
