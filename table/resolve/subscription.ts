import { MAX_FILTER_BYTES } from "../../model/filter";
import { formerlyLabels } from "../../model/moves";
import { subscriptionPath } from "../../model/paths";
import { replayAddress, withReplayClause } from "../../model/replay-filter";
import {
  type Source,
  identityOf,
  type Complete,
  type ResolvedQueue,
  type ResolvedSubscription,
  type Storage,
} from "../../model/resolved";
import { SUBSCRIPTION } from "../../model/settings";
import { formatDuration } from "../../text/duration";
import { DEFAULTS, LIMITS } from "../defaults";
import type { Path, Report } from "../problems";
import type { SubscriptionRow } from "../schema/subscription";
import { resolveAlerts, SOURCE_ALERTS } from "./alerts";
import { resolveDelivery } from "./delivery";
import { resolveExtra, resolveTransforms } from "./escapes";
import { resolveQueue } from "./queue";
import { labelsOf, physicalName, resolveMembers, written, type Scope } from "./scope";

/** What a subscription needs to know of its topic. */
export interface SourceTopic extends Storage {
  readonly path: string;
  readonly ordered?: boolean;
}

export function resolveSubscription(
  row: string,
  keys: SubscriptionRow,
  topic: SourceTopic,
  at: Path,
  scope: Scope,
): { subscription: ResolvedSubscription; queue?: ResolvedQueue } {
  const { project, report } = scope;
  const name = physicalName(row, at, scope);
  const { consumer, poisonHint, runbookUrl, filter: rowFilter, expiration } = written(keys);
  const source: Complete<Source> = { row, name, consumer, poisonHint, runbookUrl };
  const formerly = resolveFormerly(name, keys, [...at, "formerly"], scope);

  // A row that has moved keeps the queue of its oldest name.
  const elsewhere = queueElsewhere(keys, at, report);
  const queue =
    keys.deadLetter === null || elsewhere
      ? undefined
      : resolveQueue(keys.formerly?.[0] ?? row, keys, topic, [source], at, scope);
  const queueNames = elsewhere ?? (queue && { topic: queue.name, drain: queue.drain });

  const ordered = keys.ordered ?? topic.ordered ?? DEFAULTS.ordered;
  const isExport = Boolean(keys.bigquery ?? keys.cloudStorage);
  if (keys.strictOrder && (!ordered || !queueNames || isExport)) {
    const message = "got true, which needs an ordered row with deadLetter on and a consumer; remove one or the other";
    report.error([...at, "strictOrder"], message);
  }
  const isolateReplays = keys.isolateReplays ?? DEFAULTS.isolateReplays;
  const ackDeadline = keys.ackDeadline ?? Math.max(DEFAULTS.ackDeadline, keys.cloudStorage?.maxDuration ?? 0);
  const retention = resolveRetention(keys, at, report);
  const alerts = SOURCE_ALERTS.filter((key) => queueNames || key !== "forwardingFailures");
  const watched = { retention, ackDeadline, isPush: Boolean(keys.push) };

  const subscription: Complete<Omit<ResolvedSubscription, "copiesDeadLetters">> = {
    project,
    ...source,
    ...resolveDelivery(keys, ackDeadline, at, scope),
    topic: topic.path,
    ordered,
    strictOrder: keys.strictOrder,
    formerly: formerly.length > 0 ? formerly : undefined,
    rowFilter,
    isolateReplays,
    filter: isolateReplays
      ? isolatedFilter(topic.path, identityOf({ project, name, formerly }), rowFilter, at, report)
      : rowFilter,
    exactlyOnce: keys.exactlyOnce ?? false,
    ackDeadline,
    retention,
    retainAcked: keys.retainAcked ?? false,
    expiration,
    retry: resolveRetry(keys, at, report),
    deadLetter: queueNames && { maxAttempts: keys.deadLetter?.maxAttempts ?? DEFAULTS.maxAttempts, ...queueNames },
    transforms: resolveTransforms(keys.transforms, [...at, "transforms"], scope),
    extra: resolveExtra(keys, SUBSCRIPTION, at, scope),
    subscribers: resolveMembers(keys.subscribers, project),
    operators: keys.operators && resolveMembers(keys.operators, project),
    alerts: resolveAlerts(alerts, keys.alerts, watched, [...at, "alerts"], scope),
    labels: {
      ...labelsOf(keys.labels, at, scope),
      ...(consumer && { consumer }),
      ...formerlyLabels(formerly.map((each) => subscriptionPath(project, each))),
    },
    protect: keys.protect ?? scope.protect,
    adopt: scope.adopted.subscriptions.has(name),
  };
  // The provider adds one label.
  if (formerly.length > 0 && Object.keys(subscription.labels).length >= LIMITS.labels)
    report.error(
      [...at, "formerly"],
      `each name takes a label, and Google allows ${LIMITS.labels}; remove some labels`,
    );
  return { subscription, queue };
}

