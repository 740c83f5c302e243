// The resources that a table's components declare, without running them. tests/slow/topology.test.ts compares the two.
import type { Json } from "../../model/fields";
import { parseBigQueryTable, tableIn } from "../../model/names";
import { shortName, topicPath } from "../../model/paths";
import { idOf, TYPES } from "../../model/read/declared";
import type { ResolvedQueue, ResolvedSubscription, ResolvedTable, Source } from "../../model/resolved";
import { numberOf, serviceAgent, storageAgent, type Declared, type Topology } from "../../model/topology";
import { isUnknown, RANDOM_SUFFIX, SECRET } from "../../model/unknown";
import { grantsOf, operatorGrants, quarantineGrants, schemaGrants, type WantedGrant } from "./grants";
import { alertPolicyFields, channelFields, dashboardFields } from "./monitoring";
import { apiFields, bucketFields, bucketName } from "./project";
import { deadLetterTopicFields, drainFields, schemaFields, subscriptionFields, topicFields } from "./pubsub";
import { ourAddress, readWithRows } from "./rows";

export function topologyOf(table: ResolvedTable): Topology {
  return readWithRows(declaredIn(table), [table]);
}

export function declaredIn(table: ResolvedTable): Declared[] {
  const { project, quarantine } = table;
  const bucket = quarantine && (quarantine.bucket ?? bucketName(project, RANDOM_SUFFIX));
  return [...messagingIn(table, bucket), ...grantsIn(table, bucket), ...monitoringIn(table)];
}

function declare(type: string, name: string, inputs: Json, protect = false): Declared {
  return { type, name, inputs, protect, address: ourAddress(type, name), aliases: [] };
}

function messagingIn(table: ResolvedTable, bucket: string | undefined): Declared[] {
  const { project, quarantine, topics, queues, subscriptions } = table;
  const schemas = new Map(topics.flatMap(({ schema }) => (schema ? [[schema.name, schema]] : [])));
  return [
    ...apiFields(table).map(([api, fields]) => declare(TYPES.api, api, fields)),
    ...(quarantine && !quarantine.bucket
      ? [declare(TYPES.bucket, "/quarantine", { ...bucketFields(table, quarantine), name: bucket }, quarantine.protect)]
      : []),
    ...[...schemas.values()].map((schema) => declare(TYPES.schema, schema.name, schemaFields(project, schema))),
    ...topics.map((topic) => declare(TYPES.topic, topic.name, topicFields(topic), topic.protect)),
    ...queues.flatMap((queue) => [
      declare(TYPES.topic, queue.name, deadLetterTopicFields(queue), queue.protect),
      declare(TYPES.subscription, queue.drain, drainFields(queue, bucket), queue.protect),
    ]),
    ...subscriptions.map((row) => declare(TYPES.subscription, row.name, subscriptionFields(row), row.protect)),
  ];
}

/** One resource for each target, role and member's name. Its alias is the address that the member would have in a list. */
function grantsIn(table: ResolvedTable, bucket = ""): Declared[] {
  const { project, topics, queues, subscriptions } = table;
  const agents = {
    "Pub/Sub": { name: "service-agent", value: serviceAgent(numberOf(project)) },
    "Cloud Storage": { name: "storage", value: storageAgent(numberOf(project)) },
  };
  const topicsByPath = new Map(topics.map((topic) => [topicPath(project, topic.name), topic]));
  const wanted = [
    ...[...topics, ...queues, ...subscriptions].flatMap(grantsOf),
    ...subscriptions.flatMap((row) => schemaGrants(row, topicsByPath.get(row.topic))),
    ...operatorGrants(table),
    ...quarantineGrants(table),
  ];
  const declared = wanted.map(({ on, target: written, role, to }): [string, Declared] => {
    const { name, value: member } = typeof to === "string" ? agents[to] : to;
    const target = on === "quarantine bucket" ? bucket : written || project;
    const [type, fields] = targetFields(on, target, project);
    const prefix = `${target}/${shortName(role)}`;
    const grant = declare(type, `${prefix}/${name}`, { role, member, ...fields });
    const aliases = [ourAddress(type, `${prefix}/${member}`)];
    return [`${grant.address} ${member}`, { ...grant, aliases, isRetained: on === "key" }];
  });
  return [...new Map(declared).values()];
}

/** The type of a grant's resource, and the arguments that name its target. */
function targetFields(on: WantedGrant["on"], target: string, project: string): [type: string, fields: Json] {
  switch (on) {
    case "topic":
      return ["gcp:pubsub/topicIAMMember:TopicIAMMember", { project, topic: target }];
    case "subscription":
      return ["gcp:pubsub/subscriptionIAMMember:SubscriptionIAMMember", { project, subscription: target }];
    case "schema":
      return ["gcp:pubsub/schemaIamMember:SchemaIamMember", { project, schema: target }];
    case "key":
      return ["gcp:kms/cryptoKeyIAMMember:CryptoKeyIAMMember", { cryptoKeyId: target }];
    case "bucket":
    case "quarantine bucket":
      return ["gcp:storage/bucketIAMMember:BucketIAMMember", { bucket: target }];
    case "project":
      return ["gcp:projects/iAMMember:IAMMember", { project }];
    case "table": {
      const parts = tableIn(isUnknown(target) ? target : parseBigQueryTable(target), project);
      return [
        "gcp:bigquery/iamMember:IamMember",
        { project: parts.project, datasetId: parts.dataset, tableId: parts.table },
      ];
    }
  }
}

function monitoringIn(table: ResolvedTable): Declared[] {
  const channels = table.channels
    .filter(({ id }) => !id)
    .map((channel) => declare(TYPES.channel, channel.name, channelFields(channel, table, SECRET)));
  const channelIds = new Map([
    ...table.channels.map(({ name, id }) => [name, id] as const),
    ...channels.map((channel) => [channel.name, idOf(channel)] as const),
  ]);
  const policies = (watched: ResolvedSubscription | ResolvedQueue, sources: readonly Source[]): Declared[] =>
    watched.alerts.map((alert) => {
      const notified = alert.channels.map((name) => channelIds.get(name) ?? name);
      const fields = alertPolicyFields(alert, watched, sources, notified);
      return declare(TYPES.alertPolicy, `${watched.name}/${alert.key}`, fields);
    });
  return [
    ...channels,
    ...table.queues.flatMap((queue) => policies({ ...queue, name: queue.drain }, queue.sources)),
    ...table.subscriptions.flatMap((row) => policies(row, [row])),
    ...(table.dashboard ? [declare(TYPES.dashboard, "dashboard", dashboardFields(table))] : []),
  ];
}
