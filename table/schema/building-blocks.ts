// The kinds of value that a table has. Each takes the loose spellings that people write, and refuses with a fix.
import { z } from "zod";
import type { Range } from "../../model/fields";
import { formatDuration, parseDuration } from "../../text/duration";
import { Refusal, refuse } from "../../text/errors";
import { show } from "../../text/printable";
import { nearest } from "../../text/suggest";
import { Pending, type Finish } from "../values/pending";
import { unknownKey } from "./spellings";

/** A plain YAML value that Pulumi would read as something else than it looks: `060`, `1_000`, `2026-01-02`. */
export class Ambiguous {
  constructor(readonly source: string) {}
}

/** Marks a map that starts from the built-in defaults, whatever the layers below it say. */
export const FRESH = Symbol("fresh");

type Scalar = string | number | boolean;
type Shape = Record<string, z.ZodType>;
/** A map's keys, each of which may be left out. */
export type Keys<S extends Shape> = { readonly [K in keyof S]?: z.output<S[K]> };

export function isMap(value: unknown): value is Record<string | symbol, unknown> {
  return typeof value === "object" && value !== null && Object.getPrototypeOf(value) === Object.prototype;
}

function isScalar(value: unknown): value is Scalar {
  return typeof value === "string" || typeof value === "number" || typeof value === "boolean";
}

/** What a switch says, in any of YAML's spellings: Pulumi hands most of them over as text. */
export function asSwitch(value: unknown): boolean | undefined {
  if (typeof value === "boolean") return value;
  if (typeof value !== "string") return undefined;
  if (/^(true|yes|on)$/i.test(value.trim())) return true;
  return /^(false|no|off)$/i.test(value.trim()) ? false : undefined;
}

/** A single value. `json` is its JSON Schema; a `sensitive` one is never quoted in an error. */
export function scalar<T>(json: object, parse: (value: Scalar) => T, sensitive = false): z.ZodType<T> {
  return z
    .transform((value: unknown, context) => {
      try {
        if (value instanceof Ambiguous) refuse("Pulumi reads this as another number or a date; put it in quotes");
        if (isMap(value)) refuse("write a single value; text with a colon and a space needs quotes, or no space");
        const single = value ?? "";
        return isScalar(single) ? parse(single) : refuse("write a single value");
      } catch (error) {
        if (!(error instanceof Refusal)) throw error;
        const got = value instanceof Ambiguous ? value.source : show(value);
        context.addIssue(sensitive ? error.message : `got ${got}, ${error.message}`);
        return z.NEVER;
      }
    })
    .meta({ ...json });
}

export function text(): z.ZodType<string>;
export function text<T>(parse: (text: string) => T, sensitive?: boolean): z.ZodType<T>;
export function text(parse: (text: string) => unknown = String, sensitive = false): z.ZodType {
  return scalar(
    { type: "string" },
    (value) => {
      if (typeof value !== "string") refuse("write text, in quotes if it looks like a number");
      return parse(value.trim());
    },
    sensitive,
  );
}

export function firstMessage(error: z.ZodError | undefined): string {
  return error?.issues[0]?.message ?? "";
}

