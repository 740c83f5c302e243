import { setImmediate } from "node:timers/promises";
import type { Attributes } from "../../../client/attributes";
import type { Letter } from "../letter";
import { inParallel, Memory } from "../parallel";
import { DiskList } from "./disk-list";
import type { Position } from "./original-order";
import type { Place, PrivateFile } from "./private-file";

/** A dead letter without its content. */
export interface Stub extends Position {
  /** Its destination, a line break and its key. The messages of a lane with a key must keep their order. */
  readonly lane: string;
  readonly hasKey: boolean;
  /** Only a selected one is stored. */
  readonly place?: Place;
}

/** Letters that are worked on together. They are read from disk only when they are asked for. */
export interface Batch {
  /** That of the first. */
  readonly lane: string;
  readonly ids: readonly string[];
  readonly letters: () => Letter[];
}

/** Neighbours in one key whose order could not be told, and the first few of them. */
export interface Ties {
  count: number;
  readonly examples: { key: string; ids: [string, string] }[];
}

/** Roughly the memory that a stub takes. */
export const STUB_BYTES = 300;
/** And what a letter takes beside its own bytes, while it is worked on. */
const LETTER_BYTES = 3000;
const BATCH_BYTES = 1_000_000;
const BATCHES_AT_ONCE = 64;
/** Without a key there is no order to keep, so such a lane is cut into stretches that go side by side. */
const STRETCH = 1000;
/** How many items a long loop takes before it lets leases be renewed. */
export const TURN = 2000;

/** A letter's first line on disk. Its body follows. */
type Head = [id: string, attributes: Attributes, key: string, source: string, time: number, originalTime: number];

export function store(file: PrivateFile, letter: Letter): Place {
  const { id, attributes, orderingKey = "", source = "", publishTime, originalTime } = letter;
  const head: Head = [id, attributes, orderingKey, source, publishTime.getTime(), originalTime];
  const [offset, length] = file.append(`${JSON.stringify(head)}\n`);
  return [offset, length + file.append(letter.data)[1]];
}

function load(file: PrivateFile, { place }: Stub): Letter {
  const bytes = file.read(place!);
  const end = bytes.indexOf(0x0a);
  const [id, attributes, key, source, time, originalTime] = JSON.parse(bytes.toString("utf8", 0, end)) as Head;
  const [data, publishTime] = [bytes.subarray(end + 1), new Date(time)];
  return {
    id,
    data,
    attributes,
    orderingKey: key || undefined,
    publishTime,
    source: source || undefined,
    originalTime,
  };
}

/** Cuts items into runs that each fit in one publish request. */
export function* batches<T>(items: Iterable<T>, most: number, sizeOf: (item: T) => number): Generator<T[]> {
  let [batch, bytes] = [[] as T[], 0];
  for (const item of items) {
    const size = sizeOf(item);
    if (batch.length === most || (batch.length > 0 && bytes + size > BATCH_BYTES)) {
      yield batch;
      [batch, bytes] = [[], 0];
    }
    batch.push(item);
    bytes += size;
  }
  if (batch.length > 0) yield batch;
}

/** The dead letters that a command is to act on, lane by lane and each lane in order. They stay on disk until their turn. */
export class Pass {
  /** How many have a key, and how many of those go ahead of an earlier one that stays. */
  keyed = 0;
  overtaking = 0;
  private readonly stubs: DiskList<Stub>;
  /** Where each stretch but the last ends. */
  private readonly ends: DiskList<number>;
  private readonly firstByDestination = new Map<string, Stub>();
  private last?: Stub;

  constructor(
    private readonly file: PrivateFile,
    private readonly memoryBytes: number,
  ) {
    this.stubs = new DiskList(file, memoryBytes / STUB_BYTES);
    this.ends = new DiskList(file);
  }

  get size(): number {
    return this.stubs.length;
  }

  add(stub: Stub): void {
    const isCut = this.last?.lane !== stub.lane || (!stub.hasKey && this.size % STRETCH === 0);
    if (this.last && isCut) this.ends.push(this.size);
    const destination = isCut && stub.lane.split("\n", 1)[0]!;
    if (destination && !this.firstByDestination.has(destination)) this.firstByDestination.set(destination, stub);
    this.stubs.push((this.last = stub));
    if (stub.hasKey) this.keyed++;
  }

  /** One letter for each destination. */
  *samples(): Generator<Letter> {
    for (const stub of this.firstByDestination.values()) yield load(this.file, stub);
  }

  /** One at a time, to look them over. */
  async visit(look: (letter: Letter) => Promise<void> | void): Promise<void> {
    let count = 0;
    for (const stub of this.stubs.range()) {
      await look(load(this.file, stub));
      if (++count % TURN === 0) await setImmediate();
    }
  }

  /** Batches of one lane each, of at most `most` letters. A key's next batch waits for the one before it. */
  inOrder(most: number, work: (batch: Batch) => Promise<void>): Promise<void> {
    return this.inBatches(this.stretches(), most, work);
  }

  /** The same batches as `inOrder` gives, one at a time. */
  *batches(most: number): Generator<Batch> {
    for (const stretch of this.stretches())
      for (const stubs of batches(stretch, most, bytesOf)) yield this.batchOf(stubs);
  }

  /** Batches in any order, for work that sends nothing. */
  inAnyOrder(most: number, work: (letters: Letter[]) => Promise<void>): Promise<void> {
    return this.inBatches(batches(this.stubs.range(), most, bytesOf), most, ({ letters }) => work(letters()));
  }

  private inBatches(
    stretches: Iterable<Iterable<Stub>>,
    most: number,
    work: (batch: Batch) => Promise<void>,
  ): Promise<void> {
    const memory = new Memory(this.memoryBytes);
    return inParallel(stretches, BATCHES_AT_ONCE, async (stretch) => {
      for (const batch of batches(stretch, most, bytesOf)) {
        const bytes = batch.reduce((sum, stub) => sum + bytesOf(stub) + LETTER_BYTES, 0);
        await memory.hold(bytes, () => work(this.batchOf(batch)));
        // A dry run waits for nothing else.
        await setImmediate();
      }
    });
  }

  private batchOf(stubs: readonly Stub[]): Batch {
    const letters = (): Letter[] => stubs.map((stub) => load(this.file, stub));
    return { lane: stubs[0]!.lane, ids: stubs.map(({ id }) => id), letters };
  }

  private *stretches(): Generator<Iterable<Stub>> {
    let start = 0;
    for (const end of this.ends.range()) {
      yield this.stubs.range(start, end);
      start = end;
    }
    yield this.stubs.range(start);
  }
}

const bytesOf = ({ place }: Stub): number => place![1];
