import { groupBy } from "../../model/group-by";
import type { Finding } from "../../model/judge";
import { shortName, topicPath } from "../../model/paths";
import type { UnknownValue } from "../../model/read/unknowns";
import { asPublic, type ResolvedSubscription, type ResolvedTable } from "../../model/resolved";
import { DELIVERY_KEYS, rewindWindow, timeToDeadLetter } from "../../model/topology";
import type { CheckedPlan } from "../../review/check-plan";
import type { CheckedStack } from "../../review/check-stacks";
import { operatorsOf } from "../../table/expand/grants";
import { errorsAmong, formatProblem, type Problem } from "../../table/problems";
import { formatDuration } from "../../text/duration";
import { printable, someOf } from "../../text/printable";
import { COLOURS, count, note, paint, print, printProblems, printTable } from "../output";
import { annotate } from "./annotations";
import { showFindings } from "./findings";
import { toMermaid } from "./mermaid";

const HEADS = ["Subscription", "Topic", "Delivery", "Ack", "Backoff", "Attempts", "Time to DLQ", "Rewind", "Drain"];

export const SKIPPED_PROGRAM =
  "Only the table was read, since the program adds nothing to it. `rehearse` runs the program.";

export function checkedAsJson(checked: CheckedStack): object {
  const { name, table, problems, notes = [], unseen, unknown, findings } = checked;
  const asJson = ({ severity, code, path, message, position }: Problem): object => ({
    severity,
    code,
    key: path.join("."),
    message,
    ...position,
  });
  return {
    name,
    unseen,
    unknown,
    findings,
    problems: problems.map(asJson),
    notes: notes.map(asJson),
    plan: table && tableAsJson(table),
  };
}

function tableAsJson(table: ResolvedTable): object {
  const windowOf = rewindWindows(table);
  return {
    ...asPublic(table),
    topics: table.topics.map(asPublic),
    queues: table.queues.map(asPublic),
    subscriptions: table.subscriptions.map((row) => ({
      ...asPublic(row),
      timeToDeadLetter: timeToDeadLetter(row),
      rewindWindow: windowOf(row),
    })),
  };
}

export function showCheckedPlan(checked: CheckedPlan): void {
  showFindings("The plan", checked);
  for (const what of checked.unseen) note(`Not seen: ${what}.`);
}

export function showCheckedStacks(stacks: readonly CheckedStack[], format: "table" | "mermaid"): void {
  // A fault in the shared table is the same in every stack, and is said once.
  const all = stacks.flatMap(({ problems, notes = [] }) => [...problems, ...notes]);
  const distinct = [...new Map(all.map((each) => [formatProblem(each), each])).values()];
  printProblems(distinct);
  for (const { position, ...problem } of distinct) annotate(problem.severity, formatProblem(problem), position);
  for (const [line, severity] of new Map(stacks.flatMap(remarksOf)))
    note(paint(COLOURS[severity], printable(line), process.stderr));

  const tables = stacks.flatMap(({ name, table }) => (table ? [{ name, table }] : []));
  if (format === "mermaid" && tables.length > 0) print(toMermaid(tables));
  if (format === "table") {
    for (const { name, table } of tables) showTable(name, table);
    if (stacks.some(({ table, skippedProgram }) => table && skippedProgram)) print(SKIPPED_PROGRAM);
  }
  for (const { name, problems } of stacks.filter(({ table }) => !table))
    note(`${name}: ${count(errorsAmong(problems).length, "error")}`);
}

function showTable(name: string, table: ResolvedTable): void {
  const { project, topics, subscriptions, queues } = table;
  const counts = [
    count(topics.length, "topic"),
    count(subscriptions.length, "subscription"),
    count(queues.length, "queue"),
    count([...subscriptions, ...queues].flatMap(({ alerts }) => alerts).length, "alert"),
  ];
  print(`${paint("bold", name)}${project && `, in ${project}`}: ${counts.join(", ")}`);
  const windowOf = rewindWindows(table);
  const rows = subscriptions.map((row) => describe(row, windowOf(row)));
  if (rows.length > 0) printTable(HEADS, rows);
  if (subscriptions.some((row) => !windowOf(row)))
    print(
      "To get acked messages back with `rewind`, first give the topic a `retention`, or the row `retainAcked: true`.",
    );
  for (const line of needsOf(table)) print(printable(line));
  print();
}

