// What `diff` finds, whether between two revisions or in a plan, and what it lets through.
import type { Change } from "../model/compare/change";
import type { Tool } from "../model/read/tool-plan";

/** A table's `position` is in the working tree, or for a key that was removed, at the base. */
export interface ReviewedChange extends Change {
  /** Set for a step of a plan. */
  readonly tool?: Tool;
  /** Set for a loss in a plan, where flags decide and not protection. */
  readonly isAllowed?: boolean;
  /** For a row that would be replaced or renamed: the YAML of the row to add instead. */
  readonly rowToAdd?: string;
}

export interface StackDiff {
  readonly stack: string;
  /** False if the base cannot be read. Finding no change then means nothing. */
  readonly compared: boolean;
  readonly changes: readonly ReviewedChange[];
  /** What limits the comparison, in Markdown. */
  readonly notes: readonly string[];
  /** The program only declares the table on both sides, so it was not run. */
  readonly skippedProgram?: boolean;
}

/** The keys that Google cannot change, and that a move can. */
export const MOVABLE = ["filter", "ordered", "isolateReplays"];

export function blocks({ level, isAllowed, protected: isProtected }: ReviewedChange): boolean {
  return level === "loss" && (isAllowed === undefined ? isProtected : !isAllowed);
}

export function fails(change: ReviewedChange, strict = false): boolean {
  return blocks(change) || (strict && Boolean(change.cannotTell));
}

export function allPass(diffs: readonly StackDiff[], strict = false): boolean {
  return diffs.every(({ compared, changes }) => compared && !changes.some((change) => fails(change, strict)));
}
