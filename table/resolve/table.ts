// From what people write to a table with every default filled in.
import { topicPath } from "../../model/paths";
import type { Complete, ResolvedQueue, ResolvedSubscription, ResolvedTable, ResolvedTopic } from "../../model/resolved";
import { isUnknown } from "../../model/unknown";
import { show } from "../../text/printable";
import { DEFAULTS } from "../defaults";
import { merge } from "../layers";
import { Report, type Path } from "../problems";
import { isMap } from "../schema/building-blocks";
import type { SubscriptionRow } from "../schema/subscription";
import { resolveChannels } from "./channels";
import { checkAdoption, checkMemberNames, checkNames, refuseOversize } from "./conflicts";
import { mergeLayers, type MergedTable } from "./merged";
import { checkMovingRows } from "./moves";
import { resolveQuarantine } from "./quarantine";
import { shareQueues } from "./queue";
import { applyRules, type Resolution } from "./resolution";
import { checkedProject, didYouMean, labelsOf, resolveMembers, sorted, type Scope } from "./scope";
import { resolveSubscription, type SourceTopic } from "./subscription";
import { resolveTopic } from "./topic";

export interface TableInput extends Pick<Scope, "readFile" | "isSandbox"> {
  readonly project: string | undefined;
  readonly table: unknown;
  readonly overrides?: unknown;
}

/** Checks a table and fills in every default. Throws only for a table past the limits. */
export function resolveTable(input: TableInput): Resolution {
  const report = new Report();
  for (const layer of [input.table, input.overrides])
    refuseOversize(rowsIn(layer, "topics"), rowsIn(layer, "subscriptions"));
  const table = mergeLayers(input, report);
  const project = checkedProject(input.project, ["gcp:project"], report);
  const channels = resolveChannels(table, project, report);
  const scope: Scope = {
    project,
    channels,
    report,
    prefix: table.namePrefix ?? "",
    protect: table.protect ?? DEFAULTS.protect,
    labels: table.labels,
    adopted: {
      topics: new Set(table.adopt?.topics),
      subscriptions: new Set(table.adopt?.subscriptions),
      schemas: new Set(table.adopt?.schemas),
    },
    readFile: input.readFile,
    isSandbox: input.isSandbox,
  };

  const topics = sorted(table.topics)
    .filter(([, keys]) => !keys.omit)
    .map(([row, keys]) => resolveTopic(row, keys, ["topics", row], scope));
  const { subscriptions, queues } = resolveSubscriptions(table, topics, scope);
  refuseOversize(topics.length + queues.length, subscriptions.length + queues.length);
  const resolved: Complete<Omit<ResolvedTable, "isStandalone">> = {
    project,
    topics,
    queues,
    channels,
    subscriptions,
    namePrefix: scope.prefix,
    labels: labelsOf(undefined, [], scope),
    operators: resolveMembers(table.operators, project),
    viewerRoles: table.viewerRoles || undefined,
    quarantine: resolveQuarantine(table, queues, scope),
    dashboard: table.dashboard ?? DEFAULTS.dashboard,
  };

  checkNames(resolved, scope);
  checkMovingRows(resolved, scope);
  checkMemberNames(resolved, table, scope);
  checkAdoption(resolved, table, scope);
  // An emptied file would otherwise deploy, and delete whatever is not protected.
  if (!report.failed && rowsIn(table, "topics") + rowsIn(table, "subscriptions") === 0) {
    const fix = "add a row, or use `pulumi destroy` to remove the stack";
    report.error([], `the table has no topics and no subscriptions; ${fix}`);
  }
  // The rules would also judge the defaults that stand in for refused values.
  if (report.failed) return { resolved, problems: report.problems, allowed: [] };
  const { problems, allowed } = applyRules(resolved, (row) => allowedAt(row, table));
  return { resolved, problems: [...report.problems, ...problems], allowed };
}

function allowedAt([section, name = ""]: Path, table: MergedTable): string[] {
  const rows = section === "topics" ? table.topics : table.subscriptions;
  return [...(table.defaultsFor(section, name).allow ?? []), ...(rows?.[name]?.allow ?? [])];
}

function rowsIn(layer: unknown, section: string): number {
  return isMap(layer) && isMap(layer[section]) ? Object.keys(layer[section]).length : 0;
}

interface WrittenRow {
  readonly row: string;
  readonly own: SubscriptionRow;
  /** `own` over the row's defaults. */
  readonly keys: SubscriptionRow;
}

