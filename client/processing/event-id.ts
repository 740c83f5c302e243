import { EVENT_ID, LIMITS, OWN_EVENT_ID, SPLIT_PARTS, type IncomingMessage } from "../attributes";
import { asError, PermanentError } from "../errors";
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
  // A replay may have been repaired, and the parts of a split share their body's ID. Google's own dead letter has no
  // such mark, and its replay is identified by its body again.
  const isIdentified =
    SPLIT_PARTS in attributes || (OWN_EVENT_ID in attributes && attributes[OWN_EVENT_ID] === attributes[EVENT_ID]);
  if (!option || isIdentified) return message;
  const stamped = (id: string): Message => ({
    ...message,
    attributes: { ...attributes, [EVENT_ID]: id, [OWN_EVENT_ID]: id },
  });
  try {
    const id = option(new ReceivedEvent(message));
    if (typeof id === "string" && id && Buffer.byteLength(id) <= LIMITS.attributeValueBytes) return stamped(id);
    throw new Error(`It must return a string of 1 to ${LIMITS.attributeValueBytes} bytes.`);
  } catch (cause) {
    const fault = new PermanentError(`The eventId option gave no ID. ${asError(cause).message}`, { cause });
    return { ...stamped(message.id), fault };
  }
}
