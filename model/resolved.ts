// A table after resolution: every default filled in, every name physical, every duration in seconds.
// Where the program gave an Output, the text is a mark that says so.
import type { AlertKey, AlertSeverity, Signal } from "./alerts/signals";
import type { Json, Labels } from "./fields";
import type { NonEmpty } from "./group-by";
import type { BigQueryTable } from "./names";
import { subscriptionPath } from "./paths";
import type { SubscriptionSettings, TopicSettings } from "./settings";
import { deliveryOf } from "./topology";

/** Someone who is granted a role. */
export interface Member {
  /** Only makes the grant's URN. For a member that is written in a list, it is the same as `value`. */
  readonly name: string;
  /** As IAM spells it, such as `group:on-call@example.com`. */
  readonly value: string;
}

export interface ResolvedTable {
  readonly project: string;
  readonly namePrefix: string;
  readonly labels: Labels;
  readonly topics: readonly ResolvedTopic[];
  readonly queues: readonly ResolvedQueue[];
  readonly subscriptions: readonly ResolvedSubscription[];
  readonly channels: readonly ResolvedChannel[];
  readonly operators: readonly Member[];
  /** Whether operators get Monitoring's and Logging's viewer roles. */
  readonly viewerRoles?: true;
  readonly quarantine?: Quarantine;
  readonly dashboard: boolean;
  /** Set where this is no table, and holds one component that stands alone. */
  readonly isStandalone?: true;
}

/** What every topic and subscription of the stack has. */
export interface ManagedResource {
  readonly project: string;
  readonly name: string;
  readonly labels: Labels;
  readonly protect: boolean;
  readonly adopt: boolean;
  /** The provider's own arguments, merged over the rest. */
  readonly extra?: Json;
}

/** Where and how a topic stores messages. A dead-letter topic inherits it from its source's topic. */
export type Storage = Pick<TopicSettings, "regions" | "enforceInTransit" | "kmsKey">;

export interface ResolvedTopic extends ManagedResource, Omit<TopicSettings, "schema"> {
  /** Its name in the table, which lacks the prefix. */
  readonly row: string;
  readonly ordered: boolean;
  readonly publishers: readonly Member[];
  readonly schema?: ResolvedSchema;
}

export interface ResolvedSchema {
  readonly name: string;
  readonly type: string;
  readonly definition: string;
  readonly encoding: string;
  readonly adopt: boolean;
}

/** What an alert tells the person on call about one subscription. */
export interface Source {
  /** Its name in the table, which lacks the prefix. */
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
  /** The drain's. */
  readonly retention: number;
  /** The sources' consumers, which dead-letter what they cannot handle. */
  readonly publishers: readonly Member[];
  readonly subscribers: readonly Member[];
  readonly sources: readonly Source[];
  readonly alerts: readonly Alert[];
}

export interface ResolvedSubscription
  extends ManagedResource, Source, Delivery, Omit<SubscriptionSettings, "deadLetter" | keyof Delivery> {
  /** The filter as the row writes it. `filter` is as Google receives it, inside the replay clause. */
  readonly rowFilter?: string;
  readonly isolateReplays: boolean;
  /** As the row writes it. True also raises Google's policy to the backstop; absent leaves it to the client. */
  readonly strictOrder?: boolean;
  /** Its earlier physical names, oldest first. */
  readonly formerly?: readonly string[];
  /** Set for an export of one of the table's dead-letter topics. */
  readonly copiesDeadLetters?: true;
  /** For a queue that is owned elsewhere, `topic` is a path and `drain` is empty. */
  readonly deadLetter?: { readonly topic: string; readonly drain: string; readonly maxAttempts: number };
  /** Undefined where the table's operators apply. */
  readonly operators?: readonly Member[];
  readonly subscribers: readonly Member[];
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
  readonly conditions: NonEmpty<{ readonly signal: Signal; readonly above: number }>;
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

/** `T` with every key written out, if only as undefined, so that a resolver which forgets one does not compile. */
export type Complete<T> = { [K in keyof Required<T>]: T[K] };

export function alertSourceOf({ row, name, consumer, poisonHint, runbookUrl }: Source): Complete<Source> {
  return { row, name, consumer, poisonHint, runbookUrl };
}

/** What surrounds a component that stands outside any table. */
export function emptyTable(project: string): ResolvedTable {
  return {
    topics: [],
    queues: [],
    subscriptions: [],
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

/** Each subscription, with its queue if the table has that. */
export function rowsWithQueues(table: ResolvedTable): { row: ResolvedSubscription; queue?: ResolvedQueue }[] {
  const queues = new Map(table.queues.map((queue) => [queue.name, queue]));
  return table.subscriptions.map((row) => ({ row, queue: row.deadLetter && queues.get(row.deadLetter.topic) }));
}

/** Sorted by name, and without repeats. */
export function distinctMembers(members: readonly Member[]): Member[] {
  const unique = new Map(members.map((member) => [`${member.name} ${member.value}`, member]));
  return [...unique].sort(([a], [b]) => (a < b ? -1 : 1)).map(([, member]) => member);
}

/** Whether the client keeps strict order when it is given this row's output, as it does unless told not to. */
export function isStrictlyOrdered(row: ResolvedSubscription): boolean {
  return row.ordered && row.strictOrder !== false && deliveryOf(row) !== "export";
}

/** The path of a row's oldest name. Its replays are addressed to that, and its events are deduplicated under it. */
export function identityOf(row: Pick<ResolvedSubscription, "project" | "name" | "formerly">): string {
  return subscriptionPath(row.project, row.formerly?.[0] ?? row.name);
}

const MEMBER_KINDS = ["publisher", "subscriber", "operator"] as const;
type MemberKind = (typeof MEMBER_KINDS)[number];

/**
 * A resolved row or table as users get it, under the name `plan`: in a component, and from `check --json`. A list such
 * as `publishers` has the members' names, and `publisherValues` has the member that a name stands for, if they differ.
 */
export type Public<T> = { readonly [K in keyof T]: K extends `${MemberKind}s` ? Names<T[K]> : T[K] } & {
  readonly [Kind in MemberKind as `${Kind}s` extends keyof T ? `${Kind}Values` : never]?: Record<string, string>;
};
type Names<Members> = Members extends undefined ? undefined : readonly string[];

export function asPublic<T extends Partial<Record<`${MemberKind}s`, readonly Member[]>>>(resolved: T): Public<T> {
  const lists: Record<string, unknown> = {};
  for (const kind of MEMBER_KINDS) {
    const members = resolved[`${kind}s`];
    if (!members) continue;
    const named = members.filter(({ name, value }) => name !== value);
    lists[`${kind}s`] = members.map(({ name }) => name);
    if (named.length > 0) lists[`${kind}Values`] = Object.fromEntries(named.map(({ name, value }) => [name, value]));
  }
  return { ...resolved, ...lists } as Public<T>;
}
