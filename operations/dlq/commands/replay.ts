import { asError } from "../../../client/errors";
import { BUCKET_LABEL } from "../../../table/expand/pubsub";
import type { Connection } from "../../google";
import type { Letter } from "../letter";
import type { CompactMap } from "../ordering/compact-map";
import type { Outcome } from "../outcome";
import { findQueue } from "../queue";
import { Run, type RunOptions } from "../run";
import { REPAIRED_BY, Repairer, type Repairs, type Transform } from "../sending/repair";
import { Router } from "../sending/routes";
import { Sender, type SenderOptions, type SendFindings, type SendOptions } from "../sending/sender";
import { Archive } from "../storage/archive";

export interface ReplayOptions extends RunOptions, SendOptions {
  /** Repairs messages on their way. `name` goes into the records of their originals. */
  readonly transform?: { readonly name: string; readonly apply: Transform };
}

export interface ReplayOutcome extends Outcome, SendFindings {
  /** Replays that were dead-lettered again while it ran. The first one stops it. */
  readonly bounced: number;
  readonly repaired?: Repairs;
}

/**
 * Sends dead letters back to the subscription that each failed on, and acks them once Pub/Sub has confirmed that.
 * Throws if it could not start, as with a `FanoutError`. Later trouble is in the outcome's `problems` and `stopped`.
 */
export async function replay(connection: Connection, options: ReplayOptions): Promise<ReplayOutcome> {
  const { transform } = options;
  const queue = await findQueue(connection, options);
  const run = new Run(queue, options);
  const router = await Router.open(queue, options.to);
  const repairer =
    transform && new Repairer(run, await Archive.open(queue, options), transform.apply, REPAIRED_BY + transform.name);
  const sender = new Sender(run, router, { ...options, repairer, ...leftovers(run) });
  let bounced = 0;
  const admits = (letter: Letter): boolean => {
    if (options.dryRun || !sender.isBounce(letter)) return true;
    bounced++;
    run.stop("A replay was dead-lettered again, so the consumer still fails. Fix it, then replay the rest.");
    return false;
  };
  // A transform runs only after the person has agreed, and a limit changes most batches.
  const packsAhead = !repairer && !options.dryRun && options.select?.limit === undefined;
  const outcome = await run.work({
    command: "replay",
    router,
    admits,
    whileQuiet: packsAhead ? (hasTime) => sender.packAhead(hasTime) : undefined,
    prepare: (pass) => sender.prepare(pass),
  });
  return { ...outcome, ...sender.findings, bounced, repaired: repairer?.repairs };
}

/** Looks out for records of messages that a broken command left on the drain. A bucket that fails stops no replay. */
function leftovers({ queue, options, notes }: Run): Pick<SenderOptions, "concerns" | "bars" | "isOut" | "onSent"> {
  if (!options.bucket && !queue.drain.labels[BUCKET_LABEL]) return {};
  const archive = new Archive(queue, options);
  const noted =
    (what: string) =>
    (error: unknown): undefined =>
      void notes.add(`${what}: ${asError(error).message}`);
  const unchecked = noted("It could not look for unfinished splits");
  const unmarked = noted("It could not mark the record of a replayed message, so `restore` may send that again");
  let listing: Promise<CompactMap<never> | undefined> | undefined;
  const recordedIds = (): NonNullable<typeof listing> => (listing ??= archive.ids("quarantine").catch(unchecked));
  const unsure = noted("It could not tell which messages an earlier command had sent, so some may go twice");
  let marks: typeof listing;
  const mark = async (letter: Letter): Promise<void> => {
    if (await archive.inTurn(() => archive.holds(letter, undefined))) await archive.markRestored([letter]);
  };
  return {
    async concerns(ids) {
      const recorded = await recordedIds();
      return Boolean(recorded?.size && ids.some((id) => recorded.find(id) >= 0));
    },
    async bars({ id }) {
      const recorded = await recordedIds();
      const isSplit = recorded?.size && recorded.find(id) >= 0 && (await archive.read(id).catch(unchecked))?.split;
      return isSplit ? "a split of it has begun, and parts may be out; finish that with `dlq split`" : undefined;
    },
    async isOut(letter) {
      const recorded = await recordedIds();
      if (!recorded?.size || recorded.find(letter.id) < 0) return false;
      const marked = await (marks ??= archive.ids("restored").catch(unsure));
      if (!marked || marked.find(letter.id) < 0) return false;
      // The mark may be that of another message with its ID.
      const isOut = await archive.inTurn(() => archive.holds(letter, undefined)).catch(unsure);
      if (isOut) notes.add("Those that an earlier restore or repair had sent were only taken off the drain.");
      return Boolean(isOut);
    },
    async onSent(letters) {
      const recorded = await recordedIds();
      if (options.dryRun || !recorded?.size) return;
      await Promise.all(letters.filter(({ id }) => recorded.find(id) >= 0).map((each) => mark(each).catch(unmarked)));
    },
  };
}
