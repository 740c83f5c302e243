import { Heap } from "heap-js";
import type { ApiError } from "../errors";
import { boundOf, type Harshness } from "../harsh";
import type { BacklogEntry } from "./backlog";

/** Somewhere that messages go as they become ready: a stream, a waiting pull or a push endpoint. */
export interface Outlet {
  /** When, on the wall clock, the server ends it. */
  readonly closesAt?: number;
  /** Takes what it has room for. */
  fill(): void;
  close(reason: ApiError): void;
}

/** What one consumer holds, which its flow control limits. */
export interface Holdings {
  messages: number;
  bytes: number;
}

interface Lease {
  /** Absent once an exactly-once ack is confirmed; the lease stays on so that a repeat of that ack succeeds. */
  entry?: BacklogEntry;
  deadline: number;
  readonly holder: Holdings;
}

/** Google's client acks up to 3,000 messages at once. At this length, that just fits the size limit of a request. */
const ACK_ID_LENGTH = 164;
let lastLease = 0;

export const isAckId = (text: string): boolean =>
  [ACK_ID_LENGTH, boundOf("longAckIds")].includes(text.length) && /^\d+-+$/.test(text);

/** One subscription's outstanding deliveries, by ack ID. Deadlines are on the wall clock. */
export class Leases {
  private readonly leases = new Map<string, Lease>();
  private readonly deadlines = new Heap<{ at: number; ackId: string }>((a, b) => a.at - b.at);

  constructor(private readonly harsh: Harshness) {}

  get size(): number {
    return this.leases.size;
  }

  grant(entry: BacklogEntry, holder: Holdings, deadline: number): string {
    const length = this.harsh.has("longAckIds") ? boundOf("longAckIds") : ACK_ID_LENGTH;
    entry.ackId = String(++lastLease).padEnd(length, "-");
    holder.messages++;
    holder.bytes += entry.stored.bytes;
    this.leases.set(entry.ackId, { entry, holder, deadline });
    this.deadlines.push({ at: deadline, ackId: entry.ackId });
    return entry.ackId;
  }

  entryOf(ackId: string): BacklogEntry | undefined {
    return this.leases.get(ackId)?.entry;
  }

  isConfirmed(ackId: string): boolean {
    return this.leases.has(ackId) && !this.entryOf(ackId);
  }

  extend(ackId: string, deadline: number): void {
    const lease = this.leases.get(ackId);
    if (!lease) return;
    lease.deadline = deadline;
    this.deadlines.push({ at: deadline, ackId });
  }

  /** Ends the entry's lease, if it has one. */
  end(entry: BacklogEntry, { isConfirmed = false } = {}): void {
    const lease = this.leases.get(entry.ackId);
    if (!lease?.entry) return;
    lease.holder.messages--;
    lease.holder.bytes -= entry.stored.bytes;
    if (isConfirmed) lease.entry = undefined;
    else this.leases.delete(entry.ackId);
  }

  /** After a seek, the repeat of an earlier exactly-once ack fails too. */
  forgetConfirmed(): void {
    for (const [ackId, { entry }] of this.leases) if (!entry) this.leases.delete(ackId);
  }

  /** The next entry whose lease has run out. The caller ends that lease. */
  nextExpired(now: number): BacklogEntry | undefined {
    for (let next = this.deadlines.peek(); next && next.at <= now; next = this.deadlines.peek()) {
      this.deadlines.pop();
      const { ackId } = next;
      const lease = this.leases.get(ackId);
      if (!lease || lease.deadline > now) continue;
      if (lease.entry) return lease.entry;
      this.leases.delete(ackId);
    }
    return undefined;
  }
}
