import { join } from "node:path";
import { DEAD_LETTER, type OutgoingMessage } from "../../../client/attributes";
import { batches } from "../../../client/batches";
import { rpcClient } from "../../../client/transport/connection";
import { publishBatch } from "../../../client/transport/publish";
import { Puller, type PulledMessage } from "../../../client/transport/puller";
import { groupBy } from "../../../model/group-by";
import { subscriptionPath, topicPath } from "../../../model/paths";
import { replayAddress, withReplayClause } from "../../../model/replay-filter";
import { Connection, type Api } from "../../../operations/google";
import { startSandbox, type Sandbox } from "../../../sandbox";
import { serviceAgent } from "../../../sandbox/iam/policies";
import { policy } from "../../client/rig";
import { ROOT, run } from "../../support/project";

export const MAIN = join(ROOT, "dist/cli/main.js");
export const PROJECT = "demo-oncall";
export const BUCKET = "demo-oncall-quarantine";
/** When the tests' events were first published. */
export const EPOCH = Date.now() - 2 * 86_400_000;

export interface Seed {
  /** The `eventId`. `a:1` has the key `a`. */
  event?: string;
  data?: string | Buffer;
  key?: string;
  /** Milliseconds after `EPOCH`. Default: its place in the list. */
  at?: number;
  /** `null` leaves out Google's attributes. Default: billing. */
  source?: string | null;
  attributes?: Record<string, string>;
}

export const events = (messages: readonly OutgoingMessage[]) => messages.map(({ attributes }) => attributes.eventId!);
export const seeds = (...ids: string[]) => ids.map((event) => ({ event }));
export const reasons = ({ problems }: { problems: readonly { reason: string }[] }) =>
  problems.map(({ reason }) => reason).join("\n");
export const recordOf = (id: string | undefined) => `dlq-quarantine/dead-sub/${id}.json`;
export const because = (reason: string) => ({ [DEAD_LETTER.reason]: reason });
export const counts = (given: object) => ({ replayed: 0, quarantined: 0, skipped: 0, failed: 0, left: 0, ...given });

/** Monitoring has a gap in the oldest message's age alone. */
export function loseAges(connection: Connection) {
  const list = connection.list.bind(connection);
  connection.list = async (call, field) => (/oldest/.test(JSON.stringify(call)) ? [] : list(call, field));
}

/** The topic `orders`, with `billing` and `shipping`, which share the queue `dead` and its drain, `dead-sub`. */
export class World {
  connection!: Connection;
  sandbox!: Sandbox;
  /** How far the server's clock is behind. */
  private lag = 0;

  /** A new one for each test of the enclosing `describe`. */
  static perTest() {
    const world = new World();
    beforeEach(() => world.start());
    afterEach(() => world.stop());
    return world;
  }

  async start(lagMs = 0, seed = 1) {
    this.lag = lagMs;
    this.sandbox = await startSandbox({ clock: () => Date.now() - this.lag, seed });
    await this.build(this.sandbox.host);
    await this.post("storage", "storage/v1/b", { name: BUCKET }, { project: PROJECT });
    await this.connection.pubsub.topic("dead").iam.setPolicy(this.agent("publisher"));
    return this;
  }

  async build(emulatorHost: string) {
    this.connection = new Connection({ project: PROJECT, emulatorHost });
    for (const topic of ["orders", "dead"]) await this.connection.pubsub.createTopic(topic);
    await this.subscribe("dead-sub", { topic: topicPath(PROJECT, "dead"), labels: { "quarantine-bucket": BUCKET } });
    for (const name of ["billing", "shipping"]) await this.source(name);
  }

  async stop() {
    await this.connection.close();
    await this.sandbox?.close();
  }

  /** Lets every lease run out. It uses up a minute of the lag given to `start`. */
  expireLeases() {
    this.lag -= 61_000;
    this.sandbox.skip(0);
  }

  /** Seeds ten minutes ago, so that a late sample of Monitoring counts them. It starts the world afresh. */
  async seedEarlier(list: Seed[]) {
    await this.stop();
    await this.start(600_000);
    await this.seed(list);
    this.lag = 0;
    this.sandbox.skip(0);
  }

  /** Calls `work` with the arguments of an operation on `billing`, for someone whose own project is another. */
  async fromElsewhere<T>(work: (connection: Connection, options: any) => Promise<T>) {
    const connection = new Connection({ project: "demo-elsewhere", emulatorHost: this.sandbox.host });
    return work(connection, this.on(subscriptionPath(PROJECT, "billing"))[1]).finally(() => connection.close());
  }

  async subscribe(name: string, settings: object = {}) {
    const client = await rpcClient(this.connection.pubsub, "SubscriberClient");
    const path = name.includes("/") ? name : subscriptionPath(PROJECT, name);
    await client.createSubscription({ name: path, topic: topicPath(PROJECT, "orders"), ...settings });
  }

  /** A subscription as the stack would make it. */
  async source(name: string, { topic = topicPath(PROJECT, "orders"), ...settings }: Record<string, unknown> = {}) {
    await this.subscribe(name, {
      topic,
      labels: { consumer: `${name}-worker` },
      // The emulator cannot dead-letter from an ordered subscription.
      enableMessageOrdering: Boolean(this.sandbox),
      filter: withReplayClause(replayAddress(topic as string, subscriptionPath(PROJECT, name))),
      deadLetterPolicy: { deadLetterTopic: topicPath(PROJECT, "dead"), maxDeliveryAttempts: 5 },
      ...settings,
    });
    if (this.sandbox) await this.connection.pubsub.subscription(name).iam.setPolicy(this.agent("subscriber"));
  }

