import type { Move, ResourceKind, Revocation } from "../../model/compare/change";
import { groupBy } from "../../model/group-by";
import { shortName } from "../../model/paths";
import type { Value } from "../../model/risks";
import { blocks, type ReviewedChange, type StackDiff } from "../../review/changes";
import { formatDuration } from "../../text/duration";
import { code, escapeMarkdown } from "../../text/markdown";
import { printable } from "../../text/printable";
import { SKIPPED_PROGRAM } from "./check";
import { migrate, safeWay } from "./safe-way";

const TITLES = { loss: "Loses messages", weakened: "Weakens safety", other: "Other changes" } as const;
/** Keeps the report readable, and within the size of a GitHub comment. */
const MOST_LINES = 25;
const DURATIONS = /(ackDeadline|etention|expiration|Backoff|maxDuration|olderThan|before|for|renotify)$/;

const LOST: Record<ResourceKind, string> = {
  subscription: "with its backlog",
  drain: "with its dead letters",
  topic: "and every subscription on it stops for good",
  "dead-letter topic": "and every subscription on it stops for good",
  "quarantine bucket": "with its records",
  "alert policy": "",
  grant: "",
  stack: "",
};

function describeMove(change: ReviewedChange, move: Move): string {
  const names = `the move from ${code(move.from)} to ${code(move.to)}`;
  if (change.level === "loss" && change.protected) {
    const what =
      change.action === "create"
        ? `starts ${names} without waiting, which breaks order`
        : `ends ${names}, and ${code(move.from)} is still protected`;
    return `${what}.\n  Safe way: ${safeWay(change)}`;
  }
  return change.action === "create"
    ? `**starts** ${names}. After the deployment, run ${migrate(move)}.`
    : `**ends** ${names}, and deletes ${code(move.from)}. Merge it only when ${migrate(move)} says that it can go.`;
}

export function toMarkdown(base: string | undefined, diffs: readonly StackDiff[], notes: readonly string[]): string {
  const remarks = [...notes, ...diffs.flatMap(({ stack, notes }) => notes.map((note) => `${code(stack)}: ${note}`))];
  return [
    `## Pub/Sub changes ${base ? `since ${code(base)}` : "in this plan"}`,
    verdict(diffs, remarks.length > 0),
    ...Object.entries(TITLES).flatMap(([level, title]) => section(title, level, diffs)),
    ...remarks.map((remark) => `> ${remark}`),
    ...(diffs.some(({ skippedProgram }) => skippedProgram) ? [SKIPPED_PROGRAM] : []),
  ].join("\n\n");
}

/** The changes of one level, those that block first. The same change in several stacks is said once. */
function section(title: string, level: string, diffs: readonly StackDiff[]): string[] {
  const found = diffs
    .flatMap(({ stack, changes }) => changes.map((change) => ({ stack, change })))
    .filter(({ change }) => change.level === level && !isSaidByItsRename(change))
    .sort((a, b) => Number(blocks(b.change)) - Number(blocks(a.change)));
  if (found.length === 0) return [];
  const lines = [...groupBy(found, ({ change }) => describe(change))].map(([description, occurrences]) => {
    const stacks = occurrences.map(
      ({ stack, change }) => code(stack) + (level === "loss" && change.protected ? " (**protected**)" : ""),
    );
    return `- ${stacks.join(", ")}: ${description}`;
  });
  const more = lines.length > MOST_LINES ? [`- and ${lines.length - MOST_LINES} more, which \`--json\` lists`] : [];
  return [`### ${title}`, [...lines.slice(0, MOST_LINES), ...more].join("\n").trimEnd()];
}

/** A rename is one mistake, so only the old subscription's deletion is shown. */
function isSaidByItsRename({ rename, kind, action }: ReviewedChange): boolean {
  return rename !== undefined && !(kind === "subscription" && action === "delete");
}

function verdict(diffs: readonly StackDiff[], hasNotes: boolean): string {
  const changes = diffs.flatMap((diff) => diff.changes);
  const isPlan = changes.some(({ tool }) => tool);
  if (changes.some(blocks)) return `**Blocked: this change loses messages${isPlan ? "" : " in a protected row"}.**`;
  if (changes.some(({ level }) => level === "loss"))
    return `**This change loses messages**, ${isPlan ? "where that is allowed" : "in rows that are not protected"}.`;
  if (diffs.some(({ compared }) => !compared)) return "**A stack was not compared**, so a loss could go unseen.";
  if (changes.some(({ cannotTell }) => cannotTell)) return "**Cannot tell** whether this change loses messages.";
  return `No ${changes.length > 0 ? "loss" : "change"} found${hasNotes ? ", but read the notes" : ""}.`;
}

