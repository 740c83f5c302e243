// One topic, queue or subscription outside a table, with the defaults and checks that it would have inside one.
import { topicIn } from "../../model/names";
import { shortName, topicPath } from "../../model/paths";
import {
  emptyTable,
  type ResolvedQueue,
  type ResolvedSubscription,
  type ResolvedTable,
  type ResolvedTopic,
} from "../../model/resolved";
import { isUnknown } from "../../model/unknown";
import { show } from "../../text/printable";
import { DEFAULTS } from "../defaults";
import { parseLayer } from "../layers";
import { Report } from "../problems";
import { keys } from "../schema/building-blocks";
import { deadLetterKeys, subscriptionKeys, type SubscriptionRow } from "../schema/subscription";
import { topicKeys } from "../schema/topic";
import { checkAdoptedRow } from "./conflicts";
import { resolveQueue } from "./queue";
import { applyRules, type Resolution } from "./resolution";
import { checkedProject, type Scope } from "./scope";
import { resolveSubscription, type SourceTopic } from "./subscription";
import { resolveTopic } from "./topic";

/** A lone component's arguments. All but `name` and `keys` stand in for a table's top level. */
export interface StandaloneInput extends Pick<Scope, "readFile" | "isSandbox"> {
  readonly name: string;
  readonly keys: unknown;
  readonly project: string | undefined;
  readonly channels: readonly string[];
  readonly adopt: boolean;
}

/** The resolution of a table with one row. `parts` is that row, for its component to be built from. */
export interface StandaloneResolution<Parts> extends Resolution {
  readonly parts: Parts;
}

const { omit: _omitTopic, ...loneTopicKeys } = topicKeys;
const { omit: _omitSubscription, operators: _operators, ...loneSubscriptionKeys } = subscriptionKeys;

const loneQueueKeys = {
  drain: deadLetterKeys.drain,
  retention: deadLetterKeys.retention,
  subscribers: deadLetterKeys.subscribers,
  publishers: topicKeys.publishers,
  kmsKey: topicKeys.kmsKey,
  regions: topicKeys.regions,
  enforceInTransit: topicKeys.enforceInTransit,
  alerts: subscriptionKeys.alerts,
  labels: subscriptionKeys.labels,
  protect: subscriptionKeys.protect,
};

export function standaloneTopic(input: StandaloneInput): StandaloneResolution<ResolvedTopic> {
  const scope = scopeOf(input);
  const own = parseLayer(keys(loneTopicKeys), input.keys, scope.report);
  const row = resolveTopic(input.name, own, [], scope);
  return { parts: row, ...resolutionOf(input.name, { topics: [row] }, scope) };
}

export function standaloneQueue(input: StandaloneInput): StandaloneResolution<ResolvedQueue> {
  const scope = scopeOf(input);
  const own = parseLayer(keys(loneQueueKeys), input.keys, scope.report);
  const asRow = { ...own, subscribers: own.publishers, deadLetter: { ...own, topic: input.name } };
  const storage = {
    enforceInTransit: own.enforceInTransit || undefined,
    kmsKey: own.kmsKey ?? undefined,
    regions: [...new Set(own.regions)].sort(),
  };
  const row = { ...resolveQueue(input.name, asRow, storage, [], [], scope), adoptDrain: input.adopt };
  return { parts: row, ...resolutionOf(input.name, { queues: [row] }, scope) };
}

/** `source` is the topic, if that is a component. `sharedQueue` exists apart from this subscription. */
export function standaloneSubscription(
  input: StandaloneInput,
  source?: ResolvedTopic,
  sharedQueue?: ResolvedQueue,
): StandaloneResolution<ResolvedSubscription> {
  const { name } = input;
  const scope = scopeOf(input);
  const { report, project } = scope;
  const own = parseLayer(keys(loneSubscriptionKeys), input.keys, report);
  const topic: SourceTopic = source
    ? { ...source, path: topicPath(source.project, source.name) }
    : { regions: [], path: topicIn(own.topic ?? "", project) };
  if (!source && !own.topic) report.error(["topic"], "missing, give an OrderedTopic, or a topic's name or path");
  if (sharedQueue) checkSharedQueue(sharedQueue, own, source, scope);
  else if (own.formerly?.length && own.deadLetter !== null)
    report.error(["deadLetterQueue"], "missing, and a move needs one that both subscriptions share");

  const deadLetter = sharedQueue
    ? { ...own.deadLetter, topic: sharedQueue.name, drain: sharedQueue.drain }
    : own.deadLetter;
  const { subscription: row, queue: ownQueue } = resolveSubscription(name, { ...own, deadLetter }, topic, [], scope);
  if (topicIn(row.deadLetter?.topic ?? "", project) === topic.path) {
    const fault = `got ${show(shortName(topic.path))}, which is the source, so dead letters would loop`;
    report.error(["deadLetter", "topic"], `${fault}; choose another`);
  }
  if (row.deadLetter?.drain === name)
    report.error(["deadLetter", "drain"], "it has the subscription's own name; choose another");
  if (input.adopt) checkAdoptedRow(own, [], report);

  // The rules judge a shared queue with each of its subscriptions, but only its own component declares it.
  const queue = sharedQueue ?? ownQueue;
  const queues = queue ? [queue] : [];
  const { resolved, problems } = resolutionOf(name, { subscriptions: [row], queues: sharedQueue ? [] : queues }, scope);
  const judged = applyRules({ ...resolved, queues }, () => own.allow ?? []);
  // A lone subscription's keys stand under its name, and not under `subscriptions`.
  const warnings = judged.problems.map((problem) => ({ ...problem, path: problem.path.slice(1) }));
  return { parts: row, resolved, problems: [...problems, ...warnings], allowed: judged.allowed };
}

function checkSharedQueue(
  queue: ResolvedQueue,
  { deadLetter }: SubscriptionRow,
  source: ResolvedTopic | undefined,
  { project, report }: Scope,
): void {
  if (deadLetter === null) report.error(["deadLetter"], "got false, and a deadLetterQueue too; remove one of the two");
  if (queue.project !== project || Object.keys(deadLetter ?? {}).some((key) => key !== "maxAttempts")) {
    const message = "it must be in the same project, and leaves deadLetter only maxAttempts; set the rest on the queue";
    report.error(["deadLetterQueue"], message);
  }
  if (!source) return;
  const mayBeOneKey = queue.kmsKey === source.kmsKey || (isUnknown(queue.kmsKey) && isUnknown(source.kmsKey));
  if (!mayBeOneKey || String(queue.regions) !== String(source.regions))
    report.error(["deadLetterQueue"], "its kmsKey or regions differ from the topic's; give it the same");
}

function scopeOf({ name, project, channels, adopt, readFile, isSandbox }: StandaloneInput): Scope {
  const report = new Report();
  const adopted = new Set(adopt ? [name] : []);
  return {
    project: checkedProject(project, ["project"], report),
    report,
    prefix: "",
    protect: DEFAULTS.protect,
    channels: channels.toSorted().map((channel) => ({ name: channel })),
    adopted: { topics: adopted, subscriptions: adopted, schemas: { has: () => adopt } },
    readFile,
    isSandbox,
  };
}

function resolutionOf(name: string, rows: Partial<ResolvedTable>, { project, report }: Scope): Resolution {
  const problems = report.problems.map((problem) => ({ ...problem, path: [name, ...problem.path] }));
  return { resolved: { ...emptyTable(project), ...rows }, problems, allowed: [] };
}
