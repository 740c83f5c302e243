import type { protos, PubSub } from "@google-cloud/pubsub";
import type { Interceptor } from "@grpc/grpc-js";
import { LIMITS, type IncomingMessage } from "../attributes";
import { explain, STATUS, statusOf } from "../errors";
import { DEFAULT_ACK_DEADLINE_SECONDS } from "../options";
import { AckSender, type AckOptions, type UnconfirmedError } from "./acks";
import { fullName, rpcClient } from "./connection";
import { randomUUID } from "node:crypto";

type PullResponse = protos.google.pubsub.v1.IPullResponse;

export interface PulledMessage extends IncomingMessage {
  readonly ackId: string;
}

export interface PullerOptions extends AckOptions {
  /** The length of each renewed lease. Default: 60. */
  readonly ackDeadlineSeconds?: number;
  /** Told of a failed renewal. It is tried again a second later. */
  readonly onRenewalError?: (error: Error) => void;
}

export interface PullOptions {
  /** How long to wait for messages. Default: 60 seconds. */
  readonly timeoutMs?: number;
  /** Ends the wait. */
  readonly signal?: AbortSignal;
  /** Asks for an answer at once, even an empty one. Google then often gives nothing from a backlog. */
  readonly returnImmediately?: boolean;
}

export interface StreamOptions {
  /** The most that Pub/Sub may have sent on this stream and not had acked. */
  readonly maxMessages: number;
  readonly maxBytes: number;
  readonly onMessages: (messages: PulledMessage[]) => void;
  /** Asks Pub/Sub to end the stream, so that what is on its way still arrives. */
  readonly end: AbortSignal;
  /** Ends it at once. */
  readonly signal: AbortSignal;
}

/** How long Pub/Sub gets to end a stream before it is cancelled. */
const END_STREAM_MS = 5000;
// The first lease is the subscription's own, which is never under 10 seconds.
const RENEWAL_CHECK_MS = 1000;
/** In place of the time of a renewal, for a lease that has run out or is being handed back. */
const NEVER = Infinity;
const GRPC_CANCELLED = 1;

/** Pulls from one subscription. It renews each message's lease until `ack`, `release` or `close`. */
export class Puller {
  /** Google keeps a key with the same client, and a new stream with the same ID takes over the last one's keys. */
  private readonly clientId = randomUUID();
  readonly acks: AckSender;
  /** By ack ID, when each lease is next due for renewal. */
  private readonly leases = new Map<string, number>();
  private readonly renewals = new Set<Promise<void>>();
  private readonly timer = setInterval(() => this.renewDue(), RENEWAL_CHECK_MS).unref();

  constructor(
    private readonly pubsub: PubSub,
    private readonly subscription: string,
    private readonly options: PullerOptions = {},
  ) {
    this.acks = new AckSender(pubsub, subscription, options);
  }

  /** How many messages it holds. */
  get held(): number {
    return this.leases.size;
  }

  /** One pull of up to 1,000 messages, with no retry. An empty result does not mean an empty subscription. */
  async pull(maxMessages: number, options: PullOptions = {}): Promise<PulledMessage[]> {
    const { timeoutMs = 60_000, signal, returnImmediately } = options;
    const cancellation = cancellationBy(signal);
    try {
      const client = await rpcClient(this.pubsub, "SubscriberClient");
      const subscription = await fullName(this.pubsub, "subscriptions", this.subscription);
      if (signal?.aborted) return [];
      const call = client.pull(
        { subscription, maxMessages: Math.min(maxMessages, LIMITS.messagesPerRequest), returnImmediately },
        { timeout: timeoutMs, retry: null, otherArgs: { options: { interceptors: [cancellation.interceptor] } } },
      );
      const [response] = await Promise.race([call, cancellation.cancelled]);
      return this.hold(response);
    } catch (error) {
      if (signal?.aborted || (!returnImmediately && statusOf(error) === STATUS.deadlineExceeded)) return [];
      throw explain(error, "pull from", this.subscription, "subscriber");
    } finally {
      cancellation.end();
    }
  }

  /** One streaming pull, with no retry. It resolves or rejects when the stream ends. */
  async stream({ maxMessages, maxBytes, onMessages, end, signal }: StreamOptions): Promise<void> {
    const subscription = await fullName(this.pubsub, "subscriptions", this.subscription);
    const client = await rpcClient(this.pubsub, "SubscriberClient");
    if (end.aborted) return;
    const headers = { "x-goog-request-params": `subscription=${encodeURIComponent(subscription)}` };
    const call = client.streamingPull({ otherArgs: { headers } });
    let timer: NodeJS.Timeout | undefined;
    const cancel = (): void => call.cancel();
    signal.addEventListener("abort", cancel);
    end.addEventListener("abort", () => {
      call.end();
      timer = setTimeout(cancel, END_STREAM_MS).unref();
    });
    try {
      await new Promise((resolve, reject) => {
        call.on("data", (response: PullResponse) => onMessages(this.hold(response)));
        call.on("end", resolve).on("error", reject);
        call.write({
          subscription,
          clientId: this.clientId,
          streamAckDeadlineSeconds: this.options.ackDeadlineSeconds ?? DEFAULT_ACK_DEADLINE_SECONDS,
          maxOutstandingMessages: maxMessages,
          maxOutstandingBytes: maxBytes,
        });
      });
    } catch (error) {
      if (!end.aborted) throw explain(error, "pull from", this.subscription, "subscriber");
    } finally {
      signal.removeEventListener("abort", cancel);
      clearTimeout(timer);
      cancel();
    }
  }

