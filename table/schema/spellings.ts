import { nearest, squash } from "../../text/suggest";

/** What Terraform, gcloud and the REST API call our keys. The first key that fits the place is the answer. */
const OTHER_SPELLINGS: Readonly<Record<string, string>> = {
  ackDeadline: "ackDeadlineSeconds",
  ordered: "enableMessageOrdering messageOrdering ordering",
  exactlyOnce: "enableExactlyOnceDelivery exactlyOnceDelivery",
  retention: "messageRetentionDuration topicMessageRetentionDuration retentionPolicy retentionPeriod",
  retainAcked: "retainAckedMessages",
  expiration: "expirationPolicy expirationPeriod ttl",
  filter: "messageFilter",
  retry: "retryPolicy",
  "retry.minBackoff": "minimumBackoff minRetryDelay",
  "retry.maxBackoff": "maximumBackoff maxRetryDelay",
  deadLetter: "deadLetterPolicy dlq",
  "deadLetter.topic": "deadLetterTopic",
  "deadLetter.maxAttempts": "maxDeliveryAttempts",
  push: "pushConfig",
  "push.endpoint": "pushEndpoint url",
  "push.serviceAccount": "oidcToken serviceAccountEmail oidcServiceAccountEmail pushAuthServiceAccount",
  "push.audience": "pushAuthTokenAudience",
  "push.unwrap": "noWrapper pushNoWrapper",
  bigquery: "bigqueryConfig",
  "bigquery.table": "bigqueryTable",
  cloudStorage: "cloudStorageConfig",
  "cloudStorage.bucket": "cloudStorageBucket",
  "cloudStorage.prefix": "filenamePrefix cloudStorageFilePrefix",
  "cloudStorage.suffix": "filenameSuffix cloudStorageFileSuffix",
  "cloudStorage.maxDuration": "cloudStorageMaxDuration",
  "cloudStorage.maxBytes": "cloudStorageMaxBytes",
  kmsKey: "kmsKeyName topicEncryptionKey topicKmsKeyName",
  regions: "messageStoragePolicy allowedPersistenceRegions messageStoragePolicyAllowedRegions",
  schema: "schemaSettings",
  "schema.encoding": "messageEncoding",
  labels: "topicLabels subscriptionLabels userLabels",
  protect: "deletionPolicy deletionProtection preventDestroy",
  subscriptions: "pullSubscriptions pushSubscriptions",
  channels: "notificationChannels",
  address: "emailAddress email",
  secretFrom: "url authToken serviceKey token",
  renotify: "renotifyInterval",
  for: "duration",
  above: "threshold thresholdValue",
};

/** What to tell someone who wrote `key` where only `known` keys belong. */
export function unknownKey(key: string, known: readonly string[]): string {
  for (const [ours, theirs] of Object.entries(OTHER_SPELLINGS)) {
    const [group = "", inner = ""] = ours.split(".");
    if (![inner, ...theirs.split(" ")].map(squash).includes(squash(key))) continue;
    if (known.includes(inner)) return `unknown key, use ${inner}`;
    if (known.includes(group)) return `unknown key, use ${ours}`;
  }
  const close = nearest(key, known);
  if (close) return `unknown key, did you mean ${close}?`;
  return `unknown key${key.includes(":") ? " (put a space after the colon)" : ""}; the keys here are ${known.join(", ")}`;
}
