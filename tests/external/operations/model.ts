import assert from "node:assert/strict";
import type { Sighting } from "../../../operations/find/sighting";

/** Only a plain event can be handled as it is. The others need a fix, a repair or a split. */
export type Kind = "plain" | "poison" | "malformed" | "large";

export interface Event {
  readonly key: string;
  readonly eventId: string;
  readonly kind: Kind;
  /** What an operator has done to it for good. */
  fate?: "mended" | "discarded" | "skipped";
  /** It was once let go with `--unblock`, so it has lost its place. */
  hasNoPlace?: boolean;
  /** It has been in the bucket and was sent again, so a late dead letter of it can override a skip. */
  wasRestored?: boolean;
  isInBucket?: boolean;
}

export const itemsOf = ({ eventId, kind }: Event) =>
  (kind === "large" ? [1, 2, 3, 4] : [1]).map((n) => `${eventId}/${n}`);

/** What the database must hold, given what was published and what the operators asked for. */
export class Model {
  readonly events = new Map<string, Event>();

  get keys() {
    return [...new Set([...this.events.values()].map(({ key }) => key))];
  }

  of(key: string) {
    return [...this.events.values()].filter((event) => event.key === key);
  }

  /** Whether an event may be without effect in the end. */
  isDropped({ fate }: Event) {
    return fate === "discarded" || fate === "skipped";
  }

  isComplete(effects: string[]) {
    return [...this.events.values()].every(
      (event) => this.isDropped(event) || itemsOf(event).every((item) => effects.includes(item)),
    );
  }

  checkEffects(effects: string[]) {
    assert.equal(new Set(effects).size, effects.length, `an effect is there twice: ${effects.join(" ")}`);
    for (const key of this.keys) {
      const isFree = (event: Event) =>
        event.hasNoPlace && (event.fate !== "skipped" || event.wasRestored) && event.fate !== "discarded";
      const free = this.of(key).filter(isFree).flatMap(itemsOf);
      const expected = this.of(key).filter((event) => !this.isDropped(event) && !isFree(event));
      assert.deepEqual(
        effects.filter((item) => item.startsWith(`${key}:`) && !free.includes(item)),
        expected.flatMap(itemsOf),
      );
    }
  }

  /** `blocker` is the event that holds the key up, if any does. */
  checkStory(key: string, story: readonly Sighting[], effects: string[], blocker: string | undefined) {
    const states = new Map(story.map(({ eventId, state }) => [eventId, state]));
    assert.equal(states.size, story.length, "an event has two lines");
    const whole = story.map(({ eventId }) => eventId).filter((eventId) => !eventId.includes("#"));
    assert.deepEqual(
      whole.toSorted(),
      this.of(key)
        .map(({ eventId }) => eventId)
        .toSorted(),
    );
    for (const event of this.of(key)) {
      const { eventId, kind, fate } = event;
      const hasRun = effects.includes(itemsOf(event)[0]);
      let expected = ["waiting"];
      if (eventId === blocker) expected = event.isInBucket ? ["quarantined", "dead-letter"] : ["dead-letter"];
      else if (kind === "large" && fate === "mended") expected = ["split"];
      else if (hasRun) expected = ["handled"];
      else if (this.isDropped(event)) expected = event.wasRestored && blocker ? [fate!, "waiting"] : [fate!];
      assert.ok(
        expected.includes(states.get(eventId)!),
        `${eventId} is ${states.get(eventId)}, not ${expected.join(" or ")}`,
      );
    }
    const blocking = story.filter(({ blocksKey }) => blocksKey);
    assert.deepEqual(
      blocking.map(({ eventId, next }) => [eventId, Boolean(next)]),
      blocker ? [[blocker, true]] : [],
    );
  }
}
