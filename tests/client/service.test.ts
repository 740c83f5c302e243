import { metrics } from "@opentelemetry/api";
import { MeterProvider, MetricReader } from "@opentelemetry/sdk-metrics";
import assert from "node:assert/strict";
import { once } from "node:events";
import { OrderedPublisher, OutageError, PermanentError, RetryAfter } from "../../client";
import { ownAttributes, SPLIT_PARTS } from "../../client/attributes";
import { avroType, decoderOf } from "../../client/schemas";
import { waitingIn } from "../../client/stores/keys";
import { testEvent } from "../../client/testing";
import { publishBatch } from "../../client/transport/publish";
import { Puller } from "../../client/transport/puller";
import { startSandbox } from "../../sandbox";
import { PROJECT, range, Rig, until } from "./rig";

describe("the client in a service", () => {
  const rig = new Rig(startSandbox);
  afterEach(() => rig.server.faults.clear());

  describe("health", () => {
    it("goes from starting to ok, to paused in an outage, and to stopped", async () => {
      const queue = await rig.queue();
      let isDown = true;
      const act = () => isDown && Promise.reject(new OutageError("The bank is down"));
      const [other, pushed] = [await rig.queue(), await rig.queue()];
      const listener = pushed.pushHandler({ handler: act });
      const all = [queue.consume({ handler: act }), other.relay({ sink: act }), listener];
      const each = (status: string) => until(() => all.every((it) => it.health().status === status));
      assert.deepEqual(
        all.map((it) => it.health()),
        Array(3).fill({ status: "starting" }),
      );
      await each("ok");
      await pushed.pushTo(await rig.serve(listener));
      await Promise.all([queue, other, pushed].map((it) => it.publish(["a:1"])));
      await each("paused");
      assert.deepEqual(
        all.map((it) => it.health().reason),
        Array(3).fill("The bank is down"),
      );
      isDown = false;
      await each("ok");
      await Promise.all(all.map((it) => it.stop()));
      await each("stopped");
    });

    it("is paused while Pub/Sub fails, and failed once the subscription is gone", async () => {
      const queue = await rig.queue();
      const mend = rig.server.faults.fail({ call: "Pull", times: Infinity });
      const consumer = queue.consume({ handler() {} });
      await until(() => consumer.health().status === "paused");
      mend();
      const failed = once(consumer, "error");
      await rig.pubsub.subscription(queue.subscription).delete();
      await failed;
      assert.match(
        `${consumer.health().status}: ${consumer.health().reason}`,
        /^failed: Could not receive from .*NOT_FOUND/,
      );
    });
  });

  it("measures what is sent, delivered, attempted and held, by OpenTelemetry's names", async () => {
    const reader = new (class extends MetricReader {
      protected async onShutdown() {}
      protected async onForceFlush() {}
    })();
    metrics.setGlobalMeterProvider(new MeterProvider({ readers: [reader] }));
    rig.defer(() => metrics.disable());
    const queue = await rig.queue({ topicId: "measured" });
    await queue.publish(["a:1", "a:1", "bad:1"]);
    const consumer = queue.consume({ handler: ({ key }) => key === "bad" && Promise.reject(new PermanentError("no")) });
    await until(
      () => consumer.stats().duplicates === 1 && consumer.stats().deadLettered === 1 && consumer.stats().held === 0,
    );
    const points = (await reader.collect()).resourceMetrics.scopeMetrics[0].metrics.flatMap(
      ({ descriptor, dataPoints }) =>
        (dataPoints as any[]).map(({ attributes, value }) => {
          const destination =
            attributes["messaging.destination.name"] ?? attributes["messaging.destination.subscription.name"];
          const detail = attributes["reliable_pubsub.outcome"] ?? attributes["error.type"] ?? "-";
          return `${descriptor.name} ${destination} ${detail} ${value.count ?? value}`;
        }),
    );
    assert.deepEqual(points.sort(), [
      "messaging.client.consumed.messages measured-processor - 3",
      "messaging.client.operation.duration measured - 2",
      "messaging.client.sent.messages measured - 3",
      "messaging.process.duration measured-processor - 2",
      "messaging.process.duration measured-processor PermanentError 1",
      "reliable_pubsub.events measured-processor deadLettered 1",
      "reliable_pubsub.events measured-processor duplicate 1",
      "reliable_pubsub.events measured-processor failed 1",
      "reliable_pubsub.events measured-processor handled 1",
      "reliable_pubsub.held measured-processor - 0",
      "reliable_pubsub.paused measured-processor - 0",
    ]);
  });

  it("counts a delay that is overdue as a blocked key", () => {
    const key = { key: "a", eventId: "e", since: new Date(0), waiting: 2, released: true };
    const delayed = (minutes: number) => ({ ...key, delayedUntil: new Date(Date.now() + minutes * 60_000) });
    assert.deepEqual(waitingIn([key, { ...key, released: false }, delayed(60), delayed(-1), delayed(-6)]), {
      blockedKeys: 2,
      savedEvents: 10,
    });
  });

  it("takes RetryAfter for an ordinary failure on a store that cannot save, with a warning", async () => {
    const queue = await rig.queue();
    await queue.publish(["a:1"]);
    const [event] = await once(
      queue.consume({ handler: ({ attempt }) => attempt === 1 && Promise.reject(new RetryAfter(3_600_000)) }),
      "handled",
    );
    assert.equal(event.attempt, 2);
    assert.match(queue.warnings.join(), /ordinary failure, because the store cannot save events/);
  });

  it("opens no transaction before its turn under rateLimit, and takes no more than it can finish", async () => {
    const queue = await rig.queue();
    await queue.publish(range(200).map((n) => `k${n}:1`));
    const [openedAt, held] = [[] as number[], [] as number[]];
    const store = { once: async () => (held.push(consumer.stats().held), openedAt.push(performance.now()) > 0) };
    const start = performance.now();
    const consumer = queue.consume({ store, rateLimit: { perSecond: 50 }, finishWithinMs: 400, handler() {} });
    await until(() => openedAt.length >= 40);
    assert.ok(
      openedAt.every((time, n) => time >= start + n * 20 - 2),
      "one started early",
    );
    assert.ok(Math.max(...held) <= 20, held.join());
  });

  describe("eventId", () => {
    const eventId = (message: any) => message.json().id;
    const send = (topic: string, body: object, attributes = {}) =>
      publishBatch(rig.pubsub, topic, [{ data: Buffer.from(JSON.stringify(body)), attributes, orderingKey: "a" }]);

    it("handles once what another publisher sends twice, and keeps that ID through a repair and a split", async () => {
      const queue = await rig.queue();
      for (const id of ["paid", "paid", "bad"]) await send(queue.topic, { id }, { eventId: "something else" });
      const done: string[] = [];
      queue.consume({
        eventId,
        handler: (event) =>
          event.json<any>().id === "bad" && event.eventId === "bad"
            ? Promise.reject(new PermanentError("no"))
            : done.push(event.eventId),
      });
      const [{ attributes }] = await rig.take(queue.drain, 1);
      assert.equal(attributes.eventId, "bad");
      await send(queue.topic, { id: "repaired" }, ownAttributes(attributes));
      for (const part of [1, 2])
        await send(
          queue.topic,
          { id: "bad" },
          { ...ownAttributes(attributes), eventId: `bad#${part}`, [SPLIT_PARTS]: "2" },
        );
      await until(() => done.length === 4);
      assert.deepEqual(done, ["paid", "bad", "bad#1", "bad#2"]);
    });

    it("knows the replay of what Google forwarded by its body, and dead-letters what has no ID", async () => {
      const queue = await rig.queue({ maxAttempts: 5 });
      await send(queue.topic, { id: "paid" });
      const puller = new Puller(rig.pubsub, queue.subscription);
      for (const _ of range(5))
        await until(async () => (await puller.pull(1)).map((message) => puller.release([message])).length);
      await puller.close();
      const [forwarded] = await rig.take(queue.drain, 1);
      await send(queue.topic, { id: "paid" });
      // A replay gives Google's dead letter its own message ID for an eventId.
      await send(queue.topic, { id: "paid" }, { ...ownAttributes(forwarded.attributes), eventId: forwarded.id });
      await send(queue.topic, { id: 7 });
      const consumer = queue.consume({ eventId, handler() {} });
      const [letter] = await rig.take(queue.drain, 1);
      assert.match(letter.attributes.deadLetterReason!, /The eventId option gave no ID. It must return a string/);
      assert.deepEqual([consumer.stats().handled, consumer.stats().duplicates], [1, 1]);
    });
  });

  describe("a body", () => {
    it("in binary Avro is read by the revision that wrote it, and waits for the role to read that", async () => {
      const record = (...names: string[]) =>
        JSON.stringify({
          type: "record",
          name: "Paid",
          fields: names.map((name) => ({ name, type: "int", default: 0 })),
        });
      const [old, current] = [record("cents", "fee"), record("tip", "cents")];
      await rig.pubsub.createSchema("paid", "AVRO", old);
      const schemaSettings = { schema: `projects/${PROJECT}/schemas/paid`, encoding: "BINARY" as const };
      const queue = await rig.queue();
      await rig.pubsub.topic(queue.topic).setMetadata({ schemaSettings });
      await new OrderedPublisher(rig.pubsub, queue.topic).publish({
        eventId: "e",
        data: avroType(old).toBuffer({ cents: 45, fee: 2 }),
      });
      const schema = { type: "avro", encoding: "binary", definition: current } as const;

      rig.server.faults.fail({ call: "GetSchema" }, { code: "PERMISSION_DENIED" });
      const denied = queue.consume({ schema, handler: ({ body }) => body });
      assert.match(String(await once(denied, "paused")), /needs roles\/pubsub.viewer on the schema/);
      await denied.stop();
      rig.server.faults.fail({ call: "GetSchema" }, { code: "NOT_FOUND" });
      const orphaned = queue.consume({ schema, handler: ({ body }) => body });
      assert.match(String((await once(orphaned, "deadLettered"))[1]), /Could not decode with .*paid@/);
      await orphaned.stop();
      queue.replayAll();
      const [{ body }] = await once(queue.consume({ schema, handler: (event) => event.body }), "handled");
      assert.deepEqual({ ...body }, { tip: 0, cents: 45 });
    });

    it("in protobuf's JSON may name its fields either way", () => {
      const definition =
        'syntax = "proto3"; message M { message L { string sku_code = 1; } int64 total_cents = 1; repeated L all_lines = 2; }';
      const { fromJson } = decoderOf({ type: "protobuf", encoding: "json", definition });
      const expected = { totalCents: "5", allLines: [{ skuCode: "a" }] };
      assert.deepEqual(fromJson('{"total_cents":5,"all_lines":[{"sku_code":"a"}],"added_later":1}'), expected);
      assert.deepEqual(fromJson('{"totalCents":"5","allLines":[{"skuCode":"a"}]}'), expected);
    });

    it("in protobuf is refused where it would come out as another value", () => {
      const definition = `syntax = "proto3";
        message M { enum E { A = 0; } E e = 1; int64 n = 2; map<int64, M> by_id = 3; map<bool, int32> by_flag = 4; }`;
      const decoder = decoderOf({ type: "protobuf", encoding: "json", definition });
      for (const json of ['{"e":"ADDED_LATER"}', '{"n":9007199254740993}', "[]"])
        assert.throws(() => decoder.fromJson(json));
      const inner = { e: "A", n: "0", byId: {}, byFlag: {} };
      const expected = { e: "A", n: "1000", byId: { "-5": inner }, byFlag: { false: 1 } };
      assert.deepEqual(decoder.fromJson('{"n":"1e3","byId":{"-5":{}},"byFlag":{"false":1}}'), expected);
      assert.deepEqual(
        decoder.fromBinary(Buffer.from("10e8071a0d08fbffffffffffffffff011200220408001001", "hex")),
        expected,
      );
    });

    it("in Avro keeps a default of null that is not its union's first branch", () => {
      const definition = JSON.stringify({
        type: "record",
        name: "R",
        fields: [{ name: "note", type: ["string", "null"], default: null }],
      });
      const decoder = decoderOf({ type: "avro", encoding: "json", definition });
      const bodies = [
        decoder.fromJson("{}"),
        decoder.fromBinary(Buffer.from([0, 2, 97])),
        decoder.fromBinary(Buffer.from([2])),
      ];
      assert.deepEqual(
        bodies.map((body: any) => body.note),
        [null, "a", null],
      );
    });

    it("that does not fit is dead-lettered without being quoted, and only if the handler reads it", async () => {
      const queue = await rig.queue();
      await queue.publish(["bytes:secret", "body:secret"]);
      const schema = { type: "avro", encoding: "json", definition: '"int"' } as const;
      const consumer = queue.consume({ schema, handler: (event) => (event.key === "body" ? event.body : event.data) });
      const [{ attributes }] = await rig.take(queue.drain, 1);
      assert.equal(
        attributes.deadLetterReason,
        "PermanentError: Could not decode the body: it does not fit the topic's schema",
      );
      await until(() => consumer.stats().handled === 1);
    });
  });

  it("has testEvent, for a unit test of a handler", () => {
    const event = testEvent({ key: "a", eventId: "a:paid", body: { cents: 45 }, attempt: 2 });
    assert.deepEqual(
      [event.key, event.eventId, event.body, event.json(), event.attempt],
      ["a", "a:paid", { cents: 45 }, { cents: 45 }, 2],
    );
    assert.throws(() => testEvent({ data: "not JSON" }).body, PermanentError);
    assert.throws(() => testEvent({ ky: "a" } as any), /did you mean key/);
  });
});
