import { DELETED_TOPIC } from "../topology";
import { REDEPLOY_DELETED_TOPIC } from "./support/fixes";
import { defineRule } from "./support/rule";

export default defineRule({
  code: "deleted-topic",
  severity: "error",
  meaning: "A subscription's topic is `_deleted-topic_`.",

  *subscription({ topic, detached }) {
    if (topic !== DELETED_TOPIC || detached) return;
    yield {
      message: "Its topic was deleted. It looks healthy and receives nothing, even from a new topic of that name.",
      fix: "Consume what it still holds, then delete it and create it anew.",
    };
  },

  fixes: { table: REDEPLOY_DELETED_TOPIC },
});
