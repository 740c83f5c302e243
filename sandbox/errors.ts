import { status as grpcStatus } from "@grpc/grpc-js";
import type { z } from "zod";

const httpStatuses = {
  CANCELLED: 499,
  UNKNOWN: 500,
  INVALID_ARGUMENT: 400,
  DEADLINE_EXCEEDED: 504,
  NOT_FOUND: 404,
  ALREADY_EXISTS: 409,
  PERMISSION_DENIED: 403,
  RESOURCE_EXHAUSTED: 429,
  FAILED_PRECONDITION: 400,
  ABORTED: 409,
  OUT_OF_RANGE: 400,
  UNIMPLEMENTED: 501,
  INTERNAL: 500,
  UNAVAILABLE: 503,
  DATA_LOSS: 500,
  UNAUTHENTICATED: 401,
};

/** One of Google's canonical error codes. */
export type StatusName = keyof typeof httpStatuses;

const isStatusName = (name: unknown): name is StatusName => Object.hasOwn(httpStatuses, String(name));

/** From a code's name, or its number in gRPC. */
export function statusNameOf(code: string | number): StatusName {
  const name = typeof code === "number" ? grpcStatus[code] : code;
  if (isStatusName(name)) return name;
  throw new RangeError(`${code} is not an error code: use 1 to 16, or one of ${Object.keys(httpStatuses).join(", ")}`);
}

/** A refusal, which reaches the caller as a gRPC status or as Google's JSON error. */
export class ApiError extends Error {
  readonly httpStatus: number;
  /** Why each ack ID failed, which exactly-once clients read from the error's details. */
  readonly ackFailures?: Record<string, string>;

  constructor(
    readonly status: StatusName,
    message: string,
    extra: { httpStatus?: number; ackFailures?: Record<string, string> } = {},
  ) {
    super(message);
    this.httpStatus = extra.httpStatus ?? httpStatuses[status];
    this.ackFailures = extra.ackFailures;
  }

  static from(error: unknown): ApiError {
    return error instanceof ApiError ? error : new ApiError("INTERNAL", `The sandbox failed: ${String(error)}`);
  }
}

export const invalid = (message: string): ApiError => new ApiError("INVALID_ARGUMENT", message);

/** Over REST this is a 400, since gcloud retries a 501 for half a minute. */
export const unimplemented = (what: string): ApiError =>
  new ApiError("UNIMPLEMENTED", `The sandbox does not model ${what}.`, { httpStatus: 400 });

/** Refuses the request as INVALID_ARGUMENT unless the condition holds. */
export function demand(condition: unknown, message: string): asserts condition {
  if (!condition) throw invalid(message);
}

/** Runs a parser on a caller's input, so that its failure is the caller's error. */
export function parsing<T>(what: string, parse: () => T): T {
  try {
    return parse();
  } catch (error) {
    throw error instanceof ApiError
      ? error
      : invalid(`Invalid ${what}: ${error instanceof Error ? error.message : String(error)}`);
  }
}

export function checked<T>(schema: z.ZodType<T>, value: unknown): T {
  const result = schema.safeParse(value);
  if (result.success) return result.data;
  throw invalid(result.error.issues.map(({ path, message }) => `Field ${path.join(".")}: ${message}`).join("; "));
}
