import assert from "node:assert/strict";
import { OutageError, PermanentError, RetryAfter } from "../../../client";
import type { KeyStore } from "../../../client/stores/keys";
import { statusOf, wrapped } from "../../client/pushes";
import { until, type Rig } from "../../client/rig";

/** What `strictOrder` adds to `pushHandler`, on either durable store. The test plays Pub/Sub. */
export function strictPushTests(rig: Rig, create: () => KeyStore<any>) {
  async function service(options = {}) {
    const [queue, store] = [await rig.queue(), create()];
    const [errors, done] = [new Map<string, Error>(), [] as string[]];
    const start = async (more = {}) => {
      const listener = queue.pushHandler({
        store,
        strictOrder: undefined,
        deliveryLimit: 100,
        retry: { ...queue.retry, maxAttempts: 3 },
        handler: ({ eventId }) => errors.has(eventId) && Promise.reject(errors.get(eventId)),
        ...options,
        ...more,
      });
      const url = await rig.serve(listener.on("handled", ({ eventId }) => done.push(eventId)));
      return {
        listener,
        push: (eventId: string, attempt = 1, fields = {}) => statusOf(url, wrapped(eventId, attempt, fields)),
      };
    };
    const blocked = async () =>
      (await store.blockedKeys(queue.subscription)).map(({ eventId, waiting }) => [eventId, waiting]);
    return { queue, errors, done, blocked, start, ...(await start()) };
  }

  describe("with strictOrder behind push", () => {
    it("spends maxAttempts only on the handler's failures, counted in the store, and then blocks the key", async () => {
      const { queue, errors, push, blocked, done, listener } = await service({ outage: false });
      errors.set("a:1", new Error("declined")).set("b:1", new Error("declined"));
      assert.deepEqual([await push("a:1"), await push("b:1", 40), listener.stats().failed], [204, 204, 6]);
      // The answer came too late for Google, which pushes the same message again.
      assert.deepEqual([await push("a:1", 2), listener.stats().failed], [204, 6]);
      assert.deepEqual(
        [await push("a:2"), await blocked(), done],
        [
          204,
          [
            ["a:1", 1],
            ["b:1", 0],
          ],
          [],
        ],
      );
      assert.equal((await rig.take(queue.drain, 2))[0]!.attributes.deadLetterBlocksKey, "true");
    });

    it("acks a replay only once the events behind it have run, on whichever replica", async () => {
      const { errors, push, blocked, done, listener, start } = await service();
      errors.set("a:1", new PermanentError("poison")).set("a:3", new OutageError("down"));
      for (const id of ["a:1", "a:2", "a:3", "a:4"]) assert.equal(await push(id), 204);
      errors.delete("a:1");
      const replay = push("a:1", 1, { messageId: "replay" });
      await until(() => listener.stats().paused);
      await listener.stop();
      assert.deepEqual([await replay, done], [503, ["a:1", "a:2"]]);
      errors.clear();
      assert.equal(await (await start()).push("a:1", 2, { messageId: "replay" }), 204);
      assert.deepEqual([done, await blocked()], [["a:1", "a:2", "a:3", "a:4"], []]);
    });

    it("saves a key's events in an outage, past its limit, before Google would forward them", async () => {
      const { errors, push, blocked, done, listener, start } = await service({ maxBlockedEvents: 1 });
      errors.set("a:1", new OutageError("down for a day"));
      const answers = [push("a:1", 2)];
      await until(() => listener.stats().paused);
      await listener.stop();
      const next = await start();
      answers.push(next.push("a:2", 90));
      await until(() => next.listener.stats().saved === 1);
      await next.listener.stop();
      assert.deepEqual([await Promise.all(answers), await blocked()], [[503, 503], [["a:1", 2]]]);
      errors.clear();
      assert.deepEqual([await (await start()).push("a:3"), done], [204, ["a:1", "a:2", "a:3"]]);
    });

    it("takes RetryAfter for an ordinary failure, with a warning", async () => {
      const { queue, errors, push, blocked } = await service({ outage: false });
      errors.set("a:1", new RetryAfter(3_600_000));
      assert.deepEqual([await push("a:1"), await blocked()], [204, [["a:1", 0]]]);
      assert.match(queue.warnings.join(), /threw RetryAfter, which counts as an ordinary failure/);
    });

    it("answers 503 and has failed, if its dead-letter topic does not exist", async () => {
      const { listener, push } = await service({ deadLetterTopic: "missing" });
      await until(() => listener.health().status === "failed");
      assert.equal(await push("a:1"), 503);
    });

    it("answers 503 under strictOrder: false while a key is blocked", async () => {
      const { queue, errors, push, start } = await service();
      errors.set("a:1", new PermanentError("poison"));
      assert.equal(await push("a:1"), 204);
      assert.equal(await (await start({ strictOrder: false })).push("a:2"), 503);
      assert.match(queue.warnings.join(), /strictOrder is false, but .* has keys that are blocked/);
    });
  });
}
