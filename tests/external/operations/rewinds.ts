import assert from "node:assert/strict";
import { RetryAfter } from "../../../client";
import { formerlyLabels } from "../../../model/moves";
import { discard } from "../../../operations/dlq/commands/discard";
import { quarantine } from "../../../operations/dlq/commands/quarantine";
import { replay } from "../../../operations/dlq/commands/replay";
import { status } from "../../../operations/dlq/commands/status";
import { prepareUndo } from "../../../operations/moves/rewind";
import { LiveProject } from "../../../operations/project";
import type { ServiceStore } from "../../../operations/store/service-store";
import { gate, range, until } from "../../client/rig";
import { BILLING, ids, MINUTE, poison, storedService } from "./stored-service";

/** What `rewind --store` does, on both kinds of store. `open` gives a new, empty one. */
export function rewindTests(open: () => Promise<ServiceStore>) {
  describe("as rewind uses it", () => {
    const { world, service, start, stopAll, keys, publish, settle, prepare, rewind, states } = storedService(open);

    it("rewinds saved events that a bad fix acked, long after they were published", async () => {
      service.fault = poison("a:0");
      start();
      await publish(...ids("a", 5), "keyless");
      await settle();
      for (const _ of range(30)) world.expireLeases();
      const since = new Date();
      service.fault = () => true;
      await replay(...world.on("billing"));
      await settle();

      const forget = { subscription: BILLING, since, seekTo: new Date(Date.now() - 15 * MINUTE) };
      await assert.rejects((service.store.client as any).forget(forget), /Nothing was forgotten.*older events/);
      service.fault = () => false;
      await rewind(since);
      await settle();
      assert.deepEqual(service.effects, ["keyless", ...ids("a", 5)]);
    });

    it("rewinds an event into its place, ahead of the dead letter that it caused", async () => {
      start();
      await publish("a:0", "a:1");
      await settle();
      const since = new Date();
      service.fault = (event) => event.eventId === "a:2" || poison("a:3")(event);
      await publish(...ids("a", 8).slice(2));
      await settle();
      await assert.rejects(
        (service.store.client as any).forget({ subscription: BILLING, since, seekTo: since }),
        /keys that are blocked/,
      );
      service.fault = () => false;
      assert.deepEqual(
        [(await prepare(since)).rewind].map(({ events, blockedKeys }) => [events, blockedKeys]),
        [[1, 1]],
      );
      await rewind(since);
      await settle();
      await replay(...world.on("billing"));
      await settle();
      assert.deepEqual([service.effects, await keys()], [ids("a", 8), []]);
    });

    it("waits for a running handler, pauses the consumers, and is finished by a second run, but not repeated", async () => {
      const since = new Date();
      const [running, release] = [gate(), gate()];
      service.fault = ({ eventId }) => eventId === "a:0" || (running.open(), release.opened.then(() => true));
      const consumer = start();
      await publish("a:0", "a:1");
      await running.opened;
      const mend = world.sandbox.faults.fail({ call: "Seek", times: Infinity }, { code: "PERMISSION_DENIED" });
      const failing = assert.rejects(rewind(since), /stay paused until you run this again/);
      await until(() => Object.keys(world.sandbox.inventory().snapshots).length > 0);
      setTimeout(release.open, 500);
      await failing;

      service.fault = () => false;
      await publish("a:2");
      await until(() => consumer.health().status === "paused");
      assert.match(consumer.health().reason!, /A rewind is under way/);
      assert.equal((await status(world.connection, { store: service.store })).stored![0].isRewinding, true);
      mend();
      await assert.rejects(rewind(new Date(+since - 1)), /a shorter span is not finished/);
      assert.equal((await prepare(new Date())).rewind.earlier, "unfinished");
      await rewind(since);
      await settle();
      await rewind(since);
      await assert.rejects(rewind(new Date(+since + 1)), /would run it a third time/);
      await settle();
      assert.deepEqual(service.effects, ids("a", 3));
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
      assert.equal(await (await prepareUndo(live, { name: "billing", snapshot, store: service.store })).act(), 2);
      start();
      await publish("a:1");
      await settle();
      assert.deepEqual(service.effects.toSorted(), ["a:0", "a:1", "keyless"]);
    });

    it("does not pass a rewind for done once a part of it was undone", async () => {
      const since = new Date();
      start();
      await publish(...ids("a", 2));
      await settle();
      service.fault = ({ eventId }) => eventId === "a:1" && Promise.reject(new RetryAfter(3_600_000));
      const { snapshot } = await rewind(since);
      await settle();
      await (
        await prepareUndo(new LiveProject(world.connection), { name: "billing", snapshot, store: service.store })
      ).act();
      service.fault = () => false;
      const [, until] = /add --until (\S+)\./.exec(await rewind(since).catch(({ message }) => message))!;
      await rewind(since, { until: new Date(until), keepOrder: false });
      await settle();
      assert.deepEqual(service.effects, ["a:0", "a:1", "a:0", "a:1"]);
    });

    it("runs neither a quarantined event that has no record, nor one discarded while the eventId option failed", async () => {
      const since = new Date();
      service.fault = poison("keyless");
      start({ eventId: ({ attributes }: any) => (attributes.eventId === "a:1" ? undefined : attributes.eventId) });
      await publish(...ids("a", 3), "keyless");
      await settle();
      await discard(...world.on("billing", { store: service.store, select: { keys: ["a"] } }));
      await quarantine(...world.on("billing", { reason: "r" }));
      await settle();
      await stopAll();
      service.effects = [];
      service.fault = () => false;
      await rewind(since);
      start({ eventId: ({ attributes }: any) => attributes.eventId });
      await settle();
      assert.deepEqual(service.effects, ["a:0", "a:2"]);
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
  });
}
