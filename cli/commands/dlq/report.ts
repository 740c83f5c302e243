// How dlq's results read: as text, and as a post-mortem draft.
import {
  adviceInBucket,
  adviceOnDrain,
  hasNoReason,
  hasSeveralSources,
  KIND_TITLES,
} from "../../../operations/dlq/content/advice";
import type { Group } from "../../../operations/dlq/content/groups";
import { isDone, type Outcome } from "../../../operations/dlq/run/outcome";
import { describeOutcome, totalsOf, type AnyOutcome } from "../../../operations/dlq/run/summary";
import { code, escapeMarkdown } from "../../../text/markdown";
import { printable } from "../../../text/printable";
import { count, paint, print, say, warn } from "../../output";
import type { ChangeReport, Session } from "./session";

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
  const sentences = [...facts, ...describeOutcome(outcome)];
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
  const blocks = blocking > 0 ? `, blocking ${count(blocking, "key")}` : "";
  return `${paint("bold", cause)}: ${count(group.count, noun)}${from} (${sort})${blocks}`;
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
