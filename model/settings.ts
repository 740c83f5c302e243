// Each of Google's settings: its field, default and range, whether a change replaces the resource, and what a change risks.
// The table's schema, the components, the readers, the rules, `diff` and `import` all work from these lines.
import { DAY, MINUTE } from "../text/duration";
import {
  AVRO_OR_TEXT,
  COUNT,
  DURATION,
  EXPIRATION,
  FUNCTIONS,
  present,
  SECONDS,
  SORTED,
  TABLE_ID,
  UPPER_CASE,
  type Json,
  type Labels,
  type Range,
  type Setting,
  type Settings,
  type Transform,
} from "./fields";
import { arrives, gains, gone, isSet, lower, tightens, wasSet, widens, type Risk } from "./risks";

/** Durations are in seconds, and a setting that is off is absent or false. */
export interface SubscriptionSettings {
  /** The topic's full path. */
  readonly topic: string;
  readonly ordered: boolean;
  readonly filter?: string;
  readonly exactlyOnce: boolean;
  readonly ackDeadline: number;
  readonly retention: number;
  readonly retainAcked: boolean;
  readonly expiration?: number;
  readonly retry?: { readonly minBackoff: number; readonly maxBackoff: number };
  readonly deadLetter?: { readonly topic: string; readonly maxAttempts: number };
  readonly push?: {
    readonly endpoint?: string;
    readonly serviceAccount?: string;
    readonly audience?: string;
    readonly unwrap: boolean;
  };
  readonly bigquery?: {
    readonly table: string;
    readonly useTopicSchema: boolean;
    readonly useTableSchema: boolean;
    readonly writeMetadata: boolean;
    readonly dropUnknownFields: boolean;
    readonly serviceAccount?: string;
  };
  readonly cloudStorage?: {
    readonly bucket: string;
    readonly prefix?: string;
    readonly suffix?: string;
    readonly maxDuration: number;
    readonly maxBytes?: number;
    readonly maxMessages?: number;
    /** `text` or `avro`. */
    readonly format: string;
    readonly datePattern?: string;
    readonly serviceAccount?: string;
  };
  readonly transforms?: readonly Transform[];
  readonly labels: Labels;
}

export interface TopicSettings {
  readonly kmsKey?: string;
  readonly regions: readonly string[];
  readonly enforceInTransit?: boolean;
  readonly transforms?: readonly Transform[];
  readonly retention?: number;
  readonly schema?: { readonly path: string; readonly encoding: string };
  readonly labels: Labels;
}

export interface BucketSettings {
  readonly location: string;
  readonly retention?: number;
  readonly kmsKey?: string;
}

const RETENTION: Range = { min: 10 * MINUTE, max: 31 * DAY };
const BACKOFF: Range = { min: 0, max: 600 };

/** With at most seconds between them, a short outage uses up a message's attempts. */
const hurriesRetries: Risk = (before, after) => lower(before, after) && Number(after) < MINUTE;

/** New code can drop or change messages. */
const TRANSFORMS: Setting = { field: "messageTransforms", as: FUNCTIONS, weakens: gains };

