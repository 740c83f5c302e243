import { Option, type Command } from "@commander-js/extra-typings";
import { shortName } from "../../model/paths";
import { prepareRewind, prepareUndo, rewind, seek, type Rewind } from "../../operations/moves/rewind";
import type { LiveProject } from "../../operations/project";
import { UsageError } from "../../text/errors";
import { printable } from "../../text/printable";
import { commandLine } from "../../text/shell-quote";
import { askYesOrNo, requireAnswerable } from "../ask";
import { addFlags, CONSENT_FLAGS, PROJECT_FLAGS, type ValuesOf } from "../flags";
import { ourCommand, withLiveProject } from "../live-project";
import { count, note, print, printJson } from "../output";
import { age, bucket, time } from "../values";

const FLAGS = [
  ...PROJECT_FLAGS,
  new Option("--since <time>", "when the handling that must be redone began: a time, or how long ago").argParser(time),
  new Option("--until <time>", "when it ended (default: now)").argParser(time),
  new Option(
    "--backlog-age <duration>",
    "how far behind the consumer was at --since (default: from Monitoring)",
  ).argParser(age),
  new Option("--undo <snapshot>", "go back to where the subscription was before a rewind").conflicts([
    "since",
    "until",
    "backlogAge",
  ]),
  new Option("--bucket <name>", "where the quarantine records are (default: the drain's label)").argParser(bucket),
  ...CONSENT_FLAGS,
  new Option("--json", "print the result as JSON"),
] as const;
type Flags = ValuesOf<typeof FLAGS>;

const MOST_LISTED = 10;

export function define(command: Command): void {
  addFlags(command.argument("<name>", "the subscription"), FLAGS).action((name, flags) => {
    if (flags.undo) return undo(name.trim(), flags.undo, flags);
    if (flags.since) return goBack(name.trim(), flags.since, flags);
    throw new UsageError("say how far back, with --since TIME, such as --since 2h");
  });
}

function goBack(name: string, since: Date, flags: Flags): Promise<void> {
  const { backlogAge: backlogAgeMs, dryRun = false, json } = flags;
  requireAnswerable(flags);
  return withLiveProject(flags, async (live, endProgress) => {
    const prepared = await prepareRewind(live, { ...flags, name, since, backlogAgeMs }).finally(endProgress);
    (json ? note : print)(describe(prepared));
    if (dryRun && json) return printJson({ ok: true, dryRun, ...prepared });
    if (dryRun)
      return print(
        `Nothing was changed. To rewind the same span:\n  ${suggest(live, name, sameSpan(prepared, flags))}`,
      );
    await confirm(`Are its consumers stopped, and the records forgotten? Rewind ${name} in ${live.project}`, flags);

    const done = await rewind(live, prepared);
    if (json) return printJson({ ok: true, dryRun, ...done });
    print(`Rewound to ${done.seekTo.toISOString()}. Wait a minute for the seek to settle, and start the consumers.`);
    print(`To undo it:\n  ${suggest(live, name, ["--undo", shortName(done.snapshot)])}`);
  });
}

/** Times are written out: "2h" would mean a later time by then, and skip events whose records were forgotten. */
function sameSpan({ forget }: Rewind, flags: Flags): string[] {
  const span = ["--since", forget.since.toISOString(), "--until", forget.until.toISOString()];
  const behind = flags.backlogAge === undefined ? [] : ["--backlog-age", `${Math.ceil(flags.backlogAge / 1000)}s`];
  const records = flags.bucket ? ["--bucket", flags.bucket] : [];
  return [...span, ...behind, ...records];
}

function suggest({ connection, project }: LiveProject, name: string, words: readonly string[]): string {
  return `${ourCommand(connection)} ${printable(commandLine("rewind", name, ...words, "--project", project))}`;
}

function undo(name: string, snapshotName: string, flags: Flags): Promise<void> {
  const { dryRun = false, json } = flags;
  requireAnswerable(flags);
  return withLiveProject(flags, async (live, endProgress) => {
    const { subscription, snapshot } = await prepareUndo(live, name, snapshotName).finally(endProgress);
    (json ? note : print)(
      "What was acked at the snapshot is acked again, and all else comes again. Records that were forgotten stay forgotten.",
    );
    if (!dryRun) {
      await confirm(`Take ${name} back to ${shortName(snapshot)} in ${live.project}`, flags);
      await seek(live.connection, subscription, { snapshot });
    }
    if (json) printJson({ ok: true, dryRun, subscription, snapshot });
    else print(dryRun ? "Nothing was changed." : "Undone.");
  });
}

async function confirm(question: string, { yes }: Flags): Promise<void> {
  if (!yes && !(await askYesOrNo(`${printable(question)}?`))) throw new Error("stopped, and nothing was changed");
}

function describe({ subscription, earliest, seekTo, deliveries, forget, setAside, warnings }: Rewind): string {
  const amount = deliveries === undefined ? "" : `: about ${count(deliveries, "message")}`;
  const identity = forget.subscription ? JSON.stringify(forget.subscription) : "settings.identity";
  const date = (at: Date): string => `new Date("${at.toISOString()}")`;
  const listed = setAside.slice(0, MOST_LISTED).map(({ eventId, reason }) => `  ${eventId}: ${reason}`);
  const more = setAside.length > MOST_LISTED ? [`  and ${setAside.length - MOST_LISTED} more, which --json lists`] : [];
  return [
    ...(setAside.length > 0
      ? [`${count(setAside.length, "event")} that someone quarantined or split will run again:`, ...listed, ...more]
      : []),
    `${shortName(subscription)} can go back to ${earliest.toISOString()}.`,
    `Everything published since ${seekTo.toISOString()} comes again${amount}.`,
    "The client drops each as a repeat unless its record is forgotten. If you have not yet, stop the consumers and run:",
    `  await store.forget({ subscription: ${identity}, since: ${date(forget.since)}, until: ${date(forget.until)} });`,
    ...warnings,
  ]
    .map(printable)
    .join("\n");
}
