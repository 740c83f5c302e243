import { eventIdOf } from "../../client/attributes";
import { isAwaited, keyedRecord, keyIdOf } from "../../client/stores/keys";
import { shortName } from "../../model/paths";
import type { Subscription } from "../../model/topology";
import { byIdentity, type OrderedRecord, type ServiceStore, type StoredKey } from "../store/service-store";
import { MOST_EVENTS, type Findings, type Sighting, type Wanted } from "./sighting";

/** Looks in the records, the saved events and the outbox, each by an index. */
export async function findInStore(
  store: ServiceStore,
  subscriptions: readonly Subscription[],
  wanted: Wanted,
): Promise<Findings> {
  const rows = byIdentity(subscriptions);
  const nameOf = (identity: string): string => rows.get(identity)?.name ?? shortName(identity);
  const identities = [...rows.keys()];
  const { records, keys } = await lookUp(store, identities, wanted);
  const topics = [...new Set(subscriptions.map(({ topic }) => topic))];
  const outbox = await store.outbox();
  const pending =
    (await outbox?.find(wanted.key === undefined ? wanted : { key: wanted.key, topics }, MOST_EVENTS)) ?? [];
  const lines = await Promise.all(keys.map((key) => lineOf(store, key, nameOf(key.subscription))));

  const ended = records
    .filter(({ subscription }) => rows.has(subscription))
    .toSorted((a, b) => Number(a.order - b.order))
    .map(({ eventId, key, ending, subscription, processedAt }): Sighting => {
      return { eventId, key: key || undefined, state: ending, on: nameOf(subscription), at: processedAt };
    });
  const unpublished = pending.map(({ eventId, key, topic, addedAt, error }): Sighting => {
    return { eventId, key, state: "outbox", on: shortName(topic), at: addedAt, detail: error };
  });
  const isCut = [records, pending, ...lines].some(({ length }) => length >= MOST_EVENTS);
  return {
    sightings: [...ended, ...lines.flat(), ...unpublished],
    unread: isCut
      ? [`It reads at most ${MOST_EVENTS} events of a key from each place; use --event-id for another.`]
      : [],
  };
}

async function lookUp(
  store: ServiceStore,
  identities: readonly string[],
  { key, eventId }: Wanted,
): Promise<{ records: OrderedRecord[]; keys: StoredKey[] }> {
  if (key !== undefined) {
    const keys = await store.keys(identities.map((identity) => keyIdOf(identity, key)));
    return { keys, records: await store.recordsOfKey(key, MOST_EVENTS) };
  }
  const events = identities.map((identity) => keyedRecord(identity, eventId));
  return { keys: await store.keysSaving(events), records: await store.recordsById(events.map(({ id }) => id)) };
}

/** A key's dead letter, as far as the store knows it, and its saved events in their order. */
export async function lineOf(store: ServiceStore, { keyId, state }: StoredKey, on: string): Promise<Sighting[]> {
  const { released, eventId: blocker, attempts, awaited } = state;
  const key = state.key || undefined;
  const saved = (await store.savedOf(keyId, MOST_EVENTS)).map((message): Sighting => {
    const eventId = eventIdOf(message);
    const waiting = { eventId, key, state: "waiting", on, at: message.publishTime } as const;
    if (isAwaited(message))
      return {
        ...waiting,
        detail: "rewound, and waiting for a consumer; if one is running and this stays, rewind again or --undo",
      };
    if (!released) return { ...waiting, detail: `behind ${blocker}` };
    if (attempts?.eventId === eventId && attempts.isDelayed)
      return { ...waiting, state: "delayed", detail: `until ${new Date(attempts.dueAt).toISOString()}` };
    return { ...waiting, detail: awaited ? "behind a rewind" : "for its turn" };
  });
  if (released) return saved;
  const detail = "its dead letter was not found";
  return [
    { eventId: blocker, key, state: "dead-letter", on, at: new Date(state.since), blocksKey: true, detail },
    ...saved,
  ];
}
