// What order costs: the default consumer on PostgreSQL beside `strictOrder: false`, and failing keys beside healthy ones. It runs on the sandbox, in a
// process of its own, because Google's emulator cannot dead-letter on an ordered subscription.
// Usage: node dist/benchmarks/client-order.js [ROUNDS]. It exits with 1 if a target is missed.
import type { PubSub } from "@google-cloud/pubsub";
import { setTimeout as sleep } from "node:timers/promises";
import type { Pool } from "pg";
import { consume, PostgresStore } from "../client";
import { consumerRate, KEYS, newRow, onSandbox, prepareConsumers, sideBySide } from "./client-bench";
import { median } from "./results";

const ROUNDS = Number(process.argv[2] ?? 15);
const [FAILING_KEYS, FOLLOWERS, HEALTHY_EVENTS, HEALTHY_EVERY_MS] = [5, 3000, 500, 10];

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

void onSandbox("Order", async (bench) => {
  const { pubsub, pool, results } = bench;
  await prepareConsumers(bench);
  const { ratio, text } = await sideBySide(
    ROUNDS,
    () => consumerRate(bench, {}),
    () => consumerRate(bench, { strictOrder: false }),
  );
  results.add("strictOrder", text, "0.9 or more", ratio >= 0.9);

  const waitMs = await healthyWaitMs(pubsub, pool);
  results.add("Wait beside five failing keys", `${Math.round(waitMs)} ms`, "under 1,000 ms", waitMs < 1000);
});
