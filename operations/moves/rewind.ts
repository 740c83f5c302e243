// Runs the events again that a consumer handled in a span of time.
import { setTimeout as sleep } from "node:timers/promises";
import { z } from "zod";
import { rewindIdOf } from "../../client/stores/keys";
import { successorAmong } from "../../model/moves";
import { shortName } from "../../model/paths";
import { deliveryOf } from "../../model/topology";
import { messageOf, UsageError } from "../../text/errors";
import { findSubscription } from "../dlq/queue";
import { readMetric, tolerate } from "../google";
import type { LiveProject } from "../project";
import { identityOf, requireIdentity, type ServiceStore } from "../store/service-store";
import { giveUpPlaces, keepPlaces, recordSetAside } from "./redo";
import {
  GIVE_UP_ORDER,
  seekTimeByMonitoring,
  seekTimeByStore,
  targetOf,
  type Request,
  type Target,
} from "./rewind-checks";
import { ownSnapshot, seek, takeSnapshot } from "./seek";
import { setAsideSince, type SetAside } from "./set-aside";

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

/** What the store holds while a rewind is under way, and of the last one that finished. */
const planSchema = z.object({
  since: z.coerce.date(),
  until: z.coerce.date().optional(),
  backlogAgeMs: z.number().optional(),
  keepOrder: z.boolean().optional(),
  startedAt: z.coerce.date(),
  snapshot: z.string(),
  seekTo: z.number(),
  /** Set once the checks have passed with the consumers paused. From then on the rewind can only be finished or undone. */
  events: z.number().optional(),
  finishedAt: z.coerce.date().optional(),
});
type Plan = z.infer<typeof planSchema>;

const ACKS_MS = 3000;
const RETENTION_WARNING = "Retention reaches back only to when it was switched on.";
const lastRewindIdOf = (identity: string): string => rewindIdOf(`last ${identity}`);

async function readPlan(store: ServiceStore, id: string): Promise<Plan | undefined> {
  const json = await store.readPlan(id);
  return json === undefined ? undefined : planSchema.parse(JSON.parse(json));
}

/** Works out what a rewind would do, and throws if that is not safe. Only `act` changes anything. */
export async function prepareRewind(live: LiveProject, options: RewindOptions): Promise<PreparedRewind> {
  const { since, until, store } = options;
  if (+since > Date.now() || (until && since >= until))
    throw new UsageError("--since must be in the past, and before --until");
  const subscription = await findSubscription(live, options.name);
  const heir = successorAmong((await live.subscriptions().catch(tolerate(403))) ?? [])(subscription.path);
  if (heir)
    throw new Error(`${heir.name} takes over from ${subscription.name}; finish the move, and rewind ${heir.name}`);
  const target = targetOf(live.connection, subscription);
  return store ? withStore(live, target, store, options) : withoutStore(live, target, options);
}

async function withoutStore(live: LiveProject, target: Target, options: RewindOptions): Promise<PreparedRewind> {
  const { subscription, connection } = target;
  const { since, until, bucket } = options;
  const cannotKnow = (why: string): Error =>
    new Error(`${why} Add --store, which keeps them from running. For a consumer that has none, add --without-store`);
  if (until && subscription.ordered && options.keepOrder !== false)
    throw new Error(`only --store can tell whether a key has had later events handled since --until. ${GIVE_UP_ORDER}`);
  const seekTo = new Date(await seekTimeByMonitoring(target, options));
  const warnings = [RETENTION_WARNING];
  if (deliveryOf(subscription) === "export")
    warnings.push("An export does not deduplicate, so its target gets these messages twice.");
  const setAside = await setAsideSince(live, subscription, seekTo, bucket).catch((error: unknown) => {
    const why = `Events that were quarantined or split may run again, and could not be listed: ${messageOf(error)}`;
    if (!options.withoutStore) throw cannotKnow(why);
    warnings.push(why);
    return [];
  });
  if (setAside.length > 0 && !options.withoutStore)
    throw cannotKnow(`${setAside.length} event(s) that someone quarantined or split may run again.`);

  const forget = { subscription: identityOf(subscription), since, until: until ?? new Date(), seekTo };
  return {
    rewind: { ...(await outlineOf(target, +seekTo)), forget, setAside, warnings },
    async act() {
      const { name, latestSeek } = await takeSnapshot(live, subscription.path, { hasStore: false });
      const time = new Date(Math.min(+seekTo, latestSeek));
      await seek(connection, subscription.path, { time: time.toISOString() }).catch((error: Error) => {
        throw new Error(`${error.message} If the seek took place after all, --undo ${shortName(name)} goes back.`);
      });
      return { seekTo: time, snapshot: name };
    },
  };
}

