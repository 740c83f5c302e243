import { DEAD_LETTER, REMINDER, type Attributes } from "../../client/attributes";
import { wasCalled } from "../../model/moves";
import type { Subscription } from "../../model/topology";
import { shortName, subscriptionPath } from "../../model/paths";
import type { Queue } from "./queue";

/** A message as a drain or the bucket holds it. */
export interface StoredMessage {
  readonly id: string;
  readonly data: Buffer;
  readonly attributes: Attributes;
  readonly orderingKey?: string;
  /** When it reached the dead-letter topic. */
  readonly publishTime: Date;
}

/** A dead letter, with what its attributes say about its past. */
export interface Letter extends StoredMessage {
  /** The full name of the subscription that it failed on. */
  readonly source: string | undefined;
  /** When it was published to the source's topic, in milliseconds. Where that is unknown, `publishTime`. */
  readonly originalTime: number;
}

export function toLetter(message: StoredMessage, queue: Queue): Letter {
  const { id, data, attributes, orderingKey, publishTime } = message;
  return {
    id,
    data,
    attributes,
    orderingKey,
    publishTime,
    source: sourceOf(attributes, queue),
    originalTime: Date.parse(attributes[DEAD_LETTER.publishTime] ?? "") || publishTime.getTime(),
  };
}

function sourceOf(attributes: Attributes, { live }: Queue): string | undefined {
  const { [DEAD_LETTER.subscription]: name, [DEAD_LETTER.project]: project = "" } = attributes;
  if (!name) return undefined;
  // A client that knows its project by number writes that.
  const id = /^\d*$/.test(project) ? live.connection.project : project;
  return /^projects\/[^/]+\/subscriptions\//.test(name) ? name : subscriptionPath(id, name);
}

/** The subscription that now stands for a letter's source: that itself, or the newest that has taken over from it. */
export function heirOf({ source }: Letter, { sources }: Queue): Subscription | undefined {
  const named = source ? sources.filter((each) => wasCalled(each, source)) : [];
  return named.find((each) => !named.some((other) => other !== each && wasCalled(other, each.path)));
}

/** The error that a dead letter carries. One that Google forwarded from a consumer has none. */
export function errorOf({ attributes }: StoredMessage): string | undefined {
  return attributes[DEAD_LETTER.reason] || attributes[DEAD_LETTER.exportError] || undefined;
}

export function reasonOf(letter: Letter): string {
  return errorOf(letter) ?? (letter.source ? "out of delivery attempts" : "unknown");
}

export function sourceNameOf({ source }: Letter): string {
  return source ? shortName(source) : "unknown";
}

/** Whether its key's later events wait for this dead letter, as they do under `strictOrder`. */
export function blocksKey({ attributes }: StoredMessage): boolean {
  return attributes[DEAD_LETTER.blocksKey] === "true";
}

/** Marks a drill's message. Its value is the drill's ID. */
export const DRILL_ATTRIBUTE = "reliablePubsubDrill";
/** Not JSON, not UTF-8 and not protobuf. */
export const DRILL_BODY = Buffer.from("\xff{reliable-pubsub drill: this message is malformed on purpose", "latin1");

/** A consumer's word that keys are still blocked. It is no event, so it is never sent. */
export function isReminder({ attributes, data }: StoredMessage): boolean {
  return REMINDER in attributes && data.length === 0;
}

/** The attribute is not enough, because a service may copy attributes onto a real message. */
export function isDrill({ attributes, data }: StoredMessage): boolean {
  return DRILL_ATTRIBUTE in attributes && data.equals(DRILL_BODY);
}
