// What waits in a store, where none of Google's metrics can see it.
import { rewindIdOf, stuckSince, waitingIn } from "../../client/stores/keys";
import type { StoredKeys } from "../../model/rules/support/facts";
import type { Subscription } from "../../model/topology";
import { inParallel } from "../dlq/parallel";
import { byIdentity, type ServiceStore } from "./service-store";

const AT_ONCE = 8;

/** By path, for each subscription that has anything there. */
export async function storedKeysOf(
  store: ServiceStore,
  subscriptions: readonly Subscription[],
): Promise<Map<string, StoredKeys>> {
  const found: [string, StoredKeys][] = [];
  await inParallel(byIdentity(subscriptions), AT_ONCE, async ([identity, { path }]) => {
    const keys = await store.client.blockedKeys(identity);
    const isRewinding = (await store.readPlan(rewindIdOf(identity))) !== undefined;
    const stuck = keys.find(stuckSince);
    const oldest = stuck && { key: stuck.key, eventId: stuck.eventId, since: stuck.since };
    if (keys.length > 0 || isRewinding) found.push([path, { ...waitingIn(keys), oldest, isRewinding }]);
  });
  return new Map(found.toSorted(([a], [b]) => (a < b ? -1 : 1)));
}
