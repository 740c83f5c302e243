// A resource's values in Pulumi's spelling, which is Google's, with marks for what is secret or not known yet.
import { secretNumbered } from "../../unknown";
import type { Expression } from "./json";

/** The arguments whose keys are the user's own, and keep their spelling. */
const MAPS = /^(labels|user_labels|attributes|tags|parameters)$/;
/** Terraform writes every block as a list. Only these really are lists. */
const LISTS =
  /^(conditions|aggregations|denominator_aggregations|message_transforms|links|notification_channel_strategy)$/;
const NOT_ARGUMENTS =
  /^(id|etag|timeouts|effective_labels|terraform_labels|creation_record|verification_status|force_delete)$/;
/** Of the values that are unknown and have no expression, only these can come from a `dynamic` block. The rest are defaults. */
const NEVER_DEFAULTED =
  /^(dead_letter_policy|dead_letter_topic|max_delivery_attempts|retry_policy|(push|bigquery|cloud_storage)_config|push_endpoint|service_account_email|table|bucket|schema(_settings)?|conditions?|filter|query|event_trigger|pubsub_topic)$/;

/** One value, with what the plan says about it. */
export interface PlannedValue {
  readonly value: unknown;
  readonly unknown?: unknown;
  readonly sensitive?: unknown;
  readonly expression?: unknown;
}

export interface Marks {
  /** `path` ends with the field, in Pulumi's spelling. */
  unknown(path: string, expression: Expression | undefined): unknown;
  text(text: string, isSensitive: boolean): string;
}

/** A child of `node`. A `true` holds for everything inside it. */
const at = (node: unknown, key: string | number): unknown => (node === true ? true : Object(node)[key]);

function camelCase(name: string): string {
  return name === "notification_channel_strategy"
    ? "notificationChannelStrategies"
    : name.replace(/_(.)/g, (_, letter: string) => letter.toUpperCase());
}

export function convert(
  { value, unknown, sensitive, expression }: PlannedValue,
  marks: Marks,
  name = "",
  path = "",
): unknown {
  if (unknown === true)
    return expression || NEVER_DEFAULTED.test(name) ? marks.unknown(path, expression as Expression) : undefined;
  if (value === null || value === undefined) return undefined;
  if (typeof value !== "object")
    return typeof value === "string" || sensitive === true
      ? marks.text(typeof value === "string" ? value : JSON.stringify(value), sensitive === true)
      : value;

  const part = (key: string | number): PlannedValue => ({
    value: at(value, key),
    unknown: at(unknown, key),
    sensitive: at(sensitive, key),
    // One expression may give a whole list or map.
    expression: at(expression, "references") ? expression : at(expression, key),
  });
  if (Array.isArray(value)) {
    const items = value.flatMap(
      (_, index) => convert(part(index), marks, name, path) ?? (at(unknown, index) ? [] : {}),
    );
    const isBlock = typeof items[0] === "object" && !LISTS.test(name);
    if (items.length === 0) return undefined;
    return isBlock ? items[0] : items;
  }
  const entries = Object.keys({ ...value, ...Object(unknown) }).flatMap((key) => {
    if (!name && NOT_ARGUMENTS.test(key)) return [];
    const field = MAPS.test(name) ? marks.text(key, false) : camelCase(key);
    const converted = convert(part(key), marks, MAPS.test(name) ? "value" : key, path ? `${path}.${field}` : field);
    return converted === undefined ? [] : [[field, converted]];
  });
  return Object.fromEntries(entries);
}

/** The text that is marked as sensitive in a value. */
export function secretsIn(value: unknown, sensitive: unknown): string[] {
  if (!sensitive) return [];
  if (typeof value === "string") return sensitive === true && value ? [value] : [];
  return Object.entries(value ?? {}).flatMap(([key, each]) => secretsIn(each, at(sensitive, key)));
}

/** A shorter secret is not looked for inside other text, where it would match by chance. */
const SHORTEST_COPY = 6;

/** Each secret gets its own mark, also in the text that Google derived from it, such as an ID, which is not marked sensitive. */
export function hiding(secrets: readonly string[]): Marks["text"] {
  const numbers = new Map<string, number>();
  const mark = (text: string): string => {
    const number = numbers.get(text) ?? numbers.size + 1;
    numbers.set(text, number);
    return secretNumbered(number);
  };
  const long = [...new Set(secrets)]
    .filter(({ length }) => length >= SHORTEST_COPY)
    .sort((a, b) => b.length - a.length);
  const copies = new RegExp(long.map((text) => text.replace(/\W/g, "\\$&")).join("|") || "(?!)", "g");
  return (text, isSensitive) => (isSensitive && text ? mark(text) : text.replace(copies, mark));
}
