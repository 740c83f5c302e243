// Between settings and Google's fields, which REST and Pulumi's provider spell alike.
import type { Risk, Value } from "./risks";
import { isUnknown } from "./unknown";

export type Json = Readonly<Record<string, unknown>>;

/** How Google spells a value, where that differs from the setting. */
export interface Spelling {
  read(field: unknown): unknown;
  write(setting: unknown): unknown;
  readonly isDuration?: true;
}

/** Both ends are allowed. */
export interface Range {
  readonly min: number;
  readonly max: number;
}

export interface Setting {
  /** Dotted if nested. */
  readonly field: string;
  readonly as?: Spelling;
  /** What Google does when the field is left out, or a function of the other fields that says so. */
  readonly unset?: unknown;
  /** What Google accepts, for a number. */
  readonly range?: Range;
  /** Google cannot change it, so a change deletes the resource and what it holds. */
  readonly replaces?: true;
  /** Which changes delete messages at once. */
  readonly loses?: Risk;
  /** Which changes guard messages less. */
  readonly weakens?: Risk;
  /** It may hold a token, so what was read of it is never printed. */
  readonly isSensitive?: true;
  /** For a section, which is on when its first key has a value. */
  readonly keys?: AnySettings;
}

export type AnySettings = Readonly<Record<string, Setting>>;

/** Does not compile unless every key of `T`, and of its sections, has its line, and every number its range. */
export type Settings<T> = { readonly [K in keyof Required<T>]: SettingFor<NonNullable<T[K]>> };

type SettingFor<V> = [V] extends [number]
  ? Setting & { readonly range: Range }
  : [V] extends [Value | Labels | readonly object[]]
    ? Setting
    : Setting & { readonly keys: Settings<V> };

export type Labels = Readonly<Record<string, string>>;

export interface Transform {
  readonly function: string;
  readonly code: string;
  readonly disabled?: boolean;
}

const same = <T>(value: T): T => value;

export const COUNT: Spelling = { read: (text: string) => Number(text) || undefined, write: same };
export const SECONDS: Spelling = { read: same, write: same, isDuration: true };
export const DURATION: Spelling = {
  read: parseFloat,
  write: (seconds?: number) => (seconds === undefined ? undefined : `${seconds}s`),
  isDuration: true,
};
/** A policy without a ttl is "never". Leaving the policy out would mean 31 idle days. */
export const EXPIRATION: Spelling = {
  read: ({ ttl }: { ttl?: string }) => (ttl ? parseFloat(ttl) : undefined),
  write: (seconds?: number) => ({ ttl: seconds ? `${seconds}s` : "" }),
  isDuration: true,
};
export const SORTED: Spelling = {
  read: (list: string[]) => list.toSorted(),
  write: (list?: string[]) => (list?.length ? [...list] : undefined),
};
export const UPPER_CASE: Spelling = {
  read: (word: string) => word.toLowerCase(),
  write: (word?: string) => word?.toUpperCase(),
};
/** Google takes PROJECT:dataset.table too. */
export const TABLE_ID: Spelling = { read: (id: string) => id.replace(/:(?=[^.:]+\.[^.:]+$)/, "."), write: same };

export const AVRO_OR_TEXT: Spelling = {
  read: () => "avro",
  write: (format?: string) => (format === "avro" ? { writeMetadata: true } : undefined),
};
export const FUNCTIONS: Spelling = {
  read(list: { javascriptUdf?: { functionName: string; code: string }; disabled?: boolean }[]) {
    const all = list.map(({ javascriptUdf: udf, disabled }) => ({
      function: udf?.functionName,
      code: udf?.code,
      ...(disabled && { disabled }),
    }));
    return all.length > 0 ? all : undefined;
  },
  write: (all?: Transform[]) =>
    all?.map(({ function: functionName, code, disabled }) => ({ javascriptUdf: { functionName, code }, disabled })),
};

