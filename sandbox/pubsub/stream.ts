import { type ApiError, demand } from "../errors";
import type { Broker } from "./broker";
import type { Holdings, Outlet } from "./leases";
import { checkRange, MAX_MESSAGES } from "./limits";
import type { google } from "./protos";
import { type AckFailures, INVALID_ACK_ID, type Subscription } from "./subscription";

export type StreamRequest = google.pubsub.v1.IStreamingPullRequest;
type StreamResponse = google.pubsub.v1.IStreamingPullResponse;

/** Under gRPC's default limit for a received message, which not every client raises. */
const MAX_RESPONSE_BYTES = 3_000_000;

export interface Wire {
  send(response: StreamResponse): void;
  /** Whether the client has yet to read what was sent. */
  isCongested(): boolean;
  fail(reason: ApiError): void;
}

function confirmation(
  ackIds: string[],
  failures: AckFailures,
): google.pubsub.v1.StreamingPullResponse.IAcknowledgeConfirmation {
  return {
    ackIds: ackIds.filter((id) => !failures[id]),
    invalidAckIds: ackIds.filter((id) => failures[id] === INVALID_ACK_ID),
    unorderedAckIds: ackIds.filter((id) => failures[id] && failures[id] !== INVALID_ACK_ID),
  };
}

/** One StreamingPull. Leases outlive it: what it held comes again when their deadlines pass. */
export class PullStream implements Outlet {
  private readonly subscription: Subscription;
  private readonly held: Holdings = { messages: 0, bytes: 0 };
  private readonly limit: Holdings;
  readonly closesAt: number;
  private deadlineSeconds = 0;

  constructor(
    broker: Broker,
    first: StreamRequest,
    host: string,
    private readonly wire: Wire,
  ) {
    this.subscription = broker.consumed(first.subscription ?? undefined, host);
    demand(first.streamAckDeadlineSeconds, "The first request must set stream_ack_deadline_seconds.");
    const limitOf = (value: unknown): number => (Number(value) > 0 ? Number(value) : Infinity);
    this.limit = { messages: limitOf(first.maxOutstandingMessages), bytes: limitOf(first.maxOutstandingBytes) };
    this.closesAt = broker.time.wall() + (broker.harsh.roll("closingStreams") || Infinity);
    this.apply(first);
    this.subscription.outlets.add(this);
    this.fill();
  }

  /** Any request but the first. */
  handle(request: StreamRequest): void {
    const limits = [request.maxOutstandingMessages, request.maxOutstandingBytes, request.protocolVersion];
    demand(!limits.some(Boolean), "Flow control and protocol_version can be set only in a stream's first request.");
    this.apply(request);
  }

  private apply(request: StreamRequest): void {
    const { subscription } = this;
    const acks = request.ackIds ?? [];
    const modified = request.modifyDeadlineAckIds ?? [];
    const seconds = request.modifyDeadlineSeconds ?? [];
    demand(modified.length === seconds.length, "Each of modify_deadline_ack_ids needs its modify_deadline_seconds.");
    for (const each of seconds) checkRange("modify_deadline_seconds", each, 0, 600);
    if (request.streamAckDeadlineSeconds) {
      checkRange("stream_ack_deadline_seconds", request.streamAckDeadlineSeconds, 10, 600);
      this.deadlineSeconds = request.streamAckDeadlineSeconds;
    }
    subscription.advance();
    const ackFailures = subscription.acknowledge(acks);
    const modifyFailures: AckFailures = {};
    for (const [index, id] of modified.entries())
      Object.assign(modifyFailures, subscription.modifyDeadline([id], seconds[index] ?? 0));
    if (subscription.config.enableExactlyOnceDelivery && acks.length + modified.length > 0) {
      this.send({
        acknowledgeConfirmation: confirmation(acks, ackFailures),
        modifyAckDeadlineConfirmation: confirmation(modified, modifyFailures),
      });
    }
  }

  fill(): void {
    while (this.held.bytes < this.limit.bytes && !this.wire.isCongested()) {
      const messages = Math.min(this.limit.messages - this.held.messages, MAX_MESSAGES);
      const bytes = Math.min(this.limit.bytes - this.held.bytes, MAX_RESPONSE_BYTES);
      const receivedMessages = this.subscription.lease(
        { messages, bytes, perKey: messages },
        this.deadlineSeconds,
        this.held,
      );
      if (receivedMessages.length === 0) return;
      this.send({ receivedMessages });
    }
  }

  close(reason?: ApiError): void {
    if (this.subscription.outlets.delete(this) && reason) this.wire.fail(reason);
  }

  private send(response: StreamResponse): void {
    const { enableExactlyOnceDelivery, enableMessageOrdering } = this.subscription.config;
    const subscriptionProperties = {
      exactlyOnceDeliveryEnabled: enableExactlyOnceDelivery,
      messageOrderingEnabled: enableMessageOrdering,
    };
    this.wire.send({ ...response, subscriptionProperties });
  }
}
