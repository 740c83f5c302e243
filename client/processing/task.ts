import type { PubSub } from "@google-cloud/pubsub";
import { explain } from "../errors";
import type { ReceivedEvent } from "../event";
import { keyIdOf, type SavedEvent } from "../stores/keys";
import { MemoryStore } from "../stores/memory";
import { eventRecord, withoutProject, type EventRecord } from "../stores/store";
import { fullName, UNKNOWN_PROJECT } from "../transport/connection";
import type { Job } from "./job";
import type { ProcessingSettings } from "./options";

/** The full name under which events are recorded. */
export interface Identity {
  readonly name: string;
  /** If its project had to be looked up, records may also exist without one. */
  readonly formerName: string | undefined;
}

/** An event that runs from the store. */
export interface FromStore extends SavedEvent {
  readonly keyId: string;
  /** Tells this replica's marks in the store from those of others. */
  readonly owner: string;
  /** Set while the event is suspected of a crash: how long the other handlers get to finish before it runs alone. */
  alonePatienceMs?: number;
  /** Set when the event is left in the store for a delay: when that ends, in milliseconds since 1970. */
  resumeAt?: number;
}

/** A job, with what the processor keeps across its attempts. */
export interface Task {
  readonly job: Job;
  readonly record: EventRecord;
  /** The ID of the event's key, if it has a key and the store can save events. */
  readonly keyId: string | undefined;
  /** Whether the event takes its turn under its key's lock. Without strict order, only once the key has saved events. */
  takesTurn: boolean;
  readonly fromStore: FromStore | undefined;
  /** Whether the event may be put in the store: to keep Google from forwarding it, or for a delay. */
  canSave: boolean;
  /** Whether `dueAt` comes from a `RetryAfter`. */
  isDelayed: boolean;
  /** The event of the try that is under way, for the report of its failure. No body is kept through a wait. */
  event?: ReceivedEvent;
  /** The handler's `event.attempt`. It also rises with failures that an outage excuses. */
  attemptNumber: number;
  /** What the event had spent when it got here. An outage that comes to light takes back only the rest. */
  spentElsewhere: number;
  /** How many times in a row the database has interrupted the event. */
  interruptions: number;
  /** When the event's backoff ends, in milliseconds since 1970. */
  dueAt: number;
  /** How long it has waited for a lock, or for room in the store. */
  waitedMs: number;
  hasWarned: boolean;
  /** The run of its key's saved events, if it found them released. */
  releases?: Promise<boolean>;
}

export async function identityOf(pubsub: PubSub, settings: ProcessingSettings<unknown>): Promise<Identity> {
  const given = settings.identity ?? settings.subscription;
  const lacksProject = given.includes("/") ? given.includes(UNKNOWN_PROJECT) : !pubsub.isIdResolved;
  const name = await fullName(pubsub, "subscriptions", given).catch((error: unknown) => {
    throw explain(error, "receive from", settings.subscription, "subscriber");
  });
  const isDeliberate = settings.identity === name || settings.store instanceof MemoryStore;
  if (/^projects\/\d+\//.test(name) && !isDeliberate) {
    const danger = "A replica that names the project by its ID would keep other records, and events would run twice.";
    const fix = `Use the project's ID. If every replica has used the number so far, set identity to "${name}".`;
    throw new TypeError(`subscription: ${name} names its project by number. ${danger} ${fix}`);
  }
  return { name, formerName: lacksProject ? withoutProject(name) : undefined };
}

export function taskOf(
  job: Job,
  identity: Identity,
  settings: ProcessingSettings<unknown>,
  fromStore?: FromStore,
): Task {
  const { strictOrder, keyStore } = settings;
  const { message } = job;
  const eventId = message.recordAs ?? job.eventId;
  const { name, formerName } = identity;
  const record = eventRecord(name, eventId);
  // Under strict order, deliveries that a crash or the network wasted are not held against the event.
  if (!strictOrder) job.spent = Math.max(job.spent, message.deliveryAttempt - 1);
  // While the `eventId` option failed for it, the event went by its message's ID, and may have been ended under that.
  const former = settings.eventId ? eventRecord(name, message.id) : formerName && eventRecord(formerName, eventId);
  return {
    job,
    record: former ? { ...record, formerId: former.id } : record,
    keyId: fromStore?.keyId ?? (keyStore && message.orderingKey ? keyIdOf(name, message.orderingKey) : undefined),
    takesTurn: Boolean(fromStore || (strictOrder && message.orderingKey)),
    isDelayed: false,
    fromStore,
    // A push without a key is left out: it has no order to keep, and its redelivery would be saved again and again.
    canSave: strictOrder && (job.source === "pull" || (job.source === "push" && Boolean(message.orderingKey))),
    attemptNumber: job.spent + 1,
    spentElsewhere: job.spent,
    interruptions: 0,
    dueAt: 0,
    waitedMs: 0,
    hasWarned: false,
  };
}
