// A plan leaves an ID unknown until its resource exists, although the resource's name already settles it.
import { numberOf, serviceAgent, type Declared } from "../topology";
import { unknownFrom } from "../unknown";
import { idOf, inputsOf, TYPES } from "./declared";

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

/** The values of a field that comes from `sources` alone, one for each. Undefined if they do not settle it. */
export function linkedValues(field: string, sources: readonly Declared[]): string[] | undefined {
  const values = sources.map((source) => {
    if (/^members?$/.test(field)) return memberOf(source);
    return source.type === LINKS[field] ? idOf(source) : undefined;
  });
  return values.length > 0 && values.every((value) => value !== undefined) ? values : undefined;
}

function memberOf(declared: Declared): string | undefined {
  const { type, address } = declared;
  const { project, service } = inputsOf(declared);
  if (type === SERVICE_IDENTITY && service === "pubsub.googleapis.com") return serviceAgent(numberOf(project));
  // Any other account's address is not known, but it is known not to be Pub/Sub's agent.
  const isAccount = type === SERVICE_IDENTITY || type === SERVICE_ACCOUNT;
  return isAccount ? `serviceAccount:${unknownFrom(address)}@${project}.iam.gserviceaccount.com` : undefined;
}
