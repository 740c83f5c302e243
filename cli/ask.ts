import { createInterface } from "node:readline/promises";
import { UsageError } from "../text/errors";
import type { CONSENT_FLAGS, ValuesOf } from "./flags";

/** A command that changes something calls this first, so that a script fails before anything is read. */
export function requireAnswerable({ dryRun, yes }: ValuesOf<typeof CONSENT_FLAGS>): void {
  if (!dryRun && !yes && !(process.stdin.isTTY && process.stderr.isTTY))
    throw new UsageError(
      "there is no terminal to ask in; add --yes to go ahead, or --dry-run to see what would happen",
    );
}

export async function askYesOrNo(question: string, signal?: AbortSignal): Promise<boolean> {
  const lines = createInterface({ input: process.stdin, output: process.stderr });
  // Ctrl+C and Ctrl+D close the prompt, and mean no.
  const closed = new Promise<string>((resolve) => lines.once("close", () => resolve("")));
  const answer = await Promise.race([lines.question(`${question} [y/N] `, { signal }).catch(() => ""), closed]);
  lines.close();
  return /^y(es)?$/i.test(answer.trim());
}
