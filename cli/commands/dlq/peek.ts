import { resolve } from "node:path";
import { stripVTControlCharacters } from "node:util";
import type { Command } from "commander";
import type { Peek, PeekedGroup, PeekedMessage } from "../../../operations/dlq/commands/peek";
import { CAUSE_PREFIXES, DEFAULT_PEEK_LIMIT } from "../../../operations/dlq/limits";
import { printable } from "../../../text/printable";
import { count, print, printJson } from "../../output";
import { isForQuarantine, nextCommand, restoreCommand, titleOf } from "./advice";
import {
  addBucket,
  addCommand,
  addConditions,
  addPreview,
  addWait,
  conditionsOf,
  type Flags,
  type SelectionFlags,
} from "./options";
import { inSession, type Session } from "./session";
import { describeReading, warn } from "./text";
import * as values from "../../values";

interface PeekFlags extends Flags, SelectionFlags {
  readonly show?: number;
  readonly quarantined?: boolean;
}

const SCREEN = { columns: 120, rows: 50 };
/** For the typed command, the banner, the next prompt and the line about smaller causes. */
const SPARE_ROWS = 6;
const MAX_GROUPS = 20;

export function definePeek(dlq: Command): void {
  const command = addCommand(dlq, "peek", "show the dead letters by cause, and leave them there", "orders-sub")
    .option("--show <n>", "messages to print for each cause (default: 1, on one screen); --json has all", values.whole)
    .option("--quarantined", "read the bucket instead of the drain")
    .option("--again", "with --quarantined, also those that have been restored before");
  addConditions(addWait(addBucket(addPreview(command))))
    .option("--limit <n>", "read at most this many", values.whole, DEFAULT_PEEK_LIMIT)
    .action((name: string, flags: PeekFlags) => {
      const select = conditionsOf(flags);
      return inSession(name, flags, async (session) => {
        const { peek } =
          require("../../../operations/dlq/commands/peek") as typeof import("../../../operations/dlq/commands/peek");
        const found = await peek(session.connection, { ...flags, ...session.options, select }).finally(
          session.clearBar,
        );
        const more = found.complete ? [] : ["There are more; --limit reads further."];
        const result = { ...found, notes: [...found.notes, ...more] };
        if (found.reading?.doubt) process.exitCode = 1;
        if (flags.json) return printJson(result);
        print(screenOf(result, flags, narrowed(session, flags)).join("\n"));
        warn(result.notes);
      });
    });
}

/** What is suggested must not reach past what was looked at. */
function narrowed(session: Session, flags: PeekFlags): Session {
  const { id, idsFrom, error, key, attribute = {}, since, until } = flags;
  const attributes = Object.entries(attribute).map((pair) => pair.join("="));
  // Standard input has been used up, and the next command may run in another folder.
  const files = idsFrom?.map((file) => (file === "-" ? "FILE" : resolve(file)));
  const given = { id: id?.join(), "ids-from": files, error, key, attribute: attributes, since, until };
  const conditions = Object.entries(given).flatMap(([name, value]) =>
    [value ?? []].flat().flatMap((each) => [`--${name}`, each instanceof Date ? each.toISOString() : each]),
  );
  const suggest: Session["suggest"] = (command, words, name) => {
    if (!words.includes("--all") && !words.includes("--cause")) return session.suggest(command, words, name);
    const causes = words.includes("--all") ? (flags.cause ?? []).flatMap((cause) => ["--cause", cause]) : [];
    const more = [...causes, ...conditions];
    return session.suggest(command, [...more, ...words.filter((word) => word !== "--all" || more.length === 0)], name);
  };
  return { ...session, suggest };
}

function screenOf(peek: Peek, flags: PeekFlags, session: Session): string[] {
  const { groups, reading, complete, notes } = peek;
  const head = [headlineOf(peek, flags), ...(reading && complete ? [describeReading(reading)] : [])].map(printable);
  const foot = planFor(peek, flags, session);
  const { columns, rows } = process.stdout.isTTY && process.stdout.rows ? process.stdout : SCREEN;
  const height = (lines: readonly string[]): number =>
    lines.reduce((sum, line) => sum + Math.max(1, Math.ceil(stripVTControlCharacters(line).length / columns)), 0);

  let room = flags.show ? Infinity : rows - SPARE_ROWS - height([...head, ...foot, ...notes]);
  const blocks: string[][] = [];
  for (const group of groups.slice(0, MAX_GROUPS)) {
    const block = blockOf(group, groups, flags, session);
    if ((room -= height(block)) < 0 && blocks.length > 0) break;
    blocks.push(block);
  }
  const rest = groups.slice(blocks.length);
  const more = `${count(rest.length, "smaller cause")} with ${count(totalOf(rest), "message")}`;
  return [...head, ...blocks.flat(), ...(rest.length > 0 ? ["", `and ${more}; see --show 1 or --json`] : []), ...foot];
}

