import { z } from "zod";
import { demand, unimplemented } from "../errors";
import { type Field, matches, parseQuery, pinnedValues, type Query } from "../query";
import { kindOf, type Metrics, type Series } from "./metrics";

/** A duration in JSON, such as `60s`, as seconds. */
export const seconds = z
  .string()
  .regex(/^\d+(\.\d+)?s$/, "must be a duration in seconds, such as 60s")
  .transform(parseFloat);

export const aggregationSchema = z.object({
  alignmentPeriod: seconds.pipe(z.number().min(60).max(90_000)).optional(),
  perSeriesAligner: z.string().default("ALIGN_NONE"),
  crossSeriesReducer: z.string().default("REDUCE_NONE"),
  groupByFields: z.array(z.string()).default([]),
});

type Aggregation = z.infer<typeof aggregationSchema>;
type Fold = (values: number[], periodSeconds: number) => number;

const sum = (values: number[]): number => values.reduce((a, b) => a + b, 0);
const folds: Record<string, Fold> = {
  SUM: sum,
  MAX: (values) => Math.max(...values),
  MIN: (values) => Math.min(...values),
  MEAN: (values) => sum(values) / values.length,
};
const aligners: Record<string, Fold> = {
  ...folds,
  NONE: sum,
  DELTA: sum,
  RATE: (values, periodSeconds) => sum(values) / periodSeconds,
  NEXT_OLDER: ([newest = 0]) => newest,
};

/** Series that an aggregation has reduced to one. */
export interface Group {
  /** The labels that survive, by canonical path. */
  readonly fields: Record<string, string>;
  readonly members: Series[];
}

/** `resource.label.x` and `resource.labels.x` are the same field. */
const canonical = (path: string[]): string =>
  path
    .join(".")
    .replaceAll('"', "")
    .replace(".label.", ".labels.")
    .replace(/^project$/, "resource.labels.project_id");

function fieldsOf({ type, labels, history }: Series): Record<string, string> {
  const fields: Record<string, string> = { "metric.type": type, "resource.type": "pubsub_subscription" };
  for (const [key, value] of Object.entries(labels)) fields[`metric.labels.${key}`] = value;
  for (const [key, value] of Object.entries(history.resourceLabels)) fields[`resource.labels.${key}`] = value;
  return fields;
}

function fieldAt(fields: Record<string, string>, path: string[]): Field {
  const name = canonical(path);
  const text = Object.hasOwn(fields, name) ? fields[name] : undefined;
  return text === undefined ? undefined : { text };
}

/** A filter and an aggregation: what both an alert's condition and `timeSeries.list` read metrics through. */
export class Selection {
  readonly metricType: string;
  /** The alignment period in minutes. */
  readonly period: number;
  private readonly query: Query;
  private readonly align: Fold;
  private readonly reduce?: Fold;

  constructor(
    filter: string,
    private readonly aggregation: Aggregation = aggregationSchema.parse({}),
  ) {
    const { alignmentPeriod, perSeriesAligner: aligner, crossSeriesReducer: reducer } = aggregation;
    this.query = parseQuery(filter);
    const [type, another] = this.pinned("metric.type") ?? [];
    demand(type !== undefined && another === undefined, "The filter must name exactly one metric.type.");
    this.metricType = type;
    const kind = kindOf(this.metricType);
    const isAligned = aligner !== "ALIGN_NONE";
    demand(!isAligned || alignmentPeriod, "An aligner needs an alignment period.");
    demand(isAligned || reducer === "REDUCE_NONE", "A reducer needs an aligner.");
    demand(kind !== "GAUGE" || !/RATE|DELTA/.test(aligner), `${aligner} cannot be applied to a GAUGE metric.`);
    this.period = isAligned && alignmentPeriod ? Math.ceil(alignmentPeriod / 60) : 1;
    const align = aligners[aligner.replace("ALIGN_", "")];
    this.reduce = folds[reducer.replace("REDUCE_", "")];
    const isModelled = align && (this.reduce || reducer === "REDUCE_NONE");
    if (kind && !isModelled) throw unimplemented(`${aligner} with ${reducer}`);
    // A metric that is not modelled has no series, so any aligner will do for it.
    this.align = align ?? sum;
  }

  /** The only values that the filter allows for a field, if it names them. */
  pinned(field: string): string[] | undefined {
    return pinnedValues(this.query, (path) => canonical(path) === field);
  }

  /** The project's matching series in their groups, by a key that is stable over time. */
  groups(metrics: Metrics, project: string): Map<string, Group> {
    const kept = ["metric.type", "resource.type", "resource.labels.project_id"];
    kept.push(...this.aggregation.groupByFields.map((field) => canonical([field])));
    const groups = new Map<string, Group>();
    for (const series of metrics.seriesIn(project, this.pinned("resource.labels.subscription_id"))) {
      if (series.type !== this.metricType) continue;
      const all = fieldsOf(series);
      if (!matches(this.query, (path) => fieldAt(all, path))) continue;
      const fields = this.reduce
        ? Object.fromEntries(Object.entries(all).filter(([name]) => kept.includes(name)))
        : all;
      const key = JSON.stringify(fields);
      const group = groups.get(key) ?? { fields, members: [] };
      groups.set(key, group);
      group.members.push(series);
    }
    return groups;
  }

  /** The group's value for the period that ends at `minute`, if it has any points there. */
  valueAt({ members }: Group, minute: number, now: number): number | undefined {
    const aligned = members.flatMap((series) => {
      const window = Array.from({ length: this.period }, (_, back) => series.valueAt(minute - back, now));
      const points = window.filter((point) => point !== undefined);
      return points.length > 0 ? [this.align(points, this.period * 60)] : [];
    });
    return aligned.length > 0 ? (this.reduce ?? sum)(aligned, 0) : undefined;
  }
}
