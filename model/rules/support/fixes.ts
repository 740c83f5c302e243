// The advice that several rules share.
import { commandLine } from "../../../text/shell-quote";

export const REDEPLOY = "See that the table asks for it, then run `pulumi up --refresh`.";

export const REDEPLOY_DELETED_TOPIC =
  "First empty the subscriptions that were on the topic, a drain with `dlq quarantine NAME --drain NAME --all`. " +
  "Only then run `pulumi up --refresh`, which replaces them.";

export const NEVER_EXPIRE = { terraform: 'expiration_policy { ttl = "" }', pulumi: 'expirationPolicy: { ttl: "" }' };

export function updateSubscription(path: string, ...flags: string[]): string {
  return commandLine("gcloud", "pubsub", "subscriptions", "update", path, ...flags);
}