/** Lets a key take an Output. `complete` does to its value what resolution does to a literal. */
export function orOutput<T>(
  schema: z.ZodType<T>,
  complete: (value: T, project: string) => string = String,
): z.ZodType<T | string> {
  const finish: Finish = (text, project) => {
    const { success, data, error } = schema.safeParse(text);
    // The value is not quoted, since it may be a secret.
    return success ? complete(data, project) : refuse(firstMessage(error).replace(/^got ("(\\.|[^"])*"|[^,]*), /, ""));
  };
  const either = z.transform((value: unknown, context) => {
    if (value instanceof Pending) return value.mark(finish);
    const { success, data, error } = schema.safeParse(value);
    if (success) return data;
    context.addIssue(firstMessage(error));
    return z.NEVER;
  });
  return either.meta({ ...schema.meta(), takesOutput: true });
}

export function word<const W extends string>(words: readonly W[]): z.ZodType<W> {
  return scalar({ type: "string", words }, (value) => {
    const close = nearest(String(value), words);
    return (
      words.find((each) => each === String(value).trim().toLowerCase()) ??
      refuse(close ? `did you mean ${close}?` : `use one of ${words.join(", ")}`)
    );
  });
}

export function integer({ min, max }: Range): z.ZodType<number> {
  return scalar({ type: ["integer", "string"], minimum: min, maximum: max }, (value) => {
    const number = /^\s*\d+\s*$/.test(String(value)) ? Number(value) : NaN;
    return number >= min && number <= max ? number : refuse(`use a whole number from ${min} to ${max}`);
  });
}

interface DurationRange extends Range {
  /** Whether a number without a unit is taken as seconds. */
  readonly bareSeconds?: boolean;
  readonly wholeMinutes?: boolean;
}

export function readDuration(value: Scalar, { min, max, bareSeconds, wholeMinutes }: DurationRange): number {
  const amount = parseDuration(String(value), bareSeconds);
  const format = bareSeconds ? (limit: number): string => `${limit}s` : formatDuration;
  if (amount < min || amount > max) refuse(`use ${format(min)} to ${format(max)}`);
  if (wholeMinutes && amount % 60) refuse(`use whole minutes, such as ${Math.ceil(amount / 60)}m`);
  return amount;
}

export function duration(range: DurationRange): z.ZodType<number> {
  return scalar({ type: ["string", "number"] }, (value) => readDuration(value, range));
}

/** A duration that Google and its tools give in seconds, so that a bare number is safe to read that way. */
export function seconds(range: Range): z.ZodType<number> {
  return duration({ ...range, bareSeconds: true });
}

/** An optional key. `false` becomes null, which erases what a lower layer wrote; `true` stands for `builtIn`. */
export function option<T>(schema: z.ZodType<T>, description: string, builtIn?: Scalar): z.ZodType<T | null> {
  const readSwitch = (value: unknown): unknown => {
    const on = asSwitch(value);
    if (on === false || value === "") return null;
    return on && builtIn !== undefined ? builtIn : value;
  };
  return z.preprocess(readSwitch, schema.nullable()).meta({ description, builtIn, switchable: true });
}

export function flag(description: string, builtIn?: boolean): z.ZodType<boolean> {
  const json = { type: ["boolean", "string"], description, builtIn };
  return scalar(json, (value) => asSwitch(value) ?? refuse("use true or false"));
}

/** A list, or one value that stands for a list of one. `false` is an empty list. */
export function list<T>(item: z.ZodType<T>, description: string): z.ZodType<T[]> {
  return z
    .preprocess(
      (value) => (asSwitch(value) === false ? [] : [value].flat().filter((each) => each !== null)),
      z.array(item),
    )
    .meta({ description, switchable: true });
}

/** A map with fixed keys. A key with no value is absent. */
export function keys<S extends Shape>(shape: S): z.ZodType<Keys<S>> {
  const known = Object.keys(shape);
  const object = z.strictObject(shape, {
    error: (issue) =>
      issue.code === "unrecognized_keys"
        ? issue.keys.map((key) => unknownKey(key, known)).join("\n")
        : `write a map with keys such as ${known.slice(0, 3).join(", ")}`,
  });
  // A misspelt key is reported even when it has no value.
  const prepare = (value: unknown): unknown => withoutEmpty(value, (key) => known.includes(key));
  return z.preprocess(prepare, object.partial()) as z.ZodType<Keys<S>>;
}

/** A group of keys that `false` switches off as a whole, and `true` switches on with the built-in defaults. */
export function section<T extends object>(
  map: z.ZodType<T>,
  description: string,
  builtIn?: boolean,
): z.ZodType<T | null> {
  const choice = z.union([z.boolean().transform((on) => (on ? ({ [FRESH]: true } as T) : null)), map]);
  return z.preprocess((value) => asSwitch(value) ?? value, choice).meta({ description, builtIn, switchable: true });
}

/** A map by name. A name with no value is absent, unless it is a row's: that is a row with all defaults. */
export function byName<T>(
  value: z.ZodType<T>,
  name: z.ZodType<string> = z.string(),
  rows = false,
): z.ZodType<Record<string, T>> {
  const record = z.record(name, value, {
    error: (issue) =>
      issue.code === "invalid_key" ? issue.issues[0]?.message : `got ${show(issue.input)}, write a map by name`,
  });
  return rows ? record : z.preprocess((map) => withoutEmpty(map), record);
}

function withoutEmpty(value: unknown, droppable: (key: string) => boolean = () => true): unknown {
  if (!isMap(value)) return value ?? {};
  return Object.fromEntries(Object.entries(value).filter(([key, each]) => each !== null || !droppable(key)));
}
