import { resolve } from "node:path";
import { stripVTControlCharacters } from "node:util";
import { Option, type Command } from "@commander-js/extra-typings";
import { peek, type Peek, type PeekedGroup, type PeekedMessage } from "../../../operations/dlq/commands/peek";
import { adviceInBucket, adviceOnDrain, adviceOnSharedKeys, hasNoReason } from "../../../operations/dlq/content/advice";
import { firstLine } from "../../../operations/dlq/content/causes";
import type { Group } from "../../../operations/dlq/content/groups";
import { DEFAULT_PEEK_LIMIT } from "../../../operations/dlq/options";
import { describeReading } from "../../../operations/dlq/run/summary";
import { printable } from "../../../text/printable";
import { addFlags, type ValuesOf } from "../../flags";
import { count, note, present, print, printJson, warn } from "../../output";
import * as values from "../../values";
import { CONDITIONS, conditionsOf, NAME_HELP, READING, REDACT, subcommand, WIDTH } from "./flags";
import { titleOf } from "./report";
import { inSession, type Session } from "./session";

const FLAGS = [
  ...READING,
  new Option("--show <n>", "messages to print for each cause (default: 1, on one screen); --json has all").argParser(
    values.whole,
  ),
  new Option("--quarantined", "read the bucket instead of the drain"),
  new Option("--again", "with --quarantined, also those that have been restored before"),
  new Option("--limit <n>", "read at most this many").argParser(values.whole).default(DEFAULT_PEEK_LIMIT),
  REDACT,
  WIDTH,
  ...CONDITIONS,
] as const;
type PeekFlags = ValuesOf<typeof FLAGS>;

const SCREEN = { columns: 120, rows: 50 };
/** For the typed command, the banner, the next prompt and the line about smaller causes. */
const SPARE_ROWS = 6;
const FIRST_GROUPS = 5;
const MAX_GROUPS = 20;

