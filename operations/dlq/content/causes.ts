// Gives each dead letter a cause. It depends on that message alone, so a name means the same in every command and run.
import { isUtf8 } from "node:buffer";
import { hash } from "node:crypto";
import type { Json } from "../../../model/fields";
import { errorOf, isDrill, isReminder, type StoredMessage } from "../letter";
import { httpStatus, kindOf, type ErrorKind } from "./error-kinds";

/** The word that starts a cause's name: that of the error's kind, or of a dead letter that has no error. */
export const CAUSE_PREFIXES = {
  transient: "transient",
  schema: "schema",
  tooLarge: "large",
  refused: "refused",
  staleReference: "stale",
  unknown: "other",
  noReason: "shape",
  drill: "drill",
  reminder: "blocked",
} as const;

export interface Cause {
  /** Such as `stale-3fa21c`. It holds none of the message's text, so it is safe in a command line. */
  readonly name: string;
  readonly kind: ErrorKind;
  /** The error without what differs between messages or, where there is no error, what the message looks like. */
  readonly pattern: string;
}

const MAX_ERROR = 1024;
const MAX_PATTERN = 160;
/** A closing quote is followed by a space or the end, since a quoted piece of JSON has quotes of its own. */
const QUOTED = /(?:\.{3})?(?<![\p{L}\p{N}])(["'`]).*?(?:\1(?:\.{3})?(?=[.,;:!?)\]}]*(?:\s|$))|$)|[“‘].*?[”’]/gu;
const IS_STATUS = new RegExp(`^${httpStatus("[45]\\d\\d")}$`, "i");
const STATUS_OR_WORD = new RegExp(`${httpStatus("[45]\\d\\d")}|[\\p{L}\\p{N}_@+-]+(?:\\.[\\p{L}\\p{N}_@+-]+)*`, "giu");
/** A word that differs between messages: it has a digit, is an address, is hexadecimal, or has a prefix and then random letters, as in `cus_NffrFeUf`. */
const VARIES = /\p{N}|.@.|^[a-f]{6,}$|^[a-z]+[_-](?=.*[A-Z])[A-Za-z]{8,}$|^(?=.*[a-z][A-Z]{2}).*[A-Z][a-z][A-Z]/u;

export function firstLine(text: string, maxLength: number): string {
  const [line = ""] = text.slice(0, maxLength).trim().split("\n", 1);
  return line;
}

/** An error's first line, with `#` for each ID and number and `"…"` for each quoted value. */
export function patternOf(error: string): string {
  const line = firstLine(error, MAX_ERROR);
  const masked = line.replace(QUOTED, '"…"').replace(STATUS_OR_WORD, (word) => {
    // An HTTP status keeps its class, which decides whether a replay can help.
    if (IS_STATUS.test(word)) return word.replace(/(?!408|413|429)([45])\d\d$/, "$1xx");
    return VARIES.test(word) ? "#" : word;
  });
  // An amount with its currency, a time and a list are each one value.
  const joined = masked.replace(/\p{Sc}?#(?: [A-Z]{3}\b)?(?:[,:/ ]{0,2}#)*/gu, "#").replace(/"…"(?:, ?"…")+/g, '"…"');
  return joined.replace(/\s+/g, " ").trim().slice(0, MAX_PATTERN);
}

/** Attributes and fields whose value says what sort of message it is. */
const DESCRIBES = /^(?:ce-|event[_-]?|message[_-]?|content[_-]?|schema[_-]?)?(?:type|kind|version|schema)$/i;
const LARGE_BYTES = 1_000_000;

/** What a message may share with others that failed for the same reason. `hides` keeps a value out. */
export function shapeOf({ data, attributes }: StoredMessage, hides: (name: string) => boolean = () => false): string {
  const fields = fieldsOf(data);
  const describing = (values: Json): string[] =>
    Object.entries(values)
      .filter(([name, value]) => DESCRIBES.test(name) && typeof value !== "object")
      .map(([name, value]) => `${name}=${hides(name) ? "[redacted]" : String(value).slice(0, 60)}`);
  const descriptions = [...describing(attributes), ...describing(fields ?? {})].sort();
  const size = data.length > LARGE_BYTES ? ["over 1 MB"] : [];
  return [...descriptions, ...size, fields ? shapeOfFields(fields) : shapeOfBytes(data)].join(", ");
}

function shapeOfFields(fields: Json): string {
  const members = Object.entries(fields).map(([name, value]) => `${VARIES.test(name) ? "#" : name}: ${typeOf(value)}`);
  return `JSON {${[...new Set(members)].sort().join(", ")}}`;
}

function typeOf(value: unknown): string {
  if (value === null) return "null";
  return Array.isArray(value) ? "array" : typeof value;
}

function shapeOfBytes(data: Buffer): string {
  if (data.length === 0) return "an empty body";
  return isUtf8(data) ? "text that is no JSON object" : "a binary body";
}

function fieldsOf(data: Buffer): Json | undefined {
  if (!/^\s*\{/.test(data.toString("utf8", 0, 64))) return undefined;
  try {
    return JSON.parse(data.toString().trim()) as Json;
  } catch {
    return undefined;
  }
}

/** Most dead letters share a few causes, which need not be hashed and classified again. */
const known = new Map<string, Cause>();
const MAX_KNOWN = 1000;

/** `prefix` is for a pattern that is not an error's, and so has no kind. */
function named(pattern: string, prefix?: string): Cause {
  const key = `${prefix} ${pattern}`;
  const cached = known.get(key);
  if (cached) return cached;
  const kind = prefix ? "unknown" : kindOf(pattern);
  const name = `${prefix ?? CAUSE_PREFIXES[kind]}-${hash("sha256", pattern).slice(0, 6)}`;
  const cause = { name, kind, pattern: pattern.slice(0, MAX_PATTERN) };
  if (known.size === MAX_KNOWN) known.clear();
  known.set(key, cause);
  return cause;
}

export function causeOfError(error: string): Cause {
  return named(patternOf(error));
}

export function causeOf(message: StoredMessage): Cause {
  if (isDrill(message)) return named("a drill", CAUSE_PREFIXES.drill);
  if (isReminder(message)) return named("a reminder that keys are still blocked", CAUSE_PREFIXES.reminder);
  const error = errorOf(message);
  return error ? causeOfError(error) : named(shapeOf(message), CAUSE_PREFIXES.noReason);
}
