import type { PubSub } from "@google-cloud/pubsub";
import {
  brokenLimit,
  EVENT_ID,
  EVENT_SEQ,
  LIMITS,
  messageBytes,
  ownAttributes,
  type Attributes,
  type OutgoingMessage,
} from "./attributes";
import { asError, recogniseAcrossCopies, STATUS, statusOf } from "./errors";
import { refuseUnknown, requireName, wholeNumber, type OptionNames } from "./options";
import { traceNew, withMessageId, withTrace } from "./tracing";
import { requireSupported, type PubSubInstance } from "./transport/connection";
import { publishBatch } from "./transport/publish";
import type { Topic } from "./typed-names";
import { PublisherMetrics } from "./metrics";
import { batches } from "./batches";

/** An event to publish. Give either `json` or `data`. */
export interface OutgoingEvent<Json = unknown> {
  /** Comes from the business fact, such as `order-123:paid`, so that a resend has the same one. */
  readonly eventId: string;
  /** Events with the same key are delivered in the order of the calls to `publish`. */
  readonly key?: string;
  readonly json?: Json;
  readonly data?: Uint8Array | string;
  readonly attributes?: Attributes;
}

export interface PublisherOptions {
  /** `ready()` waits while this many events are unconfirmed. `publish` refuses at ten times it. Default: 10,000. */
  readonly maxPendingMessages?: number;
  /** The same, in bytes. Default: 20 MB. */
  readonly maxPendingBytes?: number;
}

/** An event was not confirmed. If it has a key, that key is now paused. */
export class PublishError extends Error {
  override readonly name = "PublishError";
  static {
    recogniseAcrossCopies(this, "PublishError");
  }

  constructor(
    readonly eventId: string,
    readonly key: string | undefined,
    /** The `eventId` of the key's first failure. */
    readonly resendFrom: string,
    cause: Error,
  ) {
    const next = ` Key ${JSON.stringify(key)} is paused: resume it and resend from ${JSON.stringify(resendFrom)}.`;
    super(`Event ${JSON.stringify(eventId)} was not confirmed. ${cause.message}${key ? next : ""}`, { cause });
  }
}

interface Pending {
  readonly eventId: string;
  readonly message: OutgoingMessage;
  readonly bytes: number;
  readonly resolve: (messageId: string) => void;
  readonly reject: (error: Error) => void;
}

/** Why a key is paused. */
interface FirstFailure {
  readonly eventId: string;
  readonly cause: Error;
}

/** The unsent events of one key, or of none. */
interface Queue {
  readonly waiting: Pending[];
  /** Each rejects one refused event. They run last, since an earlier event may yet fail and be the one to resend from. */
  readonly refusals: (() => void)[];
  senders: number;
}

const PUBLISHER_OPTIONS: OptionNames<PublisherOptions> = { maxPendingMessages: true, maxPendingBytes: true };
const EVENT_FIELDS: OptionNames<OutgoingEvent> = { eventId: true, key: true, json: true, data: true, attributes: true };
/** With the `u` flag, this matches only a surrogate that has lost its pair. UTF-8 cannot hold one. */
const HALF_CHARACTER = /\p{Surrogate}/u;
const BATCH = { items: LIMITS.messagesPerRequest, bytes: 1_000_000 };
const REQUESTS_WITHOUT_KEY = 8;
const REFUSAL_FACTOR = 10;

let lastSeq = 0;

/** Microseconds since 1970, so that it also rises across restarts. */
function nextSeq(): string {
  lastSeq = Math.max(lastSeq + 1, Date.now() * 1000);
  return String(lastSeq);
}

/** Publishes to one topic in batches, and never lets an event overtake a failed one of the same key. */
export class OrderedPublisher<Json = unknown> {
  private readonly pubsub: PubSub;
  private readonly topic: string;
  private readonly metrics: PublisherMetrics;
  private readonly limit: { readonly messages: number; readonly bytes: number };
  private readonly pending = { messages: 0, bytes: 0 };
  private readonly queues = new Map<string | undefined, Queue>();
  private readonly paused = new Map<string, FirstFailure>();
  private readonly waiters: (() => void)[] = [];
  private closed = false;

