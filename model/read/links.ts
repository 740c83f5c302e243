// A plan leaves an ID unknown until its resource exists, although the resource's name already settles it.
import { idOf, TYPES } from "./declared";
import { numberOf, serviceAgent, type Declared } from "../topology";
import { unknownFrom } from "../unknown";

export const SERVICE_IDENTITY = "gcp:projects/serviceIdentity:ServiceIdentity";
export const SERVICE_ACCOUNT = "gcp:serviceaccount/account:Account";

const LINKS: Record<string, string> = {
  topic: TYPES.topic,
  deadLetterTopic: TYPES.topic,
  subscription: TYPES.subscription,
  schema: TYPES.schema,
  notificationChannels: TYPES.channel,
  notificationChannelNames: TYPES.channel,
};

/** What a field is when it comes from these resources alone: one value for each. Undefined if they do not settle it. */
export function linkedValues(field: string, sources: readonly Declared[]): string[] | undefined {
  const values = sources.map((source) => {
    if (/^members?$/.test(field)) return memberOf(source);
    return source.type === LINKS[field] ? idOf(source) : undefined;
  });
  return values.length > 0 && values.every((value) => value !== undefined) ? values : undefined;
}

function memberOf({ type, address, inputs: { project, service } }: Declared): string | undefined {
  if (type === SERVICE_IDENTITY && service === "pubsub.googleapis.com")
    return serviceAgent(numberOf(project as string));
  // Whoever it is, it is not Pub/Sub's agent.
  const isAccount = type === SERVICE_IDENTITY || type === SERVICE_ACCOUNT;
  return isAccount ? `serviceAccount:${unknownFrom(address)}@${project as string}.iam.gserviceaccount.com` : undefined;
}
