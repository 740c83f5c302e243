import { setTimeout as sleep } from "node:timers/promises";
import { LIMITS } from "../../../client/attributes";
import { batches } from "../../../client/batches";
import type { AckSender } from "../../../client/transport/acks";
import type { PulledMessage } from "../../../client/transport/puller";
import type { Subscription } from "../../../model/topology";
import { CompactMap } from "../disk/compact-map";
import { PrivateFile } from "../disk/private-file";
import { inParallel } from "../parallel";

// These two stand in place of the time at which a lease is due for renewal.
const RELEASED = 0;
const ACKED = -1;
const CHECK_MS = 1000;
const REQUESTS = 4;
/** How often, and how far apart, an ack is tried while it waits for an expired message to be pulled again. */
const REDELIVERY = { tries: 25, pauseMs: 200 };

/** Every message that a command has pulled, and its lease. Ack IDs are long, so they are kept on disk. */
export class HeldMessages {
  /** How many it holds now. */
  count = 0;
  private readonly rows = new CompactMap(["due", "offset", "length"]);
  private readonly ackIds = new PrivateFile();
  private readonly timer = setInterval(() => void (this.renewal ??= this.renewDue()), CHECK_MS).unref();
  private renewal?: Promise<void>;
  private nextAck?: { readonly rows: number[]; readonly sent: Promise<void> };
  private lastAck: Promise<unknown> = Promise.resolve();

  /** `leaseSeconds` gives the length of a renewal. */
  constructor(
    private readonly acks: AckSender,
    private readonly drain: Subscription,
    private readonly leaseSeconds: (held: number) => number,
    private readonly onRenewalError: (error: Error) => void,
  ) {}

  get seen(): number {
    return this.rows.size;
  }

  /** Keeps a message's newest ack ID, since only that counts. `acked` says that an ack of the message was lost. */
  hold({ id, ackId }: PulledMessage): "new" | "again" | "acked" {
    const { rows, seen } = this;
    const row = rows.add(id);
    const [offset, length] = this.ackIds.append(ackId);
    rows.set(row, "offset", offset);
    rows.set(row, "length", length);
    if (rows.get(row, "due") === ACKED) return "acked";
    this.setDue(row, performance.now() + (this.drain.ackDeadline * 1000) / 2);
    return row === seen ? "new" : "again";
  }

  /** Calls that come while a request is out share the next one. If it throws, it still holds what was not acked. */
  ack(messages: readonly { id: string }[]): Promise<void> {
    if (!this.nextAck) {
      const rows: number[] = [];
      const sent = this.lastAck.then(() => {
        this.nextAck = undefined;
        return this.ackRows(rows);
      });
      this.nextAck = { rows, sent };
      this.lastAck = sent.catch(() => {});
    }
    for (const { id } of messages) this.nextAck.rows.push(this.rows.find(id));
    return this.nextAck.sent;
  }

  /** Hands back all that it holds, and renews nothing from now on. */
  async release(): Promise<void> {
    clearInterval(this.timer);
    // A renewal that landed after the release would hide the messages again.
    await this.renewal;
    await inParallel(this.dueBy(Infinity), REQUESTS, async (rows) => {
      for (const row of rows) this.setDue(row, RELEASED);
      const failure = await this.acks.release(rows.map(this.ackIdOf));
      if (failure) throw failure;
    });
  }

  close(): void {
    this.ackIds.close();
  }

  /** A message whose lease has run out is pulled again by this same command, and is then acked with its new ID. */
  private async ackRows(all: readonly number[]): Promise<void> {
    let rows = all;
    for (let tries = 1; rows.length > 0; tries++) {
      const sent = rows.map((row) => ({ row, offset: this.rows.get(row, "offset"), ackId: this.ackIdOf(row) }));
      const failure = await this.acks.ack(sent.map(({ ackId }) => ackId));
      const left: number[] = [];
      for (const { row, offset, ackId } of sent) {
        const hasComeAgain = this.rows.get(row, "offset") !== offset;
        if (hasComeAgain || failure?.reasons.has(ackId)) left.push(row);
        else this.setDue(row, ACKED);
      }
      rows = left;
      if (!failure) continue;
      if (!failure.isAboutLeases || tries >= REDELIVERY.tries) throw failure;
      await sleep(REDELIVERY.pauseMs);
    }
  }

  private async renewDue(): Promise<void> {
    const seconds = this.leaseSeconds(this.count);
    await inParallel(this.dueBy(performance.now()), REQUESTS, async (rows) => {
      const due = performance.now() + (seconds * 1000) / 2;
      const failure = await this.acks.renew(rows.map(this.ackIdOf), seconds);
      // A message whose lease has expired comes again with a new one.
      if (failure?.has("transient") || failure?.has("refused")) throw failure;
      for (const row of rows) if (this.rows.get(row, "due") > 0) this.setDue(row, due);
    }).catch(this.onRenewalError);
    this.renewal = undefined;
  }

  private dueBy(time: number): Iterable<number[]> {
    const { rows } = this;
    function* due(): Generator<number> {
      for (let row = 0; row < rows.size; row++) {
        const at = rows.get(row, "due");
        if (at > 0 && at <= time) yield row;
      }
    }
    return batches(due(), { items: LIMITS.messagesPerRequest, bytes: Infinity }, () => 0);
  }

  private setDue(row: number, due: number): void {
    this.count += Number(due > 0) - Number(this.rows.get(row, "due") > 0);
    this.rows.set(row, "due", due);
  }

  private readonly ackIdOf = (row: number): string =>
    this.ackIds.read([this.rows.get(row, "offset"), this.rows.get(row, "length")]).toString();
}
