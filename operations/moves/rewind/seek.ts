// Seeks a subscription, behind a snapshot that undoes it.
import { randomBytes } from "node:crypto";
import { tokenOf } from "../../../model/moves";
import { projectOf, shortName } from "../../../model/paths";
import { DAY } from "../../../text/duration";
import { UsageError } from "../../../text/errors";
import { encodeName, SAMPLING_MARGIN_MS, tolerate, type Connection } from "../../google";
import type { LiveProject, Snapshot } from "../../project";

const SNAPSHOT_LIFE_MS = 7 * DAY * 1000;
/** Holds the token of the subscription that a snapshot was taken of. */
const OWNER_LABEL = "rewind-of";
const STORE_LABEL = "rewind-has-store";

/** A seek acks all that is older than its time, so it must reach back at least to `latestSeek`. */
export async function takeSnapshot(
  live: LiveProject,
  subscription: string,
  { hasStore }: { hasStore: boolean },
): Promise<{ name: string; latestSeek: number }> {
  const stamp = `${new Date().toISOString().replace(/\D/g, "").slice(0, 14)}-${randomBytes(3).toString("hex")}`;
  const name = `projects/${projectOf(subscription)}/snapshots/${shortName(subscription).slice(0, 200)}-rewind-${stamp}`;
  const call = {
    api: "pubsub",
    path: `v1/${encodeName(name)}`,
    method: "PUT",
    body: { subscription, labels: { [OWNER_LABEL]: tokenOf(subscription), [STORE_LABEL]: String(hasStore) } },
    action: `take a snapshot of ${subscription}`,
    role: "roles/pubsub.editor",
  } as const;
  // The snapshot exists already if the answer to a first try was lost.
  const snapshot = (await live.connection.call<Snapshot>(call).catch(tolerate(409))) ?? (await live.snapshot(name));
  // The snapshot's expiry gives the time of the oldest waiting message, with none of a metric's lag.
  const oldestWaiting = Date.parse(snapshot.expireTime) - SNAPSHOT_LIFE_MS;
  if (Number.isNaN(oldestWaiting))
    throw new Error(
      `the snapshot ${shortName(name)} has no expiry, so the oldest waiting message is not known; nothing was rewound`,
    );
  return { name, latestSeek: oldestWaiting - SAMPLING_MARGIN_MS };
}

/** The full name of a snapshot that `rewind` took of this subscription, without a store. */
export async function ownSnapshot(live: LiveProject, subscription: string, name: string): Promise<string> {
  const found = await live.snapshot(`projects/${projectOf(subscription)}/snapshots/${shortName(name)}`);
  if (found.labels?.[STORE_LABEL] === "true")
    throw new UsageError("--undo: that rewind had --store, so add that here too, or its keys would wait for ever");
  // A sibling's snapshot would ack what only the sibling had handled.
  if (found.labels?.[OWNER_LABEL] === tokenOf(subscription)) return found.name;
  throw new UsageError(`--undo: \`rewind\` did not take ${name} of ${shortName(subscription)}`);
}

export async function seek(
  connection: Connection,
  subscription: string,
  body: { time: string } | { snapshot: string },
): Promise<void> {
  await connection.call({
    api: "pubsub",
    path: `v1/${encodeName(subscription)}:seek`,
    body,
    action: `seek ${subscription}`,
    role: "roles/pubsub.editor",
  });
}
