// The table's keys, for programs that write it in TypeScript. A duration is text such as "90s", "10m" or "7d".
import type { Input } from "@pulumi/pulumi";
import type { AlertSeverity } from "../../model/alerts/signals";
import type { WarningCode } from "../../model/judge";
import type { DottedKeys, None } from "../../table/schema/coverage";
import type { SubscriptionRow } from "../../table/schema/subscription";
import type { TopicRow } from "../../table/schema/topic";

// A key that the compiler reports here is in the schema, and needs its argument below.
type _ArgumentsLack = [
  None<Exclude<DottedKeys<TopicRow>, DottedKeys<TopicRowArgs> | "omit">>,
  None<Exclude<DottedKeys<SubscriptionRow>, DottedKeys<SubscriptionRowArgs> | "omit" | "topic" | "operators">>,
];

/** A list, or a map from a name to a member, which may then be an Output. The name only makes the grant's URN. */
export type Members = string[] | Record<string, Input<string>>;

export interface RowArgs {
  /** Labels for its resources. */
  readonly labels?: Record<string, Input<string>>;
  /** Makes Pulumi refuse to delete or replace what holds messages. Default: true. */
  readonly protect?: boolean;
  /** Codes of the warnings that you accept here. */
  readonly allow?: WarningCode[];
}

export interface EscapeArgs {
  /** JavaScript that Google runs on each message, in order. A topic's runs again on a replay. */
  readonly transforms?: TransformArgs[];
  /** The provider's own arguments, for what has no key, such as `tags`. */
  readonly extra?: Record<string, unknown>;
}

export interface TransformArgs {
  /** The function to call. */
  readonly function: string;
  /** JavaScript that defines it. */
  readonly code?: string;
  /** Instead of `code`: a file, relative to Pulumi.yaml. */
  readonly file?: string;
  /** Keeps it, and does not run it. Default: false. */
  readonly disabled?: boolean;
}

export interface StorageArgs {
  /** Where messages may be stored, such as `["europe-west1"]`. Default: anywhere. */
  readonly regions?: string[];
  /** With `regions`: also refuses to publish or pull through any other region. Default: false. */
  readonly enforceInTransit?: boolean;
  /** A customer-managed key's full name. The service agent is granted its use. Default: Google's key. */
  readonly kmsKey?: Input<string>;
}

export interface TopicRowArgs extends RowArgs, StorageArgs, EscapeArgs {
  /** The default for its subscriptions. Default: true. */
  readonly ordered?: boolean;
  /** Members who may publish. A lone topic grants these at once; `grantPublish` waits for its subscriptions. */
  readonly publishers?: Members;
  /** Keeps messages on the topic, for seek: 10m to 31d. Default: none. */
  readonly retention?: string;
  /** A schema that Google checks messages against. */
  readonly schema?: SchemaArgs;
}

export interface SchemaArgs {
  /** Topics of one table that give the same name and definition share one schema. Default: `<topic>-schema`. */
  readonly name?: string;
  /** The schema's language. */
  readonly type: "avro" | "protobuf";
  /** The schema, as text. An edit is a new revision. */
  readonly definition?: string;
  /** Instead of `definition`: a file, relative to Pulumi.yaml. */
  readonly file?: string;
  /** How messages are encoded. Default: json. */
  readonly encoding?: "json" | "binary";
}

export interface SubscriptionRowArgs extends RowArgs, EscapeArgs {
  /** Delivers each ordering key in order. A change replaces the subscription. Default: the topic's, or true. */
  readonly ordered?: boolean;
  /** Takes only messages whose attributes match, in at most 172 bytes. A change replaces the subscription. */
  readonly filter?: string;
  /** Keeps a sibling's replays away. A change replaces the subscription. Default: true. */
  readonly isolateReplays?: boolean;
  /** Every earlier name, oldest first, for a move. The oldest gives its identity, replay token and queue. */
  readonly formerly?: string[];
  /**
   * The client holds a key's later events behind its dead letter unless this is false. True also raises Google's own
   * policy to a backstop of 100 attempts. Default: the client is strict, and Google's policy is `deadLetter.maxAttempts`.
   */
  readonly strictOrder?: boolean;
  /** Google's exactly-once delivery, for pull only. Default: false. */
  readonly exactlyOnce?: boolean;
  /** 10s to 600s. Default: 60s. */
  readonly ackDeadline?: string;
  /** How long an unacked message is kept: 10m to 31d. Default: 7d. */
  readonly retention?: string;
  /** Keeps acked messages too, for seek. Default: false. */
  readonly retainAcked?: boolean;
  /** Deletes the subscription after this long idle. Default: never. */
  readonly expiration?: string;
  /** Backoff between deliveries. `false` redelivers at once. */
  readonly retry?: RetryArgs | boolean;
  /** The dead-letter path. Default: on. */
  readonly deadLetter?: DeadLetterArgs | boolean;
  /** Members who may pull it, publish to its dead-letter topic, and read a binary Avro schema. */
  readonly subscribers?: Members;
  /** The service's name in logs. Appears in alerts, and as a label. */
  readonly consumer?: string;
  /** What a poison message usually means here. Appears in alerts. */
  readonly poisonHint?: string;
  /** A link that appears in alerts. */
  readonly runbookUrl?: Input<string>;
  /** Delivers by HTTPS. */
  readonly push?: PushArgs;
  /** Writes to a BigQuery table. */
  readonly bigquery?: BigQueryArgs;
  /** Writes to a bucket. */
  readonly cloudStorage?: CloudStorageArgs;
  /** Default: all but `expiredAcks`. */
  readonly alerts?: AlertsArgs | boolean;
}

