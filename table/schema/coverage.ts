// Types only. They do not compile while the schema, the settings and the keys that `diff` knows disagree, and the
// compiler's message names the key.
import type { AlertKey } from "../../model/alerts/signals";
import type { ALERT_KEYS, QUEUE_KEYS, SUBSCRIPTION_KEYS, TOP_LEVEL_KEYS, TOPIC_KEYS } from "../../model/keys";
import type { BucketSettings, SubscriptionSettings, TopicSettings } from "../../model/settings";
import type { Table } from ".";
import type { AlertRows } from "./alerts";
import type { SubscriptionRow } from "./subscription";
import type { TopicRow } from "./topic";

/** The keys of `T`, and as `section.key`, those of its sections. A list, or a map by name, is one key. */
export type DottedKeys<T> = { [K in keyof T & string]: K | `${K}.${InnerKeys<Extract<T[K], object>>}` }[keyof T &
  string];
type InnerKeys<Section> = Section extends readonly unknown[]
  ? never
  : string extends keyof Section
    ? never
    : keyof Section & string;

/** Compiles only if there is no `Missing`. */
export type None<Missing extends never> = Missing;

type WrittenInRow = Exclude<DottedKeys<SubscriptionRow>, `alerts.${string}`>;
type WrittenInAlert = { [K in AlertKey]: keyof NonNullable<AlertRows[K]> }[AlertKey];
type WrittenAtTop = Exclude<DottedKeys<Table>, `${"defaults" | "fileDefaults" | "adopt"}.${string}`>;
type QuarantineSettings = DottedKeys<{ quarantine: BucketSettings }>;

/** A key that is reported here needs a line in model/settings.ts if Google has a field for it, or else in model/keys.ts. */
export type KeysThatDiffLacks = [
  None<
    Exclude<WrittenInRow, DottedKeys<SubscriptionSettings> | keyof typeof SUBSCRIPTION_KEYS | keyof typeof QUEUE_KEYS>
  >,
  None<Exclude<DottedKeys<TopicRow>, DottedKeys<TopicSettings> | keyof typeof TOPIC_KEYS>>,
  None<Exclude<WrittenInAlert, keyof typeof ALERT_KEYS>>,
  None<Exclude<WrittenAtTop, QuarantineSettings | keyof typeof TOP_LEVEL_KEYS>>,
];

/** A key that is reported here needs a line in table/schema/. */
export type KeysThatTheSchemaLacks = [
  None<Exclude<DottedKeys<SubscriptionSettings> | keyof typeof SUBSCRIPTION_KEYS, WrittenInRow>>,
  None<
    Exclude<DottedKeys<TopicSettings> | keyof typeof TOPIC_KEYS, DottedKeys<TopicRow> | "schema.path" | "schema.adopt">
  >,
];
