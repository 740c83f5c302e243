// The end of replay, split, quarantine and restore: as text, as JSON and as a post-mortem draft.
import type { Outcome } from "../../../operations/dlq/outcome";
import type { SendFindings } from "../../../operations/dlq/sending/sender";
import { code, escapeMarkdown } from "../../../text/markdown";
import { count, paint, print } from "../../output";
import { nextCommand, restoreCommand } from "./advice";
import type { Ending, Session } from "./session";
import { describeReading, say, warn } from "./text";

type AnyOutcome = Outcome & Partial<SendFindings>;

export interface Story {
  readonly command: string;
  /** Sentences that only this command has. */
  readonly facts?: readonly (string | false)[];
  /** Lines for the terminal alone. */
  readonly details?: readonly string[];
}

export function endingOf(session: Session, outcome: AnyOutcome, story: Story): Ending {
  const { isDone } = require("../../../operations/dlq/outcome") as typeof import("../../../operations/dlq/outcome");
  const { drain, notes } = outcome;
  const sentences = [...(story.facts ?? []), ...describe(outcome)].filter((line) => typeof line === "string");
  const headline = `${drain}${outcome.dryRun ? " (dry run)" : ""}: ${totalsOf(outcome)}`;
  return {
    ok: isDone(outcome),
    json: outcome,
    show() {
      print(paint("bold", headline));
      [...sentences, ...(story.details ?? [])].forEach(say);
      warn(notes);
    },
    report: (by) =>
      draft(
        story.command,
        { ...outcome, project: session.connection.project, by },
        [...sentences, ...notes],
        tablesOf(outcome, session, story.command === "restore" ? restoreCommand : nextCommand),
      ),
  };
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
  return [
    outcome.targets.length > 0 && `To: ${outcome.targets.join(", ")}`,
    stopped && `Stopped early. ${stopped}`,
    ...problems.map(
      ({ result, count: amount, ids, reason }) => `${amount} ${result} (${some(ids, amount)}): ${reason}`,
    ),
    notFound.length > 0 && `Not found, or not selected: ${some(notFound, notFound.length)}.`,
    arrivedLater > 0 && `${count(arrivedLater, "message")} arrived after the start, and stayed.`,
    overtaking > 0 &&
      `${count(overtaking, "message")} ${outcome.dryRun ? "would overtake" : "overtook"} an earlier one of the same key; --keep-order prevents that.`,
    stragglers > 0 &&
      `${count(stragglers, "message")} with a key came only after sending had begun, and may be out of order; use a longer --wait.`,
    ties?.count &&
      `Order unknown for ${count(ties.count, "pair")} that neither publish time nor eventSeq tells apart: ${some(pairs, ties.count)}.`,
    withoutEventId &&
      `${count(withoutEventId, "message")} had no eventId, so a consumer that had partly handled one may repeat its effect.`,
    reading && describeReading(reading),
  ].filter((line) => typeof line === "string");
}

const table = (head: readonly string[], rows: readonly (readonly (string | number)[])[]): string =>
  [head, head.map(() => "---"), ...rows].map((cells) => `| ${cells.join(" | ")} |`).join("\n");

export function tablesOf({ counts, seen, groups }: Outcome, session: Session, advise = nextCommand): string[] {
  const causes = groups.map((group) => [
    code(group.source),
    `${group.cause ?? ""} ${code(group.pattern)}`,
    group.count,
    code(`${group.exampleId}: ${group.reason}`),
    `${group.first.toISOString()} to ${group.last.toISOString()}`,
    code(advise(group, groups, session).command),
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

export function draft(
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
