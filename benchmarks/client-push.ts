// pushHandler beside a bare handler that parses the body and verifies the token with the same library. Each serves in
// a process of its own, and gets wrapped messages of 1 KB on 100 keys.
// Usage: node dist/benchmarks/client-push.js [ROUNDS]. It exits with 1 if the target is missed.
import { PubSub } from "@google-cloud/pubsub";
import { OAuth2Client } from "google-auth-library";
import { fork } from "node:child_process";
import { once } from "node:events";
import { Agent, createServer, request, type IncomingMessage, type RequestListener } from "node:http";
import type { AddressInfo } from "node:net";
import { MemoryStore, pushHandler } from "../client";
import { startSandbox } from "../sandbox";
import { idToken } from "../sandbox/iam/id-tokens";
import { sideBySide } from "./client-bench";
import { Results } from "./results";

const ROUNDS = Number(process.argv[2] ?? 5);
const [REQUESTS, KEYS, AT_ONCE] = [10_000, 100, 25];
const verify = { serviceAccount: "pusher@demo-bench.iam.gserviceaccount.com", audience: "bench" };
const data = Buffer.from(JSON.stringify({ text: "x".repeat(1013) })).toString("base64");

const listeners = {
  ours(host: string): RequestListener {
    const pubsub = new PubSub({ projectId: "demo-bench", apiEndpoint: host });
    return pushHandler(pubsub, {
      subscription: "bench",
      store: new MemoryStore(),
      strictOrder: false,
      verify,
      handler: (event) => event.json(),
    });
  },

  bare(host: string): RequestListener {
    const client = new OAuth2Client({
      endpoints: { oauth2FederatedSignonPemCertsUrl: `http://${host}/oauth2/v1/certs` },
    });
    const statusOf = async (authorization: string, body: Buffer): Promise<number> => {
      const ticket = await client.verifyIdToken({ idToken: authorization.slice(7), audience: verify.audience });
      if (ticket.getPayload()?.email !== verify.serviceAccount) return 403;
      const { message } = JSON.parse(body.toString()) as { message: { data: string } };
      JSON.parse(Buffer.from(message.data, "base64").toString());
      return 204;
    };
    return (incoming, response) => {
      const chunks: Buffer[] = [];
      incoming.on("data", (chunk: Buffer) => chunks.push(chunk));
      incoming.on("end", () => {
        void statusOf(incoming.headers.authorization!, Buffer.concat(chunks)).then((status) =>
          response.writeHead(status).end(),
        );
      });
    };
  },
};

let events = 0;

/** Requests a second. Each sender has keys of its own, since Pub/Sub pushes one message of a key at a time. */
async function rate(port: number): Promise<number> {
  const agent = new Agent({ keepAlive: true });
  const authorization = `Bearer ${idToken(verify.serviceAccount, verify.audience, Date.now())}`;
  const options = { host: "127.0.0.1", port, agent, method: "POST", headers: { authorization } };
  const send = async (sender: number): Promise<void> => {
    for (let n = sender; n < REQUESTS; n += AT_ONCE) {
      const [messageId, orderingKey, publishTime] = [String(events++), `key-${n % KEYS}`, new Date()];
      const message = { messageId, orderingKey, publishTime, data, attributes: { eventId: messageId } };
      const [response] = (await once(request(options).end(JSON.stringify({ message })), "response")) as [
        IncomingMessage,
      ];
      if (response.resume().statusCode !== 204) throw new Error(`A push got ${response.statusCode}`);
    }
  };
  const start = performance.now();
  await Promise.all(Array.from({ length: AT_ONCE }, (_, sender) => send(sender)));
  agent.destroy();
  return (REQUESTS * 1000) / (performance.now() - start);
}

async function main(): Promise<void> {
  process.env.METADATA_SERVER_DETECTION = "none";
  const sandbox = await startSandbox();
  const servers = ["ours", "bare"].map((side) => fork(__filename, [side, sandbox.host]));
  const results = new Results("Push");
  try {
    const ports = await Promise.all(servers.map(async (server) => (await once(server, "message"))[0] as number));
    for (const port of ports) await rate(port);
    const { ratio, text } = await sideBySide(
      ROUNDS,
      () => rate(ports[0]!),
      () => rate(ports[1]!),
    );
    results.add("pushHandler", text, "0.8 or more", ratio >= 0.8);
  } finally {
    results.print();
    for (const server of servers) server.kill();
    await sandbox.close();
  }
}

if (process.send) {
  const server = createServer(listeners[process.argv[2] as keyof typeof listeners](process.argv[3]!));
  server.listen(0, "127.0.0.1", () => process.send!((server.address() as AddressInfo).port));
} else void main();
