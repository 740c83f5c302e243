// The provider's arguments for a table's alert policies, channels and dashboard.
import { METRICS, query } from "../../model/alerts/signals";
import type { Json } from "../../model/fields";
import type { Alert, ManagedResource, ResolvedChannel, ResolvedTable, Source } from "../../model/resolved";
import { alertText } from "./alert-text";

/** `sources` are the rows that the person on call should know of. */
export function alertPolicyFields(
  alert: Alert,
  watched: ManagedResource,
  sources: readonly Source[],
  notificationChannels: readonly unknown[],
): Json {
  const { project, name, labels } = watched;
  const { title, documentation } = alertText(alert.key, watched, sources);
  const conditions = alert.conditions.map(({ signal, above }) => {
    const { filter, aggregation } = query(METRICS[signal], project, `"${name}"`);
    const conditionThreshold = {
      filter,
      aggregations: [aggregation],
      comparison: "COMPARISON_GT",
      thresholdValue: above,
      duration: `${alert.for}s`,
      // A gap in a gauge must not close an incident. Google refuses this setting without a duration.
      evaluationMissingData: METRICS[signal].counter && alert.for > 0 ? "EVALUATION_MISSING_DATA_INACTIVE" : undefined,
    };
    return { displayName: `${METRICS[signal].title}: above ${above}`, conditionThreshold };
  });
  const reminder = { notificationChannelNames: notificationChannels, renotifyInterval: `${alert.renotify}s` };
  const renotifies = alert.renotify && notificationChannels.length > 0;
  return {
    project,
    displayName: title,
    severity: alert.severity.toUpperCase(),
    combiner: "OR",
    conditions,
    notificationChannels,
    alertStrategy: renotifies ? { notificationChannelStrategies: [reminder] } : undefined,
    documentation,
    userLabels: labels,
  };
}

/** `secret` is the value of the channel's `secretFrom`. */
export function channelFields(
  channel: ResolvedChannel,
  { project, namePrefix, labels }: ResolvedTable,
  secret: unknown,
): Json {
  const byType = {
    email: { labels: { email_address: channel.address } },
    slack: { labels: { channel_name: channel.channel }, sensitiveLabels: { authToken: secret } },
    pagerduty: { sensitiveLabels: { serviceKey: secret } },
    webhook: { type: "webhook_tokenauth", labels: { url: secret } },
    existing: {},
  };
  const { type, name } = channel;
  return { type, ...byType[type], project, displayName: namePrefix + name, userLabels: labels };
}

const CHARTS = [
  METRICS.depth,
  METRICS.age,
  {
    ...METRICS.forwardingFailures,
    title: "Dead letters in five minutes",
    where: 'metric.labels.response_code = "success"',
  },
  METRICS.expiredAcks,
];

/** The JSON has no zero, false or empty value. Google drops those, and each preview would then show a change. */
export function dashboardFields({ project, namePrefix, labels }: ResolvedTable): Json {
  const widgets = CHARTS.map((metric) => {
    const timeSeriesFilter = query(metric, project, namePrefix && `starts_with("${namePrefix}")`);
    return {
      title: metric.title,
      xyChart: { dataSets: [{ plotType: "LINE", targetAxis: "Y1", timeSeriesQuery: { timeSeriesFilter } }] },
    };
  });
  const dashboard = {
    displayName: `Pub/Sub delivery${namePrefix && `: ${namePrefix}*`}`,
    gridLayout: { columns: "2", widgets },
    labels: Object.keys(labels).length > 0 ? labels : undefined,
  };
  return { project, dashboardJson: JSON.stringify(dashboard) };
}
