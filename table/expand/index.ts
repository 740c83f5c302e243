// A plan as the resources that its components declare, without running them. A test holds the two against each other.
import { idOf, TYPES } from "../../model/read/declared";
import type { Declared, Topology } from "../../model/topology";
import { SECRET, unknownFrom } from "../../model/unknown";
import type { Plan, QueuePlan, Source, SubscriptionPlan } from "../plan";
import { grantsOfPlan } from "./grants";
import { alertPolicyFields, channelFields, dashboardFields } from "./monitoring";
import { apiFields, bucketFields, bucketName } from "./project";
import { deadLetterTopicFields, drainFields, schemaFields, subscriptionFields, topicFields } from "./pubsub";
import { declare, readWithRows } from "./rows";

export const RANDOM_SUFFIX = "a random suffix";

export function topologyOf(plan: Plan): Topology {
  return readWithRows(declaredIn(plan), [plan]);
}

export function declaredIn(plan: Plan): Declared[] {
  return [...messagingIn(plan), ...accessIn(plan), ...monitoringIn(plan)];
}

function bucketOf({ project, quarantine }: Plan): string | undefined {
  return quarantine && (quarantine.bucket ?? bucketName(project, unknownFrom(RANDOM_SUFFIX)));
}

/** Without the grants and Monitoring's resources. */
export function messagingIn(plan: Plan): Declared[] {
  const { project, quarantine } = plan;
  const bucket = bucketOf(plan);
  const schemas = new Map(plan.topics.flatMap(({ schema }) => (schema ? [[schema.name, schema]] : [])));
  return [
    ...apiFields(plan).map(([api, fields]) => declare(TYPES.api, api, fields)),
    ...(quarantine && !quarantine.bucket
      ? [declare(TYPES.bucket, "/quarantine", { ...bucketFields(plan, quarantine), name: bucket }, quarantine.protect)]
      : []),
    ...[...schemas.values()].map((schema) => declare(TYPES.schema, schema.name, schemaFields(project, schema))),
    ...plan.topics.map((topic) => declare(TYPES.topic, topic.name, topicFields(topic), topic.protect)),
    ...plan.queues.flatMap((queue) => [
      declare(TYPES.topic, queue.name, deadLetterTopicFields(queue), queue.protect),
      declare(TYPES.subscription, queue.drain, drainFields(queue, bucket), queue.protect),
    ]),
    ...plan.subscriptions.map((row) => declare(TYPES.subscription, row.name, subscriptionFields(row), row.protect)),
  ];
}

export function accessIn(plan: Plan): Declared[] {
  return grantsOfPlan(plan, bucketOf(plan));
}

function monitoringIn(plan: Plan): Declared[] {
  const channels = plan.channels.map((each) => ({
    ...each,
    resource: each.id ? undefined : declare(TYPES.channel, each.name, channelFields(each, plan, SECRET)),
  }));
  const ids = new Map(channels.map(({ name, id, resource }) => [name, id ?? idOf(resource!)]));
  const policies = (watched: SubscriptionPlan | QueuePlan, sources: readonly Source[]): Declared[] =>
    watched.alerts.map((alert) => {
      const notified = alert.channels.map((name) => ids.get(name) ?? name);
      const fields = alertPolicyFields(alert, watched, sources, notified);
      return declare(TYPES.alertPolicy, `${watched.name}/${alert.key}`, fields);
    });
  return [
    ...channels.flatMap(({ resource }) => resource ?? []),
    ...plan.queues.flatMap((queue) => policies({ ...queue, name: queue.drain }, queue.sources)),
    ...plan.subscriptions.flatMap((row) => policies(row, [row])),
    ...(plan.dashboard ? [declare(TYPES.dashboard, "dashboard", dashboardFields(plan))] : []),
  ];
}
