import type { Command } from "@commander-js/extra-typings";
import { mergeTables } from "../../model/resolved";
import { readStackOrTable, requireWhole } from "../../review/program";
import { openStack } from "../../review/program/stacks";
import { hasTypes, typesOf } from "../../review/types";
import { onDisk } from "../../table/files/folder";
import { STACK_FLAG } from "../flags";
import { note, print } from "../output";
import { whileWorking } from "../progress";

export function define(command: Command): void {
  command
    .option(STACK_FLAG, "the stack whose rows to describe (default: prod, or the only one)")
    .option("--check <file>", "print nothing, and fail if this file no longer has these types")
    .action(async (flags) => {
      const saved = flags.check === undefined ? undefined : onDisk(".").read(flags.check);
      const { stack, directory } = openStack(flags.stack);
      const { tables } = requireWhole(await whileWorking("running the program", readStackOrTable(stack, directory)));
      const types = typesOf(mergeTables(tables));
      if (saved === undefined) return print(types);
      if (!hasTypes(saved, types))
        throw new Error(`${flags.check} is stale; write it again with reliable-pubsub types`);
      note("The types are current.");
    });
}
