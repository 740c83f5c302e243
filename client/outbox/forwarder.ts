import { setTimeout as sleep } from "node:timers/promises";
import { LIMITS } from "../attributes";
import { asError } from "../errors";
import { logTo, Warnings, type LoggerOptions } from "../log";
import { MAX_TIMER_MS, refuseUnknown, wholeNumber, type OptionNames } from "../options";
import { OrderedPublisher, type PublishError } from "../publisher";
import { Service, type ServiceEvents } from "../service";
import { traceOnward, withMessageId } from "../tracing";
import type { PubSubInstance } from "../transport/connection";
import { KeyPacer } from "../transport/key-pacer";
import {
  OUTBOX_FORMAT,
  type FailedRow,
  type OutboxEvent,
  type OutboxStats,
  type OutboxTable,
  type OutboxRow,
} from "./table";
import { observe } from "../metrics";

export interface ForwardOptions extends LoggerOptions {
  /** How often an idle forwarder looks for new events. Default: 40. */
  readonly pollMs?: number;
  /** How long a key is left to one forwarder, before another takes it over. Default: 10 seconds. */
  readonly leaseMs?: number;
  /** A failed event is tried again after a second, and then twice as late each time, up to this. Default: a minute. */
  readonly maxBackoffMs?: number;
}

export interface ForwarderEvents extends ServiceEvents {
  /** Pub/Sub has the event. */
  published: [event: OutboxEvent];
  /** The event stays in the outbox and holds up its key. */
  failed: [event: OutboxEvent, error: Error];
}

/** The whole outbox's figures, and this forwarder's counts. */
export interface ForwarderStats extends OutboxStats {
  readonly published: number;
  readonly failed: number;
}

const FORWARD_OPTIONS: OptionNames<ForwardOptions> = { pollMs: true, leaseMs: true, maxBackoffMs: true, logger: true };
/** A second of one key, at Google's limit. */
const TURN_BYTES = 1_000_000;
/** The most that a forwarder holds. It takes half of that at a time, so that it reads while it publishes. */
const HELD = { lanes: 1000, rows: 10_000, bytes: 20_000_000 };
const FIRST_BACKOFF_MS = 1000;
const DATABASE_RETRY_MS = 1000;
/** However many keys are stuck, an idle forwarder rests this many times as long as it takes to pass them. */
const REST_FACTOR = 4;
const BEFORE_ALL_LANES = "-1";

/** The first rows of one lane, in order. */
type LaneRows = [OutboxRow, ...OutboxRow[]];

/** The outcome of one turn at a lane, which the table has yet to hear of. */
interface LaneResult {
  readonly lane: string;
  readonly sent: OutboxRow[];
  readonly failed: FailedRow[];
}

/** Publishes events as they were stored, with the database's `eventSeq`. */
class RowPublisher extends OrderedPublisher {
  forward(event: OutboxEvent): Promise<string> {
    const message = { data: event.data, attributes: event.attributes, orderingKey: event.key };
    return traceOnward("original", event.topic, event, (span) =>
      withMessageId(
        this.submit(event, () => message),
        span,
      ),
    );
  }
}

/**
 * Publishes what the outbox holds. Leases only spare duplicates. Order does not rest on them: whoever has a lane sends
 * it from its head, and a row is deleted only once it is published, so no event can arrive before an earlier one has.
 */
export class Forwarder extends Service<ForwarderEvents> {
  private readonly settings: Required<Omit<ForwardOptions, "logger">>;
  private readonly warnings = new Warnings((warning) => this.warn(warning));
  private readonly publishers = new Map<string, RowPublisher>();
  private readonly pacer = new KeyPacer();
  private readonly lanes = new Set<string>();
  /** What is being published. */
  private readonly load = { rows: 0, bytes: 0 };
  private readonly ended: LaneResult[] = [];
  private readonly counts = { published: 0, failed: 0 };
  private readonly running: Promise<void>;
  /** Lanes take turns, in the order of their numbers. */
  private cursor = BEFORE_ALL_LANES;
  private tableError: Error | undefined;
  private hasReadTable = false;
  private isStopping = false;
  private isAbandoned = false;
  private wake = (): void => {};

  constructor(
    pubsub: PubSubInstance,
    private readonly table: OutboxTable,
    options: ForwardOptions,
  ) {
    super(pubsub, logTo(options.logger));
    refuseUnknown(options, FORWARD_OPTIONS);
    const { pollMs = 40, leaseMs = 10_000, maxBackoffMs = 60_000 } = options;
    this.settings = { pollMs, leaseMs, maxBackoffMs };
    for (const [name, ms] of Object.entries(this.settings)) wholeNumber(name, ms, 1, MAX_TIMER_MS);
    const read = async (): Promise<Record<"depth" | "stuck" | "oldestAge", number>> => {
      const { depth, stuck, oldestAgeMs } = await table.stats();
      return { depth, stuck, oldestAge: oldestAgeMs / 1000 };
    };
    this.cleanups.push(observe(["depth", "stuck", "oldestAge"], { "db.collection.name": table.name }, read));
    this.running = this.run();
  }

  /** Asks the database. */
  async stats(): Promise<ForwarderStats> {
    return { ...(await this.table.stats()), ...this.counts };
  }

  /** A stuck event is no trouble of the forwarder's, since other keys go on. `stats` and the metrics count those. */
  protected trouble(): Error | undefined {
    return this.tableError;
  }

  protected hasStarted(): boolean {
    return this.hasReadTable;
  }

  protected async drain(): Promise<void> {
    this.isStopping = true;
    this.wake();
    await Promise.race([this.running, this.outOfTime]);
  }

