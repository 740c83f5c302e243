import type { Command } from "@commander-js/extra-typings";
import { passes, rehearse } from "../../rehearsal";
import { readPlanToRehearse, readStackToRehearse } from "../../rehearsal/reading";
import { UsageError } from "../../text/errors";
import { STACK_FLAG } from "../flags";
import { countResources } from "../inventory";
import { printJson } from "../output";
import { progressBar, whileWorking } from "../progress";
import { showRehearsal } from "../reports/rehearsal";
import { completeOption, planOption } from "../review-options";

export function define(command: Command): void {
  command
    .option(STACK_FLAG, "the stack to rehearse (default: prod, or the only one)")
    .addOption(planOption())
    .addOption(completeOption())
    .option("--only <row...>", "play only these subscriptions")
    .option("--strict", "also fail where it cannot tell")
    .option("--json", "print every observation as JSON")
    .action(async ({ stack: asked, plan, complete, only, strict, json }) => {
      if (complete && !plan) throw new UsageError("--complete is about plans; give it with --plan");
      // Google's client would otherwise look for a metadata server, even on its way to loopback.
      process.env.METADATA_SERVER_DETECTION = "none";
      const { stack, reading } = plan
        ? await readPlanToRehearse(plan, complete)
        : await whileWorking("running the program", readStackToRehearse(asked));
      const bar = progressBar();
      const rehearsal = await rehearse(reading, (...step) => bar.update(...step), only).finally(() => bar.stop());
      const ok = passes(rehearsal, strict);
      const { inventory, ...seen } = rehearsal;
      if (json) printJson({ ok, stack, resources: countResources(inventory), ...seen });
      else showRehearsal(stack, rehearsal);
      if (!ok) process.exitCode = 1;
    });
}
