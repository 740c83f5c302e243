import { topicPath } from "../paths";
import { defineRule } from "./support/rule";

export default defineRule({
  code: "unread-topic",
  severity: "warning",
  meaning: "A topic has no subscription and no retention, so what is published to it is dropped.",

  *table({ topics, subscriptions }) {
    const read = new Set(subscriptions.map(({ topic }) => topic));
    const message = "no subscription here reads it, so its messages may be dropped; add one, or set retention";
    for (const row of topics) if (!row.retention && !read.has(topicPath(row.project, row.name))) yield { row, message };
  },
});
