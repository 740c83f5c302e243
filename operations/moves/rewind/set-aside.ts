// The events that someone quarantined or split, and that a seek would deliver again.
import { eventIdOf } from "../../../client/attributes";
import type { Subscription } from "../../../model/topology";
import { BUCKET_LABEL } from "../../../table/expand/pubsub";
import { selector } from "../../dlq/content/selection";
import { isDrill, isReminder, toLetter } from "../../dlq/letter";
import { findQueue } from "../../dlq/queue";
import { Archive } from "../../dlq/storage/archive";
import type { LiveProject } from "../../project";

export interface SetAside {
  /** The ID of the event's quarantine record. */
  readonly id: string;
  readonly eventId: string;
  readonly key?: string;
  readonly publishedAt: Date;
  readonly isSplit: boolean;
  readonly reason: string;
}

export async function setAsideSince(
  live: LiveProject,
  subscription: Subscription,
  since: Date,
  bucket?: string,
): Promise<SetAside[]> {
  if (!subscription.deadLetter) return [];
  const queue = await findQueue(live.connection, { name: subscription.path, live });
  if (!bucket && !queue.drain.labels[BUCKET_LABEL]) return [];
  const archive = await Archive.open(queue, { bucket });
  const restored = await archive.ids("restored");
  const isOwn = selector(queue, { since });
  const read = async (id: string): Promise<SetAside[]> => {
    const record = await archive.read(id);
    const letter = record && toLetter(record.message, queue);
    if (!letter || !isOwn(letter) || isDrill(letter) || isReminder(letter)) return [];
    const { orderingKey: key, originalTime } = letter;
    const { split, reason } = record;
    return [
      { id, eventId: eventIdOf(letter), key, publishedAt: new Date(originalTime), isSplit: Boolean(split), reason },
    ];
  };
  const ids: string[] = [];
  for await (const { id, createdAt } of archive.list("quarantine"))
    if (createdAt >= since && !restored.has(id)) ids.push(id);
  return (await archive.inTurn.map(ids, read)).flat();
}
