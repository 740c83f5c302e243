import { Option, type Command } from "@commander-js/extra-typings";
import { checkPlan } from "../../review/check-plan";
import { checkStacks } from "../../review/check-stacks";
import { UsageError } from "../../text/errors";
import { STACK_FLAG } from "../flags";
import { printJson } from "../output";
import { whileWorking } from "../progress";
import { annotate } from "../reports/annotations";
import { checkedAsJson, showCheckedPlan, showCheckedStacks } from "../reports/check";
import { planAsSarif, stacksAsSarif } from "../reports/sarif";
import { allowOption, completeOption, planOption } from "../review-options";

export function define(command: Command): void {
  command
    .argument("[file]", "a table on its own, instead of the stack files")
    .option(STACK_FLAG, "one stack (default: all)")
    .addOption(planOption())
    .addOption(completeOption())
    .addOption(allowOption())
    .option("--strict", "fail on warnings too, and with --plan where it cannot tell")
    .addOption(
      new Option("--format <format>", "how to show the result").choices(["table", "mermaid", "sarif"]).default("table"),
    )
    .addOption(new Option("--json", "print the problems and the resolved rows as JSON").conflicts("format"))
    .action(async (file, { plan, json, format, ...options }) => {
      if (file && plan) throw new UsageError("give a table or --plan, not both");
      if (options.complete && !plan) throw new UsageError("--complete is about plans; give it with --plan");
      if (plan && format === "mermaid") throw new UsageError("--format mermaid draws a table, not a plan");
      if (plan) {
        const checked = await checkPlan(plan, options);
        if (json) printJson(checked);
        else if (format === "sarif") printJson(planAsSarif(checked, plan));
        else showCheckedPlan(checked);
        // SARIF is uploaded to the pull request, where an annotation would say the same again.
        for (const { severity, message, fix, position } of format === "sarif" ? [] : checked.findings)
          annotate(severity, `${message} ${fix}`, position);
        if (!checked.ok) process.exitCode = 1;
        return;
      }
      const { ok, stacks } = await whileWorking("running the program", checkStacks({ ...options, file }));
      if (json) printJson({ ok, stacks: stacks.map(checkedAsJson) });
      else if (format === "sarif") printJson(stacksAsSarif(stacks, file));
      else showCheckedStacks(stacks, format);
      if (!ok) process.exitCode = 1;
    });
}
