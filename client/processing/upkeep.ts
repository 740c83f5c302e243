// The chores that a consumer does beside its events.
import { setTimeout as sleep } from "node:timers/promises";
import { REMINDER } from "../attributes";
import { asError } from "../errors";
import { keyedRecord, stuckSince, type BlockedKey, type KeyStore } from "../stores/keys";
import { BusyError } from "../stores/store";
import { publishDeadLetter } from "../transport/dead-letter";
import type { Host } from "./host";
import { HOUR_MS, type ProcessingSettings } from "./options";

const EXPIRY_MS = 60_000;
const MIN_PERIOD_MS = 1000;
const REMINDER_MS = { check: 600_000, after: HOUR_MS, again: 6 * HOUR_MS };

/** Starts the chores, which go on until the signal aborts. */
export function keepUp(signal: AbortSignal, identity: string, settings: ProcessingSettings<unknown>, host: Host): void {
  const { store, keyStore, speed } = settings;
  const repeat = async (what: string, everyMs: number, chore: () => Promise<unknown> | undefined): Promise<void> => {
    while (!signal.aborted) {
      try {
        await chore();
      } catch (cause) {
        if (signal.aborted) return;
        if (!(cause instanceof BusyError))
          host.warn(new Error(`Could not ${what}, and will try again. ${asError(cause).message}`, { cause }));
      }
      await sleep(Math.max(everyMs / speed, MIN_PERIOD_MS), undefined, { signal, ref: false }).catch(() => {});
    }
  };
  if (store.deleteExpired) void repeat("delete expired records", EXPIRY_MS, () => store.deleteExpired?.({ signal }));
  if (keyStore)
    void repeat("look for blocked keys", REMINDER_MS.check, () => remind(keyStore, identity, settings, host));
}

/** No alert of the stack sees the store. So keys that stay blocked are told of on the drain, which an alert watches. */
async function remind(
  store: KeyStore<unknown>,
  identity: string,
  { subscription, deadLetterTopic, log }: ProcessingSettings<unknown>,
  { pubsub }: Host,
): Promise<void> {
  const now = Date.now();
  const isRecent = (remindedAt: Date | number = 0): boolean => +remindedAt + REMINDER_MS.again > now;
  const isOverdue = (key: BlockedKey): boolean => +(stuckSince(key) ?? now) + REMINDER_MS.after < now;
  const keys = (await store.blockedKeys(identity)).filter(isOverdue);
  const [oldest] = keys;
  if (!oldest || keys.some(({ remindedAt }) => isRecent(remindedAt))) return;

  const saved = keys.reduce((sum, { waiting }) => sum + waiting, 0);
  const reason = `${keys.length} key(s) have been blocked for over an hour, with ${saved} event(s) waiting in the store`;
  const reminder = {
    id: `reminder-${now}`,
    data: Buffer.alloc(0),
    attributes: { [REMINDER]: "true" },
    publishTime: new Date(now),
    deliveryAttempt: 0,
  };
  const record = keyedRecord(identity, oldest.eventId, oldest.key);
  // The mark comes first, so that only one replica sends.
  const { state: marked } = await store.updateKey(record, ({ state }) => ({
    state: state && !isRecent(state.remindedAt) ? { ...state, remindedAt: now } : undefined,
  }));
  if (!marked) return;
  log("error", reason, { key: oldest.key, eventId: oldest.eventId });
  try {
    if (deadLetterTopic)
      await publishDeadLetter(pubsub, deadLetterTopic, reminder, { subscription, attempts: 0, reason });
  } catch (error) {
    await store.updateKey(record, ({ state }) => ({ state: state && { ...state, remindedAt: undefined } }));
    throw error;
  }
}