  /** Acks in order. If it throws an `UnconfirmedError`, it still holds the messages for which another try can help. */
  async ack(messages: readonly Pick<PulledMessage, "ackId">[]): Promise<void> {
    const ackIds = messages.map(({ ackId }) => ackId);
    this.letGo(ackIds, await this.acks.ack(ackIds));
  }

  /** Stops renewing their leases. */
  forget(messages: readonly Pick<PulledMessage, "ackId">[]): void {
    for (const { ackId } of messages) this.leases.delete(ackId);
  }

  /** Hands back for redelivery those of the messages that it holds. It fails as `ack` does. */
  async release(messages: readonly Pick<PulledMessage, "ackId">[]): Promise<void> {
    const ackIds = messages.map(({ ackId }) => ackId).filter((ackId) => this.leases.has(ackId));
    if (ackIds.length === 0) return;
    for (const ackId of ackIds) this.leases.set(ackId, NEVER);
    // A renewal that landed after the release would hide the messages again.
    await Promise.all(this.renewals);
    this.letGo(ackIds, await this.acks.release(ackIds));
  }

  /** Releases all that it holds. Let pulls end first. */
  async close(): Promise<void> {
    clearInterval(this.timer);
    await this.release([...this.leases.keys()].map((ackId) => ({ ackId })));
  }

  private hold({ receivedMessages }: PullResponse): PulledMessage[] {
    const messages = (receivedMessages ?? []).map(toMessage);
    // The subscription's own deadline is not known, so each lease is due at once.
    for (const { ackId } of messages) this.leases.set(ackId, 0);
    return messages;
  }

  private letGo(ackIds: readonly string[], failure: UnconfirmedError | undefined): void {
    for (const ackId of ackIds) if (failure?.reasons.get(ackId) !== "transient") this.leases.delete(ackId);
    if (failure) throw failure;
  }

  private renewDue(): void {
    const now = performance.now();
    const due: string[] = [];
    for (const [ackId, time] of this.leases) if (time <= now) due.push(ackId);
    for (const ackIds of this.acks.requests(due)) {
      const renewal = this.renew(ackIds).finally(() => this.renewals.delete(renewal));
      this.renewals.add(renewal);
    }
  }

  private async renew(ackIds: readonly string[]): Promise<void> {
    const { ackDeadlineSeconds = DEFAULT_ACK_DEADLINE_SECONDS, onRenewalError } = this.options;
    const next = performance.now() + (ackDeadlineSeconds * 1000) / 3;
    for (const ackId of ackIds) this.leases.set(ackId, next);
    const failure = await this.acks.renew(ackIds, ackDeadlineSeconds);
    if (!failure) return;
    for (const [ackId, reason] of failure.reasons) {
      if (this.leases.get(ackId) === next) this.leases.set(ackId, reason === "expired" ? NEVER : 0);
    }
    onRenewalError?.(failure);
  }
}

interface Cancellation {
  readonly interceptor: Interceptor;
  /** Rejects when the signal aborts. Over REST no interceptor runs, so the caller races the call with this. */
  readonly cancelled: Promise<never>;
  end(): void;
}

/** Lets a signal cancel one call. `SubscriberClient.pull` takes no signal, but it does take gRPC's interceptors. */
function cancellationBy(signal: AbortSignal | undefined): Cancellation {
  let call: ReturnType<Parameters<Interceptor>[1]> | undefined;
  let onAbort = (): void => {};
  const cancelled = new Promise<never>((_, reject) => {
    onAbort = () => {
      call?.cancelWithStatus(GRPC_CANCELLED, "The pull was given up");
      reject(signal?.reason);
    };
  });
  // The signal can abort before the caller has begun to race.
  cancelled.catch(() => {});
  signal?.addEventListener("abort", onAbort);
  return {
    cancelled,
    end: () => signal?.removeEventListener("abort", onAbort),
    interceptor(options, next) {
      call = next(options);
      if (signal?.aborted) queueMicrotask(onAbort);
      // gRPC's type asks for its own class, which may be of another copy of the package. Any call will do.
      return call as ReturnType<Interceptor>;
    },
  };
}

function toMessage({ ackId, message, deliveryAttempt }: protos.google.pubsub.v1.IReceivedMessage): PulledMessage {
  const { seconds, nanos } = message?.publishTime ?? {};
  return {
    ackId: ackId ?? "",
    id: message?.messageId ?? "",
    // Google's client gives an empty body as a list.
    data: Buffer.isBuffer(message?.data) ? message.data : Buffer.from(message?.data ?? ""),
    attributes: message?.attributes ?? {},
    orderingKey: message?.orderingKey || undefined,
    publishTime: new Date(Number(seconds ?? 0) * 1000 + (nanos ?? 0) / 1e6),
    deliveryAttempt: deliveryAttempt ?? 0,
  };
}
