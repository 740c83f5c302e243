import { shortName } from "../paths";
import type { Topic } from "../topology";
import { isUnseen } from "../unknown";
import type { Context } from "./support/context";
import { defineRule, unread } from "./support/rule";

/** A subscription says whose it is by one of these labels, with another value than its topic has. */
const OWNER_LABELS = ["owner", "team", "stack"];

export default defineRule({
  code: "orphan",
  severity: "warning",
  meaning:
    "With `audit --stack`: a subscription in any project reads one of the stack's topics, is not in the table, and has no `owner`, `team` or `stack` label that differs from its topic's.",

  *intended(declared, context) {
    const topic = context.topics.get(declared.path);
    if (!topic) return;
    const readers = context.facts.subscriptionsOf(topic.path);
    if (isUnseen(readers)) {
      yield unread(topic.path, readers);
      return;
    }
    for (const path of readers.filter((each) => isOrphan(each, topic, context))) {
      const canAdopt = context.subscriptions.has(path) && !context.sources.has(topic.path);
      const start = canAdopt ? "Adopt it into the table, delete" : "Delete";
      yield {
        resource: path,
        message: `It reads ${topic.name}, and the table does not declare it, so it may be collecting messages that nobody reads.`,
        fix: `${start} it if nobody needs it, label it with its owner, or accept it with --allow orphan:${shortName(path)}.`,
      };
    }
  },
});

function isOrphan(path: string, topic: Topic, { intended, subscriptions, facts }: Context): boolean {
  if (intended.resources.has(path)) return false;
  const reader = subscriptions.get(path) ?? facts.subscription(path);
  if (isUnseen(reader)) return true;
  const hasOwner = OWNER_LABELS.some((key) => reader.labels[key] && reader.labels[key] !== topic.labels[key]);
  return !reader.detached && !hasOwner;
}
