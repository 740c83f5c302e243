import { crc32 } from "node:zlib";
import { EVENT_ID, RESTORE } from "../../../client/attributes";
import { CompactMap } from "../disk/compact-map";
import { blocksKey, heirOf, type Letter } from "../letter";
import type { Queue } from "../queue";

/** Dead letters are twins if they are one event of one row: its ID, key and body match. Every command takes them as one. */
export class Twins {
  /** Whether any event has more than one dead letter. */
  areAny = false;
  private readonly events = new CompactMap(["letters"]);
  private readonly rowsBySource = new Map<string | undefined, string | undefined>();

  constructor(private readonly queue: Queue) {}

  /** Gives the number of the letter's event. Undefined if it has no `eventId`, without which nothing tells a twin. */
  add(letter: Letter): number | undefined {
    const { attributes, orderingKey, data, source } = letter;
    const eventId = attributes[EVENT_ID];
    if (!eventId) return undefined;
    if (!this.rowsBySource.has(source)) this.rowsBySource.set(source, heirOf(letter, this.queue)?.path ?? source);
    // One letter cannot stand for another that means something else to the consumer.
    const marks = [blocksKey(letter), RESTORE in attributes];
    const row = this.rowsBySource.get(source);
    const event = this.events.add(JSON.stringify([row, eventId, orderingKey, data.length, crc32(data), marks]));
    this.events.set(event, "letters", this.events.get(event, "letters") + 1);
    this.areAny ||= this.hasSeveral(event);
    return event;
  }

  hasSeveral(event: number | undefined): event is number {
    return event !== undefined && this.events.get(event, "letters") > 1;
  }
}
