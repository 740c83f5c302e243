import { PubSub } from "@google-cloud/pubsub";
import assert from "node:assert/strict";
import { once } from "node:events";
import { join } from "node:path";
import { format } from "prettier";
import { consume, OrderedPublisher } from "../../../client";
import { avroType, protobufType } from "../../../client/schemas";
import { startStack } from "../../../rehearsal/testing";
import { lenient } from "../../client/rig";
import { compilerErrors } from "../../support/compiler";
import { cli, ROOT, stackFiles, tempProject, write } from "../../support/project";

const AVRO = JSON.stringify({
  type: "record",
  name: "shop.Order",
  fields: [
    { name: "cents", type: "long" },
    { name: "note", type: ["null", "string"], default: null },
    { name: "amount", type: ["int", "double"] },
    { name: "state", type: { type: "enum", name: "State", symbols: ["PAID", "REFUNDED"] } },
    { name: "seal", type: "bytes" },
    { name: "parts", type: { type: "array", items: "Order" } },
    { name: "tags", type: { type: "map", values: "boolean" } },
  ],
});
const PROTOBUF = `syntax = "proto3";
  message Order {
    enum State { PAID = 0; REFUNDED = 1; }
    message Line { string sku_code = 1; }
    int64 total_cents = 1; optional string note = 2; State state = 3; bytes seal = 4; repeated Line lines = 5;
    map<string, Line> by_name = 6; Line first = 7; int32 count = 8 [json_name = "n"];
    oneof payer { string card = 9; string iban = 10; }
  }`;

/** What a publisher sends as JSON, and what a handler gets from either encoding, as TypeScript. */
const VALUES = {
  avro: {
    json: `{ cents: 45, note: { string: "hi" }, amount: { double: 1.5 }, state: "PAID", seal: "\\u00ff", parts: [], tags: { a: true } }`,
    body: `{ cents: 45, note: "hi", amount: { double: 1.5 }, state: "PAID", seal: Buffer.from([255]), parts: [], tags: { a: true } }`,
  },
  protobuf: {
    json: `{ totalCents: "9007199254740993", seal: "/w==", lines: [{ skuCode: "a" }], byName: { x: {} }, n: 2, card: "c" }`,
    body: `{ totalCents: "9007199254740993", state: "PAID", seal: Buffer.from([255]), lines: [{ skuCode: "a" }], byName: { x: { skuCode: "" } }, first: null, count: 2, card: "c" }`,
  },
};
// oxlint-disable-next-line no-eval -- the same text is compiled against the types, and compared with what is decoded.
const valueOf = (source: string) => eval(`(${source})`);

const KINDS = (["avro", "protobuf"] as const).flatMap((type) =>
  ["json", "binary"].map((encoding) => ({ type, encoding, name: `${type}-${encoding}` })),
);
const table = (more = {}) => ({
  topics: {
    plain: {},
    ...Object.fromEntries(
      KINDS.map(({ name, type, encoding }) => [
        name,
        { schema: { type, encoding, definition: type === "avro" ? AVRO : PROTOBUF } },
      ]),
    ),
  },
  subscriptions: {
    ...Object.fromEntries(KINDS.map(({ name }) => [`${name}-sub`, { topic: name }])),
    "plain-sub": { topic: "plain" },
    pushed: {
      topic: "avro-json",
      strictOrder: true,
      push: { endpoint: "https://example.com/", serviceAccount: "pusher" },
    },
    ...more,
  },
});

