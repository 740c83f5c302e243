import { setImmediate } from "node:timers/promises";
import type { Letter } from "../letter";
import { MAX_EXAMPLES } from "../outcome";
import { DiskList } from "./disk-list";
import { bouncedFirst, bySeq, byText, byTime, isTie, positionOf } from "./original-order";
import { Pass, store, STUB_BYTES, TURN, type Stub, type Ties } from "./pass";
import type { PrivateFile } from "./private-file";

export interface Arrangement {
  /** At most this many, the oldest first. */
  readonly limit: number;
  /** Whether a selected message with a key must stay. `isBehind` says that an earlier one of its key does. */
  readonly holdsBack: (id: string, isBehind: boolean) => boolean;
}

/** Gathers dead letters as they come, in any order and any number, and puts them in their original order on disk. */
export class Lineup {
  readonly ties: Ties = { count: 0, examples: [] };
  private stubs: DiskList<Stub>;
  private selected = 0;
  /** The order of each key that has a bounced replay, whose time says nothing. */
  private readonly orders = new Map<string, typeof byTime>();

  constructor(
    private readonly file: PrivateFile,
    private readonly memoryBytes: number,
  ) {
    this.stubs = new DiskList(file, memoryBytes / STUB_BYTES);
  }

  /** Whether a selected message has come since the last pass. */
  get isWaiting(): boolean {
    return this.selected > 0;
  }

  /** One that is not selected stays where it is, which matters to the later ones of its key. */
  add(letter: Letter, destination: string, isSelected: boolean): void {
    const { orderingKey = "" } = letter;
    const place = isSelected ? store(this.file, letter) : undefined;
    const { id, time, seq, event, part, hasBounced } = positionOf(letter);
    const lane = [destination.replaceAll("\n", " "), orderingKey].join("\n");
    this.stubs.push({ id, time, seq, event, part, hasBounced, lane, hasKey: orderingKey !== "", place });
    if (orderingKey && hasBounced) this.orders.set(lane, bySeq);
    if (isSelected) this.selected++;
  }

  /** Takes all that has come since the last pass. */
  async nextPass({ limit, holdsBack }: Arrangement): Promise<Pass> {
    const { stubs, selected } = this;
    [this.stubs, this.selected] = [new DiskList(this.file, this.memoryBytes / STUB_BYTES), 0];
    const shares = limit < selected ? await oldestByLane(await stubs.sorted(byTime), limit) : undefined;
    const { orders } = this;
    if (orders.size > 0)
      await each(stubs.range(), ({ lane, seq }) => !seq && orders.has(lane) && orders.set(lane, bouncedFirst));
    const compare = (a: Stub, b: Stub): number => byText(a.lane, b.lane) || (orders.get(a.lane) ?? byTime)(a, b);

    const pass = new Pass(this.file, this.memoryBytes);
    let [blockedLane, before] = [undefined as string | undefined, undefined as Stub | undefined];
    await each(await stubs.sorted(compare), (stub) => {
      const isBehind = stub.lane === blockedLane;
      const share = shares ? (shares.get(stub.lane) ?? 0) : Infinity;
      const isChosen = stub.place && share > 0;
      if (isChosen) shares?.set(stub.lane, share - 1);
      if (isChosen && !(stub.hasKey && holdsBack(stub.id, isBehind))) {
        if (isBehind) pass.overtaking++;
        if (stub.hasKey && before?.lane === stub.lane && isTie(before, stub)) this.noteTie(before, stub);
        pass.add((before = stub));
      } else if (stub.hasKey && !isBehind) {
        blockedLane = stub.lane;
        // A later pass must know of it too.
        this.stubs.push({ ...stub, place: undefined });
      }
    });
    return pass;
  }

  /** What the next pass would be if nothing were held back. It changes nothing, and is empty if it would sort on disk. */
  likelyPass(): Pass {
    const pass = new Pass(this.file, this.memoryBytes);
    if (this.stubs.length * STUB_BYTES > this.memoryBytes) return pass;
    const selected = [...this.stubs.range()].filter(({ place }) => place);
    for (const stub of selected.sort((a, b) => byText(a.lane, b.lane) || byTime(a, b))) pass.add(stub);
    return pass;
  }

  private noteTie(first: Stub, second: Stub): void {
    const key = first.lane.slice(first.lane.indexOf("\n") + 1);
    if (++this.ties.count <= MAX_EXAMPLES) this.ties.examples.push({ key, ids: [first.id, second.id] });
  }
}

async function each(stubs: Iterable<Stub>, look: (stub: Stub) => void): Promise<void> {
  let count = 0;
  for (const stub of stubs) {
    look(stub);
    if (++count % TURN === 0) await setImmediate();
  }
}

/** How many of the oldest `limit` selected messages each lane has. */
async function oldestByLane(oldestFirst: Iterable<Stub>, limit: number): Promise<Map<string, number>> {
  const shares = new Map<string, number>();
  await each(oldestFirst, ({ lane, place }) => {
    if (place && limit-- > 0) shares.set(lane, (shares.get(lane) ?? 0) + 1);
  });
  return shares;
}
