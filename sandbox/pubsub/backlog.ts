import { Heap } from "heap-js";
import { Chain, type Link } from "./chain";
import type { PublishedMessage } from "./protos";

/** A published message, shared by the subscriptions of its topic. */
export interface Stored {
  readonly message: PublishedMessage;
  /** Its place among the topic's messages. */
  readonly sequence: number;
  /** Model time. */
  readonly storedAt: number;
  readonly bytes: number;
}

/** The messages of one ordering key, or a single message that has no order to keep. */
class Lane extends Chain<BacklogEntry> {
  /** Whether it is ready for delivery, or waiting out a backoff to become so. */
  isScheduled = false;

  constructor(readonly key: string) {
    super();
  }
}

/** A message in one subscription. */
export class BacklogEntry {
  /** An `acked` entry stays until all before it in its lane are gone, since their redelivery would bring it back. */
  state: "queued" | "leased" | "failed" | "acked" = "queued";
  /** Nacks and expired leases. */
  failures = 0;
  /** The failures that count towards dead-lettering. */
  countedFailures = 0;
  deliveries = 0;
  /** These three record the harsh behaviours that have struck it, since each strikes a message only once. */
  isCutShort = false;
  hasLostAck = false;
  hasReset = false;
  /** By how many attempts its forwarding is late, or if negative, early. Decided at its first failure. */
  forwardingDrift: number | undefined = undefined;
  /** Model time at which its backoff ends. */
  notBefore = 0;
  ackId = "";
  readonly inLane: Link<BacklogEntry>;
  readonly inBacklog: Link<BacklogEntry>;

  constructor(
    readonly stored: Stored,
    readonly lane: Lane,
    backlog: Chain<BacklogEntry>,
  ) {
    this.inLane = lane.push(this);
    this.inBacklog = backlog.push(this);
  }
}

/** How much one delivery may hold. */
export interface Room {
  messages: number;
  bytes: number;
  perKey: number;
}

/** Decides which messages may be delivered next. No operation's cost depends on the depth or the number of keys. */
export class Backlog {
  private readonly entries = new Chain<BacklogEntry>();
  private readonly lanes = new Map<string, Lane>();
  private readonly ready: Lane[] = [];
  private readonly backingOff = new Heap<{ until: number; lane: Lane }>((a, b) => a.until - b.until);

  /** `endLease` is told of each leased entry that is taken back or removed. */
  constructor(
    private readonly random: () => number,
    private readonly endLease: (entry: BacklogEntry) => void,
  ) {}

  get depth(): number {
    return this.entries.size;
  }

  get oldest(): BacklogEntry | undefined {
    return this.entries.first?.value;
  }

  get hasReady(): boolean {
    return this.ready.length > 0;
  }

  /** Oldest first. */
  all(): BacklogEntry[] {
    return [...this.entries];
  }

  clear(): void {
    for (const entry of this.all()) {
      this.endLease(entry);
      this.unlink(entry);
    }
    this.lanes.clear();
    this.ready.length = 0;
    this.backingOff.clear();
  }

  /** `notBefore` is a model time, or 0. */
  add(stored: Stored, key: string, notBefore = 0): void {
    const lane = this.lanes.get(key) ?? new Lane(key);
    if (key) this.lanes.set(key, lane);
    new BacklogEntry(stored, lane, this.entries).notBefore = notBefore;
    this.review(lane);
  }

  /** Marks entries as leased: lanes in random order, and from each a run of its first messages. */
  take(room: Room): BacklogEntry[] {
    const taken: BacklogEntry[] = [];
    let bytes = 0;
    const fits = (entry: BacklogEntry): boolean =>
      taken.length < room.messages && (taken.length === 0 || bytes + entry.stored.bytes <= room.bytes);
    for (;;) {
      const index = this.hasReady ? Math.floor(this.random() * this.ready.length) : 0;
      const lane = this.ready[index];
      if (!lane || (lane.first && !fits(lane.first.value))) break;
      // The last lane takes this one's place, so that none has to shift.
      this.ready.copyWithin(index, -1).pop();
      lane.isScheduled = false;
      this.rewind(lane);
      const ofOtherLanes = taken.length;
      for (let link = lane.first; link; link = link.next) {
        const entry = link.value;
        if (taken.length - ofOtherLanes >= room.perKey || !fits(entry)) break;
        entry.state = "leased";
        bytes += entry.stored.bytes;
        taken.push(entry);
      }
    }
    return taken;
  }

  ack(entry: BacklogEntry): void {
    this.settle(entry, "acked");
  }

  retry(entry: BacklogEntry, notBefore: number): void {
    entry.notBefore = notBefore;
    this.settle(entry, "failed");
  }

  /** Drops an entry that was dead-lettered, has aged out or was acked by a seek. Its key moves on past the gap. */
  remove(entry: BacklogEntry): void {
    this.endLease(entry);
    this.unlink(entry);
    this.review(entry.lane);
  }

  /** Drops the entries of these messages. Newest first, since removing one also removes the acked ones behind it. */
  removeAll(messages: Set<Stored>): void {
    for (const entry of this.all().reverse()) if (messages.has(entry.stored)) this.remove(entry);
  }

  /** Readies the lanes whose backoff has ended by this model time. */
  wake(now: number): void {
    for (let next = this.backingOff.peek(); next && next.until <= now; next = this.backingOff.peek()) {
      this.backingOff.pop();
      this.ready.push(next.lane);
    }
  }

  private settle(entry: BacklogEntry, state: BacklogEntry["state"]): void {
    this.endLease(entry);
    entry.state = state;
    this.review(entry.lane);
  }

  /** A redelivery brings back every later message of the key that was already sent, even an acked one. */
  private rewind(lane: Lane): void {
    for (let link = lane.first; link && link.value.state !== "queued"; link = link.next) {
      this.endLease(link.value);
      link.value.state = "queued";
      link.value.notBefore = 0;
    }
  }

  /** Drops the acked entries at the head of a lane, and schedules the lane if its head can be delivered. */
  private review(lane: Lane): void {
    while (lane.first?.value.state === "acked") this.unlink(lane.first.value);
    const head = lane.first?.value;
    if (!head) return void this.lanes.delete(lane.key);
    if (head.state === "leased" || lane.isScheduled) return;
    lane.isScheduled = true;
    if (head.notBefore > 0) this.backingOff.push({ until: head.notBefore, lane });
    else this.ready.push(lane);
  }

  private unlink(entry: BacklogEntry): void {
    entry.lane.remove(entry.inLane);
    this.entries.remove(entry.inBacklog);
  }
}
