// The catalogue of rules, on the resources that a plan will leave behind.
import { groupBy } from "../model/group-by";
import { findingsIn, inOrder, sift, withFixFor, type Finding } from "../model/judge";
import { readDeclared } from "../model/read/declared";
import { neighboursIn } from "../model/read/neighbours";
import type { Tool, ToolPlan } from "../model/read/tool-plan";
import { byPath, byQueue, type Declaration, type Position, type Topology } from "../model/topology";
import { replaceUnknowns } from "../model/unknown";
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

export interface PlanOptions extends Pick<CheckOptions, "allow" | "strict"> {
  /** Nothing but these plans makes a subscription or a grant, so what they lack is an error. */
  readonly complete?: boolean;
}

export async function checkPlan(files: readonly string[], options: PlanOptions): Promise<CheckedPlan> {
  return judgePlan(await readWholePlan(files, options.complete), options);
}

export function judgePlan(plan: ToolPlan, { allow = [], strict, complete }: PlanOptions = {}): CheckedPlan {
  const { after, scripts, unseen } = plan;
  const topology = readDeclared(after);
  const declarationOf = declarationsIn(topology);
  // A fix is in the words of the tool that manages its resource, and roots may differ in that.
  const tools = new Set(after.map(({ tool = plan.tool }) => tool));
  const all = [...tools].flatMap((tool) =>
    findingsIn(topology, { tool, scripts, isComplete: complete }).flatMap((finding) => {
      const declaration = declarationOf(finding.resource);
      return (declaration?.tool ?? plan.tool) === tool ? [asPlanFinding(finding, tool, declaration)] : [];
    }),
  );
  const { findings, allowed } = sift(inOrder(all), new Set(allow));
  return {
    ok: !findings.some(({ severity }) => severity === "error" || strict),
    format: plan.tool,
    topics: topology.topics.length,
    subscriptions: topology.subscriptions.length,
    findings,
    allowed,
    unseen,
  };
}

/** A finding on a topic that the plan does not hold belongs to a resource that names the topic. */
function declarationsIn({
  topics,
  subscriptions,
  schemas,
  others,
}: Topology): (path: string) => Declaration | undefined {
  const declared = byPath([...topics, ...subscriptions, ...schemas]);
  const sources = byQueue(subscriptions);
  const users = groupBy([...neighboursIn(others), ...subscriptions], ({ topic }) => topic);
  return (path) => (declared.get(path) ?? sources.get(path)?.[0] ?? users.get(path)?.[0])?.declaration;
}

function asPlanFinding(finding: Finding, tool: Tool, declaration: Declaration | undefined): PlanFinding {
  const isInTable = declaration && isOurAddress(declaration.address) && finding.severity !== "unknown";
  const fix = isInTable
    ? `Change ${declaration.name} in the table, or accept it with --allow.`
    : withFixFor(tool, finding).fix;
  const readable = (text: string): string => replaceUnknowns(text, () => "…");
  return {
    ...finding,
    message: readable(finding.message),
    fix: readable(fix),
    cause: finding.cause && readable(finding.cause),
    command: undefined,
    address: declaration?.address,
    position: declaration?.position,
  };
}
