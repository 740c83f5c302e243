// Finds the faults of a live project that lose messages later, and quietly. It only reads.
import { subscriptionPath } from "../../model/paths";
import { checksOf, inOrder, sift } from "../../model/rules";
import { contextOf } from "../../model/rules/context";
import type { Finding } from "../../model/rules/finding";
import { hazardsOf } from "../../model/rules/subscriptions";
import { byPath, type Resource } from "../../model/topology";
import type { ResolvedTable } from "../../model/resolved";
import type { Problem } from "../../table/problems";
import type { Resolution } from "../../table/resolve/table";
import { topologyOf } from "../../table/expand";
import type { LiveProject } from "../project";
import { liveFacts, withFacts } from "../project/facts";
import { checkBacklogs } from "./backlogs";

export interface AuditOptions {
  /** The stack that owns the project, for drift and orphans. */
  readonly stack?: Resolution;
  /** A project whose metrics scope includes this one, and whose alert policies therefore count too. */
  readonly alertsProject?: string;
  /** Findings to accept: `CODE`, or `CODE:NAME` for one resource. `unknown` stands for all of that severity. */
  readonly allow?: readonly string[];
}

export interface Audit {
  readonly project: string;
  readonly topics: number;
  readonly subscriptions: number;
  /** Errors first, then warnings, then what is unknown. */
  readonly findings: readonly Finding[];
  /** Those that `allow` accepts, here or in the table. */
  readonly allowed: readonly Finding[];
}

export async function audit(
  live: LiveProject,
  { stack, alertsProject, allow = [] }: AuditOptions = {},
): Promise<Audit> {
  const [topics, subscriptions] = await Promise.all([live.topics(), live.subscriptions()]);
  const context = contextOf({ topics, subscriptions }, liveFacts(live, alertsProject));
  const intended = stack && topologyOf(stack.resolved);
  const found = await Promise.all([
    checkBacklogs(live.connection, context),
    ...checksOf(context, intended).map(withFacts),
  ]);

  const owned = byPath<Resource>(intended ? [...intended.topics, ...intended.subscriptions] : []);
  const findings = inOrder(found.flat()).map((each) => (owned.has(each.resource) ? throughTheTable(each) : each));
  const accepted = new Set([...allow, ...(stack ? allowedByTable(stack.resolved, stack.problems) : [])]);
  return {
    project: live.project,
    topics: topics.length,
    subscriptions: subscriptions.length,
    ...sift(findings, accepted),
  };
}

/** The next `up` would undo a change by hand to what the stack owns. */
function throughTheTable(finding: Finding): Finding {
  if (finding.code === "deleted-dead-letter-topic" || finding.code === "deleted-topic") {
    const save =
      "First empty the subscriptions that were on the topic, a drain with `dlq quarantine NAME --drain NAME --all`.";
    return {
      ...finding,
      command: undefined,
      fix: `${save} Only then run \`pulumi up --refresh\`, which replaces them.`,
    };
  }
  if (!finding.command || finding.code === "unread-backlog" || finding.code === "unfinished-move") return finding;
  return { ...finding, command: undefined, fix: "See that the table asks for it, then run `pulumi up --refresh`." };
}

/** A row that has one of these faults, and gets no warning from `check`, lists it under `allow`. */
function allowedByTable({ project, subscriptions }: ResolvedTable, problems: readonly Problem[]): string[] {
  const warned = new Set(problems.map(({ code, path }) => `${code}:${path[1]}`));
  return subscriptions.flatMap((each) =>
    hazardsOf(each)
      .filter((code) => !warned.has(`${code}:${each.row}`))
      .map((code) => `${code}:${subscriptionPath(project, each.name)}`),
  );
}