  /** A source that exports to BigQuery. */
  async exporter(name: string) {
    const bindings = [{ role: "roles/bigquery.dataEditor", members: [`serviceAccount:${serviceAgent(PROJECT)}`] }];
    await this.post("cloudresourcemanager", `v1/projects/${PROJECT}:setIamPolicy`, { policy: { bindings } });
    await this.source(name, { bigqueryConfig: { table: `${PROJECT}.raw.orders` } });
  }

  /** Puts dead letters on the drain, as Google would have forwarded them, and returns their IDs. */
  async seed(list: Seed[]) {
    const messages = list.map(({ event, source = "billing", ...seed }, index) => {
      const attributes = {
        ...(event && { eventId: event }),
        ...(source && {
          [DEAD_LETTER.subscription]: source,
          [DEAD_LETTER.project]: PROJECT,
          [DEAD_LETTER.deliveryCount]: "5",
          [DEAD_LETTER.publishTime]: new Date(EPOCH + (seed.at ?? index)).toISOString(),
        }),
        ...seed.attributes,
      };
      const orderingKey = seed.key ?? /^(.*):/.exec(event ?? "")?.[1];
      return { data: Buffer.from(seed.data ?? `{"id":"${event}"}`), attributes, orderingKey };
    });
    const ids = new Map<object, string>();
    for (const ofOneKey of groupBy(messages, ({ orderingKey }) => orderingKey).values()) {
      for (const batch of batches(ofOneKey, { items: 1000, bytes: 1e6 }, ({ data }) => data.length))
        (await this.publish("dead", ...batch)).forEach((id, index) => ids.set(batch[index]!, id));
    }
    return messages.map((message) => ids.get(message)!);
  }

  publish(topic: string, ...messages: OutgoingMessage[]) {
    return publishBatch(this.connection.pubsub, topic, messages);
  }

  /** All that a subscription holds, in the order of delivery. It acks them. */
  take(subscription: string) {
    return this.pullAll(subscription, (puller, messages) => puller.ack(messages));
  }

  /** All that a subscription would give now. It stays there. */
  look(subscription: string) {
    return this.pullAll(subscription, async () => {});
  }

  onDrain() {
    return this.look("dead-sub");
  }

  /** Fails what a subscription holds until Google's policy has forwarded it. */
  async reject(subscription: string) {
    await this.pullAll(subscription, (puller, messages) => puller.release(messages));
  }

  /** Every record and mark in the bucket, parsed, by name. */
  async objects(folders = /^(?!dlq-leases)/) {
    const call = { api: "storage", path: `storage/v1/b/${BUCKET}/o`, action: "read the bucket", role: "" } as const;
    const objects: Record<string, any> = {};
    for (const { name } of await this.connection.list<{ name: string }>(call, "items")) {
      if (!folders.test(name)) continue;
      const path = `${call.path}/${encodeURIComponent(name)}`;
      objects[name] = await this.connection.call({ ...call, path, query: { alt: "media" } });
    }
    return objects;
  }

  /** Writes an object, as something other than the runbook might. */
  async store(name: string, content: string) {
    const path = `upload/storage/v1/b/${BUCKET}/o`;
    await this.post("storage", path, Buffer.from(content), { uploadType: "media", name });
  }

  /** An alert on the drain's depth, for a minute. */
  async alert(above = 0, { notifies = true } = {}) {
    const email = { type: "email", displayName: "On call", labels: { email_address: "oncall@example.com" } };
    const channel = await this.post("monitoring", `v3/projects/${PROJECT}/notificationChannels`, email);
    const filter = [
      'metric.type = "pubsub.googleapis.com/subscription/num_undelivered_messages"',
      'resource.type = "pubsub_subscription"',
      'resource.labels.subscription_id = "dead-sub"',
    ].join(" AND ");
    const conditionThreshold = { filter, comparison: "COMPARISON_GT", thresholdValue: above, duration: "60s" };
    const conditions = [{ displayName: "depth", conditionThreshold }];
    await this.post("monitoring", `v3/projects/${PROJECT}/alertPolicies`, {
      displayName: "DLQ",
      combiner: "OR",
      conditions,
      notificationChannels: notifies ? [(channel as { name: string }).name] : [],
    });
  }

  /** Writes errors as a Cloud Run service. */
  async log(service: string, ...entries: object[]) {
    await this.post("logging", "v2/entries:write", {
      logName: `projects/${PROJECT}/logs/stderr`,
      resource: { type: "cloud_run_revision", labels: { service_name: service } },
      entries: entries.map((entry) => ({ severity: "ERROR", ...entry })),
    });
  }

  post(api: Api, path: string, body: object, query = {}) {
    return this.connection.call({ api, path, body, query, action: `post to ${path}`, role: "" });
  }

  /** Runs the built `dlq` command, with no terminal. */
  cli(...args: string[]) {
    const env = { PUBSUB_EMULATOR_HOST: this.connection.emulatorHost! };
    return run(process.execPath, [MAIN, "dlq", ...args, "--project", PROJECT], { env });
  }

  /** The arguments of an operation, with a short wait on empty pulls. */
  on<T extends object>(name: string, options = {} as T) {
    return [this.connection, { name, waitMs: 20, by: "ana", ...options }] as const;
  }

  private agent(role: string) {
    return policy(role, `serviceAccount:${serviceAgent(PROJECT)}`);
  }

  private async pullAll(subscription: string, then: (puller: Puller, messages: PulledMessage[]) => Promise<void>) {
    const puller = new Puller(this.connection.pubsub, subscription);
    const all: PulledMessage[] = [];
    for (let messages; (messages = await puller.pull(1000, { returnImmediately: true })).length > 0;) {
      all.push(...messages);
      await then(puller, messages);
    }
    await puller.close();
    return all;
  }
}