function resolveSubscriptions(
  table: MergedTable,
  topics: readonly ResolvedTopic[],
  scope: Scope,
): { subscriptions: ResolvedSubscription[]; queues: ResolvedQueue[] } {
  const findTopic = topicFinder(table, topics, scope);
  const resolveRow = ({ row, own, keys }: WrittenRow) => {
    const topic = findTopic(row, keys);
    // A topic's `ordered` stands between the row's and that of `defaults`.
    const ordered = own.ordered ?? topic.ordered ?? keys.ordered;
    return { row, keys, ...resolveSubscription(row, { ...keys, ordered }, topic, ["subscriptions", row], scope) };
  };
  const written = sorted(table.subscriptions)
    .map(([row, own]) => ({ row, own, keys: merge(table.defaultsFor("subscriptions", row), own) }))
    // An omitted row without a topic is most likely a misspelt name in the overrides, so it is still checked.
    .filter(({ keys }) => !(keys.omit && keys.topic));

  // An export may name a dead-letter topic, so it waits until the other rows have given the queues their names.
  const mayCopyAQueue = ({ keys: { topic = "", bigquery, cloudStorage } }: WrittenRow): boolean =>
    Boolean(bigquery ?? cloudStorage) &&
    !Object.hasOwn(table.topics ?? {}, topic) &&
    !topic.includes("/") &&
    !isUnknown(topic);
  const sources = written.filter((each) => !mayCopyAQueue(each)).map(resolveRow);
  const claims = sources.flatMap(({ row, keys, queue }) => (queue ? [{ row, keys, queue }] : []));
  const queues = shareQueues(claims, scope);
  const queueNames = new Set(queues.map(({ name }) => name));
  const exports = written
    .filter(mayCopyAQueue)
    .map((each) =>
      queueNames.has(scope.prefix + each.keys.topic) ? resolveCopy(each, scope) : resolveRow(each).subscription,
    );

  const subscriptions = [...sources.map(({ subscription }) => subscription), ...exports];
  return { subscriptions: subscriptions.sort((a, b) => (a.row < b.row ? -1 : 1)), queues };
}

/** An export of every dead letter, beside the drain. It has no queue of its own, and takes no replays. */
function resolveCopy({ row, own, keys }: WrittenRow, scope: Scope): ResolvedSubscription {
  const at = ["subscriptions", row];
  if (own.deadLetter)
    scope.report.error([...at, "deadLetter"], "a copy of dead letters has no queue of its own; remove this");
  const topic = { path: topicPath(scope.project, scope.prefix + keys.topic), regions: [] };
  const { ordered = false, isolateReplays = false, strictOrder } = own;
  const copyKeys = { ...keys, ordered, isolateReplays, strictOrder, deadLetter: null };
  return { ...resolveSubscription(row, copyKeys, topic, at, scope).subscription, copiesDeadLetters: true };
}

/** Gives the topic that a row names, and reports a name that leads to none. */
function topicFinder(
  table: MergedTable,
  topics: readonly ResolvedTopic[],
  { project, report }: Scope,
): (row: string, keys: SubscriptionRow) => SourceTopic {
  const byRow = new Map(topics.map((topic) => [topic.row, topic]));
  const byPath = new Map(topics.map((topic) => [topicPath(project, topic.name), topic]));
  const completeRows = Object.entries(table.subscriptions ?? {}).flatMap(([row, keys]) => (keys.topic ? [row] : []));

  return (row, { topic: name }) => {
    const owned = byRow.get(name ?? "");
    if (owned) return { path: topicPath(project, owned.name), ...owned, ordered: table.topics?.[owned.row]?.ordered };
    const error = (message: string): void => report.error(["subscriptions", row, "topic"], message);
    if (!name)
      error(`missing, so this is not a whole row; ${didYouMean(row, completeRows, "name one of topics", report)}`);
    else if (byPath.has(name)) error(`got a path to one of this table's topics, write ${byPath.get(name)?.row}`);
    else if (Object.hasOwn(table.topics ?? {}, name)) error(`the topic ${name} is omitted; omit this row too`);
    else if (!name.includes("/") && !isUnknown(name) && !report.refuses(["topics", name])) {
      const otherwise = "add it there, or write projects/PROJECT/topics/NAME for one owned elsewhere";
      error(`got ${show(name)}, which is not in topics; ${didYouMean(name, byRow.keys(), otherwise, report)}`);
    }
    return { path: name ?? "", regions: [] };
  };
}
