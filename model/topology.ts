// Pub/Sub and what surrounds it, as Google would hold them. A table, a program and a plan are each read into this.
import type { Json } from "./fields";
import { groupBy, type NonEmpty } from "./group-by";
import type { Value } from "./risks";
import type { BucketSettings, SubscriptionSettings, TopicSettings } from "./settings";
import { unknownFrom } from "./unknown";

export const DELETED_TOPIC = "_deleted-topic_";
export const DELETED_SCHEMA = "_deleted-schema_";

export interface Topology {
  readonly topics: readonly WithDeclaration<Topic>[];
  readonly subscriptions: readonly WithDeclaration<Subscription>[];
  readonly schemas: readonly WithDeclaration<Schema>[];
  readonly grants: readonly DeclaredGrant[];
  /** Bindings and policies that list no member. They grant nothing, and take away what other resources grant. */
  readonly emptyGrants?: readonly DeclaredGrant[];
  readonly alertPolicies: readonly WithDeclaration<AlertPolicy>[];
  readonly channels: readonly Channel[];
  readonly buckets: readonly WithDeclaration<Bucket>[];
  /** The declared resources of any other type. */
  readonly others: readonly Declared[];
  /** The top-level keys of the tables that the topology comes from. */
  readonly table?: Flat;
}

/** A resource of a table, a program or a plan. One that is read from a live project has no declaration. */
export type WithDeclaration<T> = T & { readonly declaration: Declaration };

/** Settings by dotted key. A section's own key is true while it is on. */
export type Flat = Readonly<Record<string, Value>>;

/** How the tool that deploys a resource knows it. A new address is a new resource, unless an alias leads to the old one. */
export interface Declaration {
  readonly address: string;
  /** What the author calls it. */
  readonly name: string;
  readonly aliases: readonly string[];
  readonly protect: boolean;
  /** The tool leaves the real resource in place when this one is deleted. */
  readonly isRetained?: boolean;
  /** In a plan: what the tool will do to the resource. */
  readonly step?: "keep" | "update" | "create" | "replace";
  /** In a plan: the tool that made it. */
  readonly tool?: Tool;
  readonly position?: Position;
  /** In a Terraform plan, which has no positions: where to look for its block. */
  readonly block?: SourceBlock;
}

export type Tool = "pulumi" | "terraform";

export interface SourceBlock {
  /** Relative to the root module. */
  readonly folder: string;
  /** The words that open it, such as `resource`, its type and its name. */
  readonly words: readonly string[];
}

export interface Position {
  readonly file: string;
  readonly line: number;
  readonly column: number;
}

/** A resource as a program or a plan gives it: Pulumi's type, and the provider's arguments in Pulumi's spelling. */
export interface Declared extends Declaration {
  readonly type: string;
  readonly inputs: Json;
}

export type Role = "topic" | "subscription" | "dead-letter topic" | "drain" | "quarantine bucket";

/** What the table says of a resource that its components declare. */
export interface Row {
  readonly role: Role;
  /** The rows that ask for it, such as `subscriptions.jobs-sub`. */
  readonly keys: Readonly<NonEmpty<string>>;
  readonly isAdopting: boolean;
  /** The values of the keys in keys.ts. */
  readonly settings: Flat;
}

export interface Resource {
  readonly path: string;
  readonly name: string;
  readonly fields: Json;
  /** The mark of each setting that is not known, by its dotted key. */
  readonly unknown: Readonly<Record<string, string>>;
  /** The fields in use that no setting stands for, as Google nests them. */
  readonly extra: Json;
  readonly declaration?: Declaration;
  readonly row?: Row;
}

export interface Topic extends Resource, TopicSettings {}

export interface Subscription extends Resource, SubscriptionSettings {
  readonly detached: boolean;
  /** Why Google cannot write to the table or bucket, such as `PERMISSION_DENIED`. */
  readonly exportFault?: string;
}

export interface Bucket extends Resource, BucketSettings {}

export interface Schema {
  readonly path: string;
  readonly type: string;
  readonly definition: string;
  readonly declaration?: Declaration;
}

export interface Grant {
  /** The path of a topic, subscription, project, key, table or bucket. */
  readonly resource: string;
  readonly role: string;
  readonly member: string;
  readonly condition?: object;
  readonly declaration?: Declaration;
  /** Set if its declaration sets all the members of a role, or the whole policy. */
  readonly form?: "Binding" | "Policy";
}

