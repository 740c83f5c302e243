import { REDEPLOY, updateSubscription } from "./support/fixes";
import { whenLacking } from "./support/policies";
import { defineRule } from "./support/rule";

export default defineRule({
  code: "no-retry",
  severity: "warning",
  meaning: "A subscription that is not a drain has no retry policy, so a short outage uses up a message's attempts.",

  *table({ subscriptions }) {
    const message = "a failed message comes back at once, so a short outage uses up its attempts; set a backoff";
    for (const row of subscriptions) if (!row.retry) yield { row, key: "retry", message };
  },

  *subscription(subscription, context) {
    yield* whenLacking("retry", subscription, context, {
      message: "A failed message comes back at once, so a short outage uses up its attempts.",
      fix: "Give it a backoff.",
      command: updateSubscription(subscription.path, "--min-retry-delay=10s", "--max-retry-delay=600s"),
    });
  },

  fixes: {
    table: REDEPLOY,
    terraform: 'Add retry_policy { minimum_backoff = "10s" }.',
    pulumi: 'Add retryPolicy: { minimumBackoff: "10s" }.',
  },
});
