import { groupBy, type NonEmpty } from "../../model/group-by";
import type { Finding } from "../../model/judge";
import { printable, someOf } from "../../text/printable";
import { COLOURS, count, paint, print } from "../output";

type Located = Finding & { readonly address?: string };

interface Findings {
  readonly topics: number;
  readonly subscriptions: number;
  readonly findings: readonly Located[];
  readonly allowed: readonly Finding[];
}

/** `subject` is the project, or whatever else was judged. */
export function showFindings(subject: string, { topics, subscriptions, findings, allowed }: Findings): void {
  const groups = groupBy(findings, (finding) => finding.cause ?? finding);
  const lines = [...groups.values()].map((group) => describe(group, subject));
  const amount = (wanted: Finding["severity"]): number => findings.filter(({ severity }) => severity === wanted).length;
  const tally = [count(amount("error"), "error"), count(amount("warning"), "warning"), `${amount("unknown")} unknown`];
  const verdict = findings.length > 0 ? tally.join(", ") : "no findings";
  const accepted = allowed.length > 0 ? ` (${allowed.length} allowed)` : "";
  print(
    [
      ...lines,
      `${subject}, ${count(topics, "topic")} and ${count(subscriptions, "subscription")}: ${verdict}${accepted}`,
    ].join("\n"),
  );
}

const MOST_FIXES = 3;

/** One finding, or several that cannot tell for one cause, which is then said once. */
function describe(group: NonEmpty<Located>, subject: string): string {
  const [{ severity, message, cause = message }] = group;
  // A URN loses its parents' types, and a path in the judged project becomes `topic NAME`.
  const nameOf = ({ address, resource }: Located): string =>
    address?.replace(/(^|(?<=json:))[^.]*\$/, "") ??
    resource.replace(new RegExp(`^projects/${subject}/(\\w+)s/`), "$1 ");
  const titles = [...groupBy(group, ({ code }) => code)].map(([code, ofCode]) => {
    const names = someOf([...new Set(ofCode.map(nameOf))]);
    return `${paint(COLOURS[severity], `${severity} [${code}]`)} ${paint("bold", printable(names))}`;
  });
  const fixes = [...new Map(group.map((each) => [`${each.fix}\n${each.command}`, each])).values()];
  const isEachShown = fixes.length <= MOST_FIXES;
  return [
    ...titles,
    `  ${printable(group.length > 1 ? cause : message)}`,
    ...(isEachShown ? fixes : fixes.slice(0, 1)).flatMap(({ fix, command }) => [
      `  ${isEachShown ? "Fix" : "Fix, for the first (--json has each)"}: ${printable(fix)}`,
      ...(command ? [`    ${printable(command)}`] : []),
    ]),
    "",
  ].join("\n");
}
