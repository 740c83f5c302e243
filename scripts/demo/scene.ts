// The shipped stack on the sandbox, with a shop's traffic and an incident. Its store is PGlite, so it needs no server.
import { setTimeout as sleep } from "node:timers/promises";
import { PGlite } from "@electric-sql/pglite";
import { consume, fromPGlite, MemoryStore, OrderedPublisher, PermanentError, type ReceivedEvent } from "../../client";
import type { ConsoleOptions } from "../../console";
import { Connection, readBacklogs } from "../../operations/google";
import { PostgresServiceStore } from "../../operations/store/postgres";
import { startStack } from "../../rehearsal/testing";

export interface Scene {
  readonly options: ConsoleOptions;
  stop(): Promise<void>;
}

/** The row that has the incident. */
export const TROUBLED = "transaction-events-sub";
const MINUTE_MS = 60_000;
const STEPS = ["authorised", "captured", "settled"];
/** Of the last hour, the minutes in which payments fail. */
const INCIDENT = { from: 38, to: 50 };

/** The first two causes are over, so a replay works. The third is for good. */
function failureOf(payment: number, isOver: boolean): string | undefined {
  if (payment % 7 === 0) return `merchant M-${100 + (payment % 3)} not found`;
  if (isOver) return undefined;
  return payment % 3 === 0
    ? `invalid type for cents: "${payment * 25}"`
    : `ledger call timed out after ${5000 + payment} ms`;
}

export async function startScene(): Promise<Scene> {
  const database = new PGlite();
  const store = new PostgresServiceStore(fromPGlite(database), "pglite", () => database.close());
  const [stack] = await Promise.all([startStack({ stack: "prod", speed: 10 }), store.client.createTable()]);
  const connection = new Connection({ project: stack.project, emulatorHost: stack.host });
  const { pubsub } = connection;

  let isOver = false;
  let lastTroubled = Infinity;
  const handler = (event: ReceivedEvent): void => {
    const { payment, step } = event.json() as { payment: number; step: string };
    const failure = payment <= lastTroubled && step === "captured" && failureOf(payment, isOver);
    if (failure) throw new PermanentError(failure);
  };
  const consumers = Object.entries(stack.subscriptions).map(([name, row]) =>
    name === TROUBLED
      ? consume(pubsub, { ...row, store: store.client, handler, logger: false })
      : consume(pubsub, {
          ...row,
          store: new MemoryStore(),
          strictOrder: false,
          handler: () => sleep(isOver ? 300 : 0),
          logger: false,
        }),
  );

  const publishers = ["orders", "transaction-events", "webhook-delivery"].map(
    (topic) => new OrderedPublisher(pubsub, topic),
  );
  let payments = 1000;
  const pay = async (): Promise<unknown> => {
    const payment = ++payments;
    const events = STEPS.map((step) => ({
      key: `P-${payment}`,
      eventId: `P-${payment}:${step}`,
      json: { payment, step, cents: payment * 25 },
    }));
    return Promise.all(publishers.flatMap((publisher) => events.map((event) => publisher.publish(event))));
  };
  const hasCaughtUp = async (): Promise<boolean> => {
    const backlogs = await readBacklogs(connection);
    return Object.keys(stack.subscriptions).every((name) => !backlogs.get(name)?.depth);
  };

  for (let minute = 0; minute < 60; minute++) {
    if (minute >= INCIDENT.from && minute < INCIDENT.to) {
      await Promise.all(Array.from({ length: 7 }, pay));
      while (!(await hasCaughtUp())) await sleep(20);
    }
    stack.skip(MINUTE_MS);
  }
  isOver = true;
  lastTroubled = payments;
  const traffic = setInterval(() => void pay().catch(() => {}), 1500);

  return {
    options: { connection, store, waitMs: 1000 },
    async stop() {
      clearInterval(traffic);
      await Promise.all(consumers.map((consumer) => consumer.stop()));
      await Promise.all([connection.close(), store.close()]);
      await stack.close();
    },
  };
}
