import assert from "node:assert/strict";
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { OrderedPublisher, PermanentError } from "../../client";
import { Puller } from "../../client/transport/puller";
import { startSandbox } from "../../sandbox";
import { portableTests } from "./portable";
import { gate, idsOf, policy, PROJECT, range, Rig, until } from "./rig";

const SERVICE = "serviceAccount:orders@demo-client.iam.gserviceaccount.com";
const reject = () => Promise.reject(new PermanentError("no"));

describe("the client on the sandbox", () => {
  const rig = new Rig(startSandbox);
  beforeEach(() => {
    rig.server.faults.clear();
    rig.server.actAs(undefined);
  });

  portableTests(rig);

  describe("roles", () => {
    it("needs only subscriber on its subscription and publisher on the topics", async () => {
      const queue = await rig.queue();
      await rig.pubsub.subscription(queue.subscription).iam.setPolicy(policy("subscriber", SERVICE));
      await rig.pubsub.topic(queue.topic).iam.setPolicy(policy("publisher", SERVICE));
      await rig.pubsub.topic(queue.deadLetterTopic).iam.setPolicy(policy("publisher", SERVICE));
      rig.server.actAs(SERVICE);
      await assert.rejects(rig.pubsub.subscription(queue.subscription).getMetadata(), { code: 7 });

      await queue.publish(["a:bad", "a:good"]);
      const consumer = queue.consume({ handler: ({ eventId }) => eventId === "a:bad" && reject() });
      await once(consumer, "handled");
      await consumer.stop();
      await queue.publish(["b:bad", "b:good"]);
      const relay = queue.relay({ sink: ([first]) => first!.eventId === "b:bad" && reject() });
      await once(relay, "relayed");
      await relay.stop();

      rig.server.actAs(undefined);
      assert.deepEqual(idsOf(await rig.take(queue.drain, 2)).sort(), ["a:bad", "b:bad"]);
      assert.deepEqual(queue.warnings, []);
    });

    it("names the role that is missing", async () => {
      const queue = await rig.queue();
      rig.server.actAs(SERVICE);
      await assert.rejects(queue.publish(["a:1"]), /needs roles\/pubsub.publisher/);
      assert.match(String(await once(queue.consume({ handler() {} }), "error")), /needs roles\/pubsub.subscriber/);
      assert.match(String(await once(queue.relay({ sink() {} }), "error")), /needs roles\/pubsub.subscriber/);
    });
  });

  describe("flow control", () => {
    it("holds 100 messages by default, and no more bytes than it is told", async () => {
      for (const [options, most] of [
        [{}, 100],
        [{ maxBytes: 500 }, 50],
      ] as const) {
        const queue = await rig.queue({ ordered: false });
        await queue.publish(range(600).map(String));
        const held: number[] = [];
        const consumer = queue.consume({ ...options, handler: () => void held.push(consumer.stats().held) });
        await until(() => held.length >= 200);
        await consumer.stop();
        assert.ok(Math.max(...held) <= most && Math.max(...held) > 1, `held ${Math.max(...held)}`);
      }
    });

    it("holds no more of a slow key than it can finish within finishWithinMs", async () => {
      const queue = await rig.queue();
      await queue.publish(range(30).map((n) => `a:${n}`));
      const held: number[] = [];
      const consumer = queue.consume({
        finishWithinMs: 100,
        handler: () => sleep(25, held.push(consumer.stats().held)),
      });
      await until(() => held.length === 30);
      assert.ok(Math.max(...held) <= 4, held.join());
    });

    it("streams once its handlers prove fast, and goes on when streams end or fill up with failing keys", async () => {
      const queue = await rig.queue();
      let streams = 0;
      const clientIds = new Set<string>();
      rig.server.faults.onCall(
        ({ name, request }) => name === "StreamingPull" && (streams++, clientIds.add((request as any).clientId)),
      );
      const consumer = queue.consume({
        retry: { minBackoffMs: 600_000 },
        outage: false,
        handler: ({ key }) => assert.ok(!key!.startsWith("bad")),
      });
      let sent = 0;
      const flow = async () => {
        await queue.publish(range(200).map((n) => `good${n % 10}:${sent++}`));
        await until(() => consumer.stats().handled === sent);
      };
      rig.server.faults.fail({ call: "StreamingPull" });
      await until(() => flow().then(() => streams >= 10));
      await queue.publish(range(3000).map((n) => `bad${n % 20}:${n}`));
      await until(() => consumer.stats().failed === 20);
      await flow();
      assert.deepEqual([consumer.stats().nacked, consumer.stats().duplicates, queue.warnings], [0, 0, []]);
      assert.match([...clientIds].join(), /^[\da-f-]{36}$/, "every stream has the same client ID");
    });

    it("gives the followers of failing keys a limit of their own, and goes on with healthy keys", async () => {
      const queue = await rig.queue();
      await queue.publish(["warm:1"]);
      const options = { maxMessages: 6, retry: { minBackoffMs: 600_000 }, outage: false };
      const handler = ({ key }: any) => assert.ok(!key.startsWith("bad"));
      const consumer = queue.consume({ ...options, maxWaitingMessages: 30, handler });
      const fail = (from: number, keys: number) =>
        queue.publish(range(keys * 20).map((n) => `bad${from + (n % keys)}:${n}`));
      await fail(0, 5);
      await until(() => consumer.stats().failed === 5);
      await queue.publish(range(50).map((n) => `good${n % 5}:${n}`));
      await until(() => consumer.stats().handled === 51);
      assert.ok(consumer.stats().waiting > 6);

      await fail(5, 40);
      await until(() => consumer.stats().waiting >= 36);
      await sleep(300);
      assert.equal(consumer.stats().held, 36);
    });
  });

  describe("faults", () => {
    it("absorbs a publish whose reply was lost, and a lost ack", async () => {
      const queue = await rig.queue();
      rig.server.faults.fail({ call: "Publish" }, { after: true });
      rig.server.faults.duplicate();
      await queue.publish(["a:1", "a:2"]);
      const done: string[] = [];
      const consumer = queue.consume({ handler: ({ eventId }) => done.push(eventId) });
      await until(() => consumer.stats().duplicates >= 3);
      assert.deepEqual(done, ["a:1", "a:2"]);
    });

    it("acks a dead letter only after its publish, and stop waits for both", async () => {
      const queue = await rig.queue();
      await queue.publish(["a:1"]);
      const { open, opened } = gate();
      const calls: string[] = [];
      rig.server.faults.onCall(async ({ name }) => {
        if (name !== "Pull") calls.push(name);
        if (name === "Publish") await opened.then(() => calls.push("published"));
      });
      const consumer = queue.consume({ handler: reject });
      await until(() => calls.includes("Publish") && calls.includes("ModifyAckDeadline"));
      const stopped = consumer.stop();
      open();
      await stopped;
      assert.deepEqual(calls.slice(-2), ["published", "Acknowledge"]);
    });

    it("leaves a message with no room for its attributes to be delivered again", async () => {
      const queue = await rig.queue();
      const attributes = Object.fromEntries(range(98).map((n) => [`a${n}`, "x"]));
      await queue.publisher.publish({ eventId: "full", json: 1, attributes });
      const consumer = queue.consume({ handler: reject });
      await until(() => consumer.stats().nacked >= 2);
      assert.match(queue.warnings[0]!, /no room for the dead-letter attributes/);
    });

    it("keeps order on an exactly-once subscription", async () => {
      const queue = await rig.queue({ exactlyOnce: true });
      const ids = range(250).map((n) => `a:${n}`);
      await queue.publish(ids);
      const done: string[] = [];
      const consumer = queue.consume({ handler: ({ eventId }) => done.push(eventId) });
      await until(() => done.length === ids.length);
      assert.deepEqual([done, consumer.stats().duplicates], [ids, 0]);
    });

    it("acks again after a failure, in order, on an exactly-once subscription", async () => {
      const queue = await rig.queue({ exactlyOnce: true });
      const ids = range(300).map((n) => `a:${n}`);
      await queue.publish(ids);
      rig.server.faults.fail({ call: "Acknowledge", nth: 2, times: 2 }, { code: "INTERNAL" });
      const done: string[] = [];
      const consumer = queue.consume({ ackDeadlineSeconds: 600, handler: ({ eventId }) => done.push(eventId) });
      await until(() => done.length === ids.length);
      assert.deepEqual([done, consumer.stats().duplicates], [ids, 0]);
    });

    it("warns when an exactly-once ack comes too late", async () => {
      const queue = await rig.queue({ exactlyOnce: true });
      await queue.publish(["a:1"]);
      rig.server.faults.onCall(
        ({ name, request }) => name === "Acknowledge" && ((request as any).ackIds[0] = "expired"),
      );
      queue.consume({ handler() {} });
      await until(() => queue.warnings.length > 0);
      assert.match(queue.warnings[0]!, /Could not ack.*leases may have run out/);
    });

    it("rejects only the event that misfits the topic's schema, and its key's later ones", async () => {
      const definition = JSON.stringify({ type: "record", name: "Paid", fields: [{ name: "cents", type: "int" }] });
      await rig.pubsub.createSchema("paid", "AVRO", definition);
      const schemaSettings = { schema: `projects/${PROJECT}/schemas/paid`, encoding: "JSON" as const };
      const [topic] = await rig.pubsub.createTopic({ name: "typed", schemaSettings });
      const publisher = new OrderedPublisher(rig.pubsub, topic.name);
      const outcomes = (key?: string) =>
        Promise.all(
          range(10).map((n) =>
            publisher.publish({ key, eventId: `e${n}`, json: { cents: n === 6 ? "six" : n } }).then(
              () => "ok",
              (error) => error.resendFrom,
            ),
          ),
        );
      assert.equal((await outcomes()).join(" "), "ok ok ok ok ok ok e6 ok ok ok");
      assert.equal((await outcomes("k")).join(" "), "ok ok ok ok ok ok e6 e6 e6 e6");
      await publisher.close();
    });

    it("sends at most 1,000 ack IDs a request", async () => {
      const queue = await rig.queue({ ordered: false });
      await queue.publish(range(1500).map(String));
      const sizes: number[] = [];
      rig.server.faults.onCall(
        ({ name, request }) => name === "Acknowledge" && sizes.push((request as any).ackIds.length),
      );
      const { open, opened } = gate();
      const consumer = queue.consume({ concurrency: 1500, handler: () => opened });
      await until(() => consumer.stats().running === 1500);
      open();
      await until(() => sizes.reduce((sum, size) => sum + size, 0) === 1500);
      assert.ok(Math.max(...sizes) <= 1000, sizes.join());
    });

    it("warns of an ack that failed", async () => {
      const queue = await rig.queue({ ordered: false });
      rig.server.faults.fail({ call: "Acknowledge", times: 2 }, { code: "INTERNAL" });
      await queue.publish(["one"]);
      const consumer = queue.consume({ handler() {} });
      assert.match(String(await once(consumer, "warning")), /Could not ack/);
      await consumer.stop();
      rig.server.faults.fail({ call: "Acknowledge" }, { code: "INTERNAL" });
      await queue.publish(["two"]);
      assert.match(String(await once(queue.relay({ sink() {} }), "warning")), /Could not ack/);
    });

    it("relays through short, empty and failed pulls", async () => {
      const queue = await rig.queue({ ordered: false });
      await queue.publish(range(100).map(String));
      rig.server.faults.shortPull({}, 3);
      rig.server.faults.shortPull({ nth: 2 }, 0);
      rig.server.faults.fail({ call: "Pull", nth: 3 });
      const relay = queue.relay({ pulls: 1, sink() {} });
      await until(() => relay.stats().relayed === 100);
      assert.equal(queue.warnings.length, 1);
    });

    it("stops every loop's pulling, renews leases and acks nothing while the sink fails", async () => {
      const queue = await rig.queue({ ordered: false });
      await queue.publish(range(50).map(String));
      const calls: string[] = [];
      rig.server.faults.onCall(({ name }) => calls.push(name));
      const count = (name: string) => calls.filter((call) => call === name).length;
      let down: string | undefined;
      const relay = queue.relay({
        pulls: 2,
        batchSize: 10,
        async sink([first]) {
          down ??= first!.eventId;
          assert.notEqual(first!.eventId, down);
          await until(() => relay.stats().failed > 0);
        },
      });
      await until(() => count("ModifyAckDeadline") > 0 && count("Acknowledge") > 0);
      assert.deepEqual([count("Pull"), count("Acknowledge"), relay.stats().held], [2, 1, 10]);
      down = "none";
      await until(() => relay.stats().relayed === 50);
    });

    it("gives an empty pull on a timeout, and releases what it holds on close", async () => {
      const queue = await rig.queue({ ordered: false });
      const puller = new Puller(rig.pubsub, queue.subscription);
      assert.deepEqual(await puller.pull(10, { timeoutMs: 50 }), []);
      await queue.publish(["one"]);
      await until(async () => (await puller.pull(10)).length);
      await puller.close();
      assert.deepEqual([puller.held, idsOf(await rig.take(queue.subscription, 1))], [0, ["one"]]);
    });
  });
});
