// The ledger service, as it would run on Cloud Run. Each payment becomes one entry, in its order's own order.
import type { PubSub } from "@google-cloud/pubsub";
import type { Pool } from "pg";
import { PostgresStore, pushHandler, type PushHandler, type SubscriberOptions } from "reliable-pubsub/client";
import { z } from "zod";

export const ENTRIES_TABLE = "CREATE TABLE entries (position bigserial, order_id text, cents int, currency text)";

/** `row` is the stack's output for the subscription. */
export async function ledger(
  pubsub: PubSub,
  pool: Pool,
  row: SubscriberOptions,
  currencies: string[],
): Promise<PushHandler> {
  const Payment = z.object({
    order: z.string(),
    type: z.enum(["paid", "refunded"]),
    cents: z.int().positive(),
    currency: z.enum(currencies),
  });
  const store = new PostgresStore(pool);
  await store.createTable();
  return pushHandler(pubsub, {
    ...row,
    store,
    parse: (json) => Payment.parse(json),
    async handler({ body: { order, type, cents, currency } }, { transaction }) {
      const entry = [order, type === "paid" ? cents : -cents, currency];
      await transaction.query("INSERT INTO entries (order_id, cents, currency) VALUES ($1, $2, $3)", entry);
    },
  });
}
