// Fields and fixes as the users of Terraform and of Pulumi write them.
import type { Tool } from "../model/read/tool-plan";
import { AFTER_DEPLOYING } from "../model/rules/context";
import type { Code, Finding } from "../model/rules/finding";

export function spell(tool: Tool | undefined, field: string): string {
  return tool === "terraform" ? field.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`) : field;
}

const AGENT = "Pub/Sub's service agent, serviceAccount:service-PROJECT_NUMBER@gcp-sa-pubsub.iam.gserviceaccount.com";

const WORDS = {
  terraform: {
    topicGrant: "google_pubsub_topic_iam_member",
    subscriptionGrant: "google_pubsub_subscription_iam_member",
    subscription: "google_pubsub_subscription",
    alert: "google_monitoring_alert_policy",
    neverExpires: 'expiration_policy { ttl = "" }',
    backoff: 'retry_policy { minimum_backoff = "10s" }',
    deadLetter: "dead_letter_policy { dead_letter_topic = … }",
    again: "Plan again once the topics exist",
  },
  pulumi: {
    topicGrant: "gcp.pubsub.TopicIAMMember",
    subscriptionGrant: "gcp.pubsub.SubscriptionIAMMember",
    subscription: "gcp.pubsub.Subscription",
    alert: "gcp.monitoring.AlertPolicy",
    neverExpires: 'expirationPolicy: { ttl: "" }',
    backoff: 'retryPolicy: { minimumBackoff: "10s" }',
    deadLetter: "deadLetterPolicy: { deadLetterTopic: … }",
    again: "Preview again once the topics exist",
  },
};

export function fixFor(tool: Tool, { code, severity, resource, fix }: Finding): string {
  const words = WORDS[tool];
  if (severity === "unknown" && fix === AFTER_DEPLOYING)
    return `${words.again}, or run \`reliable-pubsub audit\` after the deployment.`;
  const drain = `Add a ${words.subscription} on it, with no filter and with ${words.neverExpires}.`;
  const [grant, role] = resource.includes("/subscriptions/")
    ? [words.subscriptionGrant, "subscriber"]
    : [words.topicGrant, "publisher"];
  const fixes: Partial<Record<Code, string>> = {
    "missing-grant": `Add a ${grant} that gives roles/pubsub.${role} to ${AGENT}.`,
    "no-drain": drain,
    "filtered-drain": drain,
    "unwatched-drain": `Add a ${words.alert} with a channel, for its num_unacked_messages_by_region above 0.`,
    "can-expire": `Add ${words.neverExpires}.`,
    "no-retry": `Add ${words.backoff}.`,
    "no-dead-letter": `Add ${words.deadLetter}, with a drain on that topic and the agent's two grants.`,
  };
  return fixes[code] ?? fix;
}
