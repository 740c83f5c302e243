import { setImmediate } from "node:timers/promises";
import { Heap } from "heap-js";
import type { Extent, PrivateFile } from "./private-file";

const BLOCK = 128;

/** A list of JSON values. It is in memory while it has fewer than `maxInMemory`, and from then on on disk, in blocks. */
export class DiskList<T> {
  private readonly blocks: Extent[] = [];
  private readonly tail: T[] = [];
  private lastRead?: { readonly index: number; readonly items: T[] };

  constructor(
    private readonly file: PrivateFile,
    private readonly maxInMemory = 0,
  ) {}

  get length(): number {
    return this.blocks.length * BLOCK + this.tail.length;
  }

  push(item: T): void {
    this.tail.push(item);
    while (this.tail.length >= BLOCK && this.length >= this.maxInMemory)
      this.blocks.push(this.file.append(JSON.stringify(this.tail.splice(0, BLOCK))));
  }

  *range(start = 0, end = this.length): Generator<T> {
    for (let index = Math.floor(start / BLOCK); index * BLOCK < end; index++)
      yield* this.block(index).slice(Math.max(start - index * BLOCK, 0), end - index * BLOCK);
  }

  /** In memory if it fits, and otherwise a merge sort on disk. */
  async sorted(compare: (a: T, b: T) => number): Promise<Iterable<T>> {
    if (this.length <= this.maxInMemory) return [...this.range()].sort(compare);
    // Sorting a run takes several times its size in memory, and merging holds a block of every run. This balances the two.
    const runLength = Math.ceil(Math.sqrt(this.length * BLOCK));
    const runs: Iterator<T>[] = [];
    for (let start = 0; start < this.length; start += runLength) {
      const items = [...this.range(start, Math.min(start + runLength, this.length))];
      const run = new DiskList<T>(this.file);
      for (const item of items.sort(compare)) run.push(item);
      runs.push(run.range());
      await setImmediate();
    }
    return merged(runs, compare);
  }

  private block(index: number): T[] {
    const extent = this.blocks[index];
    const start = (index - this.blocks.length) * BLOCK;
    if (!extent) return this.tail.slice(start, start + BLOCK);
    if (this.lastRead?.index !== index)
      this.lastRead = { index, items: JSON.parse(this.file.read(extent).toString()) as T[] };
    return this.lastRead.items;
  }
}

/** Merges sorted runs into one. */
function* merged<T>(runs: readonly Iterator<T>[], compare: (a: T, b: T) => number): Generator<T> {
  const heads = new Heap<{ item: T; rest: Iterator<T> }>((a, b) => compare(a.item, b.item));
  const takeFrom = (rest: Iterator<T>): void => {
    const next = rest.next();
    if (!next.done) heads.push({ item: next.value, rest });
  };
  runs.forEach(takeFrom);
  for (let head = heads.pop(); head; head = heads.pop()) {
    yield head.item;
    takeFrom(head.rest);
  }
}
