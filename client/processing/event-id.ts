import { EVENT_ID, LIMITS, OWN_EVENT_ID, SPLIT_PARTS, STAND_IN_EVENT_ID, type IncomingMessage } from "../attributes";
import { asError } from "../errors";
import { ReceivedEvent } from "../event";

/** Gives the ID on which an event is deduplicated. It must be the same on every resend. */
export type EventIdOption = (
  message: Pick<ReceivedEvent, "data" | "json" | "key" | "attributes" | "messageId">,
) => string;

/** The message with the option's result as its `eventId`, which its saved copy and its dead letter then keep. */
export function identified<Message extends IncomingMessage>(
  message: Message,
  option: EventIdOption | undefined,
): Message {
  const { attributes } = message;
  const isMarked = (mark: string): boolean => mark in attributes && attributes[mark] === attributes[EVENT_ID];
  // A replay may have been repaired, and the parts of a split share their body's ID. Google's own dead letter has no
  // mark, so its replay is identified by its body again.
  if (!option || isMarked(OWN_EVENT_ID) || SPLIT_PARTS in attributes) return message;
  const stamped = (mark: string, id: string): Message => ({
    ...message,
    attributes: { ...attributes, [EVENT_ID]: id, [mark]: id },
  });
  // The key of such a replay is blocked under the stand-in, so the replay must keep that.
  const hasStandIn = isMarked(STAND_IN_EVENT_ID);
  try {
    const id = option(new ReceivedEvent(message));
    if (typeof id !== "string" || !id || Buffer.byteLength(id) > LIMITS.attributeValueBytes) {
      throw new Error(`It must return a string of 1 to ${LIMITS.attributeValueBytes} bytes.`);
    }
    return hasStandIn ? { ...message, recordAs: id } : stamped(OWN_EVENT_ID, id);
  } catch (cause) {
    const fault = `The eventId option gave no ID. ${asError(cause).message}`;
    return { ...(hasStandIn ? message : stamped(STAND_IN_EVENT_ID, message.id)), fault };
  }
}
