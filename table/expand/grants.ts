// Who gets which role on what. The components and the topology of a table both declare these lists.
import { groupBy } from "../../model/group-by";
import { tableId } from "../../model/names";
import { topicPath } from "../../model/paths";
import {
  distinctMembers,
  type Member,
  type ResolvedQueue,
  type ResolvedSubscription,
  type ResolvedTable,
  type ResolvedTopic,
} from "../../model/resolved";
import { ROLES } from "./project";

/** The accounts that Google's own services act as. Their addresses are not known until the `up`. */
export type Agent = "Pub/Sub" | "Cloud Storage";

export interface WantedGrant {
  readonly on: "topic" | "subscription" | "schema" | "key" | "table" | "bucket" | "quarantine bucket" | "project";
  /** The name of a topic, a subscription, a schema or a bucket, or the ID of a key or a table. Otherwise empty. */
  readonly target: string;
  readonly role: string;
  readonly to: Member | Agent;
}

function grant(
  on: WantedGrant["on"],
  target: string,
  roles: readonly string[],
  grantees: readonly WantedGrant["to"][],
): WantedGrant[] {
  return roles.flatMap((role) => grantees.map((to) => ({ on, target, role, to })));
}

/** Every grant that a topic, a queue or a subscription needs. Two rows may need the same one. */
export function grantsOf(row: ResolvedTopic | ResolvedQueue | ResolvedSubscription): WantedGrant[] {
  if ("topic" in row) return [...exportGrants(row), ...deliveryGrants(row)];
  const onKey = row.kmsKey ? grant("key", row.kmsKey, [ROLES.useKey], ["Pub/Sub"]) : [];
  if (!("drain" in row)) return [...onKey, ...grant("topic", row.name, [ROLES.publish], row.publishers)];
  return [
    ...onKey,
    ...grant("topic", row.name, [ROLES.publish], ["Pub/Sub", ...row.publishers]),
    ...grant("subscription", row.drain, [ROLES.consume], row.subscribers),
  ];
}

function deliveryGrants({ name, deadLetter, subscribers }: ResolvedSubscription): WantedGrant[] {
  return [
    // Google forwards no dead letter unless its agent may also ack the original.
    ...(deadLetter ? grant("subscription", name, [ROLES.consume], ["Pub/Sub"]) : []),
    ...grant("subscription", name, [ROLES.consume], subscribers),
    ...(deadLetter?.drain ? grant("topic", deadLetter.topic, [ROLES.publish], subscribers) : []),
  ];
}

/** Binary Avro can be read only with the revision that wrote it, so its consumers have to fetch that. */
export function consumersReadSchema({ schema }: ResolvedTopic): boolean {
  return schema?.type === "avro" && schema.encoding === "binary";
}

export function schemaGrants({ subscribers }: ResolvedSubscription, topic: ResolvedTopic | undefined): WantedGrant[] {
  return topic?.schema && consumersReadSchema(topic)
    ? grant("schema", topic.schema.name, [ROLES.view], subscribers)
    : [];
}

function exportGrants({ bigquery, cloudStorage }: ResolvedSubscription): WantedGrant[] {
  const account = (bigquery ?? cloudStorage)?.serviceAccount;
  const writer = account ? { name: `serviceAccount:${account}`, value: `serviceAccount:${account}` } : "Pub/Sub";
  if (bigquery) return grant("table", tableId(bigquery.table), ROLES.exportToTable, [writer]);
  return cloudStorage ? grant("bucket", cloudStorage.bucket, ROLES.exportToBucket, [writer]) : [];
}

/** The quarantine bucket's key is used by Cloud Storage, and not by Pub/Sub. */
export function quarantineGrants({ quarantine }: ResolvedTable): WantedGrant[] {
  return quarantine?.kmsKey ? grant("key", quarantine.kmsKey, [ROLES.useKey], ["Cloud Storage"]) : [];
}

/** Who is on call for the dead letters of `rows`. A row that names no operators has the table's. */
export function operatorsOf(table: ResolvedTable, rows: readonly ResolvedSubscription[]): Member[] {
  const lists = new Set(
    rows.filter(({ deadLetter }) => deadLetter).map(({ operators }) => operators ?? table.operators),
  );
  return distinctMembers([...lists].flat());
}

/** What the `dlq` commands need. Pub/Sub's roles go on single resources, so the deployer need not edit the project's policy. */
export function operatorGrants(table: ResolvedTable): WantedGrant[] {
  const { project, subscriptions } = table;
  const ownTopics = new Map(table.topics.map(({ name }) => [topicPath(project, name), name]));
  const forReplays = [...groupBy(subscriptions, ({ topic }) => topic)].flatMap(([path, siblings]) => {
    const operators = operatorsOf(table, siblings);
    const topic = ownTopics.get(path);
    return [
      ...(topic ? grant("topic", topic, [ROLES.publish, ROLES.view], operators) : []),
      // A replay reads every sibling's filter, to know that it will reach none of them.
      ...siblings.flatMap(({ name }) => grant("subscription", name, [ROLES.view], operators)),
    ];
  });

  const sources = groupBy(subscriptions, ({ deadLetter }) => deadLetter?.topic);
  const onQueues = table.queues.flatMap(({ name, drain }) => {
    const operators = operatorsOf(table, sources.get(name) ?? []);
    return [
      ...grant("topic", name, [ROLES.view], operators),
      ...grant("subscription", drain, [ROLES.consume, ROLES.view], operators),
    ];
  });

  const everyone = operatorsOf(table, subscriptions);
  return [
    ...forReplays,
    ...onQueues,
    ...(table.quarantine ? grant("quarantine bucket", "", ROLES.keepRecords, everyone) : []),
    ...(table.viewerRoles ? grant("project", "", ROLES.observe, [...table.operators, ...everyone]) : []),
  ];
}
