import assert from "node:assert/strict";
import { join } from "node:path";
import { typesOf } from "../../../review/types";
import { compilerErrors } from "../../support/compiler";
import { blocksIn } from "../../support/manual";
import { ROOT } from "../../support/project";
import { planOf } from "../../support/table";

const TABLE = {
  topics: { orders: {} },
  subscriptions: {
    "orders-processor": { topic: "orders" },
    "orders-relay-sub": { topic: "orders", strictOrder: false },
    ledger: {
      topic: "orders",
      strictOrder: true,
      push: { endpoint: "https://example.com/", serviceAccount: "pusher" },
    },
  },
};

/** What the manual's examples leave to the reader, or take from an example before them. */
const GIVEN = `
  import type { Firestore } from "@google-cloud/firestore";
  import type { PubSub } from "@google-cloud/pubsub";
  import type { SpanProcessor } from "@opentelemetry/sdk-trace-node";
  import type { Output, StackReference } from "@pulumi/pulumi";
  import type { NodePgDatabase } from "drizzle-orm/node-postgres";
  import type { ClientBase, Pool, PoolClient } from "pg";
  import type * as client from "reliable-pubsub-client";
  import type { Outputs } from "./messaging";
  declare global {
    const { consume, fromDrizzle, OutageError, PostgresStore, RetryAfter }: typeof client;
    const { Messaging }: typeof import("reliable-pubsub");
    const { startSandbox }: typeof import("reliable-pubsub/sandbox");
    const pubsub: PubSub, outputs: Outputs, pool: Pool, firestore: Firestore, db: NodePgDatabase & { $client: Pool };
    const store: client.PostgresStore<PoolClient>, outbox: client.PostgresOutbox, listener: client.PushHandler;
    const handler: () => void, since: Date, until: Date, port: number, host: string, response: Response;
    const spanProcessors: SpanProcessor[], AppModule: new () => object;
    const warehouse: { insert(rows: unknown[]): Promise<void> };
    function charge(transaction: ClientBase, body: unknown): Promise<void>;
    function book(transaction: ClientBase, body: unknown): Promise<void>;
    function bankIsClosed(): Promise<boolean>;
    const key: { id: Output<string> }, bucket: { name: Output<string> }, service: { uri: Output<string> };
    const checkout: { member: Output<string> }, pusher: { email: Output<string> }, billing: typeof pusher;
    const platform: StackReference;
  }`;

/** whole-service.test.ts compiles the service with the packages that its guide installs, and Koa ships no types. */
const LEFT_OUT = ["service-file", "push-koa"];

/** An example is the body of an async function, so it may await outside one. */
const TOP_LEVEL_AWAIT = / TS1309 /;

// One run of the compiler serves both tests, because loading the libraries' types is most of its work.
describe("a strict compiler", () => {
  const adapters = join(__dirname, "type-checks.ts");
  let errors: string[];

  before(() => {
    const unsaved = {
      [join(__dirname, "given.ts")]: GIVEN,
      [join(__dirname, "messaging.ts")]: typesOf(planOf(TABLE)),
    };
    for (const { at, name, code } of blocksIn("ts").filter((block) => !LEFT_OUT.includes(block.name))) {
      const folder = name === "new-rule" ? join(ROOT, "model/rules") : __dirname;
      unsaved[join(folder, `${at.replaceAll("/", " ")}.ts`)] = `${code}export {};`;
    }
    errors = compilerErrors([adapters], unsaved).filter((error) => !TOP_LEVEL_AWAIT.test(error));
  });

  it("gives each adapter its library's own type of transaction", () =>
    assert.deepEqual(
      errors.filter((error) => error.startsWith(adapters)),
      [],
    ));

  it("accepts every TypeScript example of the manual", () =>
    assert.deepEqual(
      errors.filter((error) => !error.startsWith(adapters)),
      [],
    ));
});
