// What to do about a failed attempt. The processor gathers the facts, and carries the answer out.

export interface Facts {
  /**
   * `outage` was declared or is suspected. `interruption` is a conflict or a lost connection that is still free.
   * `delay` is a `RetryAfter` that can be honoured.
   * Only `ordinary` and `permanent` spend an attempt.
   */
  readonly failure: "ordinary" | "permanent" | "outage" | "interruption" | "delay";
  readonly source: "pull" | "push" | "store";
  readonly hasKey: boolean;
  readonly strictOrder: boolean;
  /** The attempts that the event has spent, with this one. */
  readonly spent: number;
  readonly maxAttempts: number;
  /** The store can take the event, and this failure is not that of saving it. */
  readonly canSave: boolean;
  /** The event, or a later one of its key, has come from Google more than once. */
  readonly isAtRisk: boolean;
  /** Google would forward the event if it were handed back now. */
  readonly isLastDelivery: boolean;
  /** The event first failed only just now, so other keys may yet fail too and show an outage. */
  readonly mayBeOutage: boolean;
  readonly deadLetterFailed: boolean;
  readonly isStopping: boolean;
}

export type NextStep =
  /** Try again after a moment. */
  | "retry"
  /** Try again after the backoff. */
  | "backOff"
  /** Try again when the outage is over, or as its probe. */
  | "awaitRecovery"
  /** Give other keys time to fail, and then ask again. */
  | "awaitEvidence"
  /** Put the event in the store and ack it. Its further attempts run from there. */
  | "save"
  /** Publish the dead letter. If that fails, ask again. */
  | "deadLetter"
  /** Leave the event to Google, or in the store, for a later time or another replica. */
  | "handBack";

const WAITS = new Set<NextStep>(["retry", "backOff", "awaitRecovery", "awaitEvidence"]);

export function afterFailure(facts: Facts): NextStep {
  const step = stepFor(facts);
  return facts.isStopping && WAITS.has(step) ? "handBack" : step;
}

function stepFor(facts: Facts): NextStep {
  const { failure, source, hasKey, strictOrder, canSave } = facts;
  // Each further delivery brings Google closer to forwarding the event, and its key would then go on without it.
  const mustSave = canSave && facts.isAtRisk;
  if (failure === "delay") return source === "store" ? "handBack" : "save";
  if (failure === "outage") return mustSave ? "save" : "awaitRecovery";
  if (failure === "interruption") return mustSave ? "save" : "retry";

  const isLast = failure === "permanent" || facts.spent >= facts.maxAttempts;
  const mustStay = source === "store" || (source === "pull" && strictOrder);
  if (!isLast) {
    // A push may come back to any replica, so only the store can count its attempts.
    if (mustSave || (canSave && source === "push")) return "save";
    // A nack would charge the key's healthy followers an attempt too.
    if (mustStay || (source === "pull" && (hasKey || facts.isLastDelivery))) return "backOff";
  }

  if (failure === "ordinary" && facts.mayBeOutage) return "awaitEvidence";
  if (!isLast) return "handBack";
  if (!facts.deadLetterFailed) return "deadLetter";
  if (mustSave) return "save";
  return mustStay ? "backOff" : "handBack";
}
