import { messageBytes, type OutgoingMessage } from "../attributes";
import { RecentMap } from "../recent-map";

/** Google takes 1 MB a second on one ordering key. */
const BYTES_PER_MS = 1000;
/** A key that has been idle may send a second's worth at once. */
const BURST_MS = 1000;
const REMEMBERED_KEYS = 10_000;

/** Keeps a backlog that is sent in a rush within Google's limit for one key. */
export class KeyPacer {
  /** By topic and key, when all that was sent will have been paid for. */
  private readonly paidAt = new RecentMap<number>(REMEMBERED_KEYS);

  /** How long to wait before these messages, which share a key, are sent. It counts them as sent. */
  delayMs(topic: string, messages: readonly OutgoingMessage[]): number {
    const key = messages[0]?.orderingKey;
    if (!key) return 0;
    const now = performance.now();
    const costMs = messages.reduce((sum, message) => sum + messageBytes(message), 0) / BYTES_PER_MS;
    const startAt = Math.max(this.paidAt.get(`${topic}\n${key}`) ?? 0, now);
    this.paidAt.set(`${topic}\n${key}`, startAt + costMs);
    return Math.max(startAt + Math.min(costMs, BURST_MS) - BURST_MS - now, 0);
  }
}
