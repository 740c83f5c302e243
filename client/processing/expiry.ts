import { setTimeout as sleep } from "node:timers/promises";
import { asError } from "../errors";
import type { ProcessingSettings } from "./options";

const EVERY_MS = { usual: 60_000, min: 1000 };

/** Deletes the store's expired records now and then, until the signal aborts. It never rejects. */
export async function deleteExpiredUntil(
  signal: AbortSignal,
  { store, speed }: Pick<ProcessingSettings<unknown>, "store" | "speed">,
  warn: (warning: Error) => void,
): Promise<void> {
  while (store.deleteExpired && !signal.aborted) {
    try {
      await store.deleteExpired({ signal });
    } catch (cause) {
      if (signal.aborted) return;
      warn(new Error(`Could not delete expired records, and will try again. ${asError(cause).message}`, { cause }));
    }
    await sleep(Math.max(EVERY_MS.usual / speed, EVERY_MS.min), undefined, { signal, ref: false }).catch(() => {});
  }
}
