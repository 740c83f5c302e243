// The flags that dlq's commands share.
import { Option, type Command } from "@commander-js/extra-typings";
import type { Selection } from "../../../operations/dlq/content/selection";
import { DEFAULT_PASS_BYTES, DEFAULT_WAIT_MS } from "../../../operations/dlq/options";
import { Refusal, UsageError } from "../../../text/errors";
import { CONSENT_FLAGS, PROJECT_FLAGS, type ValuesOf } from "../../flags";
import * as values from "../../values";

export const NAME_HELP = "a subscription or its drain, as in the alert";

export function subcommand(dlq: Command, name: string, summary: string, example: string): Command {
  return dlq
    .command(name)
    .description(summary)
    .addHelpText("after", `\nExample:\n  reliable-pubsub dlq ${name} ${example} --project example-prod`);
}

/** Of every command. */
export const QUEUE = [
  ...PROJECT_FLAGS,
  new Option("--drain <name>", "the subscription that holds the dead letters, if that is not clear"),
  new Option("--json", "print the result as JSON"),
] as const;

export const WAIT = new Option(
  "--wait <duration>",
  `the drain counts as read after this long with nothing new (default: ${DEFAULT_WAIT_MS / 1000}s)`,
).argParser(values.milliseconds);

export const DRAIN_READING = [
  new Option("--bucket <name>", "the quarantine bucket (default: the drain's label)").argParser(values.bucket),
  new Option("--without-lease", "go on without locking the drain; only if nobody else is working on it"),
  WAIT,
] as const;

/** Of every command that reads the drain. */
export const READING = [...QUEUE, ...DRAIN_READING] as const;

/** Of every command that changes something. */
export const CHANGING = [
  ...READING,
  ...CONSENT_FLAGS,
  new Option("--report <file>", "add a post-mortem draft to this Markdown file").argParser(values.text),
  new Option("--by <name>", "who is acting, for the record (default: user@host)").argParser(values.text),
] as const;

export const REDACT = new Option("--redact <field>", "hide this JSON field or attribute; may be repeated").argParser(
  values.list,
);
export const WIDTH = new Option("--width <n>", "characters of each body").argParser(values.whole).default(200);
export const TICKET = new Option("--ticket <url>", "a link for the record").argParser(values.url);

export const ROUTING = [
  new Option("--allow-fanout", "go ahead even if other subscriptions would get the messages too"),
  new Option("--to <subscription>", "where to send dead letters whose source is unknown or gone"),
] as const;

/** With both defined, `keepOrder` is undefined unless one is given, and the operation has the default. */
export const ORDER = [
  new Option("--keep-order", "leave a message where it is if an earlier one of its key stays (default when sending)"),
  new Option("--no-keep-order", "let a message overtake an earlier one of its key"),
] as const;

/** Of every command that sends events. */
export const SENDING = [
  ...CHANGING,
  new Option("--rate <n>", "at most this many messages a second").argParser(values.rate),
  new Option("--allow-retransform", "send messages even if Google would run a transform on them a second time"),
  ...ROUTING,
  ...ORDER,
  REDACT,
] as const;

const GROUP = "Selection (a message must meet all that are given):";
const condition = <Usage extends string>(usage: Usage, help: string): Option<Usage> =>
  new Option(usage, help).helpGroup(GROUP);

export const CONDITIONS = [
  condition("--cause <name>", "this cause, as peek and logs name it; may be repeated").argParser(values.causes),
  condition("--error <text>", "this text in the reason; may be repeated").argParser(values.repeated),
  condition(
    "--ids-from <file>",
    "the message IDs in this file, one a line or as a JSON list; - reads standard input; may be repeated",
  ).argParser(values.repeated),
  condition("--id <id>", "this message ID, as peek shows it; may be repeated").argParser(values.list),
  condition("--key <key>", "this ordering key; may be repeated").argParser(values.repeated),
  condition("--attribute <name=value>", "this attribute; may be repeated").argParser(values.attribute),
  condition("--where <path=value>", "this value in a JSON body, as in customer.id=C-42; may be repeated").argParser(
    values.attribute,
  ),
  condition("--since <time>", "first published at or after this time, or this long ago").argParser(values.time),
  condition("--until <time>", "first published before this time, or this long ago").argParser(values.time),
] as const;

/** Of every command that changes what it selects. */
export const SELECTING = [
  new Option(
    "--pass-size <size>",
    `how much is worked on at once; the rest waits on disk (default: ${DEFAULT_PASS_BYTES / 1e6}MB)`,
  ).argParser(values.bytes),
  ...CONDITIONS,
  condition("--limit <n>", "at most this many, the oldest first").argParser(values.whole),
  condition("--all", "every message").conflicts([...CONDITIONS.map((flag) => flag.attributeName()), "limit"]),
] as const;

type SelectionFlags = ValuesOf<typeof SELECTING>;

export function conditionsOf(flags: SelectionFlags): Selection {
  const { id, idsFrom, cause, error, key, attribute, where, since, until, limit } = flags;
  if (since && until && since >= until) throw new UsageError("--since is not before --until, so nothing can match");
  const ids = idsFrom ? [...(id ?? []), ...idsFrom.flatMap(idsIn)] : id;
  return { ids, causes: cause, errors: error, keys: key, attributes: attribute, fields: where, since, until, limit };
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
    "say which messages, with --all, --cause, --error, --id, --ids-from, --key, --attribute, --where, --since, --until or --limit",
  );
}
