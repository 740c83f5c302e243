import { PATIENCE_MS, type AttemptLink } from "../stores/store";

export interface TimeLimit {
  /** When the handler's signal aborts. */
  readonly timeoutMs: number;
  /** How long after an abort the handler is still waited for. */
  readonly graceMs: number;
}

/** However short the handler's limit, a healthy database can take this long to answer. */
const MIN_PATIENCE_MS = 3000;

/** One run of the handler, with its signal and its time limit. */
export class Attempt implements AttemptLink {
  readonly abandoned: Promise<never>;
  readonly patienceMs: number;
  private abandon = (_reason: Error): void => {};
  private abortReason: Error | undefined;
  private controller: AbortController | undefined;
  private timer: NodeJS.Timeout | undefined;

  constructor(
    private readonly limit: TimeLimit,
    readonly onLateUse: () => void,
    readonly onRepeat: (fingerprint: string | undefined) => void,
  ) {
    this.patienceMs = Math.min(Math.max(limit.timeoutMs, MIN_PATIENCE_MS), PATIENCE_MS);
    this.abandoned = new Promise((_, reject) => (this.abandon = reject));
    this.abandoned.catch(() => {});
  }

  /** Made on first use, because that is slow and most handlers never ask. */
  get signal(): AbortSignal {
    this.controller ??= new AbortController();
    if (this.abortReason) this.controller.abort(this.abortReason);
    return this.controller.signal;
  }

  /** The time limit starts here, and not while the store waits for a connection. It runs until `end`. */
  async run(handler: () => Promise<unknown>): Promise<void> {
    if (this.abortReason) throw this.abortReason;
    const { timeoutMs } = this.limit;
    const timeOut = (): void =>
      this.abort(new Error(`The handler did not finish within handlerTimeoutMs (${timeoutMs})`));
    this.timer ??= setTimeout(timeOut, timeoutMs).unref();
    // A handler may answer its signal by returning early, or with an OutageError. Either is the abort's failure.
    try {
      await Promise.race([handler(), this.abandoned]);
    } catch (error) {
      throw this.abortReason ?? error;
    }
    if (this.abortReason) throw this.abortReason;
  }

  abort(reason: Error): void {
    if (this.abortReason) return;
    this.abortReason = reason;
    clearTimeout(this.timer);
    this.timer = setTimeout(() => this.abandon(reason), this.limit.graceMs).unref();
    this.controller?.abort(reason);
  }

  end(): void {
    clearTimeout(this.timer);
  }
}
