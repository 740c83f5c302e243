// A project's alert policies, whoever wrote them, looked up by the time series that they watch.
import { fieldAt } from "../fields";
import { groupBy } from "../group-by";
import { projectOf, shortName } from "../paths";
import type { AlertPolicy, Channel, Subscription, Topic } from "../topology";
import { isUnknown } from "../unknown";
import { fromFilter, fromQuery, SUBSCRIPTION_ID, type Selector, type Series } from "./selectors";

/** A condition that opens when a series rises. */
export interface Watcher {
  readonly policy: AlertPolicy;
  readonly above?: number;
  /** How many seconds the series must stay there. */
  readonly for?: number;
  /** How many seconds of the series make one value. */
  readonly period?: number;
  /** Its Monitoring filter. Empty for a query in PromQL or MQL. */
  readonly filter?: string;
  /** False if the condition may or may not read the series, or needs another condition to hold too. */
  readonly isCertain: boolean;
  /** Why its policy reaches nobody. */
  readonly silence?: string;
}

type Condition = Selector & Omit<Watcher, "isCertain">;

const ANY_SUBSCRIPTION = "";
const SELECTING_FIELDS = [
  "conditionThreshold.filter",
  "conditionPrometheusQueryLanguage.query",
  "conditionMonitoringQueryLanguage.query",
];

/** Keeps each condition under the subscriptions that it names, so that a look-up does not try thousands of them. */
export class AlertIndex {
  private readonly byName: Map<string, { condition: Condition }[]>;

  constructor(policies: readonly AlertPolicy[], channels: readonly Channel[] = []) {
    // A channel's path may name its project by ID or by number.
    const disabled = new Set(channels.filter(({ enabled }) => enabled === false).map(({ name }) => shortName(name)));
    const entries = policies
      .flatMap((policy) => conditionsOf(policy).map((each) => ({ ...each, silence: whySilent(policy, disabled) })))
      .flatMap((condition) => (condition.only ?? [ANY_SUBSCRIPTION]).map((name) => ({ name, condition })));
    this.byName = groupBy(entries, ({ name }) => name);
  }

  watchers(series: Series): Watcher[] {
    const subscription = series[SUBSCRIPTION_ID];
    const named = subscription ? this.byName.get(subscription) : undefined;
    return [...(named ?? []), ...(this.byName.get(ANY_SUBSCRIPTION) ?? [])].flatMap(
      ({ condition: { selects, ...watcher } }) => {
        const { policy } = watcher;
        const answer = selects(series);
        const isEnough = policy.conditions?.length === 1 || !policy.combiner?.startsWith("AND");
        return answer === false ? [] : [{ ...watcher, isCertain: Boolean(answer) && isEnough }];
      },
    );
  }
}

function conditionsOf(policy: AlertPolicy): Condition[] {
  return [policy.conditions ?? []].flat().flatMap((condition): Condition[] => {
    if (SELECTING_FIELDS.some((field) => isUnknown(fieldAt(condition, field))))
      return [{ selects: () => undefined, policy }];
    const { conditionThreshold: threshold } = condition;
    if (threshold && /_G[TE]$/.test(threshold.comparison ?? "")) {
      const { filter = "", comparison, thresholdValue = 0, duration = "0s", aggregations: [first] = [] } = threshold;
      const period = parseFloat(first?.alignmentPeriod ?? "0s") || 0;
      // A rate is a count for each second of the period.
      const count = first?.perSeriesAligner === "ALIGN_RATE" ? thresholdValue * period : thresholdValue;
      const above = comparison === "COMPARISON_GE" ? Math.ceil(count) - 1 : count;
      return [{ ...fromFilter(filter), policy, above, for: parseFloat(duration), period, filter }];
    }
    const { query } = condition.conditionPrometheusQueryLanguage ?? condition.conditionMonitoringQueryLanguage ?? {};
    return query ? [{ ...fromQuery(query), policy }] : [];
  });
}

type Watched = Pick<Topic, "path" | "name" | "labels"> & { readonly topic?: string };

/** The series of one metric of a topic or subscription, such as `num_undelivered_messages`. */
export function seriesOf(resource: Watched, metric: string, responseCode?: string): Series {
  const { path, name, labels, topic } = resource;
  const kind = topic ? "subscription" : "topic";
  return {
    "metric.type": `pubsub.googleapis.com/${kind}/${metric}`,
    "resource.type": `pubsub_${kind}`,
    "resource.labels.project_id": projectOf(path),
    [`resource.labels.${kind}_id`]: name,
    "metadata.system_labels.name": name,
    ...(topic && { "metadata.system_labels.topic_id": shortName(topic) }),
    ...(responseCode && { "metric.labels.response_code": responseCode, "metric.labels.response_class": responseCode }),
    ...Object.fromEntries(Object.entries(labels).map(([key, value]) => [`metadata.user_labels.${key}`, value])),
  };
}

function whySilent(policy: AlertPolicy, disabled: ReadonlySet<string>): string | undefined {
  const channels = [policy.notificationChannels ?? []].flat();
  if (policy.enabled === false) return "is disabled";
  if (policy.validity?.code) return "is invalid";
  if (channels.length === 0) return "notifies nobody";
  return channels.every((name) => disabled.has(shortName(name))) ? "notifies only disabled channels" : undefined;
}

/** The metrics that show how much a subscription holds, and how old it is. */
export const DEPTH_METRICS = [
  "num_undelivered_messages",
  "num_unacked_messages_by_region",
  "backlog_bytes",
  "unacked_bytes_by_region",
];
export const AGE_METRICS = ["oldest_unacked_message_age", "oldest_unacked_message_age_by_region"];

/** The conditions that surely count a subscription's messages, or read their age. The easiest to meet comes first. */
export function thresholdsOn(
  watched: Subscription,
  signal: "depth" | "age",
  ...indexes: AlertIndex[]
): Required<Watcher>[] {
  const metrics = signal === "age" ? AGE_METRICS : DEPTH_METRICS.filter((name) => name.startsWith("num_"));
  return metrics
    .flatMap((metric) => indexes.flatMap((index) => index.watchers(seriesOf(watched, metric))))
    .filter(({ isCertain, policy }) => isCertain && policy.enabled !== false)
    .map((watcher) => ({ above: 0, for: 0, period: 0, filter: "", silence: "", ...watcher }))
    .sort((a, b) => a.above - b.above || a.for - b.for);
}
