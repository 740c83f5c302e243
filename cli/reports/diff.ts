import type { Change } from "../../model/compare";
import type { Revocation } from "../../model/compare/grants";
import type { Kind } from "../../model/compare/items";
import type { Move } from "../../model/compare/moves";
import { shortName } from "../../model/paths";
import type { Tool } from "../../model/read/tool-plan";
import type { Value } from "../../model/risks";
import { formatDuration } from "../../text/duration";
import { code, escapeMarkdown } from "../../text/markdown";
import { printable } from "../../text/printable";
import { migrate, safeWay } from "./safe-way";

/** A table's `position` is in the working tree, or for what was removed, at the base. */
export interface Located extends Change {
  /** For a step of a plan. */
  readonly tool?: Tool;
  /** For a loss in a plan, where protection does not decide. */
  readonly isAllowed?: boolean;
  /** For a row that would be replaced: the YAML of the row to add instead. */
  readonly rowToAdd?: string;
}

export interface StackDiff {
  readonly stack: string;
  /** False if the base cannot be read, so that no changes means nothing. */
  readonly compared: boolean;
  readonly changes: readonly Located[];
  /** Markdown: what limits the comparison. */
  readonly notes: readonly string[];
}

const TITLES = { loss: "Loses messages", weakened: "Weakens safety", other: "Other changes" } as const;
/** Keeps the report readable, and within the size of a GitHub comment. */
const MOST_LINES = 25;
const DURATIONS = /(ackDeadline|etention|expiration|Backoff|maxDuration|olderThan|before|for|renotify)$/;

const LOST: Record<Kind, string> = {
  subscription: "with its backlog",
  drain: "with its dead letters",
  topic: "and every subscription on it stops for good",
  "dead-letter topic": "and every subscription on it stops for good",
  "quarantine bucket": "with its records",
  "alert policy": "",
  grant: "",
  stack: "",
};

export function blocks({ level, isAllowed, protected: isProtected }: Located): boolean {
  return level === "loss" && (isAllowed === undefined ? isProtected : !isAllowed);
}

function describeMove(change: Located, move: Move): string {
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

/** The same change in several stacks is said once. */
export function toMarkdown(base: string | undefined, diffs: readonly StackDiff[], notes: readonly string[]): string {
  const all = diffs.flatMap(({ stack, changes }) => changes.map((change) => ({ stack, change })));
  const sections = Object.entries(TITLES).flatMap(([level, title]) => {
    const lines = new Map<string, string[]>();
    const ofLevel = all
      .filter(({ change }) => change.level === level)
      .sort((a, b) => Number(blocks(b.change)) - Number(blocks(a.change)));
    for (const { stack, change } of ofLevel) {
      const line = describe(change);
      lines.set(line, [
        ...(lines.get(line) ?? []),
        code(stack) + (change.level === "loss" && change.protected ? " (**protected**)" : ""),
      ]);
    }
    const shown = [...lines].slice(0, MOST_LINES).map(([line, stacks]) => `- ${stacks.join(", ")}: ${line}`);
    const more = lines.size > MOST_LINES ? [`- and ${lines.size - MOST_LINES} more, which \`--json\` lists`] : [];
    return lines.size > 0 ? [`### ${title}`, [...shown, ...more].join("\n").trimEnd()] : [];
  });
  const remarks = [...notes, ...diffs.flatMap(({ stack, notes }) => notes.map((note) => `${code(stack)}: ${note}`))];
  return [
    `## Pub/Sub changes ${base ? `since ${code(base)}` : "in this plan"}`,
    verdict(diffs, remarks.length > 0),
    ...sections,
    ...remarks.map((remark) => `> ${remark}`),
  ].join("\n\n");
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

function describe(change: Located): string {
  const { level, action, kind, resource, row, key, field, before, after } = change;
  if (change.move) return describeMove(change, change.move);
  if (change.how) return describeRevocation(change, change.how);
  const subject = `the ${kind}${resource ? ` ${code(shortName(resource))}` : field === "" ? ` ${code(row)}` : ""}`;
  if (kind === "alert policy" && action === "delete") return `deletes ${subject}.`;
  if (action === "delete" && level !== "loss") return `stops managing ${subject}, which stays as it is.`;
  if (action === "create") return `${key === "adopt" ? "adopts" : "creates"} ${subject}.`;
  const path = code(
    key === "namePrefix" || key === "gcp:project"
      ? key
      : [row, key === "address" ? "" : (field ?? key)].filter(Boolean).join("."),
  );
  const edit = `${path} ${key ? describeEdit(key, before, after) : "is marked for replacement"}`;
  const place = change.position ? ` (${code(`${change.position.file}:${change.position.line}`)})` : "";
  if (change.cannotTell) return `${edit}${place}. **Cannot tell** what that does; read \`pulumi preview\`.`;
  if (level !== "loss") return `${edit}${place}.`;
  const what = {
    update: `${edit}, which ${change.cause ? escapeMarkdown(change.cause) : "deletes older messages at once"}`,
    replace: `${edit}, which **replaces** ${subject}, ${LOST[kind]}`,
    delete: `${path} ${key === "address" ? `has a new ${change.tool === "terraform" ? "address" : "URN"}` : key ? "changes" : "is removed"}, which **deletes** ${subject}, ${LOST[kind]}`,
  }[action];
  // Indented text is code in Markdown, whatever it holds.
  const rowToAdd = change.rowToAdd
    ? `\n\n${change.rowToAdd
        .split("\n")
        .map((line) => `      ${printable(line)}`)
        .join("\n")}\n`
    : "";
  return `${what}${place}.\n  Safe way: ${safeWay(change)}${rowToAdd}`;
}

function describeRevocation(change: Located, how: Revocation): string {
  const [row, role, member, by] = [change.row, change.key, change.before, change.after].map((each) =>
    code(String(each)),
  );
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
  if (Array.isArray(before) || Array.isArray(after)) {
    const [old, now] = [before ?? [], after ?? []] as [string[], string[]];
    const listed = (verb: string, from: string[], without: string[]): string[] => {
      const rest = from.filter((each) => !without.includes(each));
      return rest.length > 0 ? [`${verb} ${rest.map(code).join(", ")}`] : [];
    };
    return [...listed("gains", now, old), ...listed("loses", old, now)].join(" and ") || "is empty";
  }
  if (key === "strictOrder" && before === true && after === undefined)
    return "is no longer written, so Google's backstop goes";
  if (before === true || after === true) return `is switched ${after ? "on" : "off"}`;
  if (key === "schema.deleted") return `still has the schema ${code(shortName(String(before)))} when that is deleted`;
  if (key === "schema.definition" || key === "conditions" || before === after) return "changes";
  const show = (value: Value): string =>
    code(typeof value === "number" && DURATIONS.test(key) ? formatDuration(value) : String(value));
  if (before === undefined) return `is set to ${show(after)}`;
  return after === undefined ? `is no longer ${show(before)}` : `goes from ${show(before)} to ${show(after)}`;
}

export function asPlainText(change: Located): string {
  return describe({ ...change, position: undefined, rowToAdd: undefined })
    .replace(/\*\*|`/g, "")
    .replace(/\n */g, " ");
}

export function withSafeWays(diff: StackDiff): object {
  const changes = diff.changes.map((change) => ({
    ...change,
    safeWay: change.level === "loss" ? safeWay(change) : undefined,
  }));
  return { ...diff, changes };
}
