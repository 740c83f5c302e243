// The options that `check`, `diff`, `rehearse` and `audit` share.
import { InvalidArgumentError, Option } from "@commander-js/extra-typings";
import { FINDING_CODES } from "../model/judge";
import { nearest } from "../text/suggest";

export function planOption(): Option<"--plan <file>", undefined, undefined, string[]> {
  const about =
    "instead of the stack: a Pulumi preview or a Terraform plan, as JSON (repeatable; - for standard input)";
  const collect = (file: string, earlier: string[] = []): string[] => [...earlier, file];
  return new Option("--plan <file>", about).argParser(collect).conflicts("stack");
}

export function completeOption(): Option<"--complete"> {
  const about = "with --plan: these are all the plans, so a missing drain or grant is an error";
  return new Option("--complete", about).conflicts("stack");
}

export function allowOption(): Option<"--allow <code[:name]>", undefined, undefined, string[]> {
  const about = "accept a kind of finding, everywhere or on one resource (repeatable)";
  return new Option("--allow <code[:name]>", about).argParser(parseAllow);
}

function parseAllow(typed: string, earlier: string[] = []): string[] {
  const codes = [...FINDING_CODES, "unknown"];
  const entries = typed.split(",").map((entry) => entry.trim());
  for (const [code = ""] of entries.map((entry) => entry.split(":"))) {
    if (codes.includes(code)) continue;
    const close = nearest(code, codes);
    throw new InvalidArgumentError(close ? `Did you mean ${close}?` : `Use one of ${codes.join(", ")}.`);
  }
  return [...earlier, ...entries];
}
