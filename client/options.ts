import { logTo, type Log, type LoggerOptions } from "./log";
import { nearest } from "./suggest";
import type { TopicSchema } from "./schemas";

/** How often and how soon to try again. The stack's output for a subscription has these. */
export interface RetryOptions {
  /** Default: 5. */
  readonly maxAttempts?: number;
  /** The first wait. Each later one doubles. Default: 10 seconds. */
  readonly minBackoffMs?: number;
  /** At most Google's own limit, which is the default: 10 minutes. */
  readonly maxBackoffMs?: number;
}

/** Whose token a push must carry. */
export interface VerifyOptions {
  /** The address of the row's `push.serviceAccount`. */
  readonly serviceAccount: string;
  /** The row's `push.audience`, or its endpoint if it has none. */
  readonly audience: string;
  /** Where the signing keys are. Default: at Google, or at the sandbox if `PubSub` points at one on loopback. */
  readonly certsUrl?: string;
}

/** What `consume`, `pushHandler` and `relay` all take: a logger, and every key of a row's output. */
export interface SubscriberOptions<TopicBody = unknown> extends LoggerOptions {
  /** A short name, or `projects/P/subscriptions/S`. */
  readonly subscription: string;
  /** The schema of the subscription's topic, by which `event.body` is decoded. */
  readonly schema?: TopicSchema<TopicBody>;
  /** The subscription under whose name events are deduplicated. Default: `subscription`. */
  readonly identity?: string;
  /** Where failures go, with their reason. */
  readonly deadLetterTopic?: string;
  readonly retry?: RetryOptions;
  /** No event runs while an earlier one of its key is dead-lettered. On unless it is `false`. */
  readonly strictOrder?: boolean;
  /** The length of each lease, 10 to 600: how long the messages of a crashed process stay hidden. Default: 60. */
  readonly ackDeadlineSeconds?: number;
  /** How many deliveries Google makes before it forwards a message to the dead-letter topic by itself. */
  readonly deliveryLimit?: number;
  /** For tests: divides the client's waits, as the sandbox's `speed` does Google's. `startStack` sets it. */
  readonly speed?: number;
  /** Only `pushHandler` reads this. */
  readonly verify?: VerifyOptions | false;
  /** The client reads neither `topic` nor `drain`. A row's output has them for publishers and operators. */
  readonly topic?: string;
  readonly drain?: string;
}

export const DEFAULT_ACK_DEADLINE_SECONDS = 60;
/** Node fires a longer timer at once. */
export const MAX_TIMER_MS = 2 ** 31 - 1;
/** Google's own limit, which also holds for the events that the client nacks. */
const MAX_BACKOFF_MS = 600_000;

/** The names of a type's options. The compiler asks for any that is left out. */
export type OptionNames<Options> = Readonly<Record<keyof Options, true>>;

/** Throws for a name that is not known, because an option that is ignored can be a safeguard that is off. */
export function refuseUnknown(options: object, known: Readonly<Record<string, true>>, prefix = ""): void {
  for (const [name, value] of Object.entries(options)) {
    if (value === undefined || Object.hasOwn(known, name)) continue;
    const names = Object.keys(known);
    const withUnit = names.find((each) => each === `${name}Ms` || each === `${name}Seconds`);
    const suggestion = withUnit ?? nearest(name, names);
    const fix = suggestion ? `did you mean ${prefix}${suggestion}?` : `remove it, or use one of ${names.join(", ")}`;
    throw new TypeError(`${prefix}${name}: not a known option; ${fix}`);
  }
}

export function wholeNumber(name: string, value: number, min: number, max = Number.MAX_SAFE_INTEGER): number {
  if (Number.isInteger(value) && value >= min && value <= max) return value;
  const range = max === Number.MAX_SAFE_INTEGER ? `of ${min} or more` : `from ${min} to ${max}`;
  throw new RangeError(`${name}: got ${String(value)}, use a whole number ${range}`);
}

