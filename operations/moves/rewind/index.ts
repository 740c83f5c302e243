// Runs the events again that a consumer handled in a span of time.
import { successorAmong } from "../../../model/moves";
import { shortName } from "../../../model/paths";
import { deliveryOf } from "../../../model/topology";
import { messageOf, UsageError } from "../../../text/errors";
import { findSubscription } from "../../dlq/queue";
import { tolerate } from "../../google";
import type { LiveProject } from "../../project";
import { identityOf, requireIdentity } from "../../store/service-store";
import { GIVE_UP_ORDER, seekTimeByMonitoring, targetOf, type Target } from "./checks";
import { outlineOf, RETENTION_WARNING, type PreparedRewind, type RewindOptions } from "./outline";
import { ownSnapshot, seek, takeSnapshot } from "./seek";
import { setAsideSince } from "./set-aside";
import { StoreRewind, undoInStore } from "./with-store";

export type { Rewind } from "./outline";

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
  return store ? new StoreRewind(live, target, store, options).prepare() : withoutStore(live, target, options);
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

export interface PreparedUndo {
  readonly subscription: string;
  readonly snapshot: string;
  readonly warning?: string;
  /** Resolves to how many events had not run again yet, and now will not. */
  readonly act: () => Promise<number>;
}

export async function prepareUndo(
  live: LiveProject,
  { name, snapshot: given, store }: Pick<RewindOptions, "name" | "store"> & { readonly snapshot: string },
): Promise<PreparedUndo> {
  const subscription = await findSubscription(live, name);
  const { path } = subscription;
  if (store) return { subscription: path, ...(await undoInStore(store, requireIdentity(subscription), given)) };
  const snapshot = await ownSnapshot(live, path, given);
  return { subscription: path, snapshot, act: () => seek(live.connection, path, { snapshot }).then(() => 0) };
}
