import type { Command } from "@commander-js/extra-typings";
import { defineDiscard } from "./discard";
import { defineDrill } from "./drill";
import { defineLogs } from "./logs";
import { definePeek } from "./peek";
import { defineQuarantine } from "./quarantine";
import { defineReplay, defineRestore } from "./replay";
import { defineSplit } from "./split";
import { defineStatus } from "./status";

export function define(command: Command): void {
  defineStatus(command);
  definePeek(command);
  defineLogs(command);
  defineReplay(command);
  defineSplit(command);
  defineQuarantine(command);
  defineRestore(command);
  defineDiscard(command);
  defineDrill(command);
  command.addHelpText(
    "after",
    "\nAfter an alert, run peek, and then the commands that it prints. See docs/guides/runbook.md.",
  );
}