export const SUBSCRIPTION: Settings<SubscriptionSettings> = {
  topic: { field: "topic", replaces: true },
  ordered: { field: "enableMessageOrdering", unset: false, replaces: true },
  filter: { field: "filter", replaces: true },
  exactlyOnce: { field: "enableExactlyOnceDelivery", unset: false, weakens: gone },
  ackDeadline: {
    field: "ackDeadlineSeconds",
    as: SECONDS,
    unset: ({ enableExactlyOnceDelivery }: Json) => (enableExactlyOnceDelivery ? 60 : 10),
    range: { min: 10, max: 600 },
  },
  retention: { field: "messageRetentionDuration", as: DURATION, unset: 7 * DAY, range: RETENTION, loses: lower },
  retainAcked: { field: "retainAckedMessages", unset: false, weakens: gone },
  expiration: {
    field: "expirationPolicy",
    as: EXPIRATION,
    unset: 31 * DAY,
    range: { min: DAY, max: Infinity },
    weakens: tightens,
  },
  retry: {
    field: "retryPolicy",
    weakens: gone,
    keys: {
      minBackoff: { field: "minimumBackoff", as: DURATION, unset: 10, range: BACKOFF },
      maxBackoff: { field: "maximumBackoff", as: DURATION, unset: 600, range: BACKOFF, weakens: hurriesRetries },
    },
  },
  deadLetter: {
    field: "deadLetterPolicy",
    weakens: gone,
    keys: {
      topic: { field: "deadLetterTopic" },
      maxAttempts: { field: "maxDeliveryAttempts", unset: 5, range: { min: 5, max: 100 }, weakens: lower },
    },
  },
  // A push or an export takes messages away from whoever pulls them now, or sends them somewhere new.
  push: {
    field: "pushConfig",
    weakens: gone,
    keys: {
      endpoint: { field: "pushEndpoint", isSensitive: true, weakens: isSet },
      serviceAccount: { field: "oidcToken.serviceAccountEmail", weakens: gone },
      audience: { field: "oidcToken.audience", isSensitive: true },
      unwrap: { field: "noWrapper", as: present({ writeMetadata: true }), unset: false },
    },
  },
  bigquery: {
    field: "bigqueryConfig",
    weakens: gone,
    keys: {
      table: { field: "table", as: TABLE_ID, weakens: isSet },
      useTopicSchema: { field: "useTopicSchema", unset: false },
      useTableSchema: { field: "useTableSchema", unset: false },
      writeMetadata: { field: "writeMetadata", unset: false, weakens: gone },
      dropUnknownFields: { field: "dropUnknownFields", unset: false, weakens: arrives },
      serviceAccount: { field: "serviceAccountEmail" },
    },
  },
  cloudStorage: {
    field: "cloudStorageConfig",
    weakens: gone,
    keys: {
      bucket: { field: "bucket", weakens: isSet },
      prefix: { field: "filenamePrefix" },
      suffix: { field: "filenameSuffix" },
      maxDuration: { field: "maxDuration", as: DURATION, unset: 300, range: { min: MINUTE, max: 10 * MINUTE } },
      maxBytes: { field: "maxBytes", as: COUNT, range: { min: 1000, max: 10 * 1024 ** 3 } },
      maxMessages: { field: "maxMessages", as: COUNT, range: { min: 1000, max: Infinity } },
      // Text files have no attributes.
      format: { field: "avroConfig", as: AVRO_OR_TEXT, unset: "text", weakens: (_, after) => after === "text" },
      datePattern: { field: "filenameDatetimeFormat" },
      serviceAccount: { field: "serviceAccountEmail" },
    },
  },
  transforms: TRANSFORMS,
  labels: { field: "labels", unset: {} },
};

export const TOPIC: Settings<TopicSettings> = {
  // The messages that the old key encrypted are lost if it is then disabled.
  kmsKey: { field: "kmsKeyName", weakens: wasSet },
  regions: { field: "messageStoragePolicy.allowedPersistenceRegions", as: SORTED, unset: [], weakens: widens },
  enforceInTransit: { field: "messageStoragePolicy.enforceInTransit", weakens: gone },
  transforms: TRANSFORMS,
  retention: { field: "messageRetentionDuration", as: DURATION, range: RETENTION, loses: lower },
  schema: {
    field: "schemaSettings",
    // A new schema refuses the messages that do not fit it, waiting dead letters too.
    weakens: () => true,
    keys: { path: { field: "schema" }, encoding: { field: "encoding", as: UPPER_CASE } },
  },
  labels: { field: "labels", unset: {} },
};

/** The fields without a line above whose change is known to replace a topic or subscription. */
export const REPLACING_EXTRAS = /^tags(\.|$)/;

/** In the provider's spelling, since only programs and plans are read for buckets. */
export const BUCKET: Settings<BucketSettings> = {
  location: { field: "location", replaces: true },
  retention: {
    field: "retentionPolicy.retentionPeriod",
    as: COUNT,
    range: { min: 1, max: 36500 * DAY },
    weakens: lower,
  },
  kmsKey: { field: "encryption.defaultKmsKeyName", weakens: wasSet },
};
