import { Option, type Command } from "commander";
import { DEFAULT_PASS_BYTES, DEFAULT_WAIT_MS } from "../../../operations/dlq/limits";
import type { Selection } from "../../../operations/dlq/reading/selection";
import { addLiveOptions, type LiveOptions } from "../../live-project";
import { Refusal, UsageError } from "../../../text/errors";
import * as values from "../../values";

export interface Flags extends LiveOptions {
  readonly drain?: string;
  readonly json?: boolean;
  /** Milliseconds. */
  readonly wait?: number;
  readonly bucket?: string;
}

export interface ChangeFlags extends Flags {
  readonly dryRun?: boolean;
  readonly yes?: boolean;
  readonly report?: string;
  readonly by?: string;
  readonly passSize?: number;
  readonly keepOrder?: boolean;
}

export interface SelectionFlags extends Pick<Selection, "since" | "until" | "limit"> {
  readonly id?: string[];
  readonly idsFrom?: string[];
  readonly cause?: string[];
  readonly error?: string[];
  readonly key?: string[];
  readonly attribute?: Record<string, string>;
  readonly all?: boolean;
}

export function addCommand(
  parent: Command,
  name: string,
  summary: string,
  example: string,
  argument = "<name>",
): Command {
  const command = parent
    .command(name)
    .description(summary)
    .argument(argument, "a subscription or its drain, as in the alert")
    .addHelpText("after", `\nExample:\n  reliable-pubsub dlq ${name} ${example} --project example-prod`);
  return addLiveOptions(command)
    .option("--drain <name>", "the subscription that holds the dead letters, if that is not clear")
    .option("--json", "print the result as JSON");
}

export function addWait(command: Command): Command {
  const help = `the quiet period: how long pulls must bring nothing new (default: ${DEFAULT_WAIT_MS / 1000}s)`;
  return command.option("--wait <duration>", help, values.milliseconds);
}

export function addConditions(command: Command): Command {
  return command
    .optionsGroup("Selection (a message must meet all that are given):")
    .option("--cause <name>", "this cause, as peek and logs name it; may be repeated", values.causes)
    .option("--error <text>", "this text in the reason; may be repeated", values.repeated)
    .option(
      "--ids-from <file>",
      "the message IDs in this file, or - for standard input; may be repeated",
      values.repeated,
    )
    .option("--id <id>", "this message ID, as peek shows it; may be repeated", values.list)
    .option("--key <key>", "this ordering key; may be repeated", values.repeated)
    .option("--attribute <name=value>", "this attribute; may be repeated", values.attribute)
    .option("--since <time>", "first published at or after this time, or this long ago", values.time)
    .option("--until <time>", "first published before this time, or this long ago", values.time);
}

export function addSelection(command: Command): Command {
  const others = ["id", "idsFrom", "cause", "error", "key", "attribute", "since", "until", "limit"];
  command.option(
    "--pass-size <size>",
    `how much is worked on at once; the rest waits on disk (default: ${DEFAULT_PASS_BYTES / 1e6}MB)`,
    values.bytes,
  );
  return addConditions(addKeepOrder(command))
    .option("--limit <n>", "at most this many, the oldest first", values.whole)
    .addOption(new Option("--all", "every message").conflicts(others));
}

export function addKeepOrder(command: Command): Command {
  return command.option("--keep-order", "leave a message where it is if an earlier one of its key stays");
}

export function addRedact(command: Command): Command {
  return command.option("--redact <field>", "hide this JSON field or attribute; may be repeated", values.list);
}

export function addPreview(command: Command): Command {
  return addRedact(command).option("--width <n>", "characters of each body", values.whole, 200);
}

export function addChange(command: Command): Command {
  return command
    .option("--dry-run", "say what would happen, and change nothing")
    .option("-y, --yes", "do not ask")
    .option("--report <file>", "add a post-mortem draft to this Markdown file", values.text)
    .option("--by <name>", "who is acting, for the record (default: user@host)", values.text);
}

export function addSending(command: Command): Command {
  return addRouting(command.option("--rate <n>", "at most this many messages a second", values.rate));
}

export function addRouting(command: Command): Command {
  return command
    .option("--allow-fanout", "go ahead even if other subscriptions would get the messages too")
    .option("--to <subscription>", "where to send dead letters whose source is unknown or gone");
}

export function addBucket(command: Command): Command {
  return command.option("--bucket <name>", "the quarantine bucket (default: the drain's label)", values.bucket);
}

export function conditionsOf(flags: SelectionFlags): Selection {
  const { id, idsFrom, cause, error, key, attribute, since, until, limit } = flags;
  if (since && until && since >= until) throw new UsageError("--since is not before --until, so nothing can match");
  const ids = idsFrom ? [...(id ?? []), ...idsFrom.flatMap(idsIn)] : id;
  return { ids, causes: cause, errors: error, keys: key, attributes: attribute, since, until, limit };
}

function idsIn(file: string): string[] {
  try {
    return values.idsIn(file);
  } catch (error) {
    throw error instanceof Refusal ? new UsageError(`--ids-from: ${error.message}`) : error;
  }
}

/** A command that changes something never takes silence for "all". */
export function selectionOf(flags: SelectionFlags): Selection {
  const selection = conditionsOf(flags);
  if (flags.all || Object.values(selection).some(Boolean)) return selection;
  throw new UsageError(
    "say which messages, with --all, --cause, --error, --id, --ids-from, --key, --attribute, --since, --until or --limit",
  );
}
