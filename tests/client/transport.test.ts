import { PubSub } from "@google-cloud/pubsub";
import assert from "node:assert/strict";
import { MemoryStore } from "../../client";
import { AckSender } from "../../client/transport/acks";
import { rpcClient } from "../../client/transport/connection";
import { Puller } from "../../client/transport/puller";
import { startSandbox } from "../../sandbox";
import { gate, idsOf, PROJECT, range, Rig, until } from "./rig";

describe("the client's transport", () => {
  let aheadMs = 0;
  const rig = new Rig(() => startSandbox({ clock: () => Date.now() + aheadMs, harsh: ["longAckIds"] }));
  beforeEach(() => rig.server.faults.clear());

  function expireLeases() {
    aheadMs += 601_000;
    rig.server.skip(0);
  }

  /** Once it is true, Pub/Sub would bring back anything that had not been acked. */
  async function isEmpty(subscription: string) {
    expireLeases();
    const puller = new Puller(rig.pubsub, subscription);
    const left = await puller.pull(1000, { returnImmediately: true });
    await puller.close();
    return left.length === 0;
  }

  function failReplies() {
    for (const call of ["Acknowledge", "ModifyAckDeadline"])
      rig.server.faults.fail({ call, times: Infinity }, { code: "INTERNAL" });
  }

  it("cuts ack IDs into requests of legal size, in order", () => {
    const acks = new AckSender(rig.pubsub, "any");
    for (const length of [10, 210, 900]) {
      const ids = range(3000).map((n) => String(n).padEnd(length, "x"));
      const requests = [...acks.requests(ids)];
      assert.deepEqual(requests.flat(), ids);
      assert.ok(requests.every((each) => each.length <= 1000 && each.length * (length + 3) < 512_000));
    }
    assert.deepEqual([...acks.requests([])], []);
  });

  for (const service of ["consume", "relay"] as const) {
    it(`recovers from an outage in which hundreds of exactly-once leases expire, in ${service}`, async () => {
      const queue = await rig.queue({ exactlyOnce: true });
      await queue.publish(range(600).map((n) => `k${n}:1`));
      const { open, opened } = gate();
      const running =
        service === "relay"
          ? queue.relay({ pulls: 1, sink: () => opened })
          : queue.consume({ store: new MemoryStore(), strictOrder: false, concurrency: 600, handler: () => opened });
      await until(() => running.stats().held === 600);
      failReplies();
      open();
      await until(() => queue.warnings.some((text) => text.startsWith("Could not ack")));
      expireLeases();
      rig.server.faults.clear();
      let acked = 0;
      rig.server.faults.onCall(
        ({ name, request }) => name === "Acknowledge" && (acked += (request as any).ackIds.length),
      );
      await until(() => acked >= 1200 && running.stats().held === 0);
      await running.stop();
      assert.ok(await isEmpty(queue.subscription));
    });
  }

  it("learns which acks expired, though their list is too long for one reply", async () => {
    const queue = await rig.queue({ exactlyOnce: true, ordered: false });
    await queue.publish(range(600).map(String));
    const puller = new Puller(rig.pubsub, queue.subscription, { callTimeoutMs: 1000 });
    const stale = await puller.pull(1000);
    expireLeases();
    const fresh = await puller.pull(1000);
    await assert.rejects(puller.ack(stale), (error: any) => error.has("transient") && error.reasons.size === 600);
    await assert.rejects(puller.ack([...stale, ...fresh]), (error: any) => !error.has("transient"));
    assert.equal(puller.held, 0);
    await puller.close();
    assert.ok(await isEmpty(queue.subscription));
  });

  it("renews and hands back the live leases among hundreds that have expired", async () => {
    const queue = await rig.queue({ exactlyOnce: true, ordered: false });
    await queue.publish(range(600).map(String));
    const renewed: string[] = [];
    const puller = new Puller(rig.pubsub, queue.subscription, { exactlyOnce: true, ackDeadlineSeconds: 600 });
    await puller.pull(1000);
    expireLeases();
    await puller.pull(1000);
    rig.server.faults.onCall(({ request }: any) => request.ackDeadlineSeconds && renewed.push(...request.ackIds));
    await until(() => new Set(renewed).size === 1200);
    await puller.close();
    assert.equal((await rig.take(queue.subscription, 600)).length, 600);
  });

  it("repeats a nack that failed, so that its messages do not wait for their leases", async () => {
    const queue = await rig.queue();
    await queue.publish(["a:1", "a:2"]);
    let nacks = 0;
    rig.server.faults.onCall(({ name, request }: any) => {
      if (name === "ModifyAckDeadline" && !request.ackDeadlineSeconds && ++nacks === 1) throw new Error("down");
    });
    const seen: string[] = [];
    queue.consume({
      store: new MemoryStore(),
      strictOrder: false,
      ackDeadlineSeconds: 600,
      maxLeaseMs: 1500,
      handler: ({ eventId }, { signal }) =>
        seen.push(eventId) === 1 && new Promise((_, reject) => signal.addEventListener("abort", reject)),
    });
    await until(() => seen.length === 3);
    assert.deepEqual([seen, nacks], [["a:1", "a:1", "a:2"], 2]);
  });

  it("cancels a pull that is given up, so that it leases nothing", async () => {
    const queue = await rig.queue();
    const puller = new Puller(rig.pubsub, queue.subscription);
    const giveUp = new AbortController();
    const { open, opened } = gate();
    rig.server.faults.onCall(({ name }) => name === "Pull" && (giveUp.abort(), opened));
    assert.deepEqual(await puller.pull(10, { signal: giveUp.signal }), []);
    await queue.publish(["a:1"]);
    open();
    assert.deepEqual(idsOf(await puller.pull(10)), ["a:1"]);
    await puller.close();
  });

  it("closes its connections after the PubSub instance", async () => {
    const pubsub = new PubSub({ projectId: PROJECT, apiEndpoint: rig.server.host });
    const client = await rpcClient(pubsub, "PublisherClient");
    await client.listTopics({ project: `projects/${PROJECT}` });
    await pubsub.close();
    const channel = (await client.initialize()).getChannel!();
    const SHUTDOWN = 4;
    await until(() => channel.getConnectivityState(false) === SHUTDOWN);
  });
});
