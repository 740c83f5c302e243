import { DAY, formatDuration, HOUR, MINUTE } from "../../text/duration";
import { commandLine } from "../../text/shell-quote";
import { isUnseen } from "../unknown";
import { defineRule, unread } from "./support/rule";

/** A consumer that runs once a day still counts as reading. */
const UNREAD_AFTER = DAY + HOUR;

export default defineRule({
  code: "unread-backlog",
  severity: "error",
  meaning:
    "In a live project: a message is older than half the retention, or than 25 hours in which nothing was acked.",

  *project({ subscriptions, sources, facts: { traffic } }) {
    if (!traffic) return;
    const { project } = traffic;
    const backlogs = traffic.backlogs();
    if (isUnseen(backlogs)) {
      yield unread(`projects/${project}`, backlogs);
      return;
    }

    for (const { path: resource, name, topic, retention } of subscriptions.values()) {
      const { depth = 0, oldestAgeSeconds: age } = backlogs.get(name) ?? {};
      if (depth === 0) continue;
      if (age === undefined) {
        const message = "It has a backlog, and Monitoring has no recent sample of its age.";
        yield { resource, message, fix: "Run `audit` again later.", isUncertain: true };
        continue;
      }
      if (age <= Math.min(UNREAD_AFTER, retention / 2)) continue;
      const acked = traffic.ackedWithin(UNREAD_AFTER);
      if (isUnseen(acked)) {
        yield unread(`projects/${project}`, acked);
        continue;
      }
      const isRead = acked.has(name);
      if (isRead && age <= retention / 2) continue;

      const acks = isRead ? "Some messages were acked in the last day" : "Nothing was acked in the last day";
      const oldest = `The oldest message is ${roughly(age)} old, and is deleted at ${formatDuration(retention)}.`;
      const message = `${acks}, and its backlog is ${depth.toLocaleString("en-US")}. ${oldest}`;
      if (sources.has(topic)) {
        const command = commandLine("reliable-pubsub", "dlq", "peek", name, "--project", project);
        yield { resource, message, fix: "Look at the dead letters, then replay or quarantine them.", command };
      } else if (isRead) yield { resource, message, fix: "Raise its retention, and find what holds the consumer up." };
      else yield { resource, message, fix: "Start its consumer. If it has none any more, delete it." };
    }
  },
});

function roughly(seconds: number): string {
  return formatDuration(seconds - (seconds % (seconds < DAY ? MINUTE : HOUR)));
}
