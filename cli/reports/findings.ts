import { InvalidArgumentError, Option } from "@commander-js/extra-typings";
import { SEVERITIES, type Finding } from "../../model/rules/finding";
import { printable } from "../../text/printable";
import { nearest } from "../../text/suggest";
import { COLOURS, count, paint, print } from "../output";

interface Judged {
  readonly topics: number;
  readonly subscriptions: number;
  readonly findings: readonly (Finding & { readonly address?: string })[];
  readonly allowed: readonly Finding[];
}

export function allowOption(): Option<"--allow <code[:name]>", undefined, undefined, string[]> {
  return new Option(
    "--allow <code[:name]>",
    "accept a kind of finding, everywhere or on one resource (repeatable)",
  ).argParser(parseAllow);
}

function parseAllow(typed: string, earlier: string[] = []): string[] {
  const codes = [...Object.keys(SEVERITIES), "unknown"];
  const entries = typed.split(",").map((entry) => entry.trim());
  for (const [code = ""] of entries.map((entry) => entry.split(":"))) {
    if (codes.includes(code)) continue;
    const close = nearest(code, codes);
    throw new InvalidArgumentError(close ? `Did you mean ${close}?` : `Use one of ${codes.join(", ")}.`);
  }
  return [...earlier, ...entries];
}

/** `subject` is the project, or whatever else was judged. */
export function showFindings(subject: string, { topics, subscriptions, findings, allowed }: Judged): void {
  const lines = findings.map(({ severity, code, resource, address, message, fix, command }) => {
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
