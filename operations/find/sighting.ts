export type EventState =
  "outbox" | "handled" | "skipped" | "split" | "discarded" | "delayed" | "waiting" | "dead-letter" | "quarantined";

/** What is looked for. */
export type Wanted =
  { readonly key: string; readonly eventId?: never } | { readonly eventId: string; readonly key?: never };

/** An event, as one place has it. */
export interface Sighting {
  readonly eventId: string;
  readonly key?: string;
  readonly state: EventState;
  /** The short name of the subscription or, in the outbox, of the topic. */
  readonly on: string;
  /** When it came to this state. For a saved event, when it was published. */
  readonly at: Date;
  /** The ID of its dead letter or quarantine record. */
  readonly id?: string;
  /** Why it is there: an error, the reason of a quarantine, or what it waits for. */
  readonly detail?: string;
  /** Whether its key's later events wait for it. */
  readonly blocksKey?: boolean;
  /** The words of the command that would move it on, after `reliable-pubsub`. */
  readonly next?: readonly string[];
}

/** What a search gathers. */
export interface Findings {
  readonly sightings: Sighting[];
  /** Each place in which it could not look, or not see all, and why. */
  readonly unread: string[];
}

/** The most events of one key that are read from one place. */
export const MOST_EVENTS = 10_000;
