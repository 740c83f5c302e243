import type { Stored } from "./backlog";
import { Chain } from "./chain";

/** A claim on a topic's messages: a backlog as it stood, and all that came after. It takes one bit for each message of the backlog. */
export class Hold {
  /** For how long, in model time, it claims a message. */
  retentionMs = Infinity;
  /** What was stored by this model time is given up for good. */
  private lapsedTo = -Infinity;
  private readonly first: number;
  private readonly inBacklog: Uint8Array;

  constructor(
    backlog: Stored[],
    private readonly next: number,
  ) {
    this.first = backlog[0]?.sequence ?? next;
    this.inBacklog = new Uint8Array(Math.ceil((next - this.first) / 8));
    for (const { sequence } of backlog) {
      const offset = sequence - this.first;
      this.inBacklog[offset >> 3] = this.byteOf(offset) | (1 << (offset & 7));
    }
  }

  lapse(now: number): void {
    this.lapsedTo = Math.max(this.lapsedTo, now - this.retentionMs);
  }

  covers({ sequence, storedAt }: Stored): boolean {
    if (storedAt <= this.lapsedTo || sequence < this.first) return false;
    const offset = sequence - this.first;
    return sequence >= this.next || (this.byteOf(offset) & (1 << (offset & 7))) > 0;
  }

  private byteOf(offset: number): number {
    return this.inBacklog[offset >> 3] ?? 0;
  }
}

/** The messages of two lists, each once, in the order of publishing. */
export const merged = (some: Iterable<Stored>, others: Iterable<Stored>): Stored[] =>
  [...new Set([...some, ...others])].sort((a, b) => a.sequence - b.sequence);

/** What a topic keeps for seeks: one copy of each message, for its own retention, retained acks and snapshots alike. */
export class Retained {
  /** The sequence number of the topic's next message. */
  next = 0;
  private messages = new Chain<Stored>();
  private readonly holds = new Set<Hold>();

  add(stored: Stored): void {
    if (this.holds.size > 0) this.messages.push(stored);
  }

  /** `backlog` is in the order of publishing. */
  hold(backlog: Stored[]): Hold {
    if (backlog.length > 0) {
      const all = merged(this.messages, backlog);
      this.messages = new Chain();
      for (const stored of all) this.messages.push(stored);
    }
    const hold = new Hold(backlog, this.next);
    this.holds.add(hold);
    return hold;
  }

  /** Starts, changes or, with no retention, ends a hold that follows a setting. */
  follow(hold: Hold | undefined, retentionMs: number | undefined, backlog: () => Stored[]): Hold | undefined {
    if (retentionMs === undefined) {
      this.release(hold);
      return undefined;
    }
    const followed = hold ?? this.hold(backlog());
    followed.retentionMs = retentionMs;
    return followed;
  }

  release(hold: Hold | undefined): void {
    if (hold) this.holds.delete(hold);
  }

  heldBy(...holds: (Hold | undefined)[]): Stored[] {
    return [...this.messages].filter((stored) => holds.some((hold) => hold?.covers(stored)));
  }

  /** Drops the oldest messages, as far as nothing claims them. */
  trim(now: number): void {
    for (const hold of this.holds) hold.lapse(now);
    while (this.messages.first && !this.isHeld(this.messages.first.value)) this.messages.remove(this.messages.first);
  }

  private isHeld(stored: Stored): boolean {
    for (const hold of this.holds) if (hold.covers(stored)) return true;
    return false;
  }
}
