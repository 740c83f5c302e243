import type { Command } from "@commander-js/extra-typings";
import { describeReceiptLine, discard } from "../../../operations/dlq/commands/discard";
import { addFlags } from "../../flags";
import { count } from "../../output";
import { STORE_FLAGS, withStore } from "../../store";
import { CHANGING, NAME_HELP, SELECTING, selectionOf, subcommand } from "./flags";
import { reportOf } from "./report";
import { change } from "./session";

export function defineDiscard(dlq: Command): void {
  const command = subcommand(
    dlq,
    "discard",
    "end dead letters for good, and keep no copy",
    "orders-sub --where customer.id=C-42",
  );
  addFlags(command.argument("<name>", NAME_HELP), [...CHANGING, ...STORE_FLAGS, ...SELECTING]).action((name, flags) => {
    const select = selectionOf(flags);
    return change(name, flags, {
      ask: ({ messages }) => `Discard ${count(messages, "message")} for good, with no copy`,
      async run(session, options) {
        const outcome = await withStore(flags, (store) => discard(session.connection, { ...options, select, store }));
        const heading = flags.dryRun
          ? "It would discard:"
          : `Receipt: ${options.by} discarded these at ${outcome.endedAt.toISOString()}.`;
        const facts =
          outcome.receipt.length > 0
            ? [heading, ...outcome.receipt.map((line) => `  ${describeReceiptLine(line)}`)]
            : [];
        return reportOf(session, outcome, { command: "discard", facts });
      },
    });
  });
}
