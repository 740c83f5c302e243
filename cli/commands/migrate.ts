import type { Command } from "@commander-js/extra-typings";
import { isWaiting, migrate, type Migration } from "../../operations/moves/migrate";
import { printable } from "../../text/printable";
import { addFlags, PROJECT_FLAGS } from "../flags";
import { withConnection } from "../live-project";
import { note, paint, print, printJson, say } from "../output";
import { milliseconds } from "../values";

const WAIT_MS = 30 * 60_000;
const NUMBERS: Record<Migration["step"], string> = {
  "add-row": "Step 1 of 4",
  "catching-up": "Step 2 of 4",
  "move-consumer": "Step 3 of 4",
  "stop-old": "Step 3 of 4",
  "remove-old": "Step 4 of 4",
  done: "Done",
};

export function define(command: Command): void {
  addFlags(command, PROJECT_FLAGS)
    .argument("<name>", "the old or the new subscription")
    .option("--wait <duration>", "how long to wait for the next step (default: 30m)", milliseconds)
    .option("--json", "print the step as JSON")
    .action(async (name, { wait: waitMs = WAIT_MS, json, ...where }) => {
      const said = new Set<string>();
      const sayOnce = (key: string, text: string): void => {
        if (!said.has(key)) note(printable(text));
        said.add(key);
      };
      const warn = ({ warnings }: Migration): void => warnings.forEach((text) => sayOnce(text, `warning: ${text}`));
      const onWait = (migration: Migration): void => {
        warn(migration);
        // A line a minute shows that the command is alive, also in a log.
        sayOnce(`${migration.step} ${Math.floor(Date.now() / 60_000)}`, `Waiting: ${migration.state}`);
      };
      const migration = await withConnection(where, (connection) =>
        migrate(connection, { name: name.trim(), waitMs, onWait }),
      );

      warn(migration);
      if (json) printJson({ ok: !isWaiting(migration), ...migration });
      else {
        print(`${paint("bold", NUMBERS[migration.step])}. ${printable(migration.state)}`);
        say(`Next: ${migration.next}`);
      }
      if (isWaiting(migration)) process.exitCode = 1;
    });
}
