// The rules of strict order: what becomes of an event, given what the store knows of its key. No I/O.
import { eventIdOf, SKIP, SPLIT_PARTS, type IncomingMessage } from "../attributes";
import type { Change, Found, KeyState, SavedAttempts } from "../stores/keys";

export type Outcome =
  | "handled"
  | "deadLettered"
  | "duplicate"
  | "skipped"
  /** The event is in the store, behind its key's dead letter. */
  | "blocked"
  /** The event is in the store, and runs from there. */
  | "saved"
  /** The event belongs in the store, but its key has reached its limit. */
  | "full"
  /** The event was read from the store, and another replica has since moved the key on. */
  | "stale";

export interface Decision extends Change {
  readonly outcome: Outcome;
  /** The key has saved events that may now run. */
  readonly isReleased: boolean;
}

/** An event that asks for its key's turn. */
export interface Turn {
  readonly message: IncomingMessage;
  /** The event comes from the store, and not from Pub/Sub. */
  readonly isSaved: boolean;
  /** Whether the event's dead letter would block its key. */
  readonly blocksKey: boolean;
  readonly maxBlockedEvents: number;
}

/** What was done with an event that had the turn. A saved one takes its attempts with it. */
export type Action = "handled" | "deadLettered" | { readonly save: SavedAttempts };

type Draft = Omit<Decision, "isReleased">;

/** Positions sort as text. A part's extends its original's, which puts it ahead of all that came later. */
const positionAt = (number: number): string => String(number).padStart(12, "0");

/** What becomes of an event that does not get the turn. Undefined if nothing is ahead of it. */
export function unlessItsTurn(found: Found, turn: Turn): Decision | undefined {
  const draft = turn.isSaved ? savedOutOfTurn(found) : deliveredOutOfTurn(found, turn);
  return draft && completed(found, draft);
}

/** What to write for an event that had the turn. */
export function afterItsTurn(found: Found, turn: Turn, action: Action): Decision {
  return completed(found, turn.isSaved ? savedInTurn(found, turn, action) : deliveredInTurn(found, turn, action));
}

function completed(found: Found, draft: Draft): Decision {
  const state = draft.state ?? found.state;
  if (state?.released && state.waiting === 0) return { ...draft, state: null, isReleased: false };
  return { ...draft, isReleased: state?.released ?? false };
}

function deliveredOutOfTurn({ isDone, state, saved }: Found, turn: Turn): Draft | undefined {
  const { message } = turn;
  const isDeadLetter = state?.released === false && state.eventId === eventIdOf(message);
  const release = isDeadLetter ? { state: { ...state, released: true } } : {};
  if (SKIP in message.attributes) return { outcome: "skipped", ...release };
  // A resent original may be split a second time. Parts that are done already count too, or the key would stay blocked.
  if (isDone && state && partOf(state, message) === state.parts + 1) {
    return { outcome: "duplicate", state: withPart(state, message) };
  }
  if (isDone) return { outcome: "duplicate", ...release };
  // The message may be the replay of a saved copy that is being dead-lettered now. Writing the state waits for that.
  if (saved) return { outcome: "duplicate", state };
  // This is no replay, but the very message that was dead-lettered, whose ack came late or never.
  if (isDeadLetter && state.messageId === message.id && message.deliveryAttempt !== 1) return { outcome: "duplicate" };
  return state && !isDeadLetter ? join(state, turn) : undefined;
}

/** The key is free, or the event is the replay of the dead letter that blocks it. */
function deliveredInTurn({ state }: Found, { message, blocksKey }: Turn, action: Action): Draft {
  if (action === "handled") return { outcome: "handled", record: true, state: state && { ...state, released: true } };
  if (action === "deadLettered" && !blocksKey) return { outcome: action };
  const blocked = state ?? { ...blockedBy(message, positionAt(0)), waiting: 0, joined: 0 };
  if (action === "deadLettered") return { outcome: action, state: { ...blocked, messageId: message.id } };
  return {
    outcome: "saved",
    join: { position: blocked.position, message },
    state: { ...blocked, released: true, waiting: blocked.waiting + 1, attempts: action.save },
  };
}

function savedOutOfTurn({ isDone, state, saved }: Found): Draft | undefined {
  if (!state?.released || !saved?.isFirst) return { outcome: "stale" };
  return isDone ? { outcome: "duplicate", leave: true, state: withoutFirst(state) } : undefined;
}

function savedInTurn({ state, saved }: Found, { message, blocksKey }: Turn, action: Action): Draft {
  if (!state || !saved || typeof action === "object") return { outcome: "stale" };
  const block = action === "deadLettered" && blocksKey && blockedBy(message, saved.position);
  return { outcome: action, record: action === "handled", leave: true, state: { ...withoutFirst(state), ...block } };
}

function withoutFirst(state: KeyState): KeyState {
  return { ...state, waiting: state.waiting - 1, attempts: undefined };
}

function blockedBy(message: IncomingMessage, position: string): Omit<KeyState, "waiting" | "joined"> {
  const { orderingKey: key = "", id: messageId } = message;
  return { key, eventId: eventIdOf(message), messageId, since: Date.now(), position, parts: 0, released: false };
}

/** Which part of the blocking dead letter the message is, if it is one. */
function partOf(state: KeyState, message: IncomingMessage): number | undefined {
  const [, original, part] = /^(.*)#(\d+)$/s.exec(eventIdOf(message)) ?? [];
  return !state.released && original === state.eventId && SPLIT_PARTS in message.attributes ? Number(part) : undefined;
}

function withPart(state: KeyState, { attributes }: IncomingMessage): KeyState {
  const parts = state.parts + 1;
  return { ...state, parts, released: parts >= Number(attributes[SPLIT_PARTS]) };
}

/** The parts of the dead letter take its place, and the last to arrive releases the key. Others go to the end. */
function join(state: KeyState, { message, maxBlockedEvents }: Turn): Draft {
  const waiting = state.waiting + 1;
  const part = partOf(state, message);
  if (part !== undefined) {
    const position = `${state.position}.${positionAt(part)}`;
    return { outcome: "blocked", join: { position, message }, state: { ...withPart(state, message), waiting } };
  }
  if (waiting > maxBlockedEvents) return { outcome: "full" };
  const joined = state.joined + 1;
  return {
    outcome: state.released ? "saved" : "blocked",
    join: { position: positionAt(joined), message },
    state: { ...state, waiting, joined },
  };
}
