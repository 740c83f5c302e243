import { setImmediate as nextTurn } from "node:timers/promises";
import type { Activity } from "../activity";
import { ApiError, demand } from "../errors";
import type { FaultInjector } from "../faults";
import type { Harshness } from "../harsh";
import type { History, Metrics } from "../monitoring/metrics";
import type { Timeline } from "../timeline";
import { Backlog, type BacklogEntry, type Room, type Stored } from "./backlog";
import { chargeAttempt, deadLetterOf, type Forwarding } from "./dead-letter";
import { type AttributeTest, compileFilter } from "./filter";
import { type Holdings, isAckId, Leases, type Outlet } from "./leases";
import { type PubsubMessage, type ReceivedMessage, type SubscriptionConfig, toMillis, type Topic } from "./protos";
import { MIN_PUSH_BACKOFF_MS, Pusher } from "./push";
import { type Hold, merged, type Retained } from "./retention";

export interface StoredTopic {
  config: Topic;
  readonly subscriptions: Set<Subscription>;
  readonly retained: Retained;
  /** Its own retention, if it has any. */
  hold?: Hold;
}

/** What a subscription needs of the broker that holds it. */
export interface SubscriptionHost {
  readonly time: Timeline;
  readonly metrics: Metrics;
  readonly activity: Activity;
  readonly faults: FaultInjector;
  readonly harsh: Harshness;
  readonly random: () => number;
  forwarding(subscription: string, deadLetterTopic: string): Forwarding;
  forward(deadLetterTopic: string, messages: PubsubMessage[]): void;
  removeSubscription(subscription: Subscription, at: number): void;
}

/** Ack IDs that an exactly-once subscription refused, with Google's word for why. */
export type AckFailures = Record<string, AckRefusal>;
type AckRefusal = typeof INVALID_ACK_ID | typeof UNORDERED_ACK_ID;

export const INVALID_ACK_ID = "PERMANENT_FAILURE_INVALID_ACK_ID";
const UNORDERED_ACK_ID = "TRANSIENT_FAILURE_UNORDERED_ACK_ID";

export const detachedError = (): ApiError =>
  new ApiError("FAILED_PRECONDITION", "The subscription has been detached from its topic.");

/** A subscription at work: it applies its settings to its backlog as messages, acks and time arrive. */
export class Subscription {
  readonly name: string;
  readonly outlets = new Set<Outlet>();
  readonly history: History;
  /** Messages given to its table or bucket, which are counted and not kept. */
  exported = 0;
  /** Pulls in a row that were answered with nothing, whatever was there. */
  emptyPulls = 0;
  retainedAcks: Hold | undefined;
  /** Messages that a seek has acked, and that still arrive until this model time. */
  private lingering: { messages: Set<Stored>; until: number } | undefined;
  private readonly leases: Leases;
  private readonly backlog: Backlog;
  private readonly accepts: AttributeTest;
  private activeAt = 0;
  /** Set while the outlets are about to be filled. */
  dueFill?: Promise<void>;
  private isClosed = false;

  constructor(
    public config: SubscriptionConfig,
    readonly topic: StoredTopic,
    private readonly broker: SubscriptionHost,
  ) {
    this.name = config.name;
    this.accepts = compileFilter(config.filter ?? "");
    this.leases = new Leases(broker.harsh);
    this.backlog = new Backlog(broker.random, (entry) => this.leases.end(entry));
    this.history = broker.metrics.historyOf(this.name);
    this.configure(config);
  }

  get deliveryType(): "pull" | "push" | "export" {
    if (this.config.bigqueryConfig || this.config.cloudStorageConfig || this.config.bigtableConfig) return "export";
    return this.config.pushConfig?.pushEndpoint ? "push" : "pull";
  }

  configure(config: SubscriptionConfig): void {
    this.config = config;
    const { detached, retainAckedMessages, messageRetentionDuration } = config;
    this.touch();
    const { retained } = this.topic;
    retained.trim(this.broker.time.model());
    const ackedFor = retainAckedMessages && !detached ? toMillis(messageRetentionDuration) : undefined;
    this.retainedAcks = retained.follow(this.retainedAcks, ackedFor, () => this.unacked());

    const reason = detached ? detachedError() : new ApiError("UNAVAILABLE", "The delivery settings changed.");
    for (const outlet of this.outlets) {
      if (detached || this.deliveryType !== "pull" || outlet instanceof Pusher) outlet.close(reason);
    }
    if (detached) this.backlog.clear();
    else if (this.deliveryType === "push") Pusher.attach(this, this.broker);
    this.changed();
  }

  /** Restarts the time to expiry. */
  touch(): void {
    this.activeAt = this.broker.time.model();
  }

