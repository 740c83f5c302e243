import { stableNumber } from "./resources";

/**
 * What Google's documentation allows, and the sandbox does only when asked. `chance` is how often a behaviour strikes,
 * and `most` bounds its size, counted in `unit`. The manual's table is generated from this.
 */
export const BEHAVIOURS = {
  longPolls: {
    effect: "A pull that finds nothing is held open.",
    chance: 1,
    most: 20_000,
    unit: "ms",
    source: "`PullRequest`",
  },
  latePulls: {
    effect: "A pull waits although messages are there, unless it sets `returnImmediately`.",
    chance: 1 / 4,
    most: 3000,
    unit: "ms",
    source: "`PullRequest`",
  },
  emptyPulls: {
    effect: "A pull returns nothing although messages are there.",
    chance: 1 / 3,
    most: 3,
    unit: "in a row",
    source: "`PullResponse`",
  },
  shortPulls: {
    effect: "A pull returns fewer messages than it could.",
    chance: 1 / 2,
    most: 100,
    unit: "messages in the pull",
    source: "`PullResponse`",
  },
  abandonedPulls: {
    effect: "A waiting pull leases messages after its caller has gone.",
    chance: 1,
    most: 1,
    unit: "batch",
    source: "No page promises that a pull is cancelled",
  },
  duplicates: {
    effect: "An ack is accepted and lost, so the message and its key's later ones come again.",
    chance: 1 / 20,
    most: 1,
    unit: "ack a message",
    source: "Subscription overview",
  },
  earlyRedelivery: {
    effect: "A first lease ends early, however it is extended. No attempt is charged.",
    chance: 1 / 50,
    most: 1000,
    unit: "ms until it ends",
    source: "`ack_deadline_seconds`",
  },
  earlyDelivery: {
    effect: "A message is delivered before its publisher has the reply.",
    chance: 1 / 2,
    most: 1,
    unit: "publish",
    source: "No page promises an order",
  },
  delayedKeys: {
    effect: "While one key has unacked messages, a new message of another key waits.",
    chance: 1 / 20,
    most: 1000,
    unit: "model ms",
    source: "Order messages",
  },
  unevenBackoff: {
    effect: "A backoff is shorter or longer.",
    chance: 1,
    most: 50,
    unit: "per cent",
    source: "`RetryPolicy`",
  },
  earlyForwarding: {
    effect: "A message is dead-lettered before its last attempt.",
    chance: 1 / 4,
    most: 2,
    unit: "attempts",
    source: "Dead-letter topics",
  },
  lateForwarding: {
    effect: "A message is tried past its last attempt.",
    chance: 1 / 4,
    most: 2,
    unit: "attempts",
    source: "Dead-letter topics",
  },
  repeatedForwarding: {
    effect: "A dead letter is published again, under another ID.",
    chance: 1 / 5,
    most: 1,
    unit: "extra copy",
    source: "Dead-letter topics",
  },
  attemptResets: {
    effect: "After a failure, a message's count of attempts starts again.",
    chance: 1 / 20,
    most: 1,
    unit: "reset a message",
    source: "Dead-letter topics",
  },
  closingStreams: {
    effect: "A stream ends with `UNAVAILABLE`. Its leases stay.",
    chance: 1,
    most: 30_000,
    unit: "ms until it ends",
    source: "`StreamingPull`",
  },
  pushBackoff: {
    effect: "A failed push holds up the whole subscription, twice as long with each failure in a row.",
    chance: 1,
    most: 60_000,
    unit: "model ms",
    source: "Push subscriptions",
  },
  longAckIds: {
    effect: "Ack IDs are longer, so 3,000 no longer fit in a request.",
    chance: 1,
    most: 196,
    unit: "bytes",
    source: "Quotas",
  },
  shortPages: {
    effect: "A page of objects or log entries is short or empty, although more follow.",
    chance: 1 / 3,
    most: 4,
    unit: "page sizes: 0 to 3 items",
    source: "`objects.list`, `entries.list`",
  },
  laggingMetrics: {
    effect: "Points and their alerts come two minutes late, or four for dead letters and expired acks.",
    chance: 1,
    most: 4,
    unit: "model minutes",
    source: "The list of metrics",
  },
  metricGaps: {
    effect: "After a minute with a change, depth and age have no points.",
    chance: 1 / 4,
    most: 3,
    unit: "model minutes in a row",
    source: "Monitor Pub/Sub",
  },
  missingRegions: {
    effect: "After a minute with a change, the gauges by region say 0, and the global ones have no points.",
    chance: 1 / 4,
    most: 3,
    unit: "model minutes in a row",
    source: "Monitor Pub/Sub",
  },
  slowGrants: {
    effect: "A change to a policy reads back at once, and takes effect later.",
    chance: 1,
    most: 7 * 60_000,
    unit: "model ms",
    source: "Access change propagation",
  },
  ackedAfterSeek: {
    effect: "A message that a seek acked still arrives.",
    chance: 1,
    most: 60_000,
    unit: "model ms",
    source: "Replay and purge messages with seek",
  },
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
