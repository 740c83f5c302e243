// How dlq's results read: as text, and as a post-mortem draft.
import {
  adviceInBucket,
  adviceOnDrain,
  hasNoReason,
  hasSeveralSources,
  KIND_TITLES,
} from "../../../operations/dlq/content/advice";
import type { Group } from "../../../operations/dlq/content/groups";
import type { Reading } from "../../../operations/dlq/reading/hidden";
import { isDone, type Outcome } from "../../../operations/dlq/run/outcome";
import type { SendFindings } from "../../../operations/dlq/sending/sender";
import { code, escapeMarkdown } from "../../../text/markdown";
import { printable } from "../../../text/printable";
import { count, paint, present, print, roughly, say, warn } from "../../output";
import type { ChangeReport, Session } from "./session";

type AnyOutcome = Outcome & Partial<SendFindings>;

/** What only one command has to say. */
export interface Particulars {
  readonly command: string;
  /** Sentences for the terminal and the draft. */
  readonly facts?: readonly string[];
  /** Lines for the terminal alone. */
  readonly details?: readonly string[];
}

export function reportOf(
  session: Session,
  outcome: AnyOutcome,
  { command, facts = [], details = [] }: Particulars,
): ChangeReport {
  const { drain, notes } = outcome;
  const sentences = [...facts, ...describe(outcome)];
  return {
    ok: isDone(outcome),
    json: outcome,
    show() {
      print(paint("bold", `${drain}${outcome.dryRun ? " (dry run)" : ""}: ${totalsOf(outcome)}`));
      [...sentences, ...details].forEach(say);
      warn(notes);
    },
    draft(by) {
      const tables = tablesOf(outcome, session, command === "restore" ? adviceInBucket : adviceOnDrain);
      return draftOf(
        command,
        { ...outcome, project: session.connection.project, by },
        [...sentences, ...notes],
        tables,
      );
    },
  };
}

export function titleOf(group: Group, noun: string, all: readonly Group[]): string {
  const { cause = "others", kind, source, blocking } = group;
  const sort = hasNoReason(group) ? "no reason given" : KIND_TITLES[kind].toLowerCase();
  const from = hasSeveralSources(all) ? ` from ${printable(source)}` : "";
  const blocks = blocking > 0 ? `, which block ${count(blocking, "key")}` : "";
  return `${paint("bold", cause)}: ${count(group.count, noun)}${from} (${sort})${blocks}`;
}

/** How sure the command is to have seen the whole drain. */
export function describeReading({ quietSeconds, counted, doubt }: Reading): string {
  if (doubt) return `Messages may be left. ${doubt} Run this again in a few minutes.`;
  const quiet = quietSeconds > 0 ? `The drain was quiet for ${roughly(quietSeconds)}` : "It did not wait for more";
  const check = counted === undefined ? "Monitoring gave no fresh count to check that by" : "Monitoring counts no more";
  return `${quiet}. ${check}.`;
}

export function totalsOf({ counts, seen }: Outcome): string {
  const totals = Object.entries(counts).map(
    ([name, amount]: [string, number]) => `${amount.toLocaleString("en-US")} ${name}`,
  );
  return `${totals.join(", ")}, of ${count(seen, "message")} seen.`;
}

function describe(outcome: AnyOutcome): string[] {
  const { problems, stopped, notFound, overtaking, stragglers, reading, arrivedLater, ties, withoutEventId } = outcome;
  const some = (ids: readonly string[], of: number): string => `${ids.slice(0, 5).join(", ")}${of > 5 ? ", ..." : ""}`;
  const pairs = ties?.examples.map(({ key, ids }) => `${ids.join(" and ")} of key ${key}`) ?? [];
  return present([
    outcome.targets.length > 0 && `To: ${outcome.targets.join(", ")}`,
    stopped && `Stopped early. ${stopped}`,
    ...problems.map(
      ({ result, count: amount, ids, reason }) => `${amount} ${result} (${some(ids, amount)}): ${reason}`,
    ),
    notFound.length > 0 && `Not found, or not selected: ${some(notFound, notFound.length)}.`,
    outcome.twins > 0 && `${count(outcome.twins, "message")} repeated another, and went with it as one event.`,
    arrivedLater > 0 && `${count(arrivedLater, "message")} arrived after the start, and stayed.`,
    overtaking > 0 &&
      `${count(overtaking, "message")} ${outcome.dryRun ? "would overtake" : "overtook"} an earlier one of the same key, as --no-keep-order allows.`,
    stragglers > 0 &&
      `${count(stragglers, "message")} with a key came only after sending had begun, and may be out of order; use a longer --wait.`,
    ties?.count &&
      `Order unknown for ${count(ties.count, "pair")} that neither publish time nor eventSeq tells apart: ${some(pairs, ties.count)}.`,
    withoutEventId &&
      `${count(withoutEventId, "message")} had no eventId, so a consumer that had partly handled one may repeat its effect.`,
    reading && describeReading(reading),
  ]);
}

const table = (head: readonly string[], rows: readonly (readonly (string | number)[])[]): string =>
  [head, head.map(() => "---"), ...rows].map((cells) => `| ${cells.join(" | ")} |`).join("\n");

export function tablesOf({ counts, seen, groups }: Outcome, session: Session, advise = adviceOnDrain): string[] {
  const causes = groups.map((group) => [
    code(group.source),
    `${group.cause ?? ""} ${code(group.pattern)}`,
    group.count,
    code(`${group.exampleId}: ${group.reason}`),
    `${group.first.toISOString()} to ${group.last.toISOString()}`,
    code(session.suggest(advise(group, groups))),
  ]);
  return [
    table(["Result", "Messages"], [...Object.entries(counts), ["seen", seen]]),
    ...(causes.length > 0
      ? [table(["Source", "Cause", "Messages", "Example", "Published", "For any that are left"], causes)]
      : []),
  ];
}

interface Circumstances extends Pick<Outcome, "drain" | "dryRun" | "startedAt" | "endedAt"> {
  readonly project: string;
  readonly by: string;
}

export function draftOf(
  command: string,
  about: Circumstances,
  sentences: readonly string[],
  tables: readonly string[],
): string {
  const { drain, project, by, dryRun, startedAt, endedAt } = about;
  const blocks = [
    `## Post-mortem draft: ${command} on ${code(drain)}${dryRun ? " (dry run, nothing changed)" : ""}`,
    `Run by ${code(by)} in ${code(project)}, from ${startedAt.toISOString()} to ${endedAt.toISOString()}.`,
    ...tables,
    sentences.map((sentence) => `- ${escapeMarkdown(sentence)}`).join("\n"),
    "### To fill in",
    ["Impact on customers", "Root cause", "The fix, and when it was deployed", "What would have caught it sooner"]
      .map((topic) => `- ${topic}:`)
      .join("\n"),
  ];
  return `${blocks.filter(Boolean).join("\n\n")}\n\n`;
}
