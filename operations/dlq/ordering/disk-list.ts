import { setImmediate } from "node:timers/promises";
import { Heap } from "heap-js";
import type { Place, PrivateFile } from "./private-file";

const BLOCK = 128;

/** A list of JSON values. It is in memory while it has fewer than `most`, and from then on on disk, in blocks. */
export class DiskList<T> {
  private readonly blocks: Place[] = [];
  private readonly tail: T[] = [];
  private lastRead?: { readonly index: number; readonly items: T[] };

  constructor(
    private readonly file: PrivateFile,
    private readonly most = 0,
  ) {}

  get length(): number {
    return this.blocks.length * BLOCK + this.tail.length;
  }

  push(item: T): void {
    this.tail.push(item);
    while (this.tail.length >= BLOCK && this.length >= this.most)
      this.blocks.push(this.file.append(JSON.stringify(this.tail.splice(0, BLOCK))));
  }

  *range(start = 0, end = this.length): Generator<T> {
    for (let index = Math.floor(start / BLOCK); index * BLOCK < end; index++)
      yield* this.block(index).slice(Math.max(start - index * BLOCK, 0), end - index * BLOCK);
  }

  /** In memory if it fits, and otherwise a merge sort on disk. */
  async sorted(compare: (a: T, b: T) => number): Promise<Iterable<T>> {
    if (this.length <= this.most) return [...this.range()].sort(compare);
    // The heap grows to several times a run, so runs are short. Merging holds a block of each, so no shorter.
    const runLength = Math.ceil(Math.sqrt(this.length * BLOCK));
    const heads = new Heap<{ item: T; rest: Iterator<T> }>((a, b) => compare(a.item, b.item));
    for (let start = 0; start < this.length; start += runLength) {
      const run = new DiskList<T>(this.file);
      for (const item of [...this.range(start, Math.min(start + runLength, this.length))].sort(compare)) run.push(item);
      const rest = run.range();
      heads.push({ item: rest.next().value as T, rest });
      await setImmediate();
    }
    return (function* merge() {
      for (let head; (head = heads.peek());) {
        yield head.item;
        const next = head.rest.next();
        if (next.done) heads.pop();
        else heads.replace({ item: next.value, rest: head.rest });
      }
    })();
  }

  private block(index: number): T[] {
    const place = this.blocks[index];
    const start = (index - this.blocks.length) * BLOCK;
    if (!place) return this.tail.slice(start, start + BLOCK);
    if (this.lastRead?.index !== index)
      this.lastRead = { index, items: JSON.parse(this.file.read(place).toString()) as T[] };
    return this.lastRead.items;
  }
}
