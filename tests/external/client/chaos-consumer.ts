// One consumer process of the chaos test. Arguments: the stack's row as JSON, the store's kind, and its address.
import { PubSub } from "@google-cloud/pubsub";
import {
  consume,
  FirestoreStore,
  PermanentError,
  PostgresStore,
  type ReceivedEvent,
  type Store,
} from "../../../client";

export type Fate = "fine" | "flaky" | "hopeless" | "poison";

const [row, kind, address] = process.argv.slice(2) as [string, string, string];

function start<T>(store: Store<T>, write: (transaction: T, event: ReceivedEvent) => Promise<unknown>) {
  const consumer = consume(new PubSub({ projectId: process.env.GOOGLE_CLOUD_PROJECT }), {
    ...JSON.parse(row),
    store,
    strictOrder: false,
    logger: false,
    ackDeadlineSeconds: 10,
    async handler(event: ReceivedEvent, { transaction }: { transaction: T }) {
      // The write comes first, so each failure also has to be rolled back.
      await write(transaction, event);
      const fate = event.json<Fate>();
      if (fate === "poison") throw new PermanentError("poison");
      if (fate === "hopeless" || (fate === "flaky" && event.attempt < 3)) throw new Error(fate);
    },
  });
  consumer.on("duplicate", () => console.log('"duplicate"'));
  consumer.on("handled", () => console.log('"handled"'));
  process.once("SIGTERM", () => void consumer.stop().then(() => process.exit()));
}

if (kind === "postgres") {
  const { Pool } = require("pg") as typeof import("pg");
  start(new PostgresStore(new Pool({ connectionString: address })), (client, { eventId }) =>
    client.query("INSERT INTO effects (event_id) VALUES ($1)", [eventId]),
  );
} else {
  const { Firestore } = require("@google-cloud/firestore") as typeof import("@google-cloud/firestore");
  const firestore = new Firestore({ projectId: "demo-client", host: address, ssl: false });
  start(new FirestoreStore(firestore), async (transaction, { key, eventId }) => {
    const ledger = firestore.doc(`effects/${key}`);
    transaction.set(ledger, { ids: [...((await transaction.get(ledger)).get("ids") ?? []), eventId] });
  });
}
