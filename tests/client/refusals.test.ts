import assert from "node:assert/strict";
import { once } from "node:events";
import { Pool } from "pg";
import {
  consume,
  FirestoreStore,
  MemoryStore,
  OrderedPublisher,
  PostgresOutbox,
  PostgresStore,
  pushHandler,
  relay,
  RetryAfter,
} from "../../client";
import { startSandbox } from "../../sandbox";
import { PUSHER, Rig, until } from "./rig";

const OPT_OUT = "Or set strictOrder: false";

describe("the client refuses", () => {
  const rig = new Rig(startSandbox);
  const pool = new Pool({ host: "127.0.0.1", port: 1 });
  const row = { subscription: "s", deadLetterTopic: "dead" };
  const safe = { ...row, store: new PostgresStore(pool), handler() {} };
  const consuming = (options: object) => () => consume(rig.pubsub, { ...safe, ...options });
  const pushed = (options: object) => () => pushHandler(rig.pubsub, { ...safe, verify: PUSHER, ...options });
  const relaying = (options: object) => () => relay(rig.pubsub, { ...row, strictOrder: false, sink() {}, ...options });
  const refuses = (cases: [() => unknown, string][]) => {
    for (const [start, pattern] of cases) assert.throws(start, new RegExp(pattern));
  };

  it("to start where it cannot keep events once and in order, and says what to add or how to opt out", () =>
    refuses([
      [
        consuming({ store: undefined }),
        "store: it is required.*new PostgresStore.*new MemoryStore\\(\\) and strictOrder: false",
      ],
      [pushed({ store: undefined }), "store: it is required"],
      [consuming({ store: new MemoryStore() }), `Set store to a PostgresStore or a FirestoreStore. ${OPT_OUT}`],
      [consuming({ store: { once() {} } }), `a store of your own.*${OPT_OUT}`],
      [consuming({ deadLetterTopic: undefined }), `nowhere to put a dead letter. Set deadLetterTopic.*${OPT_OUT}`],
      [pushed({}), `Write strictOrder: true on the row.*pulumi up.*${OPT_OUT}`],
      [pushed({ deliveryLimit: 5 }), "forwards an event after 5 pushes"],
      [pushed({ deliveryLimit: 99, strictOrder: true }), "after 99 pushes"],
      [relaying({ strictOrder: undefined }), `a relay has no store.*Use consume. ${OPT_OUT}`],
    ]));

  it("an option that it does not know, and suggests the nearest", () =>
    refuses([
      [consuming({ concurency: 3 }), "concurency: not a known option; did you mean concurrency\\?"],
      [consuming({ handlerTimeout: 3 }), "did you mean handlerTimeoutMs\\?"],
      [consuming({ rateLimt: 10 }), "rateLimt: not a known option; did you mean rateLimit"],
      [consuming({ retry: { minBackoff: 1 } }), "retry.minBackoff: .* did you mean retry.minBackoffMs"],
      [consuming({ outage: { max: 1 } }), "did you mean outage.maxMs"],
      [pushed({ maxMessages: 1 }), "maxMessages: not a known option; remove it, or use one of"],
      [pushed({ verify: { ...PUSHER, certUrl: "x" } }), "did you mean verify.certsUrl"],
      [relaying({ handler() {} }), "handler: not a known option"],
      [() => new OrderedPublisher(rig.pubsub, "t", { maxPending: 1 } as any), "maxPending: not a known"],
      [() => new PostgresStore(pool, { tabel: "t" } as any), "did you mean table"],
      [() => new FirestoreStore({} as any, { table: "t" } as any), "table: not a known"],
      [() => new MemoryStore({ retention: 1 } as any), "did you mean retentionMs"],
      [() => new PostgresOutbox(pool, { schema: "t" } as any), "schema: not a known"],
      [() => new PostgresOutbox(pool).forward(rig.pubsub, { poll: 1 } as any), "did you mean pollMs"],
    ]));

  it("an option that it cannot honour, by name", () =>
    refuses([
      [consuming({ subscription: undefined }), "subscription: got undefined"],
      [consuming({ handler: undefined }), "handler: got undefined, use a function"],
      [consuming({ store: pool, strictOrder: false }), "not a Store; for a pool, use new PostgresStore"],
      [consuming({ strictOrder: "false" }), 'strictOrder: got "false", use true or false'],
      [consuming({ concurrency: 0 }), "concurrency: got 0, use a whole number of 1 or more"],
      [consuming({ maxLeaseMs: Infinity }), "maxLeaseMs: got Infinity"],
      [consuming({ maxLeaseMs: 1000, handlerTimeoutMs: 2000 }), "handlerTimeoutMs: got 2000, use at most maxLeaseMs"],
      [consuming({ retry: { minBackoffMs: 9, maxBackoffMs: 8 } }), "retry.maxBackoffMs: got 8"],
      [
        consuming({ retry: { minBackoffMs: 3_600_000 } }),
        "retry.minBackoffMs: got 3600000, use a whole number from 0 to 600000",
      ],
      [consuming({ outage: { maxMs: -1 } }), "outage.maxMs: got -1"],
      [consuming({ parse: {} }), "parse: got object, use a function"],
      [consuming({ logger: { log() {} } }), "logger: .* use one with info, warn and error, or false"],
      [consuming({ rateLimit: 10 }), "rateLimit: got 10, use { perSecond }"],
      [() => new RetryAfter(NaN), "RetryAfter: got NaN"],
      [consuming({ speed: 0 }), "speed: got 0"],
      [pushed({ verify: undefined }), "verify: got undefined, use { serviceAccount, audience }, or false"],
      [pushed({ verify: true }), "verify: got true"],
      [pushed({ verify: { serviceAccount: "pusher", audience: "a" } }), 'verify.serviceAccount: got "pusher"'],
      [pushed({ verify: { serviceAccount: "a@b.c" } }), "verify.audience: got undefined"],
      [pushed({ strictOrder: false, deliveryLimit: 5, retry: { maxAttempts: 6 } }), "Google stops pushing sooner"],
      [relaying({ batchSize: 1001 }), "batchSize: got 1001, use a whole number from 1 to 1000"],
      [relaying({ ackDeadlineSeconds: 9 }), "ackDeadlineSeconds: got 9"],
      [() => new OrderedPublisher(rig.pubsub, ""), 'topic: got ""'],
    ]));

  it("an event with a field that it does not know, or with half a character", async () => {
    const { publisher } = await rig.queue();
    const half = "😀".slice(0, 1);
    const publish = (fields: object) => publisher.publish({ eventId: "e", json: 1, ...fields });
    await assert.rejects(publish({ delayMs: 5 }), /delayMs: not a known option/);
    const halves = [{ key: half }, { eventId: half }, { attributes: { a: half } }, { attributes: { [half]: "" } }];
    for (const fields of [...halves, { json: undefined, data: half }])
      await assert.rejects(publish(fields), /holds half of an emoji/);
    await publish({ key: "😀", eventId: "😀", json: half });
  });

  it("a project that is named by its number, unless identity says that this is meant", async () => {
    const queue = await rig.queue();
    const [numbered, store] = ["projects/123456/subscriptions/s", { once: async () => true }];
    const [error] = await once(queue.consume({ subscription: numbered, store, handler() {} }), "error");
    assert.match(error.message, /names its project by number.*Use the project's ID.*set identity to "projects\/123456/);
    await queue.publish(["a:1"]);
    await once(queue.consume({ identity: numbered, store, handler() {} }), "handled");
  });

  it("a dead-letter topic that does not exist, before any poison", async () => {
    const queue = await rig.queue();
    const missing = { deadLetterTopic: "missing", handler() {} };
    const [error] = await once(queue.consume({ ...missing, store: safe.store, strictOrder: undefined }), "error");
    assert.match(error.message, /deadLetterTopic missing does not exist/);
    queue.warnings.length = 0;
    queue.consume(missing);
    await until(() => queue.warnings.some((text) => text.startsWith("deadLetterTopic missing does not exist")));
  });
});
