// Google's limits, kept apart from the table's copy on purpose: a referee that shared them could not catch a wrong one.
import { demand } from "../errors";
import { checkLabels } from "../resources";
import {
  type GivenSubscription,
  type google,
  type PubsubMessage,
  type SubscriptionConfig,
  toMillis,
  type Topic,
} from "./protos";

const DAY = 86_400;
export const MAX_MESSAGES = 1000;
export const MAX_REQUEST_BYTES = 10_000_000;
export const MAX_PER_PROJECT = 10_000;
const MAX_ACK_REQUEST_BYTES = 512 * 1024;
const DEFAULT_FILE_DURATION = { seconds: 300 };

export function checkRange(field: string, value: number, min: number, max: number): void {
  demand(value >= min && value <= max, `The value for ${field} is out of range: got ${value}, use ${min} to ${max}.`);
}

function checkSeconds(field: string, duration: google.protobuf.IDuration, min: number, max: number): void {
  checkRange(`${field}, in seconds,`, toMillis(duration) / 1000, min, max);
}

export function checkName(kind: string, name: string | null | undefined): asserts name is string {
  const isValid = new RegExp(`^projects/[^/]+/${kind}/(?!goog)[A-Za-z][\\w.~+%-]{2,254}$`).test(name ?? "");
  demand(isValid, `Invalid [${kind}] name: (name=${name ?? ""})`);
}

export function checkTopic(topic: Topic): void {
  checkName("topics", topic.name);
  checkLabels(topic.labels);
  if (topic.messageRetentionDuration) {
    checkSeconds("message_retention_duration", topic.messageRetentionDuration, 600, 31 * DAY);
  }
  const { messageStoragePolicy: storage, kmsKeyName: key } = topic;
  demand(!storage || storage.allowedPersistenceRegions?.length, "The message storage policy allows no region.");
  demand(
    !key || /^projects\/[^/]+\/locations\/[^/]+\/keyRings\/[^/]+\/cryptoKeys\/[^/]+$/.test(key),
    "Invalid key name.",
  );
}

export function isLoopback(endpoint: string): boolean {
  const url = URL.parse(endpoint);
  return url !== null && /^https?:$/.test(url.protocol) && /^(localhost|127(\.\d+){3}|\[::1\])$/.test(url.hostname);
}

/** A bucket export acks a message when its file is closed, so the ack deadline is at least as long as a file stays open. */
function defaultAckDeadline({ cloudStorageConfig: bucket, enableExactlyOnceDelivery }: GivenSubscription): number {
  if (bucket?.bucket) return Math.ceil(toMillis(bucket.maxDuration ?? DEFAULT_FILE_DURATION) / 1000);
  return enableExactlyOnceDelivery ? 60 : 10;
}

/** Fills in Google's defaults, and checks the result. */
export function completeSubscription(given: GivenSubscription): SubscriptionConfig {
  const { retryPolicy: retry, deadLetterPolicy: dead, bigqueryConfig: table, cloudStorageConfig: bucket } = given;
  const config: SubscriptionConfig = {
    pushConfig: {},
    expirationPolicy: { ttl: { seconds: 31 * DAY } },
    ...given,
    messageRetentionDuration: given.messageRetentionDuration ?? { seconds: 7 * DAY },
    ackDeadlineSeconds: given.ackDeadlineSeconds || defaultAckDeadline(given),
    retryPolicy: retry && {
      minimumBackoff: retry.minimumBackoff ?? { seconds: 10 },
      maximumBackoff: retry.maximumBackoff ?? { seconds: 600 },
    },
    deadLetterPolicy: dead?.deadLetterTopic
      ? { deadLetterTopic: dead.deadLetterTopic, maxDeliveryAttempts: dead.maxDeliveryAttempts || 5 }
      : null,
    bigqueryConfig: table?.table ? { ...table, state: "ACTIVE" } : null,
    cloudStorageConfig: bucket?.bucket
      ? { ...bucket, bucket: bucket.bucket, maxDuration: bucket.maxDuration ?? DEFAULT_FILE_DURATION, state: "ACTIVE" }
      : null,
    bigtableConfig: given.bigtableConfig?.table ? { ...given.bigtableConfig, state: "ACTIVE" } : null,
    state: "ACTIVE",
  };
  checkName("subscriptions", config.name);
  checkLabels(config.labels);
  checkTimes(config);
  checkDelivery(config);
  return config;
}

function checkTimes(config: SubscriptionConfig): void {
  const retention = config.messageRetentionDuration;
  checkRange("ack_deadline_seconds", config.ackDeadlineSeconds, 10, 600);
  checkSeconds("message_retention_duration", retention, 600, 31 * DAY);
  const ttl = config.expirationPolicy?.ttl;
  if (ttl) checkSeconds("expiration_policy.ttl", ttl, Math.max(DAY, toMillis(retention) / 1000), Infinity);
  if (config.retryPolicy) {
    const { minimumBackoff, maximumBackoff } = config.retryPolicy;
    checkSeconds("maximum_backoff", maximumBackoff, 0, 600);
    checkSeconds("minimum_backoff", minimumBackoff, 0, toMillis(maximumBackoff) / 1000);
  }
}

