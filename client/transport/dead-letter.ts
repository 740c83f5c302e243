import type { PubSub } from "@google-cloud/pubsub";
import type { Span } from "@opentelemetry/api";
import {
  brokenLimit,
  DEAD_LETTER,
  EVENT_ID,
  eventIdOf,
  LIMITS,
  messageBytes,
  traceOf,
  withoutDeliveryAttributes,
  type IncomingMessage,
  type OutgoingMessage,
} from "../attributes";
import { withTrace } from "../tracing";
import { fullName } from "./connection";
import { publishBatch } from "./publish";

/** Where and why a message failed. */
export interface Failure {
  readonly subscription: string;
  readonly attempts: number;
  readonly reason: string;
  /** Whether the key's later events wait for it. */
  readonly blocksKey?: boolean;
}

/** Publishes a copy as Google would forward it, plus the reason. The caller acks the original once this resolves. */
export async function publishDeadLetter(
  pubsub: PubSub,
  topic: string,
  message: IncomingMessage,
  failure: Failure,
  span?: Span,
): Promise<string> {
  const subscription = await fullName(pubsub, "subscriptions", failure.subscription);
  const copy = deadLetterCopy(message, { ...failure, subscription });
  const problem = brokenLimit(copy);
  if (problem) throw new RangeError(`There is no room for the dead-letter attributes: ${problem}`);
  // The trace goes on even if this process records none.
  const inTrace = { ...copy, attributes: { ...copy.attributes, ...traceOf(message.attributes) } };
  const [id = ""] = await publishBatch(pubsub, topic, [withTrace(brokenLimit(inTrace) ? copy : inTrace, span)]);
  return id;
}

/** The message to publish. `failure.subscription` is a full name. */
export function deadLetterCopy(message: IncomingMessage, failure: Failure): OutgoingMessage {
  const [, project = "", , subscription = ""] = failure.subscription.split("/");
  const attributes: Record<string, string> = {
    ...withoutDeliveryAttributes(message.attributes),
    [EVENT_ID]: eventIdOf(message),
    [DEAD_LETTER.deliveryCount]: String(failure.attempts),
    [DEAD_LETTER.subscription]: subscription,
    [DEAD_LETTER.project]: project,
    [DEAD_LETTER.publishTime]: new Date(message.publishTime.getTime()).toISOString(),
    [DEAD_LETTER.messageId]: message.id,
    [DEAD_LETTER.reason]: "",
    ...(failure.blocksKey && { [DEAD_LETTER.blocksKey]: "true" }),
  };
  const copy = { data: message.data, orderingKey: message.orderingKey, attributes };
  const room = Math.min(LIMITS.attributeValueBytes, LIMITS.messageBytes - messageBytes(copy));
  attributes[DEAD_LETTER.reason] = cutToBytes(failure.reason, Math.max(room, 0));
  return copy;
}

function cutToBytes(text: string, bytes: number): string {
  const buffer = Buffer.alloc(bytes);
  // `write` never leaves half a character.
  return buffer.toString("utf8", 0, buffer.write(text));
}
