import { isAttached } from "../topology";
import { defineRule } from "./support/rule";

export default defineRule({
  code: "broken-export",
  severity: "error",
  meaning: "Google reports that it cannot write to a subscription's table or bucket.",

  *subscription(subscription) {
    const { exportFault, bigquery, cloudStorage } = subscription;
    if (!exportFault || !isAttached(subscription)) return;
    const target = bigquery?.table ?? `gs://${cloudStorage?.bucket}`;
    yield {
      message: `Google cannot write to ${target} (${exportFault}), so messages wait until they are deleted.`,
      fix: "Check that it exists, that its schema fits, and that Pub/Sub's service agent may write to it.",
    };
  },
});
