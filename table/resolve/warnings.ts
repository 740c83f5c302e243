// What Google accepts and may be intended, but can lose messages.
import { topicPath } from "../../model/paths";
import type { ResolvedQueue, ResolvedSubscription, ResolvedTable } from "../../model/resolved";
import { hazardsOf } from "../../model/rules/subscriptions";
import { timeToDeadLetter } from "../../model/topology";
import { formatDuration } from "../../text/duration";
import { LIMITS } from "../defaults";
import { BUCKET_LABEL, bucketLabel } from "../expand/pubsub";
import type { Path, Report, Warn, WarningCode } from "../problems";
import type { Table } from "../schema";

const ADOPTING = "is being adopted, so its settings are not in force; after the next `up`, remove it from adopt";

export function warnAboutRow(row: ResolvedSubscription, queue: ResolvedQueue | undefined, warn: Warn): void {
  const { retention, expiration } = row;
  const slowest = timeToDeadLetter(row)?.most ?? 0;
  const hazards = hazardsOf(row);
  const silent = [...row.alerts, ...(queue?.alerts ?? [])]
    .filter(({ channels }) => channels.length === 0)
    .map(({ key }) => key);

  if (silent.length > 0)
    warn("no-channel", "alerts", `${silent.join(", ")} would notify nobody; add a channel to channels`);
  if (hazards.includes("can-expire"))
    warn(
      "can-expire",
      "expiration",
      `after ${formatDuration(expiration!)} idle, Google deletes it and its backlog; use never`,
    );
  if (hazards.includes("no-retry"))
    warn(
      "no-retry",
      "retry",
      "a failed message comes back at once, so a short outage uses up its attempts; set a backoff",
    );
  if (hazards.includes("no-dead-letter") && !row.copiesDeadLetters)
    warn(
      "no-dead-letter",
      "deadLetter",
      "a poison message is retried until retention ends, and then deleted; switch it on",
    );
  if (queue && queue.retention < retention)
    warn(
      "short-drain",
      "deadLetter.retention",
      `got ${formatDuration(queue.retention)}, less than its source keeps; use ${formatDuration(retention)} or more`,
    );
  if (slowest >= retention)
    warn(
      "slow-retries",
      "retention",
      `retries can take ${formatDuration(slowest)}, and a message is deleted after ${formatDuration(retention)}; raise it, or lower maxAttempts or maxBackoff`,
    );
  if (row.adopt || queue?.adopt || queue?.adoptDrain)
    warn("adopting", "", `${row.adopt ? "it" : "its queue"} ${ADOPTING}`);
}

export function warnAbout(resolved: ResolvedTable, table: Table, report: Report): void {
  const warnerAt = (at: Path, allowed: readonly WarningCode[] = []): Warn =>
    report.warner(at, [...(table.defaults?.allow ?? []), ...allowed]);
  const queues = new Map(resolved.queues.map((queue) => [queue.name, queue]));
  const read = new Set(resolved.subscriptions.map(({ topic }) => topic));
  const moving = new Set(resolved.subscriptions.flatMap(({ formerly }) => formerly ?? []));
  const isolated = new Set(resolved.subscriptions.filter((row) => row.isolateReplays).map(({ topic }) => topic));

  for (const { row, name, retention, adopt } of resolved.topics) {
    const warn = warnerAt(["topics", row], table.topics?.[row]?.allow);
    if (!retention && !read.has(topicPath(resolved.project, name)))
      warn(
        "unread-topic",
        "",
        "no subscription here reads it, so its messages may be dropped; add one, or set retention",
      );
    if (adopt) warn("adopting", "", `it ${ADOPTING}`);
  }

  for (const row of resolved.subscriptions) {
    const warn = warnerAt(["subscriptions", row.row], table.subscriptions?.[row.row]?.allow);
    warnAboutRow(row, queues.get(row.deadLetter?.topic ?? ""), warn);
    if (!row.isolateReplays && isolated.has(row.topic) && !moving.has(row.name))
      warn(
        "mixed-isolation",
        "isolateReplays",
        "it would also get its siblings' replays, so they need --allow-fanout; isolate all or none",
      );
  }

  const warn = warnerAt([]);
  const policies = [...resolved.subscriptions, ...resolved.queues].reduce((sum, { alerts }) => sum + alerts.length, 0);
  if (policies > LIMITS.alertPolicies)
    warn(
      "alert-quota",
      "subscriptions",
      `${policies} alert policies pass Google's quota of 2,000; share queues, switch alerts off, or ask for more`,
    );
  const bucket = resolved.quarantine?.bucket;
  if (bucket && !bucketLabel(bucket)[BUCKET_LABEL])
    warn("unlabelled-bucket", "quarantine.bucket", "a name with dots cannot be a label; give `dlq` commands --bucket");
}
