// What every command on a drain takes, with the defaults and limits that the commands' help states too.

export interface ReadOptions {
  /** The quiet period: how long pulls must bring nothing before the drain counts as read. Default: 10 seconds. */
  readonly waitMs?: number;
  /** The most bytes of messages that are worked on at once. Default: 32 MB. */
  readonly passBytes?: number;
  /** Ends the work early, and cleanly. */
  readonly signal?: AbortSignal;
  /** Who is acting, for records and leases. */
  readonly by?: string;
  /** Default: the drain's `quarantine-bucket` label. */
  readonly bucket?: string;
  /** Goes on where there is no bucket for the drain's lease, or the bucket fails. */
  readonly withoutLease?: boolean;
  readonly onProgress?: (done: number, total: number, activity: string) => void;
  /** Told at once of what should be known before anything is changed. The result's `notes` have it too. */
  readonly onWarning?: (text: string) => void;
}

export const DEFAULT_WAIT_MS = 10_000;
/** How many quiet periods a command waits for another command, or for messages that seem hidden. */
export const PATIENCE = 30;
export const DEFAULT_PASS_BYTES = 32_000_000;
export const DEFAULT_PEEK_LIMIT = 100_000;
export const DEFAULT_LOG_LIMIT = 1000;
export const MAX_PARTS = 10_000;
export const MAX_PARTS_BYTES = 100_000_000;
export const MAX_IDS_BYTES = 100_000_000;
/** The most IDs that a result lists for one problem. */
export const MAX_EXAMPLES = 20;
/** The most bytes of a publish request with several messages. */
export const BATCH_BYTES = 1_000_000;
/** How many pulls are out at once. */
export const PULLS = 8;
/** How many objects are written or read at once. */
export const STORAGE_REQUESTS = 32;
