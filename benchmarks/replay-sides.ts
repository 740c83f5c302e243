// One side of the replay benchmark, in a process of its own. It prints its time and its peak memory.
// Usage: node dist/benchmarks/replay-sides.js SIDE HOST NAME COUNT
import pLimit from "p-limit";
import type { OutgoingMessage } from "../client/attributes";
import { rpcClient } from "../client/transport/connection";
import { groupBy } from "../model/group-by";
import { subscriptionPath, topicPath } from "../model/paths";
import { quarantine } from "../operations/dlq/commands/quarantine";
import { replay } from "../operations/dlq/commands/replay";
import { restore } from "../operations/dlq/commands/restore";
import { PULLS, STORAGE_REQUESTS } from "../operations/dlq/options";
import { Bucket } from "../operations/dlq/storage/bucket";
import { Connection } from "../operations/google";

export const PROJECT = "demo-bench";
export type Side = keyof typeof SIDES;
export type Measurement = { seconds: number; peakMegabytes: number };

type Message = OutgoingMessage & { data: Buffer; messageId: string };
/** Google's types make every field optional, though a pull always gives these. */
type Received = { ackId: string; message: Message };

/** Pulls 1,000, works on them and acks them, until it has had as many as it is told there are. */
async function loop({ pubsub }: Connection, name: string, count: number, work: (all: Message[]) => Promise<unknown>) {
  const subscriber = await rpcClient(pubsub, "SubscriberClient");
  const subscription = subscriptionPath(PROJECT, `${name}-drain`);
  let moved = 0;
  while (moved < count) {
    const [{ receivedMessages }] = await subscriber.pull({ subscription, maxMessages: 1000 });
    const received = receivedMessages as Received[];
    await work(received.map(({ message }) => message));
    await subscriber.acknowledge({ subscription, ackIds: received.map(({ ackId }) => ackId) });
    moved += received.length;
  }
  return moved;
}

async function publish({ pubsub }: Connection, name: string, all: OutgoingMessage[]): Promise<void> {
  const publisher = await rpcClient(pubsub, "PublisherClient");
  const bare = all.map(({ data, attributes, orderingKey }) => ({ data, attributes, orderingKey }));
  // A request takes one ordering key.
  const requests = [...groupBy(bare, ({ orderingKey }) => orderingKey).values()];
  const topic = topicPath(PROJECT, name);
  await Promise.all(requests.map((messages) => publisher.publish({ topic, messages }, { isBundling: false })));
}

/** The least that keeping order takes: it holds all in memory before it sends any, and checks nothing. */
async function holdThenSend(connection: Connection, name: string, count: number): Promise<number> {
  const subscriber = await rpcClient(connection.pubsub, "SubscriberClient");
  const subscription = subscriptionPath(PROJECT, `${name}-drain`);
  const held: Received[] = [];
  const pull = async (): Promise<void> => {
    while (held.length < count) {
      const [{ receivedMessages }] = await subscriber.pull({
        subscription,
        maxMessages: 1000,
        returnImmediately: true,
      });
      held.push(...(receivedMessages as Received[]));
    }
  };
  await Promise.all(Array.from({ length: PULLS }, pull));
  await pLimit(PULLS).map(groupBy(held, ({ message }) => message.orderingKey).values(), async (ofOneKey) => {
    await publish(
      connection,
      name,
      ofOneKey.map(({ message }) => message),
    );
    await subscriber.acknowledge({ subscription, ackIds: ofOneKey.map(({ ackId }) => ackId) });
  });
  return held.length;
}

const limit = pLimit(STORAGE_REQUESTS);

/** Each moves the backlog of `NAME-drain`, or the records in the bucket `NAME`, and says how many messages that was. */
const SIDES = {
  // Google's emulator has no Storage. Where the drain has a bucket, the lease is still taken.
  replay: async (connection, name) => (await replay(connection, { name, withoutLease: true })).counts.replayed,
  quarantine: async (connection, name) => (await quarantine(connection, { name, reason: "bench" })).counts.quarantined,
  restore: async (connection, name) => (await restore(connection, { name })).counts.replayed,
  "bare replay": (connection, name, count) => loop(connection, name, count, (all) => publish(connection, name, all)),
  "holding replay": holdThenSend,
  "bare quarantine"(connection, name, count) {
    const bucket = new Bucket(connection, name);
    const write = ({ messageId, data, attributes, orderingKey }: Message): Promise<boolean> =>
      bucket.create(`records/${messageId}`, { data: data.toString("base64"), attributes, orderingKey });
    return loop(connection, name, count, (all) => limit.map(all, write));
  },
  async "bare restore"(connection, name) {
    const bucket = new Bucket(connection, name);
    const names: string[] = [];
    for await (const object of bucket.list("records/")) names.push(object.name);
    const read = async (object: string): Promise<OutgoingMessage> => {
      const record = JSON.parse(String(await bucket.download(object))) as Message & { data: string };
      return { ...record, data: Buffer.from(record.data, "base64") };
    };
    for (let start = 0; start < names.length; start += 1000) {
      const page = names.slice(start, start + 1000);
      await publish(connection, name, await limit.map(page, read));
      await limit.map(page, (object) => bucket.create(`marks/${object}`, { object }));
    }
    return names.length;
  },
} satisfies Record<string, (connection: Connection, name: string, count: number) => Promise<number>>;

async function runSide(side: Side, emulatorHost: string, name: string, count: string): Promise<void> {
  const connection = new Connection({ project: PROJECT, emulatorHost });
  // `maxRSS` would start at the size of the parent, which holds the sandbox.
  let peak = 0;
  setInterval(() => (peak = Math.max(peak, process.memoryUsage.rss())), 20).unref();
  const start = performance.now();
  const moved = await SIDES[side](connection, name, Number(count));
  const seconds = (performance.now() - start) / 1000;
  await connection.close();
  if (moved !== Number(count)) throw new Error(`${side} moved ${moved} of ${count} messages`);
  console.log(JSON.stringify({ seconds, peakMegabytes: peak / 1e6 } satisfies Measurement));
}

if (require.main === module) void runSide(...(process.argv.slice(2) as Parameters<typeof runSide>));
