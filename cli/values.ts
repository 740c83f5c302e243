// Parsers for what people type after a flag.
import { openSync, readSync } from "node:fs";
import { InvalidArgumentError } from "@commander-js/extra-typings";
import { DAY, parseDuration } from "../text/duration";
import { CAUSE_PREFIXES } from "../operations/dlq/content/causes";
import { MAX_IDS_BYTES } from "../operations/dlq/options";
import { decode } from "../table/files/folder";
import { Refusal, refuse } from "../text/errors";
import { parseBucket, parseProjectId } from "../model/names";
import { parseSize } from "../table/values/size";

/** Lets commander report a refusal with its flag. */
function parser<T>(parse: (typed: string, earlier?: T) => T): (typed: string, earlier?: T) => T {
  return (typed, earlier) => {
    try {
      return parse(typed, earlier);
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      throw new InvalidArgumentError(`${error.message.charAt(0).toUpperCase()}${error.message.slice(1)}.`);
    }
  };
}

export const whole = parser<number>((typed) =>
  /^0*[1-9]\d{0,14}$/.test(typed.trim()) ? Number(typed) : refuse("use a whole number of 1 or more"),
);

export const rate = parser<number>((typed) => {
  const perSecond = Number(/^(\d*\.?\d+)(\/s)?$/.exec(typed.trim())?.[1]);
  return perSecond >= 0.01 ? perSecond : refuse("use messages a second, 0.01 or more");
});

export const milliseconds = parser<number>((typed) => {
  const seconds = parseDuration(typed, true);
  return seconds <= DAY ? seconds * 1000 : refuse("use at most 1d");
});

export const age = parser<number>((typed) => parseDuration(typed) * 1000);

export const bytes = parser<number>((typed) => {
  const size = parseSize(typed);
  return size >= 1000 ? size : refuse("use 1KB or more, such as 256MB");
});

export const bucket = parser(parseBucket);

export const project = parser<string>((typed) => {
  parseProjectId(typed);
  return typed;
});

export function wholeIn(min: number, max: number): (typed: string) => number {
  const isInRange = (typed: string): boolean => /^\d+$/.test(typed) && Number(typed) >= min && Number(typed) <= max;
  return parser<number>((typed) =>
    isInRange(typed) ? Number(typed) : refuse(`use a whole number from ${min} to ${max}`),
  );
}

export const text = parser<string>((typed) => typed.trim() || refuse("write some text"));

export const url = parser<string>((typed) =>
  /^https?:\/\/\S+$/i.test(typed.trim()) ? typed.trim() : refuse("use a link that starts with https://"),
);

/** The flag may be repeated, and hold commas. An empty value is refused, since it is most often an unset shell variable. */
export const list = parser<string[]>((typed, earlier = []) => {
  const items = typed.split(/[\s,]+/).filter(Boolean);
  return items.length > 0 ? [...earlier, ...items] : refuse("give at least one");
});

export const causes = parser<string[]>((typed, earlier) => {
  const names = list(typed.toLowerCase(), earlier);
  const form = new RegExp(`^(${Object.values(CAUSE_PREFIXES).join("|")})(-[\\da-f]{6})?$`);
  return names.every((name) => form.test(name)) ? names : refuse("use a name that peek prints, such as stale-3fa21c");
});

const CHUNK_BYTES = 65_536;

/** IDs as a person or jq writes them: with spaces, lines or commas between, in quotes or in a JSON list. */
export function idsIn(file: string): string[] {
  const name = file === "-" ? "standard input" : file;
  const chunks: Buffer[] = [];
  try {
    // A pipe has no size to ask for, so it is read only as far as the limit.
    const descriptor = file === "-" ? 0 : openSync(file, "r");
    for (let total = 0, length = 1; length > 0;) {
      const chunk = Buffer.allocUnsafe(CHUNK_BYTES);
      length = readSync(descriptor, chunk);
      chunks.push(Buffer.from(chunk.subarray(0, length)));
      total += length;
      if (total > MAX_IDS_BYTES) refuse(`${name} is over ${MAX_IDS_BYTES / 1e6} MB`);
    }
  } catch (error) {
    if (error instanceof Refusal) throw error;
    return refuse(`cannot read ${name} (${(error as NodeJS.ErrnoException).code}); check the path`);
  }
  const ids = decode(name, Buffer.concat(chunks)).match(/[^\s,"'[\]]+/g) ?? refuse(`${name} has no ID`);
  const odd = ids.find((id) => !/^[\w.:-]+$/.test(id) || id.endsWith(":"));
  return odd ? refuse(`${name} has ${odd.slice(0, 40)}, which is no message ID; write one ID on each line`) : ids;
}

/** The flag may be repeated. Each value is taken as it is. */
export const repeated = parser<string[]>((typed, earlier = []) => [...earlier, typed || refuse("it is empty")]);

export const attribute = parser<Record<string, string>>((typed, earlier = {}) => {
  const [, name = "", value = ""] = /^([^=]+)=(.*)$/s.exec(typed) ?? refuse("write NAME=VALUE");
  if (Object.hasOwn(earlier, name)) refuse("a message has one value for each name; run the command once for each");
  return { ...earlier, [name]: value };
});

/** A moment, or how long ago. */
export const time = parser<Date>((typed) => {
  const how = "write a time such as 2026-01-31T14:05:00Z, or how long ago, such as 2h";
  const value = typed.trim().toUpperCase();
  if (/^\d+(\.\d+)?\s*[A-Z]/.test(value))
    return new Date(Math.max(0, Date.now() - parseDuration(value.replace(/\s*AGO$/, "")) * 1000));
  const [, day = "", clock, zone] =
    /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d(?::\d\d(?:\.\d+)?)?) ?(Z|UTC|[+-]\d\d:?\d\d)?)?$/.exec(value) ?? refuse(how);
  if (clock && !zone) refuse("add the time zone: Z for UTC, or an offset such as +02:00");
  const date = new Date(`${day}T${clock ?? "00:00"}${zone?.replace("UTC", "Z") ?? "Z"}`);
  // Date would read 30 February as a day in March.
  return date.getTime() >= 0 && new Date(day).toISOString().startsWith(day) ? date : refuse(how);
});
