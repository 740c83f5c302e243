import type { Series } from "../alerts/selectors";
import { AGE_METRICS, DEPTH_METRICS, seriesOf, type Watcher } from "../alerts/watchers";
import { projectOf, shortName } from "../paths";
import type { Subscription } from "../topology";
import { isUnseen, type Answer } from "../unknown";
import type { Context, Queue } from "./support/context";
import { drainageOf } from "./support/drains";
import { watchersOf } from "./support/facts";
import { defineRule, unread, type Verdict } from "./support/rule";

const PUBLISH_METRICS = ["send_message_operation_count", "send_request_count", "message_sizes"];
const FIX = "Alert a channel when its num_unacked_messages_by_region is above 0. A row in the table does that.";
const ON_ITS_DEPTH = "with a channel, for its num_unacked_messages_by_region above 0";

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
    if (drainage.state !== "kept") return;
    const { atQueue, atEachSource } = lookoutsOf(queue, drainage.drains, context);
    if (atQueue.some(isHeard) || atEachSource.every((lookouts) => lookouts.some(isHeard))) return;

    const coversAllSources = atEachSource.every((lookouts) => lookouts.length > 0);
    const candidates = [...atQueue, ...(coversAllSources ? atEachSource.flat() : [])];
    const unheard = candidates.filter((each) => !isHeard(each));
    yield whyUnheard(drainage.drains[0].path, unheard);
  },

  fixes: {
    terraform: `Add a google_monitoring_alert_policy ${ON_ITS_DEPTH}.`,
    pulumi: `Add a gcp.monitoring.AlertPolicy ${ON_ITS_DEPTH}.`,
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
  const retention = Math.max(...drains.map((drain) => drain.retention));
  const watching = (series: Series, measure: "count" | "age"): Answer<Lookout>[] =>
    watchersOf(series, facts).map((each) => (isUnseen(each) ? each : withFlaw(each, measure, retention)));
  const topic = topics.get(path) ?? { path, name: shortName(path), labels: {} };
  return {
    atQueue: [
      ...PUBLISH_METRICS.flatMap((metric) => watching(seriesOf(topic, metric, "success"), "count")),
      ...drains.flatMap((drain) => [
        ...DEPTH_METRICS.flatMap((metric) => watching(seriesOf(drain, metric), "count")),
        ...AGE_METRICS.flatMap((metric) => watching(seriesOf(drain, metric), "age")),
      ]),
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

function whyUnheard(drain: string, answers: readonly Answer<Lookout>[]): Verdict {
  const refusal = answers.find(isUnseen);
  if (refusal) return unread(`projects/${projectOf(drain)}`, refusal);
  const lookouts = answers.filter((each): each is Lookout => !isUnseen(each));
  const doubtful = lookouts.find(({ flaw }) => !flaw);
  if (doubtful) {
    const message = `The policy "${doubtful.policy.displayName}" may watch it, but its condition is too involved to tell.`;
    return { resource: drain, message, fix: `Check that policy by hand. ${FIX}`, isUncertain: true };
  }
  const [flawed] = lookouts;
  const cause = flawed ? `The policy "${flawed.policy.displayName}" ${flawed.flaw}` : "No alert watches it";
  return { resource: drain, message: `${cause}, so dead letters wait unnoticed until they are deleted.`, fix: FIX };
}
