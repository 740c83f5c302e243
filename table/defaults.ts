import { DAY, HOUR, MINUTE } from "../text/duration";

/** Every built-in default, with durations in seconds. The schema, the rules and the reference page read them here. */
export const DEFAULTS = {
  protect: true,
  dashboard: true,
  ordered: true,
  isolateReplays: true,
  ackDeadline: MINUTE,
  retention: 7 * DAY,
  minBackoff: 10,
  maxBackoff: 10 * MINUTE,
  maxAttempts: 5,
  /** Under `strictOrder` the client counts the attempts, since it never learns what Google forwards. */
  backstopAttempts: 100,
  drainRetention: 31 * DAY,
  schemaEncoding: "json",
  exportFileDuration: 5 * MINUTE,
  quarantineLocation: "US",
  quarantineRetention: 365 * DAY,
  alertFor: MINUTE,
  deadLettersAbove: 0,
  forgottenDeadLetter: HOUR,
  oldestUnacked: 5 * MINUTE,
  beforeExpiry: 3 * DAY,
  expiredAcksPerMinute: 10,
} as const;

/** Google's limits beside the ranges in model/settings.ts, and ours on the size of a table. */
export const LIMITS = {
  /** A condition looks back 23h30m at most, and ours align by up to 5m. */
  alertFor: 23 * HOUR + 25 * MINUTE,
  transforms: 5,
  transformBytes: 20 * 1024,
  labels: 64,
  channelsPerAlert: 16,
  schemaBytes: 300_000,
  resources: 10_000,
  fileBytes: 5 * 1024 * 1024,
} as const;