function describe(change: ReviewedChange): string {
  const { level, action, kind, key, before, after, position } = change;
  if (change.move) return describeMove(change, change.move);
  if (change.how) return describeRevocation(change, change.how);
  const subject = subjectOf(change);
  if (kind === "alert policy" && action === "delete") return `deletes ${subject}.`;
  if (action === "delete" && level !== "loss") return `stops managing ${subject}, which stays as it is.`;
  if (action === "create") return `${key === "adopt" ? "adopts" : "creates"} ${subject}.`;

  const edit = `${pathOf(change)} ${key ? describeEdit(key, before, after) : "is marked for replacement"}`;
  const where = position ? ` (${code(`${position.file}:${position.line}`)})` : "";
  const effect = change.cause ? `, which ${escapeMarkdown(change.cause)}` : "";
  if (change.cannotTell) {
    const doubt = effect ? "whether the consumer uses the client" : "what that does; read `pulumi preview`";
    return `${edit}${effect}${where}. **Cannot tell** ${doubt}.`;
  }
  if (level !== "loss") return `${edit}${effect}${where}.`;
  const loss = {
    update: `${edit}${effect || ", which deletes older messages at once"}`,
    replace: `${edit}, which **replaces** ${subject}, ${LOST[kind]}`,
    delete: `${pathOf(change)} ${describeRemoval(change)}, which **deletes** ${subject}, ${LOST[kind]}`,
  }[action];
  const rowToAdd = change.rowToAdd ? `\n\n${asCodeBlock(change.rowToAdd)}\n` : "";
  return `${loss}${where}.\n  Safe way: ${safeWay(change)}${rowToAdd}`;
}

function subjectOf({ kind, resource, row, field }: ReviewedChange): string {
  if (resource) return `the ${kind} ${code(shortName(resource))}`;
  // A plain resource without a path, such as an alert policy, goes by the name that its author gave it.
  return field === "" ? `the ${kind} ${code(row)}` : `the ${kind}`;
}

/** Where the edit is written. */
function pathOf({ row, key, field }: ReviewedChange): string {
  if (key === "namePrefix" || key === "gcp:project") return code(key);
  if (key.startsWith("kmsKey.")) return code(row);
  return code([row, key !== "address" && (field ?? key)].filter(Boolean).join("."));
}

function describeRemoval({ key, tool, rename }: ReviewedChange): string {
  if (rename) return `is renamed to ${code(rename.to)} without \`formerly\``;
  if (key === "address") return `has a new ${tool === "terraform" ? "address" : "URN"}`;
  return key ? "changes" : "is removed";
}

/** Indented text is code in Markdown, whatever it holds. */
function asCodeBlock(text: string): string {
  const lines = text.split("\n").map((line) => `      ${printable(line)}`);
  return lines.join("\n");
}

function describeRevocation(change: ReviewedChange, how: Revocation): string {
  const row = code(change.row);
  const role = code(change.key);
  const member = code(String(change.before));
  const by = code(String(change.after));
  const target = code(shortName(change.resource));
  const revokes = `${change.cannotTell ? "may revoke" : "**revokes**"} ${role} from ${member} on ${target}`;
  return {
    moved: `The grant ${row} becomes ${by}, which ${revokes}.\n  Safe way: ${safeWay(change)}`,
    overridden: `${by} sets all of a role's members, which ${revokes}.\n  Safe way: ${safeWay(change)}`,
    dropped: `Replacing ${target} **drops** ${role} of ${member}, until the next deployment applies ${row} again.`,
    "left the project": `${row} no longer gives Pub/Sub's service agent ${role} on the project, which dead-lettering may rest on.`,
  }[how];
}

function describeEdit(key: string, before: Value, after: Value): string {
  if (Array.isArray(before) || Array.isArray(after)) return describeListEdit(asList(before), asList(after));
  if (key === "strictOrder" && before === true && after === undefined)
    return "is no longer written, so Google's backstop goes";
  if (key === "kmsKey.destroyed") return `was encrypted with the key ${code(String(before))}, and that is destroyed`;
  if (key === "kmsKey.revoked")
    return `needs the key ${code(String(before))}, and Pub/Sub's agent loses its grant on that`;
  if (before === true || after === true) return `is switched ${after ? "on" : "off"}`;
  if (key === "schema.deleted") return `still has the schema ${code(shortName(String(before)))} when that is deleted`;
  if (key === "schema.definition" || key === "conditions" || before === after) return "changes";
  const show = (value: Value): string =>
    code(typeof value === "number" && DURATIONS.test(key) ? formatDuration(value) : String(value));
  if (before === undefined) return `is set to ${show(after)}`;
  return after === undefined ? `is no longer ${show(before)}` : `goes from ${show(before)} to ${show(after)}`;
}

/** A whole list that is not known yet is one mark. */
function asList(value: Value): string[] {
  return [value ?? []].flat().map(String);
}

function describeListEdit(before: readonly string[], after: readonly string[]): string {
  const gained = after.filter((each) => !before.includes(each)).map(code);
  const lost = before.filter((each) => !after.includes(each)).map(code);
  const parts = [gained.length > 0 && `gains ${gained.join(", ")}`, lost.length > 0 && `loses ${lost.join(", ")}`];
  return parts.filter(Boolean).join(" and ") || "is empty";
}

export function asPlainText(change: ReviewedChange): string {
  return describe({ ...change, position: undefined, rowToAdd: undefined })
    .replace(/\*\*|`/g, "")
    .replace(/\n */g, " ");
}

export function diffAsJson(diff: StackDiff): object {
  const changes = diff.changes.map((change) => ({
    ...change,
    safeWay: change.level === "loss" ? safeWay(change) : undefined,
  }));
  return { stack: diff.stack, compared: diff.compared, changes, notes: diff.notes };
}
