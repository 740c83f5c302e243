import { Option, type Command } from "@commander-js/extra-typings";
import { shortName } from "../../model/paths";
import { ourCommand } from "../../operations/google";
import { prepareRewind, prepareUndo, type Rewind } from "../../operations/moves/rewind";
import type { LiveProject } from "../../operations/project";
import type { ServiceStore } from "../../operations/store/service-store";
import { UsageError } from "../../text/errors";
import { printable } from "../../text/printable";
import { commandLine } from "../../text/shell-quote";
import { askYesOrNo, requireAnswerable } from "../ask";
import { addFlags, CONSENT_FLAGS, PROJECT_FLAGS, type ValuesOf } from "../flags";
import { withLiveProject } from "../live-project";
import { count, note, present, print, printJson, warn } from "../output";
import { progressBar, type Progress } from "../progress";
import { STORE_FLAGS, storeWords, withStore } from "../store";
import { age, bucket, time } from "../values";

const FLAGS = [
  ...PROJECT_FLAGS,
  new Option("--since <time>", "run again what was handled since this time, or since this long ago").argParser(time),
  new Option("--until <time>", "and before this time (default: now)").argParser(time),
  new Option(
    "--backlog-age <duration>",
    "how far behind the consumer was at --since (default: from Monitoring)",
  ).argParser(age),
  new Option("--undo <snapshot>", "go back to where the subscription was before a rewind").conflicts([
    "since",
    "until",
    "backlogAge",
  ]),
  ...STORE_FLAGS,
  new Option("--without-store", "go on although events that were quarantined or split may run again").conflicts(
    "store",
  ),
  new Option("--no-keep-order", "let an event run again after a later one of its key"),
  new Option("--bucket <name>", "where the quarantine records are (default: the drain's label)").argParser(bucket),
  ...CONSENT_FLAGS,
  new Option("--json", "print the result as JSON"),
] as const;
type Flags = ValuesOf<typeof FLAGS>;

const MOST_LISTED = 10;

export function define(command: Command): void {
  addFlags(command.argument("<name>", "the subscription"), FLAGS).action((name, flags) => {
    const { undo: snapshot, since } = flags;
    if (!snapshot && !since) throw new UsageError("say how far back, with --since TIME, such as --since 2h");
    requireAnswerable(flags);
    return withStore(flags, (store) =>
      withLiveProject(flags, async (live, endProgress) => {
        const call = { name: name.trim(), flags, store, live, endProgress };
        if (snapshot) await undo(call, snapshot);
        if (since) await goBack(call, since);
      }),
    );
  });
}

interface Call {
  readonly name: string;
  readonly flags: Flags;
  readonly store: ServiceStore | undefined;
  readonly live: LiveProject;
  readonly endProgress: () => void;
}

async function goBack(call: Call, since: Date): Promise<void> {
  const { name, flags, store, live } = call;
  const { backlogAge: backlogAgeMs, dryRun = false, json } = flags;
  let bar: Progress | undefined;
  const onProgress: Progress["update"] = (...state) => (bar ??= progressBar()).update(...state);
  const { rewind, act } = await prepareRewind(live, { ...flags, name, since, backlogAgeMs, store, onProgress }).finally(
    call.endProgress,
  );
  (json ? note : print)(describe(rewind));
  if (dryRun && json) return printJson({ ok: true, dryRun, ...rewind });
  if (dryRun) return print(`Nothing was changed. To rewind the same span:\n  ${suggest(call, sameSpan(since, flags))}`);
  const ready = store ? "Is the fix deployed?" : "Are its consumers stopped, and the records forgotten?";
  await confirm(`${ready} Rewind ${name} in ${live.project}`, flags);

  const done = await act().finally(() => bar?.stop());
  if (json) return printJson({ ok: true, dryRun, ...rewind, ...done });
  const next = store
    ? "Only the events counted above run again. Running consumers have resumed.\nNext, if you stopped them: reverse what those events wrote, and then start them."
    : "Wait a minute for the seek to settle, and start the consumers.";
  const snapshot = shortName(done.snapshot);
  const margin = done.seekTo < rewind.seekTo ? ", earlier than planned, so that no unacked message is skipped" : "";
  print(`Rewound to ${done.seekTo.toISOString()}${margin}. ${next}`);
  print(`To undo it:\n  ${suggest(call, ["--undo", snapshot])}`);
  print("Its snapshot keeps all of the topic's messages for up to 7 days, and is billed. To end that sooner:");
  print(`  ${commandLine("gcloud", "pubsub", "snapshots", "delete", snapshot, "--project", live.project)}`);
}

