import assert from "node:assert/strict";
import { LIMITS } from "../../../client/attributes";
import { replay } from "../../../operations/dlq/commands/replay";
import { FanoutError } from "../../../operations/dlq/problems";
import { UsageError } from "../../../text/errors";
import { LiveProject } from "../../../operations/project";
import { policy, range } from "../../client/rig";
import { counts, events, PROJECT, reasons, seeds, World } from "./world";

describe("where a replay goes", () => {
  const world = World.perTest();

  it("names the siblings that would get it too, in any project, and refuses", async () => {
    await world.subscribe("analytics");
    await world.subscribe("projects/demo-other/subscriptions/mirror");
    await world.subscribe("refunds", { filter: 'attributes.type = "refund"' });
    await world.seed(seeds("e1"));
    const refusal = await replay(...world.on("billing")).catch((error) => error);
    assert.ok(refusal instanceof FanoutError);
    assert.deepEqual(refusal.siblings.toSorted(), ["analytics", "projects/demo-other/subscriptions/mirror"]);
    assert.deepEqual([events(await world.onDrain()), await world.take("billing")], [["e1"], []]);

    await replay(...world.on("billing", { allowFanout: true }));
    assert.deepEqual([events(await world.take("analytics")), await world.take("shipping")], [["e1"], []]);
  });

  it("keeps out siblings that have the filter when the source has none", async () => {
    await world.source("legacy", { filter: "" });
    await world.seed([{ event: "e1", source: "legacy" }]);
    await replay(...world.on("legacy"));
    assert.deepEqual([events(await world.take("legacy")), await world.take("billing")], [["e1"], []]);
  });

  it("refuses when it cannot see a topic's other subscriptions", async () => {
    const [topic] = await world.connection.pubsub.createTopic("projects/demo-other/topics/feed");
    await world.source("reader", { topic: topic.name });
    await world.seed([{ event: "e1", source: "reader" }]);
    world.sandbox.faults.fail({ call: "ListTopicSubscriptions", resource: "feed" }, { code: "PERMISSION_DENIED" });
    await assert.rejects(replay(...world.on("reader")), /any other subscription of .*feed.*roles\/pubsub.viewer/);
  });

  it("keeps what has no way back on the drain, with the reason, until --to gives one", async () => {
    await world.connection.pubsub.createTopic("other");
    await world.subscribe("unrelated", { topic: `projects/${PROJECT}/topics/other` });
    await world.seed([null, "gone", "unrelated"].map((source) => ({ event: `${source}`, source })));
    const outcome = await replay(...world.on("dead-sub"));
    assert.deepEqual(outcome.counts, counts({ failed: 3 }));
    for (const why of [/no source attributes.*--to/, /gone, does not exist/, /unrelated, does not dead-letter/])
      assert.match(reasons(outcome), why);
    await replay(...world.on("dead-sub", { to: "shipping" }));
    assert.equal((await world.take("shipping")).length, 3);
  });

  it("refuses --to for a dead letter that has its own way back", async () => {
    await world.seed(seeds("e1"));
    assert.match(
      reasons(await replay(...world.on("dead-sub", { to: "shipping" }))),
      /belongs to billing.*leave --to out/,
    );
    assert.deepEqual([await world.take("billing"), await world.take("shipping")], [[], []]);
    assert.deepEqual((await replay(...world.on("dead-sub", { to: "billing" }))).counts, counts({ replayed: 1 }));
  });

  it("keeps a message's trace context, and no other attribute of Google's", async () => {
    const trace = {
      googclient_traceparent: "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01",
      googclient_tracestate: "a=1",
    };
    await world.publish("orders", { data: Buffer.from("x"), attributes: { eventId: "e1", ...trace } });
    await world.reject("billing");
    await replay(...world.on("billing"));
    const [{ attributes }] = await world.take("billing");
    assert.deepEqual(
      Object.fromEntries(Object.entries(attributes).filter(([name]) => /^(goog|Cloud)/.test(name))),
      trace,
    );
  });

  it("goes through an allowed region from elsewhere", async () => {
    const limit = (name: string, enforceInTransit: boolean) =>
      world.connection.pubsub
        .topic(name)
        .setMetadata({ messageStoragePolicy: { allowedPersistenceRegions: ["europe-west1"], enforceInTransit } });
    await world.seed(seeds("k:1"));
    await Promise.all([limit("orders", false), limit("dead", true)]);
    world.sandbox.setRegion("us-east1");
    await assert.rejects(world.onDrain(), /FAILED_PRECONDITION/);
    assert.deepEqual((await replay(...world.on("billing"))).counts, counts({ replayed: 1 }));
  });

  describe("through a transform", () => {
    const messageTransforms = [
      { javascriptUdf: { functionName: "f", code: "function f(message) { return message; }" } },
    ];

    it("of the topic is refused, since that would run twice", async () => {
      await world.connection.pubsub.topic("orders").setMetadata({ messageTransforms });
      await world.seed(seeds("e1"));
      assert.match(
        reasons(await replay(...world.on("billing"))),
        /transform of orders has changed it once.*--allow-retransform/,
      );
      assert.deepEqual(await world.take("billing"), []);
      assert.deepEqual(
        (await replay(...world.on("billing", { allowRetransform: true }))).counts,
        counts({ replayed: 1 }),
      );
    });

    it("of the subscription is refused for what the client published, and not for what Google forwarded", async () => {
      await world.source("scaled", { messageTransforms });
      const attributes = { deadLetterMessageId: "7" };
      await world.seed([
        { event: "ours", source: "scaled", attributes },
        { event: "googles", source: "scaled" },
      ]);
      assert.match(reasons(await replay(...world.on("scaled"))), /transform of scaled has changed it once/);
      assert.deepEqual([events(await world.take("scaled")), events(await world.onDrain())], [["googles"], ["ours"]]);
    });
  });

  it("does not publish what the source's own filter would drop, or to a deleted topic", async () => {
    await world.source("picky", { filter: 'attributes.type = "refund"' });
    const [topic] = await world.connection.pubsub.createTopic("doomed");
    await world.source("orphan", { topic: topic.name });
    await topic.delete();
    await world.seed(["picky", "orphan"].map((source) => ({ event: source, source })));
    assert.match(reasons(await replay(...world.on("dead-sub"))), /orphan no longer has a topic\n.*picky would drop it/);
    assert.equal((await world.onDrain()).length, 2);
  });

  it("carries empty bodies and those near 10 MB, and stamps an eventId where there is none", async () => {
    const large = Buffer.alloc(LIMITS.messageBytes - 500, "\xfe", "latin1");
    const [id] = await world.seed([{ data: "" }, { event: "large", data: large }]);
    const outcome = await replay(...world.on("billing"));
    assert.deepEqual([outcome.counts, outcome.withoutEventId], [counts({ replayed: 2 }), 1]);
    const got = new Map((await world.take("billing")).map(({ attributes, data }) => [attributes.eventId, data]));
    assert.ok(got.get(id)!.length === 0 && got.get("large")!.equals(large));
  });

  it("sends a message of 100 attributes if it needs no more, and else keeps it and its key's later ones", async () => {
    const attributes = Object.fromEntries(range(99).map((n) => [`a${n}`, "x"]));
    const full = { data: Buffer.from("x"), attributes: { ...attributes, eventId: "k:1" }, orderingKey: "k" };
    await world.publish("orders", full, { ...full, attributes: { eventId: "k:2" } });
    await world.reject("billing");
    const outcome = await replay(...world.on("billing"));
    assert.deepEqual(outcome.counts, counts({ failed: 1, skipped: 1 }));
    assert.match(reasons(outcome), /number of attributes.*101.*\nan earlier message of its key/);

    await world.connection.pubsub.subscription("shipping").delete();
    await replay(...world.on("billing"));
    assert.deepEqual((await world.take("billing"))[0]!.attributes, full.attributes);
  });

  it("names the role when a pull or a publish is refused", async () => {
    await world.seed(seeds("e1"));
    const member = "user:ana@example.com";
    const path = `v1/projects/${PROJECT}:setIamPolicy`;
    const body = { policy: policy("viewer", member) };
    await world.connection.call({ api: "cloudresourcemanager", path, body, action: "grant", role: "" });
    world.sandbox.actAs(member);
    await assert.rejects(
      replay(...world.on("billing", { withoutLease: true })),
      /pull from .*dead-sub.*roles\/pubsub.subscriber/,
    );
    world.sandbox.actAs(undefined);
    await world.connection.pubsub.subscription("dead-sub").iam.setPolicy(policy("subscriber", member));
    world.sandbox.actAs(member);
    assert.match(
      reasons(await replay(...world.on("billing", { withoutLease: true }))),
      /publish to .*orders.*roles\/pubsub.publisher/,
    );
    assert.deepEqual(events(await world.onDrain()), ["e1"]);
  });

  it("never takes a service's subscription for a drain, and helps with a wrong name", async () => {
    await world.subscribe("analytics");
    await assert.rejects(replay(...world.on("analytics")), /has no dead-letter policy/);
    await assert.rejects(
      replay(...world.on("biling")),
      new UsageError(`there is no subscription biling in ${PROJECT}; did you mean billing?`),
    );
    await assert.rejects(replay(...world.on("billing", { drain: "shipping" })), /shipping is not a subscription of/);
  });

  it("asks which drain when nothing marks one of several", async () => {
    await world.connection.pubsub.subscription("dead-sub").delete();
    await assert.rejects(replay(...world.on("billing")), /has no subscription/);
    for (const name of ["one", "two"]) await world.subscribe(name, { topic: `projects/${PROJECT}/topics/dead` });
    await assert.rejects(replay(...world.on("billing")), /several subscriptions \(one, two\).*--drain/);
  });

  it("lists the project once for all calls that share a live", async () => {
    let listings = 0;
    world.sandbox.faults.onCall(({ name }) => name === "ListSubscriptions" && listings++);
    const live = new LiveProject(world.connection);
    for (const name of ["billing", "shipping"]) await replay(...world.on(name, { live }));
    assert.equal(listings, 1);
  });
});
