// Import topics are stored and checked, and say whether their grants are in place. Nothing is ever imported.
import { demand } from "../errors";
import type { Iam } from "../iam/policies";
import type { Json } from "../resources";
import { bucketResource } from "../storage/buckets";
import { pubsubType, type Topic } from "./protos";

const SOURCES = pubsubType("IngestionDataSourceSettings").oneofs.source?.fieldsArray ?? [];
const BUCKET_PERMISSIONS = ["storage.buckets.get", "storage.objects.list", "storage.objects.get"];

const settingsOf = (topic: Topic): Record<string, Json | undefined> =>
  (topic.ingestionDataSourceSettings ?? {}) as Record<string, Json>;

export function checkIngestion(topic: Topic): void {
  const settings = settingsOf(topic);
  const chosen = SOURCES.filter(({ name }) => settings[name]);
  demand(chosen.length <= 1, "An import topic takes one source.");
  for (const source of chosen) {
    const missing = pubsubType(`IngestionDataSourceSettings.${source.type}`)
      .fieldsArray.filter((field) => field.getOption("(google.api.field_behavior)") === "REQUIRED")
      .filter(({ name }) => !settings[source.name]?.[name]);
    demand(missing.length === 0, `The source ${source.name} needs ${missing.map(({ name }) => name).join(", ")}.`);
  }
  const bucket = topic.ingestionDataSourceSettings?.cloudStorage;
  demand(!bucket || /^[a-z\d][\w.-]+[a-z\d]$/.test(bucket.bucket ?? ""), "Give the bucket's name, without gs://.");
}

function sourceState({ name, ingestionDataSourceSettings: settings }: Topic, iam: Iam): string {
  if (!iam.agentMay(name, "pubsub.topics.publish", name)) return "PUBLISH_PERMISSION_DENIED";
  const bucket = settings?.cloudStorage?.bucket;
  const mayRead = !bucket || BUCKET_PERMISSIONS.every((each) => iam.agentMay(name, each, bucketResource(bucket)));
  return mayRead ? "ACTIVE" : "CLOUD_STORAGE_PERMISSION_DENIED";
}

export function withIngestionState(topic: Topic, iam: Iam): Topic {
  const settings = settingsOf(topic);
  const source = SOURCES.find(({ name }) => settings[name])?.name;
  if (!source) return topic;
  const state = sourceState(topic, iam);
  return {
    ...topic,
    state: state === "ACTIVE" ? "ACTIVE" : "INGESTION_RESOURCE_ERROR",
    ingestionDataSourceSettings: { ...settings, [source]: { ...settings[source], state } },
  };
}