async function withStore(
  live: LiveProject,
  target: Target,
  store: ServiceStore,
  options: RewindOptions,
): Promise<PreparedRewind> {
  const { subscription, connection } = target;
  const { onProgress } = options;
  const identity = requireIdentity(subscription);
  const keys = await store.client.blockedKeys(identity);
  const earlier = (await readPlan(store, rewindIdOf(identity))) ?? (await sameAsLast(store, identity, options));
  const surveyed = earlier ? undefined : await seekTimeByStore(target, { store, identity }, options);
  const seekTo = earlier?.seekTo ?? surveyed?.seekTo ?? Date.now();
  const setAside = await setAsideSince(live, subscription, new Date(seekTo), options.bucket);
  const awaited = keys.reduce((sum, key) => sum + (key.awaited ?? 0), 0);
  const seekBack = (plan: Plan): Promise<void> =>
    seek(connection, subscription.path, { time: new Date(plan.seekTo).toISOString() });

  /** Pauses the consumers, so that no event is handled between the survey and the seek. */
  async function begin(): Promise<Plan> {
    const { since, until, backlogAgeMs, keepOrder } = options;
    const { name, latestSeek } = await takeSnapshot(live, subscription.path, { hasStore: true });
    const plan = {
      since,
      until,
      backlogAgeMs,
      keepOrder,
      startedAt: new Date(),
      snapshot: name,
      seekTo: Math.min(seekTo, latestSeek),
    };
    await store.writePlan(rewindIdOf(identity), JSON.stringify(plan));
    return plan;
  }

  async function checkAgain(plan: Plan): Promise<Plan> {
    try {
      await store.awaitHandlers(() => onProgress?.(0, 1, "waiting for running handlers"));
      const found = await seekTimeByStore(target, { store, identity }, plan, plan.seekTo);
      return { ...plan, seekTo: found.seekTo, events: found.events };
    } catch (error) {
      await store.writePlan(rewindIdOf(identity), undefined);
      throw error;
    }
  }

  async function finish(begun: Plan): Promise<Plan> {
    const plan = begun.events === undefined ? await checkAgain(begun) : begun;
    try {
      await store.writePlan(rewindIdOf(identity), JSON.stringify(plan));
      await recordSetAside(
        store,
        identity,
        await setAsideSince(live, subscription, new Date(plan.seekTo), options.bucket),
      );
      await keepPlaces(store, identity, plan, (done) => onProgress?.(done, plan.events ?? done, "events lined up"));
      // An ack that landed after the seek would take its message away again.
      await sleep(options.waitMs ?? ACKS_MS);
      await seekBack(plan);
      await store.writePlan(lastRewindIdOf(identity), JSON.stringify({ ...plan, finishedAt: new Date() }));
      await store.writePlan(rewindIdOf(identity), undefined);
    } catch (error) {
      const next = `The consumers stay paused until you run this again, or --undo ${shortName(plan.snapshot)}.`;
      throw new Error(`${messageOf(error)} ${next}`, { cause: error });
    }
    return plan;
  }

  const old =
    "Some records are from before 0.3.0 and name no key. Stop the consumers first, or those events can be overtaken.";
  return {
    rewind: {
      ...(await outlineOf(target, seekTo)),
      events: earlier?.finishedAt ? awaited : (earlier?.events ?? surveyed?.events),
      blockedKeys: keys.filter(({ released }) => !released).length,
      earlier: earlier && (earlier.finishedAt ? "finished" : "unfinished"),
      setAside,
      warnings: surveyed?.withoutKey ? [RETENTION_WARNING, old] : [RETENTION_WARNING],
    },
    async act() {
      if (earlier?.finishedAt && awaited > 0) await seekBack(earlier);
      const plan = earlier?.finishedAt ? earlier : await finish(earlier ?? (await begin()));
      return { seekTo: new Date(plan.seekTo), snapshot: plan.snapshot };
    },
  };
}

/** The last rewind, if this is a second run of it. Any other span that holds its end would run its events a third time. */
async function sameAsLast(store: ServiceStore, identity: string, { since, until }: Request): Promise<Plan | undefined> {
  const last = await readPlan(store, lastRewindIdOf(identity));
  if (!last?.finishedAt) return undefined;
  if (+last.since === +since && last.until?.getTime() === until?.getTime()) return last;
  if (since >= last.startedAt || (until && until <= last.startedAt)) return undefined;
  const [from, at] = [last.since.toISOString(), last.startedAt.toISOString()];
  throw new Error(
    `what was handled since ${from} was rewound at ${at}, and this would run it a third time. ` +
      `To finish that rewind, use --since ${from}. If the fix did not work, use --since ${at}`,
  );
}

async function outlineOf(
  { connection, subscription: { path }, earliest }: Target,
  seekTo: number,
): Promise<Pick<Rewind, "subscription" | "earliest" | "seekTo" | "deliveries">> {
  const sent = await readMetric(connection, "deliveries", path, Date.now() - seekTo).catch(tolerate(403, 404));
  const deliveries = sent?.length ? sent.reduce((sum, { value }) => sum + value, 0) : undefined;
  return { subscription: path, earliest, seekTo: new Date(seekTo), deliveries };
}

export interface PreparedUndo {
  readonly subscription: string;
  readonly snapshot: string;
  /** Resolves to how many events had not run again yet, and now will not. */
  readonly act: () => Promise<number>;
}

export async function prepareUndo(
  live: LiveProject,
  { name, snapshot: given, store }: Pick<RewindOptions, "name" | "store"> & { readonly snapshot: string },
): Promise<PreparedUndo> {
  const subscription = await findSubscription(live, name);
  const { path } = subscription;
  if (!store) {
    const snapshot = await ownSnapshot(live, path, given);
    return { subscription: path, snapshot, act: () => seek(live.connection, path, { snapshot }).then(() => 0) };
  }
  // The records still stand, so what the seek brings again is dropped as a repeat, and no seek back is needed.
  const identity = requireIdentity(subscription);
  const plan = (await readPlan(store, rewindIdOf(identity))) ?? (await readPlan(store, lastRewindIdOf(identity)));
  if (!plan || shortName(plan.snapshot) !== shortName(given))
    throw new UsageError(
      `--undo: the last rewind that ${store.address} knows of is ${plan ? shortName(plan.snapshot) : "none"}`,
    );
  const act = async (): Promise<number> => {
    const givenUp = await giveUpPlaces(store, identity);
    await store.writePlan(rewindIdOf(identity), undefined);
    if (plan.finishedAt && givenUp === plan.events) await store.writePlan(lastRewindIdOf(identity), undefined);
    return givenUp;
  };
  return { subscription: path, snapshot: plan.snapshot, act };
}
