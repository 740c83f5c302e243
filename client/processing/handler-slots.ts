import { Slots } from "../slots";

/** The others wait for a handler that runs alone for at most this long, so that one that hangs costs only its key. */
const ALONE_MS = 30_000;

/** A crash ends every consumer of the process, so only one of them at a time runs a suspect. */
const suspects = new Slots(1);

/** Limits how many handlers run at once, and lets one run alone. */
export class HandlerSlots {
  private readonly slots: Slots;

  constructor(
    concurrency: number,
    private readonly speed: number,
  ) {
    this.slots = new Slots(concurrency);
  }

  withOthers<Result>(work: () => Promise<Result>): Promise<Result> {
    return this.slots.with(1, work);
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
}
