import assert from "node:assert/strict";
import { once } from "node:events";
import { RESTORE, SKIP, SPLIT_PARTS } from "../../../client/attributes";
import type { KeyStore } from "../../../client/stores/keys";
import { eventRecord } from "../../../client/stores/store";
import { publishBatch } from "../../../client/transport/publish";
import { newRecord, nothing } from "../../client/store-contract";
import { gate, range, until, type Rig } from "../../client/rig";
import { setTimeout as sleep } from "node:timers/promises";
import type { Sandbox } from "../../../sandbox";
import { strictService } from "./strict-service";

/** What both durable stores must do for strict order, which is the default. */
export function strictOrderTests(rig: Rig<Sandbox>, create: () => KeyStore<any>) {
  const service = (poison: string[], queueOptions = {}) => strictService(rig, create, poison, queueOptions);

  it("honours a record that was kept without its project", async () => {
    const former = eventRecord("projects/{{projectId}}/subscriptions/s", "early");
    await create().once(former, nothing);
    assert.equal(await create().once({ ...newRecord("early"), formerId: former.id }, nothing), false);
  });

  describe("under strict order", () => {
    it("keeps a key's events behind its dead letter, and one replay runs them in order while more arrive", async () => {
      const row = await service(["a:1"]);
      const ids = range(30).map((n) => `a:${n}`);
      const start = Date.now();
      await row.publish([...ids.slice(0, 10), "a:5", "b:1"]);
      const consumer = row.start();
      const letter = await row.deadLetter();
      assert.equal(letter.attributes.deadLetterBlocksKey, "true");
      await until(() => consumer.stats().duplicates === 1 && row.done.length === 2);
      const [{ since, ...blocked }] = (await row.blocked()) as any;
      assert.deepEqual(blocked, { key: "a", eventId: "a:1", waiting: 8, released: false });
      assert.ok(+since >= start && +since <= Date.now());

      row.broken.clear();
      await row.sendBack(letter);
      for (const id of ids.slice(10)) await row.publish([id]);
      await until(() => row.done.length === 31);
      assert.deepEqual([row.done.filter((id) => id !== "b:1"), await row.blocked()], [ids, []]);
      assert.equal(consumer.stats().nacked, 0);
    });

    it("stays blocked when the replay fails, blocks at a waiting event in its turn, and skips on request", async () => {
      const row = await service(["a:1", "a:3"]);
      await row.publish(["a:1", "a:2", "a:3", "a:4"]);
      row.start();
      await row.sendBack(await row.deadLetter());
      const again = await row.deadLetter();
      assert.deepEqual([again.attributes.eventId, row.done], ["a:1", []]);
      row.broken.delete("a:1");
      await row.sendBack(again);
      const second = await row.deadLetter();
      await row.waitFor(1);
      assert.deepEqual([second.attributes.eventId, row.done], ["a:3", ["a:1", "a:2"]]);
      await row.sendBack(second, { [SKIP]: "true" });
      await until(() => row.done.length === 3);
      assert.deepEqual([row.done, await row.blocked()], [["a:1", "a:2", "a:4"], []]);
    });

    it("lets the parts of a split stand in for their original, also when a part is split again", async () => {
      const row = await service(["a:1", "a:1#2"]);
      const split = async (parts: number[]) => {
        const letter = await row.deadLetter();
        for (const part of parts) {
          const count = String(Math.max(...parts));
          await row.sendBack(letter, { eventId: `${letter.attributes.eventId}#${part}`, [SPLIT_PARTS]: count });
        }
      };
      await row.publish(["a:1", "a:2"]);
      row.start();
      // A split that was interrupted sends its first parts again.
      await split([1, 2, 1, 2, 3]);
      await split([1, 2]);
      await until(() => row.done.length === 5);
      assert.deepEqual(row.done, ["a:1#1", "a:1#2#1", "a:1#2#2", "a:1#3", "a:2"]);
    });

    it("drops an original that comes again after its first part, and waits for the other parts", async () => {
      const row = await service(["a:1"]);
      await row.publish(["a:1", "a:2"]);
      const consumer = row.start();
      const letter = await row.deadLetter();
      row.broken.clear();
      const part = (number: number) => row.sendBack(letter, { eventId: `a:1#${number}`, [SPLIT_PARTS]: "2" });
      await part(1);
      await row.sendBack(letter);
      await part(2);
      await row.publish(["a:1", "a:3"]);
      await until(() => row.done.length === 4);
      assert.deepEqual([row.done, consumer.stats().duplicates], [["a:1#1", "a:1#2", "a:2", "a:3"], 2]);
    });

    it("drops the parts of an original that has been handled, and lets no skip undo that", async () => {
      const row = await service(["a:1"]);
      await row.publish(["a:1"]);
      row.start();
      const letter = await row.deadLetter();
      row.broken.clear();
      const parts = [1, 2].map((number) => ({ eventId: `a:1#${number}`, [SPLIT_PARTS]: "2" }));
      for (const extra of [{}, ...parts, { [SKIP]: "true" }, { [RESTORE]: "true" }]) await row.sendBack(letter, extra);
      await row.publish(["a:2"]);
      await until(() => row.done.includes("a:2"));
      assert.deepEqual(row.done, ["a:1", "a:2"]);
    });

    it("aborts the handler of a saved event at handlerTimeoutMs, and runs it again", async () => {
      const row = await service(["a:1"]);
      await row.publish(["a:1", "a:2"]);
      const letter = await row.blockKey(1);
      await row.sendBack(letter);
      let calls = 0;
      const consumer = row.start({
        handlerTimeoutMs: 1000,
        handler: ({ eventId }: any, { signal }: any) => eventId === "a:2" && calls++ === 0 && once(signal, "abort"),
      });
      await until(() => calls > 0);
      await row.publish(["a:3"]);
      await until(() => row.done.length === 3);
      assert.deepEqual(row.done, ["a:1", "a:2", "a:3"]);
      assert.equal(consumer.stats().failed, 1);
    });

    it("keeps any message whole, and another replica's sweep finishes a key that was left released", async () => {
      const row = await service(["\0/é:1"]);
      await row.publish(["\0/é:1"]);
      const [data, attributes] = [Buffer.alloc(2_500_000, "\0\xff1", "latin1"), { __x__: "\0注", "a.b": "" }];
      const messageId = await row.publisher.publish({ key: "\0/é", eventId: "large", data, attributes });
      await row.publisher.publish({ key: "\0/é", eventId: "empty", data: "" });
      const letter = await row.blockKey(2);

      await row.sendBack(letter);
      const stuck = gate();
      const first = row.start({
        handler: ({ eventId }: any, { signal }: any) => eventId === "large" && (stuck.open(), once(signal, "abort")),
      });
      await stuck.opened;
      await first.stop({ timeoutMs: 0 });
      assert.equal((await row.blocked())[0]!.released, true);
      const seen: any[] = [];
      row.start({ handler: (event: any) => seen.push(event) });
      await until(() => row.done.length === 3);
      const { eventSeq: _, ...rest } = seen[0].attributes;
      assert.deepEqual([rest, seen[0].messageId], [{ ...attributes, eventId: "large" }, messageId]);
      assert.ok(seen[0].data.equals(data) && seen.at(-1).data.length === 0 && seen[0].publishTime <= new Date());
    });

    it("holds leases and nacks nothing at maxBlockedEvents, until that is raised", async () => {
      const row = await service(["a:0"]);
      const ids = range(6).map((n) => `a:${n}`);
      await row.publish(ids);
      const consumer = row.start({ maxBlockedEvents: 2 });
      const letter = await row.deadLetter();
      await until(() => row.warnings.length > 0);
      assert.match(row.warnings[0]!, /"a:3" is held unacked.*raise maxBlockedEvents/);
      assert.deepEqual([consumer.stats().blocked, consumer.stats().nacked], [2, 0]);
      await consumer.stop();
      row.broken.clear();
      await row.sendBack(letter);
      row.start();
      await until(() => row.done.length === 6);
      assert.deepEqual(row.done, ids);
    });

    it("refuses strictOrder: false while a key is blocked, and runs the saved events of one that is not", async () => {
      const row = await service(["a:1"]);
      await row.publish(["a:1", "a:2"]);
      const letter = await row.blockKey(1);
      const [refusal] = await once(row.start({ strictOrder: false }), "error");
      assert.match(refusal.message, /strictOrder is false, but .* has keys that are blocked.*replay those/);

      await row.sendBack(letter);
      const stuck = gate();
      const handler = ({ eventId }: any, { signal }: any) => eventId === "a:2" && (stuck.open(), once(signal, "abort"));
      const interrupted = row.start({ handler });
      await stuck.opened;
      await interrupted.stop({ timeoutMs: 0 });
      await row.publish(["a:3"]);
      row.start({ strictOrder: false });
      await until(() => row.done.length === 3);
      assert.deepEqual([row.done, await row.blocked()], [["a:1", "a:2", "a:3"], []]);
    });

    it("warns of a repeat that has another key or body, whether the first is done or saved", async () => {
      const row = await service(["b:1"]);
      const consumer = row.start();
      const paid = { key: "a", eventId: "paid", json: 1 };
      const waiting = { key: "b", eventId: "waiting", json: 1 };
      await row.publish(["b:1"]);
      for (const event of [paid, paid, { ...paid, json: 2 }, waiting, waiting, { ...waiting, json: 2 }])
        await row.publisher.publish(event);
      await until(() => consumer.stats().duplicates === 4);
      await row.publisher.publish({ ...paid, key: undefined });
      await until(() => consumer.stats().duplicates === 5);
      const warned = row.warnings.map(
        (text) => /^Event "(.*)" was dropped as a repeat, but has another/.exec(text)?.[1] ?? text,
      );
      assert.deepEqual(warned.sort(), ["paid", "paid", "waiting"]);
    });

    it("handles once a resent event for which the eventId option failed, after that is mended", async () => {
      const row = await service([]);
      const message = { data: Buffer.from('{"id":77}'), attributes: {}, orderingKey: "a" };
      await publishBatch(rig.pubsub, row.topic, [message, message]);
      const broken = row.start({ eventId: (event: any) => event.json().id });
      await row.waitFor(1);
      await broken.stop();
      const mended = row.start({ eventId: (event: any) => String(event.json().id) });
      row.replayAll();
      await until(async () => mended.stats().duplicates === 1 && (await row.blocked()).length === 0);
      assert.equal(broken.stats().handled + mended.stats().handled, 1);
    });

    it("under strictOrder: false, goes on beside a strict replica that blocks a key, and waits behind that key", async () => {
      const row = await service(["a:1"]);
      const other = await rig.queue();
      const lenient = row.start({
        subscription: other.subscription,
        identity: row.subscription,
        strictOrder: false,
        speed: 50,
      });
      await until(() => lenient.health().status === "ok");
      await row.publish(["a:1"]);
      row.start();
      const letter = await row.deadLetter();
      await row.waitFor(0);
      await sleep(300, await other.publish(["a:2"]));
      await row.waitFor(1);
      assert.equal(lenient.health().status, "ok");
      row.broken.clear();
      await row.sendBack(letter);
      await until(() => row.done.length === 2);
      assert.deepEqual(row.done, ["a:1", "a:2"]);
    });
  });
}
