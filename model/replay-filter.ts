import { digest, firstTokenOf, tokenOf } from "./moves";
import type { Subscription } from "./topology";
import { isUnknown } from "./unknown";

/** The attribute that sends a message to one subscription of a topic, and to none of its siblings. */
export interface ReplayAddress {
  readonly key: string;
  readonly token: string;
}

/** Stored in live filters, which cannot be edited: a change here replaces every subscription. */
export function replayAddress(topicPath: string, subscriptionPath: string): ReplayAddress {
  return { key: `deliverTo_${digest(topicPath, 6)}`, token: tokenOf(subscriptionPath) };
}

export function withReplayClause({ key, token }: ReplayAddress, rowFilter?: string): string {
  const others = rowFilter ? `(NOT attributes:${key} AND (${rowFilter}))` : `NOT attributes:${key}`;
  return `attributes.${key} = "${token}" OR ${others}`;
}

/** Takes a live filter apart again. Undefined if it has no replay clause. */
export function readReplayClause(filter: string): (ReplayAddress & { readonly rowFilter?: string }) | undefined {
  const [, key, token, rowFilter] =
    /^attributes\.(deliverTo_[\da-f]{6}) = "([\da-f]{8})" OR (?:NOT attributes:\1|\(NOT attributes:\1 AND \((.+)\)\))$/s.exec(
      filter,
    ) ?? [];
  return key && token ? { key, token, rowFilter } : undefined;
}

/** Takes the replay clause off a filter, if it is this subscription's own. A copied clause addresses another subscription. */
export function splitFilter(subscription: Subscription): { isolateReplays: boolean; filter?: string } {
  const { path, topic, filter } = subscription;
  const own = { ...replayAddress(topic, path), token: firstTokenOf(subscription) };
  const clause = readReplayClause(filter ?? "");
  const isOwn = clause && (isUnknown(topic) || filter === withReplayClause(own, clause.rowFilter));
  return isOwn ? { isolateReplays: true, filter: clause.rowFilter } : { isolateReplays: false, filter };
}
