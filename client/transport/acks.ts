import type { PubSub } from "@google-cloud/pubsub";
import { LIMITS } from "../attributes";
import { batches } from "../batches";
import { explain, STATUS, statusOf, TRANSIENT } from "../errors";
import { discard, fullName, rpcClient } from "./connection";

export interface AckOptions {
  /** The longest that one request may take, with its retries. Default: a minute. */
  readonly callTimeoutMs?: number;
  /** Whether the subscription is known to have exactly-once delivery. */
  readonly exactlyOnce?: boolean;
}

/** Why an ack ID was not confirmed. Only an exactly-once subscription says that a lease has expired. */
export type Reason = "expired" | "transient" | "refused";

/** Pub/Sub did not confirm these ack IDs. It confirmed all others of the call. */
export class UnconfirmedError extends Error {
  readonly code: number | undefined;

  constructor(
    explained: Error,
    readonly reasons: ReadonlyMap<string, Reason>,
  ) {
    super(explained.message, { cause: explained.cause });
    this.code = statusOf(explained);
  }

  /** Whether an exactly-once subscription refused single IDs, as opposed to a request that failed as a whole. */
  get isAboutLeases(): boolean {
    return refusalsIn(this.cause, [...this.reasons.keys()]).length > 0;
  }

  has(reason: Reason): boolean {
    return [...this.reasons.values()].includes(reason);
  }
}

/** Google allows 512 KB a request. */
const REQUEST_BYTES = 500_000;
/**
 * An exactly-once subscription lists each ID that it refuses in the reply's trailer. gRPC drops a trailer over 64 KB,
 * and reports a transient failure, so a large request of expired IDs would fail in the same way for ever. The refusal
 * of a request of this size fits, with each ID's reason and in base64.
 */
const SMALL_REQUEST_BYTES = 25_000;
const REASON_BYTES = 50;
/** Leases expire in numbers when calls fail, so requests stay small for this long after any failure. */
const SMALL_FOR_MS = 60_000;

/** Sends acks and changes of deadline for one subscription, in order. It keeps no lease, and never throws. */
export class AckSender {
  private failedAt = -Infinity;

  constructor(
    private readonly pubsub: PubSub,
    private readonly subscription: string,
    private readonly options: AckOptions = {},
  ) {}

  ack(ackIds: readonly string[]): Promise<UnconfirmedError | undefined> {
    return this.send("ack on", ackIds);
  }

  renew(ackIds: readonly string[], seconds: number): Promise<UnconfirmedError | undefined> {
    return this.send("renew leases on", ackIds, seconds);
  }

  /** A message whose lease has expired is back already, so that is no failure. */
  async release(ackIds: readonly string[]): Promise<UnconfirmedError | undefined> {
    const failure = await this.send("release messages of", ackIds, 0);
    return failure?.has("transient") || failure?.has("refused") ? failure : undefined;
  }

  /** Cuts ack IDs into groups that each fit in a request. */
  requests(ackIds: readonly string[]): Iterable<string[]> {
    const mayBeRefused = (): boolean => this.options.exactlyOnce || performance.now() < this.failedAt + SMALL_FOR_MS;
    const limits = {
      items: LIMITS.messagesPerRequest,
      get bytes(): number {
        return mayBeRefused() ? SMALL_REQUEST_BYTES : REQUEST_BYTES;
      },
    };
    return batches(ackIds, limits, (ackId) => ackId.length + REASON_BYTES);
  }

  /** A refusal of some IDs holds no other back. After a request that failed as a whole, the rest are not sent. */
  private async send(action: string, all: readonly string[], seconds?: number): Promise<UnconfirmedError | undefined> {
    const reasons = new Map<string, Reason>();
    let lastError: unknown;
    let answered = 0;
    for (const ackIds of this.requests(all)) {
      try {
        await this.call(ackIds, seconds);
      } catch (error) {
        this.failedAt = performance.now();
        lastError = error;
        const refusals = refusalsIn(error, ackIds);
        if (refusals.length === 0) {
          const reason = TRANSIENT.includes(statusOf(error) ?? 0) ? "transient" : "refused";
          for (const ackId of all.slice(answered)) reasons.set(ackId, reason);
          break;
        }
        for (const [ackId, reason] of refusals) reasons.set(ackId, reason);
      }
      answered += ackIds.length;
    }
    if (reasons.size === 0) return undefined;
    return new UnconfirmedError(explain(lastError, action, this.subscription, "subscriber"), reasons);
  }

  private async call(ackIds: string[], ackDeadlineSeconds: number | undefined): Promise<void> {
    const client = await rpcClient(this.pubsub, "SubscriberClient");
    const subscription = await fullName(this.pubsub, "subscriptions", this.subscription);
    const options = { timeout: this.options.callTimeoutMs ?? 60_000 };
    try {
      if (ackDeadlineSeconds === undefined) await client.acknowledge({ subscription, ackIds }, options);
      else await client.modifyAckDeadline({ subscription, ackIds, ackDeadlineSeconds }, options);
    } catch (error) {
      // After a trailer that was too large, the connection answers nothing more.
      if (statusOf(error) === STATUS.deadlineExceeded) discard(this.pubsub, "SubscriberClient", client);
      throw error;
    }
  }
}

/** The ack IDs that an exactly-once subscription names in its error. */
function refusalsIn(error: unknown, ackIds: readonly string[]): [ackId: string, Reason][] {
  const { errorInfoMetadata: listed = {} } = error as { errorInfoMetadata?: Record<string, string> };
  return ackIds
    .filter((ackId) => listed[ackId])
    .map((ackId) => [ackId, listed[ackId]?.startsWith("TRANSIENT") ? "transient" : "expired"]);
}
