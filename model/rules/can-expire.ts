import { formatDuration } from "../../text/duration";
import { isAttached, type Subscription } from "../topology";
import { drainageOf } from "./support/drains";
import { NEVER_EXPIRE, REDEPLOY, updateSubscription } from "./support/fixes";
import { defineRule, notKnownYet, type Verdict } from "./support/rule";

export default defineRule({
  code: "can-expire",
  severity: "warning",
  meaning: "A subscription or drain is deleted, with its backlog, once it has been idle for a while.",

  *table({ subscriptions }) {
    for (const row of subscriptions) {
      if (!row.expiration) continue;
      const message = `after ${formatDuration(row.expiration)} idle, Google deletes it and its backlog; use never`;
      yield { row, key: "expiration", message };
    }
  },

  *subscription(subscription) {
    if (isAttached(subscription)) yield* judgeExpiry(subscription);
  },

  // A drain in another project is not among the subscriptions that are judged.
  *queue(queue, context) {
    const drainage = drainageOf(queue, context);
    if (drainage.state !== "kept") return;
    for (const drain of drainage.drains) if (!context.subscriptions.has(drain.path)) yield* judgeExpiry(drain);
  },

  fixes: { table: REDEPLOY, terraform: `Write ${NEVER_EXPIRE.terraform}.`, pulumi: `Write ${NEVER_EXPIRE.pulumi}.` },
});

function* judgeExpiry({ path, expiration, unknown }: Subscription): Iterable<Verdict> {
  if (unknown.expiration) yield notKnownYet("Its expirationPolicy is not known yet.");
  else if (expiration) {
    yield {
      resource: path,
      message: `After ${formatDuration(expiration)} without a consumer, Google deletes it and its backlog.`,
      fix: "Make it never expire.",
      command: updateSubscription(path, "--expiration-period=never"),
    };
  }
}
