// A table after resolution: every default filled in, every name physical, every duration in seconds.
// Where the program gave an Output, the text is a mark that says so.
import type { AlertKey, AlertSeverity, Signal } from "./alerts/signals";
import type { Json } from "./fields";
import type { BigQueryTable } from "./names";
import { subscriptionPath } from "./paths";
import type { Labels, SubscriptionSettings, TopicSettings } from "./settings";
import { deliveryOf } from "./topology";

/** For members written as a map: the member that each name stands for. */
export type MemberValues = Readonly<Record<string, string>>;

export interface ResolvedTable {
  readonly project: string;
  readonly namePrefix: string;
  readonly labels: Labels;
  readonly topics: readonly ResolvedTopic[];
  readonly queues: readonly ResolvedQueue[];
  readonly subscriptions: readonly ResolvedSubscription[];
  readonly channels: readonly ResolvedChannel[];
  readonly operators: readonly string[];
  readonly operatorValues?: MemberValues;
  /** Whether operators get Monitoring's and Logging's viewer roles. */
  readonly viewerRoles?: true;
  readonly quarantine?: Quarantine;
  readonly dashboard: boolean;
  /** It holds one component that stands outside any table. */
  readonly isStandalone?: true;
}

export type Rows = Pick<ResolvedTable, "topics" | "queues" | "subscriptions">;

/** What everything that holds messages has. */
export interface ManagedResource {
  readonly project: string;
  readonly name: string;
  readonly labels: Labels;
  readonly protect: boolean;
  readonly adopt: boolean;
  /** The provider's own arguments, merged over the rest. */
  readonly extra?: Json;
}

/** Where and how a topic stores messages. A dead-letter topic inherits it from its source. */
export type Storage = Pick<TopicSettings, "regions" | "enforceInTransit" | "kmsKey">;

export interface ResolvedTopic extends ManagedResource, Omit<TopicSettings, "schema"> {
  readonly row: string;
  readonly ordered: boolean;
  readonly publishers: readonly string[];
  readonly publisherValues?: MemberValues;
  readonly schema?: {
    readonly name: string;
    readonly type: string;
    readonly definition: string;
    readonly encoding: string;
    readonly adopt: boolean;
  };
}

/** What an alert tells the person on call about one subscription. */
export interface Source {
  readonly row: string;
  readonly name: string;
  readonly consumer?: string;
  readonly poisonHint?: string;
  readonly runbookUrl?: string;
}

/** A dead-letter topic, which `name` and `adopt` refer to, and its drain. */
export interface ResolvedQueue extends ManagedResource, Storage {
  readonly drain: string;
  readonly adoptDrain: boolean;
  readonly retention: number;
  /** Consumers, which dead-letter what they cannot handle. */
  readonly publishers: readonly string[];
  readonly publisherValues?: MemberValues;
  readonly subscribers: readonly string[];
  readonly subscriberValues?: MemberValues;
  readonly sources: readonly Source[];
  readonly alerts: readonly Alert[];
}

/** Its `filter` is the row's inside the replay clause, as Google receives it. */
export interface ResolvedSubscription
  extends ManagedResource, Source, Delivery, Omit<SubscriptionSettings, "deadLetter" | keyof Delivery> {
  readonly rowFilter?: string;
  readonly isolateReplays: boolean;
  /** As the row writes it. True also raises Google's policy to the backstop; absent leaves it to the client. */
  readonly strictOrder?: boolean;
  /** Its earlier physical names, oldest first. */
  readonly formerly?: readonly string[];
  /** It exports what lands on one of the table's dead-letter topics. */
  readonly copiesDeadLetters?: true;
  /** For a queue that is owned elsewhere, `topic` is a path and `drain` is empty. */
  readonly deadLetter?: { readonly topic: string; readonly drain: string; readonly maxAttempts: number };
  /** Undefined where the table's apply. */
  readonly operators?: readonly string[];
  readonly operatorValues?: MemberValues;
  readonly subscribers: readonly string[];
  readonly subscriberValues?: MemberValues;
  readonly alerts: readonly Alert[];
}

export interface Delivery extends Pick<SubscriptionSettings, "cloudStorage"> {
  readonly push?: SubscriptionSettings["push"] & { readonly secretFrom?: string };
  readonly bigquery?: Omit<NonNullable<SubscriptionSettings["bigquery"]>, "table"> & {
    readonly table: Required<BigQueryTable>;
  };
}

export interface Alert {
  readonly key: AlertKey;
  readonly severity: AlertSeverity;
  readonly channels: readonly string[];
  readonly for: number;
  readonly renotify?: number;
  /** The alert opens when any one of them holds. */
  readonly conditions: readonly { readonly signal: Signal; readonly above: number }[];
}

export interface ResolvedChannel {
  readonly name: string;
  readonly type: "email" | "slack" | "pagerduty" | "webhook" | "existing";
  readonly address?: string;
  readonly channel?: string;
  readonly secretFrom?: string;
  readonly id?: string;
  readonly minSeverity?: AlertSeverity;
}

export interface Quarantine {
  /** An existing bucket. Without one, the stack makes its own from the other fields. */
  readonly bucket?: string;
  readonly location: string;
  readonly retention?: number;
  readonly kmsKey?: string;
  readonly protect: boolean;
}

/** The diagnostics channel on which each component announces its resolution. */
export const RESOLUTIONS_CHANNEL = "reliable-pubsub:plans";

/** What surrounds a component that stands outside any table. */
export function emptyTable(project: string): ResolvedTable {
  const rows = { topics: [], queues: [], subscriptions: [] };
  return {
    ...rows,
    project,
    namePrefix: "",
    labels: {},
    channels: [],
    operators: [],
    dashboard: false,
    isStandalone: true,
  };
}

/** All the rows of a program, under the top level of its first table. */
export function mergeTables(tables: readonly ResolvedTable[]): ResolvedTable {
  return {
    ...(tables.find(({ isStandalone }) => !isStandalone) ?? emptyTable(tables[0]?.project ?? "")),
    topics: tables.flatMap(({ topics }) => topics),
    queues: tables.flatMap(({ queues }) => queues),
    subscriptions: tables.flatMap(({ subscriptions }) => subscriptions),
  };
}

/** Whether any member has a name of its own, instead of standing in a list. */
export function namesMembers(resolved: ResolvedTable): boolean {
  type Holder = Partial<Record<`${"operator" | "publisher" | "subscriber"}Values`, MemberValues>>;
  const holders: Holder[] = [resolved, ...resolved.topics, ...resolved.subscriptions, ...resolved.queues];
  return holders.some((each) => each.operatorValues ?? each.publisherValues ?? each.subscriberValues);
}

/** Whether the client keeps strict order when it is given this row's output, as it does unless told not to. */
export function isStrictlyOrdered(row: ResolvedSubscription): boolean {
  return row.ordered && row.strictOrder !== false && deliveryOf(row) !== "export";
}

/** The path of a row's oldest name. Its replays are addressed to that, and its events are deduplicated under it. */
export function identityOf({
  project,
  name,
  formerly,
}: Pick<ResolvedSubscription, "project" | "name" | "formerly">): string {
  return subscriptionPath(project, formerly?.[0] ?? name);
}
