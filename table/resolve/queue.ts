// A row's dead-letter topic and drain, and the sharing of them between rows.
import { isDeepStrictEqual } from "node:util";
import { groupBy } from "../../model/group-by";
import { distinctMembers, type Complete, type ResolvedQueue, type Source, type Storage } from "../../model/resolved";
import { DEFAULTS } from "../defaults";
import type { Path } from "../problems";
import type { SubscriptionRow } from "../schema/subscription";
import { DRAIN_ALERTS, resolveAlerts } from "./alerts";
import { labelsOf, physicalName, resolveMembers, type Scope } from "./scope";

/** The queue as one row wants it. `shareQueues` then reconciles the rows that want the same one. */
export function resolveQueue(
  row: string,
  keys: SubscriptionRow,
  { regions, enforceInTransit, kmsKey }: Storage,
  sources: readonly Source[],
  at: Path,
  scope: Scope,
): Complete<Omit<ResolvedQueue, "extra">> {
  const own = keys.deadLetter ?? {};
  const topic = own.topic ?? `${row.replace(/-sub$/, "")}-dlq`;
  const name = physicalName(topic, [...at, "deadLetter", "topic"], scope);
  const drain = physicalName(own.drain ?? `${topic}-sub`, [...at, "deadLetter", own.drain ? "drain" : "topic"], scope);
  const retention = own.retention ?? DEFAULTS.drainRetention;
  const watched = { retention, ackDeadline: DEFAULTS.ackDeadline };
  return {
    name,
    drain,
    retention,
    regions,
    enforceInTransit,
    kmsKey,
    sources,
    project: scope.project,
    publishers: resolveMembers(keys.subscribers, scope.project),
    subscribers: resolveMembers(own.subscribers, scope.project),
    alerts: resolveAlerts(DRAIN_ALERTS, keys.alerts, watched, [...at, "alerts"], scope),
    labels: labelsOf(keys.labels, at, scope),
    protect: keys.protect ?? scope.protect,
    adopt: scope.adopted.topics.has(name),
    adoptDrain: scope.adopted.subscriptions.has(drain),
  };
}

/** One row, and the queue that it wants. */
export interface Claim {
  readonly row: string;
  readonly keys: SubscriptionRow;
  readonly queue: ResolvedQueue;
}

/** One queue for each dead-letter topic, however many rows name it. */
export function shareQueues(claims: readonly Claim[], scope: Scope): ResolvedQueue[] {
  return [...groupBy(claims, ({ queue }) => queue.name).values()].map(([first, ...others]) => {
    if (others.length === 0) return first.queue;
    for (const other of others) checkAgreement(first, other, scope);
    const queues = [first, ...others].map(({ queue }) => queue);
    return {
      ...first.queue,
      sources: queues.flatMap(({ sources }) => sources),
      publishers: distinctMembers(queues.flatMap(({ publishers }) => publishers)),
      subscribers: distinctMembers(queues.flatMap(({ subscribers }) => subscribers)),
      protect: queues.some(({ protect }) => protect),
      labels: labelsOf(undefined, [], scope),
    };
  });
}

/** What the rows of one queue must agree on, by the key that sets it. */
const AGREED: Record<string, (queue: ResolvedQueue) => unknown> = {
  "deadLetter.drain": ({ drain }) => drain,
  "deadLetter.retention": ({ retention }) => retention,
  topic: ({ kmsKey, regions, enforceInTransit }) => [kmsKey, regions, enforceInTransit],
  ...Object.fromEntries(
    DRAIN_ALERTS.map((key) => [
      `alerts.${key}`,
      ({ alerts }: ResolvedQueue) => alerts.find((alert) => alert.key === key),
    ]),
  ),
};

function checkAgreement(first: Claim, other: Claim, { report }: Scope): void {
  const at = ["subscriptions", other.row];
  const oldestName = ({ row, keys }: Claim): string => keys.formerly?.[0] ?? row;
  const isMove = oldestName(first) === oldestName(other);
  const isWrittenInBoth = first.keys.deadLetter?.topic && other.keys.deadLetter?.topic;
  if (!isMove && !isWrittenInBoth) {
    const fix = "rename one, or write that deadLetter.topic in both rows to share it";
    report.error(
      [...at, "deadLetter", "topic"],
      `${first.row} also gets the dead-letter topic ${other.queue.name}; ${fix}`,
    );
    return;
  }
  const [key] =
    Object.entries(AGREED).find(([, read]) => !isDeepStrictEqual(read(first.queue), read(other.queue))) ?? [];
  if (!key || report.refuses(["subscriptions", first.row, ...key.split(".")])) return;
  const differs = key === "topic" ? "its kmsKey or regions differ from those of the topic of" : "differs from that of";
  const fix = "make them the same (defaults is a good place), or give each row its own deadLetter.topic";
  report.error(
    [...at, ...key.split(".")],
    `${differs} ${first.row}, which shares the queue ${other.queue.name}; ${fix}`,
  );
}
