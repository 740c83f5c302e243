// A topology as a flat list of things to compare, with each setting under the key that people write.
import type { Setting } from "../fields";
import { groupBy, type NonEmpty } from "../group-by";
import { isFormerlyLabel } from "../moves";
import { projectOf, shortName, topicPath } from "../paths";
import { neighboursIn } from "../read/neighbours";
import { splitFilter } from "../replay-filter";
import type { Value } from "../risks";
import { definitionOf } from "../schemas";
import {
  byPath,
  type AlertPolicy,
  type Bucket,
  type Declaration,
  type Flat,
  type Resource,
  type Row,
  type Subscription,
  type Topic,
  type Topology,
  type WithDeclaration,
} from "../topology";
import { SECRET } from "../unknown";
import type { ResourceKind } from "./change";
import { flatten, isReplacingExtra, settingsOf } from "./settings";

export interface Item {
  readonly declaration: Declaration;
  readonly kind: ResourceKind;
  readonly path: string;
  /** The rows that ask for it, such as `subscriptions.jobs-sub`, or else the name that its author gave it. */
  readonly rows: Readonly<NonEmpty<string>>;
  /** Absent where `settings` is all that there is to compare. */
  readonly resource?: Topic | Subscription | Bucket;
  /** The settings that are not among the resource's own fields. */
  readonly settings: Flat;
}

/** All of an item's settings. */
export interface Values {
  /** The settings that Google cannot change, so that a change replaces the resource. The likeliest cause comes first. */
  readonly fixed: Flat;
  readonly changeable: Flat;
}

const STACK = { address: "stack", name: "", aliases: [], protect: false };

export function itemsOf(topology: Topology): Item[] {
  const schemas = byPath(topology.schemas);
  const grants = groupBy(topology.grants, ({ resource }) => resource);
  /** A row has its own keys for its members. */
  const plainMembers = ({ path, row }: Resource, key: string, more: readonly string[] = []): Flat => {
    const members = (grants.get(path) ?? []).map(({ role, member }) => `${member} (${shortName(role)})`);
    return row ? {} : { [key]: [...members, ...more].sort() };
  };
  const neighbours = groupBy(neighboursIn(topology.others), ({ topic }) => topic);
  // A new prefix is reported with each resource that it renames.
  const { namePrefix: _, ...topLevel } = topology.table ?? {};
  return [
    ...topology.topics.map((topic) => {
      const schema = schemas.get(topic.schema?.path ?? "");
      const { type, definition } = schema ? definitionOf(schema) : {};
      const users = neighbours.get(topic.path) ?? [];
      const namesOf = (isReader: boolean): string[] =>
        users.filter(({ does }) => (does === "reads") === isReader).map(({ declaration }) => declaration.name);
      const settings = {
        "schema.type": type,
        "schema.definition": definition,
        triggers: namesOf(true).sort(),
        ...plainMembers(topic, "publishers", namesOf(false)),
      };
      return resourceItem("topic", topic, settings);
    }),
    ...topology.subscriptions.map((each) => resourceItem("subscription", each, plainMembers(each, "subscribers"))),
    ...topology.buckets.filter(({ row }) => row).map((bucket) => resourceItem("quarantine bucket", bucket, {})),
    ...topology.alertPolicies.filter(({ key }) => !key).map(plainAlertItem),
    { declaration: STACK, kind: "stack", path: "", rows: [""], settings: topLevel },
  ];
}

function resourceItem(
  plainKind: ResourceKind,
  resource: WithDeclaration<Topic | Subscription | Bucket>,
  more: Flat,
): Item {
  const { row, declaration, path } = resource;
  const kind = row?.role ?? plainKind;
  const settings: Record<string, Value> = { ...more, ...row?.settings };
  // A queue's adoption is reported at its drain, and its protection at its rows.
  if (kind !== "dead-letter topic") settings.adopt = row?.isAdopting;
  if (kind !== "dead-letter topic" && kind !== "drain") settings.protect = declaration.protect;
  const rows = row?.keys ?? [declaration.name];
  // The bucket's name has a random suffix, so it is not known before the `up`.
  return { declaration, kind, path: kind === "quarantine bucket" ? "" : path, rows, resource, settings };
}

function plainAlertItem(policy: WithDeclaration<AlertPolicy>): Item {
  const { declaration, enabled = true, notificationChannels = [], conditions } = policy;
  const settings = { enabled, notificationChannels, conditions: JSON.stringify(conditions) };
  return { declaration, kind: "alert policy", path: "", rows: [declaration.name], settings };
}

/** What each old address becomes. An alias counts only for a resource whose own address is new. */
export function heirsByAddress<T extends { readonly declaration: Declaration }>(
  before: readonly T[],
  after: readonly T[],
): Map<string, T> {
  const existing = new Set(before.map(({ declaration }) => declaration.address));
  const heirs = new Map<string, T>();
  for (const each of after) {
    const { address, aliases } = each.declaration;
    const oldAddress = [address, ...aliases].find((candidate) => existing.has(candidate));
    if (oldAddress !== undefined) heirs.set(oldAddress, each);
  }
  return heirs;
}

/** False for a plain resource, whose author writes Google's fields and not the table's keys. */
export function isOurs({ kind, resource }: Item): boolean {
  return kind === "stack" || Boolean(resource?.row);
}

/** A drain's keys stand under its rows' `deadLetter`. */
const prefixOf = (kind: ResourceKind): string => (kind === "drain" ? "deadLetter." : "");

export function settingOf({ kind, resource }: Item, key: string): Setting | undefined {
  return resource && settingsOf(resource).get(key.slice(prefixOf(kind).length));
}

export function valuesOf({ kind, resource, settings }: Item): Values {
  if (!resource) return { fixed: {}, changeable: settings };
  const { row, path, name, fields } = resource;
  const fixed: Record<string, Value> =
    kind === "quarantine bucket" ? { "gcp:project": String(fields.project) } : { "gcp:project": projectOf(path), name };
  const changeable: Record<string, Value> = {};
  for (const [key, value] of Object.entries(row ? inTheTablesWords(resource, row) : flatten(resource))) {
    const replaces = key === "isolateReplays" || settingsOf(resource).get(key)?.replaces || isReplacingExtra(key);
    (replaces ? fixed : changeable)[prefixOf(kind) + key] = value;
  }
  return { fixed, changeable: Object.assign(changeable, settings) };
}

/** Leaves out each value that follows from another key, and is reported there. */
function inTheTablesWords(resource: Topic | Subscription | Bucket, { role, settings }: Row): Flat {
  const flat = flatten(resource);
  if (role === "dead-letter topic") return { retention: flat.retention };
  if (!("topic" in resource)) {
    const schema = flat["schema.path"];
    return { ...flat, "schema.path": undefined, "schema.name": schema && shortName(String(schema)) };
  }
  if (role === "drain") return { ...flat, labels: undefined, topic: shortName(resource.topic) };
  const isWrittenLabel = (pair: string): boolean =>
    pair !== `consumer=${String(settings.consumer)}` && !isFormerlyLabel(pair.replace(/=.*/, ""));
  return {
    ...flat,
    ...splitFilter(resource),
    "deadLetter.topic": resource.deadLetter?.topic.replace(topicPath(projectOf(resource.path), ""), ""),
    "push.endpoint": resource.push?.endpoint === SECRET ? undefined : resource.push?.endpoint,
    labels: [flat.labels].flat().map(String).filter(isWrittenLabel),
  };
}
