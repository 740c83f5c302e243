import { setTimeout as sleep } from "node:timers/promises";
import { Slots } from "../slots";
import type { Job } from "./job";
import type { ProcessingSettings } from "./options";

/** The others wait for a handler that runs alone for at most this long, so that one that hangs costs only its key. */
const ALONE_MS = 30_000;
const CANCEL_CHECK_MS = 250;
const LATENESS_MS = 2;

/** A crash ends every consumer of the process, so only one of them at a time runs a suspect. */
const suspects = new Slots(1);

/** Limits how many handlers run at once and how often one starts, and lets one run alone. */
export class HandlerSlots {
  private readonly slots: Slots;
  private readonly speed: number;
  private readonly intervalMs: number;
  /** Handlers take their turn under `rateLimit` one at a time, so that one which is called off uses none. */
  private readonly pacing = new Slots(1);
  private nextStartAt = 0;

  constructor({
    concurrency,
    speed,
    intervalMs,
  }: Pick<ProcessingSettings<unknown>, "concurrency" | "speed" | "intervalMs">) {
    this.slots = new Slots(concurrency);
    this.speed = speed;
    this.intervalMs = intervalMs;
  }

  withOthers<Result>(job: Job, work: () => Promise<Result>): Promise<Result> {
    if (this.intervalMs === 0) return this.slots.with(1, work);
    return this.slots.with(1, () => this.pacing.with(1, () => this.awaitTurn(job)).then(work));
  }

  /** Starts `work` once no other handler runs. New ones wait meanwhile, so it gives up after `patienceMs`. */
  async alone<Result>(patienceMs: number, work: () => Promise<Result>): Promise<Result | "crowded"> {
    await suspects.take();
    if (!(await this.slots.takeAll(patienceMs))) {
      suspects.free();
      return "crowded";
    }
    let isAlone = true;
    const letOthersIn = (): void => {
      if (!isAlone) return;
      isAlone = false;
      this.slots.free(this.slots.size - 1);
      suspects.free();
    };
    const timer = setTimeout(letOthersIn, Math.max(ALONE_MS / this.speed, patienceMs)).unref();
    try {
      return await work();
    } finally {
      clearTimeout(timer);
      letOthersIn();
      this.slots.free();
    }
  }

  private async awaitTurn(job: Job): Promise<void> {
    while (!job.cancelled && performance.now() < this.nextStartAt) {
      await sleep(Math.min(this.nextStartAt - performance.now(), CANCEL_CHECK_MS));
    }
    // A timer fires a little late. Counting from when it was due keeps the rate, and a burst to what that lateness is.
    if (!job.cancelled)
      this.nextStartAt = Math.max(this.nextStartAt, performance.now() - LATENESS_MS) + this.intervalMs;
  }
}
