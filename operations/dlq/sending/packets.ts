import { deserialize, serialize } from "node:v8";
import { EVENT_ID, eventIdOf } from "../../../client/attributes";
import type { Letter } from "../letter";
import { CompactMap } from "../ordering/compact-map";
import type { Batch } from "../ordering/pass";
import type { PrivateFile } from "../ordering/private-file";
import type { Tally } from "../outcome";

/** All that must be known of a letter while it is sent. */
export interface Receipt {
  readonly id: string;
  readonly eventId: string;
  /** Whether `eventId` is the publisher's own. */
  readonly hasEventId: boolean;
  readonly deadLetteredAt: number;
}

/** A batch that is ready to go, and whose letters need not be read again. */
export interface Packet extends Tally {
  readonly letters: readonly Receipt[];
  /** That of any one letter, since all go the same way. */
  readonly source: string | undefined;
  readonly hasKey: boolean;
  /** The encoded request. */
  readonly request: Uint8Array;
}

export function receiptOf(letter: Letter): Receipt {
  const { id, attributes, publishTime } = letter;
  return { id, eventId: eventIdOf(letter), hasEventId: Boolean(attributes[EVENT_ID]), deadLetteredAt: +publishTime };
}

/** Packets on disk. Only a batch of the very same letters in the same order finds one, so none can be out of date. */
export class Packets {
  private readonly places = new CompactMap(["offset", "length"]);

  constructor(private readonly file: PrivateFile) {}

  add({ ids }: Batch, packet: Packet): void {
    const [offset, length] = this.file.append(serialize(packet));
    const row = this.places.add(ids.join());
    this.places.set(row, "offset", offset);
    this.places.set(row, "length", length);
  }

  find({ ids }: Batch): Packet | undefined {
    const { file, places } = this;
    const row = places.size > 0 ? places.find(ids.join()) : -1;
    if (row < 0) return undefined;
    return deserialize(file.read([places.get(row, "offset"), places.get(row, "length")])) as Packet;
  }
}
