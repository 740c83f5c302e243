// One measurement, in a process of its own so that its memory and warm-up are its own. client.ts starts it.
import { PubSub, SubscriptionCloseBehaviors, v1, type Message } from "@google-cloud/pubsub";
import { setTimeout as sleep } from "node:timers/promises";
import { consume, MemoryStore, OrderedPublisher, relay } from "../client";

export interface Measurement {
  readonly perSecond: number;
  readonly peakMegabytes: number;
}

export type Workload = keyof typeof workloads;

const KEYS = 100;
const SINK_MS = 200;
/** The emulator gives at most 100 messages a pull, so it takes 50 pulls to match five full ones. */
const PULLS = 50;
/** OrderedPublisher's default for unconfirmed messages. The bare publisher gets the same. */
const WINDOW = 10_000;
const data = Buffer.alloc(1024, "x");

/** `name` is both the topic and its subscription. Each ends when Pub/Sub has confirmed its last publish or ack. */
const workloads = {
  async barePublish(pubsub: PubSub, name: string, count: number): Promise<void> {
    const topic = pubsub.topic(name, { messageOrdering: true, flowControlOptions: { maxOutstandingMessages: WINDOW } });
    const flow = topic.flowControlled();
    for (let n = 0; n < count; n++) {
      const attributes = { eventId: `event-${n}`, eventSeq: String(Date.now() * 1000) };
      const wait = flow.publish({ data, attributes, orderingKey: `key-${n % KEYS}` });
      if (wait) await wait;
    }
    await flow.all();
  },

  async publish(pubsub: PubSub, name: string, count: number): Promise<void> {
    const publisher = new OrderedPublisher(pubsub, name);
    for (let n = 0; n < count; n++) {
      await publisher.ready();
      void publisher.publish({ data, eventId: `event-${n}`, key: `key-${n % KEYS}` });
    }
    await publisher.close();
  },

  async bareConsume(pubsub: PubSub, name: string, count: number): Promise<void> {
    const closeOptions = { behavior: SubscriptionCloseBehaviors.WaitForProcessing };
    const subscription = pubsub.subscription(name, { closeOptions });
    await new Promise<void>((resolve) => {
      subscription.on("message", (message: Message) => {
        message.ack();
        if (--count === 0) resolve();
      });
    });
    await subscription.close();
  },

  async consume(pubsub: PubSub, subscription: string, count: number): Promise<void> {
    let finish = (): void => {};
    const consumer = consume(pubsub, {
      subscription,
      store: new MemoryStore(),
      strictOrder: false,
      handler: () => --count === 0 && finish(),
    });
    await new Promise<void>((resolve) => (finish = resolve));
    await consumer.stop();
  },

  async pullLoop(pubsub: PubSub, name: string, count: number): Promise<void> {
    const client = new v1.SubscriberClient((await pubsub.getClientConfig()) as Record<string, string>);
    const subscription = pubsub.subscription(name).name;
    while (count > 0) {
      const [{ receivedMessages }] = await client.pull({ subscription, maxMessages: 1000 });
      if (!receivedMessages?.length) continue;
      await sleep(SINK_MS);
      await client.acknowledge({ subscription, ackIds: receivedMessages.map(({ ackId }) => ackId!) });
      count -= receivedMessages.length;
    }
    await client.close();
  },

  async relay(pubsub: PubSub, subscription: string, count: number): Promise<void> {
    const running = relay(pubsub, { subscription, strictOrder: false, pulls: PULLS, sink: () => sleep(SINK_MS) });
    await new Promise<void>((resolve) => running.on("relayed", (batch) => (count -= batch.length) <= 0 && resolve()));
    await running.stop();
  },
};

async function measure([workload, host, name, count]: string[]): Promise<void> {
  const pubsub = new PubSub({ projectId: "demo-bench", apiEndpoint: host });
  await pubsub.topic(name!).exists();
  const start = performance.now();
  await workloads[workload as Workload](pubsub, name!, Number(count));
  const measurement: Measurement = {
    perSecond: (Number(count) * 1000) / (performance.now() - start),
    peakMegabytes: process.resourceUsage().maxRSS / 1024,
  };
  console.log(JSON.stringify(measurement));
  await pubsub.close();
}

void measure(process.argv.slice(2));