  protected abandon(): void {
    this.isAbandoned = true;
    this.wake();
  }

  /** All work on the table is in this loop, so it uses one connection at a time. */
  private async run(): Promise<void> {
    while (!this.isAbandoned) {
      let restMs = DATABASE_RETRY_MS;
      try {
        await this.settle();
        if (this.isStopping && this.lanes.size === 0) return;
        const start = performance.now();
        if ((await this.takeMore()) || this.ended.length > 0) continue;
        restMs = Math.max(this.settings.pollMs, Math.min((performance.now() - start) * REST_FACTOR, DATABASE_RETRY_MS));
      } catch (cause) {
        this.tableError = new Error(`Could not forward the outbox. ${asError(cause).message}`, { cause });
        this.warnings.report("table", this.tableError);
        if (this.isStopping && this.load.rows === 0) return;
      }
      if (this.isStopping && this.lanes.size === 0) return;
      await this.rest(restMs);
    }
  }

  private async rest(ms: number): Promise<void> {
    let timer: NodeJS.Timeout | undefined;
    await new Promise<void>((resolve) => (timer = setTimeout((this.wake = resolve), ms)));
    clearTimeout(timer);
  }

  private async settle(): Promise<void> {
    const turns = [...this.ended];
    if (turns.length === 0) return;
    await this.table.settle(
      turns.flatMap(({ sent }) => sent),
      turns.flatMap(({ failed }) => failed),
    );
    for (const { lane } of this.ended.splice(0, turns.length)) this.lanes.delete(lane);
  }

  /** Starts on more lanes if it has room. True if it should look again at once. */
  private async takeMore(): Promise<boolean> {
    const most = { lanes: HELD.lanes / 2, rows: HELD.rows / 2, bytes: HELD.bytes / 2 };
    const isFull = this.lanes.size > most.lanes || this.load.rows > most.rows || this.load.bytes > most.bytes;
    if (isFull || this.isStopping) return false;
    const from = this.cursor;
    const lanes = await this.table.claim(from, [...this.lanes], most, this.settings.leaseMs);
    this.hasReadTable = true;
    this.tableError = undefined;
    this.cursor = lanes.at(-1) ?? BEFORE_ALL_LANES;
    if (lanes.length === 0) return from !== BEFORE_ALL_LANES;

    const share = (amount: number): number => Math.floor(amount / lanes.length);
    const each = {
      rows: Math.min(share(most.rows), LIMITS.messagesPerRequest),
      bytes: Math.min(share(most.bytes), TURN_BYTES),
    };
    const byLane = new Map<string, LaneRows>();
    for (const row of await this.table.read(lanes, each)) {
      const rows = byLane.get(row.lane);
      if (rows) rows.push(row);
      else byLane.set(row.lane, [row]);
    }
    for (const rows of byLane.values()) void this.takeTurn(rows);
    return true;
  }

  private async takeTurn(read: LaneRows): Promise<void> {
    const [head] = read;
    const { lane } = head;
    // One lane can have a topic under its short name and its full one, and rows from two releases.
    const other = read.findIndex((row) => row.event.topic !== head.event.topic || row.format !== head.format);
    const rows = other < 0 ? read : read.slice(0, other);
    const bytes = rows.reduce((sum, { event }) => sum + event.data.length, 0);
    this.lanes.add(lane);
    this.load.rows += rows.length;
    this.load.bytes += bytes;

    const refused = await this.publish(head, rows);
    const sent = refused ? rows.slice(0, rows.indexOf(refused.row)) : rows;
    this.counts.published += sent.length;
    for (const { event } of sent) this.notify("published", event);
    this.ended.push({ lane, sent, failed: refused ? [this.failedRow(refused.row, refused.error)] : [] });
    this.load.rows -= rows.length;
    this.load.bytes -= bytes;
    this.wake();
  }

  /** Gives the first of a lane's rows that Pub/Sub did not take, if there is one. */
  private async publish(head: OutboxRow, rows: OutboxRow[]): Promise<{ row: OutboxRow; error: Error } | undefined> {
    const { format, event } = head;
    if (format !== OUTBOX_FORMAT) {
      return { row: head, error: new Error(`It has format ${format}, which needs a newer release of the forwarder.`) };
    }
    const publisher = this.publishers.get(event.topic) ?? new RowPublisher(this.pubsub, event.topic);
    this.publishers.set(event.topic, publisher);
    const messages = rows.map(({ event: { data, attributes, key } }) => ({ data, attributes, orderingKey: key }));
    const delayMs = this.pacer.delayMs(event.topic, messages);
    if (delayMs > 0) await sleep(delayMs);
    const refusals = await Promise.all(
      rows.map((row) =>
        publisher.forward(row.event).then(
          () => undefined,
          ({ cause }: PublishError) => ({ row, error: asError(cause) }),
        ),
      ),
    );
    if (event.key) publisher.resume(event.key);
    return refusals.find((refusal) => refusal !== undefined);
  }

  private failedRow(row: OutboxRow, error: Error): FailedRow {
    const { event } = row;
    this.counts.failed++;
    this.notify("failed", event, error);
    const text = `Event ${JSON.stringify(event.eventId)} is stuck in the outbox; see stuckEvents(). ${error.message}`;
    this.warnings.report("publish", new Error(text, { cause: error }));
    const retryInMs = Math.min(FIRST_BACKOFF_MS * 2 ** event.failures, this.settings.maxBackoffMs);
    return { ...row, error: error.message, retryInMs };
  }
}