  receive(messages: Stored[]): void {
    this.age();
    if (this.isClosed || this.config.detached) return;
    for (const stored of messages) {
      const { attributes, orderingKey } = stored.message;
      if (!this.accepts(attributes ?? {})) continue;
      const key = (this.config.enableMessageOrdering && orderingKey) || "";
      const delayMs = key && this.leases.size > 0 ? this.broker.harsh.roll("delayedKeys") : 0;
      this.backlog.add(stored, key, delayMs && this.broker.time.model() + delayMs);
    }
    this.changed();
  }

  /** In the order of publishing. */
  unacked(): Stored[] {
    return this.backlog
      .all()
      .map(({ stored }) => stored)
      .filter((stored) => !this.lingering?.messages.has(stored));
  }

  /** Makes these messages the backlog, as far as the filter accepts them, with no attempts and no backoff. */
  seek(messages: Stored[]): void {
    const lingerMs = this.broker.harsh.roll("ackedAfterSeek");
    const acked = new Set(lingerMs ? this.unacked() : []);
    for (const stored of messages) acked.delete(stored);
    this.lingering = acked.size > 0 ? { messages: acked, until: this.broker.time.model() + lingerMs } : undefined;
    this.backlog.clear();
    this.leases.forgetConfirmed();
    this.touch();
    this.receive(merged(messages, acked));
  }

  lease(
    room: Room,
    seconds = this.config.ackDeadlineSeconds,
    holder: Holdings = { messages: 0, bytes: 0 },
  ): ReceivedMessage[] {
    const now = this.broker.time.wall();
    const entries = this.backlog.take(room);
    this.count("sent_message_count", {}, entries.length);
    return entries.map((entry) => {
      entry.deliveries++;
      this.broker.activity.note("delivered", this.name, entry.stored.message);
      const mayEndEarly = entry.deliveries === 1 && !this.config.enableExactlyOnceDelivery;
      const shortLease = mayEndEarly ? this.broker.harsh.roll("earlyRedelivery") : 0;
      entry.isCutShort = shortLease > 0;
      return {
        ackId: this.leases.grant(entry, holder, now + (shortLease || seconds * 1000)),
        message: entry.stored.message,
        deliveryAttempt: this.config.deadLetterPolicy ? entry.countedFailures + 1 : undefined,
      };
    });
  }

  acknowledge(ackIds: string[]): AckFailures {
    const isConfirmed = Boolean(this.config.enableExactlyOnceDelivery);
    // Ack IDs rise with delivery, so this is the order in which a key's acks are due.
    const inOrder = isConfirmed ? ackIds.toSorted((a, b) => parseInt(a) - parseInt(b)) : ackIds;
    return this.withLeases(inOrder, (entry) => {
      if (isConfirmed && entry.inLane.previous) return UNORDERED_ACK_ID;
      if (!isConfirmed && this.losesAck(entry)) return this.backlog.retry(entry, 0);
      this.leases.end(entry, { isConfirmed });
      this.count("ack_message_count");
      this.broker.activity.note("acked", this.name, entry.stored.message);
      this.backlog.ack(entry);
    });
  }

  modifyDeadline(ackIds: string[], seconds: number): AckFailures {
    return this.withLeases(ackIds, (entry) => {
      if (seconds === 0) this.fail(entry);
      else if (!entry.isCutShort) this.leases.extend(entry.ackId, this.broker.time.wall() + seconds * 1000);
    });
  }

  /** Applies whatever time has made due. */
  advance(): void {
    this.age();
    if (this.isClosed) return;
    const now = this.broker.time.wall();
    for (let entry = this.leases.nextExpired(now); entry; entry = this.leases.nextExpired(now)) {
      if (entry.isCutShort) this.backlog.retry(entry, 0);
      else {
        this.count("expired_ack_deadlines_count", { delivery_type: this.deliveryType });
        this.fail(entry);
      }
      this.changed();
    }
    for (const outlet of this.outlets) {
      if (now >= (outlet.closesAt ?? Infinity)) outlet.close(new ApiError("UNAVAILABLE", "Open the stream again."));
    }
    this.offer();
  }

  /** Lets the outlets take their turns once `event` has passed. A fill that is due already is not put off. */
  fillAfter(event: Promise<void> = Promise.resolve()): void {
    if (this.dueFill || this.outlets.size === 0) return;
    const fill = (): void => {
      this.dueFill = undefined;
      const [first] = this.outlets;
      if (first && this.outlets.delete(first)) this.outlets.add(first);
      for (const outlet of this.outlets) outlet.fill();
    };
    this.dueFill = event.then(() => nextTurn()).then(fill);
  }

  count(metric: string, labels: Record<string, string> = {}, amount = 1): void {
    if (amount > 0) this.history.count(this.broker.time.model(), metric, labels, amount);
  }

  close(at: number): void {
    this.isClosed = true;
    this.topic.retained.release(this.retainedAcks);
    this.history.end(at);
    for (const outlet of this.outlets)
      outlet.close(new ApiError("NOT_FOUND", `Resource not found (resource=${this.name}).`));
  }

