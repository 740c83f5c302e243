import assert from "node:assert/strict";
import { mock } from "node:test";
import { DEAD_LETTER } from "../../../client/attributes";
import { Puller } from "../../../client/transport/puller";
import { quarantine } from "../../../operations/dlq/commands/quarantine";
import { replay } from "../../../operations/dlq/commands/replay";
import { restore } from "../../../operations/dlq/commands/restore";
import { DRILL_ATTRIBUTE, DRILL_BODY } from "../../../operations/dlq/letter";
import { isDone } from "../../../operations/dlq/outcome";
import { Route } from "../../../operations/dlq/sending/routes";
import { ofKey, range } from "../../client/rig";
import { because, counts, EPOCH, events, reasons, seeds, withTimeToPack, World, type Seed } from "./world";

describe("requests that a replay packs in its quiet period", () => {
  const world = World.perTest();
  let publish;
  beforeEach(() => (publish = mock.method(Route.prototype, "publish")));
  afterEach(() => mock.restoreAll());

  const packedCount = () => publish.mock.calls.filter(({ arguments: [request] }) => !Array.isArray(request)).length;
  const packedReplay = (options = {}, then?: () => Promise<unknown>) =>
    withTimeToPack(() => replay(...world.on("dead-sub", options)), then);

  it("are sent when the wait leaves time for them", async () => {
    await world.seed(seeds("a:1", "a:2", "b:1"));
    assert.deepEqual((await replay(...world.on("billing", { waitMs: 3000 }))).counts, counts({ replayed: 3 }));
    assert.deepEqual([packedCount(), ofKey(events(await world.take("billing")), "a")], [2, ["a:1", "a:2"]]);
  });

  it("give the same messages and the same outcome as any others", async () => {
    const odd = { ["__proto__"]: "kept", city: "東京", template: "{{projectId}}", empty: "" };
    const causes = [because("timed out after 31 ms"), { ...because("no merchant"), [DEAD_LETTER.blocksKey]: "true" }];
    const list: Seed[] = [
      ...range(200).map((n) => ({ event: `k${n % 70}:${n}`, attributes: causes[n % 3 ? 0 : 1] })),
      { event: "s:1", source: "shipping", data: Buffer.from([0, 255, 10]), attributes: odd },
      { key: "anonymous", data: "" },
      { event: "keyless" },
    ];
    const results: unknown[] = [];
    for (const run of [() => replay(...world.on("dead-sub", { waitMs: 0 })), packedReplay]) {
      await world.stop();
      await world.start();
      await world.seed(list);
      const { counts: counted, groups, withoutEventId } = await run();
      const got = [...(await world.take("billing")), ...(await world.take("shipping"))]
        .map(({ data, attributes, orderingKey = "" }) => ({ data, attributes, orderingKey }))
        .sort((a, b) => a.orderingKey.localeCompare(b.orderingKey));
      // Any message of a group may be its example.
      const causesSeen = groups.map((group) => ({ ...group, exampleId: "" }));
      results.push({ counted, causesSeen, withoutEventId, got });
      assert.deepEqual([got.length, withoutEventId, await world.onDrain()], [list.length, 1, []]);
    }
    assert.deepEqual(results[1], results[0]);
    assert.deepEqual([packedCount(), publish.mock.callCount()], [73, 2 * 73]);
  });

  it("are not used for a key whose earlier message comes after they are made", async () => {
    await world.seed(seeds("a:1"));
    const other = new Puller(world.connection.pubsub, "dead-sub");
    const hidden = await other.pull(1, { returnImmediately: true });
    await world.seed([{ event: "a:2", at: 2 }, { event: "b:1" }]);
    const outcome = await packedReplay({}, () => other.release(hidden)).finally(() => other.close());
    assert.deepEqual([outcome.counts, outcome.passes, packedCount()], [counts({ replayed: 3 }), 1, 1]);
    assert.deepEqual(ofKey(events(await world.take("billing")), "a"), ["a:1", "a:2"]);
  });

  it("are not sent after a no, behind a message that stays, or with a drill's message", async () => {
    const drill = { key: "d", data: DRILL_BODY, attributes: { [DRILL_ATTRIBUTE]: "1" } };
    await world.seed([{ event: "a:1", attributes: because("gone") }, ...seeds("a:2", "b:1"), drill]);
    await packedReplay({ confirm: async () => false });
    assert.equal(publish.mock.callCount(), 0);
    const outcome = await packedReplay({ select: { since: new Date(EPOCH + 1) }, keepOrder: true });
    assert.deepEqual(outcome.counts, counts({ replayed: 1, skipped: 2, left: 1 }));
    assert.deepEqual([packedCount(), events(await world.take("billing"))], [1, ["b:1"]]);
  });

  it("are taken apart to find a message that the topic refuses, and its key's later ones stay", async () => {
    await world.seed(seeds("a:1", "a:bad", "a:3", "a:4", "b:1"));
    world.sandbox.faults.onCall(({ name, request }: any) => {
      if (name === "Publish" && events(request.messages).includes("a:bad"))
        world.sandbox.faults.fail({ call: "Publish" }, { code: "INVALID_ARGUMENT" });
    });
    // At this rate a request has two messages, so a:3 and a:4 have one of their own.
    const outcome = await packedReplay({ rate: 20 });
    assert.deepEqual([outcome.counts, packedCount()], [counts({ replayed: 2, failed: 1, skipped: 2 }), 2]);
    assert.deepEqual(events(await world.onDrain()).sort(), ["a:3", "a:4", "a:bad"]);
  });

  it("are acked only if Pub/Sub confirms each of their messages", async () => {
    await world.seed(seeds("a:1", "a:2"));
    publish.mock.mockImplementation(async () => []);
    const outcome = await packedReplay();
    assert.deepEqual([outcome.counts, isDone(outcome), packedCount()], [counts({ failed: 2 }), false, 1]);
    assert.match(reasons(outcome), /did not confirm every message/);
    assert.equal((await world.onDrain()).length, 2);
  });

  it("are not used for a message that has a record in the bucket, so that restore does not send it again", async () => {
    await world.seed(seeds("a:1"));
    const withdraw = world.sandbox.faults.fail(
      { call: "Acknowledge", times: Infinity },
      { code: "FAILED_PRECONDITION" },
    );
    await quarantine(...world.on("billing", { reason: "r" }));
    withdraw();
    await world.seed(seeds("b:1"));
    assert.deepEqual([(await packedReplay()).counts, packedCount()], [counts({ replayed: 2 }), 1]);
    assert.deepEqual((await restore(...world.on("billing"))).counts, counts({ left: 1 }));
  });
});
