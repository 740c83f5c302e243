import { Job } from "../processing/job";
import type { PulledMessage } from "../transport/puller";
import { Throughput } from "./throughput";

/** A message that the consumer holds. */
interface Delivery {
  readonly job: Job<PulledMessage>;
  /** When the message arrived, plus the time that it has waited through no fault of its key. */
  since: number;
  /** Google has sent it more than once, so it must be saved. */
  isRedelivered: boolean;
}

/** An amount of held messages. */
class Load {
  keys = 0;
  messages = 0;
  bytes = 0;

  add({ job }: Delivery, sign: 1 | -1): void {
    this.messages += sign;
    this.bytes += sign * job.message.data.length;
  }
}

/** The held messages of one key, by message ID, oldest first. A message without a key has a lane to itself. */
interface Lane {
  readonly deliveries: Map<string, Delivery>;
  /** Which of the inventory's two loads it counts towards. */
  load: Load;
  /** How many of the deliveries are redelivered. While there is one, the first delivery must be saved. */
  redeliveries: number;
}

/** Where messages go from the inventory. */
export interface Outlets {
  /** Resolves to whether the message may be acked. Called for one message of a key at a time. */
  process(job: Job): Promise<boolean>;
  ack(message: PulledMessage): void;
  nack(messages: PulledMessage[]): void;
  /** A redelivery has replaced this lease. */
  forget(message: PulledMessage): void;
  /** There may be room for more. */
  changed(): void;
  /** Whether `process` saves a redelivered message, rather than run it as any other. */
  readonly savesRedeliveries: boolean;
}

const laneOf = (key: string): string => `key ${key}`;

/** All that the consumer holds, by key. */
export class Inventory {
  readonly throughput = new Throughput();
  /** Keys that are running, or ready to. */
  readonly moving = new Load();
  /** Keys whose first message has had to wait: for a backoff, an outage or the store. */
  readonly waiting = new Load();
  finished = 0;
  private readonly lanes = new Map<string, Lane>();

  constructor(private readonly outlets: Outlets) {}

  get size(): number {
    return this.moving.messages + this.waiting.messages;
  }

  add(message: PulledMessage): void {
    const name = message.orderingKey ? laneOf(message.orderingKey) : `message ${message.id}`;
    const open = this.lanes.get(name);
    const lane = open ?? { deliveries: new Map<string, Delivery>(), load: this.moving, redeliveries: 0 };
    const held = lane.deliveries.get(message.id);
    if (held) {
      if (held.job.message.ackId === message.ackId) return;
      // Its lease ran out, or Pub/Sub sent it twice. Only the newest ack ID is sure to work.
      this.outlets.forget(held.job.message);
      held.job.message = message;
      return this.noteRedelivery(lane, held);
    }
    const job = new Job("pull", message, () => this.setAside(lane));
    const delivery = { job, since: performance.now(), isRedelivered: false };
    if (this.size === 0) this.throughput.setBusy(true, delivery.since);
    lane.deliveries.set(message.id, delivery);
    lane.load.add(delivery, 1);
    if (job.isAtRisk) this.noteRedelivery(lane, delivery);
    if (!open) void this.work(name, lane);
  }

  holdsRedelivery(key: string | undefined): boolean {
    return Boolean(key && this.lanes.get(laneOf(key))?.redeliveries);
  }

  /** Hands back each key whose first message passes the test, and returns how many messages that was. */
  handBack(reason: Error, test: (first: Delivery) => unknown = () => true): number {
    const before = this.size;
    for (const lane of this.lanes.values()) {
      const [first] = lane.deliveries.values();
      if (first && test(first)) this.empty(lane, reason);
    }
    return before - this.size;
  }

  /** Takes the last `ms` off the age of the keys that are waiting for something other than their own backoff. */
  discountWaiting(ms: number): void {
    for (const { deliveries } of this.lanes.values()) {
      const [first] = deliveries.values();
      if (first?.job.waitsFor === "others") for (const delivery of deliveries.values()) delivery.since += ms;
    }
  }

  /** The lane stays open until its attempt is over, so a redelivery cannot overlap a handler that is slow to abort. */
  private async work(name: string, lane: Lane): Promise<void> {
    this.lanes.set(name, lane);
    lane.load.keys++;
    // A map's iterator also visits what is added on the way, and skips what is removed.
    for (const delivery of lane.deliveries.values()) {
      const { job } = delivery;
      job.isAtRisk ||= lane.redeliveries > 0;
      const isSettled = await this.outlets.process(job);
      if (job.cancelled) continue;
      if (isSettled) {
        this.remove(lane, delivery);
        this.finished++;
        this.throughput.finished();
        this.outlets.ack(job.message);
      } else this.empty(lane, new Error("The message was handed back"));
      this.move(lane, this.moving);
      if (lane.deliveries.size > 0) this.outlets.changed();
    }
    lane.load.keys--;
    this.lanes.delete(name);
    this.outlets.changed();
  }

  /** The consumer does not wait for these messages to come again, because Google may forward them and not say so. */
  private empty(lane: Lane, reason: Error): void {
    const all = [...lane.deliveries.values()];
    for (const delivery of all) {
      this.remove(lane, delivery);
      delivery.job.cancel(reason);
    }
    this.outlets.nack(all.map(({ job }) => job.message));
  }

  /** A key is saved in order, so the first delivery stops waiting and goes into the store ahead of the redelivery. */
  private noteRedelivery(lane: Lane, delivery: Delivery): void {
    if (delivery.isRedelivered || !this.outlets.savesRedeliveries) return;
    delivery.isRedelivered = true;
    lane.redeliveries++;
    const [first = delivery] = lane.deliveries.values();
    if (first.job.isAtRisk) return;
    first.job.isAtRisk = true;
    first.job.wake();
  }

  private setAside(lane: Lane): void {
    this.move(lane, this.waiting);
    this.outlets.changed();
  }

  private move(lane: Lane, to: Load): void {
    if (lane.load === to) return;
    for (const delivery of lane.deliveries.values()) {
      lane.load.add(delivery, -1);
      to.add(delivery, 1);
    }
    lane.load.keys--;
    to.keys++;
    lane.load = to;
  }

  private remove(lane: Lane, delivery: Delivery): void {
    lane.deliveries.delete(delivery.job.message.id);
    lane.load.add(delivery, -1);
    if (delivery.isRedelivered) lane.redeliveries--;
    if (this.size === 0) this.throughput.setBusy(false);
  }
}
