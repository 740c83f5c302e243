import type { ResolvedQueue, Source, Storage } from "../../model/resolved";
import { DEFAULTS } from "../defaults";
import type { Path } from "../problems";
import type { SubscriptionRow } from "../schema/subscription";
import { DRAIN_ALERTS, resolveAlerts } from "./alerts";
import { resolveMembers } from "./members";
import { labelsOf, physicalName, type Scope } from "./scope";

/** The queue as one row wants it. Rows that share a queue are reconciled afterwards. */
export function resolveQueue(
  row: string,
  keys: SubscriptionRow,
  { regions, enforceInTransit, kmsKey }: Storage,
  sources: readonly Source[],
  at: Path,
  scope: Scope,
): ResolvedQueue {
  const own = keys.deadLetter ?? {};
  const topic = own.topic ?? `${row.replace(/-sub$/, "")}-dlq`;
  const name = physicalName(topic, [...at, "deadLetter", "topic"], scope);
  const drain = physicalName(own.drain ?? `${topic}-sub`, [...at, "deadLetter", own.drain ? "drain" : "topic"], scope);
  const retention = own.retention ?? DEFAULTS.drainRetention;
  const [publishers, publisherValues] = resolveMembers(keys.subscribers, scope.project);
  const [subscribers, subscriberValues] = resolveMembers(own.subscribers, scope.project);
  return {
    name,
    drain,
    retention,
    regions,
    enforceInTransit,
    kmsKey,
    sources,
    project: scope.project,
    publishers,
    publisherValues,
    subscribers,
    subscriberValues,
    alerts: resolveAlerts(
      DRAIN_ALERTS,
      keys.alerts,
      { retention, ackDeadline: DEFAULTS.ackDeadline },
      [...at, "alerts"],
      scope,
    ),
    labels: labelsOf(keys.labels, at, scope),
    protect: keys.protect ?? scope.protect,
    adopt: scope.adopted.topics.has(name),
    adoptDrain: scope.adopted.subscriptions.has(drain),
  };
}
