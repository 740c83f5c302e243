import { setTimeout as sleep } from "node:timers/promises";
import { LIMITS } from "../attributes";
import type { Feed } from "../transport/feed";
import type { PulledMessage } from "../transport/puller";

/** Short, because a key's next batch comes only after its acks. */
const GATHER_MS = 5;
/** A request costs more than several events do, so acks wait this many times as long while there is other work. */
const MOST_GATHERINGS = 10;

/** Sends acks and nacks in batches, one request at a time: an exactly-once subscription wants a key's acks in order. */
export class Replies {
  nacked = 0;
  private acks: PulledMessage[] = [];
  private nacks: PulledMessage[] = [];
  /** By key, the IDs of the messages whose nacks Pub/Sub has yet to confirm. */
  private readonly leaving = new Map<string | undefined, Set<string>>();
  private sending: Promise<void> | undefined;
  private gate: Promise<void> | undefined;

  constructor(
    private readonly feed: Feed,
    /** Whether the handlers have enough to do without what the acks would let through. */
    private readonly hasWorkInHand: () => boolean,
  ) {}

  ack(message: PulledMessage): void {
    this.acks.push(message);
    this.sending ??= this.send();
  }

  nack(messages: PulledMessage[]): void {
    this.nacked += messages.length;
    for (const message of messages) {
      this.nacks.push(message);
      const { orderingKey, id } = message;
      if (orderingKey) this.leaving.set(orderingKey, (this.leaving.get(orderingKey) ?? new Set<string>()).add(id));
    }
    this.sending ??= this.send();
  }

  /** Whether a message that arrives would go ahead of nacked ones of its key, which have yet to come again. */
  wouldOvertake({ orderingKey, id }: PulledMessage): boolean {
    if (this.leaving.get(orderingKey)?.has(id)) this.leaving.delete(orderingKey);
    return this.leaving.has(orderingKey);
  }

  /** Sends nothing until `gate` resolves. */
  holdUntil(gate: Promise<void>): void {
    this.gate = gate;
  }

  async flush(): Promise<void> {
    await this.sending;
  }

  private async gather(): Promise<void> {
    for (let times = 0; times < MOST_GATHERINGS && this.acks.length < LIMITS.messagesPerRequest; times++) {
      await sleep(GATHER_MS);
      if (this.nacks.length > 0 || !this.hasWorkInHand()) return;
    }
  }

  private async send(): Promise<void> {
    let failures = 0;
    while (this.acks.length + this.nacks.length > 0) {
      await this.gather();
      await this.gate;
      // Every ack goes in each round, since one that is refused as out of order may wait for the last of the queue.
      const failedAcks = await this.feed.tryTo("ack", this.acks.splice(0));
      const failedNacks = await this.feed.tryTo("release", this.nacks.splice(0));
      this.acks = failedAcks.concat(this.acks);
      this.nacks = failedNacks.concat(this.nacks);
      if (this.nacks.length === 0) this.leaving.clear();
      failures = failedAcks.length + failedNacks.length > 0 ? failures + 1 : 0;
      if (failures > 0) await this.feed.beforeRetry(failures);
    }
    this.sending = undefined;
  }
}