function resolveFormerly(name: string, { formerly = [] }: SubscriptionRow, at: Path, scope: Scope): string[] {
  const earlier = formerly.map((each) => physicalName(each, at, scope));
  if (new Set([name, ...earlier]).size <= earlier.length)
    scope.report.error(at, "a name stands twice, or is the row's own; a move always takes a new name");
  return earlier;
}

/** The dead-letter topic, if the row gives its path, which means that someone else owns the queue. */
function queueElsewhere(
  { deadLetter }: SubscriptionRow,
  at: Path,
  report: Report,
): { topic: string; drain: "" } | undefined {
  if (!deadLetter?.topic?.includes("/")) return undefined;
  for (const key of (["drain", "retention", "subscribers"] as const).filter((each) => deadLetter[each]))
    report.note([...at, "deadLetter", key], "it has no effect, since the queue is owned elsewhere");
  return { topic: deadLetter.topic, drain: "" };
}

function isolatedFilter(
  topic: string,
  subscription: string,
  rowFilter: string | undefined,
  at: Path,
  report: Report,
): string {
  const filter = withReplayClause(replayAddress(topic, subscription), rowFilter);
  const excess = Buffer.byteLength(filter) - MAX_FILTER_BYTES;
  if (excess > 0) {
    const fix = `shorten it by ${excess} byte${excess > 1 ? "s" : ""}, or set isolateReplays: false`;
    report.error([...at, "filter"], `with the replay clause it passes Google's ${MAX_FILTER_BYTES} bytes; ${fix}`);
  }
  return filter;
}

/** The default grows to reach a written alert threshold, and shrinks to fit a written expiration. */
function resolveRetention({ retention, expiration, alerts }: SubscriptionRow, at: Path, report: Report): number {
  if (!retention) {
    const opensAt = (alerts?.oldestUnacked?.olderThan ?? 0) + (alerts?.oldestUnacked?.for ?? 0);
    const threshold = Math.max(opensAt, alerts?.backlogExpiry?.before ?? 0);
    const wanted = threshold < DEFAULTS.retention ? DEFAULTS.retention : 2 * threshold;
    return Math.min(wanted, expiration ?? Infinity, SUBSCRIPTION.retention.range.max);
  }
  if (expiration && expiration < retention) {
    const fix = `use never, or at least the retention of ${formatDuration(retention)}`;
    report.error([...at, "expiration"], `got ${formatDuration(expiration)}, ${fix}`);
  }
  return retention;
}

function resolveRetry({ retry }: SubscriptionRow, at: Path, report: Report): ResolvedSubscription["retry"] {
  if (retry === null) return undefined;
  const maxBackoff = retry?.maxBackoff ?? DEFAULTS.maxBackoff;
  const minBackoff = retry?.minBackoff ?? Math.min(DEFAULTS.minBackoff, maxBackoff);
  if (minBackoff > maxBackoff) {
    report.error([...at, "retry", "minBackoff"], `got ${minBackoff}s, use at most maxBackoff, which is ${maxBackoff}s`);
  }
  return { minBackoff, maxBackoff };
}
