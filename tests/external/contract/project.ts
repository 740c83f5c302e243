import { randomBytes } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { PubSub, v1 } from "@google-cloud/pubsub";
import { credentials } from "@grpc/grpc-js";
import { GoogleAuth, PassThroughClient } from "google-auth-library";

export const [INVALID_ARGUMENT, NOT_FOUND, ALREADY_EXISTS, FAILED_PRECONDITION] = [3, 5, 6, 9].map((code) => ({
  code,
}));

/** The scene that a case needs did not come about, so it neither held nor failed. */
export class CannotTell extends Error {}

/** Google's grants and metrics take minutes. */
const PATIENCE_MS = { google: 12 * 60_000, local: 30_000 };
const PAUSE_MS = { google: 1000, local: 5 };

/** Google's clients for one project, on Google Cloud or at a local host. All that it makes has its prefix. */
export class Project {
  readonly prefix = `reliable-pubsub-test-${randomBytes(4).toString("hex")}`;
  id!: string;
  path!: string;
  pubsub!: PubSub;
  publisher!: v1.PublisherClient;
  subscriber!: v1.SubscriberClient;
  schemas!: v1.SchemaServiceClient;
  /** New for each case. */
  topic!: string;
  isStopping = false;
  private host?: string;
  private auth!: GoogleAuth;
  private names = 0;

  connect(projectId: string, host?: string) {
    [this.id, this.path, this.host] = [projectId, `projects/${projectId}`, host];
    const url = host && new URL(`http://${host}`);
    const local = url && { servicePath: url.hostname, port: Number(url.port), sslCreds: credentials.createInsecure() };
    this.pubsub = new PubSub({ projectId, apiEndpoint: host });
    this.publisher = new v1.PublisherClient({ projectId, ...local });
    this.subscriber = new v1.SubscriberClient({ projectId, ...local });
    this.schemas = new v1.SchemaServiceClient({ projectId, ...local });
    const scopes = "https://www.googleapis.com/auth/cloud-platform";
    this.auth = new GoogleAuth({ projectId, scopes, authClient: host ? new PassThroughClient() : undefined });
  }

  async close() {
    await Promise.all([this.pubsub, this.publisher, this.subscriber, this.schemas].map((client) => client?.close()));
  }

  async rest(api: string, method: string, path: string, data?: object): Promise<any> {
    const url = new URL(path, this.host ? `http://${this.host}` : `https://${api}.googleapis.com`);
    return (await this.auth.request({ url, method, data, timeout: 60_000, noProxy: this.host ? [url] : [] })).data;
  }

  /** Tries until the answer is truthy, and gives it. */
  async eventually<T>(what: string, attempt: () => T | Promise<T>): Promise<NonNullable<T>> {
    const where = this.host ? "local" : "google";
    for (const deadline = Date.now() + PATIENCE_MS[where]; Date.now() < deadline && !this.isStopping;) {
      const answer = await attempt();
      if (answer) return answer;
      await sleep(PAUSE_MS[where]);
    }
    throw new Error(`waited in vain for ${what}`);
  }

  /** Once it is stopping, nothing more can be made. */
  newName(kind: string) {
    if (this.isStopping) throw new Error("stopped");
    return `${this.path}/${kind}/${this.prefix}-${this.names++}`;
  }

  async createTopic(settings: object = {}) {
    return (await this.publisher.createTopic({ name: this.newName("topics"), ...settings }))[0].name!;
  }

  async subscribe(settings: object = {}) {
    const request = { name: this.newName("subscriptions"), topic: this.topic, ...settings };
    return (await this.subscriber.createSubscription(request))[0].name!;
  }

  publish(bodies: string[], extra: object = {}, topic = this.topic) {
    return this.publisher.publish({ topic, messages: bodies.map((body) => ({ data: Buffer.from(body), ...extra })) });
  }

  /** On Google, a pull that may not wait seldom gets anything. The emulator would hold an empty one for long. */
  async pull(subscription: string): Promise<any[]> {
    const request = { subscription, maxMessages: 100, returnImmediately: Boolean(this.host) };
    return (await this.subscriber.pull(request))[0].receivedMessages!;
  }

  /** The latest delivery of each message, once there are that many. */
  async receive(subscription: string, atLeast: number, { ack = false } = {}) {
    const byId = new Map<string, any>();
    await this.eventually(`${atLeast} messages`, async () => {
      const received = await this.pull(subscription);
      if (ack && received.length > 0) await this.ack(subscription, received);
      for (const each of received) byId.set(each.message.messageId, each);
      return byId.size >= atLeast;
    });
    return [...byId.values()];
  }

  ack(subscription: string, received: any[]) {
    return this.subscriber.acknowledge({ subscription, ackIds: received.map(({ ackId }) => ackId) });
  }

  /** With 0 seconds, a nack. */
  async modify(subscription: string, received: any[], ackDeadlineSeconds: number) {
    const ackIds = received.map(({ ackId }) => ackId);
    if (ackIds.length > 0) await this.subscriber.modifyAckDeadline({ subscription, ackDeadlineSeconds, ackIds });
  }

  /** The emulator has no IAM, and forwards without `grants`. */
  async deadLetterPath({ grants = true, ...settings }: Record<string, unknown> = {}) {
    const deadLetterTopic = await this.createTopic();
    const drain = await this.subscribe({ topic: deadLetterTopic });
    const source = await this.subscribe({ deadLetterPolicy: { deadLetterTopic, maxDeliveryAttempts: 5 }, ...settings });
    if (grants) {
      const { projectNumber } = await this.rest("cloudresourcemanager", "GET", `v1/${this.path}`);
      const members = [`serviceAccount:service-${projectNumber}@gcp-sa-pubsub.iam.gserviceaccount.com`];
      for (const [resource, role] of [
        [deadLetterTopic, "publisher"],
        [source, "subscriber"],
      ]) {
        const policy = { bindings: [{ role: `roles/pubsub.${role}`, members }] };
        await this.rest("pubsub", "POST", `v1/${resource}:setIamPolicy`, { policy });
      }
    }
    return { source, drain };
  }

  /** Finds them by the prefix, so also those whose creation was never answered. Says what it could not remove. */
  async removeAll(): Promise<string[]> {
    this.isStopping = true;
    const failures: string[] = [];
    const kinds = [
      ...["alertPolicies", "notificationChannels"].map((kind) => ["monitoring", "v3", kind]),
      ...["snapshots", "subscriptions", "topics", "schemas"].map((kind) => ["pubsub", "v1", kind]),
    ];
    for (const [api, version, kind] of kinds) {
      const note = (what: string) => (error: Error) => void failures.push(`${what}: ${error.message}`);
      for (const name of (await this.own(api, version, kind).catch(note(`listing ${kind}`))) ?? []) {
        await this.rest(api, "DELETE", `${version}/${name}`).catch(note(name));
      }
    }
    return failures;
  }

  private async own(api: string, version: string, kind: string) {
    const names: string[] = [];
    let pageToken = "";
    do {
      const page = await this.rest(api, "GET", `${version}/${this.path}/${kind}?${new URLSearchParams({ pageToken })}`);
      for (const { name, displayName } of page[kind] ?? []) {
        if ((displayName ?? name.split("/").at(-1)).startsWith(this.prefix)) names.push(name);
      }
      pageToken = page.nextPageToken;
    } while (pageToken);
    return names;
  }
}
