import { defineRule } from "./support/rule";

export default defineRule({
  code: "dead-letter-loop",
  severity: "error",
  meaning: "A subscription's dead letters lead back to its own topic.",

  *subscription(subscription, { looping }) {
    if (!looping.has(subscription)) return;
    yield {
      message:
        "Its dead letters lead back to its own topic, so a poison message comes back for ever, and to every sibling too.",
      fix: "Give it a dead-letter topic that leads nowhere else.",
    };
  },
});
