// Makes one line for each event out of all the places that have it. No I/O.
import { groupBy, type NonEmpty } from "../../model/group-by";
import type { EventState, Sighting } from "./sighting";

/** Which sighting tells an event's state. A saved copy will still run, and a dead letter of an event that has ended will not. */
const TELLS_FIRST: readonly EventState[] = [
  "delayed",
  "waiting",
  "handled",
  "discarded",
  "split",
  "skipped",
  "dead-letter",
  "quarantined",
  "outbox",
];
/** A key's story: what has ended, what holds it up, what waits behind that, and what is not yet published. */
const STAGES: Record<EventState, number> = {
  handled: 0,
  skipped: 0,
  split: 0,
  discarded: 0,
  quarantined: 1,
  "dead-letter": 1,
  delayed: 2,
  waiting: 2,
  outbox: 3,
};

/** The store's sightings come first and in their order, which it keeps. */
export function timelineOf(sightings: readonly Sighting[]): Sighting[] {
  const events = [
    ...groupBy(sightings, ({ on, eventId, state }) => JSON.stringify([on, eventId, state === "outbox"])).values(),
  ].map(asOne);
  const places = new Map(sightings.map(({ on, eventId, state }, index) => [`${on} ${eventId} ${state}`, index]));
  const placeOf = ({ on, eventId, state }: Sighting): number => places.get(`${on} ${eventId} ${state}`) ?? 0;
  const stageOf = ({ state }: Sighting): number => STAGES[state];
  const inOrder = events.toSorted(
    (a, b) => stageOf(a) - stageOf(b) || (stageOf(a) < 2 ? +a.at - +b.at : 0) || placeOf(a) - placeOf(b),
  );
  const rows = [...groupBy(inOrder, ({ on }) => on).values()];
  const isOutbox = ([first]: NonEmpty<Sighting>): number => Number(first.state === "outbox");
  return rows.toSorted((a, b) => isOutbox(a) - isOutbox(b) || a[0].on.localeCompare(b[0].on)).flat();
}

function asOne(all: NonEmpty<Sighting>): Sighting {
  const letter = all.findLast(({ state, id }) => state === "dead-letter" && id);
  const record = all.findLast(({ state }) => state === "quarantined");
  // The store's word that the event blocks its key is newer than any record, and a dead letter's own mark may be old.
  const blocker = all.find(({ state, id }) => state === "dead-letter" && !id);
  if (blocker) return { ...(letter ?? record ?? blocker), blocksKey: true };
  const rank = ({ state }: Sighting): number => TELLS_FIRST.indexOf(state);
  const first = all.reduce((best, each) => (rank(each) < rank(best) ? each : best));
  if (first.state === "skipped" && record) return { ...record, state: first.state, blocksKey: undefined };
  if (!letter || first.state === "dead-letter")
    return { ...first, blocksKey: first.state === "split" ? undefined : first.blocksKey };
  return { ...first, detail: `a dead letter of it, ${letter.id}, is still on the drain` };
}
