import { formatDuration } from "../../text/duration";
import { commandLine } from "../../text/shell-quote";
import { projectOf } from "../paths";
import { REDEPLOY } from "./support/fixes";
import { whenLacking } from "./support/policies";
import { defineRule } from "./support/rule";

const AND_THE_REST = "with a drain on that topic and the agent's two grants";

export default defineRule({
  code: "no-dead-letter",
  severity: "warning",
  meaning: "A subscription that is not a drain has no dead-letter policy, so poison is retried until it is deleted.",

  *table({ subscriptions }) {
    const message = "a poison message is retried until retention ends, and then deleted; switch it on";
    for (const row of subscriptions)
      if (!row.deadLetter && !row.copiesDeadLetters) yield { row, key: "deadLetter", message };
  },

  *subscription(subscription, context) {
    const { path, topic, retention } = subscription;
    yield* whenLacking("deadLetter", subscription, context, {
      message: `A poison message is retried for ${formatDuration(retention)}, and then deleted.`,
      fix: "Give it a dead-letter topic, a drain and the agent's two grants. A row in the table makes them all.",
      command: commandLine("reliable-pubsub", "import", "--project", projectOf(path), "--topic", topic),
    });
  },

  fixes: {
    table: REDEPLOY,
    terraform: `Add dead_letter_policy { dead_letter_topic = … }, ${AND_THE_REST}.`,
    pulumi: `Add deadLetterPolicy: { deadLetterTopic: … }, ${AND_THE_REST}.`,
  },
});
