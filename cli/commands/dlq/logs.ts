import type { Command } from "@commander-js/extra-typings";
import { logs, type Logs } from "../../../operations/dlq/commands/logs";
import { adviceOnDrain, hasNoReason, KIND_TITLES } from "../../../operations/dlq/content/advice";
import { firstLine } from "../../../operations/dlq/content/causes";
import { DEFAULT_LOG_LIMIT } from "../../../operations/dlq/options";
import { addFlags } from "../../flags";
import { count, paint, print, printJson, say, warn } from "../../output";
import * as values from "../../values";
import { conditionsOf, NAME_HELP, READING, subcommand } from "./flags";
import { titleOf } from "./report";
import { inSession, type Session } from "./session";

/** How many causes of dead letters are shown, and how many of log entries. */
const MAX_CAUSES = 4;

export function defineLogs(dlq: Command): void {
  const command = subcommand(
    dlq,
    "logs",
    "sort the consumer's errors into causes, and name the next step",
    "orders-sub --since 2h",
  )
    .argument("<name>", NAME_HELP)
    .option("--service <name>", "the consumer's name in the logs (default: the consumer label)", values.text)
    .option("--since <time>", "a time, or how long ago (default: a minute before the oldest message)", values.time)
    .option("--until <time>", "a time, or how long ago", values.time)
    .option("--limit <n>", "read at most this many entries", values.whole, DEFAULT_LOG_LIMIT);
  addFlags(command, READING).action((name, flags) => {
    const { since, until, limit } = conditionsOf(flags);
    return inSession(name, flags, async (session) => {
      const options = { ...session.options, service: flags.service, since, until, limit };
      const result = await logs(session.connection, options).finally(session.clearBar);
      if (!result.ok) process.exitCode = 1;
      if (flags.json) printJson(result);
      else show(result, session);
      warn(result.notes);
    });
  });
}

function show(result: Logs, session: Session): void {
  const { basis, entries, deadLetters, groups, logged } = result;
  const logEntries = (amount: number): string => count(amount, "log entry", "log entries");
  say(headlineOf(result));
  const onlyLogged = logged.filter(({ name }) => groups.every(({ cause }) => cause !== name));
  for (const group of groups.slice(0, MAX_CAUSES)) {
    const alike = logged.find(({ name }) => name === group.cause)?.entries;
    print(`\n${titleOf(group, "dead letter", groups)}${alike ? `, and ${logEntries(alike)}` : ""}`);
    say(`  ${group.pattern}`);
    say(`  ID ${group.exampleId}: ${firstLine(group.reason, 200)}`);
    // For dead letters with no reason of their own, what the consumer logged most is the best guess.
    const guess = hasNoReason(group) ? (onlyLogged[0]?.kind ?? "unknown") : undefined;
    const advice = adviceOnDrain(group, groups, guess);
    say(`  Next${advice.when}: ${session.suggest(advice)}`);
  }
  for (const { kind, entries: amount, pattern, example } of onlyLogged.slice(0, MAX_CAUSES)) {
    print(`\n${paint("bold", KIND_TITLES[kind])}: ${logEntries(amount)}`);
    say(`  ${pattern}`);
    say(`  ${example.time.toISOString()}  ${example.text}`);
  }
  const more = Math.max(groups.length - MAX_CAUSES, 0) + Math.max(onlyLogged.length - MAX_CAUSES, 0);
  if (more > 0) print(`\nand ${count(more, "smaller cause")}, which --json shows`);
  if (deadLetters === 0 && basis === "oldest unacked message")
    print(
      `\nThe messages are still on the subscription. ${entries > 0 ? "Fix" : "Start or scale up"} the consumer, and it will take them.`,
    );
  else if (entries === 0 && session.connection.emulatorHost)
    print("\nA sandbox does not collect what your service prints, so look at the service's own output.");
  else if (entries === 0) print("\nIf the consumer logs under another name, give it with --service.");
  print(`\n${result.consoleUrl}`);
}

function headlineOf({ services, since, basis, entries, deadLetters }: Logs): string {
  const amount = count(entries, "warning or error", "warnings and errors");
  const whose = services.length > 0 ? ` of ${services.join(", ")}` : "";
  const from = basis.startsWith("oldest") ? `a minute before the ${basis}` : basis;
  return `${amount}${whose} since ${since.toISOString()} (${from}). ${count(deadLetters, "dead letter")}.`;
}
