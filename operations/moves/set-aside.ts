// The events that someone took off a drain for good. No deduplication record stands for them.
import { eventIdOf } from "../../client/attributes";
import type { Subscription } from "../../model/topology";
import { messageOf } from "../../text/errors";
import { toLetter } from "../dlq/letter";
import { findQueue } from "../dlq/queue";
import { selector } from "../dlq/content/selection";
import { Archive } from "../dlq/storage/archive";
import type { LiveProject } from "../project";

export interface SetAside {
  /** The ID of the event's quarantine record. */
  readonly id: string;
  readonly eventId: string;
  readonly reason: string;
}

export async function setAsideSince(
  live: LiveProject,
  subscription: Subscription,
  since: Date,
  bucket?: string,
): Promise<{ setAside: SetAside[]; warning?: string }> {
  if (!subscription.deadLetter) return { setAside: [] };
  try {
    const queue = await findQueue(live.connection, { name: subscription.path, live });
    const archive = await Archive.open(queue, { bucket });
    const restored = await archive.ids("restored");
    const isOwn = selector(queue);
    const read = async (id: string): Promise<SetAside[]> => {
      const record = await archive.read(id);
      if (!record) return [];
      const { message, reason } = record;
      const letter = toLetter(message, queue);
      return isOwn(letter) && letter.originalTime >= since.getTime()
        ? [{ id, eventId: eventIdOf(letter), reason }]
        : [];
    };
    const ids: string[] = [];
    for await (const { id, createdAt } of archive.list("quarantine"))
      if (createdAt >= since && !restored.has(id)) ids.push(id);
    const found = await Promise.all(ids.map((id) => archive.inTurn(read, id)));
    return { setAside: found.flat() };
  } catch (error) {
    return {
      setAside: [],
      warning: `Events that were quarantined or split will run again, and could not be listed: ${messageOf(error)}`,
    };
  }
}
