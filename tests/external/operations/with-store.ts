import assert from "node:assert/strict";
import { RetryAfter } from "../../../client";
import { keyedRecord } from "../../../client/stores/keys";
import { formerlyLabels } from "../../../model/moves";
import { topicPath } from "../../../model/paths";
import { replayAddress, withReplayClause } from "../../../model/replay-filter";
import { audit } from "../../../operations/audit";
import { discard } from "../../../operations/dlq/commands/discard";
import { peek } from "../../../operations/dlq/commands/peek";
import { quarantine } from "../../../operations/dlq/commands/quarantine";
import { replay } from "../../../operations/dlq/commands/replay";
import { restore } from "../../../operations/dlq/commands/restore";
import { split } from "../../../operations/dlq/commands/split";
import { status } from "../../../operations/dlq/commands/status";
import { LiveProject } from "../../../operations/project";
import { changeKey, type ServiceStore } from "../../../operations/store/service-store";
import { range, until } from "../../client/rig";
import { PROJECT, reasons } from "../../operations/dlq/world";
import { rewindTests } from "./rewinds";
import { BILLING, ids, MINUTE, poison, storedService } from "./stored-service";

/** What the commands do with `--store`, on both kinds. `open` gives a new, empty one. */
export function operationTests(open: () => Promise<ServiceStore>) {
  rewindTests(open);

  describe("as the commands use it", () => {
    const { world, service, start, stopAll, keys, publish, settle, rewind, story, states } = storedService(open);

    it("runs nothing again, after a move or a rewind, that was split, skipped or discarded", async () => {
      const since = new Date();
      const filter = withReplayClause(replayAddress(topicPath(PROJECT, "orders"), BILLING));
      await world.source("billing-v2", { filter, labels: formerlyLabels([BILLING]) });
      service.fault = poison("a:0", "b:0", "c:0");
      start();
      await publish("a:0", "a:0", "a:1", "b:0", "b:1", "c:0", "c:1");
      await settle();
      const [{ id }] = await story({ eventId: "a:0" });
      await split(...world.on("billing-v2", { id: id!, into: { field: ".", size: 1 } }));
      await quarantine(...world.on("billing-v2", { reason: "r", unblock: true, select: { keys: ["b"] } }));
      await discard(...world.on("billing-v2", { store: service.store, select: { keys: ["c"] } }));
      await settle();
      service.fault = () => false;
      start({ subscription: "billing-v2" });
      await settle("billing-v2");
      const first = ["a:0#1", "a:0#2", "a:1", "b:1", "c:1"];
      assert.deepEqual([service.effects.splice(0).sort(), await world.onDrain()], [first, []]);
      assert.deepEqual(
        [...(await states("b")), ...(await states("c"))],
        ["b:0 skipped", "b:1 handled", "c:0 discarded", "c:1 handled"],
      );

      await service.consumers.shift()!.stop();
      await world.connection.pubsub.subscription("billing").delete();
      await rewind(since, { name: "billing-v2" });
      await settle("billing-v2");
      assert.deepEqual(
        service.effects.splice(0).toSorted((a, b) => a.charCodeAt(0) - b.charCodeAt(0)),
        first,
      );
      await restore(...world.on("billing-v2", { select: { keys: ["b"] } }));
      await settle("billing-v2");
      assert.deepEqual(service.effects, ["b:0"]);
    });

    it("tells a key's story, and an event's, with the command that moves it on", async () => {
      service.fault = (event) =>
        event.eventId === "b:0" ? Promise.reject(new RetryAfter(3_600_000)) : poison("a:1")(event);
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
      service.fault = poison("a:0", "b:0");
      start();
      await publish("a:0", "a:1", "b:0");
      await settle();
      await quarantine(...world.on("billing", { reason: "later", keepBlocked: true }));
      const [{ subscription, blockedKeys, savedEvents }] = (await status(world.connection, { store: service.store }))
        .stored!;
      assert.deepEqual([subscription, blockedKeys, savedEvents], ["billing", 2, 1]);
      const { findings } = await audit(new LiveProject(world.connection), { store: service.store });
      assert.match(findings.find(({ code }) => code === "blocked-keys")!.message, /^2 of its keys are blocked/);
      assert.deepEqual(await world.onDrain(), []);

      await changeKey(service.store, keyedRecord(BILLING, "a:0", "a"), ({ state }) => ({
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
        reasons(await discard(...world.on("billing", { store: service.store }))),
        /the store knows nothing of its subscription/,
      );
    });
  });
}
