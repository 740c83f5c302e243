import {
  cannotKeepOrder,
  DELIVERY_LIMIT,
  refuseUnknown,
  wholeNumber,
  type OptionNames,
  type VerifyOptions,
} from "../options";
import {
  PROCESSING_OPTIONS,
  processingSettings,
  type ProcessingOptions,
  type ProcessingSettings,
} from "../processing/options";
import type { Subscription } from "../typed-names";

export interface PushOptions<Transaction = undefined, Body = unknown, TopicBody = unknown> extends ProcessingOptions<
  Transaction,
  Body,
  TopicBody
> {
  readonly subscription: Subscription<"push">;
  /**
   * Required, and in the output of a row that has a push account. `false` only where the platform checks the caller,
   * as Cloud Run does for a service that is not public.
   */
  readonly verify?: VerifyOptions | false;
  /** The row's `ackDeadline`. A request that has to wait is refused shortly before it. Default: 60. */
  readonly ackDeadlineSeconds?: number;
  /** A larger request gets 413. Default: 15 MB, which any wrapped message fits. */
  readonly maxBodyBytes?: number;
}

export interface PushSettings<Transaction> extends ProcessingSettings<Transaction> {
  readonly verify: VerifyOptions | false;
  readonly maxBodyBytes: number;
}

const PUSH_OPTIONS: OptionNames<PushOptions> = { ...PROCESSING_OPTIONS, maxBodyBytes: true };
const VERIFY_OPTIONS: OptionNames<VerifyOptions> = { serviceAccount: true, audience: true, certsUrl: true };
/** Google's highest limit, which a row with `strictOrder: true` has. */
const BACKSTOP = DELIVERY_LIMIT.max;

export function pushSettings<Transaction, Body, TopicBody>(
  options: PushOptions<Transaction, Body, TopicBody>,
): PushSettings<Transaction> {
  refuseUnknown(options, PUSH_OPTIONS);
  const verify = options.verify !== false && checked(options.verify);
  const shared = processingSettings(options);
  const { strictOrder, maxAttempts, deliveryLimit = options.strictOrder ? BACKSTOP : undefined } = shared;
  if (strictOrder && deliveryLimit !== BACKSTOP) {
    const limit = deliveryLimit ? `${deliveryLimit} pushes` : "a number of pushes that deliveryLimit does not give";
    throw cannotKeepOrder(
      `while the service is down, Google forwards an event after ${limit}, and its key goes on without it`,
      `Write strictOrder: true on the row, which raises that to ${BACKSTOP}, run pulumi up, and pass the row's output.`,
    );
  }
  if (deliveryLimit && !strictOrder && maxAttempts > deliveryLimit) {
    const fix = `use at most deliveryLimit (${deliveryLimit}), or raise the row's deadLetter.maxAttempts`;
    throw new RangeError(`retry.maxAttempts: got ${maxAttempts}, but Google stops pushing sooner; ${fix}`);
  }
  const maxBodyBytes = wholeNumber("maxBodyBytes", options.maxBodyBytes ?? 15_000_000, 1);
  return { ...shared, isPush: true, deliveryLimit, verify, maxBodyBytes };
}

function checked(verify: VerifyOptions | undefined): VerifyOptions {
  if (!verify || typeof verify !== "object") {
    const fix = "use { serviceAccount, audience }, or false where the platform checks the caller";
    throw new TypeError(`verify: got ${JSON.stringify(verify)}, ${fix}`);
  }
  refuseUnknown(verify, VERIFY_OPTIONS, "verify.");
  const { serviceAccount, audience } = verify;
  if (typeof serviceAccount !== "string" || !/^[^@:\s]+@\S+$/.test(serviceAccount)) {
    throw new TypeError(`verify.serviceAccount: got ${JSON.stringify(serviceAccount)}, use the account's address`);
  }
  // Google's library would take a missing audience to mean any.
  if (typeof audience !== "string" || !audience) {
    throw new TypeError(
      `verify.audience: got ${JSON.stringify(audience)}, use the row's push.audience or its endpoint`,
    );
  }
  return { ...verify };
}
