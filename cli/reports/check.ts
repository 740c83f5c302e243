import { groupBy } from "../../model/group-by";
import { shortName, topicPath } from "../../model/paths";
import type { UnknownValue } from "../../model/read/unknowns";
import type { ResolvedSubscription, ResolvedTable } from "../../model/resolved";
import type { Finding } from "../../model/rules/finding";
import { DELIVERY_KEYS, rewindWindow, timeToDeadLetter } from "../../model/topology";
import { operatorsOf } from "../../table/expand/operators";
import { errorsAmong, formatProblem, type Problem } from "../../table/problems";
import { formatDuration } from "../../text/duration";
import { printable, someOf } from "../../text/printable";
import { COLOURS, count, note, paint, print, printProblems, printTable } from "../output";
import { annotate } from "./annotations";
import { toMermaid } from "./mermaid";

export interface Checked {
  readonly name: string;
  /** Only when there is no error. */
  readonly resolved?: ResolvedTable;
  /** Errors and warnings. */
  readonly problems: readonly Problem[];
  readonly notes?: readonly Problem[];
  readonly unknown?: readonly UnknownValue[];
  /** The rules' verdict on what a program declares beside its rows. */
  readonly findings?: readonly Finding[];
  readonly unseen?: readonly string[];
}

export function checkedAsJson({ resolved, problems, notes = [], ...rest }: Checked): object {
  const asJson = ({ severity, code, path, message, position }: Problem): object => ({
    severity,
    code,
    key: path.join("."),
    message,
    ...position,
  });
  const windowOf = resolved && rewindWindows(resolved);
  return {
    ...rest,
    problems: problems.map(asJson),
    notes: notes.map(asJson),
    plan: resolved && {
      ...resolved,
      subscriptions: resolved.subscriptions.map((row) => ({
        ...row,
        timeToDeadLetter: timeToDeadLetter(row),
        rewindWindow: windowOf!(row),
      })),
    },
  };
}

export function showChecked(checked: readonly Checked[], format: "table" | "mermaid"): void {
  // A fault in the shared table is the same in every stack, and is said once.
  const all = checked.flatMap(({ problems, notes = [] }) => [...problems, ...notes]);
  const distinct = [...new Map(all.map((each) => [formatProblem(each), each])).values()];
  printProblems(distinct);
  for (const { position, ...problem } of distinct) annotate(problem.severity, formatProblem(problem), position);
  for (const line of new Set(checked.flatMap(remarksOf))) note(paint(COLOURS.note, printable(line), process.stderr));
  const tables = checked.flatMap(({ name, resolved }) => (resolved ? [{ name, resolved }] : []));
  if (format === "mermaid" && tables.length > 0) print(toMermaid(tables));
  for (const { name, resolved } of format === "table" ? tables : []) {
    const alerts = [...resolved.subscriptions, ...resolved.queues].flatMap((each) => each.alerts).length;
    const parts = [
      count(resolved.topics.length, "topic"),
      count(resolved.subscriptions.length, "subscription"),
      count(resolved.queues.length, "queue"),
    ];
    print(
      `${paint("bold", name)}${resolved.project && `, in ${resolved.project}`}: ${parts.join(", ")}, ${count(alerts, "alert")}`,
    );
    const head = ["Subscription", "Topic", "Delivery", "Ack", "Backoff", "Attempts", "Time to DLQ", "Rewind", "Drain"];
    const windowOf = rewindWindows(resolved);
    if (resolved.subscriptions.length > 0)
      printTable(
        head,
        resolved.subscriptions.map((row) => describe(row, windowOf(row))),
      );
    if (resolved.subscriptions.some((row) => !windowOf(row)))
      print(
        "To get acked messages back with `rewind`, first give the topic a `retention`, or the row `retainAcked: true`.",
      );
    for (const line of needsOf(resolved)) print(printable(line));
    print();
  }
  for (const { name, problems } of checked.filter(({ resolved }) => !resolved))
    note(`${name}: ${count(errorsAmong(problems).length, "error")}`);
}

function remarksOf({ findings = [], unknown = [], unseen = [] }: Checked): string[] {
  return [
    ...findings.map(({ code, resource, message, fix }) => `note [${code}] ${shortName(resource)}: ${message} ${fix}`),
    ...describeUnknowns(unknown).map((line) => `note: not known until it is deployed: ${line}`),
    ...unseen.map((what) => `note: not seen: ${what}`),
  ];
}

/** One line for each source. */
export function describeUnknowns(unknown: readonly UnknownValue[]): string[] {
  return [...groupBy(unknown, ({ source }) => source)].map(
    ([source, uses]) => `${source}, in ${someOf(uses.map(({ key }) => key))}`,
  );
}

/** What the stack cannot grant or make itself. */
function needsOf(resolved: ResolvedTable): string[] {
  const { topics, queues, subscriptions } = resolved;
  const owned = new Set([...topics, ...queues].map(({ project, name }) => topicPath(project, name)));
  const readers = groupBy(subscriptions, ({ topic }) => topic);
  const foreign = [...readers]
    .filter(([topic]) => !owned.has(topic))
    .map(([topic, rows]) => {
      const operators = Object.keys(operatorsOf(resolved, rows)).join(", ");
      const replays = operators && `, and roles/pubsub.publisher to ${operators} for replays, with roles/pubsub.viewer`;
      return `The owner of ${topic} must grant roles/pubsub.subscriber on it to the deployer${replays}.`;
    });
  const lines = subscriptions.flatMap(({ name, project, deadLetter, push, subscribers }) => [
    deadLetter?.drain === "" &&
      `The owner of ${deadLetter.topic} must give it an unfiltered subscription that never expires, with an alert, and grant ` +
        `roles/pubsub.publisher on it to ${[`Pub/Sub's service agent of ${project}`, ...subscribers].join(", ")}.`,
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