export type DeclaredGrant = WithDeclaration<Grant>;

/** Google's JSON, as far as it is read. */
export interface AlertPolicy {
  readonly name?: string;
  readonly displayName?: string;
  readonly enabled?: boolean;
  readonly validity?: { readonly code?: number };
  readonly combiner?: string;
  readonly notificationChannels?: readonly string[];
  readonly conditions?: readonly {
    readonly conditionThreshold?: {
      readonly filter?: string;
      readonly comparison?: string;
      readonly thresholdValue?: number;
      readonly duration?: string;
      readonly aggregations?: readonly { readonly alignmentPeriod?: string; readonly perSeriesAligner?: string }[];
    };
    readonly conditionPrometheusQueryLanguage?: { readonly query: string };
    readonly conditionMonitoringQueryLanguage?: { readonly query: string };
  }[];
  /** For a policy of a table's row: its key under `alerts`. */
  readonly key?: string;
}

/** Google's JSON, as far as it is read. */
export interface Channel {
  readonly name: string;
  readonly type?: string;
  readonly enabled?: boolean;
  readonly declaration?: Declaration;
}

/** The keys of the ways to deliver other than pull. */
export const DELIVERY_KEYS = ["push", "bigquery", "cloudStorage"] as const;
type Deliveries = Partial<Record<(typeof DELIVERY_KEYS)[number], object>>;

export function deliveryOf({ bigquery, cloudStorage, push }: Deliveries): "pull" | "push" | "export" {
  if (bigquery || cloudStorage) return "export";
  return push ? "push" : "pull";
}

/** How many seconds back a seek reaches. `topicRetention` is that of the subscription's topic. */
export function rewindWindow(
  { retainAcked, retention }: Pick<SubscriptionSettings, "retainAcked" | "retention">,
  topicRetention = 0,
): number {
  return Math.max(topicRetention, retainAcked ? retention : 0);
}

/** False once its topic is deleted or has detached it. */
export function isAttached({ topic, detached }: Subscription): boolean {
  return !detached && topic !== DELETED_TOPIC;
}

/** The dead-letter topic that takes messages off a subscription. Its own topic does not count, since that is a loop. */
export function queueOf({ deadLetter, topic, detached }: Subscription): string | undefined {
  return detached || deadLetter?.topic === topic ? undefined : deadLetter?.topic;
}

/** Subscriptions by the path of the dead-letter topic that they forward to. One that has none is left out. */
export function byQueue<T extends Subscription>(subscriptions: readonly T[]): Map<string, NonEmpty<T>> {
  return groupBy(subscriptions.filter(queueOf), (each) => queueOf(each) ?? "");
}

export function byPath<T extends { readonly path: string }>(resources: readonly T[]): Map<string, T> {
  return new Map(resources.map((each) => [each.path, each]));
}

/** The member that Pub/Sub acts as for a project's subscriptions. */
export function serviceAgent(projectNumber: string): string {
  return `serviceAccount:service-${projectNumber}@gcp-sa-pubsub.iam.gserviceaccount.com`;
}

export function storageAgent(projectNumber: string): string {
  return `serviceAccount:service-${projectNumber}@gs-project-accounts.iam.gserviceaccount.com`;
}

/** Stands for a project's number where nothing can be asked. */
export function numberOf(project: string): string {
  return unknownFrom(`the number of ${project}`);
}

export function isServiceAgent(member: string): boolean {
  return member.endsWith("@gcp-sa-pubsub.iam.gserviceaccount.com");
}

/**
 * Seconds from a poison message's first delivery to the drain. Google does not say how fast backoff grows, so only
 * bounds can be given: every attempt fails at once and waits the least, or times out and waits the most.
 */
export function timeToDeadLetter({
  retry,
  deadLetter,
  ackDeadline,
}: Pick<SubscriptionSettings, "retry" | "deadLetter" | "ackDeadline">): { least: number; most: number } | undefined {
  if (!deadLetter) return undefined;
  const waits = deadLetter.maxAttempts - 1;
  return {
    least: waits * (retry?.minBackoff ?? 0),
    most: waits * (retry?.maxBackoff ?? 0) + deadLetter.maxAttempts * ackDeadline,
  };
}
