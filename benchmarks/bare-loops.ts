// What the dlq commands are compared with: the same calls in a bare loop, which keeps no order and checks nothing.
// Usage: node dist/benchmarks/bare-loops.js COMMAND HOST NAME COUNT
import pLimit from "p-limit";
import type { OutgoingMessage } from "../client/attributes";
import { rpcClient } from "../client/transport/connection";
import { groupBy } from "../model/group-by";
import { subscriptionPath, topicPath } from "../model/paths";
import { STORAGE_REQUESTS } from "../operations/dlq/options";
import { Bucket } from "../operations/dlq/storage/bucket";
import { Connection } from "../operations/google";

export const PROJECT = "demo-bench";
export type Command = keyof typeof LOOPS;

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

const limit = pLimit(STORAGE_REQUESTS);

/** Each moves the backlog of `NAME-drain`, or the records in the bucket `NAME`, and says how many messages that was. */
const LOOPS = {
  replay: (connection, name, count) => loop(connection, name, count, (all) => publish(connection, name, all)),
  quarantine(connection, name, count) {
    const bucket = new Bucket(connection, name);
    const write = ({ messageId, data, attributes, orderingKey }: Message): Promise<boolean> =>
      bucket.create(`records/${messageId}`, { data: data.toString("base64"), attributes, orderingKey });
    return loop(connection, name, count, (all) => limit.map(all, write));
  },
  async restore(connection, name) {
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

async function runLoop(command: Command, emulatorHost: string, name: string, count: string): Promise<void> {
  const connection = new Connection({ project: PROJECT, emulatorHost });
  const moved = await LOOPS[command](connection, name, Number(count));
  await connection.close();
  console.log(JSON.stringify({ counts: { replayed: moved, quarantined: 0 } }));
}

if (require.main === module) void runLoop(...(process.argv.slice(2) as Parameters<typeof runLoop>));
