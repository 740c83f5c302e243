import { PermanentError } from "../../../client";
import { ownAttributes } from "../../../client/attributes";
import type { KeyStore } from "../../../client/stores/keys";
import { publishBatch } from "../../../client/transport/publish";
import { Puller, type PulledMessage } from "../../../client/transport/puller";
import type { Sandbox } from "../../../sandbox";
import { until, type Rig } from "../../client/rig";

/** A row whose default consumers fail for good on the events in `poison`. */
export async function strictService(
  rig: Rig<Sandbox>,
  create: () => KeyStore<any>,
  poison: string[],
  queueOptions = {},
) {
  const [queue, store] = [await rig.queue({ maxAttempts: 100, ...queueOptions }), create()];
  const [broken, done] = [new Set(poison), [] as string[]];
  const retry = { maxAttempts: 3, minBackoffMs: 25, maxBackoffMs: 100 };
  const fail = ({ eventId }: any) => broken.has(eventId) && Promise.reject(new PermanentError("poison"));
  const row = {
    ...queue,
    broken,
    done,
    start: (options = {}) =>
      queue
        .consume({ store, retry, strictOrder: undefined, speed: 5, handler: fail, ...options })
        .on("handled", ({ eventId }) => done.push(eventId)),
    deadLetter: async () => (await rig.take(queue.drain, 1))[0]!,
    sendBack: ({ data, orderingKey, attributes }: PulledMessage, extra = {}) =>
      publishBatch(rig.pubsub, queue.topic, [
        { data, orderingKey, attributes: { ...ownAttributes(attributes), ...extra } },
      ]),
    /** As a replica that dies with these messages in hand. */
    async expireLeases(count: number) {
      const puller = new Puller(rig.pubsub, queue.subscription);
      await until(async () => (await puller.pull(count), puller.held === count));
      await puller.close();
    },
    blocked: () => store.blockedKeys(queue.subscription),
    waitFor: (waiting: number) =>
      until(async () => (await store.blockedKeys(queue.subscription))[0]?.waiting === waiting),
    /** Runs a consumer until a key has this many events behind its dead letter, and gives that letter. */
    async blockKey(waiting: number) {
      const consumer = row.start();
      const letter = await row.deadLetter();
      await row.waitFor(waiting);
      await consumer.stop();
      return letter;
    },
  };
  return row;
}