/** What running a program has shown. */
function remarksOf({ findings = [], unknown = [], unseen = [] }: CheckedStack): [line: string, keyof typeof COLOURS][] {
  return [
    ...findings.map(({ severity, code, resource, message, fix }): [string, Finding["severity"]] => [
      `${severity} [${code}] ${shortName(resource)}: ${message} ${fix}`,
      severity,
    ]),
    ...describeUnknowns(unknown).map((line): [string, "note"] => [
      `note: not known until it is deployed: ${line}`,
      "note",
    ]),
    ...unseen.map((what): [string, "note"] => [`note: not seen: ${what}`, "note"]),
  ];
}

/** One line for each source. */
export function describeUnknowns(unknown: readonly UnknownValue[]): string[] {
  return [...groupBy(unknown, ({ source }) => source)].map(
    ([source, uses]) => `${source}, in ${someOf(uses.map(({ key }) => key))}`,
  );
}

/** What the stack cannot grant or make itself. */
function needsOf(table: ResolvedTable): string[] {
  const { topics, queues, subscriptions } = table;
  const owned = new Set([...topics, ...queues].map(({ project, name }) => topicPath(project, name)));
  const readers = groupBy(subscriptions, ({ topic }) => topic);
  const foreign = [...readers]
    .filter(([topic]) => !owned.has(topic))
    .map(([topic, rows]) => {
      const operators = operatorsOf(table, rows)
        .map(({ name }) => name)
        .join(", ");
      const replays = operators && `, and roles/pubsub.publisher to ${operators} for replays, with roles/pubsub.viewer`;
      return `The owner of ${topic} must grant roles/pubsub.subscriber on it to the deployer${replays}.`;
    });
  const lines = subscriptions.flatMap(({ name, project, deadLetter, push, subscribers }) => [
    deadLetter?.drain === "" &&
      `The owner of ${deadLetter.topic} must give it an unfiltered subscription that never expires, with an alert, and grant ` +
        `roles/pubsub.publisher on it to ${[`Pub/Sub's service agent of ${project}`, ...subscribers.map((member) => member.name)].join(", ")}.`,
    push?.serviceAccount &&
      `${name} pushes as ${push.serviceAccount}, which needs roles/run.invoker on a Cloud Run endpoint. In a project from ` +
        "2021-04-08 or before, Pub/Sub's service agent also needs roles/iam.serviceAccountTokenCreator on that account.",
  ]);
  return [...new Set([...foreign, ...lines])].filter((line) => typeof line === "string");
}

/** In seconds. The retention of a topic that is owned elsewhere is not known here. */
function rewindWindows({ topics }: ResolvedTable): (row: ResolvedSubscription) => number {
  const kept = new Map(topics.map(({ project, name, retention }) => [topicPath(project, name), retention]));
  return (row) => rewindWindow(row, kept.get(row.topic));
}

function describe(row: ResolvedSubscription, window: number): string[] {
  const method = DELIVERY_KEYS.find((each) => row[each]) ?? "pull";
  const traits = [
    method,
    row.ordered && (row.strictOrder ? "strictly ordered" : "ordered"),
    row.exactlyOnce && "exactly-once",
    row.rowFilter && "filtered",
  ];
  const time = timeToDeadLetter(row);
  return [
    row.name,
    row.topic.startsWith(topicPath(row.project, "")) ? shortName(row.topic) : row.topic,
    traits.filter(Boolean).join(", "),
    `${row.ackDeadline}s`,
    row.retry ? `${row.retry.minBackoff}s to ${row.retry.maxBackoff}s` : "none",
    String(row.deadLetter?.maxAttempts ?? "no limit"),
    time ? `${formatDuration(time.least)} to ${formatDuration(time.most)}` : "never",
    window ? formatDuration(window) : "none",
    row.deadLetter ? row.deadLetter.drain || "elsewhere" : "none",
  ];
}
