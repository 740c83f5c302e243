import assert from "node:assert/strict";
import { Puller } from "../../../client/transport/puller";
import { drill } from "../../../operations/dlq/commands/drill";
import { DRILL_ATTRIBUTE, DRILL_BODY } from "../../../operations/dlq/letter";
import { replay } from "../../../operations/dlq/commands/replay";
import { FanoutError } from "../../../operations/dlq/problems";
import { restore } from "../../../operations/dlq/commands/restore";
import { BUCKET, counts, events, loseAges, PROJECT, seeds, World } from "./world";

describe("drill", () => {
  const world = World.perTest();
  const failing = () => world.reject("billing");

  /** Each of the drill's pauses is a minute of model time, in which `consumer` has a turn. */
  function practise(consumer: () => unknown, options = {}, connection = world.connection) {
    let now = 0;
    async function sleep() {
      await consumer();
      world.sandbox.skip(60_000);
      now += 60_000;
    }
    return drill(connection, world.on("billing", { clock: { now: () => now, sleep }, ...options })[1]);
  }

  it("follows one message to the drain and the alert, and removes it with a record", async () => {
    await world.alert();
    const { id, passed, message, monitoring, expected } = await practise(failing);
    assert.deepEqual([passed, message, monitoring, expected], [true, "arrived", "shown", { least: 0, most: 50 }]);
    assert.equal(world.sandbox.incidents().length, 1);
    const [record, ...more] = Object.values(await world.objects());
    assert.deepEqual(
      [record.reason, record.message.orderingKey, record.message.attributes[DRILL_ATTRIBUTE]],
      [`drill ${id}`, undefined, id],
    );
    assert.deepEqual([more, await world.onDrain(), await world.take("shipping")], [[], [], []]);
    assert.deepEqual((await restore(...world.on("billing"))).counts, counts({ skipped: 1 }));
  });

  it("finds the alert and the samples of a drain in another project", async () => {
    await world.alert();
    const { passed, monitoring } = await world.fromElsewhere((connection, options) =>
      practise(failing, options, connection),
    );
    assert.deepEqual([passed, monitoring], [true, "shown"]);
  });

  it("does not take a missing age for a message that was accepted", async () => {
    loseAges(world.connection);
    const { passed, message } = await practise(() => {});
    assert.deepEqual([passed, message], [false, "unknown"]);
  });

  it("removes no real dead letter, even one with its attribute, and no other subscription's drill", async () => {
    await world.alert(100);
    const attributes = { [DRILL_ATTRIBUTE]: "copied" };
    await world.seed([
      ...seeds("real"),
      { event: "copy", attributes },
      { event: "theirs", source: "shipping", data: DRILL_BODY, attributes },
    ]);
    const { passed, monitoring, removal } = await practise(failing);
    assert.deepEqual(
      [passed, monitoring, removal!.counts],
      [true, "underThreshold", counts({ quarantined: 1, left: 3 })],
    );
    assert.deepEqual(events(await world.onDrain()).sort(), ["copy", "real", "theirs"]);
    assert.deepEqual((await replay(...world.on("dead-sub"))).counts, counts({ replayed: 2, skipped: 1 }));
  });

  it("fails when no alert watches the drain, or Monitoring has not shown it in time", async () => {
    const unwatched = await practise(failing);
    assert.deepEqual([unwatched.passed, unwatched.monitoring, await world.onDrain()], [false, "noAlert", []]);
    // Its points are now too old to count.
    await world.stop();
    await world.start(3_600_000);
    await world.alert();
    const unseen = await practise(failing);
    assert.deepEqual([unseen.passed, unseen.monitoring], [false, "notShown"]);
  });

  it("fails when the alert notifies nobody, and goes by one that does if there is one", async () => {
    await world.alert(0, { notifies: false });
    const unheard = await practise(failing);
    assert.deepEqual([unheard.passed, unheard.alert!.silence, await world.onDrain()], [false, "notifies nobody", []]);
    await world.alert(100);
    const { passed, alert } = await practise(failing);
    assert.deepEqual([passed, alert], [true, { policy: "DLQ", above: 100, forSeconds: 60 }]);
  });

  it("fails when it removed an earlier drill's message and not its own", async () => {
    await world.alert();
    await world.seed([{ data: DRILL_BODY, attributes: { [DRILL_ATTRIBUTE]: "earlier" } }]);
    let turns = 0;
    const result = await practise(async () => {
      if (turns++ === 0) return failing();
      // Another reader takes the new one.
      const puller = new Puller(world.connection.pubsub, "dead-sub");
      const pulled = await puller.pull(10, { returnImmediately: true });
      await puller.release(pulled.filter(({ attributes }) => attributes[DRILL_ATTRIBUTE] === "earlier"));
    });
    assert.deepEqual(
      [result.monitoring, result.removal!.counts.quarantined, result.removed, result.passed],
      ["shown", 1, false, false],
    );
  });

  it("does not blame the consumer for a message that is hidden on the drain", async () => {
    world.sandbox.faults.shortPull({ resource: "dead-sub", times: Infinity }, 0);
    const { message } = await practise(failing, { waitMs: 0, timeoutMs: 420_000 });
    assert.equal(message, "unknown");
  });

  it("fails when the message is later than its bounds", async () => {
    await world.stop();
    await world.start(120_000);
    await world.alert(100);
    const { passed, message, seconds } = await practise(() => (world.expireLeases(), failing()));
    assert.deepEqual([passed, message, seconds! > 60], [false, "arrived", true]);
  });

  for (const [verdict, consumer] of Object.entries({
    accepted: () => world.take("billing"),
    notRunning: () => {},
    retrying: async () => {
      await world.connection.pubsub.topic("dead").iam.setPolicy({ bindings: [] });
      await world.look("billing");
    },
  }))
    it(`finds the consumer ${verdict}`, async () => {
      const { passed, message, isGuess } = await practise(consumer);
      assert.deepEqual([passed, message, isGuess], [false, verdict, undefined]);
    });

  it("marks a verdict that comes before Monitoring can be sure", async () => {
    const { message, isGuess } = await practise(() => {}, { timeoutMs: 60_000 });
    assert.deepEqual([message, isGuess], ["notRunning", true]);
  });

  it("still removes its message when it is interrupted", async () => {
    await world.alert();
    const interrupt = new AbortController();
    let turns = 0;
    const result = await practise(() => (turns++ ? interrupt.abort() : failing()), { signal: interrupt.signal });
    assert.deepEqual([result.passed, result.stopped, await world.onDrain()], [false, "It was interrupted.", []]);
  });

  it("sends nothing in a dry run, unconfirmed, or where it could do harm", async () => {
    const { pubsub } = world.connection;
    await world.source("pusher", { pushConfig: { pushEndpoint: "https://example.com/in" } });
    await pubsub.createSchema("event", "AVRO", '{"type":"record","name":"E","fields":[]}');
    const schemaSettings = { schema: `projects/${PROJECT}/schemas/event`, encoding: "JSON" } as const;
    const [typed] = await pubsub.createTopic({ name: "typed", schemaSettings });
    await world.source("strict", { topic: typed.name });
    await world.exporter("archive");
    let published = 0;
    world.sandbox.faults.onCall(({ name }) => name === "Publish" && published++);

    const refusals = {
      pusher: /--allow-push/,
      strict: /has a schema/,
      archive: /is an export/,
      "dead-sub": /name the subscription/,
    };
    for (const [name, why] of Object.entries(refusals)) await assert.rejects(practise(failing, { name }), why);
    await assert.rejects(practise(failing, { bucket: `${BUCKET}-2` }), /Could not list/);
    for (const options of [{ name: "pusher", allowPush: true, dryRun: true }, { confirm: async () => false }])
      assert.equal((await practise(failing, options)).message, "notSent");
    await world.subscribe("analytics");
    await assert.rejects(practise(failing), FanoutError);
    assert.equal(published, 0);
  });
});
