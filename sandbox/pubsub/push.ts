import { boundOf, type Harshness } from "../harsh";
import { idToken } from "../iam/id-tokens";
import type { Json } from "../resources";
import type { Timeline } from "../timeline";
import type { Room } from "./backlog";
import type { Holdings, Outlet } from "./leases";
import { isLoopback } from "./limits";
import { pubsubType, type ReceivedMessage, type SubscriptionConfig, toJson } from "./protos";

export const MIN_PUSH_BACKOFF_MS = 100;
const MAX_OPEN_REQUESTS = 32;
const ACK_STATUSES = [200, 201, 202, 204];

/** What a pusher needs of its subscription. */
interface PushSource {
  readonly config: SubscriptionConfig;
  readonly outlets: Set<Outlet>;
  lease(room: Room, seconds: undefined, holder: Holdings): ReceivedMessage[];
  acknowledge(ackIds: string[]): unknown;
  modifyDeadline(ackIds: string[], seconds: number): unknown;
  count(metric: string, labels: Record<string, string>): void;
  touch(): void;
}

interface Conditions {
  readonly time: Timeline;
  readonly harsh: Harshness;
}

function requestFor(
  { name, pushConfig }: SubscriptionConfig,
  { message, deliveryAttempt }: ReceivedMessage,
): RequestInit {
  const json = toJson(pubsubType("PubsubMessage"), message);
  if (!pushConfig?.noWrapper) {
    const wrapped: Json = { ...json, message_id: json.messageId, publish_time: json.publishTime };
    const body = JSON.stringify({ message: wrapped, subscription: name, deliveryAttempt });
    return { body, headers: { "content-type": "application/json" } };
  }
  const metadata = {
    ...message.attributes,
    "x-goog-pubsub-subscription-name": name,
    "x-goog-pubsub-message-id": message.messageId,
    "x-goog-pubsub-publish-time": String(json.publishTime),
    ...(message.orderingKey && { "x-goog-pubsub-ordering-key": message.orderingKey }),
  };
  // Header values are bytes, which fetch takes as Latin-1 text.
  const headers = Object.entries(metadata).map(([key, value]): [string, string] => [
    key,
    Buffer.from(value).toString("latin1"),
  ]);
  return { body: Buffer.from(message.data ?? ""), headers: pushConfig.noWrapper.writeMetadata ? headers : [] };
}

/** Posts a subscription's messages to its endpoint, one at a time for each ordering key. */
export class Pusher implements Outlet {
  private readonly held: Holdings = { messages: 0, bytes: 0 };
  private readonly requests = new Set<AbortController>();
  private failuresInARow = 0;
  /** Model time. */
  private pausedUntil = -Infinity;

  /** An endpoint that is not on this machine is never called: its messages wait. */
  static attach(subscription: PushSource, broker: Conditions): void {
    const endpoint = subscription.config.pushConfig?.pushEndpoint ?? "";
    if (isLoopback(endpoint)) subscription.outlets.add(new Pusher(subscription, broker, endpoint));
  }

  private constructor(
    private readonly subscription: PushSource,
    private readonly broker: Conditions,
    private readonly endpoint: string,
  ) {}

  fill(): void {
    if (this.broker.time.model() < this.pausedUntil) return;
    const room = { messages: MAX_OPEN_REQUESTS - this.held.messages, bytes: Infinity, perKey: 1 };
    for (const received of this.subscription.lease(room, undefined, this.held)) void this.push(received);
  }

  close(): void {
    this.subscription.outlets.delete(this);
    for (const request of this.requests) request.abort();
  }

  private async push(received: ReceivedMessage): Promise<void> {
    const { subscription } = this;
    const status = await this.post(received).catch(() => undefined);
    const isAck = ACK_STATUSES.includes(status ?? 0);
    const failure = status ? `remote_server_${Math.floor(status / 100)}xx` : "unreachable";
    subscription.count("push_request_count", { response_class: isAck ? "ack" : failure });
    this.pace(isAck);
    if (!isAck) return void subscription.modifyDeadline([received.ackId], 0);
    subscription.touch();
    subscription.acknowledge([received.ackId]);
  }

  private pace(isAck: boolean): void {
    this.failuresInARow = isAck ? 0 : this.failuresInARow + 1;
    if (isAck || !this.broker.harsh.has("pushBackoff")) return;
    const pause = Math.min(MIN_PUSH_BACKOFF_MS * 2 ** (this.failuresInARow - 1), boundOf("pushBackoff"));
    this.pausedUntil = this.broker.time.model() + pause;
  }

  private async post(received: ReceivedMessage): Promise<number> {
    const { config } = this.subscription;
    const request = new AbortController();
    const timer = setTimeout(() => request.abort(), config.ackDeadlineSeconds * 1000);
    this.requests.add(request);
    try {
      // A redirect is a failure, as on Google, and so cannot lead off this machine.
      const options = { method: "POST", redirect: "manual", signal: request.signal } as const;
      const { body, headers: given } = requestFor(config, received);
      const headers = new Headers(given);
      const { serviceAccountEmail: email, audience } = config.pushConfig?.oidcToken ?? {};
      if (email)
        headers.set("authorization", `Bearer ${idToken(email, audience || this.endpoint, this.broker.time.wall())}`);
      const response = await fetch(this.endpoint, { body, headers, ...options });
      await response.body?.cancel();
      return response.status;
    } finally {
      clearTimeout(timer);
      this.requests.delete(request);
    }
  }
}