/** A switch that is on when its field is there at all. */
export function present(field: Json): Spelling {
  return { read: () => true, write: (isOn?: boolean) => (isOn ? field : undefined) };
}

/** The value at a dotted path. A mark on the way is the result, since nothing inside it is known either. */
export function fieldAt(json: unknown, dotted: string): unknown {
  if (json === undefined || isUnknown(json)) return json;
  const dot = dotted.indexOf(".");
  const field = (json as Json | null)?.[dot < 0 ? dotted : dotted.slice(0, dot)];
  return dot < 0 ? field : fieldAt(field, dotted.slice(dot + 1));
}

/**
 * Reads settings from Google's fields. Each setting that is not known has its mark noted in `unknown`, by its dotted
 * key. If it is text it keeps the mark, and otherwise it reads as unset.
 */
export function readSettings<T>(settings: Settings<T>, json: unknown, unknown: Record<string, string>, prefix = ""): T {
  const read = (key: string, setting: Setting): unknown => {
    const { field, as, unset, keys } = setting;
    const value = fieldAt(json, field);
    // A section's keys, and each label, are known or unknown one by one.
    const mark = firstMark(value, { looksInside: !keys && key !== "labels" });
    if (mark) unknown[prefix + key] = mark;
    if (keys) {
      const section = value && !mark ? readSettings<Json>(keys, value, unknown, `${prefix}${key}.`) : {};
      return Object.values(section)[0] === undefined ? undefined : section;
    }
    if (mark && value === mark && unset === undefined && !setting.range) return mark;
    if (!value || mark) return typeof unset === "function" ? unset(json) : unset;
    return as ? as.read(value) : value;
  };
  const values: Record<string, unknown> = {};
  for (const key in settings) values[key] = read(key, settings[key]);
  return values as T;
}

function firstMark(value: unknown, { looksInside }: { looksInside: boolean }): string | undefined {
  const parts: unknown[] = looksInside && typeof value === "object" ? Object.values(value ?? {}) : [value];
  return parts.find((part): part is string => isUnknown(part));
}

export function writeFields<T>(settings: Settings<T>, values: Partial<T>): Json {
  const json: Record<string, unknown> = {};
  for (const key in settings) {
    const setting: Setting = settings[key];
    const written = writeField(setting, values[key]);
    if (written === undefined) continue;
    const [outer = "", inner] = setting.field.split(".");
    json[outer] = inner ? Object.assign({}, json[outer], { [inner]: written }) : written;
  }
  return json;
}

function writeField({ keys, as }: Setting, value: unknown): unknown {
  if (keys) return value && writeFields<Json>(keys, value);
  return as ? as.write(value) : value;
}

/** Every setting by its dotted key, sections included, each with its whole field. */
export function byKey(settings: AnySettings): Map<string, Setting> {
  return new Map(
    Object.entries(settings).flatMap(([key, setting]): [string, Setting][] => [
      [key, setting],
      ...[...byKey(setting.keys ?? {})].map(([inner, each]): [string, Setting] => [
        `${key}.${inner}`,
        { ...each, field: `${setting.field}.${each.field}` },
      ]),
    ]),
  );
}

const isSection = (value: unknown): value is Json => typeof value === "object" && value?.constructor === Object;

/** Every value that is no section, by its dotted field. A list is one value. */
export function leavesOf(json: Json): Json {
  const entries = Object.entries(json).flatMap(([name, value]) =>
    isSection(value) && Object.keys(value).length > 0
      ? Object.entries(leavesOf(value)).map(([inner, leaf]) => [`${name}.${inner}`, leaf])
      : [[name, value]],
  );
  return Object.fromEntries(entries);
}

export function mergeFields(lower: Json, upper: Json = {}): Json {
  const merged = Object.entries(upper).map(([name, value]) => {
    const below = lower[name];
    return [name, isSection(below) && isSection(value) ? mergeFields(below, value) : (value ?? below)];
  });
  return { ...lower, ...Object.fromEntries(merged) };
}
