// The table's top level, for programs that write it in TypeScript.
import type { Input } from "@pulumi/pulumi";
import type { ResolvedChannel } from "../../model/resolved";
import type { Table } from "../../table/schema";
import type { None } from "../../table/schema/coverage";
import type { Members, RowArgs, SubscriptionRowArgs, TopicRowArgs } from "./rows";

// A key that the compiler reports here is in the schema, and needs its argument below.
type _ArgumentsLack = None<Exclude<keyof Table, keyof TableArgs | "fileDefaults">>;

/** What a lone component takes in place of the table's top level. A subscription inherits its topic's. */
export interface StandaloneArgs {
  /** The project's ID. Default: the config key `gcp:project`, or else the explicit provider's. */
  readonly project?: string;
  /** Notification channels' IDs, under names of your choice. Default: none, with a warning. */
  readonly channels?: Record<string, Input<string>>;
  /** The bucket that `dlq quarantine` writes to. Default: none. */
  readonly quarantineBucket?: Input<string>;
  /** Pub/Sub's service agent, as `serviceAccount:EMAIL`. Default: looked up, and not inherited. */
  readonly serviceAgent?: Input<string>;
  /** Imports the existing resource of this name unchanged, and a topic's `schema`. Remove it after the `up`. Default: false. */
  readonly adopt?: boolean;
}

export interface MessagingArgs {
  /** The project's ID. Default: the config key `gcp:project`, or else the explicit provider's. */
  readonly project?: string;
  /** The table. */
  readonly table: TableArgs;
  /** Merged over the table: maps key by key, and everything else replaced. */
  readonly overrides?: TableArgs;
}

export interface TableRowArgs extends SubscriptionRowArgs {
  /** Members on call for this row. Default: the table's. */
  readonly operators?: Members;
}

export interface TableArgs extends Omit<RowArgs, "allow"> {
  /** Topics by name. `omit` leaves one out, and so deletes it. */
  readonly topics?: Record<string, TopicRowArgs & { readonly omit?: boolean }>;
  /** Subscriptions by name. `topic` is a name in `topics`, or the path of one owned elsewhere. */
  readonly subscriptions?: Record<string, TableRowArgs & { readonly topic?: Input<string>; readonly omit?: boolean }>;
  /** Subscription keys for every row. */
  readonly defaults?: TableRowArgs;
  /** Goes before every name that the stack owns. A change deletes them all. */
  readonly namePrefix?: string;
  /** Where alerts go, by name. */
  readonly channels?: Record<string, ChannelArgs | false>;
  /** Members on call: they may pull drains, publish replays, and create and read quarantine records. */
  readonly operators?: Members;
  /** Grants every operator `monitoring.viewer` and `logging.viewer` on the project. Default: false. */
  readonly viewerRoles?: boolean;
  /** The bucket that keeps a record of each message taken off a drain. Default: on. */
  readonly quarantine?: QuarantineArgs | boolean;
  /** One Monitoring dashboard. Default: true. */
  readonly dashboard?: boolean;
  /** Physical names that exist already, and are imported unchanged by the next `up`. */
  readonly adopt?: { readonly topics?: string[]; readonly subscriptions?: string[]; readonly schemas?: string[] };
}

export interface ChannelArgs extends Pick<ResolvedChannel, "type" | "secretFrom" | "minSeverity"> {
  /** For `email`. */
  readonly address?: Input<string>;
  /** For `slack`, such as `#payments`. */
  readonly channel?: Input<string>;
  /** For `existing`: the channel's full name, or its ID. */
  readonly id?: Input<string>;
}

export interface QuarantineArgs {
  /** Required once a queue's source topic sets `regions`. A change replaces the bucket. Default: US. */
  readonly location?: string;
  /** How long records cannot be deleted. Default: 365d. */
  readonly retention?: string | false;
  /** A customer-managed key's full name. */
  readonly kmsKey?: Input<string>;
  /** Uses this existing bucket instead of making one. */
  readonly bucket?: Input<string>;
}