  /** `topic` is a short name, or `projects/P/topics/T`. */
  constructor(pubsub: PubSubInstance, topic: Topic<Json>, options: PublisherOptions = {}) {
    refuseUnknown(options, PUBLISHER_OPTIONS);
    const { maxPendingMessages = 10_000, maxPendingBytes = 20_000_000 } = options;
    this.pubsub = requireSupported(pubsub);
    this.topic = requireName("topic", topic);
    this.metrics = new PublisherMetrics(topic);
    this.limit = {
      messages: wholeNumber("maxPendingMessages", maxPendingMessages, 1),
      bytes: wholeNumber("maxPendingBytes", maxPendingBytes, 1),
    };
  }

  /** Resolves to the message ID once Pub/Sub has the event, or rejects with a {@link PublishError}. */
  publish(event: OutgoingEvent<Json>): Promise<string> {
    return traceNew("send", this.topic, event, (span) => {
      const sent = this.submit(event, () => withTrace(toMessage(event, nextSeq()), span));
      return withMessageId(sent, span);
    });
  }

  /** Queues the message that `build` makes. If that throws, the event is refused. */
  protected submit(event: Pick<OutgoingEvent, "eventId" | "key">, build: () => OutgoingMessage): Promise<string> {
    return new Promise((resolve, reject) => {
      const { eventId } = event;
      const key = event.key || undefined;
      const pause = key && this.paused.get(key);
      if (pause) return this.refuse(key, eventId, pause, reject);
      try {
        if (this.closed) throw new Error("The publisher is closed.");
        if (this.holds(REFUSAL_FACTOR)) throw new Error("Too much is unconfirmed: await ready() before publish().");
        const message = build();
        this.enqueue(key, { eventId, message, bytes: messageBytes(message), resolve, reject });
      } catch (thrown) {
        const cause = asError(thrown);
        if (!key) return reject(new PublishError(eventId, key, eventId, cause));
        // A refused event leaves the same gap as a failed one.
        this.paused.set(key, { eventId, cause });
        this.refuse(key, eventId, { eventId, cause }, reject);
      }
    });
  }

  /** Back-pressure: a loop that does not await each `publish` awaits this before each instead. */
  async ready(): Promise<void> {
    while (this.holds(1)) await this.progress();
  }

  /** The keys that refuse events because an earlier one failed. */
  pausedKeys(): string[] {
    return [...this.paused.keys()];
  }

  /** Accepts events of the key again. Resend from the error's `resendFrom`. */
  resume(key: string): void {
    for (const refusal of this.queues.get(key)?.refusals.splice(0) ?? []) refusal();
    this.paused.delete(key);
  }

  /** Refuses new events and waits until each pending one is confirmed or has failed. */
  async close(): Promise<void> {
    this.closed = true;
    while (this.pending.messages > 0) await this.progress();
  }

  private holds(times: number): boolean {
    return this.pending.messages >= this.limit.messages * times || this.pending.bytes >= this.limit.bytes * times;
  }

  private progress(): Promise<void> {
    return new Promise((resolve) => this.waiters.push(resolve));
  }

  private refuse(key: string, eventId: string, known: FirstFailure, reject: Pending["reject"]): void {
    const refusal = (): void => {
      // An earlier event of the key may have failed since.
      const first = this.paused.get(key) ?? known;
      reject(new PublishError(eventId, key, first.eventId, first.cause));
    };
    const queue = this.queues.get(key);
    if (queue) queue.refusals.push(refusal);
    else refusal();
  }

  private enqueue(key: string | undefined, entry: Pending): void {
    const queue = this.queues.get(key) ?? { waiting: [], refusals: [], senders: 0 };
    this.queues.set(key, queue);
    queue.waiting.push(entry);
    this.pending.messages++;
    this.pending.bytes += entry.bytes;
    if (queue.senders >= (key ? 1 : REQUESTS_WITHOUT_KEY)) return;
    queue.senders++;
    // A batch is whatever gathers in this turn of the event loop, or while the request before it is out.
    setImmediate(() => void this.send(key, queue));
  }

