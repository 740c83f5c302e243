// What resolving a table gives, with the verdicts of the catalogue of rules.
import { judgeTable, type TableFinding } from "../../model/judge";
import { subscriptionPath, topicPath } from "../../model/paths";
import type { ResolvedSubscription, ResolvedTable, ResolvedTopic } from "../../model/resolved";
import { throwErrors, type Path, type Problem } from "../problems";

export interface Resolution {
  /** Filled in as far as possible. Deploy it only if `problems` has no error. */
  readonly resolved: ResolvedTable;
  readonly problems: readonly Problem[];
  /** The warnings that rows accept, each as `CODE:PATH`, which is how `audit --allow` takes them. */
  readonly allowed: readonly string[];
}

/** The diagnostics channel on which each component announces its resolution. It changes with that type's shape. */
export const RESOLUTIONS_CHANNEL = "reliable-pubsub:resolutions";

/** The resolved table, if it may be deployed. */
export function deployable({ resolved, problems }: Resolution): ResolvedTable {
  throwErrors(problems);
  return resolved;
}

/** `allowedAt` gives the codes that a row accepts, by the row's path, which is empty for the top level. */
export function applyRules(
  table: ResolvedTable,
  allowedAt: (row: Path) => readonly string[],
): Pick<Resolution, "problems" | "allowed"> {
  const findings = judgeTable(table, ["error", "warning"]);
  const isAllowed = ({ code, row }: TableFinding): boolean => allowedAt(pathOfRow(row)).includes(code);
  return {
    problems: findings.filter((each) => !isAllowed(each)).map(asProblem),
    allowed: findings.filter(isAllowed).flatMap(({ code, row }) => (row ? `${code}:${resourceOf(row)}` : [])),
  };
}

/** The catalogue's advice, which only `check` shows. */
export function notesOn(table: ResolvedTable): Problem[] {
  return judgeTable(table, ["note"]).map(asProblem);
}

function asProblem({ severity, row, key, message, code }: TableFinding): Problem {
  return { severity, path: [...pathOfRow(row), ...(key?.split(".") ?? [])], message, code };
}

function pathOfRow(row: ResolvedTopic | ResolvedSubscription | undefined): Path {
  if (!row) return [];
  return ["topic" in row ? "subscriptions" : "topics", row.row];
}

function resourceOf(row: ResolvedTopic | ResolvedSubscription): string {
  return "topic" in row ? subscriptionPath(row.project, row.name) : topicPath(row.project, row.name);
}
