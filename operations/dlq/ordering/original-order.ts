// Which of two dead letters was published first.
import { DELIVER_TO_PREFIX, EVENT_ID, EVENT_SEQ } from "../../../client/attributes";
import type { Letter } from "../letter";

/** What a dead letter's order depends on. */
export interface Position {
  readonly id: string;
  readonly time: number;
  /** `eventSeq`, with no leading zeros. */
  readonly seq?: string;
  /** The parts of a split share their event, their time and `eventSeq`, and are numbered. */
  readonly event: string;
  readonly part?: number;
  /** A replay that failed again. Its `time` is that of the replay. */
  readonly hasBounced?: true;
}

export function positionOf({ id, attributes, originalTime }: Letter): Position {
  const eventId = attributes[EVENT_ID] || id;
  const [, event = eventId, part] = /^(.*)#(\d+)$/s.exec(eventId) ?? [];
  return {
    id,
    time: originalTime,
    seq: /^0*(\d+)$/.exec(attributes[EVENT_SEQ] ?? "")?.[1],
    event,
    part: part ? Number(part) : undefined,
    hasBounced: Object.keys(attributes).some((name) => name.startsWith(DELIVER_TO_PREFIX)) || undefined,
  };
}

export const byText = (a: string, b: string): number => (a < b ? -1 : a > b ? 1 : 0);
const byDigits = (a = "", b = ""): number => a.length - b.length || byText(a, b);

export function byTime(a: Position, b: Position): number {
  return a.time - b.time || byDigits(a.seq, b.seq) || (a.part ?? 0) - (b.part ?? 0) || byDigits(a.id, b.id);
}

/** The order of a key that has a bounced replay, if every message of the key has `eventSeq`. */
export function bySeq(a: Position, b: Position): number {
  return byDigits(a.seq, b.seq) || byTime(a, b);
}

/** The order of such a key without `eventSeq`. Bounced replays go first, because an earlier replay sent them first. */
export function bouncedFirst(a: Position, b: Position): number {
  return Number(b.hasBounced ?? false) - Number(a.hasBounced ?? false) || byTime(a, b);
}

/** Whether nothing tells which of two different events came first. */
export function isTie(a: Position, b: Position): boolean {
  if (a.seq !== undefined && b.seq !== undefined && a.seq !== b.seq) return false;
  if (a.time !== b.time && a.hasBounced === b.hasBounced) return false;
  return a.event !== b.event;
}
