import { inspect } from "node:util";

const LONGEST_DELAY_MS = 365 * 86_400_000;

/** A service can have the client twice, as `reliable-pubsub-client` and `reliable-pubsub/client`. */
export function recogniseAcrossCopies(errorClass: abstract new (...args: never[]) => Error, name: string): void {
  const brand = Symbol.for(`reliable-pubsub.${name}`);
  Object.defineProperty(errorClass.prototype, brand, { value: true });
  Object.defineProperty(errorClass, Symbol.hasInstance, {
    value(this: object, candidate: unknown): boolean {
      // A subclass inherits this test, but has only its own instances.
      if (this !== errorClass) return Function.prototype[Symbol.hasInstance].call(this, candidate);
      return typeof candidate === "object" && candidate !== null && brand in candidate;
    },
  });
}

/** Throw this from a handler or a sink when no retry can help. The message is dead-lettered at once. */
export class PermanentError extends Error {
  override readonly name = "PermanentError";
  static {
    recogniseAcrossCopies(this, "PermanentError");
  }
}

/** Throw this when something that the handler needs is down. The event waits, at no cost, for as long as that lasts. */
export class OutageError extends Error {
  override readonly name = "OutageError";
  static {
    recogniseAcrossCopies(this, "OutageError");
  }
}

/** Throw this to run the event again after `ms`. It waits in the store with its key, and spends no attempt. */
export class RetryAfter extends Error {
  override readonly name = "RetryAfter";
  static {
    recogniseAcrossCopies(this, "RetryAfter");
  }

  constructor(
    readonly ms: number,
    options?: ErrorOptions,
  ) {
    if (!(Number.isFinite(ms) && ms >= 0 && ms <= LONGEST_DELAY_MS)) {
      throw new RangeError(`RetryAfter: got ${String(ms)}, use milliseconds from 0 to ${LONGEST_DELAY_MS} (a year)`);
    }
    super(`The handler asked to run again after ${ms} ms`, options);
  }
}

/** Code can throw anything; events and dead letters need an `Error`. */
export function asError(thrown: unknown): Error {
  if (thrown instanceof Error) return thrown;
  return new Error(typeof thrown === "string" ? thrown : inspect(thrown), { cause: thrown });
}

/** gRPC's status codes, as far as this client tells them apart. */
export const STATUS = {
  invalidArgument: 3,
  deadlineExceeded: 4,
  notFound: 5,
  permissionDenied: 7,
  failedPrecondition: 9,
  aborted: 10,
} as const;

/** Cancelled, unknown, deadline exceeded, resource exhausted, aborted, internal and unavailable: worth a retry. */
export const TRANSIENT = [1, 2, 4, 8, 10, 13, 14];

/** The gRPC status of a failed call, if it has one. */
export function statusOf(error: unknown): number | undefined {
  return (error as { code?: number } | undefined)?.code;
}

/** Adds the resource and, where there is a usual one, the fix to an error from Google. It keeps `code`. */
export function explain(cause: unknown, action: string, resource: string, role: "publisher" | "subscriber"): Error {
  const code = statusOf(cause);
  let fix = "";
  if (code === STATUS.permissionDenied) fix = ` The caller needs roles/pubsub.${role} on it.`;
  if (code === STATUS.notFound) fix = " Check the name and the project, and that the stack is deployed.";
  const message = `Could not ${action} ${resource} (${asError(cause).message}).${fix}`;
  return Object.assign(new Error(message, { cause }), { code });
}
