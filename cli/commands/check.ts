import { Option, type Command } from "commander";
import type { PlanOptions } from "../../review/check-plan";
import type { StackOptions } from "../../review/check-stacks";
import { planOption } from "../../review/plan-file";
import { UsageError } from "../../text/errors";
import { allowOption } from "../reports/findings";

export function define(command: Command): void {
  command
    .argument("[file]", "a table on its own, instead of the stack files")
    .option("-s, --stack <name>", "one stack (default: all)")
    .addOption(planOption().conflicts("format"))
    .addOption(allowOption())
    .option("--strict", "fail on warnings too, and where it cannot tell")
    .addOption(new Option("--format <format>", "how to show the result").choices(["table", "mermaid"]).default("table"))
    .addOption(new Option("--json", "print the problems and the resolved rows as JSON").conflicts("format"))
    .action(async (file: string | undefined, options: StackOptions & PlanOptions & { plan?: string }) => {
      if (options.plan ? file : options.allow)
        throw new UsageError(
          file && options.plan
            ? "give a table or --plan, not both"
            : "--allow goes with --plan; a table has the key allow",
        );
      // Each is loaded only when it is needed, so that `check` starts quickly.
      const ok = options.plan
        ? await (require("../../review/check-plan") as typeof import("../../review/check-plan")).checkPlan(
            options.plan,
            options,
          )
        : await (require("../../review/check-stacks") as typeof import("../../review/check-stacks")).checkStacks(
            file,
            options,
          );
      if (!ok) process.exitCode = 1;
    });
}
