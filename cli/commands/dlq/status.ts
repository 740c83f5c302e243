import type { Command } from "commander";
import { DAY } from "../../../text/duration";
import { someOf } from "../../../text/printable";
import type { QueueStatus } from "../../../operations/dlq/commands/status";
import { print, printJson, printTable, type Cell } from "../../output";
import { addCommand, type Flags } from "./options";
import { inSession } from "./session";
import { roughly, warn } from "./text";

export function defineStatus(dlq: Command): void {
  const command = addCommand(
    dlq,
    "status",
    "each queue's depth, oldest age and time to expiry",
    "orders-sub",
    "[name]",
  );
  command.action((name: string | undefined, flags: Flags) =>
    inSession(name ?? "", flags, async ({ connection, clearBar }) => {
      const { status } =
        require("../../../operations/dlq/commands/status") as typeof import("../../../operations/dlq/commands/status");
      const result = await status(connection, { name: name ?? flags.drain, drain: flags.drain }).finally(clearBar);
      if (flags.json) return printJson(result);
      const { queues, undrained } = result;
      if (queues.length === 0) print(`There is no dead-letter queue in ${connection.project}.`);
      else printTable(["Drain", "Depth", "Oldest", "Expires in", "Sampled", "Sources"], queues.map(rowOf));
      warn(
        undrained.map(
          (topic) =>
            `${topic} has no attached subscription in this project, so its dead letters may be lost; run \`audit\`.`,
        ),
      );
      if (queues.some(({ depth }) => depth === undefined))
        warn([
          '"no data" does not mean empty: Monitoring has no point from the last 15 minutes. `dlq peek` reads the drain itself.',
        ]);
    }),
  );
}

function rowOf({ drain, sources, depth, oldestAgeSeconds, secondsToExpiry, staleSeconds }: QueueStatus): Cell[] {
  const none = depth ? "no data" : "-";
  const span = (seconds: number | undefined): string => (seconds === undefined ? none : roughly(seconds));
  const expiry = span(secondsToExpiry);
  return [
    drain,
    depth ? { text: depth.toLocaleString("en-US"), colour: "yellow" } : String(depth ?? "no data"),
    span(oldestAgeSeconds),
    (secondsToExpiry ?? Infinity) < 3 * DAY ? { text: expiry, colour: "red" } : expiry,
    staleSeconds === undefined ? "-" : `${roughly(staleSeconds)} ago`,
    someOf(sources),
  ];
}
