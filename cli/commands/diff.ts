import { Option, type Command } from "commander";
import { diffPlan, type LossOptions } from "../../review/diff-plan";
import { diffStacks } from "../../review/diff-stacks";
import { planOption } from "../../review/plan-file";
import { STACK_FLAG } from "../../review/program/stacks";
import { UsageError } from "../../text/errors";
import { print, printJson } from "../output";
import { whileWorking } from "../progress";
import { annotate } from "../reports/annotations";
import { asPlainText, blocks, toMarkdown, withSafeWays, type Located } from "../reports/diff";

interface Options extends LossOptions {
  readonly base?: string;
  readonly plan?: string;
  readonly stack?: string;
  readonly strict?: boolean;
  readonly json?: boolean;
}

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
    .action(async (options: Options) => {
      const { base, plan, strict, json } = options;
      if (!base && !plan) throw new UsageError("say what to review, with --base REF or --plan FILE");
      const { diffs, notes } = plan
        ? { diffs: [await diffPlan(plan, options)], notes: [] }
        : await whileWorking("running both programs", diffStacks(base!, options.stack));
      const fails = (change: Located): boolean => blocks(change) || Boolean(strict && change.cannotTell);
      const ok = diffs.every(({ changes, compared }) => compared && !changes.some(fails));

      if (json) printJson({ ok, base, notes, stacks: diffs.map(withSafeWays) });
      else print(toMarkdown(base, diffs, notes));
      for (const change of diffs.flatMap(({ changes }) => changes).filter(({ level }) => level !== "other"))
        annotate(fails(change) ? "error" : "warning", asPlainText(change), change.position);
      if (!ok) process.exitCode = 1;
    });
}
