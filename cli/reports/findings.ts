import type { Finding } from "../../model/judge";
import { printable } from "../../text/printable";
import { COLOURS, count, paint, print } from "../output";

interface Findings {
  readonly topics: number;
  readonly subscriptions: number;
  readonly findings: readonly (Finding & { readonly address?: string })[];
  readonly allowed: readonly Finding[];
}

/** `subject` is the project, or whatever else was judged. */
export function showFindings(subject: string, { topics, subscriptions, findings, allowed }: Findings): void {
  const lines = findings.map(({ severity, code, resource, address, message, fix, command }) => {
    // A URN loses its parents' types, and a path in the judged project becomes `topic NAME`.
    const name =
      address?.replace(/^[^.]*\$/, "") ?? resource.replace(new RegExp(`^projects/${subject}/(\\w+)s/`), "$1 ");
    const title = `${paint(COLOURS[severity], `${severity} [${code}]`)} ${paint("bold", printable(name))}`;
    return `${title}\n  ${printable(message)}\n  Fix: ${printable(fix)}${command ? `\n    ${printable(command)}` : ""}\n`;
  });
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
