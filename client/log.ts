import { inspect } from "node:util";

/** A logger that takes the fields first and the message second, as pino's and `console` do. */
export interface Logger {
  info(fields: object, message: string): unknown;
  warn(fields: object, message: string): unknown;
  error(fields: object, message: string): unknown;
}

export interface LoggerOptions {
  /** Where failures, dead letters, blocked keys and outages are logged. Default: JSON lines on standard error. */
  readonly logger?: Logger | false;
}

/** What a line is about. It has no place for a body. */
export interface LogFields {
  readonly eventId?: string;
  readonly key?: string;
  readonly attempt?: number;
  readonly topic?: string;
  readonly error?: Error;
}

export type Log = (level: keyof Logger, message: string, fields?: LogFields) => void;

const LEVELS = ["info", "warn", "error"] as const;
/** JSON leaves these characters as they are, and a terminal acts on some of them. */
const UNESCAPED_CONTROLS = /[\u007f-\u009f]/g;

/** Cloud Logging reads `severity` and `message` from a container's JSON lines. */
function jsonLines(severity: string): Logger["info"] {
  return (fields, message) => {
    const line = JSON.stringify({ severity, message, time: new Date(), ...fields });
    process.stderr.write(`${line.replace(UNESCAPED_CONTROLS, (each) => `\\u00${each.charCodeAt(0).toString(16)}`)}\n`);
  };
}

const STANDARD_ERROR: Logger = { info: jsonLines("INFO"), warn: jsonLines("WARNING"), error: jsonLines("ERROR") };

/** `context` goes on every line. */
export function logTo(logger: Logger | false = STANDARD_ERROR, context: object = {}): Log {
  if (logger === false) return () => {};
  if (!LEVELS.every((level) => typeof logger?.[level] === "function")) {
    throw new TypeError(`logger: got ${inspect(logger, { depth: -1 })}, use one with info, warn and error, or false`);
  }
  return (level, message, { error, ...fields } = {}) => {
    // An error's other properties can hold the body, as the `detail` of a PostgreSQL error does.
    const err = error && { type: error.name, message: error.message, stack: error.stack };
    // Outside the caller's stack, a logger that throws cannot derail a message.
    queueMicrotask(() => logger[level]({ ...context, ...fields, ...(err && { err }) }, message));
  };
}

const REPEAT_MS = 60_000;

/** Warns of each kind of trouble at most once a minute. The kinds must be few. */
export class Warnings {
  private readonly quietUntil = new Map<string, number>();

  constructor(private readonly warn: (warning: Error) => void) {}

  report(kind: string, warning: Error): void {
    if (performance.now() < (this.quietUntil.get(kind) ?? 0)) return;
    this.quietUntil.set(kind, performance.now() + REPEAT_MS);
    this.warn(warning);
  }

  /** That trouble is over, so its return is news. */
  clear(kind: string): void {
    this.quietUntil.delete(kind);
  }
}
