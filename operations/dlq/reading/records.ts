import { isDrill, toLetter, type Letter } from "../letter";
import { DEFAULT_PASS_BYTES, STORAGE_REQUESTS, type ReadOptions } from "../options";
import { Obstacle, type Notes } from "../problems";
import { inParallel, Memory } from "../parallel";
import type { Queue } from "../queue";
import type { Archive, QuarantineRecord } from "../storage/archive";
import { RecordError } from "../storage/bucket";
import type { DeadLetterSource } from "./source";

/** A record as a dead letter. */
export interface Quarantined {
  readonly letter: Letter;
  readonly record: QuarantineRecord;
  /** Set if it can never be restored. */
  readonly obstacle?: Obstacle;
  readonly isRestored: boolean;
}

export interface RecordOptions extends ReadOptions {
  /** Also reads records that have been restored before. */
  readonly again?: boolean;
  /** The records with these IDs are read even if they have been restored. */
  readonly ids?: readonly string[];
  /** Whether records outside `ids` matter too. */
  readonly needsAll?: boolean;
  readonly notes: Notes;
  readonly visit: (quarantined: Quarantined) => Promise<void> | void;
  readonly onUnreadable: (id: string, why: string) => void;
}

/** A record is in memory as bytes, as text, parsed and decoded. */
const COPIES = 3;

/** Reads a drain's records in the bucket. */
export class RecordReader implements DeadLetterSource {
  seen = 0;
  private hasRead = false;

  constructor(
    private readonly queue: Queue,
    private readonly archive: Archive,
    private readonly options: RecordOptions,
  ) {}

  async read(): Promise<void> {
    if (this.hasRead) return;
    this.hasRead = true;
    const { again, ids, needsAll, notes, onProgress, passBytes = DEFAULT_PASS_BYTES } = this.options;
    const asked = ids && new Set(ids);
    const restored = again ? undefined : await this.archive.ids("restored");
    if (!asked && restored?.size)
      notes.add(`Of those left, ${restored.size} had been restored or repaired before; --again includes them.`);
    const memory = new Memory(passBytes);
    let done = 0;
    await inParallel(this.listed(), STORAGE_REQUESTS, async ({ id, bytes }) => {
      const isRestored = restored?.has(id) ?? false;
      // The archive only grows, so what was restored is not even read, unless it is asked for by ID.
      const isNeeded = !isRestored && (!asked || needsAll);
      if (isNeeded || asked?.has(id)) await memory.hold(bytes * COPIES, () => this.open(id, isRestored));
      onProgress?.(++done, this.seen, "reading");
    });
  }

  finish(letters: readonly Pick<Letter, "id">[]): Promise<void> {
    return this.archive.markRestored(letters);
  }

  private async *listed(): AsyncGenerator<{ id: string; bytes: number }> {
    for await (const object of this.archive.list("quarantine")) {
      if (this.options.signal?.aborted) return;
      this.seen++;
      yield object;
    }
  }

  private async open(id: string, isRestored: boolean): Promise<void> {
    if (this.options.signal?.aborted) return;
    const record = await this.archive.read(id).catch((error: unknown) => {
      if (!(error instanceof RecordError)) throw error;
      this.options.onUnreadable(id, error.message);
    });
    if (!record) return;
    const letter = toLetter({ ...record.message, id }, this.queue);
    await this.options.visit({ letter, record, isRestored, obstacle: this.obstacleTo(record) });
  }

  private obstacleTo({ drain, split, message }: QuarantineRecord): Obstacle | undefined {
    if (drain !== this.queue.drain.path) return new Obstacle(`it was quarantined from ${drain}`);
    if (split) return new Obstacle("it was split, and its parts would be handled twice");
    return isDrill(message) ? new Obstacle("a drill's message is never replayed") : undefined;
  }
}
