// The four changes that the console offers: each as an operation, and as the command that does the same.
import { z } from "zod";
import { describeReceiptLine, discard } from "../operations/dlq/commands/discard";
import { quarantine } from "../operations/dlq/commands/quarantine";
import { replay } from "../operations/dlq/commands/replay";
import { restore } from "../operations/dlq/commands/restore";
import { isDone } from "../operations/dlq/run/outcome";
import type { RunOptions } from "../operations/dlq/run/run";
import { describeOutcome } from "../operations/dlq/run/summary";
import { ourCommand } from "../operations/google";
import type { ConsoleOptions } from "./options";

const some = z.array(z.string().min(1)).min(1);

export const changeSchema = z
  .strictObject({
    command: z.enum(["replay", "quarantine", "restore", "discard"]),
    /** Nothing takes silence for "all". */
    select: z.union([
      z.literal("all"),
      z.strictObject({ causes: some }),
      z.strictObject({ keys: some }),
      z.strictObject({ ids: some }),
    ]),
    reason: z.string().trim().optional(),
    /** What a quarantine does with a key that its message blocks. */
    keys: z.enum(["unblock", "keep-blocked"]).optional(),
  })
  .refine(({ command, reason }) => command !== "quarantine" || reason, "A quarantine needs a reason.");
export type Change = z.infer<typeof changeSchema>;

export interface ChangeReport {
  readonly ok: boolean;
  /** How many messages it moved or, in a dry run, would move. */
  readonly moved: number;
  /** How many it selected, with those that must stay. */
  readonly selected: number;
  /** How many it came across. */
  readonly seen: number;
  readonly sentences: readonly string[];
  /** Of a discard. */
  readonly receipt?: string;
}

const OPERATIONS = { replay, quarantine, restore, discard };

export async function runChange(
  { connection, store }: ConsoleOptions,
  change: Change,
  options: RunOptions,
): Promise<ChangeReport> {
  const { command, select, reason = "", keys } = change;
  const outcome = await OPERATIONS[command](connection, {
    select: select === "all" ? {} : select,
    ...options,
    store,
    reason,
    unblock: keys === "unblock",
    keepBlocked: keys === "keep-blocked",
  });
  const { replayed, quarantined, discarded = 0, left } = outcome.counts;
  return {
    ok: isDone(outcome),
    moved: replayed + quarantined + discarded,
    selected: outcome.seen - left,
    seen: outcome.seen,
    sentences: [...describeOutcome(outcome), ...outcome.notes],
    receipt: "receipt" in outcome && !options.dryRun ? outcome.receipt.map(describeReceiptLine).join("\n") : undefined,
  };
}

export function commandFor(
  { connection, storeWords = [] }: ConsoleOptions,
  name: string,
  { command, select, reason = "", keys }: Change,
): string {
  const flags = { causes: "--cause", keys: "--key", ids: "--id" };
  const selection =
    select === "all"
      ? ["--all"]
      : Object.entries(flags).flatMap(([field, flag]) =>
          ((select as Record<string, string[]>)[field] ?? []).flatMap((value) => [flag, value]),
        );
  const own = {
    replay: [],
    restore: [],
    discard: storeWords,
    quarantine: ["--reason", reason, ...(keys ? [`--${keys}`] : [])],
  };
  return ourCommand(connection, ["dlq", command, name, ...selection, ...own[command]]);
}
