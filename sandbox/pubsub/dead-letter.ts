import type { Harshness } from "../harsh";
import { idOf, projectOf } from "../resources";
import type { BacklogEntry } from "./backlog";
import { type PubsubMessage, toMillis } from "./protos";

/** Whether a subscription can forward now, or else why not, as the `response_code` of Google's metric. */
export type Forwarding = "success" | "not_found" | "permission_denied" | "failed_precondition";

/** The new message that stands for a failed one on the dead-letter topic. */
export function deadLetterOf(
  { stored: { message }, countedFailures }: BacklogEntry,
  subscription: string,
): PubsubMessage {
  const publishedAt = new Date(toMillis(message.publishTime)).toISOString();
  return {
    ...message,
    attributes: {
      ...message.attributes,
      CloudPubSubDeadLetterSourceDeliveryCount: String(countedFailures),
      CloudPubSubDeadLetterSourceSubscription: idOf(subscription),
      CloudPubSubDeadLetterSourceSubscriptionProject: projectOf(subscription),
      CloudPubSubDeadLetterSourceTopicPublishTime: publishedAt.replace("Z", "+00:00"),
    },
  };
}

/** Charges a failed attempt, and says whether it was the last. While forwarding cannot work, attempts are not counted. */
export function chargeAttempt(
  entry: BacklogEntry,
  maxAttempts: number,
  forwarding: Forwarding,
  harsh: Harshness,
): boolean {
  const works = forwarding === "success";
  if (works) entry.countedFailures++;
  if (!entry.hasReset && entry.countedFailures > 0 && harsh.roll("attemptResets")) {
    entry.hasReset = true;
    entry.countedFailures = 0;
  }
  entry.forwardingDrift ??= harsh.roll("lateForwarding") || -harsh.roll("earlyForwarding");
  return (works ? entry.countedFailures : entry.failures) >= maxAttempts + entry.forwardingDrift;
}
