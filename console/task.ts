import type { ReadOptions } from "../operations/dlq/options";
import { messageOf } from "../text/errors";

export interface TaskView<Result> {
  readonly isRunning: boolean;
  readonly progress: { readonly done: number; readonly total: number; readonly activity: string };
  readonly result?: Result;
  readonly error?: string;
  readonly endedAt?: Date;
}

export type Hooks = Required<Pick<ReadOptions, "signal" | "onProgress">>;

/** Work that goes on in the server, whatever becomes of the page that asked for it. */
export class Task<Result> {
  view: TaskView<Result> = { isRunning: true, progress: { done: 0, total: 0, activity: "starting" } };
  private readonly stopping = new AbortController();

  constructor(work: (hooks: Hooks) => Promise<Result>) {
    const update = (fields: Partial<TaskView<Result>>): void => void (this.view = { ...this.view, ...fields });
    void work({
      signal: this.stopping.signal,
      onProgress: (done, total, activity) => update({ progress: { done, total, activity } }),
    })
      .then(
        (result) => ({ result }),
        (error: unknown) => ({ error: messageOf(error) }),
      )
      .then((ending) => update({ ...ending, isRunning: false, endedAt: new Date() }));
  }

  stop(): void {
    this.stopping.abort();
  }
}
