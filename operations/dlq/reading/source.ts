import type { Letter } from "../letter";
import type { Reading } from "./hidden";

/** Sees each message once. `isLate` says that it arrived after the command's start. */
export type Visit = (letter: Letter, isLate: boolean) => Promise<void> | void;

/** Where a command's dead letters come from: a drain, or the bucket. */
export interface DeadLetterSource {
  /** How many different messages it has come across. */
  readonly seen: number;
  readonly reading?: Reading;
  /** Resolves when all that there is has been visited. More may come afterwards, so it can be called again. */
  read(): Promise<void>;
  /** Marks messages as dealt with. Call it only once the messages are safe elsewhere. */
  finish(letters: readonly Pick<Letter, "id">[]): Promise<void>;
  close?(): Promise<void>;
}
