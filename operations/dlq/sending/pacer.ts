import { LIMITS, messageBytes } from "../../../client/attributes";
import { batches } from "../../../client/batches";
import { pause } from "../../../client/pause";
import { BATCH_BYTES } from "../options";
import type { Addressed } from "./routes";

/** Cuts messages into requests, and spreads those over time. */
export class Pacer {
  /** A tenth of a second's worth of messages. */
  readonly batchSize: number;
  private nextAt = 0;

  /** `rate` is in messages a second. */
  constructor(private readonly rate = Infinity) {
    this.batchSize = Math.min(Math.ceil(rate / 10), LIMITS.messagesPerRequest);
  }

  requestsOf<T extends Addressed>(all: readonly T[]): Iterable<[T, ...T[]]> {
    return batches(all, { items: this.batchSize, bytes: BATCH_BYTES }, ({ message }) => messageBytes(message));
  }

  /** Waits for the turn of a request with this many messages. */
  async wait(messages: number, signal: AbortSignal): Promise<void> {
    const now = performance.now();
    const at = Math.max(this.nextAt, now);
    this.nextAt = at + (messages * 1000) / this.rate;
    if (at > now) await pause(at - now, signal);
  }
}
