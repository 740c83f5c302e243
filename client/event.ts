import { eventIdOf, type Attributes, type IncomingMessage } from "./attributes";
import { PermanentError } from "./errors";

const utf8 = new TextDecoder("utf-8", { fatal: true });

/** A message, as a handler or a sink sees it. */
export class ReceivedEvent<Body = unknown> {
  /** What the `parse` option returned. Without that option, it is not set. */
  declare readonly body: Body;
  /** The bytes. Leave it unchanged: a retry or a dead letter uses the same bytes. */
  readonly data: Buffer;
  /** The ordering key, if it has one. */
  readonly key: string | undefined;
  /** The `eventId` attribute, or else the message ID. */
  readonly eventId: string;
  readonly attributes: Attributes;
  /** Starts at 1, and rises with each failure. Without `strictOrder`, Pub/Sub's deliveries count too. */
  readonly attempt: number;
  readonly messageId: string;
  readonly publishTime: Date;

  constructor(message: IncomingMessage, attempt = Math.max(message.deliveryAttempt, 1)) {
    this.data = message.data;
    this.key = message.orderingKey || undefined;
    this.eventId = eventIdOf(message);
    this.attributes = { ...message.attributes };
    this.attempt = attempt;
    this.messageId = message.id;
    this.publishTime = message.publishTime;
  }

  /** Parses the body, or throws a {@link PermanentError}. It does not check that the result is a `T`. */
  json<T = unknown>(): T {
    try {
      return JSON.parse(utf8.decode(this.data)) as T;
    } catch (cause) {
      // The parser's own message quotes the body, which must not end up in an attribute.
      throw new PermanentError("Could not parse the body: it is not valid JSON", { cause });
    }
  }
}
