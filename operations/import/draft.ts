// A table for what exists, checked by the table's own rules and compared with the project before it is handed out.
import { differences, type Difference } from "../../model/compare/settings";
import { subscriptionPath, topicPath } from "../../model/paths";
import { byPath, type Role, type Subscription, type Topic } from "../../model/topology";
import type { ResolvedTable, ResolvedQueue, ResolvedSubscription, ResolvedTopic } from "../../model/resolved";
import { errorsAmong, TableError } from "../../table/problems";
import { refuse } from "../../text/errors";
import { resolveTable } from "../../table/resolve/table";
import { topologyOf } from "../../table/expand";
import { layOut, type Found, type ImportedTable, type Layout } from "./layout";

type Kind = Exclude<Role, "quarantine bucket">;

/** What the table declares, with what exists under that name and how the second `up` changes it. */
export interface Entry {
  readonly path: string;
  readonly kind: Kind;
  readonly holder: ResolvedTopic | ResolvedQueue | ResolvedSubscription;
  readonly live?: Topic | Subscription;
  readonly changes: readonly Difference[];
}

export interface Draft extends Layout {
  readonly entries: readonly Entry[];
}

/** What adoption may change. Any other difference means that the table cannot say what exists. */
const INTENDED: Record<Kind, (change: Difference) => boolean> = {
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
    if (!table.topics && !table.subscriptions) return { table, leftOut, entries: [] };
    const before = rejected.size;
    const resolved = check(table, facts.project, rejected);
    const entries = (resolved ? holdersOf(resolved) : []).map(({ holder, resource }): Entry => {
      const found = live.get(resource.path);
      const changes = found ? differences(resource, found) : [];
      return { path: resource.path, kind: resource.row!.role as Kind, holder, live: found, changes };
    });
    for (const { path, kind, changes } of entries) {
      const change = changes.find((each) => !INTENDED[kind](each));
      if (change)
        rejected.set(path, `the table would change its ${change.key} from ${change.live} to ${change.declared}`);
    }
    if (rejected.size === before) return { table, leftOut, entries };
  }
}

/** Each topic and subscription of a table, with the row or queue that it comes from. */
function holdersOf(resolved: ResolvedTable): { holder: Entry["holder"]; resource: Topic | Subscription }[] {
  const { topics, subscriptions } = topologyOf(resolved);
  const resources = byPath<Topic | Subscription>([...topics, ...subscriptions]);
  const find = (holder: Entry["holder"], path: string) => ({ holder, resource: resources.get(path)! });
  return [
    ...resolved.topics.map((topic) => find(topic, topicPath(topic.project, topic.name))),
    ...resolved.queues.flatMap((queue) => [
      find(queue, topicPath(queue.project, queue.name)),
      find(queue, subscriptionPath(queue.project, queue.drain)),
    ]),
    ...resolved.subscriptions.map((row) => find(row, subscriptionPath(row.project, row.name))),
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
