import { readSettings } from "../../model/fields";
import { subscriptionPath } from "../../model/paths";
import { identityOf, type ResolvedSubscription, type ResolvedTopic } from "../../model/resolved";
import { SUBSCRIPTION, type SubscriptionSettings } from "../../model/settings";
import { DEFAULTS } from "../defaults";
import { subscriptionFields } from "./pubsub";

/** A row's output: what a service passes to the client's `consume`, `pushHandler` or `relay`. */
export interface ClientSettings {
  readonly subscription: string;
  /** For a row that has moved: the name under which its events are deduplicated. */
  readonly identity?: string;
  readonly topic: string;
  readonly deadLetterTopic?: string;
  readonly drain?: string;
  /** False for a row that is unordered or says so. Absent where the row leaves it to the client, which is strict. */
  readonly strictOrder?: boolean;
  readonly ackDeadlineSeconds: number;
  /** Deliveries before Google itself dead-letters a message. Absent without a dead-letter policy. */
  readonly deliveryLimit?: number;
  /** For a push row with an account: whose token each request must carry, and for which audience. */
  readonly verify?: { readonly serviceAccount: string; readonly audience: string };
  /** The topic's, if the program declares that. The client decodes bodies with it. */
  readonly schema?: SchemaOutput;
  readonly retry: { readonly maxAttempts: number; readonly minBackoffMs: number; readonly maxBackoffMs: number };
}

export interface SchemaOutput {
  readonly type: "avro" | "protobuf";
  readonly encoding: "json" | "binary";
  readonly definition: string;
}

export function schemaOutput(topic: ResolvedTopic | undefined): SchemaOutput | undefined {
  if (!topic?.schema) return undefined;
  const { type, encoding, definition } = topic.schema;
  return {
    type: type === "avro" ? "avro" : "protobuf",
    encoding: encoding === "binary" ? "binary" : "json",
    definition,
  };
}

/** `deployed` is what Google holds, which differs from the row by the backstop and by `extra`. */
export function clientSettings(
  row: ResolvedSubscription,
  topic?: ResolvedTopic,
  deployed: SubscriptionSettings = readSettings(SUBSCRIPTION, subscriptionFields(row), {}),
): ClientSettings {
  const { project, name, retry } = row;
  const { deadLetter, push } = deployed;
  const strictOrder = row.ordered ? row.strictOrder : false;
  const schema = schemaOutput(topic);
  const serviceAccount = push?.serviceAccount;
  const audience = push?.audience ?? push?.endpoint;
  return {
    subscription: subscriptionPath(project, name),
    ...(row.formerly && { identity: identityOf(row) }),
    topic: deployed.topic,
    ...(deadLetter && { deadLetterTopic: deadLetter.topic }),
    ...(row.deadLetter?.drain && { drain: subscriptionPath(project, row.deadLetter.drain) }),
    ...(strictOrder !== undefined && { strictOrder }),
    ackDeadlineSeconds: deployed.ackDeadline,
    ...(deadLetter && { deliveryLimit: deadLetter.maxAttempts }),
    ...(serviceAccount && audience && { verify: { serviceAccount, audience } }),
    ...(schema && { schema }),
    retry: {
      maxAttempts: row.deadLetter?.maxAttempts ?? DEFAULTS.maxAttempts,
      minBackoffMs: (retry?.minBackoff ?? 0) * 1000,
      maxBackoffMs: (retry?.maxBackoff ?? 0) * 1000,
    },
  };
}
