// Counts a saved event's attempts in its key's state, so that they survive a crash and add up across replicas. No I/O.
// A crash says nothing about which of the running handlers caused it. So each is run again alone, and charged only then.
import type { IncomingMessage } from "../attributes";
import { mayRun, type Change, type Found, type SavedAttempts } from "../stores/keys";
import { isDone } from "./strict-order";

/** What a replica knows as it asks to run a saved event. */
export interface Request {
  readonly eventId: string;
  readonly message: IncomingMessage;
  readonly owner: string;
  /** The owner's own count, which is the true one as long as nobody else has written. */
  readonly spent: number;
  readonly maxAttempts: number;
  /** No other handler runs in the owner's process. */
  readonly isAlone: boolean;
  readonly now: number;
  /** How long other replicas leave the event alone after this attempt has begun. */
  readonly claimMs: (spent: number) => number;
}

export interface Permission extends Change {
  readonly verdict:
    | "run"
    /** Another replica has moved the key on. */
    | "stale"
    /** Another replica has just begun an attempt. */
    | "busy"
    /** The backoff of another replica's attempt lasts until `dueAt`. */
    | "notDue"
    /** The handler has asked for a delay, which lasts until `dueAt`. */
    | "delayed"
    /** The event was running in a process that died. */
    | "runAlone"
    /** That has spent its last attempt. */
    | "crashedOut";
  readonly spent: number;
  readonly dueAt?: number;
}

/** Decides whether an attempt may begin, and marks it before the handler runs. */
export function beginAttempt(found: Found, request: Request): Permission {
  const { state, saved } = found;
  const { eventId, owner, now, isAlone } = request;
  if (!mayRun(state) || !saved?.isFirst) return { verdict: "stale", spent: request.spent };
  const last = state.attempts?.eventId === eventId ? state.attempts : undefined;
  const others = last?.owner === owner || isDone(found, request.message) ? undefined : last;
  const spent = others ? others.spent + Number(others.running === "alone") : request.spent;
  if (others && others.dueAt > now) {
    const idle = others.isDelayed ? "delayed" : "notDue";
    return { verdict: others.running ? "busy" : idle, spent: request.spent, dueAt: others.dueAt };
  }
  // Writing the state makes these wait for a handler that is in fact still running, on a store where reads do not.
  if (others?.running === "alone" && spent >= request.maxAttempts) return { verdict: "crashedOut", spent, state };
  if (others?.running && !isAlone) return { verdict: "runAlone", spent: request.spent, state };

  const dueAt = now + request.claimMs(isAlone ? spent + 1 : 0);
  const attempts: SavedAttempts = { eventId, spent, dueAt, owner, running: isAlone ? "alone" : "with others" };
  return { verdict: "run", spent, state: { ...state, attempts } };
}

/** Removes the mark of an attempt that ended without settling the event, unless another replica has taken over. */
export function endAttempt({ state }: Found, attempts: SavedAttempts): Change {
  return state?.attempts?.owner === attempts.owner ? { state: { ...state, attempts } } : {};
}
