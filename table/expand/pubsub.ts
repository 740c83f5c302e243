// The provider's arguments for a plan's topics and subscriptions. A value that is not known yet stays marked in them.
import { mergeFields, writeFields, type Json } from "../../model/fields";
import { schemaPath, topicPath } from "../../model/paths";
import { SUBSCRIPTION, TOPIC, type Labels } from "../../model/settings";
import { isUnknown, SECRET } from "../../model/unknown";
import { DEFAULTS } from "../defaults";
import type { QueuePlan, SubscriptionPlan, TopicPlan } from "../plan";
import { isLabelValue, tableId, topicIn } from "../values/names";

export const BUCKET_LABEL = "quarantine-bucket";
const DRAIN_ACK_DEADLINE = 60;

export function schemaFields(project: string, { name, type, definition }: NonNullable<TopicPlan["schema"]>): Json {
  return { project, name, definition, type: type === "avro" ? "AVRO" : "PROTOCOL_BUFFER" };
}

export function topicFields(plan: TopicPlan): Json {
  const { project, name, schema } = plan;
  const attached = schema && { path: schemaPath(project, schema.name), encoding: schema.encoding };
  return mergeFields({ project, name, ...writeFields(TOPIC, { ...plan, schema: attached }) }, plan.extra);
}

export function deadLetterTopicFields(plan: QueuePlan): Json {
  // A queue's retention is its drain's.
  return { project: plan.project, name: plan.name, ...writeFields(TOPIC, { ...plan, retention: undefined }) };
}

/** Unordered and unfiltered, so that any one message can be acted on. */
export function drainFields({ project, name, drain, retention, labels }: QueuePlan, bucket?: string): Json {
  const settings = {
    topic: topicPath(project, name),
    retention,
    ackDeadline: DRAIN_ACK_DEADLINE,
    labels: { ...labels, ...bucketLabel(bucket) },
  };
  return { project, name: drain, ...writeFields(SUBSCRIPTION, settings) };
}

/** Tells the `dlq` commands where the records go. */
export function bucketLabel(bucket: string | undefined): Labels {
  return bucket && (isUnknown(bucket) || isLabelValue(bucket)) ? { [BUCKET_LABEL]: bucket } : {};
}

export function subscriptionFields(plan: SubscriptionPlan): Json {
  const { project, name, deadLetter, bigquery, push } = plan;
  const settings = {
    ...plan,
    deadLetter: deadLetter && {
      topic: topicIn(deadLetter.topic, project),
      maxAttempts: plan.strictOrder ? DEFAULTS.backstopAttempts : deadLetter.maxAttempts,
    },
    bigquery: bigquery && { ...bigquery, table: tableId(bigquery.table) },
    push: push && { ...push, endpoint: push.endpoint ?? SECRET },
  };
  return mergeFields({ project, name, ...writeFields(SUBSCRIPTION, settings) }, plan.extra);
}
