// Two versions of one resource, setting by setting.
import { isDeepStrictEqual } from "node:util";
import { formatDuration } from "../../text/duration";
import { byKey, fieldAt, leavesOf, type Labels, type Setting, type Transform } from "../fields";
import { digest } from "../moves";
import type { Value } from "../risks";
import { BUCKET, REPLACING_EXTRAS, SUBSCRIPTION, TOPIC } from "../settings";
import type { Bucket, Flat, Subscription, Topic } from "../topology";
import { isUnknown, SECRET } from "../unknown";
import type { Edit } from "./change";

/** What a live resource has instead of what is declared. Both values are safe to print, and `none` means off. */
export interface Difference {
  readonly key: string;
  readonly live: string;
  readonly declared: string;
  readonly replaces: boolean;
}

const KEYS = { subscription: byKey(SUBSCRIPTION), topic: byKey(TOPIC), bucket: byKey(BUCKET) };

export function settingsOf(resource: Topic | Subscription | Bucket): ReadonlyMap<string, Setting> {
  if ("topic" in resource) return KEYS.subscription;
  return "location" in resource ? KEYS.bucket : KEYS.topic;
}

export const EXTRA = "extra.";

export function isReplacingExtra(key: string): boolean {
  return key.startsWith(EXTRA) && REPLACING_EXTRAS.test(key.slice(EXTRA.length));
}

/** A resource's settings by dotted key. Labels are `key=value`, and a transform is its name with a digest of its code. */
export function flatten(resource: Topic | Subscription | Bucket): Flat {
  const flat: Record<string, Value> = {};
  for (const [key, setting] of settingsOf(resource))
    flat[key] = flatValue(key, setting, resource.unknown[key] ?? fieldAt(resource, key));
  for (const [field, value] of Object.entries("location" in resource ? {} : leavesOf(resource.extra)))
    flat[EXTRA + field] = typeof value === "string" ? value : JSON.stringify(value);
  return flat;
}

function flatValue(key: string, { keys }: Setting, value: unknown): Value {
  if (isUnknown(value)) return String(value);
  if (value === undefined) return undefined;
  if (keys) return true;
  if (key === "transforms") return (value as Transform[]).map(describeTransform);
  if (key !== "labels") return value as Value;
  const pairs = Object.entries(value as Labels).map((pair) => pair.join("="));
  return pairs.sort();
}

function describeTransform({ function: name, code = "", disabled }: Partial<Transform>, index: number): string {
  return `${index + 1}. ${name} (${disabled ? "disabled, " : ""}${digest(code, 7)})`;
}

export function editsBetween(before: Flat, after: Flat): Edit[] {
  return [...Object.keys(before), ...Object.keys(after).filter((key) => !Object.hasOwn(before, key))]
    .filter((key) => before[key] !== after[key] && !isDeepStrictEqual(before[key], after[key]))
    .map((key) => ({ key, before: before[key], after: after[key] }));
}

export function differences(declared: Topic | Subscription, live: Topic | Subscription): Difference[] {
  const settings = settingsOf(declared);
  // The provider leaves other labels alone, and the regions that an organisation's policy fills in.
  const comparable = (resource: Topic | Subscription): Flat => ({
    ...flatten(resource),
    ...Object.fromEntries(Object.keys(declared.labels).map((key) => [`labels.${key}`, resource.labels[key]])),
    ...("regions" in declared && declared.regions.length === 0 && { regions: undefined }),
    labels: undefined,
  });
  return editsBetween(comparable(live), comparable(declared)).flatMap(({ key, before, after }) => {
    const { as, keys, isSensitive, replaces = false } = settings.get(key) ?? {};
    const show = (value: Value, hidden: string): string => {
      if (typeof value === "number") return as?.isDuration ? formatDuration(value) : String(value);
      const text = [value || []].flat().join(", ");
      return text && isSensitive ? hidden : text || "none";
    };
    const difference = { key, replaces, live: show(before, "(hidden)"), declared: show(after, "another value") };
    // An unknown value may equal any live one. A secret at least shows that the setting is on.
    const mayBeEqual = isUnknown(after) && (before !== undefined || after !== SECRET);
    // Google does not give tags back with the resource.
    const isUnread = isReplacingExtra(key);
    return keys || mayBeEqual || isUnread || difference.live === difference.declared ? [] : [difference];
  });
}
