import { defineRule } from "./support/rule";

export default defineRule({
  code: "detached",
  severity: "warning",
  meaning: "A subscription was detached from its topic.",

  *subscription({ detached }) {
    if (!detached) return;
    yield {
      message: "It was detached from its topic: it has no backlog, receives nothing, and cannot be attached again.",
      fix: "Delete it, and create it anew if a service still needs it.",
    };
  },
});
