import { MAX_TIMER_MS, refuseUnknown, wholeNumber, type OptionNames } from "../options";
import {
  DEFAULT_MAX_BYTES,
  HOUR_MS,
  PROCESSING_OPTIONS,
  processingSettings,
  type ProcessingOptions,
  type ProcessingSettings,
} from "../processing/options";
import type { Subscription } from "../typed-names";

/** How much a consumer holds, and for how long. */
export interface Limits {
  /** How many messages to hold, running or about to. Default: 250, or `concurrency` if that is more. */
  readonly maxMessages: number;
  /** The same, in bytes. Default: 10 MB. */
  readonly maxBytes: number;
  /** How many more to hold of keys that are held up, so that they take no room from the others. Default: 10,000. */
  readonly maxWaitingMessages: number;
  /** The same, in bytes. Default: 100 MB. */
  readonly maxWaitingBytes: number;
  /** It takes only what it expects to finish in this time. Keep it under `stop`'s `timeoutMs`. Default: 5 seconds. */
  readonly finishWithinMs: number;
  /** How long to hold a message, outages apart, before handing it back. Default: an hour more than its attempts can take. */
  readonly maxLeaseMs: number;
}

export interface ConsumeOptions<Transaction = undefined, Body = unknown, TopicBody = unknown>
  extends ProcessingOptions<Transaction, Body, TopicBody>, Partial<Limits> {
  readonly subscription: Subscription<"pull">;
}

export interface ConsumerSettings<Transaction> extends ProcessingSettings<Transaction>, Limits {}

const CONSUME_OPTIONS: OptionNames<ConsumeOptions> = {
  ...PROCESSING_OPTIONS,
  maxMessages: true,
  maxBytes: true,
  maxWaitingMessages: true,
  maxWaitingBytes: true,
  finishWithinMs: true,
  maxLeaseMs: true,
};

export function consumerSettings<Transaction, Body, TopicBody>(
  options: ConsumeOptions<Transaction, Body, TopicBody>,
): ConsumerSettings<Transaction> {
  refuseUnknown(options, CONSUME_OPTIONS);
  const shared = processingSettings(options);
  let defaultLeaseMs = HOUR_MS + shared.maxAttempts * shared.timeLimit.timeoutMs;
  for (let failures = 1; failures < shared.maxAttempts; failures++) defaultLeaseMs += shared.backoffMs(failures);
  const {
    maxMessages = Math.max(250, shared.concurrency),
    maxBytes = DEFAULT_MAX_BYTES,
    maxWaitingMessages = 10_000,
    maxWaitingBytes = 100_000_000,
    finishWithinMs = 5000,
    maxLeaseMs = Math.min(Math.ceil(defaultLeaseMs), MAX_TIMER_MS),
  } = options;
  if ((options.handlerTimeoutMs ?? 0) > maxLeaseMs) {
    throw new RangeError(`handlerTimeoutMs: got ${options.handlerTimeoutMs}, use at most maxLeaseMs (${maxLeaseMs})`);
  }
  return {
    ...shared,
    maxMessages: wholeNumber("maxMessages", maxMessages, 1),
    maxBytes: wholeNumber("maxBytes", maxBytes, 1),
    maxSavedBytes: maxBytes,
    maxWaitingMessages: wholeNumber("maxWaitingMessages", maxWaitingMessages, 0),
    maxWaitingBytes: wholeNumber("maxWaitingBytes", maxWaitingBytes, 0),
    maxLeaseMs: wholeNumber("maxLeaseMs", maxLeaseMs, 1, MAX_TIMER_MS),
    finishWithinMs: Math.min(wholeNumber("finishWithinMs", finishWithinMs, 1), maxLeaseMs / 2),
  };
}
