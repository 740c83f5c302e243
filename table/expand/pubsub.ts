// The provider's arguments for a table's topics and subscriptions. A value that is not known yet stays marked in them.
import { mergeFields, writeFields, type Json, type Labels } from "../../model/fields";
import { isLabelValue, tableId, topicIn } from "../../model/names";
import { schemaPath, topicPath } from "../../model/paths";
import type { ResolvedQueue, ResolvedSchema, ResolvedSubscription, ResolvedTopic } from "../../model/resolved";
import { SUBSCRIPTION, TOPIC } from "../../model/settings";
import { isUnknown, SECRET } from "../../model/unknown";
import { DEFAULTS } from "../defaults";

export const BUCKET_LABEL = "quarantine-bucket";
const DRAIN_ACK_DEADLINE = 60;

export function schemaFields(project: string, { name, type, definition }: ResolvedSchema): Json {
  return { project, name, definition, type: type === "avro" ? "AVRO" : "PROTOCOL_BUFFER" };
}

export function topicFields(resolved: ResolvedTopic): Json {
  const { project, name, schema } = resolved;
  const attached = schema && { path: schemaPath(project, schema.name), encoding: schema.encoding };
  return mergeFields({ project, name, ...writeFields(TOPIC, { ...resolved, schema: attached }) }, resolved.extra);
}

export function deadLetterTopicFields(resolved: ResolvedQueue): Json {
  // A queue's retention is its drain's.
  return {
    project: resolved.project,
    name: resolved.name,
    ...writeFields(TOPIC, { ...resolved, retention: undefined }),
  };
}

/** Unordered and unfiltered, so that any one message can be acted on. */
export function drainFields({ project, name, drain, retention, labels }: ResolvedQueue, bucket?: string): Json {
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

export function subscriptionFields(resolved: ResolvedSubscription): Json {
  const { project, name, deadLetter, bigquery, push } = resolved;
  const settings = {
    ...resolved,
    deadLetter: deadLetter && {
      topic: topicIn(deadLetter.topic, project),
      maxAttempts: resolved.strictOrder ? DEFAULTS.backstopAttempts : deadLetter.maxAttempts,
    },
    bigquery: bigquery && { ...bigquery, table: tableId(bigquery.table) },
    push: push && { ...push, endpoint: push.endpoint ?? SECRET },
  };
  return mergeFields({ project, name, ...writeFields(SUBSCRIPTION, settings) }, resolved.extra);
}
