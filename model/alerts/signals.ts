// The stack's alerts, and what they and the dashboard measure on a subscription, as Cloud Monitoring queries.

/** From the least severe to the most. */
export const ALERT_SEVERITIES = ["warning", "error", "critical"] as const;
export type AlertSeverity = (typeof ALERT_SEVERITIES)[number];

/** Whether each alert is on, and how severe it is, unless the table says otherwise. */
export const ALERT_DEFAULTS = {
  deadLetters: { on: true, severity: "critical" },
  oldestUnacked: { on: true, severity: "warning" },
  backlogExpiry: { on: true, severity: "critical" },
  forwardingFailures: { on: true, severity: "critical" },
  deadLetterExpiry: { on: true, severity: "critical" },
  expiredAcks: { on: false, severity: "warning" },
} as const satisfies Record<string, { on: boolean; severity: AlertSeverity }>;
export type AlertKey = keyof typeof ALERT_DEFAULTS;

export type Signal = "depth" | "age" | "forwardingFailures" | "expiredAcks" | "pushTimeouts";

export interface Metric {
  readonly type: string;
  /** Counted by period. Without events there are no points at all, so missing data means that all is well. */
  readonly counter?: true;
  readonly where?: string;
  readonly reducer: "REDUCE_SUM" | "REDUCE_MAX";
  readonly period?: number;
}

/** Depth and age are read by region: an outage of one region blanks the global metrics. */
export const METRICS: Record<Signal, Metric & { readonly title: string }> = {
  depth: { title: "Unacked messages", type: "num_unacked_messages_by_region", reducer: "REDUCE_SUM" },
  age: {
    title: "Age of the oldest unacked message, in seconds",
    type: "oldest_unacked_message_age_by_region",
    reducer: "REDUCE_MAX",
  },
  forwardingFailures: {
    title: "Failed attempts to dead-letter",
    type: "dead_letter_message_count",
    where: 'metric.labels.response_code != "success"',
    counter: true,
    reducer: "REDUCE_SUM",
    period: 300,
  },
  expiredAcks: {
    title: "Expired ack deadlines a minute",
    type: "expired_ack_deadlines_count",
    counter: true,
    reducer: "REDUCE_SUM",
  },
  pushTimeouts: {
    title: "Pushes that time out a minute",
    type: "push_request_count",
    where: 'metric.labels.response_class = "deadline_exceeded"',
    counter: true,
    reducer: "REDUCE_SUM",
  },
};

export interface Query {
  readonly filter: string;
  readonly aggregation: Readonly<Record<string, string | readonly string[]>>;
}

/** One series for each subscription whose ID passes `match`, such as `"jobs-sub"` with its quotes. */
export function query({ type, where, counter, reducer, period = 60 }: Metric, project: string, match?: string): Query {
  const clauses = [
    `metric.type = "pubsub.googleapis.com/subscription/${type}"`,
    'resource.type = "pubsub_subscription"',
    // A metrics scope can hold other projects, with subscriptions of the same name.
    `resource.labels.project_id = "${project}"`,
    match && `resource.labels.subscription_id = ${match}`,
    where,
  ];
  return {
    filter: clauses.filter(Boolean).join(" AND "),
    aggregation: {
      alignmentPeriod: `${period}s`,
      perSeriesAligner: counter ? "ALIGN_SUM" : "ALIGN_MAX",
      crossSeriesReducer: reducer,
      groupByFields: ["resource.label.subscription_id"],
    },
  };
}
