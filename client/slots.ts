interface Request {
  readonly amount: number;
  readonly grant: () => void;
}

/** Shares out a limited amount: of handlers, connections or bytes. Callers are served in the order in which they ask. */
export class Slots {
  private taken = 0;
  private readonly queue = new Set<Request>();

  constructor(readonly size: number) {}

  /** An amount above `size` is granted once nothing else is taken. */
  take(amount = 1): Promise<void> {
    return new Promise((grant) => this.ask({ amount, grant }));
  }

  /** Takes every slot. If they are not all free within `ms`, it takes none and resolves to false. */
  takeAll(ms: number): Promise<boolean> {
    return new Promise((resolve) => {
      const timer = setTimeout(() => {
        this.queue.delete(request);
        this.serve();
        resolve(false);
      }, ms);
      const grant = (): void => {
        clearTimeout(timer);
        resolve(true);
      };
      const request = { amount: this.size, grant };
      this.ask(request);
    });
  }

  free(amount = 1): void {
    this.taken -= amount;
    this.serve();
  }

  /** Runs `work` while it holds `amount`. */
  async with<Result>(amount: number, work: () => Promise<Result>): Promise<Result> {
    await this.take(amount);
    try {
      return await work();
    } finally {
      this.free(amount);
    }
  }

  private ask(request: Request): void {
    this.queue.add(request);
    this.serve();
  }

  private serve(): void {
    for (const request of this.queue) {
      if (this.taken > 0 && this.taken + request.amount > this.size) return;
      this.queue.delete(request);
      this.taken += request.amount;
      request.grant();
    }
  }
}
