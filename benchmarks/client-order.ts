// What order costs: the default consumer on PostgreSQL beside `strictOrder: false`, and failing keys beside healthy ones. It runs on the sandbox, in a
// process of its own, because Google's emulator cannot dead-letter on an ordered subscription.
// Usage: node dist/benchmarks/client-order.js [ROUNDS]. It exits with 1 if a target is missed.
import type { PubSub } from "@google-cloud/pubsub";
import { setTimeout as sleep } from "node:timers/promises";
import type { Pool } from "pg";
import { consume, OrderedPublisher, PostgresStore } from "../client";
import { onSandbox, sideBySide } from "./client-bench";
import { median } from "./results";

const ROUNDS = Number(process.argv[2] ?? 15);
const [EVENTS, KEYS] = [5000, 100];
const [FAILING_KEYS, FOLLOWERS, HEALTHY_EVENTS, HEALTHY_EVERY_MS] = [5, 3000, 500, 10];
const data = Buffer.alloc(1024, "x");

let rows = 0;

/** A new ordered subscription, with `count` events waiting. */
async function newRow(pubsub: PubSub, count: number, keyOf: (n: number) => string) {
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
async function rate(pubsub: PubSub, pool: Pool, strictOrder: boolean): Promise<number> {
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

/** The healthy events' median time from publish to handler, at default settings. */
async function healthyWaitMs(pubsub: PubSub, pool: Pool): Promise<number> {
  const { row, publisher } = await newRow(pubsub, FOLLOWERS, (n) => `failing-${n % FAILING_KEYS}`);
  const waits: number[] = [];
  const consumer = consume(pubsub, {
    ...row,
    store: new PostgresStore(pool),
    logger: false,
    handler(event) {
      if (event.key!.startsWith("failing")) throw new Error("poison");
      waits.push(performance.now() - event.json<number>());
    },
  });
  for (let n = 0; n < HEALTHY_EVENTS; n++) {
    await sleep(HEALTHY_EVERY_MS);
    await publisher.publish({ key: `healthy-${n % KEYS}`, eventId: `healthy-${n}`, json: performance.now() });
  }
  while (waits.length < HEALTHY_EVENTS) await sleep(10);
  await consumer.stop();
  return median(waits);
}

void onSandbox("Order", async ({ pubsub, pool, results }) => {
  await pubsub.createTopic("dead-letters");
  await new PostgresStore(pool).createTable();
  await pool.query("CREATE TABLE effects (event_id text)");
  await rate(pubsub, pool, true);
  const { ratio, text } = await sideBySide(
    ROUNDS,
    () => rate(pubsub, pool, true),
    () => rate(pubsub, pool, false),
  );
  results.add("strictOrder", text, "0.9 or more", ratio >= 0.9);

  const waitMs = await healthyWaitMs(pubsub, pool);
  results.add("Wait beside five failing keys", `${Math.round(waitMs)} ms`, "under 1,000 ms", waitMs < 1000);
});