const totalOf = (groups: readonly PeekedGroup[]): number => groups.reduce((sum, group) => sum + group.count, 0);

function headlineOf({ drain, groups, seen, complete, reading }: Peek, { quarantined }: PeekFlags): string {
  const total = totalOf(groups);
  const amount = count(total, quarantined ? "quarantined message" : "message");
  const causes = total > 0 ? `, ${count(groups.length, "cause")}` : "";
  if (complete) return `${drain}: ${amount}${causes}${seen > total ? `, and ${seen - total} not selected` : ""}.`;
  const depth =
    reading?.counted && reading.counted > total ? ` of about ${reading.counted.toLocaleString("en-US")}` : "";
  return `${drain}: the first ${amount}${depth}${causes}.`;
}

function blockOf(group: PeekedGroup, all: readonly PeekedGroup[], flags: PeekFlags, session: Session): string[] {
  const { cause, pattern, messages, common } = group;
  const { reason } = messages[0]!;
  const shared = Object.entries(messages.length > 1 ? common : {}).map(([name, value]) => `${name}=${value}`);
  const early = messages.filter(({ forwardedBefore }) => forwardedBefore).length;
  const next = (flags.quarantined ? restoreCommand : nextCommand)(group, all, session);
  const lines = [
    pattern,
    shared.length > 0 && `All have ${shared.join(", ").slice(0, 100)}`,
    early > 0 &&
      `Google forwarded ${early} after fewer attempts than the policy allows, so a replay may be all it takes.`,
    reason !== pattern &&
      !cause?.startsWith(CAUSE_PREFIXES.noReason) &&
      `As in: ${reason.split("\n", 1)[0]!.slice(0, 200)}`,
    ...messages.slice(0, flags.show ?? 1).flatMap(linesOf),
    `Next${next.when}:`,
    `  ${next.command}`,
  ];
  const body = lines.filter((line) => typeof line === "string").map((line) => `  ${printable(line)}`);
  return ["", titleOf(group, "message", all), ...body];
}

/** Replayed one by one, causes that share keys would each wait for the others. */
function planFor({ groups, mixedKeys }: Peek, { quarantined }: PeekFlags, { suggest }: Session): string[] {
  if (mixedKeys === 0) return [];
  const has = (test: (group: PeekedGroup) => boolean): boolean => !quarantined && groups.some(test);
  const before = [has(isForQuarantine) && "quarantine", has(({ kind }) => kind === "tooLarge") && "split"].filter(
    Boolean,
  );
  const plan = before.length > 0 ? `${before.join(" and ")} first, then send the rest` : "send them";
  const repair = has(({ kind }) => kind === "schema") ? ", adding --transform FILE to repair" : "";
  return [
    "",
    `${count(mixedKeys, "key has", "keys have")} several causes, so ${plan} together${repair}:`,
    `    ${printable(suggest(quarantined ? "restore" : "replay", ["--all", "--keep-order"]))}`,
  ];
}

function linesOf(message: PeekedMessage): string[] {
  const { id, key, attributes, deliveries, forwardedBefore, publishedAt, bytes, preview, quarantined } = message;
  const tries = deliveries === undefined ? "deliveries unknown" : count(deliveries, "delivery", "deliveries");
  const head = [
    `ID ${id}`,
    key ? `key ${key}` : "no key",
    attributes.eventId && `event ${attributes.eventId}`,
    tries + (forwardedBefore ? ` of ${forwardedBefore} (early)` : ""),
    `published ${publishedAt.toISOString()}`,
    count(bytes, "byte"),
  ];
  const record = quarantined ? [`  quarantined by ${quarantined.by} at ${quarantined.at}: ${quarantined.reason}`] : [];
  return [head.filter(Boolean).join("  "), `  ${preview}`, ...record];
}
