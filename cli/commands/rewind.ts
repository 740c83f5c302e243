import { Option, type Command } from "commander";
import { shortName } from "../../model/paths";
import { commandLine } from "../../text/shell-quote";
import { planRewind, planUndo, rewind, seek, type Rewind } from "../../operations/moves/rewind";
import { LiveProject } from "../../operations/project";
import { printable } from "../../text/printable";
import { UsageError } from "../../text/errors";
import { askYesOrNo, requireAnswerable } from "../ask";
import { addLiveOptions, ourCommand, withLiveProject, type LiveOptions } from "../live-project";
import { count, note, print, printJson } from "../output";
import { age, bucket, time } from "../values";

interface Options extends LiveOptions {
  readonly since?: Date;
  readonly until?: Date;
  readonly backlogAge?: number;
  readonly undo?: string;
  readonly bucket?: string;
  readonly dryRun?: boolean;
  readonly yes?: boolean;
  readonly json?: boolean;
}

const MOST_LISTED = 10;

export function define(command: Command): void {
  addLiveOptions(command)
    .argument("<name>", "the subscription")
    .option("--since <time>", "when the handling that must be redone began: a time, or how long ago", time)
    .option("--until <time>", "when it ended (default: now)", time)
    .option("--backlog-age <duration>", "how far behind the consumer was at --since (default: from Monitoring)", age)
    .addOption(
      new Option("--undo <snapshot>", "go back to where the subscription was before a rewind").conflicts([
        "since",
        "until",
        "backlogAge",
      ]),
    )
    .option("--bucket <name>", "where the quarantine records are (default: the drain's label)", bucket)
    .option("--dry-run", "say what would happen, and change nothing")
    .option("-y, --yes", "do not ask")
    .option("--json", "print the result as JSON")
    .action(async (name: string, options: Options) => {
      if (!options.since && !options.undo)
        throw new UsageError("say how far back, with --since TIME, such as --since 2h");
      requireAnswerable(options);
      await withLiveProject(options, (live, endProgress) =>
        (options.undo ? undo : goBack)(live, name.trim(), options, endProgress),
      );
    });
}

async function goBack(live: LiveProject, name: string, options: Options, endProgress: () => void): Promise<void> {
  const { since, backlogAge: backlogAgeMs, dryRun = false, json } = options;
  const plan = await planRewind(live, { ...options, name, since: since!, backlogAgeMs }).finally(endProgress);
  (json ? note : print)(describe(plan));
  if (dryRun && json) return printJson({ ok: true, dryRun, ...plan });
  if (dryRun) {
    // "2h" would mean a later time by then, and skip events whose records were forgotten.
    const span = ["--since", plan.forget.since.toISOString(), "--until", plan.forget.until.toISOString()];
    const behind = backlogAgeMs === undefined ? [] : ["--backlog-age", `${Math.ceil(backlogAgeMs / 1000)}s`];
    const records = options.bucket ? ["--bucket", options.bucket] : [];
    return print(
      `Nothing was changed. To rewind the same span:\n  ${again(live, name, ...span, ...behind, ...records)}`,
    );
  }
  await confirm(`Are its consumers stopped, and the records forgotten? Rewind ${name} in ${live.project}`, options);

  const done = await rewind(live, plan);
  if (json) return printJson({ ok: true, dryRun, ...done });
  print(`Rewound to ${done.seekTo.toISOString()}. Wait a minute for the seek to settle, and start the consumers.`);
  print(`To undo it:\n  ${again(live, name, "--undo", shortName(done.snapshot!))}`);
}

function again({ connection, project }: LiveProject, name: string, ...flags: string[]): string {
  return `${ourCommand(connection)} ${printable(commandLine("rewind", name, ...flags, "--project", project))}`;
}

async function undo(live: LiveProject, name: string, options: Options, endProgress: () => void): Promise<void> {
  const { dryRun = false, json } = options;
  const { subscription, snapshot } = await planUndo(live, name, options.undo!).finally(endProgress);
  const what =
    "What was acked at the snapshot is acked again, and all else comes again. Records that were forgotten stay forgotten.";
  (json ? note : print)(what);
  if (!dryRun) {
    await confirm(`Take ${name} back to ${shortName(snapshot)} in ${live.project}`, options);
    await seek(live.connection, subscription, { snapshot });
  }
  if (json) printJson({ ok: true, dryRun, subscription, snapshot });
  else print(dryRun ? "Nothing was changed." : "Undone.");
}

async function confirm(question: string, { yes }: Options): Promise<void> {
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
