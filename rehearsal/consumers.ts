// Stand-ins for the services: they take what a subscription delivers, and ack or nack as a scene decides.
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import type { v1 } from "@google-cloud/pubsub";

export type Attributes = Readonly<Record<string, string | undefined>>;

/** True to ack. */
export type Handler = (attributes: Attributes) => boolean;

export interface Consumer {
  handler: Handler;
  /** Handles what is due now. `expected` lets a push consumer know when its requests have arrived. */
  work(expected?: () => boolean): Promise<void>;
  /** Stops or restarts delivery, for a consumer that cannot simply stop asking. */
  setRunning?(running: boolean): Promise<unknown>;
}

export function pullConsumer(client: v1.SubscriberClient, subscription: string): Consumer {
  const consumer: Consumer = {
    handler: () => true,
    async work() {
      // Nacks wait until the end. Without backoff they would come straight back, and this would never finish.
      const failed: string[] = [];
      for (;;) {
        const [{ receivedMessages }] = await client.pull({ subscription, maxMessages: 1000, returnImmediately: true });
        if (!receivedMessages?.length) break;
        const ackIds: string[] = [];
        for (const { ackId, message } of receivedMessages) {
          const isAcked = consumer.handler(message?.attributes ?? {});
          if (ackId) (isAcked ? ackIds : failed).push(ackId);
        }
        if (ackIds.length > 0) await client.acknowledge({ subscription, ackIds });
      }
      while (failed.length > 0)
        await client.modifyAckDeadline({ subscription, ackIds: failed.splice(0, 1000), ackDeadlineSeconds: 0 });
    },
  };
  return consumer;
}

/** How long a push consumer waits for another request: once it has all that it expects, and until then. */
const QUIET_MS = 60;
const PATIENCE_MS = 5000;

/** A loopback server that takes the place of every push endpoint. */
export class PushEndpoint {
  private readonly consumers: Consumer[] = [];
  private lastRequestAt = 0;
  private readonly server = createServer((request, response) => {
    void json(request).then((body) => {
      const { attributes = {} } = (body as { message: { attributes?: Attributes } }).message;
      response.writeHead(this.consumers[Number(request.url?.slice(1))]?.handler(attributes) ? 204 : 500).end();
      this.lastRequestAt = Date.now();
    });
  });

  async consumer(client: v1.SubscriberClient, subscription: string): Promise<Consumer> {
    if (!this.server.listening) await once(this.server.listen(0, "127.0.0.1"), "listening");
    const pushEndpoint = `http://127.0.0.1:${(this.server.address() as AddressInfo).port}/${this.consumers.length}`;
    const consumer: Consumer = {
      handler: () => true,
      setRunning: (running) => client.modifyPushConfig({ subscription, pushConfig: running ? { pushEndpoint } : {} }),
      work: async (expected = () => true) => {
        const started = Date.now();
        const quietForMs = (): number => Date.now() - Math.max(started, this.lastRequestAt);
        while (quietForMs() < (expected() ? QUIET_MS : PATIENCE_MS)) await sleep(10);
      },
    };
    this.consumers.push(consumer);
    await consumer.setRunning?.(true);
    return consumer;
  }

  close(): void {
    this.server.close().closeAllConnections();
  }
}
