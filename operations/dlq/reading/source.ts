import type { Letter } from "../letter";
import type { Reading } from "./hidden";

export interface ReadOptions {
  /** How long pulls must bring nothing before the drain counts as read. Default: 10 seconds. */
  readonly waitMs?: number;
  /** The most bytes of messages that are worked on at once. Default: 32 MB. */
  readonly passBytes?: number;
  /** Ends the work early, and cleanly. */
  readonly signal?: AbortSignal;
  /** Who is acting, for records and leases. */
  readonly by?: string;
  /** Default: the drain's `quarantine-bucket` label. */
  readonly bucket?: string;
  readonly onProgress?: (done: number, total: number, step: string) => void;
  /** Told at once of what should be known before anything is changed. It is in the result's `notes` too. */
  readonly onWarning?: (text: string) => void;
}

/** Sees each message once. `isLate` says that it arrived after the command's start. */
export type Visit = (letter: Letter, isLate: boolean) => Promise<void> | void;

/** Where a command's dead letters come from: a drain, or the bucket. */
export interface DeadLetterSource {
  /** How many different messages it has come across. */
  readonly seen: number;
  readonly reading?: Reading;
  /** Resolves when all that there is has been visited. More may come afterwards, so it can be called again. */
  read(): Promise<void>;
  /** Marks messages as dealt with. Call it only once they are safe elsewhere. */
  finish(letters: readonly Pick<Letter, "id">[]): Promise<void>;
  close?(): Promise<void>;
}
