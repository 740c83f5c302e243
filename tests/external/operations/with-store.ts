import assert from "node:assert/strict";
import { consume, OrderedPublisher, PermanentError, RetryAfter, type Consumer } from "../../../client";
import { keyedRecord } from "../../../client/stores/keys";
import { formerlyLabels } from "../../../model/moves";
import { subscriptionPath, topicPath } from "../../../model/paths";
import { replayAddress, withReplayClause } from "../../../model/replay-filter";
import { audit } from "../../../operations/audit";
import { discard } from "../../../operations/dlq/commands/discard";
import { peek } from "../../../operations/dlq/commands/peek";
import { quarantine } from "../../../operations/dlq/commands/quarantine";
import { replay } from "../../../operations/dlq/commands/replay";
import { restore } from "../../../operations/dlq/commands/restore";
import { split } from "../../../operations/dlq/commands/split";
import { status } from "../../../operations/dlq/commands/status";
import { find } from "../../../operations/find";
import { readMetric } from "../../../operations/google";
import { prepareRewind, prepareUndo } from "../../../operations/moves/rewind";
import { LiveProject } from "../../../operations/project";
import { changeKey, type ServiceStore } from "../../../operations/store/service-store";
import { gate, range, until } from "../../client/rig";
import { PROJECT, reasons, World } from "../../operations/dlq/world";

const BILLING = subscriptionPath(PROJECT, "billing");
const MINUTE = 60_000;

