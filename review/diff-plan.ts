// What the steps of a plan do to messages.
import { compare } from "../model/compare";
import { shortName } from "../model/paths";
import { code } from "../text/markdown";
import { readWithRows } from "../table/expand/rows";
import type { Located, StackDiff } from "../cli/reports/diff";
import { readPlanFile } from "./plan-file";
import { spell } from "./tool-words";

export interface LossOptions {
  /** Names, addresses or paths. */
  readonly allowLoss?: readonly string[];
  readonly allowUnprotected?: boolean;
}

export async function diffPlan(file: string, { allowLoss = [], allowUnprotected }: LossOptions): Promise<StackDiff> {
  const { tool, before, after, failure, unseen } = await readPlanFile(file);
  const [base, head] = [before, after].map((declared) => readWithRows(declared, []));
  const changes = compare(base, head!).map((change): Located => {
    const { resource, row, field } = change;
    // A plan cannot show that `migrate` has let the old subscription go.
    const level = change.move && change.action === "delete" ? "loss" : change.level;
    const isNamed = [resource, shortName(resource), row].some((name) => allowLoss.includes(name));
    const isAllowed = isNamed || (Boolean(allowUnprotected) && !change.protected);
    return { ...change, level, tool, field: field && spell(tool, field), ...(level === "loss" && { isAllowed }) };
  });
  const notes = [
    ...(failure ? [`it failed, so these are only the steps that it reached: ${code(failure.split("\n")[0]!)}`] : []),
    ...unseen.map((what) => `not seen: ${what}.`),
  ];
  return { stack: "plan", compared: !failure, changes, notes };
}
