import { topicPath } from "../../model/paths";
import type { ResolvedTable, ResolvedTopic } from "../../model/resolved";
import { isUnknown } from "../../model/unknown";
import { show } from "../../text/printable";
import { DEFAULTS } from "../defaults";
import { merge, parseLayer } from "../layers";
import { Report, throwErrors, type Problem } from "../problems";
import { tableSchema, type Table } from "../schema";
import { isMap } from "../schema/building-blocks";
import type { SubscriptionRow } from "../schema/subscription";
import { resolveChannels } from "./channels";
import { resolveMembers } from "./members";
import { checkMovingRows } from "./moves";
import { addNotes } from "./notes";
import { resolveQuarantine } from "./quarantine";
import { checkAdoption, checkMemberNames, checkNames, refuseOversize } from "./rules";
import { checkedProject, didYouMean, labelsOf, sorted, type Scope } from "./scope";
import { shareQueues } from "./shared-queues";
import { resolveSubscription, type ResolvedRow, type SourceTopic } from "./subscription";
import { resolveTopic } from "./topic";
import { warnAbout } from "./warnings";

export interface TableInput extends Pick<Scope, "readFile" | "isSandbox"> {
  readonly project: string | undefined;
  readonly table: unknown;
  readonly overrides?: unknown;
}

export interface Resolution {
  /** Filled in as far as possible. Deploy it only if `problems` has no error. */
  readonly resolved: ResolvedTable;
  readonly problems: readonly Problem[];
}

/** Checks a table and fills in every default. Throws only for a table past the limits. */
export function resolveTable(input: TableInput): Resolution {
  const report = new Report();
  for (const layer of [input.table, input.overrides])
    refuseOversize(rowsIn(layer, "topics"), rowsIn(layer, "subscriptions"));
  const table = merge(
    parseLayer(tableSchema, input.table, report),
    parseLayer(tableSchema, input.overrides, report, "overrides"),
  );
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
  const findTopic = topicFinder(table, topics, scope);
  const entries = sorted(table.subscriptions)
    .map(([row, own]) => ({ row, own, keys: merge(table.defaults ?? {}, own) }))
    // An omitted row without a topic is most likely a misspelt name in the overrides, so it is still checked.
    .filter(({ keys }) => !(keys.omit && keys.topic));
  // An export of something else than one of `topics` may be of a queue, which only the other rows can tell.
  const mayCopy = ({ keys }: WrittenRow): boolean =>
    Boolean(keys.bigquery ?? keys.cloudStorage) &&
    !Object.hasOwn(table.topics ?? {}, keys.topic ?? "") &&
    !keys.topic?.includes("/") &&
    !isUnknown(keys.topic);
  const resolveRow = ({ row, own, keys }: WrittenRow): ResolvedRow & WrittenRow => {
    const topic = findTopic(row, keys);
    // A topic's `ordered` stands between the row's and that of `defaults`.
    const ordered = own.ordered ?? topic.ordered ?? keys.ordered;
    const { subscription, queue } = resolveSubscription(
      row,
      Object.assign({}, keys, { ordered }),
      topic,
      ["subscriptions", row],
      scope,
    );
    return { row, own, keys, subscription, queue };
  };
  const sources = entries.filter((each) => !mayCopy(each)).map(resolveRow);
  const queues = shareQueues(
    sources.flatMap(({ row, keys, queue }) => (queue ? [{ row, keys, queue }] : [])),
    scope,
  );
  const queueNames = new Set(queues.map(({ name }) => name));
  const copies = entries
    .filter(mayCopy)
    .map((each) => (queueNames.has(scope.prefix + each.keys.topic) ? resolveCopy(each, scope) : resolveRow(each)));
  const rows = [...sources, ...copies].sort((a, b) => (a.subscription.row < b.subscription.row ? -1 : 1));
  refuseOversize(topics.length + queues.length, rows.length + queues.length);
  const [operators, operatorValues] = resolveMembers(table.operators, project);

  const resolved: ResolvedTable = {
    project,
    topics,
    queues,
    channels,
    subscriptions: rows.map(({ subscription }) => subscription),
    namePrefix: scope.prefix,
    labels: labelsOf(undefined, [], scope),
    operators,
    operatorValues,
    ...(table.viewerRoles && { viewerRoles: true }),
    quarantine: resolveQuarantine(table, queues, scope),
    dashboard: table.dashboard ?? DEFAULTS.dashboard,
  };
  checkNames(resolved, scope);
  checkMovingRows(resolved, scope);
  checkMemberNames(resolved, table, scope);
  checkAdoption(resolved, table, scope);
  // An emptied file would otherwise deploy, and delete whatever is not protected.
  if (!report.failed && rowsIn(table, "topics") + rowsIn(table, "subscriptions") === 0) {
    report.error(
      [],
      "the table has no topics and no subscriptions; add a row, or use `pulumi destroy` to remove the stack",
    );
  }
  if (!report.failed) {
    warnAbout(resolved, table, report);
    addNotes(resolved, report);
  }
  return { resolved, problems: report.problems };
}

/** The plan, if it may be deployed. */
export function deployable({ resolved, problems }: Resolution): ResolvedTable {
  throwErrors(problems);
  return resolved;
}

interface WrittenRow {
  readonly row: string;
  readonly own: SubscriptionRow;
  /** With the defaults. */
  readonly keys: SubscriptionRow;
}

/** An export of every dead letter, beside the drain. It has no queue of its own, and takes no replays. */
function resolveCopy({ row, own, keys }: WrittenRow, scope: Scope): ResolvedRow {
  const at = ["subscriptions", row];
  if (own.deadLetter)
    scope.report.error([...at, "deadLetter"], "a copy of dead letters has no queue of its own; remove this");
  const topic = { path: topicPath(scope.project, scope.prefix + keys.topic), regions: [] };
  const { ordered = false, isolateReplays = false, strictOrder } = own;
  const { subscription } = resolveSubscription(
    row,
    { ...keys, ordered, isolateReplays, strictOrder, deadLetter: null },
    topic,
    at,
    scope,
  );
  return { subscription: { ...subscription, copiesDeadLetters: true } };
}

function rowsIn(layer: unknown, key: string): number {
  return isMap(layer) && isMap(layer[key]) ? Object.keys(layer[key]).length : 0;
}

function topicFinder(
  table: Table,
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
