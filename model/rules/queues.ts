// Follows a dead letter: may the agent publish it, does a drain keep it, and does anyone hear of it?
import { someOf } from "../../text/printable";
import { commandLine } from "../../text/shell-quote";
import type { Series } from "../alerts/selectors";
import { AGE_METRICS, DEPTH_METRICS, seriesOf, type Watcher } from "../alerts/watchers";
import { freeName, projectOf, shortName, subscriptionPath } from "../paths";
import type { Subscription } from "../topology";
import { isUnseen, type Answer } from "../unknown";
import { AFTER_DEPLOYING, watchersOf, type Context } from "./context";
import { cannotTell, fault, unread, type Finding } from "./finding";
import { checkAgentGrant } from "./grants";
import { checkExpiry } from "./subscriptions";

const PUBLISHES = ["send_message_operation_count", "send_request_count", "message_sizes"];

/** `flaw` is why it would not tell anyone of a dead letter. */
type Lookout = Watcher & { readonly flaw: string | false };

const keepsAll = (drain: Answer<Subscription>): drain is Subscription => !isUnseen(drain) && !drain.filter;

export function checkQueue(topic: string, context: Context): Finding[] {
  const sources = someOf(context.sources.get(topic)!.map(({ name }) => name));
  const drains = drainsOf(topic, context);
  if (!drains) {
    const message = `It does not exist, so ${sources} cannot dead-letter, and poison messages are retried until they are deleted.`;
    const fix = "Create it, then run the audit again for its drain and grant.";
    const command = commandLine("gcloud", "pubsub", "topics", "create", topic);
    return [fault("deleted-dead-letter-topic", topic, message, fix, command)];
  }
  const findings = checkAgentGrant(context.facts, context.sources.get(topic)![0]!, topic);
  const whole = drains.filter(keepsAll);
  if (whole.length > 0) {
    const foreign = whole.filter(({ path }) => !context.subscriptions.has(path));
    return [...findings, ...foreign.flatMap(checkExpiry), ...checkWatched(topic, whole, context)];
  }
  const refusal = drains.find(isUnseen);
  if (refusal) return [...findings, unread("no-drain", topic, refusal)];
  const mayDrain = context.undecided.find((each) => each.topic === topic || each.unknown.topic);
  if (mayDrain) {
    const message = `${mayDrain.name} may be its drain, but the topic or the filter of that one is not known yet.`;
    return [...findings, cannotTell("no-drain", topic, message, AFTER_DEPLOYING)];
  }

  const pathOf = (name: string): string => subscriptionPath(projectOf(topic), name);
  const drain = pathOf(freeName(`${shortName(topic)}-sub`, (name) => context.subscriptions.has(pathOf(name))));
  const flags = [`--topic=${topic}`, "--message-retention-duration=31d", "--expiration-period=never"];
  const command = commandLine("gcloud", "pubsub", "subscriptions", "create", drain, ...flags);
  const filtered = someOf(drains.map(({ name }) => name));
  const fate = context.topics.get(topic)?.retention ? "last only as long as the topic's retention" : "vanish";
  const message = filtered
    ? `Each of its subscriptions (${filtered}) has a filter, so the other dead letters of ${sources} ${fate}.`
    : `It has no subscription, so the dead letters of ${sources} ${fate}.`;
  const code = filtered ? "filtered-drain" : "no-drain";
  return [...findings, fault(code, topic, message, "Add a drain without a filter.", command)];
}

/** Undefined if the topic does not exist. Other projects are asked only if this one has no drain that keeps everything. */
function drainsOf(topic: string, { facts, subscriptions, readers }: Context): Answer<Subscription>[] | undefined {
  const own = readers.get(topic) ?? [];
  if (own.some(keepsAll)) return [...own];
  const paths = facts.subscriptionsOf(topic);
  if (isUnseen(paths)) return paths.status === 404 ? undefined : [paths];
  const all = paths.map((path) => subscriptions.get(path) ?? facts.subscription(path));
  return all.filter((drain) => isUnseen(drain) || !drain.detached);
}

/** A queue is watched at a drain, at its topic, or at each of its sources. */
function checkWatched(topic: string, drains: Subscription[], context: Context): Finding[] {
  const retention = Math.max(...drains.map((drain) => drain.retention));
  /** A lone dead letter must open the alert before it is deleted. */
  const watching = (series: Series[], isAge = false): Answer<Lookout>[] =>
    series
      .flatMap((each) => watchersOf(each, context.facts))
      .map((watcher) => {
        if (isUnseen(watcher)) return watcher;
        const { above = 0, for: wait = 0, silence } = watcher;
        const tooHigh = !isAge && above >= 1 && `opens only above ${above}`;
        const tooLate = (isAge ? above : 0) + wait >= retention && "would open too late";
        return { ...watcher, flaw: silence || tooHigh || tooLate };
      });
  const isHeard = (watcher: Answer<Lookout>): boolean => !isUnseen(watcher) && watcher.isCertain && !watcher.flaw;

  const liveTopic = context.topics.get(topic) ?? { path: topic, name: shortName(topic), labels: {} };
  const direct = [
    watching(PUBLISHES.map((metric) => seriesOf(liveTopic, metric, "success"))),
    ...drains.flatMap((drain) => [
      watching(DEPTH_METRICS.map((metric) => seriesOf(drain, metric))),
      watching(
        AGE_METRICS.map((metric) => seriesOf(drain, metric)),
        true,
      ),
    ]),
  ];
  if (direct.flat().some(isHeard)) return [];
  const atSources = context.sources
    .get(topic)!
    .map((source) => watching([seriesOf(source, "dead_letter_message_count", "success")]));
  if (atSources.every((watchers) => watchers.some(isHeard))) return [];

  const near = [...direct, ...(atSources.every(({ length }) => length > 0) ? atSources : [])].flat();
  const { path } = drains[0]!;
  const refusal = near.find(isUnseen);
  if (refusal) return [unread("unwatched-drain", `projects/${projectOf(path)}`, refusal)];
  const unheard = (near as Lookout[]).filter((watcher) => !isHeard(watcher));
  const fix = "Alert a channel when its num_unacked_messages_by_region is above 0. A row in the table does that.";
  const doubtful = unheard.find(({ flaw }) => !flaw)?.policy;
  if (doubtful) {
    const message = `The policy "${doubtful.displayName}" may watch it, but its condition is too involved to tell.`;
    return [cannotTell("unwatched-drain", path, message, `Check that policy by hand. ${fix}`)];
  }
  const [flawed] = unheard;
  const cause = flawed ? `The policy "${flawed.policy.displayName}" ${flawed.flaw}` : "No alert watches it";
  return [fault("unwatched-drain", path, `${cause}, so dead letters wait unnoticed until they are deleted.`, fix)];
}
