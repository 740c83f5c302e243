// The audit's rules and Google's limits, on what a plan will leave behind.
import { note, printJson } from "../cli/output";
import { annotate } from "../cli/reports/annotations";
import { showFindings } from "../cli/reports/findings";
import { readDeclared } from "../model/read/declared";
import type { ToolPlan } from "../model/read/tool-plan";
import { findingsIn, inOrder, sift } from "../model/rules";
import type { Finding } from "../model/rules/finding";
import { byPath, byQueue, type Topology } from "../model/topology";
import { isOurAddress } from "../table/expand/rows";
import { refusalsIn } from "../table/google-limits";
import { readWholePlan } from "./plan-file";
import { fixFor, spell } from "./tool-words";

export interface PlanOptions {
  readonly allow?: string[];
  readonly strict?: boolean;
  readonly json?: boolean;
}

export function refusalsOf({ tool }: ToolPlan, topology: Topology): Finding[] {
  return refusalsIn(topology, (field) => spell(tool, field));
}

/** Prints the result, and says whether the plan passes. */
export async function checkPlan(file: string, { allow = [], strict, json }: PlanOptions): Promise<boolean> {
  const plan = await readWholePlan(file);
  const { tool, unseen } = plan;
  const topology = readDeclared(plan.after);
  const { topics, subscriptions, schemas } = topology;
  const declared = byPath([...topics, ...subscriptions, ...schemas]);
  const sources = byQueue(subscriptions);
  const located = inOrder([...refusalsOf(plan, topology), ...findingsIn(topology)]).map((finding) => {
    // A finding on a dead-letter topic that the plan does not hold belongs to a subscription that names it.
    const { name, address, position } =
      (declared.get(finding.resource) ?? sources.get(finding.resource)?.[0])?.declaration ?? {};
    const fix =
      address && isOurAddress(address) && finding.severity !== "unknown"
        ? `Change ${name!} in the table, or accept it with --allow.`
        : fixFor(tool, finding);
    return { ...finding, fix, command: undefined, address, position };
  });
  const { findings, allowed } = sift(located, new Set(allow));
  const ok = !findings.some(({ severity }) => severity === "error" || strict);

  const result = { topics: topics.length, subscriptions: subscriptions.length, findings, allowed };
  if (json) printJson({ ok, format: tool, ...result, unseen });
  else showFindings("The plan", result);
  for (const what of json ? [] : unseen) note(`Not seen: ${what}.`);
  for (const { severity, message, fix, position } of findings) annotate(severity, `${message} ${fix}`, position);
  return ok;
}
