import assert from "node:assert/strict";
import { OutageError, PermanentError } from "../../../client";
import type { KeyStore } from "../../../client/stores/keys";
import { statusOf, wrapped } from "../../client/pushes";
import { idsOf, until, type Rig } from "../../client/rig";

/** What `strictOrder` adds to `pushHandler`, on either durable store. The test plays Pub/Sub. */
export function strictPushTests(rig: Rig, create: () => KeyStore<any>) {
  async function service(options = {}) {
    const [queue, store] = [await rig.queue(), create()];
    const [errors, done] = [new Map<string, Error>(), [] as string[]];
    const start = async () => {
      const listener = queue.pushHandler({
        store,
        strictOrder: true,
        retry: { ...queue.retry, maxAttempts: 3 },
        handler: ({ eventId }) => errors.has(eventId) && Promise.reject(errors.get(eventId)),
        ...options,
      });
      const url = await rig.serve(listener.on("handled", ({ eventId }) => done.push(eventId)));
      return { listener, push: (eventId: string, attempt = 1) => statusOf(url, wrapped(eventId, attempt)) };
    };
    const blocked = async () =>
      (await store.blockedKeys(queue.subscription)).map(({ eventId, waiting }) => [eventId, waiting]);
    return { queue, errors, done, blocked, start, ...(await start()) };
  }

  describe("with strictOrder behind push", () => {
    it("spends maxAttempts only on the handler's failures, and then blocks the key", async () => {
      const { queue, errors, push, blocked, done } = await service({ outage: false });
      errors.set("a:1", new Error("declined"));
      assert.deepEqual([await push("a:1", 40), await push("a:1", 41), await push("a:1", 42)], [503, 503, 204]);
      assert.deepEqual([await push("a:2"), await blocked(), done], [204, [["a:1", 1]], []]);
      assert.equal((await rig.take(queue.drain, 1))[0]!.attributes.deadLetterBlocksKey, "true");
    });

    it("acks a replay only once the events behind it have run, on whichever replica", async () => {
      const { errors, push, blocked, done, listener, start } = await service();
      errors.set("a:1", new PermanentError("poison")).set("a:3", new OutageError("down"));
      for (const id of ["a:1", "a:2", "a:3", "a:4"]) assert.equal(await push(id), 204);
      errors.delete("a:1");
      const replay = push("a:1");
      await until(() => listener.stats().paused);
      await listener.stop();
      assert.deepEqual([await replay, done], [503, ["a:1", "a:2"]]);
      errors.clear();
      assert.equal(await (await start()).push("a:1", 2), 204);
      assert.deepEqual([done, await blocked()], [["a:1", "a:2", "a:3", "a:4"], []]);
    });

    it("blocks the key, and saves past its limit, before Google would forward a message", async () => {
      const { queue, errors, push, blocked } = await service({ maxBlockedEvents: 1 });
      errors.set("a:1", new OutageError("down for a day"));
      assert.deepEqual([await push("a:1", 90), await push("a:2"), await push("a:3", 90)], [204, 204, 204]);
      assert.deepEqual([idsOf(await rig.take(queue.drain, 1)), await blocked()], [["a:1"], [["a:1", 2]]]);
    });

    it("saves a message that Google would forward while its key's saved events wait out an outage", async () => {
      const { errors, push, blocked, done, listener } = await service({ ackDeadlineSeconds: 10 });
      errors.set("a:1", new PermanentError("poison")).set("a:2", new OutageError("down for a day"));
      for (const id of ["a:1", "a:2"]) assert.equal(await push(id), 204);
      errors.delete("a:1");
      assert.equal(await push("a:1", 90), 204);
      await until(() => listener.stats().paused);
      assert.deepEqual([await push("a:3", 90), await blocked()], [204, [["a:1", 2]]]);
      errors.clear();
      await until(() => done.length === 3);
      assert.deepEqual(done, ["a:1", "a:2", "a:3"]);
    });
  });
}
