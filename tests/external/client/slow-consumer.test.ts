import { Duration, type Message } from "@google-cloud/pubsub";
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { Slots } from "../../../client/slots";
import { startSandbox } from "../../../sandbox";
import { startPubSubEmulator } from "../../../scripts/programs";
import { range, Rig, until } from "../../client/rig";

const ids = range(500).map(String);
// Ten at a time, this is over 15 seconds of work against a 10-second deadline. One handler outlasts it alone.
const work = (eventId?: string) => sleep(eventId === "0" ? 13_000 : 300);

/** Runs in real time, because the clients renew leases on the real clock. */
async function race(rig: Rig) {
  const [bare, ours, bulk] = await Promise.all(range(3).map(() => rig.queue({ ordered: false })));
  await Promise.all([bare!.publish(ids), ours!.publish(ids), bulk!.publish(ids)]);

  const bareDeliveries: string[] = [];
  const slots = new Slots(10);
  const subscription = rig.pubsub.subscription(bare!.subscription, {
    flowControl: { maxMessages: 500 },
    maxExtensionTime: Duration.from({ seconds: 1 }),
    maxAckDeadline: Duration.from({ seconds: 10 }),
  });
  const handle = async (message: Message) => {
    bareDeliveries.push(message.id);
    await slots.take();
    if (subscription.isOpen) await work(message.attributes.eventId);
    slots.free();
    message.ack();
  };
  subscription.on("message", (message) => void handle(message));
  rig.defer(() => subscription.close());

  const consumer = ours!.consume({ handler: ({ eventId }) => work(eventId) });
  let sunk = 0;
  const relay = bulk!.relay({ ackDeadlineSeconds: 10, sink: (batch) => sleep(14_000, (sunk += batch.length)) });
  await until(() => consumer.stats().handled === 500 && relay.stats().relayed >= 500);

  await until(() => bareDeliveries.length > new Set(bareDeliveries).size);
  const { duplicates, nacked, held } = consumer.stats();
  assert.deepEqual({ duplicates, nacked, held, sunk }, { duplicates: 0, nacked: 0, held: 0, sunk: 500 });
}

describe("a slow consumer, on the sandbox and on Google's emulator", () => {
  const rigs = [new Rig(startSandbox), new Rig(startPubSubEmulator)];

  it("gets no redelivery with slow handlers or a slow sink, where the bare client does", () =>
    Promise.all(rigs.map(race)));
});
