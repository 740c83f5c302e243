// The default consumer beside pg-boss on the same PostgreSQL, and beside itself with metrics on. Each side inserts one
// row for each event, in that event's own transaction. The events wait beforehand, on 100 keys.
// Usage: node dist/benchmarks/client-jobs.js [ROUNDS]. It exits with 1 if a target is missed.
import { metrics } from "@opentelemetry/api";
import { MeterProvider, MetricReader } from "@opentelemetry/sdk-metrics";
import type { Pool } from "pg";
import { PgBoss, type Job } from "pg-boss";
import { consumerRate, EVENTS, onSandbox, prepareConsumers, sideBySide, type Bench } from "./client-bench";

const ROUNDS = Number(process.argv[2] ?? 9);
const COLLECT_EVERY_MS = 1000;
/** Each is tried once, and pg-boss then runs at the fastest. It keeps no order in any of them. */
const BOSS_SETTINGS = [4, 9, 20].flatMap((workers) => [1, 50, 250].map((batchSize) => ({ workers, batchSize })));

let queues = 0;

/** Jobs a second. Each worker fetches a batch with no pause, and completes each job in the transaction of its insert. */
async function bossRate(
  boss: PgBoss,
  pool: Pool,
  { workers, batchSize }: (typeof BOSS_SETTINGS)[number],
): Promise<number> {
  const queue = `bench-${queues++}`;
  await pool.query("TRUNCATE effects, pgboss.job");
  await boss.createQueue(queue);
  const data = { text: "x".repeat(1013) };
  await boss.insert(
    queue,
    Array.from({ length: EVENTS }, () => ({ data })),
  );
  await pool.query("ANALYZE pgboss.job");

  const complete = async ({ id }: Job): Promise<void> => {
    const client = await pool.connect();
    await client.query("BEGIN");
    await client.query("INSERT INTO effects VALUES ($1)", [id]);
    await boss.complete(queue, id, undefined, { db: { executeSql: (text, values) => client.query(text, values) } });
    await client.query("COMMIT");
    client.release();
  };
  const work = async (): Promise<void> => {
    for (let jobs; (jobs = await boss.fetch<object>(queue, { batchSize })).length > 0;) {
      for (const job of jobs) await complete(job);
    }
  };
  const start = performance.now();
  await Promise.all(Array.from({ length: workers }, work));
  const perSecond = (EVENTS * 1000) / (performance.now() - start);
  const { rowCount } = await pool.query("SELECT FROM effects");
  if (rowCount !== EVENTS) throw new Error(`pg-boss ran ${rowCount} of ${EVENTS} jobs`);
  return perSecond;
}

class Reader extends MetricReader {
  protected async onShutdown(): Promise<void> {}
  protected async onForceFlush(): Promise<void> {}
}

async function rateWithMetrics(bench: Bench): Promise<number> {
  const reader = new Reader();
  metrics.setGlobalMeterProvider(new MeterProvider({ readers: [reader] }));
  const timer = setInterval(() => void reader.collect(), COLLECT_EVERY_MS);
  const perSecond = await consumerRate(bench, {});
  clearInterval(timer);
  metrics.disable();
  return perSecond;
}

void onSandbox("Jobs", async (bench) => {
  const { pool, databaseUrl, results } = bench;
  await prepareConsumers(bench);
  const boss = new PgBoss({ connectionString: databaseUrl, supervise: false, schedule: false });
  await boss.start();
  const trials = [];
  for (const settings of BOSS_SETTINGS) trials.push({ settings, perSecond: await bossRate(boss, pool, settings) });
  const { settings } = trials.reduce((best, each) => (each.perSecond > best.perSecond ? each : best));

  const ours = (): Promise<number> => consumerRate(bench, {});
  const jobs = await sideBySide(ROUNDS, ours, () => bossRate(boss, pool, settings));
  results.add(
    `Beside pg-boss, ${settings.workers} workers of ${settings.batchSize}`,
    jobs.text,
    "1 or more",
    jobs.ratio >= 1,
  );
  await boss.stop();

  const measured = await sideBySide(ROUNDS * 2 + 1, () => rateWithMetrics(bench), ours);
  results.add("With metrics", measured.text, "0.95 or more", measured.ratio >= 0.95);
});