/** What the commands do with `--store`, on both kinds. `open` gives a new, empty one. */
export function operationTests(open: () => Promise<ServiceStore>) {
  describe("as the commands use it", () => {
    const world = new World();
    let store: ServiceStore;
    let consumers: Consumer[];
    let effects: string[];
    /** What the handler does in place of the effect. Returning true acks the event. */
    let fault: (event: any) => unknown;

    beforeEach(async () => {
      await world.start(40 * MINUTE);
      await world.connection.pubsub.topic("orders").setMetadata({ messageRetentionDuration: { seconds: 86_400 } });
      [store, consumers, effects, fault] = [await open(), [], [], () => false];
    });
    afterEach(async () => {
      await stopAll();
      await Promise.all([store.close(), world.stop()]);
    });

    function start(options = {}) {
      const ran = new Map<string, boolean>();
      const handler = async (event: any) => void ran.set(event.eventId, !(await fault(event)));
      const row = { subscription: "billing", identity: BILLING, deadLetterTopic: "dead", speed: 20 };
      const consumer = consume(world.connection.pubsub, {
        ...row,
        store: store.client,
        logger: false,
        handler,
        ...options,
      });
      consumers.push(consumer.on("handled", ({ eventId }) => ran.get(eventId) && effects.push(eventId)));
      return consumer;
    }
    const stopAll = () => Promise.all(consumers.splice(0).map((consumer) => consumer.stop({ timeoutMs: 0 })));
    const poison =
      (...ids: string[]) =>
      (event: any) =>
        ids.includes(event.eventId) && Promise.reject(new PermanentError("no"));
    const keys = () => store.client.blockedKeys(BILLING);
    const ids = (key: string, count: number) => range(count).map((n) => `${key}:${n}`);

    async function publish(...eventIds: string[]) {
      const publisher = new OrderedPublisher(world.connection.pubsub, "orders");
      for (const eventId of eventIds)
        await publisher.publish({ key: /^(.*):/.exec(eventId)?.[1], eventId, json: [1, 2] });
    }

    /** Until the subscription is empty, and every saved event that can run has. */
    async function settle(name = "billing") {
      const { connection } = world;
      const depth = async () =>
        (await readMetric(connection, "depth", subscriptionPath(PROJECT, name), 60 * MINUTE))[0]?.value;
      await until(
        async () => (await depth()) === 0 && (await keys()).every((key) => !key.released || key.delayedUntil),
      );
    }

    const prepare = (since: Date, options = {}) =>
      prepareRewind(new LiveProject(world.connection), { name: "billing", since, store, waitMs: 200, ...options });
    const rewind = async (since: Date, options = {}) => (await prepare(since, options)).act();
    const story = async (wanted: any) => (await find(world.connection, wanted, { store, waitMs: 20 })).events;
    const states = async (key: string) => (await story({ key })).map(({ eventId, state }) => `${eventId} ${state}`);

    it("rewinds saved events that a bad fix acked, long after they were published", async () => {
      fault = poison("a:0");
      start();
      await publish(...ids("a", 5), "keyless");
      await settle();
      for (const _ of range(30)) world.expireLeases();
      const since = new Date();
      fault = () => true;
      await replay(...world.on("billing"));
      await settle();

      const forget = { subscription: BILLING, since, seekTo: new Date(Date.now() - 15 * MINUTE) };
      await assert.rejects((store.client as any).forget(forget), /Nothing was forgotten.*older events/);
      fault = () => false;
      await rewind(since);
      await settle();
      assert.deepEqual(effects, ["keyless", ...ids("a", 5)]);
    });

    it("rewinds an event into its place, ahead of the dead letter that it caused", async () => {
      start();
      await publish("a:0", "a:1");
      await settle();
      const since = new Date();
      fault = (event) => event.eventId === "a:2" || poison("a:3")(event);
      await publish(...ids("a", 8).slice(2));
      await settle();
      await assert.rejects(
        (store.client as any).forget({ subscription: BILLING, since, seekTo: since }),
        /keys that are blocked/,
      );
      fault = () => false;
      assert.deepEqual(
        [(await prepare(since)).rewind].map(({ events, blockedKeys }) => [events, blockedKeys]),
        [[1, 1]],
      );
      await rewind(since);
      await settle();
      await replay(...world.on("billing"));
      await settle();
      assert.deepEqual([effects, await keys()], [ids("a", 8), []]);
    });

    it("waits for a running handler, pauses the consumers, and is finished by a second run, but not repeated", async () => {
      const since = new Date();
      const [running, release] = [gate(), gate()];
      fault = ({ eventId }) => eventId === "a:0" || (running.open(), release.opened.then(() => true));
      const consumer = start();
      await publish("a:0", "a:1");
      await running.opened;
      const mend = world.sandbox.faults.fail({ call: "Seek", times: Infinity }, { code: "PERMISSION_DENIED" });
      const failing = assert.rejects(rewind(since), /stay paused until you run this again/);
      await until(() => Object.keys(world.sandbox.inventory().snapshots).length > 0);
      setTimeout(release.open, 500);
      await failing;

      fault = () => false;
      await publish("a:2");
      await until(() => consumer.health().status === "paused");
      assert.match(consumer.health().reason!, /A rewind is under way/);
      assert.equal((await status(world.connection, { store })).stored![0].isRewinding, true);
      mend();
      await assert.rejects(rewind(new Date(+since - 1)), /a shorter span is not finished/);
      assert.equal((await prepare(new Date())).rewind.earlier, "unfinished");
      await rewind(since);
      await settle();
      await rewind(since);
      await assert.rejects(rewind(new Date(+since + 1)), /would run it a third time/);
      await settle();
      assert.deepEqual(effects, ids("a", 3));
    });

    it("undoes a rewind whose events have not run yet", async () => {
      const since = new Date();
      start();
      await publish("a:0", "keyless");
      await settle();
      await stopAll();
      const { snapshot } = await rewind(since);
      assert.deepEqual(await states("a"), ["a:0 waiting"]);
      const live = new LiveProject(world.connection);
      await assert.rejects(prepareUndo(live, { name: "billing", snapshot }), /had --store/);
      assert.equal(await (await prepareUndo(live, { name: "billing", snapshot, store })).act(), 2);
      start();
      await publish("a:1");
      await settle();
      assert.deepEqual(effects.toSorted(), ["a:0", "a:1", "keyless"]);
    });

    it("does not pass a rewind for done once a part of it was undone", async () => {
      const since = new Date();
      start();
      await publish(...ids("a", 2));
      await settle();
      fault = ({ eventId }) => eventId === "a:1" && Promise.reject(new RetryAfter(3_600_000));
      const { snapshot } = await rewind(since);
      await settle();
      await (await prepareUndo(new LiveProject(world.connection), { name: "billing", snapshot, store })).act();
      fault = () => false;
      const [, until] = /add --until (\S+)\./.exec(await rewind(since).catch(({ message }) => message))!;
      await rewind(since, { until: new Date(until), keepOrder: false });
      await settle();
      assert.deepEqual(effects, ["a:0", "a:1", "a:0", "a:1"]);
    });

    it("runs neither a quarantined event that has no record, nor one discarded while the eventId option failed", async () => {
      const since = new Date();
      fault = poison("keyless");
      start({ eventId: ({ attributes }: any) => (attributes.eventId === "a:1" ? undefined : attributes.eventId) });
      await publish(...ids("a", 3), "keyless");
      await settle();
      await discard(...world.on("billing", { store, select: { keys: ["a"] } }));
      await quarantine(...world.on("billing", { reason: "r" }));
      await settle();
      await stopAll();
      [effects, fault] = [[], () => false];
      await rewind(since);
      start({ eventId: ({ attributes }: any) => attributes.eventId });
      await settle();
      assert.deepEqual(effects, ["a:0", "a:2"]);
    });

    it("refuses to rewind a moved row past its own start, where the topic retains nothing", async () => {
      const since = new Date();
      start();
      await publish("a:0");
      await settle();
      await stopAll();
      world.expireLeases();
      await world.connection.pubsub.topic("orders").setMetadata({ messageRetentionDuration: null });
      await world.source("billing-v2", { labels: formerlyLabels([BILLING]), retainAckedMessages: true });
      await world.connection.pubsub.subscription("billing").delete();
      await assert.rejects(rewind(since, { name: "billing-v2" }), /may be older than billing-v2/);
    });

    it("refuses a rewind that would reorder, double or miss an event, and changes nothing", async () => {
      const since = new Date();
      await assert.rejects(rewind(since), /has no record of .*billing; check --store/);
      start();
      await publish("a:0");
      await settle();
      const until = new Date();
      await publish("a:1");
      await settle();
      await assert.rejects(rewind(since, { until }), /1 key\(s\) have had later events.*such as ".*--no-keep-order/);
      await assert.rejects(rewind(new Date()), /handled no event in that span/);
      await world.connection.pubsub.topic("orders").setMetadata({ messageRetentionDuration: { seconds: 600 } });
      await assert.rejects(rewind(since), /can go back 10m.*an event of that span was published/);
      await world.source("hook", { pushConfig: { pushEndpoint: "https://127.0.0.1:1/" } });
      await assert.rejects(rewind(since, { name: "hook" }), /hook pushes.*Take `push` out of its row/);
      assert.deepEqual([await keys(), world.sandbox.inventory().snapshots], [[], {}]);
    });

    it("runs nothing again, after a move or a rewind, that was split, skipped or discarded", async () => {
      const since = new Date();
      const filter = withReplayClause(replayAddress(topicPath(PROJECT, "orders"), BILLING));
      await world.source("billing-v2", { filter, labels: formerlyLabels([BILLING]) });
      fault = poison("a:0", "b:0", "c:0");
      start();
      await publish("a:0", "a:0", "a:1", "b:0", "b:1", "c:0", "c:1");
      await settle();
      const [{ id }] = await story({ eventId: "a:0" });
      await split(...world.on("billing-v2", { id: id!, into: { field: ".", size: 1 } }));
      await quarantine(...world.on("billing-v2", { reason: "r", unblock: true, select: { keys: ["b"] } }));
      await discard(...world.on("billing-v2", { store, select: { keys: ["c"] } }));
      await settle();
      fault = () => false;
      start({ subscription: "billing-v2" });
      await settle("billing-v2");
      const first = ["a:0#1", "a:0#2", "a:1", "b:1", "c:1"];
      assert.deepEqual([effects.splice(0).sort(), await world.onDrain()], [first, []]);
      assert.deepEqual(
        [...(await states("b")), ...(await states("c"))],
        ["b:0 skipped", "b:1 handled", "c:0 discarded", "c:1 handled"],
      );

      await consumers.shift()!.stop();
      await world.connection.pubsub.subscription("billing").delete();
      await rewind(since, { name: "billing-v2" });
      await settle("billing-v2");
      assert.deepEqual(
        effects.splice(0).toSorted((a, b) => a.charCodeAt(0) - b.charCodeAt(0)),
        first,
      );
      await restore(...world.on("billing-v2", { select: { keys: ["b"] } }));
      await settle("billing-v2");
      assert.deepEqual(effects, ["b:0"]);
    });

    it("tells a key's story, and an event's, with the command that moves it on", async () => {
      fault = (event) => (event.eventId === "b:0" ? Promise.reject(new RetryAfter(3_600_000)) : poison("a:1")(event));
      start();
      await publish(...ids("a", 4), "b:0");
      await settle();
      assert.deepEqual(await states("a"), ["a:0 handled", "a:1 dead-letter", "a:2 waiting", "a:3 waiting"]);
      assert.deepEqual((await story({ eventId: "a:1" }))[0].next, ["dlq", "replay", "billing", "--key", "a"]);
      assert.deepEqual(
        (await story({ eventId: "a:3" })).map(({ key, detail }) => [key, detail]),
        [["a", "behind a:1"]],
      );
      assert.deepEqual(await states("b"), ["b:0 delayed"]);
      await quarantine(...world.on("billing", { reason: "later", keepBlocked: true }));
      const [, { state, blocksKey, next }] = await story({ key: "a" });
      assert.deepEqual([state, blocksKey, next![1]], ["quarantined", true, "restore"]);
    });

    it("counts keys that stay blocked behind an empty drain, and reminds of them there, once", async () => {
      fault = poison("a:0", "b:0");
      start();
      await publish("a:0", "a:1", "b:0");
      await settle();
      await quarantine(...world.on("billing", { reason: "later", keepBlocked: true }));
      const [{ subscription, blockedKeys, savedEvents }] = (await status(world.connection, { store })).stored!;
      assert.deepEqual([subscription, blockedKeys, savedEvents], ["billing", 2, 1]);
      const { findings } = await audit(new LiveProject(world.connection), { store });
      assert.match(findings.find(({ code }) => code === "blocked-keys")!.message, /^2 of its keys are blocked/);
      assert.deepEqual(await world.onDrain(), []);

      await changeKey(store, keyedRecord(BILLING, "a:0", "a"), ({ state }) => ({
        state: { ...state!, since: Date.now() - 61 * MINUTE },
      }));
      for (const _ of range(3)) start({ speed: 600 });
      await until(async () => (await keys())[0].remindedAt);
      const { groups } = await peek(...world.on("billing", { waitMs: 1200 }));
      assert.deepEqual(
        groups.map(({ count, reason }) => [count, reason]),
        [[1, "1 key(s) have been blocked for over an hour, with 1 event(s) waiting in the store"]],
      );
      await stopAll();
      await replay(...world.on("billing"));
      assert.deepEqual([await world.onDrain(), await world.take("billing")], [[], []]);
    });

    it("discards nothing into a store that does not know the subscription", async () => {
      await world.seed([{ event: "a:1" }]);
      assert.match(
        reasons(await discard(...world.on("billing", { store }))),
        /the store knows nothing of its subscription/,
      );
    });
  });
}
