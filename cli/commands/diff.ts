import { Option, type Command } from "@commander-js/extra-typings";
import { allPass, fails, type StackDiff } from "../../review/changes";
import { diffPlan, type LossOptions } from "../../review/diff-plan";
import { diffStacks } from "../../review/diff-stacks";
import { UsageError } from "../../text/errors";
import { STACK_FLAG } from "../flags";
import { print, printJson } from "../output";
import { whileWorking } from "../progress";
import { annotate } from "../reports/annotations";
import { asPlainText, diffAsJson, toMarkdown } from "../reports/diff";
import { planOption } from "../review-options";

export function define(command: Command): void {
  command
    .option("--base <ref>", "the git revision to compare the working tree with, such as origin/main")
    .option(STACK_FLAG, "one stack (default: all)")
    .addOption(planOption().conflicts("base"))
    .addOption(
      new Option("--allow-loss <name...>", "with --plan: accept the loss of these resources").conflicts("base"),
    )
    .addOption(
      new Option("--allow-unprotected", "with --plan: accept the loss of what is not protected").conflicts("base"),
    )
    .option("--strict", "also fail where it cannot tell what a change does")
    .option("--json", "print every change as JSON")
    .action(async (options) => {
      const { base, strict, json } = options;
      const { diffs, notes } = await review(options);
      const ok = allPass(diffs, strict);
      if (json) printJson({ ok, base, notes, stacks: diffs.map(diffAsJson) });
      else print(toMarkdown(base, diffs, notes));
      for (const change of diffs.flatMap(({ changes }) => changes).filter(({ level }) => level !== "other"))
        annotate(fails(change, strict) ? "error" : "warning", asPlainText(change), change.position);
      if (!ok) process.exitCode = 1;
    });
}

async function review(
  options: LossOptions & { base?: string; plan?: string[]; stack?: string },
): Promise<{ diffs: StackDiff[]; notes: string[] }> {
  if (options.plan) return { diffs: [await diffPlan(options.plan, options)], notes: [] };
  if (options.base) return whileWorking("running both programs", diffStacks(options.base, options.stack));
  throw new UsageError("say what to review, with --base REF or --plan FILE");
}
