import assert from "node:assert/strict";
import { afterFailure, type Facts, type NextStep } from "../../client/processing/after-failure";

/** The first failure of a pulled event with a key, at default settings. */
const USUAL: Facts = {
  failure: "ordinary",
  source: "pull",
  hasKey: true,
  strictOrder: true,
  spent: 1,
  maxAttempts: 5,
  canSave: true,
  isAtRisk: false,
  isLastDelivery: false,
  mayBeOutage: false,
  deadLetterFailed: false,
  isStopping: false,
};
const lenient = { strictOrder: false, canSave: false };
const saved = { source: "store", canSave: false } as const;
const pushed = { source: "push" } as const;
const last = { spent: 5 };

const TABLE: [string, Partial<Facts>, NextStep][] = [
  ["a first failure", {}, "backOff"],
  ["the last but one", { spent: 4 }, "backOff"],
  ["one without a key", { hasKey: false }, "backOff"],
  ["one that may be an outage's", { mayBeOutage: true }, "backOff"],
  ["the last", last, "deadLetter"],
  ["the last, if that may be an outage's", { ...last, mayBeOutage: true }, "awaitEvidence"],
  ["a permanent one", { failure: "permanent", mayBeOutage: true }, "deadLetter"],
  ["an outage, however much is spent", { ...last, failure: "outage" }, "awaitRecovery"],
  ["an interruption, however much is spent", { ...last, failure: "interruption" }, "retry"],
  ["a dead letter that was not published", { ...last, deadLetterFailed: true }, "backOff"],

  ["a redelivery", { isAtRisk: true }, "save"],
  ["a redelivery in an outage", { isAtRisk: true, failure: "outage" }, "save"],
  ["a redelivery that was interrupted", { isAtRisk: true, failure: "interruption" }, "save"],
  ["a redelivery at its last attempt", { ...last, isAtRisk: true }, "deadLetter"],
  ["a redelivery whose dead letter was not published", { ...last, isAtRisk: true, deadLetterFailed: true }, "save"],
  ["a save that met an outage", { isAtRisk: true, canSave: false, failure: "outage" }, "awaitRecovery"],
  ["a save that the store refused", { isAtRisk: true, canSave: false }, "backOff"],

  ["a saved event", saved, "backOff"],
  ["a saved event without strict order or a key", { ...saved, ...lenient, hasKey: false }, "backOff"],
  ["a saved event's last", { ...saved, ...last }, "deadLetter"],
  ["a saved event's lost dead letter", { ...saved, ...lenient, ...last, deadLetterFailed: true }, "backOff"],

  ["a push", pushed, "save"],
  ["a push in an outage", { ...pushed, failure: "outage" }, "awaitRecovery"],
  ["a push without a key", { ...pushed, hasKey: false, canSave: false }, "handBack"],
  ["a push without strict order", { ...pushed, ...lenient }, "handBack"],
  ["the same, if that may be an outage's", { ...pushed, ...lenient, mayBeOutage: true }, "awaitEvidence"],
  ["a push whose dead letter was not published", { ...pushed, ...last, deadLetterFailed: true }, "handBack"],

  ["a key without strict order", lenient, "backOff"],
  ["no key and no strict order", { ...lenient, hasKey: false }, "handBack"],
  ["the same, at Google's last delivery", { ...lenient, hasKey: false, isLastDelivery: true }, "backOff"],
  ["a lost dead letter without strict order", { ...lenient, ...last, deadLetterFailed: true }, "handBack"],

  ["a delay", { ...last, failure: "delay" }, "save"],
  ["a delay during a stop", { failure: "delay", isStopping: true }, "save"],
  ["a saved event's delay", { ...saved, failure: "delay" }, "handBack"],

  ["a stop before a backoff", { isStopping: true }, "handBack"],
  ["a stop in an outage", { isStopping: true, failure: "outage" }, "handBack"],
  ["a stop after an interruption", { isStopping: true, failure: "interruption" }, "handBack"],
  ["a stop while it may be an outage", { ...last, isStopping: true, mayBeOutage: true }, "handBack"],
  ["a stop at the last attempt", { ...last, isStopping: true }, "deadLetter"],
  ["a stop with a redelivery", { isStopping: true, isAtRisk: true }, "save"],
];

describe("afterFailure", () => {
  for (const [situation, facts, step] of TABLE) {
    it(`answers ${step} to ${situation}`, () => assert.equal(afterFailure({ ...USUAL, ...facts }), step));
  }
});
