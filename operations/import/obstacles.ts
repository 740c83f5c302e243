// Why a table cannot take a topic or subscription as it is. Each reason completes "Left out, because".
import { projectOf, shortName } from "../../model/paths";
import { DELETED_SCHEMA, DELETED_TOPIC, type Subscription, type Topic } from "../../model/topology";
import { tidyFilter } from "../../model/filter";
import { isProviderArgument } from "../../table/resolve/escapes";
import { asSwitch } from "../../table/schema/building-blocks";
import { isPlainUrl } from "./rows";

function commonObstacle({ name, labels, extra, transforms = [] }: Topic | Subscription): string | undefined {
  const isManaged =
    /^(gcf|eventarc|container-analysis)-/.test(name) ||
    Object.keys(labels).some((key) => /^goog-(managed-by|eventarc|dataflow)/.test(key));
  if (isManaged) return "another Google service manages it";
  if (transforms.some(({ code }) => !code)) return "it has a transform that is not JavaScript";
  const unheld = Object.keys(extra).filter((argument) => !isProviderArgument(argument));
  return unheld.length > 0 ? `it uses ${unheld.join(" and ")}, for which the provider has no argument` : undefined;
}

export function topicObstacle(topic: Topic, isQueue: boolean): string | undefined {
  const schema = topic.schema?.path;
  if (schema === DELETED_SCHEMA) return "its schema was deleted";
  if (isQueue && asSwitch(topic.name) === false) return "the table would read its name as `deadLetter.topic: false`";
  if (schema && isQueue) return "it is a dead-letter topic with a schema, which the table cannot give one";
  if (schema && projectOf(schema) !== projectOf(topic.path)) return `its schema, ${schema}, is in another project`;
  if (isQueue && (topic.transforms || Object.keys(topic.extra).length > 0))
    return "it is a dead-letter topic with a transform or a source of its own, which the table cannot give one";
  return commonObstacle(topic);
}

export function subscriptionObstacle(subscription: Subscription, plainEndpoints: boolean): string | undefined {
  const { topic, filter, push } = subscription;
  if (subscription.detached) return "it is detached from its topic";
  if (topic === DELETED_TOPIC) return "its topic was deleted; consume what it holds, then delete it";
  if (filter && filter !== tidyFilter(filter))
    return "its filter has line breaks or outer spaces, which the table would remove, and a new filter replaces a subscription";
  const audience = URL.parse(push?.audience ?? "");
  if (audience?.host && !(isPlainUrl(audience.href) && (plainEndpoints || audience.pathname === "/")))
    return "its push audience may hold a secret; clear it, so that Google uses the push URL, or try --plain-endpoints";
  return commonObstacle(subscription);
}

/** Why adopting this subscription as a drain would replace it, or take something from whoever reads it. */
export function drainObstacle(drain: Subscription): string | undefined {
  const traits = {
    "is ordered": drain.ordered,
    "has a filter": drain.filter,
    "is not a pull subscription": drain.push ?? drain.bigquery ?? drain.cloudStorage,
    "has exactly-once delivery": drain.exactlyOnce,
    "retains acked messages": drain.retainAcked,
    "has a dead-letter policy": drain.deadLetter,
    "has a transform": drain.transforms,
    "has a name that reads as `false`": asSwitch(drain.name) === false,
  };
  const [trait] = Object.entries(traits).find(([, applies]) => applies) ?? [];
  return trait && `it reads the dead-letter topic ${shortName(drain.topic)} and ${trait}, unlike the table's drains`;
}
