import { PubSub } from "@google-cloud/pubsub";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createServer, type RequestListener, type Server as HttpServer } from "node:http";
import type { AddressInfo } from "node:net";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import {
  consume,
  MemoryStore,
  OrderedPublisher,
  pushHandler,
  relay,
  type ConsumeOptions,
  type PushOptions,
  type RelayOptions,
} from "../../client";
import { ownAttributes } from "../../client/attributes";
import { publishBatch } from "../../client/transport/publish";
import { Puller, type PulledMessage } from "../../client/transport/puller";
import { serviceAgent } from "../../sandbox/iam/policies";

export const PROJECT = "demo-client";

export const PUSHER = { serviceAccount: `pusher@${PROJECT}.iam.gserviceaccount.com`, audience: "ledger" };

/** For a test that is about neither the store nor strict order. */
export const lenient = () => ({ store: new MemoryStore() as any, strictOrder: false, logger: false as const });

export const policy = (role: string, member: string) => ({
  bindings: [{ role: `roles/pubsub.${role}`, members: [member] }],
});

export async function until(condition: () => unknown, timeoutMs = 45_000) {
  const deadline = Date.now() + timeoutMs;
  while (!(await condition())) {
    if (Date.now() > deadline) throw new Error(`Timed out waiting for ${condition.toString()}`);
    await sleep(10);
  }
}

/** A promise that the test resolves, to hold a handler or a sink where it wants it. */
export function gate() {
  let open!: () => void;
  const opened = new Promise<void>((resolve) => (open = resolve));
  return { open, opened };
}

export const range = (length: number) => Array.from({ length }, (_, index) => index);
export const idsOf = (messages: PulledMessage[]) => messages.map(({ attributes }) => attributes.eventId!);
export const ofKey = (ids: string[], key: string) => ids.filter((id) => id.startsWith(`${key}:`));

/** Runs a Node program. `lines` are the JSON lines that it prints, and `logs` those of the client's logger. */
export function runProgram(args: string[], env: Record<string, string>) {
  const child = spawn(process.execPath, args, { env: { ...process.env, ...env }, stdio: ["ignore", "pipe", "pipe"] });
  const [lines, logs]: any[][] = [[], []];
  createInterface(child.stdout).on("line", (line) => lines.push(JSON.parse(line)));
  createInterface(child.stderr).on("line", (line) =>
    line.startsWith('{"severity"') ? logs.push(JSON.parse(line)) : console.error(line),
  );
  const exited = new Promise((resolve) => child.once("close", (code, signal) => resolve(code ?? signal)));
  const kill = (signal: NodeJS.Signals) => (child.kill(signal), exited);
  return { lines, logs, exited, kill };
}

type Server = { host: string } & ({ stop(): Promise<void> } | { close(): Promise<void> });

/** A Pub/Sub server for the tests of the enclosing `describe`. What a test starts through it is stopped after it. */
export class Rig<S extends Server = Server> {
  server!: S;
  pubsub!: PubSub;
  private cleanups: (() => unknown)[] = [];
  private queues = 0;

  constructor(start: () => Promise<S>, Client = PubSub) {
    before(async () => {
      this.server = await start();
      this.pubsub = new Client({ projectId: PROJECT, apiEndpoint: this.server.host });
    });
    afterEach(async () => {
      for (const cleanup of this.cleanups.splice(0).reverse()) await cleanup();
    });
    after(async () => {
      const server: Server = this.server;
      await this.pubsub.close();
      await ("stop" in server ? server.stop() : server.close());
    });
  }

  defer(cleanup: () => unknown) {
    this.cleanups.push(cleanup);
  }

  /** Pulls until it has `count` messages. It acks them, so that their keys move on. */
  async take(subscription: string, count: number) {
    const puller = new Puller(this.pubsub, subscription);
    const taken: PulledMessage[] = [];
    await until(async () => {
      const messages = await puller.pull(1000, { timeoutMs: 10_000 });
      await puller.ack(messages);
      return taken.push(...messages) >= count;
    }).finally(() => puller.close());
    return taken;
  }

  /** Serves on loopback until the test ends, and returns the URL. */
  async serve(given: RequestListener | HttpServer) {
    const server = typeof given === "function" ? createServer(given) : given;
    await once(server.listen(0, "127.0.0.1"), "listening");
    this.defer(() => server.close().closeAllConnections());
    return `http://127.0.0.1:${(server.address() as AddressInfo).port}/`;
  }