function checkDelivery(config: SubscriptionConfig): void {
  const { deadLetterPolicy: dead, bigqueryConfig: table, cloudStorageConfig: bucket } = config;
  const endpoint = config.pushConfig?.pushEndpoint;
  const ways = [endpoint, table, bucket, config.bigtableConfig].filter(Boolean).length;
  demand(ways <= 1, "Only one of push, BigQuery, Cloud Storage and Bigtable delivery can be set.");
  demand(ways === 0 || !config.enableExactlyOnceDelivery, "Exactly-once delivery needs a pull subscription.");
  demand(
    !endpoint || isLoopback(endpoint) || URL.parse(endpoint)?.protocol === "https:",
    "A push endpoint needs HTTPS.",
  );
  demand(!(table?.useTopicSchema && table.useTableSchema), "Set use_topic_schema or use_table_schema, not both.");
  const version = config.pushConfig?.attributes?.["x-goog-version"] ?? "v1";
  demand(["v1", "v1beta1", "v1beta2"].includes(version), "x-goog-version is v1, v1beta1 or v1beta2.");
  const token = config.pushConfig?.oidcToken;
  demand(!token || token.serviceAccountEmail?.includes("@"), "An oidc_token needs a service account's address.");
  if (dead) {
    checkName("topics", dead.deadLetterTopic);
    checkRange("max_delivery_attempts", dead.maxDeliveryAttempts, 5, 100);
  }
  if (bucket) {
    checkSeconds("max_duration", bucket.maxDuration, 60, 600);
    if (bucket.maxBytes) checkRange("max_bytes", Number(bucket.maxBytes), 1000, 10 * 2 ** 30);
    if (bucket.maxMessages) checkRange("max_messages", Number(bucket.maxMessages), 1000, Infinity);
    if (bucket.filenameDatetimeFormat) checkDatePattern(bucket.filenameDatetimeFormat);
    demand(!bucket.filenameSuffix?.endsWith("/"), "filename_suffix must not end in a slash.");
    demand(toMillis(bucket.maxDuration) <= config.ackDeadlineSeconds * 1000, "max_duration exceeds the ack deadline.");
  }
}

function checkDatePattern(pattern: string): void {
  const parts = pattern.replace("YYYY", "YY").match(/YY|MM|DD|hh|mm|ss|[^-_:/Z]/g) ?? [];
  demand(
    parts.sort().join() === "DD,MM,YY,hh,mm,ss",
    "filename_datetime_format needs YYYY or YY, MM, DD, hh, mm and ss once each, and besides only Z, -, _, : and /.",
  );
}

export function sizeOf({ data, attributes, orderingKey }: PubsubMessage): number {
  const texts = [orderingKey ?? "", ...Object.entries(attributes ?? {}).flat()];
  return texts.reduce((bytes, text) => bytes + Buffer.byteLength(text), data?.length ?? 0);
}

export function checkPublish(messages: PubsubMessage[]): void {
  checkRange("the number of messages", messages.length, 1, MAX_MESSAGES);
  const bytes = messages.reduce((sum, message) => sum + sizeOf(message), 0);
  checkRange("request_size", bytes, 0, MAX_REQUEST_BYTES);
  const key = messages[0]?.orderingKey ?? "";
  checkRange("the ordering key's size", Buffer.byteLength(key), 0, 1024);
  for (const message of messages) {
    const attributes = Object.entries(message.attributes ?? {});
    demand(message.data?.length || attributes.length, "A message must have data or at least one attribute.");
    demand((message.orderingKey ?? "") === key, "All messages of one publish request must have the same ordering key.");
    checkRange("the number of attributes", attributes.length, 0, 100);
    for (const [name, value] of attributes) {
      checkRange("an attribute key's size", Buffer.byteLength(name), 1, 256);
      checkRange("an attribute value's size", Buffer.byteLength(value), 0, 1024);
      // Google's own clients send their trace context under this prefix.
      const isReserved = /^goog/i.test(name) && !/^googclient_(traceparent|tracestate)$/.test(name);
      demand(!isReserved, `The attribute key "${name}" is reserved: keys must not begin with "goog".`);
    }
  }
}

export function checkAckIds(ackIds: string[]): void {
  demand(ackIds.length > 0, "No ack IDs were given.");
  const bytes = ackIds.reduce((sum, id) => sum + id.length + 3, 0);
  demand(bytes <= MAX_ACK_REQUEST_BYTES, `Request payload size exceeds the limit: ${MAX_ACK_REQUEST_BYTES} bytes.`);
}
