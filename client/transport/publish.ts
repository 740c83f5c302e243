import type { PubSub } from "@google-cloud/pubsub";
import { setTimeout as sleep } from "node:timers/promises";
import type { OutgoingMessage } from "../attributes";
import { explain, statusOf, TRANSIENT } from "../errors";
import { connects, fullName, rpcClient } from "./connection";

const ATTEMPT_MS = 10_000;
/** A large request gets more time, so that it passes a link this slow. */
const SLOW_BYTES_PER_MS = 200;
const RETRYING_MS = 60_000;
const BACKOFF_MS = { first: 100, max: 5000 };

/** Runs before each attempt. It throws to forbid the attempt, or gives the most milliseconds that it may take. */
export type Permit = () => Promise<number>;

/**
 * Sends one request, and returns the message IDs once Pub/Sub has confirmed every message. The messages must share an
 * ordering key and fit in a request. Transient failures, and attempts that hang, are retried for about a minute.
 *
 * `Topic.publishMessage` is no use here: it forgets a paused key, and rewrites `{{projectId}}` inside attributes.
 */
export async function publishBatch(
  pubsub: PubSub,
  topic: string,
  messages: OutgoingMessage[],
  permit?: Permit,
): Promise<string[]> {
  try {
    const ids = await publishPatiently(pubsub, await fullName(pubsub, "topics", topic), messages, permit);
    if (ids.length !== messages.length) throw new Error("Pub/Sub did not confirm every message of the request");
    return ids;
  } catch (error) {
    throw explain(error, "publish to", topic, "publisher");
  }
}

/** Google's own retries give one attempt the whole minute, and stay on a connection that hangs. */
async function publishPatiently(
  pubsub: PubSub,
  topic: string,
  messages: OutgoingMessage[],
  permit?: Permit,
): Promise<string[]> {
  const bytes = messages.reduce((sum, { data }) => sum + data.length, 0);
  const attemptMs = ATTEMPT_MS + bytes / SLOW_BYTES_PER_MS;
  const giveUpAt = performance.now() + attemptMs + RETRYING_MS;
  const hasTime = (): boolean => performance.now() < giveUpAt;
  for (let failures = 0; ; failures++) {
    const client = await rpcClient(pubsub, "PublisherClient");
    const permittedMs = permit ? await permit() : Infinity;
    const timeout = Math.round(Math.min(attemptMs * Math.min(1.3 ** failures, 2), permittedMs));
    try {
      const [response] = await client.publish({ topic, messages }, { isBundling: false, retry: null, timeout });
      return response.messageIds ?? [];
    } catch (error) {
      if (!TRANSIENT.includes(statusOf(error) ?? 0)) throw error;
      await sleep(Math.random() * Math.min(BACKOFF_MS.first * 4 ** failures, BACKOFF_MS.max));
      let isConnected = false;
      while (hasTime() && !isConnected) isConnected = await connects(pubsub, "PublisherClient");
      if (!hasTime()) throw error;
    }
  }
}