/** Times are written out, because "2h" would mean a later time by then. */
function sameSpan(since: Date, { until, backlogAge, bucket: records, keepOrder, withoutStore }: Flags): string[] {
  return [
    ["--since", since.toISOString()],
    until ? ["--until", until.toISOString()] : [],
    backlogAge === undefined ? [] : ["--backlog-age", `${Math.ceil(backlogAge / 1000)}s`],
    records ? ["--bucket", records] : [],
    present([!keepOrder && "--no-keep-order", withoutStore && "--without-store"]),
  ].flat();
}

function suggest({ name, flags, store, live }: Call, words: readonly string[]): string {
  return ourCommand(live.connection, ["rewind", name, ...words, ...storeWords(flags, store)]);
}

async function undo({ name, flags, store, live, endProgress }: Call, given: string): Promise<void> {
  const { dryRun = false, json } = flags;
  const { subscription, snapshot, warning, act } = await prepareUndo(live, { name, snapshot: given, store }).finally(
    endProgress,
  );
  (json ? note : print)(
    store
      ? "The events that have not run again yet will not, and their keys go on. What has run stays done."
      : "What was acked at the snapshot is acked again, and all else comes again. Records that were forgotten stay forgotten.",
  );
  warn(present([warning]));
  if (!dryRun) await confirm(`Take ${name} back to ${shortName(snapshot)} in ${live.project}`, flags);
  const events = dryRun ? undefined : await act();
  if (json) printJson({ ok: true, dryRun, subscription, snapshot, events: store && events });
  else print(dryRun ? "Nothing was changed." : `Undone${store ? `, for ${count(events ?? 0, "event")}` : ""}.`);
}

async function confirm(question: string, { yes }: Flags): Promise<void> {
  if (!yes && !(await askYesOrNo(`${printable(question)}?`))) throw new Error("stopped, and nothing was changed");
}

function describe(rewind: Rewind): string {
  const { subscription, earliest, seekTo, deliveries, forget, warnings } = rewind;
  const amount =
    deliveries === undefined
      ? ""
      : ` Monitoring counts about ${count(deliveries, "delivery", "deliveries")} since then.`;
  return [
    `${shortName(subscription)} can go back to ${earliest.toISOString()}.`,
    `Google delivers again all that was published since ${seekTo.toISOString()}, or somewhat earlier.${amount}`,
    ...(forget ? withoutStore(rewind, forget) : inStore(rewind)),
    ...warnings,
  ]
    .map(printable)
    .join("\n");
}

function inStore({ events, runAgain = [], blockedKeys = 0, earlier, setAside }: Rewind): string[] {
  const amount = events === undefined ? "The events of its span" : count(events, "event");
  return present([
    earlier === "unfinished" &&
      "An earlier rewind has paused the consumers and did not finish. This finishes that one, with its own span.",
    earlier === "finished"
      ? `This span has been rewound already. ${events ? `${amount} of it must still be delivered, and no other` : "No event"} runs again.`
      : `${amount} will run again, each key's in order. The client drops the other messages as repeats.`,
    ...runAgain.slice(0, MOST_LISTED).map(({ eventId }) => `  ${eventId}`),
    runAgain.length > MOST_LISTED && "  and more, which --json lists",
    "If the drain has dead letters that block no key, they are tried again too, unless you quarantine them first.",
    setAside.length > 0 && `${count(setAside.length, "event")} that someone quarantined or split will not run.`,
    blockedKeys > 0 &&
      `${count(blockedKeys, "key is", "keys are")} blocked. A key's events run again once its dead letter is replayed.`,
  ]);
}

function withoutStore({ setAside }: Rewind, { subscription, ...times }: NonNullable<Rewind["forget"]>): string[] {
  const identity = subscription ? JSON.stringify(subscription) : "settings.identity";
  const dates = Object.entries(times).map(([name, at]) => `${name}: new Date("${at.toISOString()}")`);
  const listed = setAside.slice(0, MOST_LISTED).map(({ eventId, reason }) => `  ${eventId}: ${reason}`);
  return present([
    setAside.length > 0 && `${count(setAside.length, "event")} that someone quarantined or split may run again:`,
    ...listed,
    setAside.length > MOST_LISTED && `  and ${setAside.length - MOST_LISTED} more, which --json lists`,
    "A consumer on a MemoryStore, or with no store, handles all of that again.",
    "For one on PostgreSQL or Firestore, --store makes this one safe step. Without it, stop the consumers and run:",
    `  await store.forget({ subscription: ${identity}, ${dates.join(", ")} });`,
  ]);
}
