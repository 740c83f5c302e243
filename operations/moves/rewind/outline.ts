// What a rewind is asked, and what it says that it would do.
import { readMetric, tolerate } from "../../google";
import type { ServiceStore } from "../../store/service-store";
import type { Request, Target } from "./checks";
import type { SetAside } from "./set-aside";

export interface RewindOptions extends Request {
  readonly name: string;
  readonly bucket?: string;
  readonly store?: ServiceStore;
  /** Goes on where only a store could keep events that were set aside from running again. */
  readonly withoutStore?: boolean;
  /** How long acks that are on their way get to land before the seek. Default: 3 seconds. */
  readonly waitMs?: number;
  readonly onProgress?: (done: number, total: number, activity: string) => void;
}

/** What a rewind would do. */
export interface Rewind {
  readonly subscription: string;
  /** The oldest time that is still retained. */
  readonly earliest: Date;
  /** Everything that was published from then on comes again. */
  readonly seekTo: Date;
  /** About how many deliveries there were since. Undefined if Monitoring does not say. */
  readonly deliveries?: number;
  /** Without a store: the arguments for the store's `forget`. The name is missing where no label can hold it. */
  readonly forget?: {
    readonly subscription?: string;
    readonly since: Date;
    readonly until: Date;
    readonly seekTo: Date;
  };
  /** With a store: how many events run again, and how many keys first need their dead letter dealt with. */
  readonly events?: number;
  readonly blockedKeys?: number;
  /** Up to 100,000 of those events, in the order in which they were handled. Missing where an earlier command began this rewind. */
  readonly runAgain?: readonly { readonly eventId: string; readonly key?: string }[];
  /** Set if an earlier command began this rewind. One that is finished only seeks again, for events that have not come. */
  readonly earlier?: "unfinished" | "finished";
  /** Events that were quarantined or split. Only a store keeps them from running again. */
  readonly setAside: readonly SetAside[];
  readonly warnings: readonly string[];
}

export interface PreparedRewind {
  readonly rewind: Rewind;
  readonly act: () => Promise<{ readonly seekTo: Date; readonly snapshot: string }>;
}

export const RETENTION_WARNING = "Retention reaches back only to when it was switched on.";

export async function outlineOf(
  { connection, subscription: { path }, earliest }: Target,
  seekTo: number,
): Promise<Pick<Rewind, "subscription" | "earliest" | "seekTo" | "deliveries">> {
  const sent = await readMetric(connection, "deliveries", path, Date.now() - seekTo).catch(tolerate(403, 404));
  const deliveries = sent?.length ? sent.reduce((sum, { value }) => sum + value, 0) : undefined;
  return { subscription: path, earliest, seekTo: new Date(seekTo), deliveries };
}
