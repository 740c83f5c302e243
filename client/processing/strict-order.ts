// The rules of strict order: what becomes of an event, given what the store knows of its key. No I/O.
import { eventIdOf, partOf, RESTORE, SKIP, type IncomingMessage, type Part } from "../attributes";
import {
  ifBlockedBy,
  isAwaited,
  mayRun,
  type Change,
  type Found,
  type KeyState,
  type SavedAttempts,
} from "../stores/keys";
import type { Recorded } from "../stores/store";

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
export const positionAt = (number: number): string => String(number).padStart(12, "0");
/** Starts the position of an event that a rewind runs again. It sorts before every digit. */
export const REWOUND = "-";

/** What becomes of an event that does not get the turn. Undefined if nothing is ahead of it. */
export function unlessItsTurn(found: Found, turn: Turn): Decision | undefined {
  const draft = turn.isSaved ? savedOutOfTurn(found, turn) : deliveredOutOfTurn(found, turn);
  return draft && completed(found, turn, draft);
}

/** What to write for an event that had the turn. */
export function afterItsTurn(found: Found, turn: Turn, action: Action): Decision {
  return completed(found, turn, (turn.isSaved ? savedInTurn : deliveredInTurn)(found, turn, action));
}

/** Whether the event's record says that this message must not run. */
export function isDone(found: Found, message: IncomingMessage): boolean {
  return holdsAgainst(found.recorded, message) && !isRewound(found);
}

/** A key's state is deleted once nothing blocks it and nothing is saved. */
export const unlessFree = (state: KeyState): KeyState | null => (state.released && state.waiting === 0 ? null : state);

function holdsAgainst(recorded: Recorded | undefined, message: IncomingMessage): recorded is Recorded {
  const isRestored = recorded?.ending === "skipped" && RESTORE in message.attributes && isAfter(recorded, message);
  return recorded !== undefined && !isRestored;
}

/** A move or a rewind delivers old skips and restores again, so the later of the two counts, by Google's clock. */
const isAfter = ({ publishedAt }: Recorded, { publishTime }: IncomingMessage): boolean =>
  !publishedAt || publishTime.getTime() > publishedAt.getTime();

/** The record of such an event stays until it has run again, so that its twins are still dropped. */
const isRewound = ({ recorded, saved }: Found): boolean =>
  recorded?.ending === "handled" && saved !== undefined && saved.position.startsWith(REWOUND);

function completed(found: Found, { message }: Turn, draft: Draft): Decision {
  const state = draft.state ?? found.state;
  // Once one part is in, the original must never run.
  const isPartTaken = partOf(message) && (draft.join || ["handled", "deadLettered"].includes(draft.outcome));
  const change = isPartTaken && found.original?.ending !== "split" ? { ...draft, splitsOriginal: true } : draft;
  if (state && !unlessFree(state)) return { ...change, state: null, isReleased: false };
  return { isReleased: mayRun(state), ...change };
}

function deliveredOutOfTurn(found: Found, turn: Turn): Draft | undefined {
  const { recorded, original, state, saved } = found;
  const { message } = turn;
  if (state && saved && isAwaited(saved.message)) {
    // Only the very message that was handled takes its place: not the original of a repair. Push rounds times.
    if (Math.abs(message.publishTime.getTime() - saved.message.publishTime.getTime()) > 1) return DUPLICATE;
    const join = { position: saved.position, message };
    return { outcome: "saved", leave: true, join, state: { ...state, awaited: (state.awaited ?? 1) - 1 } };
  }
  const blocked = ifBlockedBy(state, eventIdOf(message));
  // The message that was dead-lettered, or an earlier one, can come again: after a late ack, a move or a rewind.
  if (blocked && isNoLaterThan(blocked, message)) return DUPLICATE;
  const release = blocked && { state: { ...blocked, released: true } };
  const releaseIfHandled = recorded?.ending === "handled" ? release : undefined;

  if (SKIP in message.attributes) {
    const isNews = !recorded || (recorded.ending === "skipped" && isAfter(recorded, message));
    return isNews ? { outcome: "skipped", record: "skipped", ...release } : { outcome: "skipped", ...releaseIfHandled };
  }
  if (!recorded && holdsAgainst(original, message) && original.ending !== "split") {
    return { outcome: "duplicate", record: "skipped" };
  }
  if (isDone(found, message)) {
    // 0.2.0 kept no record of a split, so its original may block the key again. Parts that are done then count too.
    const part = state && partInPlace(state, message);
    if (state && part?.number === state.parts + 1) return { outcome: "duplicate", state: withPart(state, part) };
    return { outcome: "duplicate", ...releaseIfHandled };
  }
  // The message may be the replay of a saved copy that is being dead-lettered now. Writing the state waits for that.
  if (saved) return { outcome: "duplicate", state };
  if (!blocked) return state && join(state, turn);
  // A rewind has put events ahead of the dead letter, so its replay waits for those.
  return blocked.awaited === undefined ? undefined : backInPlace(blocked, message);
}