  private async send(key: string | undefined, queue: Queue): Promise<void> {
    while (queue.waiting.length > 0) {
      const [batch = []] = batches(queue.waiting, BATCH, ({ bytes }) => bytes);
      queue.waiting.splice(0, batch.length);
      await this.sendBatch(key, queue, batch);
    }
    for (const refusal of queue.refusals.splice(0)) refusal();
    if (--queue.senders === 0) this.queues.delete(key);
  }

  private async sendBatch(key: string | undefined, queue: Queue, whole: Pending[]): Promise<void> {
    // A stack: the halves of a refused request go next, in order.
    const requests = [whole];
    for (let batch; (batch = requests.pop());) {
      const cause = await this.request(batch);
      // One event that misfits the topic's schema fails its whole request, and Google does not say which.
      if (statusOf(cause) === STATUS.invalidArgument && batch.length > 1) {
        const half = Math.ceil(batch.length / 2);
        requests.push(batch.slice(half), batch.slice(0, half));
        continue;
      }
      const [first] = batch;
      if (cause && key && first) {
        this.paused.set(key, { eventId: first.eventId, cause });
        batch = batch.concat(...requests.splice(0).reverse(), queue.waiting.splice(0));
      }
      for (const { eventId, bytes, reject } of batch) {
        if (cause) reject(new PublishError(eventId, key, key && first ? first.eventId : eventId, cause));
        this.pending.messages--;
        this.pending.bytes -= bytes;
      }
      for (const wake of this.waiters.splice(0)) wake();
    }
  }

  /** Resolves each event of the batch, or else returns why Pub/Sub did not take them. */
  private async request(batch: Pending[]): Promise<Error | undefined> {
    const start = performance.now();
    const ids = await publishBatch(
      this.pubsub,
      this.topic,
      batch.map(({ message }) => message),
    ).catch(asError);
    const error = ids instanceof Error ? ids : undefined;
    this.metrics.sent(batch.length, start, error);
    if (Array.isArray(ids)) for (const [index, id] of ids.entries()) batch[index]?.resolve(id);
    return error;
  }
}

/** Throws if Pub/Sub would refuse the event for its form or its size, or would deliver it changed. */
export function toMessage(event: OutgoingEvent, eventSeq: string): OutgoingMessage {
  refuseUnknown(event, EVENT_FIELDS);
  const { eventId, key, json, data, attributes } = event;
  if (typeof eventId !== "string" || !eventId) {
    throw new TypeError('eventId is required: derive it from the business fact, as in "order-123:paid".');
  }
  if (key != null && typeof key !== "string") throw new TypeError("key must be a string.");
  if ((json === undefined) === (data === undefined)) throw new TypeError("Give either json or data.");
  const body = data ?? JSON.stringify(json);
  if (typeof body !== "string" && !(body instanceof Uint8Array)) {
    throw new TypeError("data must be a Buffer or a string, and json a value that JSON can hold.");
  }
  const stamped = attributes ? ownAttributes(attributes) : {};
  stamped[EVENT_ID] = eventId;
  stamped[EVENT_SEQ] = eventSeq;
  // This copies a buffer too, so that the caller may reuse it.
  const message = { data: Buffer.from(body), attributes: stamped, orderingKey: key };
  const problem = brokenLimit(message);
  if (problem) throw new RangeError(`It breaks a limit of Pub/Sub: ${problem}.`);
  refuseHalfCharacter("eventId", eventId);
  refuseHalfCharacter("key", key);
  refuseHalfCharacter("data", data);
  for (const [name, value] of Object.entries(attributes ?? {})) refuseHalfCharacter("An attribute", `${name} ${value}`);
  return message;
}

function refuseHalfCharacter(name: string, text: unknown): void {
  if (typeof text !== "string" || !HALF_CHARACTER.test(text)) return;
  const fix = 'Cut text between characters, as [...text].slice(0, n).join("") does.';
  throw new RangeError(`${name} holds half of an emoji or another character, which would arrive changed. ${fix}`);
}
