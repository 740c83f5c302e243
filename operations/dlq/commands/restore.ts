import { BUCKET_LABEL } from "../../../table/expand/pubsub";
import type { Connection } from "../../google";
import { CompactMap } from "../disk/compact-map";
import type { Letter } from "../letter";
import { Obstacle } from "../problems";
import { findQueue } from "../queue";
import { RecordReader, type Quarantined, type RecordOptions } from "../reading/records";
import { scan } from "../reading/scan";
import { Run, type RunOptions } from "../run/run";
import type { Outcome } from "../run/outcome";
import { REPAIRED_BY } from "../sending/repair";
import { Router } from "../sending/routes";
import { Sender, type SendFindings, type SendOptions } from "../sending/sender";
import { Archive, tolerateRecordError } from "../storage/archive";

export interface RestoreOptions extends RunOptions, SendOptions, Pick<RecordOptions, "again"> {}

const UNFINISHED = "its repair broke off, and it is still on the drain; finish that with `dlq replay --transform`";
const RESTORED = new Obstacle("it has been restored before; --again sends it once more", "skipped");
const MAYBE_BEHIND_UNREADABLE =
  "a record that cannot be read may be an earlier message of its key; have an admin mend or remove that record, " +
  "or add --no-keep-order to send this one now";

/** Replays messages from the bucket. Their records stay, and each gets a mark beside it. */
export async function restore(connection: Connection, options: RestoreOptions): Promise<Outcome & SendFindings> {
  const queue = await findQueue(connection, options);
  const archive = await Archive.open(queue, options);
  const router = await Router.open(queue, options.to);
  const run = await Run.begin(queue, options, { name: "restore", destinationOf: router.destinationOf });
  const ownBucket = queue.drain.labels[BUCKET_LABEL];
  if (ownBucket && options.bucket && options.bucket !== ownBucket)
    run.notes.warn(`It keeps order only within ${options.bucket}, and does not wait for the records in ${ownBucket}.`);
  const ids = options.select?.ids;
  const result = ids ? "failed" : "skipped";
  let idsOnDrain: Promise<CompactMap> | undefined;

  async function visit({ letter, record, obstacle, isRestored }: Quarantined): Promise<void> {
    const isSelected = run.selects(letter);
    if (obstacle || isRestored) {
      if (isSelected) run.refuse(letter.id, obstacle ? new Obstacle(obstacle.reason, result) : RESTORED);
      return;
    }
    const isOriginal = record.reason.startsWith(REPAIRED_BY);
    const dependsOnDrain = isOriginal || (run.keepsOrder && Boolean(letter.orderingKey));
    if (!isSelected || !dependsOnDrain) return run.offer(letter, { selected: isSelected });

    idsOnDrain ??= readDrain(run, archive);
    // A repair that broke off leaves its original on the drain, unless someone has quarantined it since.
    const isUnfinished = (await idsOnDrain).has(letter.id) && isOriginal;
    if (isUnfinished) run.refuse(letter.id, new Obstacle(UNFINISHED, result));
    await run.offer(letter, { selected: !isUnfinished });
  }

  const source = new RecordReader(queue, archive, {
    ...options,
    ids,
    needsAll: run.keepsOrder,
    signal: run.signal,
    notes: run.notes,
    visit,
    onUnreadable(id, why) {
      run.refuse(id, new Obstacle(why));
      run.holdKeys(MAYBE_BEHIND_UNREADABLE);
      if (!run.keepsOrder)
        run.notes.warn("The key of a record that cannot be read is unknown, so its later messages may overtake it.");
    },
  });
  const sender = new Sender(run, router, { ...options, restores: true });
  const outcome = await run.work({ source, prepare: sender.prepare });
  return { ...outcome, ...sender.findings };
}

/** Puts the drain's letters in line, so that no record passes an earlier message of its key. Returns their IDs. */
async function readDrain(run: Run, archive: Archive): Promise<CompactMap> {
  const { queue, options, signal, lease } = run;
  const ids = new CompactMap();
  let recorded: Promise<CompactMap> | undefined;
  // A quarantine that could not ack leaves a letter in both places. Its record then stands in line for it.
  const hasRecord = async (letter: Letter): Promise<boolean | undefined> => {
    recorded ??= archive.ids("quarantine");
    return (await recorded).has(letter.id) && archive.holds(letter, undefined).catch(tolerateRecordError);
  };
  const { reading, notes } = await scan(queue, { ...options, command: "restore", signal, lease }, async (letter) => {
    ids.add(letter.id);
    if (letter.orderingKey && !(await hasRecord(letter)))
      await run.offer(letter, { selected: false, isElsewhere: true });
    return true;
  });
  for (const note of notes) run.notes.add(note);
  if (reading.doubt)
    throw new Error(
      `earlier messages of its keys, or the originals of a repair, may still be on ${queue.drain.name}, so nothing was sent. ` +
        `${reading.doubt} Run this again in a few minutes, or add --no-keep-order if it selects no such original.`,
    );
  return ids;
}
