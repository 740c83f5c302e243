import { Activity } from "../activity";
import { ApiError } from "../errors";
import type { FaultInjector } from "../faults";
import type { Harshness } from "../harsh";
import { type Iam, serviceAgent } from "../iam/policies";
import type { Metrics } from "../monitoring/metrics";
import { Collection, projectOf, stableNumber } from "../resources";
import type { Timeline } from "../timeline";
import type { Forwarding } from "./dead-letter";
import { checkName, MAX_PER_PROJECT, sizeOf } from "./limits";
import { type google, type PubsubMessage, type SubscriptionConfig, toMillis, type Topic, toTimestamp } from "./protos";
import { Regions } from "./regions";
import { type Hold, Retained } from "./retention";
import type { Revisions } from "./schemas/revisions";
import { detachedError, type StoredTopic, Subscription, type SubscriptionHost } from "./subscription";

export type SnapshotConfig = google.pubsub.v1.ISnapshot & { name: string };

export interface Snapshot {
  config: SnapshotConfig;
  readonly topic: StoredTopic;
  readonly hold: Hold;
  readonly isOrdered: boolean;
  /** Model time. */
  readonly expiresAt: number;
}

const DELETED_TOPIC = "_deleted-topic_";
const MAX_SNAPSHOTS = 5000;

/** Everything that Pub/Sub holds, and how its parts are tied together. */
export class Broker implements SubscriptionHost {
  readonly topics = new Collection<StoredTopic>();
  readonly subscriptions = new Collection<Subscription>();
  readonly snapshots = new Collection<Snapshot>();
  readonly schemas = new Collection<Revisions>();
  readonly activity = new Activity();
  readonly regions = new Regions();
  private namesAssigned = 0;
  private lastMessageId = 1e15;

  constructor(
    readonly time: Timeline,
    readonly iam: Iam,
    readonly metrics: Metrics,
    readonly faults: FaultInjector,
    readonly harsh: Harshness,
    readonly random: () => number,
  ) {}

  /** Finds a topic for a caller who wants to do `verb` to it. */
  topic(name: string | undefined, verb: string): StoredTopic {
    checkName("topics", name);
    const topic = this.topics.find(name);
    this.iam.authorize(`pubsub.topics.${verb}`, name);
    return topic;
  }

  /** Finds a subscription, brought up to date, for a caller who wants to do `verb` to it. */
  subscription(name: string | undefined, verb?: string): Subscription {
    checkName("subscriptions", name);
    this.subscriptions.get(name)?.advance();
    const subscription = this.subscriptions.find(name);
    if (verb) this.iam.authorize(`pubsub.subscriptions.${verb}`, name);
    return subscription;
  }

  /** As {@link subscription}, for a call that needs its backlog. */
  attached(name: string | undefined, verb: string): Subscription {
    const subscription = this.subscription(name, verb);
    if (subscription.config.detached) throw detachedError();
    return subscription;
  }

  /** Finds a subscription for a caller who pulls or acks, which counts as activity. */
  consumed(name: string | undefined, host: string): Subscription {
    const subscription = this.attached(name, "consume");
    this.regions.demandAllowed(subscription.topic.config, host);
    if (subscription.deliveryType !== "pull") {
      throw new ApiError("FAILED_PRECONDITION", "This method is not supported for this subscription type.");
    }
    subscription.touch();
    return subscription;
  }

  snapshot(name: string | undefined, verb?: string): Snapshot {
    checkName("snapshots", name);
    this.expireSnapshots();
    const snapshot = this.snapshots.find(name);
    if (verb) this.iam.authorize(`pubsub.snapshots.${verb}`, name);
    return snapshot;
  }

  /** A name for a resource that was given none, in the project of another. */
  freeName(beside: string, kind: string): string {
    return `projects/${projectOf(beside)}/${kind}/assigned-${stableNumber(String(++this.namesAssigned))}`;
  }

  /** False once the topic is deleted, even if another topic has taken its name. */
  isCurrent(topic: StoredTopic): boolean {
    return this.topics.get(topic.config.name) === topic;
  }

  addTopic(config: Topic): void {
    demandRoom(this.topics, config.name);
    const topic = { config, subscriptions: new Set<Subscription>(), retained: new Retained() };
    this.topics.set(config.name, topic);
    this.configureTopic(topic, config);
  }

