import type { Command } from "@commander-js/extra-typings";
import { replay } from "../../../operations/dlq/commands/replay";
import { restore } from "../../../operations/dlq/commands/restore";
import type { Repairs } from "../../../operations/dlq/sending/repair";
import { loadTransform } from "../../../operations/dlq/sending/transform-file";
import { addFlags } from "../../flags";
import { count } from "../../output";
import * as values from "../../values";
import { NAME_HELP, SELECTING, selectionOf, SENDING, subcommand, WIDTH } from "./flags";
import { reportOf, type Particulars } from "./report";
import { change } from "./session";

export function defineReplay(dlq: Command): void {
  const command = subcommand(
    dlq,
    "replay",
    "send dead letters back to the subscription that they failed on",
    "orders-sub --all",
  )
    .argument("<name>", NAME_HELP)
    .option(
      "--transform <file>",
      "repair messages on their way, with the function that this module exports",
      values.text,
    );
  addFlags(command, [...SENDING, WIDTH, ...SELECTING]).action(async (name, flags) => {
    const select = selectionOf(flags);
    const transform = flags.transform ? await loadTransform(flags.transform) : undefined;
    const through = transform ? ` through ${transform.name}` : "";
    return change(name, flags, {
      ask: ({ messages, targets }) => `Replay ${count(messages, "message")} to ${targets.join(", ")}${through}`,
      async run(session, options) {
        const outcome = await replay(session.connection, { ...flags, ...options, select, transform });
        return reportOf(session, outcome, {
          command: "replay",
          ...(outcome.repaired && describeRepairs(outcome.repaired)),
        });
      },
    });
  });
}

export function defineRestore(dlq: Command): void {
  const command = subcommand(dlq, "restore", "replay quarantined messages from the bucket", "orders-sub --all")
    .argument("<name>", NAME_HELP)
    .option("--again", "also those that have been restored before");
  addFlags(command, [...SENDING, ...SELECTING]).action((name, flags) => {
    const select = selectionOf(flags);
    return change(name, flags, {
      ask: ({ messages, targets }) => `Restore ${count(messages, "message")} from quarantine to ${targets.join(", ")}`,
      async run(session, options) {
        const outcome = await restore(session.connection, { ...flags, ...options, select });
        return reportOf(session, outcome, { command: "restore" });
      },
    });
  });
}

function describeRepairs(repairs: Repairs): Pick<Particulars, "facts" | "details"> {
  const details = repairs.examples.flatMap(({ id, before, after }) => {
    const names = Object.keys({ ...before.attributes, ...after.attributes });
    const changed = names.filter((name) => before.attributes[name] !== after.attributes[name]);
    const line = ({ preview, attributes }: typeof before): string => {
      const pairs = changed.filter((name) => name in attributes).map((name) => `${name}=${attributes[name]}`);
      return [preview, ...pairs].join("  ");
    };
    return ["", `ID ${id}`, `  before: ${line(before)}`, `  after:  ${line(after)}`];
  });
  return {
    facts: [`Changed by the transform: ${count(repairs.count, "message")}. Originals: ${repairs.records}`],
    details,
  };
}
