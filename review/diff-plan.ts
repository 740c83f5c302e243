// What the steps of a plan do to messages.
import { compare } from "../model/compare";
import type { Change } from "../model/compare/change";
import { isProjectPath, shortName } from "../model/paths";
import { spellField } from "../model/read/tool-plan";
import { mayInclude, PUBLISHER, SUBSCRIBER } from "../model/roles";
import { isServiceAgent } from "../model/topology";
import { isOurAddress, readWithRows } from "../table/expand/rows";
import { firstLineAsCode } from "../text/markdown";
import type { ReviewedChange, StackDiff } from "./changes";
import { readPlanFiles } from "./plan-file";

export interface LossOptions {
  /** Names, addresses or paths. */
  readonly allowLoss?: readonly string[];
  readonly allowUnprotected?: boolean;
}

export async function diffPlan(
  files: readonly string[],
  { allowLoss = [], allowUnprotected }: LossOptions,
): Promise<StackDiff> {
  const { tool: firstTool, before, after, failure, unseen } = await readPlanFiles(files);
  const declared = new Map([...before, ...after].map((each) => [each.name, each]));
  const relevant = compare(readWithRows(before, []), readWithRows(after, [])).filter(
    (change) => !isOthersGrant(change) || isOurAddress(declared.get(change.row)?.address ?? ""),
  );
  const changes = relevant.map((change): ReviewedChange => {
    const { resource, row, field } = change;
    const tool = declared.get(row)?.tool ?? firstTool;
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

/** A project and a key serve other services too, whose grants there move no message. */
function isOthersGrant({ kind, resource, key: role, before: member }: Change): boolean {
  if (kind !== "grant" || !(isProjectPath(resource) || resource.includes("/keyRings/"))) return false;
  return !isServiceAgent(String(member)) && !mayInclude(role, PUBLISHER) && !mayInclude(role, SUBSCRIBER);
}
