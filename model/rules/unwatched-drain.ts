import type { Series } from "../alerts/selectors";
import { AGE_METRICS, DEPTH_METRICS, seriesOf, type Watcher } from "../alerts/watchers";
import { projectOf, shortName } from "../paths";
import { deliveryOf, type Subscription } from "../topology";
import { isUnseen, type Answer } from "../unknown";
import type { Context, Queue } from "./support/context";
import { drainageOf } from "./support/drains";
import { watchersOf } from "./support/facts";
import { defineRule, unread, type Verdict } from "./support/rule";

const PUBLISH_METRICS = ["send_message_operation_count", "send_request_count", "message_sizes"];
const NOTHING_WAITS = "watches a backlog, which a working export to BigQuery does not have";
const ADD_AN_ALERT = { terraform: "Add a google_monitoring_alert_policy", pulumi: "Add a gcp.monitoring.AlertPolicy" };

/** An alert's condition that may notice a dead letter. */
interface Lookout extends Watcher {
  /** Why it would tell nobody of a lone dead letter before that is deleted. */
  readonly flaw?: string;
}

export default defineRule({
  code: "unwatched-drain",
  severity: "warning",
  meaning: "No enabled alert with a channel would notice a dead letter.",

  *queue(queue, context) {
    const drainage = drainageOf(queue, context);
    if (drainage.state !== "kept" && drainage.state !== "read by a trigger") return;
    const drains = drainage.state === "kept" ? drainage.drains : [];
    const { atQueue, atEachSource } = lookoutsOf(queue, drains, context);
    const isAtEachSource = (test: (lookout: Answer<Lookout>) => boolean): boolean =>
      atEachSource.length > 0 && atEachSource.every((lookouts) => lookouts.some(test));
    if (atQueue.some(isHeard) || isAtEachSource(isHeard)) return;

    const candidates = [...atQueue, ...(isAtEachSource(() => true) ? atEachSource.flat() : [])];
    const unheard = candidates.filter((each) => !isHeard(each));
    // Nothing waits on an export or a trigger, so an alert on its depth would stay silent.
    const holder = drains.find((drain) => deliveryOf(drain) !== "export");
    yield whyUnheard((holder ?? drains[0] ?? queue).path, unheard, Boolean(holder), context);
  },
});

function isHeard(lookout: Answer<Lookout>): boolean {
  return !isUnseen(lookout) && lookout.isCertain && !lookout.flaw;
}

/** A queue is watched at its topic or a drain, or else at each of its sources. */
function lookoutsOf(
  { path, sources }: Queue,
  drains: readonly Subscription[],
  { topics, facts }: Context,
): { atQueue: Answer<Lookout>[]; atEachSource: Answer<Lookout>[][] } {
  const retention = drains.length > 0 ? Math.max(...drains.map((drain) => drain.retention)) : Infinity;
  const watching = (series: Series, measure: "count" | "age"): Answer<Lookout>[] =>
    watchersOf(series, facts).map((each) => (isUnseen(each) ? each : withFlaw(each, measure, retention)));
  const topic = topics.get(path) ?? { path, name: shortName(path), labels: {} };
  // The metrics by region exist for a topic too, and show what its subscriptions hold.
  const backlogOf = (drain: Subscription, metrics: readonly string[]): Series[] =>
    metrics.flatMap((metric) =>
      (metric.endsWith("_by_region") ? [drain, topic] : [drain]).map((each) => seriesOf(each, metric)),
    );
  return {
    atQueue: [
      ...PUBLISH_METRICS.flatMap((metric) => watching(seriesOf(topic, metric, "success"), "count")),
      ...drains.flatMap((drain) =>
        [
          ...backlogOf(drain, DEPTH_METRICS).flatMap((series) => watching(series, "count")),
          ...backlogOf(drain, AGE_METRICS).flatMap((series) => watching(series, "age")),
        ].map((each) => (drain.bigquery && !isUnseen(each) ? { ...each, flaw: NOTHING_WAITS } : each)),
      ),
    ],
    atEachSource: sources.map((source) => watching(seriesOf(source, "dead_letter_message_count", "success"), "count")),
  };
}

function withFlaw(watcher: Watcher, measure: "count" | "age", retention: number): Lookout {
  const { above = 0, for: wait = 0, silence } = watcher;
  if (silence) return { ...watcher, flaw: silence };
  if (measure === "count" && above >= 1) return { ...watcher, flaw: `opens only above ${above}` };
  const opensAfter = (measure === "age" ? above : 0) + wait;
  return opensAfter >= retention ? { ...watcher, flaw: "would open too late" } : watcher;
}

function whyUnheard(resource: string, answers: readonly Answer<Lookout>[], holds: boolean, { tool }: Context): Verdict {
  const refusal = answers.find(isUnseen);
  if (refusal) return unread(`projects/${projectOf(resource)}`, refusal);
  const metric = holds ? "its num_unacked_messages_by_region" : "the dead-letter topic's send_request_count";
  const fix = tool
    ? `${ADD_AN_ALERT[tool]} with a channel, for ${metric} above 0.`
    : `Alert a channel when ${metric} is above 0.${holds ? " A row in the table does that." : ""}`;
  const lookouts = answers.filter((each): each is Lookout => !isUnseen(each));
  const doubtful = lookouts.find(({ flaw }) => !flaw);
  if (doubtful) {
    const cause = `The policy "${doubtful.policy.displayName}" may watch it, but its condition is too involved to tell, or not known yet.`;
    return { resource, message: cause, cause, fix: `Check that policy by hand. ${fix}`, isUncertain: true };
  }
  const [flawed] = lookouts;
  const none = `No alert ${tool ? "in this plan " : ""}watches it`;
  const why = flawed ? `The policy "${flawed.policy.displayName}" ${flawed.flaw}` : none;
  const effect = holds ? "dead letters wait unnoticed until they are deleted" : "nobody is told of a dead letter";
  return { resource, message: `${why}, so ${effect}.`, fix };
}
