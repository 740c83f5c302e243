// The attribute conventions and Google's size limits. This file imports nothing, so any command can load it.

export type Attributes = Readonly<Record<string, string>>;

/** Names the business fact, so that a resend or a replay has the same value. */
export const EVENT_ID = "eventId";
/** Repeats an `eventId` that a consumer's own `eventId` option gave, so that a replay keeps that ID. */
export const OWN_EVENT_ID = "reliablePubsubEventId";
/** Repeats the `eventId` that stands in where that option gave none, so that the option is asked again for a replay. */
export const STAND_IN_EVENT_ID = "reliablePubsubStandInId";
/** A rising decimal integer that orders events whose publish times tie. */
export const EVENT_SEQ = "eventSeq";
/** Starts the attribute that steers a replay to one subscription. */
export const DELIVER_TO_PREFIX = "deliverTo_";
/** On a dead letter that is sent back only to unblock its key. A consumer records it as skipped, without the handler. */
export const SKIP = "reliablePubsubSkip";
/** On a quarantined event that is sent back to run. It overrides an earlier skip, and nothing else. */
export const RESTORE = "reliablePubsubRestore";
/** On the dead letter that is no event, and that a consumer sends to say that keys are still blocked. */
export const REMINDER = "reliablePubsubReminder";
/** On each part of a split, whose `eventId` is the original's with `#1`, `#2`, …: how many parts there are. */
export const SPLIT_PARTS = "reliablePubsubParts";

/** The trace's context, where Google's clients put it. These are the only `goog` attributes that may be published. */
export const TRACE = { parent: "googclient_traceparent", state: "googclient_tracestate" } as const;

/** What Google adds to a message on a topic that has a schema. */
export const SCHEMA = {
  name: "googclient_schemaname",
  revision: "googclient_schemarevisionid",
  encoding: "googclient_schemaencoding",
} as const;

const GOOGLE_DEAD_LETTER_PREFIX = "CloudPubSubDeadLetterSource";

/** The attributes of a dead letter. Only this client sets the last three, so they tell its work from Google's. */
export const DEAD_LETTER = {
  deliveryCount: `${GOOGLE_DEAD_LETTER_PREFIX}DeliveryCount`,
  subscription: `${GOOGLE_DEAD_LETTER_PREFIX}Subscription`,
  project: `${GOOGLE_DEAD_LETTER_PREFIX}SubscriptionProject`,
  publishTime: `${GOOGLE_DEAD_LETTER_PREFIX}TopicPublishTime`,
  /** Set by Google, on export subscriptions only. */
  exportError: `${GOOGLE_DEAD_LETTER_PREFIX}DeliveryErrorMessage`,
  reason: "deadLetterReason",
  messageId: "deadLetterMessageId",
  /** `true` if, under `strictOrder`, the key's later events wait for this one. */
  blocksKey: "deadLetterBlocksKey",
} as const;

export const LIMITS = {
  /** Google's 10 MB for a request, less room for the topic's name. */
  messageBytes: 10_000_000 - 512,
  messagesPerRequest: 1000,
  attributes: 100,
  attributeKeyBytes: 256,
  attributeValueBytes: 1024,
  orderingKeyBytes: 1024,
} as const;

/** What a publisher sends. */
export interface OutgoingMessage {
  readonly data: Uint8Array;
  readonly attributes: Attributes;
  readonly orderingKey?: string;
}

/** What a subscriber gets. Google's `Message` fits it. */
export interface IncomingMessage extends OutgoingMessage {
  readonly id: string;
  readonly data: Buffer;
  readonly publishTime: Date;
  /** 0 on a subscription without a dead-letter policy. */
  readonly deliveryAttempt: number;
  /** Why no handler may get this message, if that was found as it arrived. */
  readonly fault?: string;
  /** The ID to deduplicate on, where that is not the `eventId` by which the message has its place in its key. */
  readonly recordAs?: string;
}

/** The identity that consumers deduplicate on. */
export function eventIdOf(message: Pick<IncomingMessage, "id" | "attributes">): string {
  return message.attributes[EVENT_ID] || message.id;
}

