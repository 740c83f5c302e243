// The catalogue of rules, on the resources that a plan will leave behind.
import { findingsIn, sift, withFixFor, type Finding } from "../model/judge";
import { readDeclared } from "../model/read/declared";
import type { Tool } from "../model/read/tool-plan";
import { byPath, byQueue, type Declaration, type Position } from "../model/topology";
import { isOurAddress } from "../table/expand/rows";
import type { CheckOptions } from "./check-stacks";
import { readWholePlan } from "./plan-file";

/** A finding, with where its resource is declared. */
export interface PlanFinding extends Finding {
  readonly address?: string;
  readonly position?: Position;
}

export interface CheckedPlan {
  readonly ok: boolean;
  readonly format: Tool;
  readonly topics: number;
  readonly subscriptions: number;
  readonly findings: readonly PlanFinding[];
  readonly allowed: readonly PlanFinding[];
  readonly unseen: readonly string[];
}

export async function checkPlan(file: string, { allow = [], strict }: CheckOptions): Promise<CheckedPlan> {
  const { tool, after, unseen } = await readWholePlan(file);
  const topology = readDeclared(after);
  const { topics, subscriptions, schemas } = topology;
  const declared = byPath([...topics, ...subscriptions, ...schemas]);
  const sources = byQueue(subscriptions);
  const all = findingsIn(topology, tool).map((finding): PlanFinding => {
    // A finding on a dead-letter topic that the plan does not hold belongs to a subscription that names the topic.
    const declaration = (declared.get(finding.resource) ?? sources.get(finding.resource)?.[0])?.declaration;
    const { address, position } = declaration ?? {};
    return { ...finding, fix: fixIn(tool, finding, declaration), command: undefined, address, position };
  });
  const { findings, allowed } = sift(all, new Set(allow));
  const ok = !findings.some(({ severity }) => severity === "error" || strict);
  return { ok, format: tool, topics: topics.length, subscriptions: subscriptions.length, findings, allowed, unseen };
}

function fixIn(tool: Tool, finding: Finding, declaration: Declaration | undefined): string {
  if (declaration && isOurAddress(declaration.address) && finding.severity !== "unknown")
    return `Change ${declaration.name} in the table, or accept it with --allow.`;
  return withFixFor(tool, finding).fix;
}
