// Compiled by types.test.ts, and never run.
import { createServer } from "node:http";
import { Pool } from "pg";
import { PubSub } from "pubsub-6";
import { z } from "zod";
import { consume, OrderedPublisher, PostgresOutbox, PostgresStore, pushHandler, relay } from "../../../client";

const [pubsub, pool] = [new PubSub(), new Pool()];
// oxlint-disable-next-line typescript/unbound-method -- zod binds it, and users pass it so.
const row = { subscription: "s", store: new PostgresStore(pool), parse: z.object({ cents: z.int() }).parse };

new OrderedPublisher(pubsub, "t");
relay(pubsub, { subscription: "s", sink() {} });
new PostgresOutbox(pool).forward(pubsub);
consume(pubsub, { ...row, handler: ({ body }, { transaction }) => transaction.escapeLiteral(body.cents.toFixed()) });
consume(pubsub, { ...row, parse: async (json) => Number(json), handler: ({ body }) => body.toFixed() });
// @ts-expect-error The schema has no such field.
createServer(pushHandler(pubsub, { ...row, verify: false, handler: ({ body }) => body.dollars }));
// @ts-expect-error Without `parse`, nothing is known of the body.
consume(pubsub, { subscription: "s", store: row.store, handler: ({ body }) => body.cents });
// @ts-expect-error `store` is required.
pushHandler(pubsub, { subscription: "s", verify: false, handler() {} });
