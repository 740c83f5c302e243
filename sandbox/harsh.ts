import { stableNumber } from "./resources";

/**
 * What Google's documentation allows, and the sandbox does only when asked. `chance` is how often a behaviour strikes,
 * and `most` bounds its size, in the unit that its comment names. docs/sandbox.md gives the sources.
 */
const BEHAVIOURS = {
  /** Real milliseconds for which a pull that finds nothing is held. */
  longPolls: { chance: 1, most: 20_000 },
  /** Real milliseconds before a pull looks for messages. */
  latePulls: { chance: 1 / 4, most: 3000 },
  /** Pulls in a row that answer nothing while messages wait. */
  emptyPulls: { chance: 1 / 3, most: 3 },
  /** Messages in a pull that could have held more. */
  shortPulls: { chance: 1 / 2, most: 100 },
  /** Batches leased by a pull whose caller has gone. */
  abandonedPulls: { chance: 1, most: 1 },
  /** Acks of one message that are accepted and lost. */
  duplicates: { chance: 1 / 20, most: 1 },
  /** Milliseconds on the wall clock after which a first delivery's lease ends, whatever its deadline. */
  earlyRedelivery: { chance: 1 / 50, most: 1000 },
  /** Publishes whose messages may be delivered before the publisher has its reply. */
  earlyDelivery: { chance: 1 / 2, most: 1 },
  /** Model milliseconds for which a new message with a key waits, while other messages are unacked. */
  delayedKeys: { chance: 1 / 20, most: 1000 },
  /** Per cent by which a backoff is longer or shorter. */
  unevenBackoff: { chance: 1, most: 50 },
  /** Attempts. */
  earlyForwarding: { chance: 1 / 4, most: 2 },
  /** Attempts. */
  lateForwarding: { chance: 1 / 4, most: 2 },
  /** Extra copies on the dead-letter topic. */
  repeatedForwarding: { chance: 1 / 5, most: 1 },
  /** Times that one message's count starts again. */
  attemptResets: { chance: 1 / 20, most: 1 },
  /** Milliseconds on the wall clock for which a stream lives. */
  closingStreams: { chance: 1, most: 30_000 },
  /** Model milliseconds for which failures hold up all of a subscription's pushes. */
  pushBackoff: { chance: 1, most: 60_000 },
  /** Bytes in an ack ID. */
  longAckIds: { chance: 1, most: 196 },
  /** One more than the items on a page of objects or log entries, which may be none although more follow. */
  shortPages: { chance: 1 / 3, most: 4 },
  /** Model minutes before a point can be read. */
  laggingMetrics: { chance: 1, most: 4 },
  /** Model minutes in a row in which the backlog's gauges have no point. */
  metricGaps: { chance: 1 / 4, most: 3 },
  /** Model minutes in a row in which the gauges by region lack the region of the backlog, and the global ones have no point. */
  missingRegions: { chance: 1 / 4, most: 3 },
  /** Model milliseconds before a change to a policy holds. */
  slowGrants: { chance: 1, most: 7 * 60_000 },
  /** Model milliseconds for which a message that a seek acked still arrives. */
  ackedAfterSeek: { chance: 1, most: 60_000 },
};

export type HarshBehaviour = keyof typeof BEHAVIOURS;

/** Every behaviour, none, or those listed. */
export type Harsh = boolean | readonly HarshBehaviour[];

export const HARSH_BEHAVIOURS = Object.keys(BEHAVIOURS) as readonly HarshBehaviour[];

export const boundOf = (behaviour: HarshBehaviour): number => BEHAVIOURS[behaviour].most;

/** The Park-Miller generator: enough to shuffle with, and the same for the same seed. */
export function seededRandom(seed: number): () => number {
  if (!Number.isSafeInteger(seed)) throw new RangeError(`seed must be a whole number, got ${seed}`);
  const modulus = 2 ** 31 - 1;
  let state = (Math.abs(seed) % (modulus - 1)) + 1;
  return () => {
    state = (state * 48_271) % modulus;
    return state / modulus;
  };
}

/** Decides when each behaviour strikes. Each has dice of its own, so that switching one on does not change another. */
export class Harshness {
  private dice = new Map<HarshBehaviour, () => number>();

  constructor(private readonly seed: number) {}

  choose(harsh: Harsh): void {
    const chosen = harsh === true ? HARSH_BEHAVIOURS : [harsh || []].flat();
    const unknown = chosen.find((name) => !HARSH_BEHAVIOURS.includes(name));
    if (unknown !== undefined) {
      throw new RangeError(`"${unknown}" is not a harsh behaviour: use ${HARSH_BEHAVIOURS.join(", ")}`);
    }
    this.dice = new Map(chosen.map((name) => [name, seededRandom(Number(stableNumber(`${this.seed} ${name}`)))]));
  }

  has(behaviour: HarshBehaviour): boolean {
    return this.dice.has(behaviour);
  }

  /** The most items that the next page of a listing may hold. */
  pageLimit(): number {
    return (this.roll("shortPages") || Infinity) - 1;
  }

  /** 0 if the behaviour does not strike this time, or else a whole number from 1 to its bound. */
  roll(behaviour: HarshBehaviour): number {
    const random = this.dice.get(behaviour);
    const { chance, most } = BEHAVIOURS[behaviour];
    return random && random() < chance ? Math.ceil(random() * most) : 0;
  }
}