export function definePeek(dlq: Command): void {
  const command = subcommand(dlq, "peek", "show the dead letters by cause, and leave them there", "orders-sub");
  addFlags(command.argument("<name>", NAME_HELP), FLAGS).action((name, flags) => {
    const select = conditionsOf(flags);
    return inSession(name, flags, async (session) => {
      const onFirstGroups = (groups: readonly Group[]): void => {
        session.clearBar();
        const first = groups
          .slice(0, FIRST_GROUPS)
          .flatMap((group) => [`  ${titleOf(group, "message", groups)}`, `    ${printable(group.pattern)}`]);
        note(["So far, while it reads on:", ...first, ""].join("\n"));
      };
      const found = await peek(session.connection, { ...flags, ...session.options, select, onFirstGroups }).finally(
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

/** Adds peek's own selection to each suggested command, so that none reaches past what was looked at. */
function narrowed(session: Session, flags: PeekFlags): Session {
  const { id, idsFrom, error, key, attribute, where, since, until } = flags;
  const pairs = (values: object = {}): string[] => Object.entries(values).map((pair) => pair.join("="));
  // Standard input has been used up, and the next command may run in another folder.
  const files = idsFrom?.map((file) => (file === "-" ? "FILE" : resolve(file)));
  const given = {
    id: id?.join(),
    "ids-from": files,
    error,
    key,
    attribute: pairs(attribute),
    where: pairs(where),
    since,
    until,
  };
  const conditions = Object.entries(given).flatMap(([name, value]) =>
    [value ?? []].flat().flatMap((each) => [`--${name}`, each instanceof Date ? each.toISOString() : each]),
  );
  const causes = (flags.cause ?? []).flatMap((cause) => ["--cause", cause]);
  const narrow = (words: readonly string[]): readonly string[] => {
    if (words.includes("--cause")) return [...conditions, ...words];
    const all = [...causes, ...conditions];
    return words.includes("--all") && all.length > 0 ? all : words;
  };
  return { ...session, suggest: (advice) => session.suggest({ ...advice, flags: narrow(advice.flags) }) };
}

function screenOf(result: Peek, flags: PeekFlags, session: Session): string[] {
  const { groups, reading, complete, notes } = result;
  const head = [headlineOf(result, flags), ...(reading && complete ? [describeReading(reading)] : [])].map(printable);
  const foot = sharedKeysOf(result, flags, session);
  const { columns, rows } = process.stdout.isTTY && process.stdout.rows ? process.stdout : SCREEN;
  const height = (lines: readonly string[]): number =>
    lines.reduce((sum, line) => sum + Math.max(1, Math.ceil(stripVTControlCharacters(line).length / columns)), 0);

  let room = flags.show ? Infinity : rows - SPARE_ROWS - height([...head, ...foot, ...notes]);
  const blocks: string[][] = [];
  for (const group of groups.slice(0, MAX_GROUPS)) {
    const block = blockOf(group, groups, flags, session);
    room -= height(block);
    if (room < 0 && blocks.length > 0) break;
    blocks.push(block);
  }
  const rest = groups.slice(blocks.length);
  const more = `${count(rest.length, "smaller cause")} with ${count(totalOf(rest), "message")}`;
  return [...head, ...blocks.flat(), ...(rest.length > 0 ? ["", `and ${more}; see --show 1 or --json`] : []), ...foot];
}

const totalOf = (groups: readonly PeekedGroup[]): number => groups.reduce((sum, group) => sum + group.count, 0);

function headlineOf({ drain, groups, seen, complete, reading, twins }: Peek, { quarantined }: PeekFlags): string {
  const total = totalOf(groups);
  const amount = count(total, quarantined ? "quarantined message" : "message");
  const causes = total > 0 ? `, ${count(groups.length, "cause")}` : "";
  const others = seen - total - twins;
  const rest = present([
    twins > 0 && `${count(twins, "twin")} (the same event again)`,
    others > 0 && `${others} not selected`,
  ]);
  if (complete) return `${drain}: ${amount}${causes}${rest.map((each) => `, and ${each}`).join("")}.`;
  const depth =
    reading?.counted && reading.counted > total ? ` of about ${reading.counted.toLocaleString("en-US")}` : "";
  return `${drain}: the first ${amount}${depth}${causes}.`;
}

function blockOf(group: PeekedGroup, all: readonly PeekedGroup[], flags: PeekFlags, session: Session): string[] {
  const { pattern, messages, common } = group;
  const reason = messages[0]?.reason ?? pattern;
  const shared = Object.entries(messages.length > 1 ? common : {}).map(([name, value]) => `${name}=${value}`);
  const early = messages.filter(({ forwardedBefore }) => forwardedBefore).length;
  const advice = flags.quarantined ? adviceInBucket(group, all) : adviceOnDrain(group, all);
  const lines = present([
    pattern,
    shared.length > 0 && `All have ${shared.join(", ").slice(0, 100)}`,
    early > 0 &&
      `Google forwarded ${early} after fewer attempts than the policy allows, so a replay may be all it takes.`,
    reason !== pattern && !hasNoReason(group) && `As in: ${firstLine(reason, 200)}`,
    ...messages.slice(0, flags.show ?? 1).flatMap(linesOf),
    `Next${advice.when}:`,
    `  ${session.suggest(advice)}`,
  ]);
  return ["", titleOf(group, "message", all), ...lines.map((line) => `  ${printable(line)}`)];
}

function sharedKeysOf({ groups, mixedKeys }: Peek, { quarantined }: PeekFlags, { suggest }: Session): string[] {
  if (mixedKeys === 0) return [];
  const advice = quarantined ? "Send them together" : adviceOnSharedKeys(groups);
  return [
    "",
    `${count(mixedKeys, "key has", "keys have")} several causes. ${advice}:`,
    `    ${printable(suggest({ command: quarantined ? "restore" : "replay", flags: ["--all"] }))}`,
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
  return [present(head).join("  "), `  ${preview}`, ...record];
}