/** For a part of a split: the `eventId` of its original, its own number from 1, and how many parts there are. */
export function partOf(message: Pick<IncomingMessage, "id" | "attributes">): Part | undefined {
  const count = message.attributes[SPLIT_PARTS];
  if (count === undefined) return undefined;
  const [, original, number] = /^(.*)#(\d+)$/s.exec(eventIdOf(message)) ?? [];
  return original === undefined ? undefined : { original, number: Number(number), count: Number(count) };
}

export type Part = { readonly original: string; readonly number: number; readonly count: number };

function describesDelivery(name: string): boolean {
  return (
    name.startsWith(GOOGLE_DEAD_LETTER_PREFIX) ||
    /^goog/i.test(name) ||
    name === DEAD_LETTER.reason ||
    name === DEAD_LETTER.messageId ||
    name === DEAD_LETTER.blocksKey ||
    name === SKIP
  );
}

const isTrace = (name: string): boolean => name === TRACE.parent || name === TRACE.state;

function without(attributes: Attributes, drop: (name: string) => boolean): Record<string, string> {
  return Object.fromEntries(Object.entries(attributes).filter(([name]) => !drop(name)));
}

/** A copy without the dead-letter attributes and the `goog` ones. */
export function withoutDeliveryAttributes(attributes: Attributes): Record<string, string> {
  return without(attributes, describesDelivery);
}

export function withoutTrace(attributes: Attributes): Record<string, string> {
  return without(attributes, isTrace);
}

export function traceOf(attributes: Attributes): Record<string, string> {
  return without(attributes, (name) => !isTrace(name));
}

/** What a message keeps when it is sent again: its trace, but no `deliverTo_`, which would hide it from siblings. */
export function ownAttributes(attributes: Attributes): Record<string, string> {
  return without(
    attributes,
    (name) => (describesDelivery(name) && !isTrace(name)) || name.startsWith(DELIVER_TO_PREFIX),
  );
}

/** Like {@link ownAttributes}, but without the trace. */
export function untracedAttributes(attributes: Attributes): Record<string, string> {
  return without(attributes, (name) => describesDelivery(name) || name.startsWith(DELIVER_TO_PREFIX));
}

/** An upper bound on the bytes that a message takes in a request, with protobuf's tags and lengths. */
export function messageBytes({ data, attributes, orderingKey = "" }: OutgoingMessage): number {
  let bytes = 13 + data.length + Buffer.byteLength(orderingKey);
  for (const [name, value] of Object.entries(attributes))
    bytes += 9 + Buffer.byteLength(name) + Buffer.byteLength(value);
  return bytes;
}

/** Says which of Google's limits a message breaks, and what to do. Undefined if it can be published. */
export function brokenLimit(message: OutgoingMessage): string | undefined {
  const over = (what: string, size: number, limit: number, fix: string): string | undefined =>
    size > limit ? `${what} is ${size}, and the limit is ${limit}: ${fix}` : undefined;
  const bytes = (text: string): number => Buffer.byteLength(text);
  const move = "move it into the body";

  const names = Object.keys(message.attributes);
  for (const name of names) {
    const value = message.attributes[name];
    const valid = name && typeof value === "string";
    if (valid && bytes(name) <= LIMITS.attributeKeyBytes && bytes(value) <= LIMITS.attributeValueBytes) continue;
    const attribute = `attribute ${JSON.stringify(name.slice(0, 60))}`;
    if (!valid) return `${attribute} needs a name and a string as its value`;
    return (
      over(`the byte length of the name of ${attribute}`, bytes(name), LIMITS.attributeKeyBytes, "shorten it") ??
      over(`the byte length of ${attribute}`, bytes(value), LIMITS.attributeValueBytes, move)
    );
  }
  return (
    over("the number of attributes, with ours,", names.length, LIMITS.attributes, "move some into the body") ??
    over("the byte length of the key", bytes(message.orderingKey ?? ""), LIMITS.orderingKeyBytes, "hash it") ??
    over("the byte length of the message", messageBytes(message), LIMITS.messageBytes, "split it or send a reference")
  );
}