const DUPLICATE: Draft = { outcome: "duplicate" };

function isNoLaterThan({ messageId, publishedAt = 0 }: KeyState, message: IncomingMessage): boolean {
  return messageId === message.id || message.publishTime.getTime() < publishedAt;
}

/** The key is free, or the event is the replay of the dead letter that blocks it. */
function deliveredInTurn({ state }: Found, { message, blocksKey }: Turn, action: Action): Draft {
  if (action === "handled") return { outcome: action, record: action, state: state && { ...state, released: true } };
  if (action === "deadLettered" && !blocksKey) return { outcome: action };
  const blocked = state ?? { ...blockedBy(message, positionAt(0)), waiting: 0, joined: 0 };
  if (action === "deadLettered") return { outcome: action, state: { ...blocked, ...namesOf(message) } };
  return backInPlace({ ...blocked, attempts: action.save }, message);
}

function backInPlace(state: KeyState, message: IncomingMessage): Draft {
  return {
    outcome: "saved",
    join: { position: state.position, message },
    state: { ...state, released: true, waiting: state.waiting + 1 },
  };
}

function savedOutOfTurn(found: Found, { message }: Turn): Draft | undefined {
  const { state, saved } = found;
  if (!mayRun(state) || !saved?.isFirst) return { outcome: "stale" };
  return isDone(found, message) ? { outcome: "duplicate", leave: true, state: withoutFirst(state) } : undefined;
}

function savedInTurn(found: Found, { message, blocksKey }: Turn, action: Action): Draft {
  const { state, saved } = found;
  if (!state || !saved || typeof action === "object") return { outcome: "stale" };
  const left = { outcome: action, leave: true, state: withoutFirst(state) };
  if (action === "handled") return { ...left, record: action };
  const block = blocksKey && blockedBy(message, saved.position);
  return { ...left, record: isRewound(found) ? null : undefined, state: { ...left.state, ...block } };
}

function withoutFirst(state: KeyState): KeyState {
  return { ...state, waiting: state.waiting - 1, attempts: undefined };
}

function namesOf({ id, publishTime }: IncomingMessage): Pick<KeyState, "messageId" | "publishedAt"> {
  return { messageId: id, publishedAt: publishTime.getTime() };
}

function blockedBy(message: IncomingMessage, position: string): Omit<KeyState, "waiting" | "joined"> {
  const key = message.orderingKey ?? "";
  const eventId = eventIdOf(message);
  return { key, eventId, ...namesOf(message), since: Date.now(), position, parts: 0, released: false };
}

/** The part that the message is, if it is one of the key's latest dead letter and that still lacks some. */
function partInPlace(state: KeyState, message: IncomingMessage): Part | undefined {
  const part = partOf(message);
  return part?.original === state.eventId && (!state.released || state.parts < part.count) ? part : undefined;
}

function withPart(state: KeyState, { count }: Part): KeyState {
  const parts = state.parts + 1;
  return { ...state, parts, released: parts >= count };
}

/** The parts of the dead letter take its place, and the last to arrive releases the key. Others go to the end. */
function join(state: KeyState, { message, maxBlockedEvents }: Turn): Draft {
  const waiting = state.waiting + 1;
  const part = partInPlace(state, message);
  if (part) {
    const position = `${state.position}.${positionAt(part.number)}`;
    return { outcome: "blocked", join: { position, message }, state: { ...withPart(state, part), waiting } };
  }
  // The awaited events are delivered behind this one, so it must not wait for room.
  if (waiting > maxBlockedEvents && !state.awaited) return { outcome: "full" };
  const joined = state.joined + 1;
  return {
    outcome: state.released ? "saved" : "blocked",
    join: { position: positionAt(joined), message },
    state: { ...state, waiting, joined },
  };
}
