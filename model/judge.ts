// Runs the catalogue of rules: on a table, and on the resources of a program, a plan or a live project.
import { shortName } from "./paths";
import type { Tool } from "./read/tool-plan";
import type { ResolvedTable } from "./resolved";
import { CATALOGUE } from "./rules";
import { Context, type PlanScope } from "./rules/support/context";
import { factsIn, NOT_KNOWN_YET, NOT_MANAGED } from "./rules/support/facts";
import type { Manager, Rule, TableVerdict, Verdict } from "./rules/support/rule";
import type { Topology } from "./topology";

export const RULES: readonly Rule[] = CATALOGUE;

/** The codes that a table's `allow` takes. */
export type WarningCode = Extract<(typeof CATALOGUE)[number], { severity: "warning"; table: unknown }>["code"];
export const WARNING_CODES = RULES.filter((rule) => rule.severity === "warning" && rule.table).map(({ code }) => code);

/** The codes that `--allow` takes. */
export const FINDING_CODES = RULES.filter(judgesResources).map(({ code }) => code);

export function judgesResources(rule: Rule): boolean {
  return Boolean(rule.topic || rule.subscription || rule.queue || rule.intended || rule.project);
}

/** A rule's verdict on a table. */
export interface TableFinding extends TableVerdict, Pick<Rule, "code" | "severity"> {}

export function judgeTable(table: ResolvedTable, severities: readonly Rule["severity"][]): TableFinding[] {
  return RULES.filter(({ severity }) => severities.includes(severity)).flatMap((rule) =>
    [...(rule.table?.(table) ?? [])].map((verdict) => ({ code: rule.code, severity: rule.severity, ...verdict })),
  );
}

/** A rule's verdict on a resource, as `--json` gives it. */
export interface Finding {
  readonly code: string;
  /** `unknown` means that the fault could be neither confirmed nor ruled out. */
  readonly severity: "error" | "warning" | "unknown";
  /** A full path. */
  readonly resource: string;
  readonly message: string;
  readonly fix: string;
  /** For a POSIX shell. It never deletes anything. */
  readonly command?: string;
  /** Why it is `unknown`, in words that all the findings with that cause share. */
  readonly cause?: string;
}

/** One rule on one resource. It has no effects, so a caller that must fetch a fact can stop it and run it again. */
export type Check = () => Finding[];

export function checksOf(context: Context): Check[] {
  const topics = [...context.topics.values()];
  const subscriptions = [...context.subscriptions.values()];
  const intended = [...context.intended.resources.values()];

  return RULES.flatMap((rule) => {
    const checks = <T extends { readonly path: string }>(
      subjects: readonly T[],
      judge: ((subject: T, context: Context) => Iterable<Verdict>) | undefined,
    ): Check[] => {
      if (!judge) return [];
      return subjects.map((subject) => () => findingsOf(rule, judge(subject, context), subject.path));
    };
    return [
      ...checks(topics, rule.topic),
      ...checks(subscriptions, rule.subscription),
      ...checks(context.queues, rule.queue),
      ...checks(intended, rule.intended),
      () => findingsOf(rule, rule.project?.(context) ?? []),
    ];
  });
}

function findingsOf({ code, severity }: Rule, verdicts: Iterable<Verdict>, subject = ""): Finding[] {
  if (severity === "note") return [];
  return [...verdicts].map(({ resource = subject, message, fix, command, isUncertain, cause }) => ({
    code,
    severity: isUncertain ? "unknown" : severity,
    resource,
    message,
    fix,
    command,
    cause,
  }));
}

/** Judges what a program declares, or with `scope`, a plan. */
export function findingsIn(topology: Topology, scope?: PlanScope): Finding[] {
  const context = new Context({ ...topology, ...scope }, factsIn(topology));
  return inOrder(checksOf(context).flatMap((check) => check()));
}

const GRAVEST_FIRST: readonly Finding["severity"][] = ["error", "warning", "unknown"];

/** Sorts findings, and drops repeats: one unreadable fact often stops the checks of many resources. */
export function inOrder<T extends Finding>(findings: readonly T[]): T[] {
  const sortKey = ({ severity, code, resource, message, fix }: Finding): string =>
    [GRAVEST_FIRST.indexOf(severity), code, resource, message, fix].join(" ");
  const unique = new Map(findings.map((each) => [sortKey(each), each]));
  return [...unique].sort(([a], [b]) => (a < b ? -1 : 1)).map(([, finding]) => finding);
}

const PLAN_AGAIN: Record<Tool, string> = { terraform: "Plan again", pulumi: "Preview again" };

/** The finding with the fix for whatever manages its resource, since the next deployment would undo a fix by hand. */
export function withFixFor(manager: Manager, finding: Finding): Finding {
  if (manager !== "table" && finding.cause) {
    const orAudit = "or run `reliable-pubsub audit` after the deployment.";
    const settled = {
      [NOT_KNOWN_YET]: `${PLAN_AGAIN[manager]} once the topics exist, ${orAudit}`,
      [NOT_MANAGED]: `Give the plan that manages that topic as another --plan, ${orAudit}`,
    }[finding.cause];
    return { ...finding, fix: settled ?? finding.fix };
  }
  const fix = RULES.find(({ code }) => code === finding.code)?.fixes?.[manager];
  // A deployment does not help where a live project could not be read.
  const isUnread = manager === "table" && finding.severity === "unknown" && !finding.command;
  if (!fix || isUnread) return finding;
  return { ...finding, fix, command: undefined };
}

/** `accepted` holds `CODE`, or `CODE:NAME` for one resource. `unknown` stands for all findings of that severity. */
export function sift<T extends Finding>(
  all: readonly T[],
  accepted: ReadonlySet<string>,
): { findings: T[]; allowed: T[] } {
  const isAllowed = ({ code, severity, resource }: Finding): boolean =>
    [code, severity].some((kind) =>
      [kind, `${kind}:${resource}`, `${kind}:${shortName(resource)}`].some((entry) => accepted.has(entry)),
    );
  return { findings: all.filter((each) => !isAllowed(each)), allowed: all.filter(isAllowed) };
}
