import { InvalidArgumentError, type Command } from "commander";
import type { Resolution } from "../../table/resolve/table";
import { parseProjectId } from "../../model/names";
import { addLiveOptions, withLiveProject, type LiveOptions } from "../live-project";
import { printJson } from "../output";
import { allowOption, showFindings } from "../reports/findings";
import { refusalOf } from "../../text/errors";

interface Options extends LiveOptions {
  readonly alertsProject?: string;
  readonly allow?: string[];
  readonly json?: boolean;
}

export function define(command: Command): void {
  addLiveOptions(command)
    .option("--alerts-project <id>", "also count the alert policies of this scoping project", parseProject)
    .addOption(allowOption())
    .option("--json", "print the findings as JSON")
    .addHelpText("after", "\nIt only reads. With --stack it also reports drift and orphans.")
    .action(async (options: Options) => {
      const { audit } = require("../../operations/audit") as typeof import("../../operations/audit");
      const stack = options.stack === undefined ? undefined : resolveStack(options.stack);
      const result = await withLiveProject(options, (live) => audit(live, { ...options, stack }));
      const ok = result.findings.length === 0;
      if (options.json) printJson({ ok, ...result });
      else showFindings(result.project, result);
      if (!ok) process.exitCode = 1;
    });
}

function resolveStack(name: string): Resolution {
  const { openStack } = require("../../review/program/stacks") as typeof import("../../review/program/stacks");
  const { deployable } = require("../../table/resolve/table") as typeof import("../../table/resolve/table");
  const resolution = openStack(name).stack.resolve();
  return { ...resolution, resolved: deployable(resolution) };
}

function parseProject(id: string): string {
  const refusal = refusalOf(() => parseProjectId(id));
  if (refusal) throw new InvalidArgumentError(refusal.message);
  return id;
}
