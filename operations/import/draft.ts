// A table for what exists, checked by the table's own rules and compared with the project before it is handed out.
import { differences, type Difference } from "../../model/compare/settings";
import { subscriptionPath, topicPath } from "../../model/paths";
import { byPath, type Subscription, type Topic } from "../../model/topology";
import type { ResolvedTable, ResolvedQueue, ResolvedSubscription, ResolvedTopic } from "../../model/resolved";
import { errorsAmong, TableError } from "../../table/problems";
import { refuse } from "../../text/errors";
import { resolveTable } from "../../table/resolve/table";
import { topologyOf } from "../../table/expand";
import { layOut, type Found, type ImportedTable, type Layout } from "./layout";

/** A topic or subscription that the table declares, by its role, with the row or queue that it comes from. */
type Declaration =
  | { readonly role: "topic"; readonly holder: ResolvedTopic }
  | { readonly role: "subscription"; readonly holder: ResolvedSubscription }
  | { readonly role: "dead-letter topic" | "drain"; readonly holder: ResolvedQueue };

/** A declaration, with what exists under its name and how the second `up` changes that. */
export type Adoption = Declaration & {
  readonly path: string;
  readonly live?: Topic | Subscription;
  readonly changes: readonly Difference[];
};

export interface Draft extends Layout {
  readonly adoptions: readonly Adoption[];
}

/** What adoption may change. Any other difference means that the table cannot say what exists. */
const INTENDED: Record<Adoption["role"], (change: Difference) => boolean> = {
  topic: () => false,
  subscription: ({ key }) => /^(retry|expiration|deadLetter)/.test(key),
  "dead-letter topic": ({ key, live }) =>
    /^(retention|labels)/.test(key) || (live === "none" && key !== "enforceInTransit"),
  drain: ({ key }) => /^(retry|expiration|retention|ackDeadline|labels)/.test(key),
};

export function draftTable(facts: Found): Draft {
  const live = byPath<Topic | Subscription>([...facts.topics, ...facts.subscriptions]);
  const rejected = new Map<string, string>();
  // Leaving a row out can only affect the rows on its topic or queue, so this ends within a few rounds.
  for (;;) {
    const { table, leftOut } = layOut(facts, rejected);
    if (!table.topics && !table.subscriptions) return { table, leftOut, adoptions: [] };
    const before = rejected.size;
    const resolved = check(table, facts.project, rejected);
    const adoptions = resolved ? adoptionsOf(resolved, live) : [];
    for (const { path, role, changes } of adoptions) {
      const change = changes.find((each) => !INTENDED[role](each));
      if (change)
        rejected.set(path, `the table would change its ${change.key} from ${change.live} to ${change.declared}`);
    }
    if (rejected.size === before) return { table, leftOut, adoptions };
  }
}

function adoptionsOf(resolved: ResolvedTable, existing: ReadonlyMap<string, Topic | Subscription>): Adoption[] {
  const { topics, subscriptions } = topologyOf(resolved);
  const declared = byPath<Topic | Subscription>([...topics, ...subscriptions]);
  const adoption = (declaration: Declaration, path: string): Adoption => {
    const resource = declared.get(path);
    const live = existing.get(path);
    return { ...declaration, path, live, changes: resource && live ? differences(resource, live) : [] };
  };
  return [
    ...resolved.topics.map((holder) => adoption({ role: "topic", holder }, topicPath(holder.project, holder.name))),
    ...resolved.queues.flatMap((holder) => [
      adoption({ role: "dead-letter topic", holder }, topicPath(holder.project, holder.name)),
      adoption({ role: "drain", holder }, subscriptionPath(holder.project, holder.drain)),
    ]),
    ...resolved.subscriptions.map((holder) =>
      adoption({ role: "subscription", holder }, subscriptionPath(holder.project, holder.name)),
    ),
  ];
}

/** The resolved table, unless `check` refuses some rows, which are then added to `rejected`. */
function check(table: ImportedTable, project: string, rejected: Map<string, string>): ResolvedTable | undefined {
  const { resolved, problems } = resolveTable({ project, table, readFile: () => refuse("no file is used") });
  const errors = errorsAmong(problems);
  const inRows = errors.filter(({ path: [section] }) => section === "topics" || section === "subscriptions");
  if (errors.length > 0 && inRows.length === 0) throw new TableError(errors);
  for (const { path, message } of inRows.toReversed()) {
    const [section, name, ...key] = path;
    const resource = (section === "topics" ? topicPath : subscriptionPath)(project, String(name));
    rejected.set(resource, `the table would refuse its ${key.join(".") || "name"}: ${message}`);
  }
  return errors.length > 0 ? undefined : resolved;
}
