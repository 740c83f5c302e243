// Delivers acked messages again, behind a snapshot that undoes it.
import { randomBytes } from "node:crypto";
import { DAY, formatDuration } from "../../text/duration";
import { UsageError } from "../../text/errors";
import { formerly, tokenOf } from "../../model/moves";
import { projectOf, shortName, subscriptionPath } from "../../model/paths";
import { deliveryOf, rewindWindow } from "../../model/topology";
import { findSubscription } from "../dlq/queue";
import { encodeName, oldestUnacked, readMetric, SAMPLING_MARGIN_MS, tolerate, type Connection } from "../google";
import type { LiveProject, Snapshot } from "../project";
import { setAsideSince, type SetAside } from "./set-aside";

export interface RewindOptions {
  readonly name: string;
  /** When the handling that must be redone began. */
  readonly since: Date;
  /** When that handling ended. Default: now. */
  readonly until?: Date;
  /** How far behind the consumer was at `since`. Default: what Monitoring saw. */
  readonly backlogAgeMs?: number;
  readonly bucket?: string;
}

export interface Rewind {
  readonly subscription: string;
  /** The oldest time that is still retained. */
  readonly earliest: Date;
  /** Everything that was published from then on comes again. */
  readonly seekTo: Date;
  /** About how many deliveries there were since. Undefined if Monitoring does not say. */
  readonly deliveries?: number;
  /** The arguments for the store's `forget`. The name is missing where no label can hold it. */
  readonly forget: { readonly subscription?: string; readonly since: Date; readonly until: Date };
  /** Events that were quarantined or split. They have no deduplication record, and will run again. */
  readonly setAside: readonly SetAside[];
  readonly warnings: readonly string[];
}

const SNAPSHOT_LIFE_MS = 7 * DAY * 1000;
/** Holds the token of the subscription that a snapshot was taken of. */
const OWNER_LABEL = "rewind-of";
/** The gauge can have gaps of minutes. */
const LOOK_BACK_MS = 30 * 60_000;

/** Works out what a rewind would do. It only reads. */
export async function prepareRewind(live: LiveProject, options: RewindOptions): Promise<Rewind> {
  const { since, until = new Date(), backlogAgeMs } = options;
  const { connection } = live;
  const subscription = await findSubscription(live, options.name);
  const { path, name, fields } = subscription;
  const now = Date.now();
  if (since >= until || since.getTime() > now) throw new UsageError("--since must be in the past, and before --until");
  const topicRetention = fields.topicMessageRetentionDuration;
  const window = rewindWindow(subscription, typeof topicRetention === "string" ? parseFloat(topicRetention) : 0);
  if (!window)
    throw new Error(
      `${name} retains no acked message, and nothing can bring those back. For next time, give its topic a \`retention\`, or its row \`retainAcked: true\``,
    );
  const earliest = new Date(now - window * 1000);
  const refuseBefore = (time: number, why: string): void => {
    if (time < earliest.getTime())
      throw new Error(`${name} can go back ${formatDuration(window)}, to ${earliest.toISOString()}${why}`);
  };
  refuseBefore(since.getTime(), "; nothing retains what is older");

  // What was handled after a sample was either waiting then, or published later.
  const windowMs = now - since.getTime() + LOOK_BACK_MS;
  const samples = await oldestUnacked(connection, path, windowMs).catch(
    backlogAgeMs === undefined ? undefined : tolerate(403, 404),
  );
  const from =
    backlogAgeMs === undefined
      ? samples?.find(({ at }) => at <= since.getTime())?.oldest
      : since.getTime() - backlogAgeMs;
  if (from === undefined)
    throw new Error(
      `Monitoring has no sample of ${name} from before ${since.toISOString()}; say how far behind its consumer was then, with --backlog-age`,
    );
  refuseBefore(
    from,
    `, and at --since its consumer was still at ${new Date(from).toISOString()}. To get back what is retained, use --backlog-age 0`,
  );

  const seekTo = new Date(Math.min(from, samples?.[0]?.oldest ?? from) - SAMPLING_MARGIN_MS);
  const sent = await readMetric(connection, "deliveries", path, now - seekTo.getTime()).catch(tolerate(403, 404));
  const { setAside, warning } = await setAsideSince(live, subscription, seekTo, options.bucket);
  const [firstName] = formerly(subscription);
  const identity = firstName ? firstName.name && subscriptionPath(projectOf(path), firstName.name) : path;
  const warnings = [
    warning,
    deliveryOf(subscription) === "export" && "An export does not deduplicate, so its target gets these messages twice.",
    "Retention reaches back only to when it was switched on.",
  ];
  return {
    subscription: path,
    earliest,
    seekTo,
    deliveries: sent?.length ? sent.reduce((sum, { value }) => sum + value, 0) : undefined,
    forget: { subscription: identity, since, until },
    setAside,
    warnings: warnings.filter((each) => typeof each === "string"),
  };
}

export async function rewind(live: LiveProject, prepared: Rewind): Promise<Rewind & { readonly snapshot: string }> {
  const { connection } = live;
  const { subscription } = prepared;
  const stamp = `${new Date().toISOString().replace(/\D/g, "").slice(0, 14)}-${randomBytes(3).toString("hex")}`;
  const name = `projects/${projectOf(subscription)}/snapshots/${shortName(subscription).slice(0, 200)}-rewind-${stamp}`;
  const body = { subscription, labels: { [OWNER_LABEL]: tokenOf(subscription) } };
  const call = {
    api: "pubsub",
    path: `v1/${encodeName(name)}`,
    method: "PUT",
    body,
    action: `take a snapshot of ${subscription}`,
    role: "roles/pubsub.editor",
  } as const;
  // The snapshot exists already if the answer to a first try was lost.
  const snapshot = (await connection.call<Snapshot>(call).catch(tolerate(409))) ?? (await live.snapshot(name));

  // A seek acks all that is older than its time, so it must reach back to the oldest waiting message. The snapshot's
  // expiry gives that message's time, with none of a metric's lag.
  const oldestWaiting = Date.parse(snapshot.expireTime) - SNAPSHOT_LIFE_MS;
  if (Number.isNaN(oldestWaiting))
    throw new Error(
      `the snapshot ${shortName(name)} has no expiry, so the oldest waiting message is not known; nothing was rewound`,
    );
  const seekTo = new Date(Math.min(prepared.seekTo.getTime(), oldestWaiting - SAMPLING_MARGIN_MS));
  await seek(connection, subscription, { time: seekTo.toISOString() }).catch((error: Error) => {
    throw new Error(`${error.message} If the seek took place after all, --undo ${shortName(name)} goes back.`);
  });
  return { ...prepared, seekTo, snapshot: name };
}

/** The subscription, and the snapshot that `rewind` took of it. */
export async function prepareUndo(
  live: LiveProject,
  name: string,
  snapshot: string,
): Promise<{ subscription: string; snapshot: string }> {
  const { path } = await findSubscription(live, name);
  const found = await live.snapshot(`projects/${projectOf(path)}/snapshots/${shortName(snapshot)}`);
  // A sibling's snapshot would ack what only the sibling had handled.
  if (found.labels?.[OWNER_LABEL] !== tokenOf(path))
    throw new UsageError(`--undo: \`rewind\` did not take ${snapshot} of ${shortName(path)}`);
  return { subscription: path, snapshot: found.name };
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
