import { InMemorySpanExporter, SimpleSpanProcessor } from "@opentelemetry/sdk-trace-node";
import assert from "node:assert/strict";
import { EventEmitter, once } from "node:events";
import { startSandbox } from "../../../sandbox";
import { example, runExample } from "../../support/manual";
import { PUSHER, Rig, until } from "../../client/rig";
import { unregister } from "../../client/spans";
import { PostgresStore } from "../../../client";
import { Database } from "./database";

describe("the client's manual", () => {
  const db = new Database();
  const rig = new Rig(startSandbox);
  before(() => new PostgresStore(db.pool).createTable());

  it("publishes, consumes and relays as shown", async () => {
    const queue = await rig.queue({ topicId: "orders" });
    const seen: unknown[] = [];
    const scope = {
      pubsub: rig.pubsub,
      outputs: {
        subscriptions: { "orders-processor": queue.row, "orders-relay-sub": { ...queue.row, strictOrder: false } },
      },
      process: new EventEmitter(),
      pool: db.pool,
      store: new PostgresStore(db.pool),
      charge: (_: unknown, body: unknown) => seen.push(body),
      warehouse: { insert: (rows: unknown) => seen.push(rows) },
    };
    for (const [name, variable, event] of [
      ["consume", "consumer", "handled"],
      ["consume-parse", "consumer", "handled"],
      ["relay", "running", "relayed"],
    ] as const) {
      await db.pool.query("TRUNCATE processed_events");
      await runExample(example("publish"), scope);
      const source = example(name);
      const { store: _, ...withoutStore } = scope;
      const started = await runExample(source, source.includes("const store") ? withoutStore : scope, variable);
      await once(started, event).finally(() => started.stop());
    }
    assert.deepEqual(seen, [{ cents: 4500 }, { cents: 4500 }, [{ cents: 4500 }]]);
  });

  it("serves and traces a push as shown", async () => {
    const queue = await rig.queue({ topicId: "traced" });
    const exporter = new InMemorySpanExporter();
    await runExample(example("tracing"), { spanProcessors: [new SimpleSpanProcessor(exporter)] });
    rig.defer(unregister);
    const booked: unknown[] = [];
    const scope = {
      pubsub: rig.pubsub,
      outputs: { subscriptions: { ledger: { ...queue.row, strictOrder: true, deliveryLimit: 100, verify: PUSHER } } },
      process: new EventEmitter(),
      store: new PostgresStore(db.pool),
      port: { host: "127.0.0.1", port: 0 },
      book: (_: unknown, body: unknown) => booked.push(body),
    };
    const source = example("push");
    const server = await runExample(source, scope, "server");
    rig.defer(() => scope.process.emit("SIGTERM"));
    await until(() => server.listening);
    await queue.pushTo(`http://127.0.0.1:${server.address().port}/`);
    await queue.publish(["a:1"]);
    await until(() => exporter.getFinishedSpans().some(({ name }) => name === "process traced-processor"));
    assert.deepEqual(booked, [{ id: "a:1" }]);
  });
});
