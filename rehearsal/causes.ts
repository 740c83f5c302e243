// Once a scene has seen a failure, these look at what was deployed to say why.
import { AlertIndex, thresholdsOn } from "../model/alerts/watchers";
import { shortName } from "../model/paths";
import type { Subscription } from "../model/topology";
import { shownName } from "./deploy/stand-ins";
import type { ExpectedAlert } from "./expectations";
import type { ForwardingSubject, Stage, Subject } from "./stage";

export function whyNotDelivered({ intended }: Subject, { deployed }: Stage): string {
  const live = deployed.get(intended.path);
  if (live?.topic !== intended.topic) return `it is not attached to ${intended.topic}`;
  return live.filter === intended.filter ? "its retention ended first" : "its filter is not the one in the table";
}

export function whyOutOfOrder({ intended }: Subject, { deployed }: Stage): string {
  return deployed.get(intended.path)?.ordered
    ? "message ordering is on, so the cause is unknown"
    : "the subscription was deployed without message ordering";
}

export function whyNotDeadLettered({ intended, forwarding, drain }: ForwardingSubject, stage: Stage): string {
  const { deployed } = stage;
  const { topic, maxAttempts } = forwarding;
  const queue = shortName(topic);
  const policy = deployed.get(intended.path)?.deadLetter;
  const liveDrain = drain && deployed.get(drain.path);
  const lacksGrant = (resource: string): boolean => stage.hasFinding("missing-grant", resource);

  if (policy?.topic !== topic) return `its dead-letter policy does not name ${queue}`;
  if (stage.hasFinding("dead-letter-loop", intended.path)) return "its dead letters lead back to its own topic";
  if (lacksGrant(topic)) return `the service agent lacks roles/pubsub.publisher on ${queue}`;
  if (lacksGrant(intended.path)) return `the service agent lacks roles/pubsub.subscriber on ${shownName(intended)}`;
  if (liveDrain?.topic !== topic)
    return `${queue} has no drain${drain ? ` ${drain.name}` : ""}, so its dead letters vanish`;
  if (liveDrain.filter) return `the drain ${liveDrain.name} has a filter, which drops dead letters`;
  if (policy.maxAttempts !== maxAttempts) return `it was deployed with ${policy.maxAttempts} attempts`;
  return "retention ended before the last attempt; raise it, or lower maxAttempts or the backoff";
}

export function whyNotIsolated({ intended }: Subject, { deployed }: Stage): string {
  return deployed.get(intended.path)?.filter === intended.filter
    ? `${intended.name} has its replay filter, so the cause is unknown`
    : `${intended.name} was deployed without its replay filter`;
}

export function whySilent({ name }: Subscription, alert: ExpectedAlert, { deployment }: Stage): string {
  const { alertPolicies, subscriptions } = deployment.topology;
  const policy = alertPolicies.find(({ declaration }) => declaration.name === alert.policy);
  const title = `the ${shortName(alert.policy)} policy`;
  if (!policy) return `${title} was not deployed for ${name}`;
  if (policy.enabled === false) return `${title} is disabled`;
  const index = new AlertIndex([policy]);
  const watched = subscriptions.filter(
    (each) => thresholdsOn(each, "depth", index).length + thresholdsOn(each, "age", index).length > 0,
  );
  const [other] = watched;
  return other && watched.every((each) => each.name !== name)
    ? `${title} watches ${other.name}, not ${name}`
    : `${title} has the wrong metric, or its threshold and duration outlast the retention`;
}
