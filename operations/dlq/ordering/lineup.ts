import { setImmediate } from "node:timers/promises";
import { DiskList } from "../disk/disk-list";
import type { PrivateFile } from "../disk/private-file";
import type { Letter } from "../letter";
import { MAX_EXAMPLES } from "../options";
import { bouncedFirst, bySeq, byText, byTime, isTie, positionOf } from "./original-order";
import { isSelected, keyIn, laneOf, Pass, store, STUB_BYTES, TURN, type SelectedStub, type Stub } from "./pass";
import type { Twins } from "./twins";

export interface Offer {
  readonly selected: boolean;
  readonly isElsewhere?: boolean;
}

export interface PassRules {
  /** The most messages to take, the oldest first. */
  readonly limit: number;
  /** Whether a selected message with a key must stay. `isBehind` says that an earlier message of its key stays. */
  readonly holdsBack: (id: string, isBehind: boolean) => boolean;
}

/** Neighbours in one key whose order could not be told, and the first few of them. */
export interface Ties {
  count: number;
  readonly examples: { key: string; ids: [string, string] }[];
}

/** Gathers dead letters as they come, in any order and any number, and puts them in their original order on disk. */
export class Lineup {
  readonly ties: Ties = { count: 0, examples: [] };
  /** By the ID of a letter of a pass, the IDs of its twins. They leave the drain with it. */
  readonly twinIds = new Map<string, string[]>();
  private stubs: DiskList<Stub>;
  private selected = 0;
  /** How each lane with a bounced replay is ordered, since a bounced replay has lost its first publish time. */
  private readonly orders = new Map<string, typeof byTime>();

  constructor(
    private readonly file: PrivateFile,
    private readonly memoryBytes: number,
    private readonly twins: Twins,
  ) {
    this.stubs = this.emptyList();
  }

  /** Whether a selected message has come since the last pass. */
  get isWaiting(): boolean {
    return this.selected > 0;
  }

  /** A letter that is not selected is added too, because the later letters of its key are behind it. */
  add(letter: Letter, destination: string, { selected, isElsewhere }: Offer): void {
    const { id, time, seq, event, part, hasBounced } = positionOf(letter);
    const lane = laneOf(destination, letter.orderingKey);
    const hasKey = Boolean(letter.orderingKey);
    const extent = selected ? store(this.file, letter) : undefined;
    const twins = this.twins.add(letter);
    this.stubs.push({ id, time, seq, event, part, hasBounced, lane, hasKey, extent, twins, isElsewhere });
    if (hasKey && hasBounced) this.orders.set(lane, bySeq);
    if (selected) this.selected++;
  }

  /** Takes all that has come since the last pass. */
  async nextPass({ limit, holdsBack }: PassRules): Promise<Pass> {
    const { stubs, selected } = this;
    this.stubs = this.emptyList();
    this.selected = 0;
    const shares = limit < selected ? await sharesOfOldest(stubs, limit) : undefined;
    const takeShare = (lane: string): boolean => {
      const share = shares ? (shares.get(lane) ?? 0) : Infinity;
      if (share > 0) shares?.set(lane, share - 1);
      return share > 0;
    };

    const pass = new Pass(this.file, this.memoryBytes);
    let blockedLane: string | undefined;
    let previous: Stub | undefined;
    const asOne = await this.twinsAsOne(stubs);
    await each(await this.byLane(stubs), (given) => {
      const stub = asOne(given);
      if (!stub) return;
      const isBehind = stub.lane === blockedLane;
      if (isSelected(stub) && takeShare(stub.lane) && !(stub.hasKey && holdsBack(stub.id, isBehind))) {
        if (isBehind) pass.overtaking++;
        if (stub.hasKey && previous?.lane === stub.lane && isTie(previous, stub)) this.noteTie(previous, stub);
        pass.add(stub);
        previous = stub;
      } else if (stub.hasKey && !isBehind) {
        blockedLane = stub.lane;
        // This letter stays, so it blocks its lane in later passes too.
        this.stubs.push({ ...stub, extent: undefined });
      }
    });
    return pass;
  }

  /** Gives a function that puts a selected letter in the place of the earliest of its twins, and drops the others. */
  private async twinsAsOne(stubs: DiskList<Stub>): Promise<(stub: Stub) => Stub | undefined> {
    const events = new Map<number | undefined, { ids: string[]; selected?: SelectedStub; isPlaced?: true }>();
    if (this.twins.areAny) {
      await each(stubs.range(), (stub) => {
        if (!this.twins.hasSeveral(stub.twins)) return;
        const event = events.get(stub.twins) ?? { ids: [] };
        events.set(stub.twins, event);
        if (isSelected(stub) && !event.selected) event.selected = stub;
        else if (!stub.isElsewhere) event.ids.push(stub.id);
      });
    }
    return (stub) => {
      const event = events.get(stub.twins);
      if (!event?.selected) return stub;
      if (event.isPlaced) return undefined;
      event.isPlaced = true;
      const { id, extent } = event.selected;
      this.twinIds.set(id, event.ids);
      return { ...stub, id, extent };
    };
  }

  private emptyList(): DiskList<Stub> {
    return new DiskList(this.file, this.memoryBytes / STUB_BYTES);
  }

  /** Sorts by lane, and each lane in its original order. */
  private async byLane(stubs: DiskList<Stub>): Promise<Iterable<Stub>> {
    const { orders } = this;
    if (orders.size > 0) {
      await each(stubs.range(), ({ lane, seq }) => {
        if (!seq && orders.has(lane)) orders.set(lane, bouncedFirst);
      });
    }
    return stubs.sorted((a, b) => byText(a.lane, b.lane) || (orders.get(a.lane) ?? byTime)(a, b));
  }

  private noteTie(first: Stub, second: Stub): void {
    this.ties.count++;
    if (this.ties.count <= MAX_EXAMPLES)
      this.ties.examples.push({ key: keyIn(first.lane), ids: [first.id, second.id] });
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
async function sharesOfOldest(stubs: DiskList<Stub>, limit: number): Promise<Map<string, number>> {
  const shares = new Map<string, number>();
  let taken = 0;
  await each(await stubs.sorted(byTime), (stub) => {
    if (!isSelected(stub) || taken >= limit) return;
    taken++;
    shares.set(stub.lane, (shares.get(stub.lane) ?? 0) + 1);
  });
  return shares;
}