  /** Runs a Node program against the server, and gathers the JSON lines that it prints. */
  run(args: string[], extra: Record<string, string> = {}) {
    const program = runProgram(args, {
      PUBSUB_EMULATOR_HOST: this.server.host,
      GOOGLE_CLOUD_PROJECT: PROJECT,
      ...extra,
    });
    this.defer(() => program.kill("SIGKILL"));
    return program;
  }

  /** A new topic, subscription, dead-letter topic and drain. `maxAttempts` adds Google's own forwarding. */
  async queue({ ordered = true, maxAttempts = 0, exactlyOnce = false, topicId = `topic-${this.queues++}` } = {}) {
    const { pubsub } = this;
    const subscriptionId = `${topicId}-processor`;
    const [topic] = await pubsub.createTopic(topicId);
    const [deadLetters] = await pubsub.createTopic(`${subscriptionId}-dlq`);
    const [drain] = await deadLetters.createSubscription(`${subscriptionId}-drain`);
    const [subscription] = await topic.createSubscription(subscriptionId, {
      enableMessageOrdering: ordered,
      enableExactlyOnceDelivery: exactlyOnce,
      ackDeadlineSeconds: 10,
      ...(maxAttempts && { deadLetterPolicy: { deadLetterTopic: deadLetters.name, maxDeliveryAttempts: maxAttempts } }),
    });
    // The sandbox, like Google, counts attempts only with these grants. The emulator has no IAM.
    if (maxAttempts && "actAs" in this.server) {
      await subscription.iam.setPolicy(policy("subscriber", `serviceAccount:${serviceAgent(PROJECT)}`));
      await deadLetters.iam.setPolicy(policy("publisher", `serviceAccount:${serviceAgent(PROJECT)}`));
    }
    // The shape of the stack's output for a row.
    const row = {
      subscription: subscription.name,
      topic: topic.name,
      deadLetterTopic: deadLetters.name,
      drain: drain.name,
      retry: { maxAttempts: maxAttempts || 5, minBackoffMs: 5, maxBackoffMs: 20 },
    };
    const publisher = new OrderedPublisher(pubsub, topic.name);
    const warnings: string[] = [];
    const track = <T extends { stop(options: object): Promise<void>; on(name: any, listener: any): unknown }>(
      it: T,
    ) => {
      it.on("warning", (warning: Error) => warnings.push(warning.message));
      this.defer(() => it.stop({ timeoutMs: 0 }));
      return it;
    };
    const publish = (ids: string[]) =>
      Promise.all(ids.map((id) => publisher.publish({ eventId: id, key: /^(.*):/.exec(id)?.[1], json: { id } })));
    return {
      ...row,
      row,
      subscriptionId,
      publisher,
      warnings,
      /** `a:1` has the key `a`, and `a1` has none. */
      publish,
      consume: <T = undefined>(options: Partial<ConsumeOptions<T>> & Pick<ConsumeOptions<T>, "handler">) =>
        track(consume<T>(pubsub, { ...lenient(), ...row, ackDeadlineSeconds: 10, ...options })),
      pushHandler: <T = undefined>(options: Partial<PushOptions<T>> & Pick<PushOptions<T>, "handler">) =>
        track(pushHandler<T>(pubsub, { ...lenient(), ...row, verify: PUSHER, ...options })),
      /** From now on, the subscription pushes with the token of `PUSHER`. */
      pushTo: (pushEndpoint: string, { unwrap = false } = {}) =>
        subscription.modifyPushConfig({
          pushEndpoint,
          oidcToken: { serviceAccountEmail: PUSHER.serviceAccount, audience: PUSHER.audience },
          ...(unwrap && { noWrapper: { writeMetadata: true } }),
        }),
      /** From now on, each dead letter is sent back to the topic. */
      replayAll: () =>
        track(
          relay(pubsub, {
            subscription: drain.name,
            strictOrder: false,
            async sink(letters) {
              for (const { data, key: orderingKey, attributes } of letters) {
                await publishBatch(pubsub, topic.name, [{ data, orderingKey, attributes: ownAttributes(attributes) }]);
              }
            },
          }),
        ),
      relay: (options: Omit<RelayOptions, "subscription"> & { subscription?: string }) =>
        track(relay(pubsub, { strictOrder: false, logger: false, ...row, ...options })),
    };
  }
}
