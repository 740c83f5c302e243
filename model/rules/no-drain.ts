import { ADD_A_DRAIN, drainageOf, needsADrain } from "./support/drains";
import { defineRule, notKnownYet, unread } from "./support/rule";

export default defineRule({
  code: "no-drain",
  severity: "error",
  meaning: "A dead-letter topic has no subscription, in any project, and no trigger reads it.",

  *queue(queue, context) {
    const drainage = drainageOf(queue, context);
    if (drainage.state === "no subscription") {
      const where = context.tool ? " in this plan" : "";
      yield needsADrain("no-drain", `It has no subscription${where}, so the dead letters of`, queue, context);
    }
    if (drainage.state === "unreadable") yield unread(queue.path, drainage.why);
    if (drainage.state === "not known yet")
      yield notKnownYet(
        `${drainage.candidate} may be its drain, but the topic or the filter of that one is not known yet.`,
      );
  },

  fixes: ADD_A_DRAIN,
});
