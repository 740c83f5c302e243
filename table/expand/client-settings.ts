import { subscriptionPath } from "../../model/paths";
import { DEFAULTS } from "../defaults";
import { identityOf, type SubscriptionPlan } from "../plan";
import { topicIn } from "../values/names";

/** What a service passes to the client's `consume` or `relay`. */
export interface ClientSettings {
  readonly subscription: string;
  /** For a row that has moved: the name under which its events are deduplicated. */
  readonly identity?: string;
  readonly topic: string;
  readonly deadLetterTopic?: string;
  readonly drain?: string;
  readonly strictOrder?: true;
  readonly retry: { readonly maxAttempts: number; readonly minBackoffMs: number; readonly maxBackoffMs: number };
}

export function clientSettings(row: SubscriptionPlan): ClientSettings {
  const { project, name, topic, deadLetter, retry, strictOrder } = row;
  return {
    subscription: subscriptionPath(project, name),
    ...(row.formerly && { identity: identityOf(row) }),
    topic,
    ...(deadLetter && { deadLetterTopic: topicIn(deadLetter.topic, project) }),
    ...(deadLetter?.drain && { drain: subscriptionPath(project, deadLetter.drain) }),
    ...(strictOrder && { strictOrder }),
    retry: {
      maxAttempts: deadLetter?.maxAttempts ?? DEFAULTS.maxAttempts,
      minBackoffMs: (retry?.minBackoff ?? 0) * 1000,
      maxBackoffMs: (retry?.maxBackoff ?? 0) * 1000,
    },
  };
}
