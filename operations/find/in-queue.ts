import { eventIdOf } from "../../client/attributes";
import { BUCKET_LABEL } from "../../table/expand/pubsub";
import { messageOf } from "../../text/errors";
import { firstLine } from "../dlq/content/causes";
import { selector } from "../dlq/content/selection";
import { blocksKey, heirOf, reasonOf, sourceNameOf, toLetter, type Letter } from "../dlq/letter";
import { STORAGE_REQUESTS, type ReadOptions } from "../dlq/options";
import { inParallel } from "../dlq/parallel";
import type { Queue } from "../dlq/queue";
import { scan } from "../dlq/reading/scan";
import { REPAIRED_BY } from "../dlq/sending/repair";
import { Archive, tagOf } from "../dlq/storage/archive";
import { RecordError } from "../dlq/storage/bucket";
import type { Findings, Sighting, Wanted } from "./sighting";

function isWanted(letter: Letter, queue: Queue, { key, eventId }: Wanted): boolean {
  return (key === undefined ? eventIdOf(letter) === eventId : letter.orderingKey === key) && selector(queue)(letter);
}

function sightingOf(letter: Letter, queue: Queue): Omit<Sighting, "state" | "at"> {
  const on = heirOf(letter, queue)?.name ?? sourceNameOf(letter);
  return {
    eventId: eventIdOf(letter),
    key: letter.orderingKey || undefined,
    on,
    id: letter.id,
    blocksKey: blocksKey(letter),
  };
}

/** A key's dead letters go together, and in their order. */
function commandFor(command: string, letter: Letter, queue: Queue): string[] {
  const which = letter.orderingKey ? ["--key", letter.orderingKey] : ["--id", letter.id];
  return ["dlq", command, (heirOf(letter, queue) ?? queue.drain).name, ...which];
}

export async function findOnDrain(queue: Queue, wanted: Wanted, options: ReadOptions): Promise<Findings> {
  const sightings: Sighting[] = [];
  const { reading } = await scan(queue, { ...options, command: "find" }, (letter) => {
    if (!isWanted(letter, queue, wanted)) return true;
    const [detail, next] = [firstLine(reasonOf(letter), 200), commandFor("replay", letter, queue)];
    sightings.push({ ...sightingOf(letter, queue), state: "dead-letter", at: letter.publishTime, detail, next });
    return true;
  });
  return { sightings, unread: reading.doubt ? [reading.doubt] : [] };
}

/** Only the records that have not been restored. */
export async function findInBucket(queue: Queue, wanted: Wanted, options: ReadOptions): Promise<Findings> {
  const findings: Findings = { sightings: [], unread: [] };
  if (!options.bucket && !queue.drain.labels[BUCKET_LABEL]) return findings;
  const archive = await Archive.open(queue, options);
  const restored = await archive.ids("restored");
  const [tag, value] = wanted.key === undefined ? ["event", tagOf(wanted.eventId)] : ["key", tagOf(wanted.key)];
  await inParallel(archive.list("quarantine"), STORAGE_REQUESTS, async ({ id, tags }) => {
    if (restored.has(id) || (tags?.[tag] ?? value) !== value) return;
    const record = await archive.read(id).catch((error: unknown) => {
      if (!(error instanceof RecordError)) throw error;
      findings.unread.push(`${archive.address}${id}.json: ${messageOf(error)}.`);
    });
    const letter = record && record.drain === queue.drain.path && toLetter(record.message, queue);
    if (!letter || !isWanted(letter, queue, wanted)) return;
    const { split, reason, by, at } = record;
    const next = split || reason.startsWith(REPAIRED_BY) ? undefined : commandFor("restore", letter, queue);
    const state = split ? "split" : "quarantined";
    findings.sightings.push({
      ...sightingOf(letter, queue),
      state,
      at: new Date(at),
      detail: `${reason} (${by})`,
      next,
    });
  });
  return findings;
}
