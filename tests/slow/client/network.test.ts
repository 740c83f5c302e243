import { PubSub } from "@google-cloud/pubsub";
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { consume, OrderedPublisher } from "../../../client";
import { startSandbox } from "../../../sandbox";
import { startNetwork } from "../../client/network";
import { lenient, gate, PROJECT, range, Rig, until } from "../../client/rig";

// In real time, since gRPC's timers are real. The limits are the documented ones, with room for a busy machine.
describe("a connection that fails", () => {
  const rig = new Rig(startSandbox);

  async function recovers(fault: "silence" | "refuse", warnsWithinMs: number, lastsMs: number, events: number) {
    const [queue, network] = [await rig.queue(), await startNetwork(rig.server.host)];
    const pubsub = new PubSub({ projectId: PROJECT, apiEndpoint: network.host });
    const warnings: Error[] = [];
    const consumer = consume(pubsub, { ...queue.row, ...lenient(), handler() {} }).on("warning", (warning) =>
      warnings.push(warning),
    );
    rig.defer(() => consumer.stop().then(() => pubsub.close().finally(network.close)));
    await queue.publish(range(events).map((n) => `k${n}:1`));
    await until(() => consumer.stats().handled === events);
    const publisher = new OrderedPublisher(pubsub, queue.topic);
    await publisher.publish({ eventId: "before", json: 1 });
    await until(() => consumer.stats().handled === events + 1);
    await sleep(1500);

    network[fault]();
    const published = publisher.publish({ eventId: "during", json: 1 });
    await until(() => warnings.some(({ message }) => message.startsWith("Could not pull from")), warnsWithinMs);
    await sleep(lastsMs);
    network.restore();
    await queue.publish(["a:2"]);
    await until(() => consumer.stats().handled === events + 3, 15_000);
    await published;
  }

  it("warns of a silent one within a minute, and consumes and publishes within 15 seconds of the network's return", () =>
    // The silence outlasts the warning, so that a new connection hangs too. After 500 events the consumer streams.
    Promise.all(
      [1, 500].flatMap((events) => [
        recovers("silence", 60_000, 2000, events),
        recovers("refuse", 10_000, 42_000, events),
      ]),
    ));

  it("warns of an outage that follows a slow start", async () => {
    const [queue, network] = [await rig.queue(), await startNetwork(rig.server.host)];
    const pubsub = new PubSub({ projectId: PROJECT, apiEndpoint: network.host });
    const warnings: string[] = [];
    network.silence();
    const consumer = consume(pubsub, { ...queue.row, ...lenient(), handler() {} });
    consumer.on("warning", ({ message }) => warnings.push(message));
    rig.defer(() => consumer.stop().then(() => pubsub.close().finally(network.close)));
    await until(() => warnings.length === 1);
    network.restore();
    await queue.publish(["a:1"]);
    await until(() => consumer.stats().handled === 1);

    network.refuse();
    await until(() => warnings.some((message) => message.startsWith("Could not pull from")), 10_000);
    network.restore();
    assert.match(warnings[0], /^Could not connect/);
  });

  it("repeats a publish that hangs", async () => {
    const queue = await rig.queue();
    const { open, opened } = gate();
    let calls = 0;
    rig.server.faults.onCall(({ name }) => name === "Publish" && ++calls === 1 && opened);
    await queue.publish(["a:1"]).finally(open);
    assert.equal(calls, 2);
  });
});
