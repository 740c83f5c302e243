import { Option, type Command } from "@commander-js/extra-typings";
import { quarantine } from "../../../operations/dlq/commands/quarantine";
import { addFlags } from "../../flags";
import { count, present } from "../../output";
import * as values from "../../values";
import { CHANGING, NAME_HELP, ORDER, REDACT, ROUTING, SELECTING, selectionOf, subcommand, TICKET } from "./flags";
import { reportOf } from "./report";
import { change } from "./session";

export function defineQuarantine(dlq: Command): void {
  const command = subcommand(
    dlq,
    "quarantine",
    "move dead letters to the bucket, with who, when and why",
    "orders-sub --cause stale-3fa21c --reason 'merchant deleted'",
  )
    .argument("<name>", NAME_HELP)
    .requiredOption("--reason <text>", "why they are not replayed", values.text)
    .option("--unblock", "let a key that strictOrder has blocked go on without the message")
    .addOption(
      new Option("--keep-blocked", "leave such a key blocked until the message is restored").conflicts("unblock"),
    );
  addFlags(command, [TICKET, ...CHANGING, ...ROUTING, ...ORDER, REDACT, ...SELECTING]).action((name, flags) => {
    const select = selectionOf(flags);
    return change(name, flags, {
      ask({ messages, targets: [bucket, ...subscriptions] }) {
        const unblocking = subscriptions.length > 0 ? ` and unblock their keys on ${subscriptions.join(", ")}` : "";
        return `Move ${count(messages, "message")} to ${bucket}${unblocking}`;
      },
      async run(session, options) {
        const outcome = await quarantine(session.connection, { ...flags, ...options, select });
        const { unblocked, stillBlocked } = outcome.keys;
        const facts = present([
          `Reason: ${flags.reason}${flags.ticket ? ` (${flags.ticket})` : ""}`,
          unblocked > 0 && `Unblocked: ${count(unblocked, "key")}.`,
          stillBlocked > 0 && `Blocked until their messages are restored: ${count(stillBlocked, "key")}.`,
        ]);
        return reportOf(session, outcome, { command: "quarantine", facts });
      },
    });
  });
}
