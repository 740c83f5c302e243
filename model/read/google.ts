// Topics, subscriptions and buckets from Google's fields.
import { byKey, fieldAt, mergeFields, readSettings, type Json, type Settings } from "../fields";
import { shortName } from "../paths";
import { BUCKET, SUBSCRIPTION, TOPIC, type SubscriptionSettings } from "../settings";
import type { Bucket, Resource, Subscription, Topic } from "../topology";
import { isUnknown } from "../unknown";

/** A resource's fields, whose `name` is its path. */
export type NamedFields = Json & { readonly name: string };

/** Fields that only report, or that say the same as leaving them out. */
const IGNORED = [
  "name",
  "project",
  "state",
  "detached",
  "topicMessageRetentionDuration",
  "satisfiesPzs",
  "deletionPolicy",
  "pushConfig.attributes",
  "pushConfig.pubsubWrapper",
  "bigqueryConfig.state",
  "cloudStorageConfig.state",
  "cloudStorageConfig.textConfig",
];

function reader<T>(settings: Settings<T>): (json: NamedFields) => Resource & T {
  const all = [...byKey(settings).values()];
  const known = new Set([...IGNORED, ...all.filter(({ keys }) => !keys).map(({ field }) => field)]);
  const parents = new Set(all.map(({ field }) => field.replace(/\.?[^.]+$/, "")));
  /** The fields in use that no setting stands for. `prefix` is the dotted path of `json`. */
  const extraIn = (json: object, prefix: string): Json | undefined => {
    const extra: Record<string, unknown> = {};
    for (const [name, value] of Object.entries(json)) {
      const field = prefix + name;
      const isUnset = !value || value === "0" || value.length === 0;
      if (isUnset || known.has(field)) continue;
      const rest = parents.has(field) ? typeof value === "object" && extraIn(value, `${field}.`) : withoutStates(value);
      if (rest) extra[name] = rest;
    }
    return Object.keys(extra).length > 0 ? extra : undefined;
  };
  return (fields) => {
    const unknown = {};
    return {
      path: fields.name,
      name: shortName(fields.name),
      fields,
      unknown,
      extra: extraIn(fields, "") ?? {},
      ...readSettings(settings, fields, unknown),
    };
  };
}

/** A topic that ingests from elsewhere reports its source's `state`, which is no setting. */
function withoutStates(value: unknown): unknown {
  return JSON.parse(JSON.stringify(value), (name, each: unknown) => (name === "state" ? undefined : each));
}

export const readTopic: (json: NamedFields) => Topic = reader(TOPIC);
export const readBucket: (json: NamedFields) => Bucket = reader(BUCKET);
const readSettingsOfSubscription = reader(SUBSCRIPTION);

export function readSubscription(fields: NamedFields): Subscription {
  const subscription = readSettingsOfSubscription(fields);
  const state = fieldAt(fields, "bigqueryConfig.state") ?? fieldAt(fields, "cloudStorageConfig.state");
  const isFault = typeof state === "string" && state !== "ACTIVE" && !isUnknown(state);
  return {
    ...subscription,
    extra: [...unusualFields(subscription, fields)].reduce(mergeFields, subscription.extra),
    detached: fields.detached === true,
    exportFault: isFault ? state : undefined,
  };
}

/** The values inside a setting's field that the setting itself would not write. */
function* unusualFields({ push, cloudStorage }: SubscriptionSettings, fields: Json): Iterable<Json> {
  const version = fieldAt(fields, "pushConfig.attributes.x-goog-version") ?? "v1";
  if (version !== "v1") yield { pushConfig: { attributes: { "x-goog-version": version } } };
  if (push?.unwrap && !fieldAt(fields, "pushConfig.noWrapper.writeMetadata"))
    yield { pushConfig: { noWrapper: { writeMetadata: false } } };
  if (cloudStorage?.format === "avro" && !fieldAt(fields, "cloudStorageConfig.avroConfig.writeMetadata"))
    yield { cloudStorageConfig: { avroConfig: { writeMetadata: false } } };
  if (fieldAt(fields, "cloudStorageConfig.avroConfig.useTopicSchema") === true)
    yield { cloudStorageConfig: { avroConfig: { useTopicSchema: true } } };
}
