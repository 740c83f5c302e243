// Relays a subscription into an ActiveMQ queue over STOMP, in one broker transaction a batch.
// Arguments: SUBSCRIPTION HOST:PORT QUEUE. Environment: GOOGLE_CLOUD_PROJECT.
import { PubSub } from "@google-cloud/pubsub";
import { Client } from "@stomp/stompjs";
import { relay, type ReceivedEvent } from "reliable-pubsub/client";

const [subscription, broker, queue] = process.argv.slice(2);
if (!subscription || !broker || !queue) {
  console.error("Usage: activemq-relay SUBSCRIPTION HOST:PORT QUEUE");
  process.exit(2);
}
const { hostname, port } = new URL(`tcp://${broker}`);

/** Resolves only on the broker's receipt for the commit. Each batch has its own connection, so none is left broken. */
async function sink(batch: ReceivedEvent[]): Promise<void> {
  // This package has types only for `import`.
  const { TCPWrapper } = await import("@stomp/tcp-wrapper");
  const client = new Client({ webSocketFactory: () => new TCPWrapper(hostname, Number(port)), reconnectDelay: 0 });
  let timer: NodeJS.Timeout | undefined;
  try {
    await new Promise<unknown>((resolve, reject) => {
      timer = setTimeout(() => reject(new Error("ActiveMQ did not commit within a minute")), 60_000);
      client.onWebSocketClose = () => reject(new Error("The connection to ActiveMQ closed"));
      client.onStompError = ({ headers }) => reject(new Error(`ActiveMQ refused the batch: ${headers.message}`));
      client.onConnect = () => {
        const { id: transaction } = client.begin();
        for (const { data, eventId, key, attributes } of batch) {
          // Attributes go in one header, so that one named `expires` or `destination` cannot steer the broker.
          const encoded = new URLSearchParams(attributes).toString();
          const headers = { transaction, persistent: "true", eventId, attributes: encoded };
          const group = key ? { JMSXGroupID: key } : undefined;
          client.publish({ destination: `/queue/${queue}`, binaryBody: data, headers: { ...headers, ...group } });
        }
        client.watchForReceipt("committed", resolve);
        // The library's own `commit` cannot ask for a receipt.
        client.webSocket?.send(`COMMIT\ntransaction:${transaction}\nreceipt:committed\n\n\0`);
      };
      client.activate();
    });
  } finally {
    clearTimeout(timer);
    await client.deactivate({ force: true });
  }
}

const pubsub = new PubSub({ projectId: process.env.GOOGLE_CLOUD_PROJECT });
// A relay cannot hold a key behind its dead letter, so it is for rows that are unordered, or can do without that.
const running = relay(pubsub, {
  subscription,
  sink,
  strictOrder: false,
  pulls: 4,
  retry: { minBackoffMs: 500, maxBackoffMs: 5000 },
});
running.on("relayed", (batch) => console.log(JSON.stringify({ relayed: batch.length })));
running.on("failed", (batch, error) => console.log(JSON.stringify({ failed: batch.length, error: error.message })));
process.once("SIGTERM", () => void running.stop());
