import type { Command } from "@commander-js/extra-typings";
import { status, type QueueStatus, type Status } from "../../../operations/dlq/commands/status";
import { DAY } from "../../../text/duration";
import { someOf } from "../../../text/printable";
import { addFlags } from "../../flags";
import { print, printJson, printTable, roughly, warn, type Cell } from "../../output";
import { STORE_FLAGS, withStore } from "../../store";
import { NAME_HELP, QUEUE, subcommand } from "./flags";
import { inSession } from "./session";

export function defineStatus(dlq: Command): void {
  const command = subcommand(
    dlq,
    "status",
    "each queue's depth, oldest age and time to expiry, and blocked keys",
    "orders-sub",
  );
  addFlags(command.argument("[name]", NAME_HELP), [...QUEUE, ...STORE_FLAGS]).action((name, flags) =>
    inSession(name ?? "", flags, async ({ connection, clearBar }) => {
      const result = await withStore(flags, (store) =>
        status(connection, { name: name ?? flags.drain, drain: flags.drain, store }),
      ).finally(clearBar);
      if (flags.json) printJson(result);
      else show(result, connection.project);
    }),
  );
}

function show({ queues, undrained, stored }: Status, project: string): void {
  if (queues.length === 0) print(`There is no dead-letter queue in ${project}.`);
  else printTable(["Drain", "Depth", "Oldest", "Expires in", "Sampled", "Sources"], queues.map(rowOf));
  showStored(stored);
  for (const topic of undrained)
    warn([`${topic} has no attached subscription in this project, so its dead letters may be lost; run \`audit\`.`]);
  if (queues.some(({ depth }) => depth === undefined))
    warn([
      '"no data" does not mean empty: Monitoring has no point from the last 15 minutes. `dlq peek` reads the drain itself.',
    ]);
}

function showStored(stored: Status["stored"]): void {
  if (!stored) return warn(["A key can be blocked while its drain is empty. Add --store to count those."]);
  if (stored.length === 0) return print("\nNothing waits in the store.");
  print();
  printTable(
    ["Subscription", "Blocked keys", "Saved events", "Longest blocked", "For"],
    stored.map(({ subscription, blockedKeys, savedEvents, oldest }) => [
      subscription,
      blockedKeys ? { text: blockedKeys.toLocaleString("en-US"), colour: "yellow" } : "0",
      savedEvents.toLocaleString("en-US"),
      oldest ? oldest.key || `event ${oldest.eventId}` : "-",
      oldest ? roughly(Math.max(0, Date.now() - +oldest.since) / 1000) : "-",
    ]),
  );
  if (stored.some(({ oldest }) => oldest)) print("`find KEY` says what blocks a key, and how to release it.");
  for (const { subscription } of stored.filter(({ isRewinding }) => isRewinding))
    warn([`A rewind has paused the consumers of ${subscription}. If that command has died, run it again.`]);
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
