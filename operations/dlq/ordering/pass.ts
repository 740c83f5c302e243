import { setImmediate } from "node:timers/promises";
import type { Attributes } from "../../../client/attributes";
import { batches } from "../../../client/batches";
import { DiskList } from "../disk/disk-list";
import type { Extent, PrivateFile } from "../disk/private-file";
import type { Letter } from "../letter";
import { BATCH_BYTES } from "../options";
import { inParallel, Memory } from "../parallel";
import type { Position } from "./original-order";

/** A dead letter without its content. */
export interface Stub extends Position {
  /** Its destination and its key, made by `laneOf`. The messages of a lane that has a key must keep their order. */
  readonly lane: string;
  readonly hasKey: boolean;
  /** Where its content is. Only a selected letter's content is stored. */
  readonly extent?: Extent;
  /** The number that its twins have too. */
  readonly twins?: number;
  /** It is not where the command takes its letters from, so it only has a place in line. */
  readonly isElsewhere?: boolean;
}

export interface SelectedStub extends Stub {
  readonly extent: Extent;
}

export const isSelected = (stub: Stub): stub is SelectedStub => stub.extent !== undefined;

export const laneOf = (destination: string, key = ""): string => `${destination.replaceAll("\n", " ")}\n${key}`;
const destinationIn = (lane: string): string => lane.slice(0, lane.indexOf("\n"));
export const keyIn = (lane: string): string => lane.slice(lane.indexOf("\n") + 1);

/** Roughly the memory that a stub takes. */
export const STUB_BYTES = 300;
/** The memory that a letter takes beside its own bytes, while it is worked on. */
const LETTER_BYTES = 3000;
const BATCHES_AT_ONCE = 64;
/** Without a key there is no order to keep, so such a lane is cut into stretches that go side by side. */
const STRETCH = 1000;
/** How many items a long loop takes before it lets leases be renewed. */
export const TURN = 2000;

/** A letter's first line on disk. Its body follows. */
type Head = [id: string, attributes: Attributes, key: string, source: string, time: number, originalTime: number];

export function store(file: PrivateFile, letter: Letter): Extent {
  const { id, attributes, orderingKey = "", source = "", publishTime, originalTime } = letter;
  const head: Head = [id, attributes, orderingKey, source, publishTime.getTime(), originalTime];
  const [offset, headLength] = file.append(`${JSON.stringify(head)}\n`);
  const [, bodyLength] = file.append(letter.data);
  return [offset, headLength + bodyLength];
}

function load(file: PrivateFile, { extent }: SelectedStub): Letter {
  const bytes = file.read(extent);
  const end = bytes.indexOf(0x0a);
  const [id, attributes, key, source, time, originalTime] = JSON.parse(bytes.toString("utf8", 0, end)) as Head;
  return {
    id,
    data: bytes.subarray(end + 1),
    attributes,
    orderingKey: key || undefined,
    publishTime: new Date(time),
    source: source || undefined,
    originalTime,
  };
}

/** The dead letters that a command is to act on, lane by lane and each lane in order. They stay on disk until their turn. */
export class Pass {
  /** How many of its letters have a key. */
  keyed = 0;
  /** How many of its letters go ahead of an earlier letter of their key, which stays behind. */
  overtaking = 0;
  private readonly stubs: DiskList<SelectedStub>;
  /** Where each stretch but the last ends. */
  private readonly ends: DiskList<number>;
  private readonly firstByDestination = new Map<string, SelectedStub>();
  private lastLane?: string;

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

  add(stub: SelectedStub): void {
    const startsStretch = this.lastLane !== stub.lane || (!stub.hasKey && this.size % STRETCH === 0);
    if (startsStretch) {
      if (this.size > 0) this.ends.push(this.size);
      const destination = destinationIn(stub.lane);
      if (!this.firstByDestination.has(destination)) this.firstByDestination.set(destination, stub);
    }
    this.stubs.push(stub);
    this.lastLane = stub.lane;
    if (stub.hasKey) this.keyed++;
  }

  /** One letter for each destination. */
  *samples(): Generator<Letter> {
    for (const stub of this.firstByDestination.values()) yield load(this.file, stub);
  }

  /** Shows every letter to `look`, one at a time. */
  async visit(look: (letter: Letter) => Promise<void> | void): Promise<void> {
    let count = 0;
    for (const stub of this.stubs.range()) {
      await look(load(this.file, stub));
      if (++count % TURN === 0) await setImmediate();
    }
  }

  /** Works on batches of one lane each. A key's next batch waits for the one before it. */
  inOrder(batchSize: number, work: Work): Promise<void> {
    return this.inBatches(this.stretches(), batchSize, work);
  }

  /** Works on batches in any order, for a command that sends no event. */
  inAnyOrder(batchSize: number, work: Work): Promise<void> {
    return this.inBatches(batchesOf(this.stubs.range(), batchSize), batchSize, work);
  }

  private inBatches(stretches: Iterable<Iterable<SelectedStub>>, batchSize: number, work: Work): Promise<void> {
    const memory = new Memory(this.memoryBytes);
    return inParallel(stretches, BATCHES_AT_ONCE, async (stretch) => {
      for (const batch of batchesOf(stretch, batchSize)) {
        const bytes = batch.reduce((sum, stub) => sum + bytesOf(stub) + LETTER_BYTES, 0);
        await memory.hold(bytes, () => {
          const letters = batch.map((stub) => load(this.file, stub));
          return work(letters, batch[0].lane);
        });
        // A dry run awaits no I/O, and would otherwise keep leases from being renewed.
        await setImmediate();
      }
    });
  }

  private *stretches(): Generator<Iterable<SelectedStub>> {
    let start = 0;
    for (const end of this.ends.range()) {
      yield this.stubs.range(start, end);
      start = end;
    }
    yield this.stubs.range(start);
  }
}

/** `lane` is that of the first letter. */
type Work = (letters: Letter[], lane: string) => Promise<void>;

const bytesOf = ({ extent: [, length] }: SelectedStub): number => length;

function batchesOf(stubs: Iterable<SelectedStub>, items: number): Generator<[SelectedStub, ...SelectedStub[]]> {
  return batches(stubs, { items, bytes: BATCH_BYTES }, bytesOf);
}
