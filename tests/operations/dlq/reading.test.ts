import assert from "node:assert/strict";
import fc from "fast-check";
import { DEAD_LETTER } from "../../../client/attributes";
import { peek } from "../../../operations/dlq/commands/peek";
import { Previewer } from "../../../operations/dlq/content/preview";
import { status } from "../../../operations/dlq/commands/status";
import { range } from "../../client/rig";
import { SEEDED } from "../../support/table";
import { EPOCH, loseAges, PROJECT, seeds, World } from "./world";

describe("status", () => {
  const world = World.perTest();

  it("gives depth, age and time to expiry, the most urgent first, and pulls nothing", async () => {
    const [topic] = await world.connection.pubsub.createTopic("also-dead");
    await world.subscribe("brief", { topic: topic.name, messageRetentionDuration: { seconds: 7200 } });
    await world.source("refunds", { deadLetterPolicy: { deadLetterTopic: topic.name } });
    await world.seed(seeds("e1", "e2"));
    await world.publish("also-dead", { data: Buffer.from("x"), attributes: {} });
    world.sandbox.skip(3_600_000);
    world.sandbox.faults.fail({ call: "Pull", times: Infinity }, { code: "PERMISSION_DENIED" });

    const { queues } = await status(world.connection);
    assert.deepEqual(
      queues.map((each) => [each.drain, each.sources, each.depth, each.oldestAgeSeconds! + each.secondsToExpiry!]),
      [
        ["brief", ["refunds"], 1, 7200],
        ["dead-sub", ["billing", "shipping"], 2, 604_800],
      ],
    );
    assert.equal(Math.floor(queues[0]!.oldestAgeSeconds! / 600), 6);
    for (const name of ["billing", "dead-sub", "dead", `projects/${PROJECT}/subscriptions/billing`])
      assert.deepEqual(
        (await status(world.connection, { name })).queues.map(({ drain }) => drain),
        ["dead-sub"],
      );
  });

  it("says how stale a sample is, and never takes no sample for an empty drain", async () => {
    await world.stop();
    await world.start(600_000);
    const [late] = (await status(world.connection)).queues;
    assert.deepEqual([late!.depth, Math.floor(late!.staleSeconds! / 600)], [0, 1]);
    await world.stop();
    await world.start(3_600_000);
    assert.deepEqual((await status(world.connection)).queues, [
      { drain: "dead-sub", sources: ["billing", "shipping"] },
    ]);
  });

  it("gives no time to expiry where Monitoring has a depth and no age", async () => {
    await world.seed(seeds("e1"));
    world.sandbox.skip(6 * 86_400_000);
    loseAges(world.connection);
    const [queue] = (await status(world.connection)).queues;
    assert.deepEqual([queue!.depth, queue!.oldestAgeSeconds, queue!.secondsToExpiry], [1, undefined, undefined]);
  });

  it("names a dead-letter topic whose drain is detached", async () => {
    await world.connection.pubsub.detachSubscription("dead-sub");
    assert.deepEqual((await status(world.connection)).undrained, [`projects/${PROJECT}/topics/dead`]);
  });

  it("names a dead-letter topic that keeps nothing", async () => {
    await world.connection.pubsub.subscription("dead-sub").delete();
    assert.deepEqual(await status(world.connection), { queues: [], undrained: [`projects/${PROJECT}/topics/dead`] });
  });
});

describe("peek", () => {
  const world = World.perTest();

  it("groups by source and reason, flags an early forward, and hands everything back", async () => {
    const once = { [DEAD_LETTER.deliveryCount]: "1" };
    const [id] = await world.seed([
      { event: "k:1", at: 1, attributes: once },
      { event: "e2", at: 0 },
      { event: "e3", attributes: { ...once, [DEAD_LETTER.reason]: "bad JSON" } },
      { event: "e4", source: "shipping" },
      { event: "e5", source: null },
    ]);
    const { groups, complete } = await peek(...world.on("dead-sub"));
    assert.deepEqual(
      groups.map(({ source, reason, messages }) => [
        source,
        reason,
        messages.map((each) => [each.deliveries, each.forwardedBefore]),
      ]),
      [
        [
          "billing",
          "out of delivery attempts",
          [
            [5, undefined],
            [1, 5],
          ],
        ],
        ["billing", "bad JSON", [[1, undefined]]],
        ["shipping", "out of delivery attempts", [[5, undefined]]],
        ["unknown", "unknown", [[undefined, undefined]]],
      ],
    );
    const { id: shown, key, publishedAt, preview, attributes } = groups[0]!.messages[1]!;
    assert.deepEqual(
      [shown, key, +publishedAt, preview, attributes],
      [id, "k", EPOCH + 1, '{"id":"k:1"}', { eventId: "k:1" }],
    );
    assert.deepEqual([complete, (await world.onDrain()).length], [true, 5]);
  });

  it("stops at its limit and says so, but not when that was all", async () => {
    await world.seed(seeds(...range(4).map(String)));
    for (const limit of [3, 4]) {
      const { groups, complete } = await peek(...world.on("billing", { select: { limit } }));
      assert.deepEqual([groups[0]!.messages.length, complete], [limit, limit === 4]);
    }
  });

  it("does not take an empty or failed pull for an empty drain", async () => {
    await world.seed(seeds("e1"));
    world.sandbox.faults.shortPull({ times: 12 }, 0);
    world.sandbox.faults.fail({ call: "Pull", nth: 13 });
    assert.equal((await peek(...world.on("billing", { waitMs: 50 }))).seen, 1);
  });
});

describe("a preview", () => {
  const show = (body: string | Buffer, ...redact: string[]) => new Previewer(redact, 80).body(Buffer.from(body));

  it("shows empty, binary and long bodies", () => {
    assert.deepEqual(
      [show(""), show(Buffer.from([255, 0])), show("\x1b[2J東京"), show("x".repeat(1e7))],
      ["(empty)", "(binary) ff00", "\\u{1b}[2J東京", `${"x".repeat(80)}...`],
    );
  });

  it("never lets a control character through", () => {
    const bodies = fc.oneof(
      fc.uint8Array(),
      fc.string({ unit: "binary" }),
      fc.string({ unit: "binary-ascii" }),
      fc.json({ stringUnit: "binary" }),
    );
    const property = fc.property(
      bodies,
      fc.subarray(["card"]),
      (body, redact) => !/\p{C}/u.test(show(Buffer.from(body), ...redact)),
    );
    fc.assert(property, SEEDED);
  });

  it("hides a field however it is written, and any body that it cannot search", () => {
    const bodies = [
      '{"a":[{"Card" : {"n":"4111"}}]}',
      '{"c\\u0061rd":4111}',
      '{"inner":"{\\"card\\":4111}"}',
      "card=4111",
      '{"card":4111',
    ];
    for (const body of bodies) assert.doesNotMatch(show(body, "a[*].card"), /4111/);
    assert.equal(show('{"card":4111,"n":9007199254740993}', "card"), '{"card":"[redacted]","n":9007199254740993}');
    assert.deepEqual(new Previewer(["card"]).attributes({ CARD: "4111", a: "b" }), { CARD: "[redacted]", a: "b" });
  });
});