const SERVICE = `
  import { PubSub } from "@google-cloud/pubsub";
  import { Pool } from "pg";
  import { consume, OrderedPublisher, PostgresOutbox, PostgresStore, pushHandler, relay } from "${ROOT}/client";
  import type { Outputs } from "./messaging";
  declare const outputs: Outputs;
  const [pubsub, pool, { topics, subscriptions }] = [new PubSub(), new Pool(), outputs];
  const [store, outbox] = [new PostgresStore(pool), new PostgresOutbox(pool)];
  ${KINDS.map(({ name, type }) => `consume(pubsub, { ...subscriptions["${name}-sub"], store, handler({ body }) { body = ${VALUES[type].body}; } });`).join("\n")}
  new OrderedPublisher(pubsub, topics["protobuf-json"]).publish({ eventId: "e", json: ${VALUES.protobuf.json} });
  new OrderedPublisher(pubsub, topics["avro-binary"]).publish({ eventId: "e", data: Buffer.alloc(1) });
  new OrderedPublisher(pubsub, topics.plain).publish({ eventId: "e", json: 1 });
  pushHandler(pubsub, { ...subscriptions.pushed, store, handler: ({ body }) => body.parts[0].cents.toFixed() });
  relay(pubsub, { ...subscriptions["protobuf-binary-sub"], sink: ([{ body }]) => body.totalCents.trim() });
  consume(pubsub, { ...subscriptions["avro-json-sub"], store, parse: (json) => String(json), handler: ({ body }) => body.trim() });
  consume(pubsub, {
    ...subscriptions["avro-json-sub"],
    store,
    async handler({ body }, { transaction }) {
      await outbox.add(transaction, topics["avro-json"], { eventId: "e", json: ${VALUES.avro.json} });
      // @ts-expect-error A wrong payload.
      await outbox.add(transaction, topics["avro-json"], { eventId: "e", json: { cents: "45" } });
      // @ts-expect-error A subscription for a topic.
      await outbox.add(transaction, subscriptions["plain-sub"].subscription, { eventId: "e", json: 1 });
      // @ts-expect-error A field of another schema.
      body.totalCents;
    },
  });
  // @ts-expect-error A wrong topic.
  new OrderedPublisher(pubsub, topics.plian);
  // @ts-expect-error A wrong payload.
  new OrderedPublisher(pubsub, topics["protobuf-json"]).publish({ eventId: "e", json: { totalCent: 1 } });
  // @ts-expect-error JSON for a binary topic.
  new OrderedPublisher(pubsub, topics["avro-binary"]).publish({ eventId: "e", json: {} });
  // @ts-expect-error A wrong subscription.
  consume(pubsub, { ...subscriptions.missing, store, handler() {} });
  // @ts-expect-error A push row.
  consume(pubsub, { ...subscriptions.pushed, store, handler() {} });
  // @ts-expect-error A pull row.
  pushHandler(pubsub, { ...subscriptions["plain-sub"], verify: false, store, handler() {} });
  // @ts-expect-error Without a schema, nothing is known of the body.
  consume(pubsub, { ...subscriptions["plain-sub"], store, handler: ({ body }) => body.cents });
`;

describe("the client's types", () => {
  const folder = tempProject(stackFiles(table()));
  let printed: string;
  before(async () => {
    const { code, stdout, output } = await cli(folder, "types");
    assert.equal(code, 0, output);
    printed = stdout;
  });

  it("fit either copy of Google's package, and with the stack's refuse a wrong topic, payload or subscription", () => {
    write(folder, { "messaging.ts": printed, "service.ts": SERVICE });
    assert.deepEqual(compilerErrors([join(__dirname, "types.ts"), join(folder, "service.ts")]), []);
  });

  it("are found stale after a change to the table, and not after a formatter or another editor", async () => {
    const formatted = await format(printed, {
      parser: "typescript",
      singleQuote: true,
      printWidth: 40,
      endOfLine: "crlf",
    });
    write(folder, { "formatted.ts": `\uFEFF${formatted}` });
    assert.equal((await cli(folder, "types", "--check", "formatted.ts")).code, 0);
    write(folder, { "powershell.ts": Buffer.from(`\uFEFF${printed}`, "utf16le") });
    assert.match((await cli(folder, "types", "--check", "powershell.ts")).stderr, /is not UTF-8 text; save it/);
    const changed = tempProject({ ...stackFiles(table({ added: { topic: "plain" } })), "messaging.ts": printed });
    const { code, stderr } = await cli(changed, "types", "--check", "messaging.ts");
    assert.deepEqual([code, stderr], [1, "error: messaging.ts is stale; write it again with reliable-pubsub types\n"]);
  });

  it("describe what a handler really gets, for Avro and protobuf, in JSON and binary", async () => {
    const stack = await startStack({ cwd: folder });
    const pubsub = new PubSub({ projectId: stack.project, apiEndpoint: stack.host });
    try {
      for (const { name, type, encoding } of KINDS) {
        const [json, body] = [valueOf(VALUES[type].json), valueOf(VALUES[type].body)];
        const message = protobufType(PROTOBUF);
        const binary = () =>
          type === "avro" ? avroType(AVRO).toBuffer(body) : message.encode(message.fromObject(body)).finish();
        await new OrderedPublisher(pubsub, stack.topics[name]).publish({
          eventId: "e",
          ...(encoding === "json" ? { json } : { data: binary() }),
        });
        const consumer = consume(pubsub, {
          ...stack.subscriptions[`${name}-sub`],
          ...lenient(),
          handler: (event) => event.body,
        });
        const [event] = await Promise.race([
          once(consumer, "handled"),
          once(consumer, "failed").then(([, error]) => Promise.reject(error)),
        ]).finally(() => consumer.stop());
        assert.deepEqual(JSON.parse(JSON.stringify(event.body)), JSON.parse(JSON.stringify(body)), name);
      }
    } finally {
      await pubsub.close();
      await stack.close();
    }
  });
});
