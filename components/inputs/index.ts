// The bridge from a constructor's arguments to table/, which checks them and fills in the defaults.
import { channel } from "node:diagnostics_channel";
import type * as pubsub from "@pulumi/gcp/pubsub";
import * as pulumi from "@pulumi/pulumi";
import { RESOLUTIONS_CHANNEL, type ManagedResource, type ResolvedTable, type Rows } from "../../model/resolved";
import { missingSecrets, pointsAtSandbox, SANDBOX_KEY } from "../../table/files/config";
import { formatProblem } from "../../table/problems";
import {
  standaloneQueue,
  standaloneSubscription,
  standaloneTopic,
  type Surroundings,
} from "../../table/resolve/standalone";
import { deployable, resolveTable, type Resolution } from "../../table/resolve/table";
import type {
  DeadLetterQueueArgs,
  MessagingArgs,
  OrderedTopicArgs,
  ReliableSubscriptionArgs,
  StandaloneArgs,
} from "../args/components";
import type { OrderedTopic } from "../ordered-topic";
import { ServiceAgent } from "../resources/service-agent";
import { asRunError, configValue, projectFolder } from "./config";
import { Outputs, requirePlain } from "./outputs";
import { defaultProject } from "./project";

/** What the rows of one table have in common. */
export interface Shared {
  readonly agent: ServiceAgent;
  readonly outputs: Outputs;
  /** Notification channels' IDs, by name. */
  readonly channels: Readonly<Record<string, pulumi.Input<string>>>;
  readonly quarantineBucket?: pulumi.Input<string>;
  /** Those declared so far, by name, since topics may share one. */
  readonly schemas: Map<string, pubsub.Schema>;
}

export interface Planned<K extends keyof Rows> {
  readonly resolved: Rows[K][number];
  /** Whether its parent planned it, as a row of a table or as a subscription's own queue. */
  readonly isRow: boolean;
  readonly sharedWith: (owner: pulumi.Resource) => Shared;
}

type Options = pulumi.ComponentResourceOptions | undefined;
type Resolve = (name: string, row: object, around: Surroundings) => Resolution;

const handedDown = new WeakMap<pulumi.Resource, { rows: Map<string, ManagedResource>; shared: Shared }>();

/** A child of `parent` that has the name of one of these rows is that row. */
export function handDown(parent: pulumi.Resource, rows: Partial<Rows>, shared: Shared): void {
  const kinds = ["topics", "queues", "subscriptions"] as const;
  const entries = kinds.flatMap((kind) => (rows[kind] ?? []).map((row) => [`${kind} ${row.name}`, row] as const));
  handedDown.set(parent, { rows: new Map<string, ManagedResource>(entries), shared });
}

export function planTable(args: MessagingArgs, opts: Options): { resolved: ResolvedTable; outputs: Outputs } {
  requirePlain({ project: args.project, table: args.table, overrides: args.overrides });
  const project = args.project ?? defaultProject(opts);
  const outputs = new Outputs(project ?? "");
  const resolved = accept(() => {
    const [table, overrides] = [outputs.hide(args.table), outputs.hide(args.overrides)];
    const { resolved, problems } = resolveTable({ ...surroundings(), project, table, overrides });
    const isSet = (key: string): boolean => configValue(key) !== undefined;
    return { resolved, problems: [...problems, ...missingSecrets(resolved, isSet)] };
  });
  return { resolved, outputs };
}

export function planTopic(name: string, args: OrderedTopicArgs, opts: Options): Planned<"topics"> {
  return asRow("topics", name, opts) ?? standalone("topics", name, args, opts, standaloneTopic);
}

export function planQueue(name: string, args: DeadLetterQueueArgs, opts: Options): Planned<"queues"> {
  return asRow("queues", name, opts) ?? standalone("queues", name, args, opts, standaloneQueue);
}

export function planSubscription(
  name: string,
  { deadLetterQueue, topic, ...args }: ReliableSubscriptionArgs,
  opts: Options,
  source?: OrderedTopic,
): Planned<"subscriptions"> {
  if (deadLetterQueue && !deadLetterQueue.plan)
    throw new pulumi.RunError(
      `${name}.deadLetterQueue: pass a DeadLetterQueue, or write another topic's path in deadLetter.topic`,
    );
  const keys = { ...args, project: args.project ?? source?.plan.project, topic: source ? undefined : topic };
  const resolve: Resolve = (...given) => standaloneSubscription(...given, source?.plan, deadLetterQueue?.plan);
  return asRow("subscriptions", name, opts) ?? standalone("subscriptions", name, keys, opts, resolve, source?.shared);
}

function asRow<K extends keyof Rows>(kind: K, name: string, opts: Options): Planned<K> | undefined {
  const { rows, shared } = (opts?.parent && handedDown.get(opts.parent)) ?? {};
  const resolved = rows?.get(`${kind} ${name}`) as Rows[K][number] | undefined;
  return resolved && { resolved, isRow: true, sharedWith: () => shared! };
}

function standalone<K extends keyof Rows>(
  kind: K,
  name: string,
  args: StandaloneArgs,
  opts: Options,
  resolve: Resolve,
  inherited?: Shared,
): Planned<K> {
  const { project: _, adopt = false, serviceAgent, ...rest } = args;
  const { channels = inherited?.channels ?? {}, quarantineBucket = inherited?.quarantineBucket, ...row } = rest;
  requirePlain({ project: args.project, adopt, channels });
  const project = args.project ?? defaultProject(opts);
  const outputs = new Outputs(project ?? "", inherited?.outputs);
  const around = { ...surroundings(), project, adopt, channels: Object.keys(channels) };
  const resolved = accept(() => resolve(name, outputs.hide(row, [name]), around));
  const sharedWith = (owner: pulumi.Resource): Shared => {
    const agent = ServiceAgent.forOne(owner, name, resolved.project, outputs, serviceAgent);
    const shared = { agent, outputs, channels, quarantineBucket, schemas: new Map() };
    if (kind === "subscriptions") handDown(owner, { queues: resolved.queues }, shared);
    return shared;
  };
  return { resolved: resolved[kind][0]!, isRow: false, sharedWith };
}

/** `check`, `diff` and `rehearse` listen to the channel while they run the program. */
function accept(resolve: () => Resolution): ResolvedTable {
  return asRunError(() => {
    const resolution = resolve();
    channel(RESOLUTIONS_CHANNEL).publish(resolution);
    const resolved = deployable(resolution);
    const warnings = resolution.problems.filter(({ severity }) => severity === "warning");
    if (warnings.length > 0) void pulumi.log.warn(warnings.map(formatProblem).join("\n"));
    return resolved;
  });
}

function surroundings(): Pick<Surroundings, "readFile" | "isSandbox"> {
  return { readFile: (file) => projectFolder().read(file), isSandbox: pointsAtSandbox(configValue(SANDBOX_KEY)) };
}