  /** Acts on the entry of each ack ID. A stale ID does nothing, and only an exactly-once subscription says so. */
  private withLeases(ackIds: string[], act: (entry: BacklogEntry) => AckRefusal | void): AckFailures {
    const isExactlyOnce = this.config.enableExactlyOnceDelivery;
    demand(isExactlyOnce || ackIds.every(isAckId), "You have passed an invalid ack ID to the service.");
    const failures: AckFailures = {};
    if (this.isClosed) return failures;
    for (const ackId of ackIds) {
      const entry = this.leases.entryOf(ackId);
      const failure = entry ? act(entry) : isExactlyOnce && !this.leases.isConfirmed(ackId) && INVALID_ACK_ID;
      if (failure) failures[ackId] = failure;
    }
    this.changed();
    return failures;
  }

  private losesAck(entry: BacklogEntry): boolean {
    if (this.broker.faults.lostAcks.strike(this.name)) return true;
    if (entry.hasLostAck) return false;
    entry.hasLostAck = this.broker.harsh.roll("duplicates") > 0;
    return entry.hasLostAck;
  }

  private fail(entry: BacklogEntry): void {
    const { harsh, time } = this.broker;
    entry.failures++;
    this.broker.activity.note("failed", this.name, entry.stored.message);
    if (this.forwardIfLast(entry)) return this.backlog.remove(entry);
    const { retryPolicy: retry } = this.config;
    const growth = 2 ** Math.min(entry.failures - 1, 30);
    const backoff = retry ? Math.min(toMillis(retry.minimumBackoff) * growth, toMillis(retry.maximumBackoff)) : 0;
    const unevenness = 1 + (harsh.roll("unevenBackoff") - harsh.roll("unevenBackoff")) / 100;
    const wait = Math.max(backoff * unevenness, this.deliveryType === "push" ? MIN_PUSH_BACKOFF_MS : 0);
    this.backlog.retry(entry, wait > 0 ? time.model() + wait : 0);
  }

  /** Charges a failed attempt, and says whether the message has gone to the dead-letter topic. */
  private forwardIfLast(entry: BacklogEntry): boolean {
    const {
      broker,
      config: { deadLetterPolicy: policy },
    } = this;
    if (!policy) return false;
    const forwarding = broker.forwarding(this.name, policy.deadLetterTopic);
    if (!chargeAttempt(entry, policy.maxDeliveryAttempts, forwarding, broker.harsh)) return false;
    const works = forwarding === "success";
    const copies = works ? 1 + broker.harsh.roll("repeatedForwarding") : 1;
    this.count("dead_letter_message_count", { response_code: forwarding }, copies);
    if (works)
      broker.forward(policy.deadLetterTopic, Array<PubsubMessage>(copies).fill(deadLetterOf(entry, this.name)));
    return works;
  }

  /** Applies retention and expiry. Each is recorded at the model time when it fell due, which a skip can put long ago. */
  private age(): void {
    const now = this.broker.time.model();
    if ([...this.outlets].some((outlet) => !(outlet instanceof Pusher))) this.activeAt = now;
    const ttl = this.config.expirationPolicy?.ttl;
    const expiresAt = ttl ? this.activeAt + toMillis(ttl) : Infinity;
    if (this.lingering && this.lingering.until <= now) {
      this.backlog.removeAll(this.lingering.messages);
      this.record(this.lingering.until);
      this.lingering = undefined;
    }
    const retention = Math.max(toMillis(this.config.messageRetentionDuration), this.topic.hold?.retentionMs ?? 0);
    for (let entry = this.backlog.oldest; entry; entry = this.backlog.oldest) {
      const agesOutAt = entry.stored.storedAt + retention;
      if (agesOutAt > Math.min(now, expiresAt)) break;
      this.backlog.remove(entry);
      this.record(agesOutAt);
    }
    if (expiresAt <= now) this.broker.removeSubscription(this, expiresAt);
  }

  private changed(): void {
    while (this.deliveryType === "export" && this.backlog.hasReady) {
      const entries = this.backlog.take({ messages: Infinity, bytes: Infinity, perKey: Infinity });
      for (const entry of entries) this.backlog.ack(entry);
      this.exported += entries.length;
      for (const metric of ["sent_message_count", "ack_message_count"]) this.count(metric, {}, entries.length);
      this.touch();
    }
    this.record(this.broker.time.model());
    this.offer();
  }

  private record(at: number): void {
    this.history.record(at, this.backlog.depth, this.backlog.oldest?.stored.storedAt);
  }

  /** Outlets fill once the call at hand is over, so that all the call's acks and nacks count first. */
  private offer(): void {
    this.backlog.wake(this.broker.time.model());
    if (this.backlog.hasReady) this.fillAfter();
  }
}
