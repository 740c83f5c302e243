import { DEAD_LETTER, withoutDeliveryAttributes, type Attributes } from "../../../client/attributes";
import { tolerate, type Connection } from "../../google";
import type { Letter } from "../letter";
import { CAUSE_PREFIXES } from "../content/causes";
import { DEFAULT_PEEK_LIMIT, type ReadOptions } from "../options";
import { Twins } from "../ordering/twins";
import { Notes } from "../problems";
import { findQueue, type Queue, type QueueOptions } from "../queue";
import { Groups, shownReason, type Group } from "../content/groups";
import { Previewer, type PreviewOptions } from "../content/preview";
import { RecordReader, type RecordOptions } from "../reading/records";
import { scan, type Scan } from "../reading/scan";
import { selector, type Selection } from "../content/selection";
import { Archive, type QuarantineRecord } from "../storage/archive";

export interface PeekOptions extends QueueOptions, ReadOptions, PreviewOptions, Pick<RecordOptions, "again"> {
  /** Here `limit` is how many to read, in no order. Default: 100,000. */
  readonly select?: Selection;
  /** Reads the bucket instead of the drain. */
  readonly quarantined?: boolean;
  /** Called once, soon after the first letter, if the reading is still going on. */
  readonly onFirstGroups?: (groups: readonly Group[]) => void;
}

export interface PeekedMessage {
  readonly id: string;
  readonly key?: string;
  readonly reason: string;
  /** Deliveries on the source. The drain's own count says nothing about them. */
  readonly deliveries?: number;
  /** The policy's `maxAttempts`, if Google forwarded it after fewer. */
  readonly forwardedBefore?: number;
  readonly publishedAt: Date;
  readonly deadLetteredAt: Date;
  readonly bytes: number;
  readonly attributes: Attributes;
  readonly preview: string;
  /** From its record. */
  readonly quarantined?: Pick<QuarantineRecord, "by" | "at" | "reason" | "ticket">;
}

export interface PeekedGroup extends Group {
  /** The attributes that all its messages have, with one value. */
  readonly common: Attributes;
  /** The oldest first. */
  readonly messages: readonly PeekedMessage[];
}

export interface Peek extends Omit<Scan, "reading">, Partial<Pick<Scan, "reading">> {
  readonly drain: string;
  /** The largest first. */
  readonly groups: readonly PeekedGroup[];
  /** Keys that have dead letters of more than one cause. */
  readonly mixedKeys: number;
  /** Dead letters that repeat one which is shown. */
  readonly twins: number;
}

const FIRST_GROUPS_MS = 500;

/** Sees one letter, and returns whether to read on. */
type Look = (letter: Letter, record?: QuarantineRecord) => boolean;

/** Shows what a drain holds, and hands it all back. */
export async function peek(connection: Connection, options: PeekOptions): Promise<Peek> {
  const queue = await findQueue(connection, options);
  const isSelected = selector(queue, options.select);
  const previewer = new Previewer(options.redact, options.width);
  const groups = new Groups(previewer);
  const members = new Map<Group, Members>();
  const causesByKey = new Map<string, Group | "mixed">();
  const events = new Twins(queue);
  let twins = 0;
  let firstGroups: NodeJS.Timeout | undefined;
  let room = options.select?.limit ?? DEFAULT_PEEK_LIMIT;

  const look: Look = (letter, record) => {
    if (!isSelected(letter)) return true;
    if (room <= 0) return false;
    if (events.hasSeveral(events.add(letter))) {
      twins++;
      return true;
    }
    room--;
    firstGroups ??= setTimeout(() => options.onFirstGroups?.(groups.sorted()), FIRST_GROUPS_MS);
    const { source, orderingKey } = letter;
    const group = groups.add(letter);
    const found = members.get(group) ?? { source, messages: [] };
    members.set(group, found);
    found.messages.push(describe(letter, previewer, record));
    if (orderingKey) {
      const key = `${source} ${orderingKey}`;
      const earlier = causesByKey.get(key) ?? group;
      causesByKey.set(key, earlier === group ? group : "mixed");
    }
    return true;
  };
  const reading = options.quarantined
    ? readBucket(queue, options, look)
    : scan(queue, { ...options, command: "peek" }, look);
  const read = await reading.finally(() => clearTimeout(firstGroups));

  const completed = groups.sorted().map((group) => complete(queue, group, members.get(group)));
  const mixedKeys = [...causesByKey.values()].filter((group) => group === "mixed").length;
  return { drain: queue.drain.name, ...read, groups: await Promise.all(completed), mixedKeys, twins };
}

/** A group's messages, and the full name of their source. */
interface Members {
  readonly source?: string;
  readonly messages: PeekedMessage[];
}

async function complete(
  { live }: Queue,
  group: Group,
  { source, messages }: Members = { messages: [] },
): Promise<PeekedGroup> {
  const subscription = source ? await live.subscription(source).catch(tolerate(400, 403)) : undefined;
  // Only Google can forward a message early. Our client dead-letters a permanent failure at once, on purpose.
  const isGoogles = group.cause?.startsWith(CAUSE_PREFIXES.noReason);
  const allowed = isGoogles ? (subscription?.deadLetter?.maxAttempts ?? 0) : 0;
  const markIfEarly = (message: PeekedMessage): PeekedMessage =>
    (message.deliveries ?? Infinity) < allowed ? { ...message, forwardedBefore: allowed } : message;
  const oldestFirst = messages.toSorted((a, b) => a.publishedAt.getTime() - b.publishedAt.getTime());
  const common = Object.entries(oldestFirst[0]?.attributes ?? {}).filter(([name, value]) =>
    messages.every(({ attributes }) => attributes[name] === value),
  );
  return { ...group, common: Object.fromEntries(common), messages: oldestFirst.map(markIfEarly) };
}

function describe(letter: Letter, previewer: Previewer, record?: QuarantineRecord): PeekedMessage {
  const { id, orderingKey, attributes, data } = letter;
  return {
    id,
    key: orderingKey,
    reason: shownReason(letter, previewer),
    deliveries: Number(attributes[DEAD_LETTER.deliveryCount]) || undefined,
    publishedAt: new Date(letter.originalTime),
    deadLetteredAt: letter.publishTime,
    bytes: data.length,
    attributes: previewer.attributes(withoutDeliveryAttributes(attributes)),
    preview: previewer.body(data),
    quarantined: record && { by: record.by, at: record.at, reason: record.reason, ticket: record.ticket },
  };
}

/** Shows what `restore` would send, and whatever is asked for by ID. */
async function readBucket(queue: Queue, options: PeekOptions, look: Look): Promise<Omit<Scan, "reading">> {
  const enough = new AbortController();
  const signal = AbortSignal.any([enough.signal, options.signal ?? enough.signal]);
  const notes = new Notes();
  const ids = options.select?.ids;
  const passedBy = new Map<string, number>();
  const passBy = (why: string): void => void passedBy.set(why, (passedBy.get(why) ?? 0) + 1);
  const reader = new RecordReader(queue, await Archive.open(queue, options), {
    ...options,
    ids,
    signal,
    notes,
    onUnreadable: (_, why) => passBy(why),
    visit({ letter, record, obstacle }) {
      if (obstacle && !ids) passBy(obstacle.reason);
      else if (!look(letter, record)) enough.abort();
    },
  });
  await reader.read();
  if (options.signal?.aborted) throw new Error("It was interrupted.");
  for (const [why, count] of passedBy) notes.add(`${count} not shown: ${why}.`);
  return { seen: reader.seen, complete: !signal.aborted, notes: [...notes] };
}
