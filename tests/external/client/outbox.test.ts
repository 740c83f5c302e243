import { PubSub } from "@google-cloud/pubsub";
import assert from "node:assert/strict";
import { EventEmitter, once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { Pool, type PoolClient } from "pg";
import { PostgresOutbox, type OutgoingEvent } from "../../../client";
import { startSandbox } from "../../../sandbox";
import { startNetwork } from "../../client/network";
import { gate, idsOf, ofKey, PROJECT, range, Rig, until } from "../../client/rig";
import { recordSpans } from "../../client/spans";
import { examples, runExample } from "../../support/manual";
import { Database } from "./database";

const event = (eventId: string): OutgoingEvent => ({ eventId, key: /^(.*):/.exec(eventId)?.[1], json: 1 });

describe("PostgresOutbox", () => {
  const rig = new Rig(startSandbox);
  const db = new Database();
  afterEach(() => rig.server.faults.clear());

  async function begin() {
    const client = await db.pool.connect();
    await client.query("BEGIN");
    return { client, end: (how = "COMMIT") => client.query(how).finally(() => client.release()) };
  }

  async function service(topicId?: string) {
    const queue = await rig.queue({ topicId });
    const table = `outbox "${queue.subscriptionId}"`;
    const outbox = new PostgresOutbox(db.pool, { table });
    await Promise.all(range(3).map(() => outbox.createTable()));
    const add = (client: PoolClient, each: string | OutgoingEvent, topic = queue.topic) =>
      outbox.add(client, topic, typeof each === "string" ? event(each) : each);
    const commit = async (events: (string | OutgoingEvent)[], topic?: string) => {
      const { client, end } = await begin();
      for (const each of events) await add(client, each, topic);
      await end();
    };
    const forward = (options = {}, pubsub = rig.pubsub, from = outbox) => {
      const forwarder = from
        .forward(pubsub, { logger: false, ...options })
        .on("warning", ({ message }) => queue.warnings.push(message));
      rig.defer(() => forwarder.stop({ timeoutMs: 0 }));
      return forwarder;
    };
    const take = (count: number) => rig.take(queue.subscription, count);
    const drained = () => until(async () => (await outbox.stats()).depth === 0);
    return { ...queue, table, sql: `"${table.replaceAll('"', '""')}"`, outbox, add, commit, forward, take, drained };
  }

  it("publishes what commits, whole, and nothing that rolls back", async () => {
    const row = await service();
    const undone = await begin();
    await row.add(undone.client, "undone:1");
    await undone.end("ROLLBACK");
    const [data, attributes] = [Buffer.alloc(9_900_000, "\0\xff1", "latin1"), { "a.b": "\0注", empty: "" }];
    await row.commit([{ eventId: "large", key: "\0'é", data, attributes }, "keyless", "a:1"]);
    await sleep(20);
    const { depth, oldestAgeMs } = await row.outbox.stats();
    assert.ok(depth === 3 && oldestAgeMs >= 20);

    const forwarder = row.forward();
    const messages = await row.take(3);
    const large = messages.find(({ orderingKey }) => orderingKey === "\0'é")!;
    const { eventSeq, ...rest } = large.attributes;
    assert.deepEqual(
      [idsOf(messages).sort(), rest],
      [["a:1", "keyless", "large"], { ...attributes, eventId: "large" }],
    );
    assert.ok(large.data.equals(data) && /^\d{16}$/.test(eventSeq!));
    await row.drained();
    assert.deepEqual(await forwarder.stats(), { depth: 0, oldestAgeMs: 0, stuck: 0, published: 3, failed: 0 });
  });

  it("keeps a key in commit order when transactions overlap, and holds up no other key", async () => {
    const row = await service("overlap");
    row.forward();
    const [first, second] = [await begin(), await begin()];
    await row.add(first.client, "a:1");
    // The topic's short name is the same key as its full one.
    const rival = row.add(second.client, "a:3", "overlap").then(() => second.end());
    await until(async () => (await db.pool.query("SELECT FROM pg_locks WHERE NOT granted")).rowCount);
    await row.commit(["b:1"]);
    assert.deepEqual(idsOf(await row.take(1)), ["b:1"]);
    await row.add(first.client, "a:2");
    await Promise.all([first.end(), rival]);
    const messages = await row.take(3);
    const numbers = messages.map(({ attributes }) => attributes.eventSeq!);
    assert.deepEqual([idsOf(messages), new Set(numbers).size], [["a:1", "a:2", "a:3"], 3]);
    assert.deepEqual(numbers, numbers.toSorted());
  });

  it("checks an event at add, and leaves the transaction usable", async () => {
    const row = await service();
    const { client, end } = await begin();
    await assert.rejects(row.add(client, { json: 1 } as any), /eventId is required/);
    await assert.rejects(row.add(client, { eventId: "e", data: Buffer.alloc(10_000_000) }), /breaks a limit/);
    await assert.rejects(row.add(client, "a:1", "no spaces"), /topic: got "no spaces"/);
    await assert.rejects(row.add(db.pool as any, "a:1"), /use the client on which you ran BEGIN/);
    await row.add(client, "a:1");
    await end();
    assert.equal((await row.outbox.stats()).depth, 1);
    assert.throws(() => row.forward({ pollMs: 0 }), /pollMs: got 0/);
  });

  it("shares a backlog of deep keys, single keys and no keys among replicas, each key in order", async () => {
    const row = await service();
    const ids = range(4500).map((n) => [`deep:${n}`, `k${n}:1`, `keyless${n}`][n % 3]!);
    await row.commit(ids);
    const forwarders = range(3).map(() => row.forward({ leaseMs: 60_000 }));
    await row.drained();
    const arrived = idsOf(await row.take(ids.length));
    assert.deepEqual([ofKey(arrived, "deep"), new Set(arrived).size], [ofKey(ids, "deep"), ids.length]);
    const counts = await Promise.all(forwarders.map(async (each) => (await each.stats()).published));
    assert.equal(counts[0]! + counts[1]! + counts[2]!, ids.length);
  });

  it("holds up only the key of an event that Google refuses, visibly, until it is discarded", async () => {
    const row = await service();
    await rig.pubsub.createSchema("numbers", "AVRO", '"int"');
    const schemaSettings = { schema: `projects/${PROJECT}/schemas/numbers`, encoding: "JSON" as const };
    await rig.pubsub.topic(row.topic).setMetadata({ schemaSettings });
    const misfit = (eventId: string) => ({ ...event(eventId), json: "text" });
    await row.commit(["a:1", misfit("a:2"), "a:3", "a:4", "b:1", misfit("keyless1"), "keyless2"]);
    const forwarder = row.forward({ maxBackoffMs: 50 });
    assert.deepEqual(idsOf(await row.take(3)).sort(), ["a:1", "b:1", "keyless2"]);
    await until(async () => (await row.outbox.stuckEvents()).filter(({ failures }) => failures > 1).length === 2);
    const [stuck] = await row.outbox.stuckEvents(1);
    assert.deepEqual([stuck!.eventId, stuck!.key, stuck!.waiting, stuck!.topic], ["a:2", "a", 2, row.topic]);
    assert.match(stuck!.error, /INVALID_ARGUMENT/);
    assert.match(row.warnings.join(), /is stuck in the outbox; see stuckEvents\(\)/);
    const { depth, stuck: count } = await forwarder.stats();
    assert.deepEqual([depth, count, row.warnings.length], [4, 2, 1]);

    for (const other of [String(BigInt(stuck!.eventSeq) + 1n), "a:2"]) {
      await assert.rejects(row.outbox.discard(other), /use that of an event in stuckEvents/);
    }
    assert.equal(String((await row.outbox.discard(stuck!.eventSeq)).data), '"text"');
    assert.deepEqual(idsOf(await row.take(2)), ["a:3", "a:4"]);
  });

  it("sends a stuck event by itself once its topic exists", async () => {
    const row = await service();
    await row.commit(["a:1", "a:2"], "late");
    const [failed, error] = await once(row.forward({ maxBackoffMs: 50 }), "failed");
    assert.match(`${failed.eventId} ${error.message}`, /^a:1 Could not publish to late .* the stack is deployed/);
    await rig.pubsub.createTopic("late");
    await row.drained();
  });

  it("takes over from a forwarder that hangs, whose late publish only repeats events", async () => {
    const row = await service();
    await row.commit(["a:1", "a:2"]);
    const [reached, thawed] = [gate(), gate()];
    const withdraw = rig.server.faults.onCall(({ name }) => name === "Publish" && (reached.open(), thawed.opened));
    const frozen = row.forward({ leaseMs: 200 });
    await reached.opened;
    withdraw();
    await row.commit(["a:3"]);
    row.forward();
    await row.drained();
    thawed.open();
    await frozen.stop();
    assert.deepEqual(idsOf(await row.take(5)), ["a:1", "a:2", "a:3", "a:1", "a:2"]);
  });

  it("outlasts the loss of the database and of Pub/Sub, and names a missing table", async () => {
    const row = await service();
    const [toDatabase, toPubSub] = [await startNetwork(db.server.host), await startNetwork(rig.server.host)];
    const far = new Pool({ connectionString: db.server.url.replace(db.server.host, toDatabase.host) }).on(
      "error",
      () => {},
    );
    const pubsub = new PubSub({ projectId: PROJECT, apiEndpoint: toPubSub.host });
    rig.defer(() => Promise.all([far.end(), pubsub.close()]).finally(() => [toDatabase.close(), toPubSub.close()]));
    toPubSub.refuse();
    await row.commit(["a:1", "a:2"]);
    row.forward({}, pubsub, new PostgresOutbox(far, { table: row.table }));
    await until(async () => (await db.pool.query(`SELECT FROM ${row.sql} WHERE due_at > now()`)).rowCount);
    toDatabase.refuse();
    await until(() => /Could not forward the outbox. Could not use PostgreSQL/.test(row.warnings.join()));
    toPubSub.restore();
    toDatabase.restore();
    await row.drained();
    assert.deepEqual([...new Set(idsOf(await row.take(2)))], ["a:1", "a:2"]);
    await assert.rejects(new PostgresOutbox(db.pool, { table: "none" }).stats(), /Call createTable\(\)/);
  });

  it("on stop removes what it has sent, and takes no more", async () => {
    const row = await service();
    await row.commit(["a:1"]);
    const [reached, thawed] = [gate(), gate()];
    rig.server.faults.onCall(({ name }) => name === "Publish" && (reached.open(), thawed.opened));
    const forwarder = row.forward();
    await reached.opened;
    const stopped = forwarder.stop();
    await row.commit(["b:1"]);
    thawed.open();
    await stopped;
    const { depth, published } = await forwarder.stats();
    assert.deepEqual([depth, published], [1, 1]);
  });

  it("stores the documented layout, and leaves a newer format and its key alone", async () => {
    const row = await service("layout");
    await row.commit(["a:1", "a:2", "a:3"]);
    const columns = "lane::text, format, topic, envelope, data";
    assert.deepEqual((await db.pool.query(`SELECT ${columns} FROM ${row.sql} ORDER BY seq`)).rows[0], {
      lane: "842965137607314257",
      format: 1,
      topic: row.topic,
      envelope: '{"orderingKey":"a","attributes":{"eventId":"a:1"}}',
      data: Buffer.from("1"),
    });
    await db.pool.query(`UPDATE ${row.sql} SET format = 2, envelope = 'anything' WHERE envelope LIKE '%a:2%'`);
    const [, error] = await once(row.forward(), "failed");
    assert.match(error.message, /format 2, which needs a newer release/);
    assert.deepEqual([idsOf(await row.take(1)), (await row.outbox.stats()).depth], [["a:1"], 2]);
  });

  it("carries the trace from add to the handler", async () => {
    const spans = recordSpans(rig);
    const row = await service("traced");
    row.forward();
    row.consume({ handler() {} });
    await spans.inSpan("checkout", () => row.commit(["a:1"]));
    const created = ["checkout", "create traced"];
    assert.deepEqual(await spans.pathTo("send traced"), [...created, "send traced"]);
    assert.deepEqual(await spans.pathTo("process traced-processor"), [...created, "process traced-processor"]);
  });

  it("works as the manual shows", async () => {
    const queue = await rig.queue({ topicId: "orders" });
    await db.pool.query("CREATE TABLE orders (id text, cents int)");
    const source = examples("outbox").join("\n");
    const forwarder = await runExample(
      source,
      { pool: db.pool, pubsub: rig.pubsub, process: new EventEmitter() },
      "forwarder",
    );
    assert.deepEqual(idsOf(await rig.take(queue.subscription, 1).finally(() => forwarder.stop())), [
      "order-123:placed",
    ]);
  });
});
