import type { PubSub } from "@google-cloud/pubsub";
import type { Interceptor } from "@grpc/grpc-js";
import { setTimeout as sleep } from "node:timers/promises";
import type { OutgoingMessage } from "../attributes";
import { explain, statusOf, TRANSIENT } from "../errors";
import { connects, fullName, rpcClient } from "./connection";

const ATTEMPT_MS = 10_000;
/** A large request gets more time, so that it passes a link this slow. */
const SLOW_BYTES_PER_MS = 200;
const RETRYING_MS = 60_000;
const BACKOFF_MS = { first: 100, max: 5000 };

/** Messages, or a whole `PublishRequest` that is already encoded. Only gRPC can send that. */
type Request = OutgoingMessage[] | Uint8Array;

/**
 * Sends one request and returns the message IDs. The messages must share an ordering key and fit in a request.
 * Transient failures, and attempts that hang, are retried for about a minute.
 *
 * `Topic.publishMessage` is no use here: it forgets a paused key, and rewrites `{{projectId}}` inside attributes.
 */
export async function publishBatch(pubsub: PubSub, topic: string, request: Request): Promise<string[]> {
  try {
    return await publishPatiently(pubsub, await fullName(pubsub, "topics", topic), request);
  } catch (error) {
    throw explain(error, "publish to", topic, "publisher");
  }
}

/** Google's own retries give one attempt the whole minute, and stay on a connection that hangs. */
async function publishPatiently(pubsub: PubSub, topic: string, request: Request): Promise<string[]> {
  const { messages, bytes, otherArgs } = Array.isArray(request)
    ? { messages: request, bytes: request.reduce((sum, { data }) => sum + data.length, 0) }
    : { messages: [], bytes: request.length, otherArgs: { options: { interceptors: [sending(request)] } } };
  const attemptMs = ATTEMPT_MS + bytes / SLOW_BYTES_PER_MS;
  const giveUpAt = performance.now() + attemptMs + RETRYING_MS;
  const hasTime = (): boolean => performance.now() < giveUpAt;
  for (let failures = 0; ; failures++) {
    const client = await rpcClient(pubsub, "PublisherClient");
    try {
      const timeout = Math.round(attemptMs * Math.min(1.3 ** failures, 2));
      const options = { isBundling: false, retry: null, timeout, ...(otherArgs && { otherArgs }) };
      const [response] = await client.publish({ topic, messages }, options);
      return response.messageIds ?? [];
    } catch (error) {
      if (!TRANSIENT.includes(statusOf(error)!)) throw error;
      await sleep(Math.random() * Math.min(BACKOFF_MS.first * 4 ** failures, BACKOFF_MS.max));
      while (hasTime() && !(await connects(pubsub, "PublisherClient")));
      if (!hasTime()) throw error;
    }
  }
}

/** Has one call send these bytes in place of its own request. */
function sending(encoded: Uint8Array): Interceptor {
  return (options, next) => {
    options.method_definition.requestSerialize = () => encoded as Buffer;
    return next(options) as ReturnType<Interceptor>;
  };
}
