// A plan as the resources that its components declare, without running them. A test holds the two against each other.
import { idOf, TYPES } from "../../model/read/declared";
import type { ResolvedQueue, ResolvedSubscription, ResolvedTable, Source } from "../../model/resolved";
import type { Declared, Topology } from "../../model/topology";
import { SECRET, unknownFrom } from "../../model/unknown";
import { grantsOfTable } from "./grants";
import { alertPolicyFields, channelFields, dashboardFields } from "./monitoring";
import { apiFields, bucketFields, bucketName } from "./project";
import { deadLetterTopicFields, drainFields, schemaFields, subscriptionFields, topicFields } from "./pubsub";
import { declare, readWithRows } from "./rows";

export const RANDOM_SUFFIX = "a random suffix";

export function topologyOf(resolved: ResolvedTable): Topology {
  return readWithRows(declaredIn(resolved), [resolved]);
}

export function declaredIn(resolved: ResolvedTable): Declared[] {
  return [...messagingIn(resolved), ...accessIn(resolved), ...monitoringIn(resolved)];
}

function bucketOf({ project, quarantine }: ResolvedTable): string | undefined {
  return quarantine && (quarantine.bucket ?? bucketName(project, unknownFrom(RANDOM_SUFFIX)));
}

/** Without the grants and Monitoring's resources. */
export function messagingIn(resolved: ResolvedTable): Declared[] {
  const { project, quarantine } = resolved;
  const bucket = bucketOf(resolved);
  const schemas = new Map(resolved.topics.flatMap(({ schema }) => (schema ? [[schema.name, schema]] : [])));
  return [
    ...apiFields(resolved).map(([api, fields]) => declare(TYPES.api, api, fields)),
    ...(quarantine && !quarantine.bucket
      ? [
          declare(
            TYPES.bucket,
            "/quarantine",
            { ...bucketFields(resolved, quarantine), name: bucket },
            quarantine.protect,
          ),
        ]
      : []),
    ...[...schemas.values()].map((schema) => declare(TYPES.schema, schema.name, schemaFields(project, schema))),
    ...resolved.topics.map((topic) => declare(TYPES.topic, topic.name, topicFields(topic), topic.protect)),
    ...resolved.queues.flatMap((queue) => [
      declare(TYPES.topic, queue.name, deadLetterTopicFields(queue), queue.protect),
      declare(TYPES.subscription, queue.drain, drainFields(queue, bucket), queue.protect),
    ]),
    ...resolved.subscriptions.map((row) => declare(TYPES.subscription, row.name, subscriptionFields(row), row.protect)),
  ];
}

export function accessIn(resolved: ResolvedTable): Declared[] {
  return grantsOfTable(resolved, bucketOf(resolved));
}

function monitoringIn(resolved: ResolvedTable): Declared[] {
  const channels = resolved.channels.map((each) => ({
    ...each,
    resource: each.id ? undefined : declare(TYPES.channel, each.name, channelFields(each, resolved, SECRET)),
  }));
  const ids = new Map(channels.map(({ name, id, resource }) => [name, id ?? idOf(resource!)]));
  const policies = (watched: ResolvedSubscription | ResolvedQueue, sources: readonly Source[]): Declared[] =>
    watched.alerts.map((alert) => {
      const notified = alert.channels.map((name) => ids.get(name) ?? name);
      const fields = alertPolicyFields(alert, watched, sources, notified);
      return declare(TYPES.alertPolicy, `${watched.name}/${alert.key}`, fields);
    });
  return [
    ...channels.flatMap(({ resource }) => resource ?? []),
    ...resolved.queues.flatMap((queue) => policies({ ...queue, name: queue.drain }, queue.sources)),
    ...resolved.subscriptions.flatMap((row) => policies(row, [row])),
    ...(resolved.dashboard ? [declare(TYPES.dashboard, "dashboard", dashboardFields(resolved))] : []),
  ];
}
