import { BUCKET_LABEL } from "../../../table/expand/pubsub";
import { messageOf } from "../../../text/errors";
import { CompactMap } from "../disk/compact-map";
import type { Letter } from "../letter";
import { allEnded } from "../parallel";
import { Obstacle } from "../problems";
import type { Run } from "../run/run";
import { Archive, tolerateRecordError } from "../storage/archive";

const SPLIT_HAS_BEGUN = new Obstacle("a split of it has begun, and parts may be out; finish that with `dlq split`");

/** What the bucket knows of letters that a broken quarantine, repair or split recorded, and left on the drain. */
export class Leftovers {
  private recorded = new CompactMap();
  private marked?: Promise<CompactMap>;

  private constructor(
    private readonly run: Run,
    private readonly archive: Archive,
  ) {}

  /** One for each bucket that may have the drain's records: that of its label, and that of `--bucket`. */
  static of(run: Run): Leftovers[] {
    const { queue, options } = run;
    const buckets = new Set([queue.drain.labels[BUCKET_LABEL], options.bucket]);
    return [...buckets].flatMap((bucket) =>
      bucket ? new Leftovers(run, new Archive(queue, { ...options, bucket })) : [],
    );
  }

  /** Lists the records. Without them a replay could send the whole of a message whose parts are out. */
  async load(): Promise<void> {
    try {
      this.recorded = await this.archive.ids("quarantine");
    } catch (error) {
      if (!this.run.options.withoutLease) throw error;
      const risk = "so a message whose parts are out already would be handled twice";
      this.run.notes.warn(`It could not look for unfinished splits, ${risk}: ${messageOf(error)}`);
    }
  }

  /** "sent" means that an earlier restore or repair published the letter, so that only its ack is missing. */
  async stateOf(letter: Letter): Promise<"unrecorded" | "recorded" | "sent" | Obstacle> {
    if (!this.recorded.has(letter.id)) return "unrecorded";
    try {
      const record = await this.archive.inTurn(() => this.archive.read(letter.id));
      if (record?.split) return SPLIT_HAS_BEGUN;
      this.marked ??= this.archive.ids("restored");
      if (!(await this.marked).has(letter.id) || !(await this.isRecorded(letter))) return "recorded";
      this.run.notes.add("Those that an earlier restore or repair had sent were only taken off the drain.");
      return "sent";
    } catch (error) {
      return new Obstacle(`it has a record, which may say that it was split or sent: ${messageOf(error)}`);
    }
  }

  /** Marks the records of letters that have just been replayed or discarded, so that `restore` does not send them too. */
  async markSent(letters: readonly Letter[]): Promise<void> {
    if (this.run.options.dryRun) return;
    const mark = async (letter: Letter): Promise<void> => {
      if (await this.isRecorded(letter)) await this.archive.markRestored([letter]);
    };
    await allEnded(letters.filter(({ id }) => this.recorded.has(id)).map(mark));
  }

  /** The record under a letter's ID can be another message's. */
  private async isRecorded(letter: Letter): Promise<boolean> {
    return (await this.archive.inTurn(() => this.archive.holds(letter, undefined)).catch(tolerateRecordError)) ?? false;
  }
}

/** What the bucket says that knows most of a letter. */
export async function stateIn(all: readonly Leftovers[], letter: Letter): ReturnType<Leftovers["stateOf"]> {
  let known: "unrecorded" | "recorded" = "unrecorded";
  for (const leftovers of all) {
    const state = await leftovers.stateOf(letter);
    if (state === "recorded") known = state;
    else if (state !== "unrecorded") return state;
  }
  return known;
}
