// One topic, queue or subscription outside a table, with the defaults and checks that it would have inside one.
import type { z } from "zod";
import { topicIn } from "../../model/names";
import { shortName, topicPath } from "../../model/paths";
import { emptyTable, type ResolvedQueue, type ResolvedTopic, type Rows } from "../../model/resolved";
import { isUnknown } from "../../model/unknown";
import { show } from "../../text/printable";
import { DEFAULTS } from "../defaults";
import { parseLayer } from "../layers";
import { Report } from "../problems";
import { keys } from "../schema/building-blocks";
import { deadLetterKeys, subscriptionKeys } from "../schema/subscription";
import { topicKeys } from "../schema/topic";
import { resolveQueue } from "./queue";
import { checkAdoptedRow } from "./rules";
import { checkedProject, type Scope } from "./scope";
import { resolveSubscription, type SourceTopic } from "./subscription";
import type { Resolution } from "./table";
import { resolveTopic } from "./topic";
import { warnAboutRow } from "./warnings";

/** What stands in for the table's top level. */
export interface Surroundings extends Pick<Scope, "readFile" | "isSandbox"> {
  readonly project: string | undefined;
  readonly channels: readonly string[];
  readonly adopt: boolean;
}

function standalone<Row>(
  name: string,
  schema: z.ZodType<Row>,
  args: unknown,
  around: Surroundings,
  resolve: (row: Row, scope: Scope) => Partial<Rows>,
): Resolution {
  const report = new Report();
  const adopted = new Set(around.adopt ? [name] : []);
  const row = parseLayer(schema, args, report);
  const project = checkedProject(around.project, ["project"], report);
  const rows = resolve(row, {
    project,
    report,
    prefix: "",
    protect: DEFAULTS.protect,
    channels: around.channels.toSorted().map((channel) => ({ name: channel })),
    adopted: { topics: adopted, subscriptions: adopted, schemas: { has: () => around.adopt } },
    readFile: around.readFile,
    isSandbox: around.isSandbox,
  });
  const problems = report.problems.map((problem) => ({ ...problem, path: [name, ...problem.path] }));
  return { resolved: { ...emptyTable(project), ...rows }, problems };
}

const { omit: _omitTopic, ...loneTopicKeys } = topicKeys;
const { omit: _omitSubscription, operators: _operators, ...loneSubscriptionKeys } = subscriptionKeys;
const { labels, protect, alerts } = subscriptionKeys;
const { drain, retention, subscribers } = deadLetterKeys;
const { kmsKey, regions, enforceInTransit, publishers } = topicKeys;

export function standaloneTopic(name: string, args: unknown, around: Surroundings): Resolution {
  return standalone(name, keys(loneTopicKeys), args, around, (row, scope) => ({
    topics: [resolveTopic(name, row, [], scope)],
  }));
}

export function standaloneQueue(name: string, args: unknown, around: Surroundings): Resolution {
  const schema = keys({
    drain,
    retention,
    subscribers,
    publishers,
    kmsKey,
    regions,
    enforceInTransit,
    alerts,
    labels,
    protect,
  });
  return standalone(name, schema, args, around, (own, scope) => {
    const row = { ...own, subscribers: own.publishers, deadLetter: { ...own, topic: name } };
    const storage = {
      enforceInTransit: own.enforceInTransit || undefined,
      kmsKey: own.kmsKey ?? undefined,
      regions: [...new Set(own.regions)].sort(),
    };
    return { queues: [{ ...resolveQueue(name, row, storage, [], [], scope), adoptDrain: around.adopt }] };
  });
}

/** `source` is the topic when it is a component. `shared` is a queue that exists apart from this subscription. */
export function standaloneSubscription(
  name: string,
  args: unknown,
  around: Surroundings,
  source?: ResolvedTopic,
  shared?: ResolvedQueue,
): Resolution {
  return standalone(name, keys(loneSubscriptionKeys), args, around, (own, scope) => {
    const { report, project } = scope;
    const topic: SourceTopic = source
      ? { ...source, path: topicPath(source.project, source.name) }
      : { regions: [], path: topicIn(own.topic ?? "", project) };
    if (!source && !own.topic) report.error(["topic"], "missing, give an OrderedTopic, or a topic's name or path");
    if (own.formerly?.length && !shared && own.deadLetter !== null)
      report.error(["deadLetterQueue"], "missing, and a move needs one that both subscriptions share");
    if (shared && own.deadLetter === null)
      report.error(["deadLetter"], "got false, and a deadLetterQueue too; remove one of the two");
    const row = shared ? { ...own, deadLetter: { ...own.deadLetter, topic: shared.name, drain: shared.drain } } : own;
    const resolved = resolveSubscription(name, row, topic, [], scope);
    const queue = shared ?? resolved.queue;

    if (topicIn(resolved.subscription.deadLetter?.topic ?? "", project) === topic.path) {
      report.error(
        ["deadLetter", "topic"],
        `got ${show(shortName(topic.path))}, which is the source, so dead letters would loop; choose another`,
      );
    }
    if (queue?.drain === name)
      report.error(["deadLetter", "drain"], "it has the subscription's own name; choose another");
    if (
      shared &&
      (shared.project !== project || Object.keys(own.deadLetter ?? {}).some((key) => key !== "maxAttempts"))
    ) {
      report.error(
        ["deadLetterQueue"],
        "it must be in the same project, and leaves deadLetter only maxAttempts; set the rest on the queue",
      );
    }
    const mayBeOneKey = isUnknown(shared?.kmsKey) && isUnknown(source?.kmsKey);
    if (
      shared &&
      source &&
      ((shared.kmsKey !== source.kmsKey && !mayBeOneKey) || String(shared.regions) !== String(source.regions))
    ) {
      report.error(["deadLetterQueue"], "its kmsKey or regions differ from the topic's; give it the same");
    }
    if (around.adopt) checkAdoptedRow(own, [], report);
    warnAboutRow(resolved.subscription, queue, report.warner([], own.allow));
    return { subscriptions: [resolved.subscription], queues: queue && !shared ? [queue] : [] };
  });
}