export function requireName(name: string, value: unknown): string {
  if (typeof value === "string" && value) return value;
  throw new TypeError(`${name}: got ${JSON.stringify(value)}, use its name as a string`);
}

export function requireFunction<F>(name: string, value: F): F {
  if (typeof value === "function") return value;
  throw new TypeError(`${name}: got ${typeof value}, use a function`);
}

export const SUBSCRIBER_OPTIONS: OptionNames<SubscriberOptions> = {
  subscription: true,
  schema: true,
  identity: true,
  deadLetterTopic: true,
  retry: true,
  strictOrder: true,
  ackDeadlineSeconds: true,
  deliveryLimit: true,
  speed: true,
  verify: true,
  topic: true,
  drain: true,
  logger: true,
};

const RETRY_OPTIONS: OptionNames<RetryOptions> = { maxAttempts: true, minBackoffMs: true, maxBackoffMs: true };

/** The limits that a dead-letter policy can have. */
export const DELIVERY_LIMIT = { min: 5, max: 100 } as const;

export interface SubscriberSettings {
  readonly subscription: string;
  readonly schema: TopicSchema | undefined;
  readonly deadLetterTopic: string | undefined;
  readonly strictOrder: boolean;
  readonly ackDeadlineSeconds: number;
  readonly deliveryLimit: number | undefined;
  readonly speed: number;
  readonly maxAttempts: number;
  /** The wait after that many failures, with `speed` applied. */
  readonly backoffMs: (failures: number) => number;
  readonly log: Log;
}

export function subscriberSettings(options: SubscriberOptions): SubscriberSettings {
  const { deadLetterTopic, deliveryLimit, strictOrder = true, speed = 1, retry = {} } = options;
  const { ackDeadlineSeconds = DEFAULT_ACK_DEADLINE_SECONDS } = options;
  const subscription = requireName("subscription", options.subscription);
  if (typeof strictOrder !== "boolean") {
    throw new TypeError(`strictOrder: got ${JSON.stringify(strictOrder)}, use true or false`);
  }
  if (!(Number.isFinite(speed) && speed > 0)) throw new RangeError(`speed: got ${speed}, use a number above 0`);
  if (typeof retry !== "object") throw new TypeError(`retry: got ${JSON.stringify(retry)}, use { maxAttempts }`);
  refuseUnknown(retry, RETRY_OPTIONS, "retry.");

  const { maxBackoffMs = MAX_BACKOFF_MS, maxAttempts = 5 } = retry;
  // The default bends to fit a smaller maximum.
  const { minBackoffMs = Math.min(10_000, maxBackoffMs) } = retry;
  wholeNumber("retry.minBackoffMs", minBackoffMs, 0, MAX_BACKOFF_MS);
  wholeNumber("retry.maxBackoffMs", maxBackoffMs, minBackoffMs, MAX_BACKOFF_MS);
  return {
    subscription,
    schema: options.schema,
    deadLetterTopic: deadLetterTopic == null ? undefined : requireName("deadLetterTopic", deadLetterTopic),
    strictOrder,
    ackDeadlineSeconds: wholeNumber("ackDeadlineSeconds", ackDeadlineSeconds, 10, 600),
    deliveryLimit:
      deliveryLimit === undefined
        ? undefined
        : wholeNumber("deliveryLimit", deliveryLimit, DELIVERY_LIMIT.min, DELIVERY_LIMIT.max),
    speed,
    maxAttempts: wholeNumber("retry.maxAttempts", maxAttempts, 1, 1000),
    backoffMs: (failures) => Math.min(maxBackoffMs, minBackoffMs * 2 ** Math.min(failures - 1, 31)) / speed,
    log: logTo(options.logger, { subscription }),
  };
}

/** The refusal to start where strict order cannot be kept. `fix` says what to add. */
export function cannotKeepOrder(why: string, fix: string): TypeError {
  const optOut = "Or set strictOrder: false, to let a key's later events go ahead of its dead letter.";
  return new TypeError(`strictOrder is on unless it is false, and cannot be kept: ${why}. ${fix} ${optOut}`);
}
