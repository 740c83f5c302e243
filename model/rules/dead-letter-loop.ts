import { FROM_OWN_TOPIC } from "../unknown";
import { defineRule } from "./support/rule";

export default defineRule({
  code: "dead-letter-loop",
  severity: "error",
  meaning: "A subscription's dead letters lead back to its own topic.",

  *subscription(subscription, { looping }) {
    if (subscription.deadLetter?.topic.includes(FROM_OWN_TOPIC)) {
      yield {
        message: "Its dead-letter policy refers to its own topic. That is a loop, unless text is added to the ID.",
        fix: "Refer to the dead-letter topic's own ID.",
        isUncertain: true,
      };
    }
    if (!looping.has(subscription)) return;
    yield {
      message:
        "Its dead letters lead back to its own topic, so a poison message comes back for ever, and to every sibling too.",
      fix: "Give it a dead-letter topic that leads nowhere else.",
    };
  },
});
