import { checked, demand, unimplemented } from "../errors";
import type { Broker } from "../pubsub/broker";
import { type Json, page, projectOf } from "../resources";
import { type RestRequest, type Route, route } from "../server/rest";
import { MINUTE } from "../timeline";
import { kindOf } from "./metrics";
import { aggregationSchema, type Group, Selection } from "./selection";

function labelsOf({ fields }: Group, prefix: string): Json {
  const own = Object.entries(fields).filter(([name]) => name.startsWith(prefix));
  return Object.fromEntries(own.map(([name, value]) => [name.slice(prefix.length), value]));
}

/**
 * Points are dated back from the present: what happened five model minutes ago is dated five minutes before the wall
 * clock. Unless metrics lag, the newest point is the running minute as it stands, so a reader need not wait for it.
 */
function list(broker: Broker, { name, query, url }: RestRequest): Json {
  broker.iam.authorize("monitoring.timeSeries.list", name);
  broker.advance();
  const aggregation = checked(aggregationSchema, {
    alignmentPeriod: query["aggregation.alignmentPeriod"],
    perSeriesAligner: query["aggregation.perSeriesAligner"],
    crossSeriesReducer: query["aggregation.crossSeriesReducer"],
    groupByFields: url.searchParams.getAll("aggregation.groupByFields"),
  });
  const selection = new Selection(query.filter ?? "", aggregation);
  const metricKind = kindOf(selection.metricType);
  if (!metricKind) throw unimplemented(`the metric ${selection.metricType}`);
  const end = Date.parse(query["interval.endTime"] ?? "");
  const start = Date.parse(query["interval.startTime"] ?? query["interval.endTime"] ?? "");
  demand(start <= end, "The interval needs an endTime, and a startTime that is not after it.");

  const now = broker.time.model();
  const wall = broker.time.wall();
  const lag = broker.metrics.lagOf(selection.metricType);
  const readable = Math.floor(now / MINUTE) + (lag > 0 ? -lag : 1);
  const dateOf = (minute: number): number => Math.min(wall - now + minute * MINUTE, wall, end);
  const newest = Math.min(readable, Math.floor((end - wall + now) / MINUTE) + 1);
  const isDouble = /MEAN|RATE/.test(aggregation.perSeriesAligner + aggregation.crossSeriesReducer);

  function pointsOf(group: Group): Json[] {
    const points: Json[] = [];
    for (let minute = newest; minute > 0 && dateOf(minute) >= start; minute -= selection.period) {
      const value = selection.valueAt(group, minute, now);
      if (value === undefined) continue;
      const from = dateOf(metricKind === "GAUGE" ? minute : minute - selection.period);
      points.push({
        interval: { startTime: new Date(from).toISOString(), endTime: new Date(dateOf(minute)).toISOString() },
        value: isDouble ? { doubleValue: value } : { int64Value: String(value) },
      });
    }
    return points;
  }

  const series = [...selection.groups(broker.metrics, projectOf(name))].flatMap(([key, group]) => {
    const points = pointsOf(group);
    const metric = { type: selection.metricType, labels: labelsOf(group, "metric.labels.") };
    const resource = { type: group.fields["resource.type"], labels: labelsOf(group, "resource.labels.") };
    const described = { metric, resource, metricKind, valueType: isDouble ? "DOUBLE" : "INT64" };
    return points.length > 0 ? [[key, query.view === "HEADERS" ? described : { ...described, points }] as const] : [];
  });
  return page("timeSeries", series, query);
}

export const timeSeriesRoute = (broker: Broker): Route =>
  route("monitoring.timeSeries.list", "GET /v3/{name=projects/*}/timeSeries", (request) => list(broker, request));
