// A plan leaves an ID unknown until its resource exists, although the resource's name already settles it.
import { fieldAt } from "../fields";
import { numberOf, serviceAgent, type Declared } from "../topology";
import { FROM_OWN_TOPIC, markedAs, unknownFrom } from "../unknown";
import { idOf, inputsOf, pathOf, TYPES } from "./declared";
import { writerOf } from "./neighbours";

const LINKS: Record<string, string> = {
  topic: TYPES.topic,
  deadLetterTopic: TYPES.topic,
  pubsubTopic: TYPES.topic,
  topicName: TYPES.topic,
  resource: TYPES.topic,
  destination: TYPES.topic,
  subscription: TYPES.subscription,
  schema: TYPES.schema,
  notificationChannels: TYPES.channel,
  notificationChannelNames: TYPES.channel,
};

/** The values of a field that comes from `sources` alone, one for each. Undefined if they do not settle it. */
export function linkedValues(field: string, sources: readonly Declared[]): string[] | undefined {
  // All of a job's parameters are one argument, so only the topics among its sources count for one that names a topic.
  if (!LINKS[field] && /topic$/i.test(field))
    return linkedValues(
      "topic",
      sources.filter(({ type }) => type === TYPES.topic),
    );
  const values = sources.map((source) => {
    if (/^members?$/.test(field)) return memberOf(source);
    return source.type === LINKS[field] ? idOf(source) : undefined;
  });
  return values.length > 0 && values.every((value) => value !== undefined) ? values : undefined;
}

/** A plan shows `"${topic.id}-dlq"` as a plain reference to that topic, so such a reference proves no loop. */
export function withoutGuessedLoop(linked: Declared, unlinked: Declared): Declared {
  const [queue, asPlanned] = [linked, unlinked].map(({ inputs }) =>
    fieldAt(inputs, "deadLetterPolicy.deadLetterTopic"),
  );
  if (queue === asPlanned) return linked;
  const { project, topic } = inputsOf(linked);
  if (queue !== pathOf(project, "topics", topic)) return linked;
  const deadLetterTopic = markedAs(FROM_OWN_TOPIC, String(asPlanned));
  const deadLetterPolicy = { ...Object(linked.inputs.deadLetterPolicy), deadLetterTopic };
  return { ...linked, inputs: { ...linked.inputs, deadLetterPolicy } };
}

function memberOf(declared: Declared): string | undefined {
  const { type, address } = declared;
  const { project, service } = inputsOf(declared);
  if (type === TYPES.serviceIdentity && service === "pubsub.googleapis.com") return serviceAgent(numberOf(project));
  // Any other account's address is not known, but it is known not to be Pub/Sub's agent.
  const isAccount = type === TYPES.serviceIdentity || type === TYPES.serviceAccount;
  return isAccount ? `serviceAccount:${unknownFrom(address)}@${project}.iam.gserviceaccount.com` : writerOf(declared);
}
