import { refuseUnknown, wholeNumber, type OptionNames } from "../options";
import { RecentMap } from "../recent-map";
import {
  forgetting,
  retentionOf,
  type AttemptLink,
  type Effect,
  type EventRecord,
  type ForgetOptions,
  type Store,
  type StoreOptions,
} from "./store";

export interface MemoryStoreOptions extends StoreOptions {
  /** Beyond this, the oldest record is forgotten. Default: 100,000. */
  readonly maxRecords?: number;
}

interface Remembered {
  readonly subscription: string;
  readonly fingerprint: string | undefined;
  readonly handledAt: number;
}

const OPTIONS: OptionNames<MemoryStoreOptions> = { retentionMs: true, maxRecords: true };

/** Remembers recent events in memory. It is good for one process only, forgets on restart and has no transaction. */
export class MemoryStore implements Store<undefined> {
  private readonly retentionMs: number;
  private readonly records: RecentMap<Remembered>;
  private readonly running = new Map<string, Promise<void>>();

  constructor(options: MemoryStoreOptions = {}) {
    refuseUnknown(options, OPTIONS);
    this.retentionMs = retentionOf(options);
    this.records = new RecentMap(wholeNumber("maxRecords", options.maxRecords ?? 100_000, 1, 10_000_000));
  }

  async once(record: EventRecord, effect: Effect<undefined>, attempt?: AttemptLink): Promise<boolean> {
    const { id, subscription, fingerprint } = record;
    while (this.running.has(id)) await this.running.get(id)?.catch(() => {});
    const known = this.records.get(id);
    if (known && known.handledAt + this.retentionMs > Date.now()) {
      attempt?.onRepeat(known.fingerprint);
      return false;
    }
    const run = effect(undefined);
    this.running.set(id, run);
    try {
      await run;
    } finally {
      this.running.delete(id);
    }
    this.records.set(id, { subscription, fingerprint, handledAt: Date.now() });
    return true;
  }

  /** Deletes the records of what was handled in a span of time, so that it can run again, and returns their number. */
  async forget(options: ForgetOptions): Promise<number> {
    const { names, since, until } = forgetting(options, this.retentionMs);
    const before = this.records.size;
    for (const [id, { subscription, handledAt }] of this.records) {
      if (names.includes(subscription) && handledAt >= +since && handledAt < +until) this.records.delete(id);
    }
    return before - this.records.size;
  }
}
