// A topology as a flat list of things to compare, with each setting under the key that people write.
import { isDeepStrictEqual } from "node:util";
import type { Setting } from "../fields";
import { groupBy } from "../group-by";
import { isFormerlyLabel } from "../moves";
import { projectOf, shortName, topicPath } from "../paths";
import { splitFilter } from "../replay-filter";
import type { Value } from "../risks";
import {
  byPath,
  type AlertPolicy,
  type Bucket,
  type Declaration,
  type Flat,
  type Resource,
  type Role,
  type Subscription,
  type Topic,
  type Topology,
} from "../topology";
import { SECRET } from "../unknown";
import { flatten, isReplacingExtra, settingsOf } from "./settings";

export type Kind = Role | "alert policy" | "grant" | "stack";

export interface Item {
  readonly declaration: Declaration;
  readonly kind: Kind;
  readonly path: string;
  /** The rows that ask for it, such as `subscriptions.jobs-sub`, or else the name that its author gave it. */
  readonly rows: readonly string[];
  /** Absent where `settings` is all that there is to compare. */
  readonly resource?: Topic | Subscription | Bucket;
  /** The settings that are not among the resource's own fields. */
  readonly settings: Flat;
}

/** All of an item's settings. */
export interface Values {
  /** Those that Google cannot change, so that a change replaces it. The likeliest cause comes first. */
  readonly fixed: Flat;
  readonly changeable: Flat;
}

const STACK = { address: "stack", name: "", aliases: [], protect: false };

export function itemsOf(topology: Topology): Item[] {
  const schemas = byPath(topology.schemas);
  const grants = groupBy(topology.grants, ({ resource }) => resource);
  const members = ({ path, row }: Resource, key: string): Flat =>
    row ? {} : { [key]: (grants.get(path) ?? []).map(({ role, member }) => `${member} (${shortName(role)})`).sort() };
  const { namePrefix: _, ...topLevel } = topology.table ?? {};
  return [
    ...topology.topics.map((topic) => {
      const { type, definition } = schemas.get(topic.schema?.path ?? "") ?? {};
      return item("topic", topic, {
        "schema.type": type?.replace("PROTOCOL_BUFFER", "protobuf").toLowerCase(),
        "schema.definition": definition,
        ...members(topic, "publishers"),
      });
    }),
    ...topology.subscriptions.map((each) => item("subscription", each, members(each, "subscribers"))),
    ...topology.buckets.filter(({ row }) => row).map((bucket) => item("quarantine bucket", bucket, {})),
    ...topology.alertPolicies.filter(({ key }) => !key).map(alertPolicy),
    { declaration: STACK, kind: "stack", path: "", rows: [""], settings: topLevel },
  ];
}

function item(plainKind: Kind, resource: Topic | Subscription | Bucket, more: Flat): Item {
  const { row, declaration, path } = resource;
  const kind = row?.role ?? plainKind;
  const settings: Record<string, Value> = Object.assign(more, row?.settings);
  if (kind !== "dead-letter topic") settings.adopt = row?.isAdopting;
  if (kind !== "dead-letter topic" && kind !== "drain") settings.protect = declaration!.protect;
  const rows = row?.keys ?? [declaration!.name];
  return { declaration: declaration!, kind, path: kind === "quarantine bucket" ? "" : path, rows, resource, settings };
}

/** What each old address becomes. An alias counts only for a resource that has no past of its own. */
export function heirsByAddress<T extends { readonly declaration?: Declaration }>(
  before: readonly T[],
  after: readonly T[],
): Map<string, T> {
  const existing = new Set(before.map(({ declaration }) => declaration!.address));
  const heirs = new Map<string, T>();
  for (const each of after) {
    const { address, aliases } = each.declaration!;
    const past = existing.has(address) ? address : aliases.find((alias) => existing.has(alias));
    if (past !== undefined) heirs.set(past, each);
  }
  return heirs;
}

/** False for a plain resource, whose author writes Google's fields and not our keys. */
export function isOurs({ kind, resource }: Item): boolean {
  return kind === "stack" || Boolean(resource?.row);
}

/** Much quicker than finding no edit between their values, and most of a stack does not change. */
export function areSame(old: Item, now: Item): boolean {
  const essence = ({ kind, resource, settings }: Item): unknown[] => [kind, resource?.fields, settings];
  return isOurs(old) === isOurs(now) && isDeepStrictEqual(essence(old), essence(now));
}

/** A drain's keys stand under its rows' `deadLetter`. */
const prefixOf = (kind: Kind): string => (kind === "drain" ? "deadLetter." : "");

export function settingOf({ kind, resource }: Item, key: string): Setting | undefined {
  return resource && settingsOf(resource).get(key.slice(prefixOf(kind).length));
}

export function valuesOf({ kind, resource, settings }: Item): Values {
  if (!resource) return { fixed: {}, changeable: settings };
  const { row, path, name, fields } = resource;
  const fixed: Record<string, Value> =
    kind === "quarantine bucket"
      ? { "gcp:project": fields.project as string }
      : { "gcp:project": projectOf(path), name };
  const changeable: Record<string, Value> = {};
  const flat = row ? inTheTablesWords(resource, row.role) : flatten(resource);
  for (const key in flat) {
    const replaces = key === "isolateReplays" || settingsOf(resource).get(key)?.replaces || isReplacingExtra(key);
    (replaces ? fixed : changeable)[prefixOf(kind) + key] = flat[key];
  }
  for (const key in settings) changeable[key] = settings[key];
  return { fixed, changeable };
}

/** Leaves out what follows from another key, and is reported there. */
function inTheTablesWords(resource: Topic | Subscription | Bucket, role: Role): Flat {
  // Edited in place, since copies of so many keys took a tenth of a large diff.
  const flat: Record<string, Value> = flatten(resource);
  if (role === "dead-letter topic") return { retention: flat.retention };
  if (!("topic" in resource)) {
    const schema = flat["schema.path"];
    return Object.assign(flat, { "schema.path": undefined, "schema.name": schema && shortName(String(schema)) });
  }
  if (role === "drain") return Object.assign(flat, { labels: undefined, topic: shortName(resource.topic) });
  const isOwnLabel = (pair: Value): boolean =>
    pair !== `consumer=${String(resource.row?.settings.consumer)}` && !isFormerlyLabel(String(pair).split("=")[0]!);
  return Object.assign(flat, splitFilter(resource), {
    "deadLetter.topic": resource.deadLetter?.topic.replace(topicPath(projectOf(resource.path), ""), ""),
    "push.endpoint": resource.push?.endpoint === SECRET ? undefined : resource.push?.endpoint,
    labels: [flat.labels].flat().filter(isOwnLabel) as string[],
  });
}

function alertPolicy({ declaration, enabled = true, notificationChannels = [], conditions }: AlertPolicy): Item {
  const settings = { enabled, notificationChannels, conditions: JSON.stringify(conditions) };
  return { declaration: declaration!, kind: "alert policy", path: "", rows: [declaration!.name], settings };
}
