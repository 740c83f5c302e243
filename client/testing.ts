// `reliable-pubsub-client/testing`: for unit tests of a handler.
import { randomUUID } from "node:crypto";
import { EVENT_ID, type Attributes } from "./attributes";
import { ReceivedEvent, setBody } from "./event";
import { refuseUnknown, type OptionNames } from "./options";

export interface TestEventFields<Body> {
  /** What the handler gets as `event.body`. Unless `json` or `data` is given, it is also the event's JSON. */
  readonly body?: Body;
  readonly json?: unknown;
  readonly data?: Uint8Array | string;
  readonly key?: string;
  /** Default: a random one. */
  readonly eventId?: string;
  readonly attributes?: Attributes;
  readonly attempt?: number;
  readonly messageId?: string;
  readonly publishTime?: Date;
}

const FIELDS: OptionNames<TestEventFields<unknown>> = {
  body: true,
  json: true,
  data: true,
  key: true,
  eventId: true,
  attributes: true,
  attempt: true,
  messageId: true,
  publishTime: true,
};

/** An event as a handler gets it. Every field is optional. */
export function testEvent<Body = unknown>(fields: TestEventFields<Body> = {}): ReceivedEvent<Body> {
  refuseUnknown(fields, FIELDS);
  const { body, json = body ?? {}, data = JSON.stringify(json), key, attributes, attempt = 1 } = fields;
  const { eventId = attributes?.[EVENT_ID] ?? randomUUID(), messageId = "1", publishTime = new Date() } = fields;
  const event = new ReceivedEvent<Body>({
    id: messageId,
    data: Buffer.from(data),
    attributes: { ...attributes, [EVENT_ID]: eventId },
    orderingKey: key,
    publishTime,
    deliveryAttempt: attempt,
  });
  if (body !== undefined) setBody(event, body);
  return event;
}
