import type { Command } from "@commander-js/extra-typings";
import { audit } from "../../operations/audit";
import { openStack } from "../../review/program/stacks";
import { deployable, type Resolution } from "../../table/resolve/resolution";
import { addFlags, PROJECT_FLAGS } from "../flags";
import { withLiveProject } from "../live-project";
import { printJson } from "../output";
import { showFindings } from "../reports/findings";
import { allowOption } from "../review-options";
import { STORE_FLAGS, withStore } from "../store";
import * as values from "../values";

export function define(command: Command): void {
  addFlags(command, [...PROJECT_FLAGS, ...STORE_FLAGS])
    .option("--alerts-project <id>", "also count the alert policies of this scoping project", values.project)
    .addOption(allowOption())
    .option("--json", "print the findings as JSON")
    .addHelpText(
      "after",
      "\nIt only reads. With --stack it also reports drift and orphans, and with --store blocked keys.",
    )
    .action(async (flags) => {
      const stack = flags.stack === undefined ? undefined : resolveStack(flags.stack);
      const result = await withStore(flags, (store) =>
        withLiveProject(flags, (live) => audit(live, { ...flags, stack, store })),
      );
      const ok = result.findings.length === 0;
      if (flags.json) printJson({ ok, ...result });
      else showFindings(result.project, result);
      if (!ok) process.exitCode = 1;
    });
}

function resolveStack(name: string): Resolution {
  const resolution = openStack(name).stack.resolve();
  return { ...resolution, resolved: deployable(resolution) };
}
