import type { Letter } from "../letter";
import type { ReadOptions } from "../options";
import { Notes } from "../problems";
import type { Queue } from "../queue";
import { DrainLease } from "../storage/lease";
import { DrainReader } from "./drain";
import type { Reading } from "./hidden";

export interface Scan {
  /** Every message that it came across. */
  readonly seen: number;
  /** False if `visit` ended it. */
  readonly complete: boolean;
  readonly reading: Reading;
  readonly notes: string[];
}

/** Shows each message to `visit`, until that returns false, and hands them all back. A given lease stays taken. */
export async function scan(
  queue: Queue,
  options: ReadOptions & { readonly command: string; readonly lease?: DrainLease },
  visit: (letter: Letter) => Promise<boolean> | boolean,
): Promise<Scan> {
  const enough = new AbortController();
  // Without its lease, a reader would hide messages from the command that has taken the drain.
  const lost = new AbortController();
  const signal = AbortSignal.any([enough.signal, lost.signal, options.signal ?? enough.signal]);
  const notes = new Notes(options.onWarning);
  const onLost = (why: string): void => lost.abort(new Error(why));
  const lease = options.lease ?? (await DrainLease.take(queue, { ...options, onlyReads: true, notes, onLost }));
  let reader: DrainReader | undefined;
  try {
    reader = await DrainReader.open(queue, {
      ...options,
      signal,
      lease,
      notes,
      async visit(letter) {
        if (!enough.signal.aborted && !(await visit(letter))) enough.abort();
      },
      hasEnough: () => enough.signal.aborted,
    });
    await reader.read();
  } finally {
    await reader?.close();
    if (!options.lease) await lease.release();
  }
  lost.signal.throwIfAborted();
  if (options.signal?.aborted) throw new Error("It was interrupted.");
  return { seen: reader.seen, complete: !signal.aborted, reading: reader.reading, notes: [...notes] };
}
