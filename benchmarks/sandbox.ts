// Shows that the sandbox's cost per message does not grow with the backlog or the number of ordering keys. Google's
// client, in this process, publishes the whole backlog at 100 bytes a message and ten a request, then pulls and acks it.
// Usage: node dist/benchmarks/sandbox.js. It exits with 1 if the cost grows.
import { v1 } from "@google-cloud/pubsub";
import { credentials } from "@grpc/grpc-js";
import { startSandbox } from "../sandbox";
import { Results } from "./results";

const PER_REQUEST = 10;
const PUBLISHERS = 16;
/** The cost at ten times the messages counts as flat up to this factor. */
const FLAT = 1.5;
const topic = "projects/demo-bench/topics/orders";
const subscription = "projects/demo-bench/subscriptions/orders-sub";

type Cost = { publish: number; drain: number };

/** Processor time, client's included, which other work on the machine disturbs less than elapsed time. */
async function microsecondsEach(count: number, work: () => Promise<unknown>): Promise<number> {
  const start = process.cpuUsage();
  await work();
  const { user, system } = process.cpuUsage(start);
  return (user + system) / count;
}

async function measure(count: number, keys: number): Promise<Cost> {
  const sandbox = await startSandbox();
  const port = Number(new URL(sandbox.url).port);
  const options = { projectId: "demo-bench", servicePath: "127.0.0.1", port, sslCreds: credentials.createInsecure() };
  const publisher = new v1.PublisherClient(options);
  const subscriber = new v1.SubscriberClient(options);
  await publisher.createTopic({ name: topic });
  await subscriber.createSubscription({ name: subscription, topic, enableMessageOrdering: true });

  let requests = 0;
  const keepPublishing = async (): Promise<void> => {
    while (requests < count / PER_REQUEST) {
      const message = { data: Buffer.alloc(100), orderingKey: `key-${requests++ % keys}` };
      // Left to itself, this client merges concurrent requests, and Pub/Sub refuses one with two keys.
      await publisher.publish(
        { topic, messages: Array.from({ length: PER_REQUEST }, () => message) },
        { isBundling: false },
      );
    }
  };
  const publish = await microsecondsEach(count, () => Promise.all(Array.from({ length: PUBLISHERS }, keepPublishing)));
  const drain = await microsecondsEach(count, async () => {
    for (let left = count; left > 0;) {
      const [{ receivedMessages }] = await subscriber.pull({ subscription, maxMessages: 1000 });
      const ackIds = (receivedMessages ?? []).flatMap(({ ackId }) => ackId ?? []);
      await subscriber.acknowledge({ subscription, ackIds });
      left -= ackIds.length;
    }
  });
  await Promise.all([publisher.close(), subscriber.close()]);
  await sandbox.close();
  return { publish, drain };
}

async function main(): Promise<void> {
  process.env.METADATA_SERVER_DETECTION = "none";
  const results = new Results("Sandbox");
  await measure(40_000, 10); // Warms the compiler up.
  let first: Cost | undefined;
  for (const [count, keys] of [
    [20_000, 10],
    [20_000, 2000],
    [200_000, 10],
    [200_000, 20_000],
  ] as const) {
    const { publish, drain } = await measure(count, keys);
    first ??= { publish, drain };
    const growth = Math.max(publish / first.publish, drain / first.drain);
    const costs = `${publish.toFixed(0)} µs to publish, ${drain.toFixed(0)} µs to pull and ack`;
    results.add(`${count} messages, ${keys} keys`, `${growth.toFixed(2)}: ${costs}`, `at most ${FLAT}`, growth <= FLAT);
  }
  results.print();
}

void main();
