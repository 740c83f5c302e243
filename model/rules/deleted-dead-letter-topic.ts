import { commandLine } from "../../text/shell-quote";
import { drainageOf, sourceNames } from "./support/drains";
import { REDEPLOY_DELETED_TOPIC } from "./support/fixes";
import { defineRule } from "./support/rule";

export default defineRule({
  code: "deleted-dead-letter-topic",
  severity: "error",
  meaning: "A dead-letter policy names a topic that does not exist.",

  *queue(queue, context) {
    if (drainageOf(queue, context).state !== "no topic") return;
    yield {
      message: `It does not exist, so ${sourceNames(queue)} cannot dead-letter, and poison messages are retried until they are deleted.`,
      fix: "Create it, then run the audit again for its drain and grant.",
      command: commandLine("gcloud", "pubsub", "topics", "create", queue.path),
    };
  },

  fixes: { table: REDEPLOY_DELETED_TOPIC },
});
