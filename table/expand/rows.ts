// Ties a topology's resources to the rows that ask for them, with the keys for which Google has no field.
import { QUEUE_KEYS, readAlerts, readKeys, readTopLevel, SUBSCRIPTION_KEYS, TOPIC_KEYS } from "../../model/keys";
import { projectOf, subscriptionPath, topicPath } from "../../model/paths";
import { readDeclared } from "../../model/read/declared";
import { mergeTables, type ResolvedTable } from "../../model/resolved";
import type { Declaration, Declared, Resource, Row, Topology, WithDeclaration } from "../../model/topology";

/** In the address of every resource that this package's components declare. */
const OURS = "reliable-pubsub:";

const QUARANTINE_ROW: Row = { role: "quarantine bucket", keys: ["quarantine"], isAdopting: false, settings: {} };

export function ourAddress(type: string, name: string): string {
  return `${OURS}${type}::${name}`;
}

export function isOurAddress(address: string): boolean {
  return address.includes(OURS);
}

/** Empty for a plain resource, which no row asks for. */
function ourName({ address, name }: Declaration): string {
  return isOurAddress(address) ? name : "";
}

export function readWithRows(declared: readonly Declared[], tables: readonly ResolvedTable[]): Topology {
  const topology = readDeclared(declared);
  const all = mergeTables(tables);
  const rows = rowsByPath(all);
  // A transformation may rename a resource, so its row is found by the name that Pulumi knows it by.
  const withRow = <T extends WithDeclaration<Resource>>(resource: T, pathOf: typeof topicPath): T => ({
    ...resource,
    row: rows.get(pathOf(projectOf(resource.path), ourName(resource.declaration))),
  });
  const watchable = new Set([...all.subscriptions.map(({ name }) => name), ...all.queues.map(({ drain }) => drain)]);
  const topLevels = tables.filter(({ isStandalone }) => !isStandalone).map(readTopLevel);
  return {
    ...topology,
    topics: topology.topics.map((each) => withRow(each, topicPath)),
    subscriptions: topology.subscriptions.map((each) => withRow(each, subscriptionPath)),
    buckets: topology.buckets.map((bucket) =>
      ourName(bucket.declaration).endsWith("/quarantine") ? { ...bucket, row: QUARANTINE_ROW } : bucket,
    ),
    alertPolicies: topology.alertPolicies.map((policy) => {
      const [watched = "", key] = ourName(policy.declaration).split("/");
      return { ...policy, key: watchable.has(watched) ? key : undefined };
    }),
    table: Object.fromEntries(topLevels.flatMap((keys) => Object.entries(keys))),
  };
}

function rowsByPath({ topics, queues, subscriptions }: ResolvedTable): Map<string, Row> {
  const rows = new Map<string, Row>();
  for (const topic of topics) {
    rows.set(topicPath(topic.project, topic.name), {
      role: "topic",
      keys: [`topics.${topic.row}`],
      isAdopting: topic.adopt,
      settings: readKeys(TOPIC_KEYS, topic),
    });
  }
  for (const queue of queues) {
    // A lone queue has no sources, and goes by its own name.
    const [first = queue.name, ...others] = queue.sources.map(({ row }) => `subscriptions.${row}`);
    const keys: Row["keys"] = [first, ...others];
    rows.set(topicPath(queue.project, queue.name), {
      role: "dead-letter topic",
      keys,
      isAdopting: queue.adopt,
      settings: {},
    });
    rows.set(subscriptionPath(queue.project, queue.drain), {
      role: "drain",
      keys,
      isAdopting: queue.adoptDrain,
      settings: { ...readKeys(QUEUE_KEYS, queue), ...readAlerts(queue) },
    });
  }
  for (const subscription of subscriptions) {
    rows.set(subscriptionPath(subscription.project, subscription.name), {
      role: "subscription",
      keys: [`subscriptions.${subscription.row}`],
      isAdopting: subscription.adopt,
      settings: { ...readKeys(SUBSCRIPTION_KEYS, subscription), ...readAlerts(subscription) },
    });
  }
  return rows;
}