  configureTopic(topic: StoredTopic, config: Topic): void {
    // What the old retention has let go must not come back with a longer one.
    for (const subscription of topic.subscriptions) subscription.advance();
    topic.retained.trim(this.time.model());
    const retention = config.messageRetentionDuration;
    topic.hold = topic.retained.follow(topic.hold, retention ? toMillis(retention) : undefined, () => []);
    topic.config = config;
  }

  removeTopic(topic: StoredTopic): void {
    const { name } = topic.config;
    this.configureTopic(topic, { name });
    for (const subscription of topic.subscriptions) subscription.config.topic = DELETED_TOPIC;
    for (const snapshot of this.snapshots.values()) if (snapshot.topic === topic) snapshot.config.topic = DELETED_TOPIC;
    this.topics.delete(name);
    this.iam.policies.delete(name);
  }

  demandRoomForSnapshot(name: string): void {
    this.expireSnapshots();
    demandRoom(this.snapshots, name, MAX_SNAPSHOTS);
  }

  removeSnapshot({ config, topic, hold }: Snapshot): void {
    topic.retained.release(hold);
    topic.retained.trim(this.time.model());
    this.snapshots.delete(config.name);
    this.iam.policies.delete(config.name);
  }

  addSubscription(topic: StoredTopic, config: SubscriptionConfig): void {
    this.subscriptions.get(config.name)?.advance();
    demandRoom(this.subscriptions, config.name);
    const subscription = new Subscription(config, topic, this);
    this.subscriptions.set(config.name, subscription);
    topic.subscriptions.add(subscription);
  }

  removeSubscription(subscription: Subscription, at = this.time.model()): void {
    subscription.topic.subscriptions.delete(subscription);
    this.subscriptions.delete(subscription.name);
    this.iam.policies.delete(subscription.name);
    subscription.close(at);
  }

  hasKeyAccess({ name, kmsKeyName }: Topic): boolean {
    return !kmsKeyName || this.iam.agentMay(name, "cloudkms.cryptoKeyVersions.useToEncrypt", kmsKeyName);
  }

  demandKeyAccess(topic: Topic): void {
    if (this.hasKeyAccess(topic)) return;
    const agent = serviceAgent(projectOf(topic.name));
    const fix = `grant roles/cloudkms.cryptoKeyEncrypterDecrypter to ${agent}`;
    throw new ApiError("FAILED_PRECONDITION", `Pub/Sub cannot use the key ${topic.kmsKeyName}: ${fix}.`);
  }

  forwarding(subscription: string, deadLetterTopic: string): Forwarding {
    const topic = this.topics.get(deadLetterTopic);
    if (!topic) return "not_found";
    const isGranted =
      this.iam.agentMay(subscription, "pubsub.topics.publish", deadLetterTopic) &&
      this.iam.agentMay(subscription, "pubsub.subscriptions.consume", subscription);
    if (!isGranted) return "permission_denied";
    return this.hasKeyAccess(topic.config) ? "success" : "failed_precondition";
  }

  forward(deadLetterTopic: string, messages: PubsubMessage[]): void {
    this.publish(this.topics.find(deadLetterTopic), messages);
  }

  /** Hands messages to every subscription of the topic. They share one publish time, which therefore cannot order them. */
  publish(topic: StoredTopic, messages: PubsubMessage[]): string[] {
    const publishTime = toTimestamp(this.time.wall());
    const storedAt = this.time.model();
    const stored = messages.map((given) => {
      const message = { ...given, publishTime, messageId: String(++this.lastMessageId) };
      return { message, sequence: topic.retained.next++, storedAt, bytes: sizeOf(given) };
    });
    for (const each of stored) {
      topic.retained.add(each);
      this.activity.note("published", topic.config.name, each.message);
    }
    for (const subscription of topic.subscriptions) subscription.receive(stored);
    return stored.map(({ message }) => message.messageId);
  }

  /** Applies whatever time has made due. */
  advance(): void {
    for (const subscription of this.subscriptions.values()) subscription.advance();
    this.expireSnapshots();
    const now = this.time.model();
    for (const { retained } of this.topics.values()) retained.trim(now);
  }

  private expireSnapshots(): void {
    const now = this.time.model();
    for (const snapshot of this.snapshots.values()) if (snapshot.expiresAt <= now) this.removeSnapshot(snapshot);
  }
}

function demandRoom(collection: Collection<unknown>, name: string, limit = MAX_PER_PROJECT): void {
  collection.demandFree(name);
  const project = `projects/${projectOf(name)}`;
  if (collection.size < limit || collection.under(project).length < limit) return;
  throw new ApiError("RESOURCE_EXHAUSTED", `${project} has reached its limit of ${limit} such resources.`);
}
