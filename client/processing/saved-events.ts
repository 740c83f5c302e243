import { randomUUID } from "node:crypto";
import { asError } from "../errors";
import { keyIdOf, type KeyStore } from "../stores/keys";
import { BusyError } from "../stores/store";
import type { Host } from "./host";
import { Job } from "./job";
import type { ProcessingSettings } from "./options";
import type { FromStore } from "./task";

const SWEEP_MS = { usual: 5000, min: 100 };
const KEYS_PER_SWEEP = 1000;

/** Runs a subscription's saved events, each key's in order. */
export class SavedEvents {
  readonly jobs = new Set<Job>();
  /** By key ID, the work on that key. */
  private readonly runs = new Map<string, Promise<boolean>>();
  private readonly lookAgain = new Set<string>();
  private timer: NodeJS.Timeout | undefined;
  private isStopped = false;
  private hasWarned = false;

  constructor(
    private readonly store: KeyStore<unknown>,
    private readonly identity: string,
    private readonly settings: Pick<ProcessingSettings<unknown>, "strictOrder" | "speed">,
    private readonly host: Host,
    /** Resolves to whether the key may go on. */
    private readonly process: (job: Job, fromStore: FromStore) => Promise<boolean>,
  ) {}

  /** It rejects if keys are blocked without strict order, since whoever turned that off may not know of them. */
  async start(): Promise<void> {
    const blocked = this.settings.strictOrder ? [] : await this.keyIds({ released: false, limit: 1 });
    if (blocked.length === 0) return this.sweep();
    const why = `strictOrder is false, but ${this.identity} has keys that are blocked, with events that wait in the store.`;
    throw new Error(
      `${why} Keep strictOrder on until store.blockedKeys() is empty: replay those dead letters, or unblock them.`,
    );
  }

  /** Resolves to whether nothing is left to run: the key is free, or blocked again. It never rejects. */
  run(keyId: string): Promise<boolean> {
    if (this.isStopped) return Promise.resolve(false);
    const running = this.runs.get(keyId);
    if (running) {
      // That run may just have found nothing more, before the caller's event was saved.
      this.lookAgain.add(keyId);
      return running;
    }
    const run = this.runKey(keyId);
    this.runs.set(keyId, run);
    return run;
  }

  /** This process's work on a key's saved events, if there is any. */
  runOf(key: string | undefined): Promise<boolean> | undefined {
    return key && this.runs.size > 0 ? this.runs.get(keyIdOf(this.identity, key)) : undefined;
  }

  /** Aborts this process's attempt at a key's saved event, which frees the key's lock. It is tried again at no cost. */
  abortAttempt(key: string | undefined): void {
    const reason = new BusyError("The attempt was called off so that a later event of its key can be saved");
    for (const job of this.jobs) if (key && job.message.orderingKey === key) job.attempt?.abort(reason);
  }

  /** Resolves once the running handlers end. The rest is safe in the store, for another replica's sweep. */
  async stop(): Promise<void> {
    this.isStopped = true;
    clearTimeout(this.timer);
    for (const job of this.jobs) if (job.waitsFor) job.cancel(new Error("The consumer is stopping"));
    await Promise.all(this.runs.values());
  }

  private async runKey(keyId: string): Promise<boolean> {
    try {
      while (true) {
        this.lookAgain.delete(keyId);
        const saved = await this.store.firstSaved(keyId);
        if (!saved && !this.lookAgain.has(keyId)) return true;
        if (this.isStopped) return false;
        if (!saved) continue;
        const job = new Job("store", saved.message);
        this.jobs.add(job);
        const fromStore: FromStore = { ...saved, keyId, owner: randomUUID() };
        const goesOn = await this.process(job, fromStore);
        this.jobs.delete(job);
        if (fromStore.resumeAt) this.resumeIfSoon(keyId, fromStore.resumeAt - Date.now());
        if (!goesOn) return false;
      }
    } catch (error) {
      this.report(error);
      return false;
    } finally {
      this.runs.delete(keyId);
      this.lookAgain.delete(keyId);
    }
  }

  /** A longer delay is left to the sweeps, and so costs no memory. */
  private resumeIfSoon(keyId: string, ms: number): void {
    if (ms < this.sweepMs) setTimeout(() => void this.run(keyId), ms + 1).unref();
  }

  private get sweepMs(): number {
    return Math.max(SWEEP_MS.usual / this.settings.speed, SWEEP_MS.min);
  }

  /** Looks, now and every few seconds, for saved events that are due: after a delay, a crash or a stop. */
  private async sweep(): Promise<void> {
    const due = await this.keyIds({ released: true, limit: KEYS_PER_SWEEP });
    const runs = Promise.all(due.map((keyId) => this.run(keyId)));
    const again = (ms: number): void => {
      clearTimeout(this.timer);
      if (!this.isStopped) this.timer = setTimeout(() => void this.sweep(), ms).unref();
    };
    again(this.sweepMs);
    // More may be due than one sweep takes.
    if (due.length >= KEYS_PER_SWEEP) void runs.then(() => again(SWEEP_MS.min));
  }

  /** It gives none while the store is down. */
  private async keyIds(which: { released: boolean; limit: number }): Promise<string[]> {
    try {
      const keyIds = await this.store.keyIds(this.identity, which);
      this.hasWarned = false;
      return keyIds;
    } catch (error) {
      this.report(error);
      return [];
    }
  }

  private report(cause: unknown): void {
    if (this.hasWarned || this.isStopped) return;
    this.hasWarned = true;
    this.host.warn(new Error(`Could not read the saved events. ${asError(cause).message}`, { cause }));
  }
}
