/** Like `Promise.all`, but it waits for all even after a failure, so that nothing runs on behind the caller's back. */
export async function allEnded<T>(promises: readonly Promise<T>[]): Promise<T[]> {
  await Promise.allSettled(promises);
  return Promise.all(promises);
}

/** Works on `width` items at a time, and takes each only when its turn comes. A failure closes a generator. */
export async function inParallel<T>(
  items: Iterable<T> | AsyncIterable<T>,
  width: number,
  work: (item: T) => Promise<void>,
): Promise<void> {
  const shared = (async function* () {
    yield* items;
  })();
  const worker = async (): Promise<void> => {
    for await (const item of shared) await work(item);
  };
  await allEnded(Array.from({ length: width }, worker));
}

/** Bounds the bytes that are worked on at once. Work that is larger than the bound runs alone. */
export class Memory {
  private used = 0;
  private readonly waiting: { readonly bytes: number; readonly start: () => void }[] = [];

  constructor(private readonly bound: number) {}

  async hold(bytes: number, work: () => Promise<void>): Promise<void> {
    await new Promise<void>((start) => {
      this.waiting.push({ bytes, start });
      this.admit();
    });
    try {
      await work();
    } finally {
      this.used -= bytes;
      this.admit();
    }
  }

  private admit(): void {
    for (let next = this.waiting[0]; next; next = this.waiting[0]) {
      if (this.used > 0 && this.used + next.bytes > this.bound) return;
      this.used += next.bytes;
      this.waiting.shift();
      next.start();
    }
  }
}
