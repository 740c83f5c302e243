import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { texts } from "../../sandbox/harness";
import { FAILED_PRECONDITION, INVALID_ARGUMENT, NOT_FOUND, type Project } from "./project";

const ordered = { enableMessageOrdering: true };

async function snapshotOf(c: Project, subscription: string) {
  return (await c.subscriber.createSnapshot({ name: c.newName("snapshots"), subscription }))[0].name!;
}

const taken = async (c: Project, subscription: string, count: number) =>
  texts(await c.receive(subscription, count, { ack: true }));

export function seekCases(c: Project) {
  it("creates, finds, lists and deletes a snapshot, which lives seven days", async () => {
    const snapshot = await snapshotOf(c, await c.subscribe());
    const [{ topic, expireTime }] = await c.subscriber.getSnapshot({ snapshot });
    assert.deepEqual([topic, Math.round((Number(expireTime!.seconds) - Date.now() / 1000) / 3600)], [c.topic, 7 * 24]);
    assert.deepEqual((await c.publisher.listTopicSnapshots({ topic: c.topic }))[0], [snapshot]);
    assert((await c.subscriber.listSnapshots({ project: c.path }))[0].some(({ name }) => name === snapshot));
    await c.subscriber.deleteSnapshot({ snapshot });
    await assert.rejects(c.subscriber.getSnapshot({ snapshot }), NOT_FOUND);
  });

  it("brings back, under the same IDs, what a snapshot found unacked and what came later", async () => {
    const subscription = await c.subscribe();
    await c.publish(["unacked"]);
    const snapshot = await snapshotOf(c, subscription);
    await c.publish(["later"]);
    const ids = async () =>
      new Set((await c.receive(subscription, 2, { ack: true })).map(({ message }) => message.messageId));
    const before = await ids();
    await c.subscriber.seek({ subscription, snapshot });
    assert.deepEqual(await ids(), before);
  });

  it("refuses a seek with no target, to another topic's snapshot, or from ordered to unordered", async () => {
    const source = await c.subscribe();
    const snapshot = await snapshotOf(c, source);
    await assert.rejects(c.subscriber.seek({ subscription: source }), INVALID_ARGUMENT);
    for (const settings of [{ topic: await c.createTopic() }, ordered]) {
      await assert.rejects(
        c.subscriber.seek({ subscription: await c.subscribe(settings), snapshot }),
        FAILED_PRECONDITION,
      );
    }
  });

  for (const [title, ofTopic, ofSubscription] of [
    ["retained acks", {}, { retainAckedMessages: true }],
    ["the topic's retention", { messageRetentionDuration: { seconds: 3600 } }, {}],
  ] as const) {
    it(`seeks back to a time through ${title}, and no further`, async () => {
      c.topic = await c.createTopic(ofTopic);
      const subscription = await c.subscribe(ofSubscription);
      await c.publish(["older"]);
      await taken(c, subscription, 1);
      await sleep(1100);
      await c.publish(["newer"]);
      const received = await c.receive(subscription, 1, { ack: true });
      const { seconds } = received.find((each) => texts([each])[0] === "newer").message.publishTime;
      await c.subscriber.seek({ subscription, time: { seconds } });
      assert.deepEqual(await taken(c, subscription, 1), ["newer"]);
    });
  }
}

export function seekCasesBeyondEmulator(c: Project) {
  it("gives a new subscription an older one's backlog through a snapshot, in order and through its own filter", async () => {
    const source = await c.subscribe(ordered);
    await c.publish(["filtered out"], { orderingKey: "k" });
    await c.publish(["1", "2", "3"], { orderingKey: "k", attributes: { wanted: "yes" } });
    const snapshot = await snapshotOf(c, source);
    const subscription = await c.subscribe({ ...ordered, filter: "attributes:wanted" });
    await c.subscriber.seek({ subscription, snapshot });
    assert.deepEqual(await taken(c, subscription, 3), ["1", "2", "3"]);
  });

  it("seeks an ordered subscription to a time, in order", async () => {
    const subscription = await c.subscribe({ ...ordered, retainAckedMessages: true });
    await c.publish(["1", "2", "3"], { orderingKey: "k" });
    const [{ message }] = await c.receive(subscription, 3, { ack: true });
    await c.subscriber.seek({ subscription, time: { seconds: Number(message.publishTime.seconds) - 1 } });
    assert.deepEqual(await taken(c, subscription, 3), ["1", "2", "3"]);
  });

  it("labels a snapshot", async () => {
    const snapshot = { name: await snapshotOf(c, await c.subscribe()), labels: { team: "billing" } };
    const [updated] = await c.subscriber.updateSnapshot({ snapshot, updateMask: { paths: ["labels"] } });
    assert.deepEqual(updated.labels, snapshot.labels);
  });

  it("refuses to pull from a detached subscription", async () => {
    const subscription = await c.subscribe();
    await c.publisher.detachSubscription({ subscription });
    const refusal = await c.eventually("a refusal", () =>
      c.pull(subscription).then(
        () => undefined,
        (error) => error,
      ),
    );
    assert.equal(refusal.code, FAILED_PRECONDITION.code);
    assert.equal((await c.subscriber.getSubscription({ subscription }))[0].detached, true);
  });
}
