import { eventIdOf, type Attributes, type IncomingMessage } from "./attributes";
import { PermanentError } from "./errors";

const utf8 = new TextDecoder("utf-8", { fatal: true });

/** A message, as a handler or a sink sees it. */
export class ReceivedEvent<Body = unknown> {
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

  /** The result of `parse`; or else the body as the topic's schema decodes it; or else its JSON. */
  get body(): Body {
    return setBody(this, this.json<Body>());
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

export function setBody<Body>(event: ReceivedEvent, value: Body): Body {
  Object.defineProperty(event, "body", { value, enumerable: true, configurable: true });
  return value;
}

/** The body is decoded only when it is read, so a handler that takes the bytes never fails on it. */
export function setBodyLazily(event: ReceivedEvent, decode: () => unknown): void {
  Object.defineProperty(event, "body", { get: () => setBody(event, decode()), configurable: true });
}
