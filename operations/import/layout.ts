// Gives each live resource its place in a table, or a reason for having none, and writes the rows.
import { groupBy } from "../../model/group-by";
import { freeName, projectOf, shortName } from "../../model/paths";
import { byQueue, deliveryOf, queueOf, type Schema, type Subscription, type Topic } from "../../model/topology";
import { BUCKET_LABEL } from "../../table/expand/pubsub";
import { drainObstacle, subscriptionObstacle, topicObstacle } from "./obstacles";
import { chooseDrain, deadLetterKeys, type Existing } from "./queues";
import { compact, isPlainUrl, subscriptionRow, topicRow, type TableKeys } from "./rows";

export interface Found extends Existing {
  readonly project: string;
  /** The paths of the topics and subscriptions to import. */
  readonly wanted: ReadonlySet<string>;
  /** Publishers or subscribers, by the resource's path. */
  readonly members: ReadonlyMap<string, readonly string[]>;
  /** By the topic's path. */
  readonly schemas: ReadonlyMap<string, Schema>;
  readonly plainEndpoints: boolean;
}

export type ImportedTable = TableKeys & {
  readonly topics?: Record<string, TableKeys>;
  readonly subscriptions?: Record<string, TableKeys>;
  readonly quarantine?: { readonly bucket?: string; readonly location?: string };
};

export interface Layout {
  readonly table: ImportedTable;
  /** By path, why each resource is left out. */
  readonly leftOut: ReadonlyMap<string, string>;
}

export function layOut(facts: Found, rejected: ReadonlyMap<string, string>): Layout {
  const { topics, rows: sources, copies, queues, drains, leftOut, isElsewhere } = sortOut(facts, rejected);
  const rows = [...sources, ...copies];
  const forwardsElsewhere = (row: Subscription): boolean => {
    const queue = queueOf(row);
    return queue ? isElsewhere(queue) : false;
  };
  const membersOf = (path: string): readonly string[] => facts.members.get(path) ?? [];
  const deadLetters = deadLetterKeys(
    sources.filter((row) => !forwardsElsewhere(row)),
    drains,
    membersOf,
    facts,
  );
  const owned = new Set(topics.map(({ path }) => path));
  const secrets = new Set<string>();

  const toRow = (row: Subscription): TableKeys => {
    const isSecret = row.push && !(facts.plainEndpoints && isPlainUrl(row.push.endpoint ?? ""));
    const secretFrom = isSecret
      ? freeName(`pushUrl-${row.name.replace(/[^\w-]/g, "_")}`, (key) => secrets.has(key))
      : undefined;
    if (secretFrom) secrets.add(secretFrom);
    const topic = owned.has(row.topic) || copies.includes(row) ? shortName(row.topic) : row.topic;
    const deadLetter = deadLetters.get(row.path) ?? { ...row.deadLetter };
    return subscriptionRow(row, { topic, deadLetter, secretFrom, subscribers: membersOf(row.path) });
  };
  const [bucket, another] = new Set([...drains.values()].flatMap(({ labels }) => labels[BUCKET_LABEL] || []));
  const location = topics.find(({ regions }) => regions.length > 0)?.regions[0];
  const table = compact({
    topics: Object.fromEntries(
      topics.map((topic) => [topic.name, topicRow(topic, membersOf(topic.path), facts.schemas.get(topic.path))]),
    ),
    subscriptions: Object.fromEntries(rows.map((row) => [row.name, toRow(row)])),
    quarantine: compact(bucket && !another ? { bucket } : { location }),
    adopt: compact({
      topics: [...topics, ...queues].map(({ name }) => name).sort(),
      subscriptions: [...rows, ...drains.values()].map(({ name }) => name).sort(),
      schemas: [...new Set(topics.flatMap(({ schema }) => (schema ? shortName(schema.path) : [])))],
    }),
  });
  return { table, leftOut };
}

interface Sorted {
  readonly topics: Topic[];
  readonly queues: Topic[];
  readonly rows: Subscription[];
  /** The export subscriptions of a dead-letter topic, which stay as rows beside its drain. */
  readonly copies: Subscription[];
  readonly isElsewhere: (queue: string) => boolean;
  /** By the dead-letter topic's path. */
  readonly drains: Map<string, Subscription>;
  readonly leftOut: Map<string, string>;
}

function sortOut(facts: Found, rejected: ReadonlyMap<string, string>): Sorted {
  const leftOut = new Map(rejected);
  /** The wanted resources that have no obstacle. Those that have one go into `leftOut`. */
  const keep = <T extends { path: string }>(
    all: readonly T[],
    obstacle: (each: T) => string | false | undefined,
  ): T[] =>
    all.filter((each) => {
      if (!facts.wanted.has(each.path)) return false;
      const reason = leftOut.get(each.path) ?? obstacle(each);
      if (reason) leftOut.set(each.path, reason);
      return !reason;
    });
  const queueSources = byQueue(facts.subscriptions);
  const topics = keep(
    facts.topics,
    (topic) =>
      topicObstacle(topic, queueSources.has(topic.path)) ??
      (topic.schema && !facts.schemas.has(topic.path) && "its schema could not be read"),
  );
  const subscriptions = keep(facts.subscriptions, (each) => subscriptionObstacle(each, facts.plainEndpoints));
  const rows = subscriptions.filter(({ topic }) => !queueSources.has(topic));

  // A queue that is left out, or is in another project, is named by its path.
  const adoptable = new Set(topics.map(({ path }) => path));
  const isElsewhere = (path: string): boolean =>
    projectOf(path) !== facts.project || (leftOut.has(path) && !adoptable.has(path));
  const used = byQueue(rows.filter((row) => !isElsewhere(queueOf(row) ?? "")));
  const copies = subscriptions.filter(
    (each) => used.has(each.topic) && deliveryOf(each) === "export" && !each.deadLetter,
  );
  const unused = "no subscription in this table dead-letters to";
  const queues = keep(
    topics.filter(({ path }) => queueSources.has(path)),
    ({ path }) => !used.has(path) && `it is a dead-letter topic, and ${unused} it`,
  );
  const candidates = keep(
    subscriptions.filter((each) => queueSources.has(each.topic) && !copies.includes(each)),
    (drain) => (used.has(drain.topic) ? drainObstacle(drain) : `${unused} its topic`),
  );
  const drains = new Map<string, Subscription>();
  for (const [queue, all] of groupBy(candidates, ({ topic }) => topic)) {
    const drain = chooseDrain(all);
    if (!drain) continue;
    drains.set(queue, drain);
    for (const other of all.filter((each) => each !== drain))
      leftOut.set(other.path, `a queue has one drain, and that of ${shortName(queue)} is ${drain.name}`);
  }
  return {
    topics: topics.filter(({ path }) => !queueSources.has(path)),
    queues,
    rows,
    copies,
    drains,
    leftOut,
    isElsewhere,
  };
}
