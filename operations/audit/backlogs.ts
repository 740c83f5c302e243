// Old messages that nobody reads.
import { DAY, formatDuration, HOUR, MINUTE } from "../../text/duration";
import type { Context } from "../../model/rules/context";
import { cannotTell, fault, unread, type Finding } from "../../model/rules/finding";
import { commandLine } from "../../text/shell-quote";
import { isUnseen } from "../../model/unknown";
import { readBacklogs, readSeries, type Connection } from "../google";
import { asAnswer } from "../project";

/** A consumer that runs once a day still counts as reading. */
const UNREAD_AFTER = DAY + HOUR;

export async function checkBacklogs(connection: Connection, { subscriptions, sources }: Context): Promise<Finding[]> {
  const { project } = connection;
  const backlogs = await readBacklogs(connection).catch(asAnswer);
  if (isUnseen(backlogs)) return [unread("unread-backlog", `projects/${project}`, backlogs)];
  const old = [...subscriptions.values()].flatMap((subscription) => {
    const { depth = 0, oldestAgeSeconds: age = 0 } = backlogs.get(subscription.name) ?? {};
    return depth > 0 && age > Math.min(UNREAD_AFTER, subscription.retention / 2)
      ? [{ ...subscription, depth, age }]
      : [];
  });
  const acked = old.length > 0 ? await recentlyAcked(connection).catch(asAnswer) : new Set();
  if (isUnseen(acked)) return [unread("unread-backlog", `projects/${project}`, acked)];

  const faults = old
    .filter(({ name, age, retention }) => !acked.has(name) || age > retention / 2)
    .map(({ path, name, topic, depth, age, retention }) => {
      const acks = acked.has(name) ? "Some messages were acked in the last day" : "Nothing was acked in the last day";
      const state = `${acks}, and its backlog is ${depth.toLocaleString("en-US")}.`;
      const message = `${state} The oldest message is ${roughly(age)} old, and is deleted at ${formatDuration(retention)}.`;
      const fix = acked.has(name)
        ? "Raise its retention, and find what holds the consumer up."
        : "Start its consumer. If it has none any more, delete it.";
      if (!sources.has(topic)) return fault("unread-backlog", path, message, fix);
      const command = commandLine("reliable-pubsub", "dlq", "peek", name, "--project", project);
      return fault(
        "unread-backlog",
        path,
        message,
        "Look at the dead letters, then replay or quarantine them.",
        command,
      );
    });
  const ageless = [...subscriptions.values()].filter(({ name }) => {
    const { depth = 0, oldestAgeSeconds } = backlogs.get(name) ?? {};
    return depth > 0 && oldestAgeSeconds === undefined;
  });
  const noAge = "It has a backlog, and Monitoring has no recent sample of its age.";
  return [
    ...faults,
    ...ageless.map(({ path }) => cannotTell("unread-backlog", path, noAge, "Run `audit` again later.")),
  ];
}

function roughly(seconds: number): string {
  return formatDuration(seconds - (seconds % (seconds < DAY ? MINUTE : HOUR)));
}

/** The names of the subscriptions on which a consumer has acked. Google's own acks of filtered-out messages do not count. */
async function recentlyAcked(connection: Connection): Promise<Set<string>> {
  const filter = `metric.type = "pubsub.googleapis.com/subscription/ack_message_count" AND resource.labels.project_id = "${connection.project}"`;
  const aggregation = { alignmentPeriod: `${HOUR}s`, perSeriesAligner: "ALIGN_SUM" };
  const series = await readSeries(connection, "acks", { filter, aggregation }, UNREAD_AFTER * 1000);
  const byConsumers = series.filter(
    ({ metric, points }) =>
      metric.labels?.delivery_type !== "filter" && points?.some(({ value }) => Number(value.int64Value) > 0),
  );
  return new Set(byConsumers.map(({ resource }) => resource.labels.subscription_id));
}
