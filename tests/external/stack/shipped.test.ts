import assert from "node:assert/strict";
import { PubSub } from "@google-cloud/pubsub";
import { consume, OrderedPublisher } from "../../../client";
import { rpcClient } from "../../../client/transport/connection";
import { readStack } from "../../../review/program";
import { rehearse } from "../../../rehearsal";
import { startSandbox, type Sandbox } from "../../../sandbox";
import { onDisk } from "../../../table/files/folder";
import { Project } from "../../../table/files/stack";
import { Engine } from "../../support/engine";
import { comparable } from "../../support/inventory";
import { lenient } from "../../client/rig";

describe("the shipped stack, under a real pulumi", () => {
  let sandbox: Sandbox;
  let engine: Engine;
  let pubsub: PubSub;

  before(async () => {
    sandbox = await startSandbox();
    pubsub = new PubSub({ projectId: "demo-local", apiEndpoint: sandbox.host });
    engine = await Engine.create(sandbox);
    await engine.up();
  });
  after(async () => {
    await pubsub.close();
    await sandbox.close();
  });

  it("leaves the same resources as the rehearsal does", async () => {
    const rehearsed = await rehearse(await readStack(new Project(onDisk(engine.folder)).stack("local"), engine.folder));
    assert.equal(Object.keys(sandbox.inventory().subscriptions).length, 16);
    assert.deepEqual(comparable(sandbox.inventory()), comparable(rehearsed.inventory));
  });

  it("finds no change in a second preview, in a refresh, or after it", async () => {
    await engine.ok("preview", "--expect-no-changes");
    await engine.ok("refresh", "--yes", "--expect-no-changes", "--parallel", "64");
    await engine.ok("preview", "--expect-no-changes");
  });

  it("dead-letters a message that fails five times", async () => {
    const client = await rpcClient(pubsub, "SubscriberClient");
    const pull = async (name: string) => {
      const subscription = `projects/demo-local/subscriptions/${name}`;
      const [{ receivedMessages }] = await client.pull({ subscription, maxMessages: 1, returnImmediately: true });
      return { subscription, received: receivedMessages![0] };
    };
    await pubsub.topic("settlement-events").publishMessage({ data: Buffer.from("poison") });
    for (let attempt = 1; attempt <= 5; attempt++) {
      const { subscription, received } = await pull("settlement-events-sub");
      assert.equal(received?.deliveryAttempt, attempt);
      await client.modifyAckDeadline({ subscription, ackIds: [received.ackId!], ackDeadlineSeconds: 0 });
      sandbox.skip(600_000);
    }
    assert.equal(String((await pull("settlement-events-dlq-sub")).received?.message?.data), "poison");
  });

  it("has outputs that the client takes as they are, under the roles that the table grants", async () => {
    const { topics, subscriptions } = JSON.parse(await engine.ok("stack", "output", "--json"));
    sandbox.actAs("serviceAccount:checkout@demo-local.iam.gserviceaccount.com");
    await new OrderedPublisher(pubsub, topics.orders).publish({
      key: "order-1",
      eventId: "order-1:paid",
      json: { total: 5 },
    });
    sandbox.actAs("serviceAccount:order-worker@demo-local.iam.gserviceaccount.com");
    let consumer;
    const seen = await new Promise((resolve) => {
      consumer = consume(pubsub, {
        ...subscriptions["orders-processor"],
        ...lenient(),
        handler: (event) => resolve(event.json()),
      });
    });
    await consumer!.stop();
    sandbox.actAs(undefined);
    assert.deepEqual(seen, { total: 5 });
  });

  it("touches one resource for an edit of an ack deadline", async () => {
    const channels = { team: { type: "email", address: "local@example.com" } };
    const subscriptions = { "settlement-events-sub": { ackDeadline: "2m" } };
    engine.setConfig({ "reliable-pubsub:overrides": { protect: false, channels, subscriptions } });
    assert.deepEqual(await engine.preview(), [{ op: "update", type: "Subscription", name: "settlement-events-sub" }]);
  });

  it("removes everything in a destroy, and leaves the APIs enabled", async () => {
    await engine.ok("destroy", "--yes", "--parallel", "64");
    const { services, ...rest } = sandbox.inventory();
    assert.deepEqual(Object.values(rest).flatMap(Object.keys), []);
    assert.equal(Object.keys(services).length, 3);
  });
});
