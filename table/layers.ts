// A table comes in layers: `overrides` over `table`, and each row over `defaults`.
import type { z } from "zod";
import type { Layer, Path, Report } from "./problems";
import { FRESH, isMap } from "./schema/building-blocks";
import { NEEDS_A_NAME, NEEDS_PLAIN_VALUE, Pending } from "./values/pending";

export const MAX_DEPTH = 12;
export const SECURE_VALUE =
  "a secure value in the table would reach the state in clear; put it under its own config key, and name that key in secretFrom";

/** Checks one layer's values. A bad value is reported and left out, so that the rest can still be checked. */
export function parseLayer<T>(schema: z.ZodType<T>, raw: unknown, report: Report, layer: Layer = "table"): T {
  const value = copyWithoutSecrets(raw, [], (path) => report.error(path, SECURE_VALUE, layer));
  for (;;) {
    const result = schema.safeParse(value);
    if (result.success) return result.data;
    const faults = result.error.issues.flatMap((issue) => faultsOf(issue, [])).map((each) => blameOutput(value, each));
    for (const { path, message } of faults) report.error(path, message, layer);
    const removed = faults.filter(({ path }) => removeAt(value, path));
    if (removed.length === 0) return schema.parse({});
  }
}

/** Maps merge key by key; anything else is replaced. Null is a key switched off, and a map over it starts afresh. */
export function merge<T>(lower: T, upper: T): T {
  if (upper === undefined) return lower;
  if (!isMap(upper) || lower === undefined || upper[FRESH]) return upper;
  if (!isMap(lower)) return { ...upper, [FRESH]: true };
  const merged: Record<string, unknown> = { ...lower };
  for (const key of Object.keys(upper))
    merged[key] = merge(Object.hasOwn(lower, key) ? lower[key] : undefined, upper[key]);
  return merged as T;
}

interface Fault {
  readonly path: Path;
  readonly message: string;
}

/** If a fault is at or inside an Output, the real fault is that the key takes none. */
function blameOutput(root: unknown, fault: Fault): Fault {
  let node = root;
  for (const [index, key] of fault.path.entries()) {
    node = Object(node)[key];
    if (!(node instanceof Pending)) continue;
    const path = fault.path.slice(0, index + 1);
    return {
      path,
      message: /(publishers|subscribers|operators)(,\d+)?$/.test(path.join()) ? NEEDS_A_NAME : NEEDS_PLAIN_VALUE,
    };
  }
  return fault;
}

function faultsOf(issue: z.core.$ZodIssue, parent: Path): Fault[] {
  const path = [...parent, ...issue.path.filter((step) => typeof step !== "symbol")];
  // A section is a switch or a map, and only the map has something useful to say.
  if (issue.code === "invalid_union") return (issue.errors.at(-1) ?? []).flatMap((inner) => faultsOf(inner, path));
  if (issue.code !== "unrecognized_keys") return [{ path, message: issue.message }];
  const messages = issue.message.split("\n");
  return issue.keys.map((key, index) => ({ path: [...path, key], message: messages[index] ?? issue.message }));
}

/** Removes the value at `path`, and says whether there was one. */
function removeAt(root: unknown, path: Path): boolean {
  // A bad item takes its whole list with it.
  const item = path.findIndex((step) => typeof step === "number");
  const keys = item < 0 ? path : path.slice(0, item);
  const parent = keys.slice(0, -1).reduce((node, key) => (isMap(node) ? node[key] : undefined), root);
  const last = keys.at(-1);
  return isMap(parent) && last !== undefined && Object.hasOwn(parent, last) && delete parent[last];
}

/** The copy also undoes YAML's sharing, so that removing a bad value from one row leaves the others alone. */
function copyWithoutSecrets(value: unknown, path: Path, onSecret: (path: Path) => void): unknown {
  if (path.length > MAX_DEPTH) return [];
  if (Array.isArray(value)) return value.map((item, index) => copyWithoutSecrets(item, [...path, index], onSecret));
  if (!isMap(value)) return value ?? null;
  const keys = Object.keys(value);
  const isLabels = path.at(-1) === "labels" && /^[a-z0-9_-]*$/.test(String(value.secure));
  if (keys.length === 1 && typeof value.secure === "string" && !isLabels) {
    onSecret(path);
    return null;
  }
  const copy = { ...value };
  for (const key of keys) copy[key] = copyWithoutSecrets(value[key], [...path, key], onSecret);
  return copy;
}
