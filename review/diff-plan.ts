// What the steps of a plan do to messages.
import { compare } from "../model/compare";
import { shortName } from "../model/paths";
import { spellField } from "../model/read/tool-plan";
import { readWithRows } from "../table/expand/rows";
import { firstLineAsCode } from "../text/markdown";
import type { ReviewedChange, StackDiff } from "./changes";
import { readPlanFile } from "./plan-file";

export interface LossOptions {
  /** Names, addresses or paths. */
  readonly allowLoss?: readonly string[];
  readonly allowUnprotected?: boolean;
}

export async function diffPlan(file: string, { allowLoss = [], allowUnprotected }: LossOptions): Promise<StackDiff> {
  const { tool, before, after, failure, unseen } = await readPlanFile(file);
  const changes = compare(readWithRows(before, []), readWithRows(after, [])).map((change): ReviewedChange => {
    const { resource, row, field } = change;
    // A plan cannot show that `migrate` has let the old subscription go.
    const level = change.move && change.action === "delete" ? "loss" : change.level;
    const isNamed = [resource, shortName(resource), row].some((name) => allowLoss.includes(name));
    const isAllowed = isNamed || (Boolean(allowUnprotected) && !change.protected);
    return { ...change, level, tool, field: field && spellField(tool, field), ...(level === "loss" && { isAllowed }) };
  });
  const notes = [
    ...(failure ? [`it failed, so these are only the steps that it reached: ${firstLineAsCode(failure)}`] : []),
    ...unseen.map((what) => `not seen: ${what}.`),
  ];
  return { stack: "plan", compared: !failure, changes, notes };
}
