import { FROM_OWN_TOPIC, isUnknown } from "../unknown";
import { defineRule } from "./support/rule";

export default defineRule({
  code: "dead-letter-loop",
  severity: "error",
  meaning: "A subscription's dead letters lead back to its own topic.",

  *subscription(subscription, { looping, topics, mayLack }) {
    const { topic, deadLetter } = subscription;
    const refersToOwnTopic = deadLetter?.topic.includes(FROM_OWN_TOPIC);
    const mayBeMeant = (path: string): boolean => path !== topic && (path.startsWith(topic) || isUnknown(path));
    if (refersToOwnTopic && (mayLack || [...topics.keys()].some(mayBeMeant))) {
      yield {
        message: "Its dead-letter policy refers to its own topic. That is a loop, unless text is added to the ID.",
        fix: "Refer to the dead-letter topic's own ID. If the plans hold every topic, --complete settles it.",
        isUncertain: true,
      };
      return;
    }
    if (!refersToOwnTopic && !looping.has(subscription)) return;
    yield {
      message:
        "Its dead letters lead back to its own topic, so a poison message comes back for ever, and to every sibling too.",
      fix: "Give it a dead-letter topic that leads nowhere else.",
    };
  },
});
