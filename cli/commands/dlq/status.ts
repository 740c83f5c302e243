import type { Command } from "@commander-js/extra-typings";
import { status, type QueueStatus, type Status } from "../../../operations/dlq/commands/status";
import { DAY } from "../../../text/duration";
import { someOf } from "../../../text/printable";
import { addFlags } from "../../flags";
import { print, printJson, printTable, roughly, warn, type Cell } from "../../output";
import { NAME_HELP, QUEUE, subcommand } from "./flags";
import { inSession } from "./session";

export function defineStatus(dlq: Command): void {
  const command = subcommand(dlq, "status", "each queue's depth, oldest age and time to expiry", "orders-sub");
  addFlags(command.argument("[name]", NAME_HELP), QUEUE).action((name, flags) =>
    inSession(name ?? "", flags, async ({ connection, clearBar }) => {
      const result = await status(connection, { name: name ?? flags.drain, drain: flags.drain }).finally(clearBar);
      if (flags.json) printJson(result);
      else show(result, connection.project);
    }),
  );
}

function show({ queues, undrained }: Status, project: string): void {
  if (queues.length === 0) print(`There is no dead-letter queue in ${project}.`);
  else printTable(["Drain", "Depth", "Oldest", "Expires in", "Sampled", "Sources"], queues.map(rowOf));
  for (const topic of undrained)
    warn([`${topic} has no attached subscription in this project, so its dead letters may be lost; run \`audit\`.`]);
  if (queues.some(({ depth }) => depth === undefined))
    warn([
      '"no data" does not mean empty: Monitoring has no point from the last 15 minutes. `dlq peek` reads the drain itself.',
    ]);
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
