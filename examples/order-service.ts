// An order service. `place ID` publishes an order's three events; `serve` handles them and charges the customer.
// Environment: GOOGLE_CLOUD_PROJECT, and for `serve` PAYMENTS_URL and PostgreSQL's DATABASE_URL.
import { PubSub } from "@google-cloud/pubsub";
import { Pool } from "pg";
import { consume, OrderedPublisher, OutageError, PermanentError, PostgresStore } from "reliable-pubsub/client";

interface OrderEvent {
  readonly type: "created" | "updated" | "shipped";
  readonly cents: number;
}

const pubsub = new PubSub({ projectId: process.env.GOOGLE_CLOUD_PROJECT });

async function place(order: string): Promise<void> {
  const publisher = new OrderedPublisher(pubsub, "orders");
  const events: OrderEvent[] = [
    { type: "created", cents: 4000 },
    { type: "updated", cents: 4500 },
    { type: "shipped", cents: 4500 },
  ];
  // Each eventId comes from the fact, so running this again after a failure charges nobody twice.
  await Promise.all(events.map((json) => publisher.publish({ key: order, eventId: `${order}:${json.type}`, json })));
  await publisher.close();
}

async function serve(paymentsUrl: string): Promise<void> {
  const pool = new Pool({ connectionString: process.env.DATABASE_URL });
  const store = new PostgresStore(pool);
  await store.createTable();
  const consumer = consume(pubsub, {
    // In a real service, spread the stack's output for this subscription in place of these three.
    subscription: "orders-processor",
    deadLetterTopic: "orders-dead-letter",
    retry: { maxAttempts: 5, minBackoffMs: 200, maxBackoffMs: 10_000 },
    store,
    async handler(event, { idempotencyKey, signal }) {
      const { type, cents } = event.json<OrderEvent>();
      if (type !== "shipped") return;
      const response = await fetch(paymentsUrl, {
        method: "POST",
        headers: { "Content-Type": "application/json", "Idempotency-Key": idempotencyKey },
        body: JSON.stringify({ order: event.key, cents }),
        signal,
      }).catch((cause: unknown) => Promise.reject(new OutageError("The payment provider is unreachable", { cause })));
      if (response.status === 402) throw new PermanentError("The card was declined");
      // Most events never call the provider, so they go on succeeding, and only the handler can tell that it is down.
      if (response.status === 503) throw new OutageError("The payment provider is down");
      if (!response.ok) throw new Error(`The payment provider answered ${response.status}`);
    },
  });
  consumer.on("handled", ({ eventId }) => console.log(JSON.stringify({ handled: eventId })));
  consumer.on("duplicate", ({ eventId }) => console.log(JSON.stringify({ duplicate: eventId })));
  process.once("SIGTERM", () => void consumer.stop({ timeoutMs: 6000 }).then(() => pool.end()));
}

const [command, order] = process.argv.slice(2);
if (command === "place" && order) void place(order);
else if (command === "serve" && process.env.PAYMENTS_URL) void serve(process.env.PAYMENTS_URL);
else {
  console.error("Usage: order-service place ID, or PAYMENTS_URL=... DATABASE_URL=... order-service serve");
  process.exitCode = 2;
}