export interface RetryArgs {
  /** The first wait: 0s to 600s. Default: 10s. */
  readonly minBackoff?: string;
  /** The longest wait: 0s to 600s. Default: 600s. */
  readonly maxBackoff?: string;
}

export interface DrainArgs {
  /** The drain's name. A change deletes the old drain. Default: the dead-letter topic's name with `-sub`. */
  readonly drain?: string;
  /** How long the drain keeps dead letters: 10m to 31d. Default: 31d. */
  readonly retention?: string;
  /** Members who consume the drain. */
  readonly subscribers?: Members;
}

export interface DeadLetterArgs extends DrainArgs {
  /** Deliveries before a message is dead-lettered: 5 to 100. Default: 5. */
  readonly maxAttempts?: number;
  /** The dead-letter topic's name, or the path of one owned elsewhere. Default: the subscription's, without a final `-sub` and with `-dlq`. */
  readonly topic?: string;
}

export interface PushArgs {
  /** The HTTPS URL. */
  readonly endpoint?: Input<string>;
  /** Instead of `endpoint`: the config key that holds the URL, read as a secret. */
  readonly secretFrom?: string;
  /** The email of the account whose OIDC token signs each request. */
  readonly serviceAccount?: Input<string>;
  /** The token's audience. Default: the URL. */
  readonly audience?: Input<string>;
  /** Sends the bare body, with the attributes as headers. Default: false. */
  readonly unwrap?: boolean;
}

export interface BigQueryArgs {
  /** `dataset.table` or `PROJECT.dataset.table`. The service agent is granted access. */
  readonly table: Input<string>;
  /** Takes the columns from the topic's schema. Default: false. */
  readonly useTopicSchema?: boolean;
  /** Takes the columns from the table's schema. Default: false. */
  readonly useTableSchema?: boolean;
  /** Also writes the message's ID, publish time and attributes. Default: false. */
  readonly writeMetadata?: boolean;
  /** Drops fields that the table lacks, instead of failing the message. Default: false. */
  readonly dropUnknownFields?: boolean;
  /** The account that writes, and gets the grants. Default: the service agent. */
  readonly serviceAccount?: Input<string>;
}

export interface CloudStorageArgs {
  /** An existing bucket. The service agent is granted access. */
  readonly bucket: Input<string>;
  /** The start of each object's name. */
  readonly prefix?: Input<string>;
  /** The end of each object's name. */
  readonly suffix?: Input<string>;
  /** How long a file stays open: 1m to 10m. Default: 5m, or the ack deadline if that is less. */
  readonly maxDuration?: string;
  /** The size at which a new file starts, such as "100MB". */
  readonly maxBytes?: string;
  /** The number of messages at which a new file starts: 1,000 or more. */
  readonly maxMessages?: number;
  /** `avro` also keeps the attributes. Default: text. */
  readonly format?: "text" | "avro";
  /** The date in each object's name, such as `YYYY/MM/DD/hh_mm_ssZ`. */
  readonly datePattern?: string;
  /** The account that writes, and gets the grants. Default: the service agent. */
  readonly serviceAccount?: Input<string>;
}

export interface DrainAlertsArgs {
  /** Names of the channels to notify. Default: all. */
  readonly channels?: string[];
  /** The drain holds more than `above` messages. Default: 0. */
  readonly deadLetters?: (AlertArgs & { readonly above?: number }) | boolean;
  /** A dead letter will be deleted within `before`. Default: 3d. */
  readonly deadLetterExpiry?: (AlertArgs & { readonly before?: string }) | boolean;
}

export interface AlertsArgs extends DrainAlertsArgs {
  /** An unacked message is older than `olderThan`. Default: 5m. */
  readonly oldestUnacked?: (AlertArgs & { readonly olderThan?: string }) | boolean;
  /** An unacked message will be deleted within `before`. Default: 3d. */
  readonly backlogExpiry?: (AlertArgs & { readonly before?: string }) | boolean;
  /** Google tried to dead-letter a message and could not. */
  readonly forwardingFailures?: AlertArgs | boolean;
  /** More than `perMinute` ack deadlines run out. Default: off, and 10 once on. */
  readonly expiredAcks?: (AlertArgs & { readonly perMinute?: number }) | boolean;
}

export interface AlertArgs {
  /** How long the condition must hold, in whole minutes. Default: 1m. */
  readonly for?: string;
  /** Names of the channels to notify. Default: the row's. */
  readonly channels?: string[];
  /** Default: warning for `oldestUnacked` and `expiredAcks`, critical for the rest. */
  readonly severity?: AlertSeverity;
  /** Notifies again while the incident is open: 30m to 1d. Default: never. */
  readonly renotify?: string;
}
