import { METRICS, query, type Metric, type Query } from "../../model/alerts/signals";
import { encodeName, type Connection } from "./connection";

/** What Monitoring last saw of a subscription. */
export interface Backlog {
  /** Unacknowledged messages. */
  readonly depth: number;
  /** The age of the oldest of them when it was sampled. It is a metric of its own, and can be missing alone. */
  readonly oldestAgeSeconds?: number;
  readonly sampledAt: Date;
}

export interface Sample {
  readonly time: Date;
  readonly value: number;
}

interface TimeSeries {
  readonly resource: { labels: { subscription_id: string } };
  readonly metric: { labels?: Record<string, string> };
  readonly points?: { interval: { endTime: string }; value: { int64Value?: string } }[];
}

const READINGS = {
  depth: METRICS.depth,
  age: METRICS.age,
  deliveries: { type: "sent_message_count", counter: true, reducer: "REDUCE_SUM" },
} satisfies Record<string, Metric>;

// Points come two minutes late, and can have gaps of several more.
const WINDOW_MS = 15 * 60_000;

/** The series of the last `windowMs`. `what` names them, for an error. */
export function readSeries(
  connection: Connection,
  what: string,
  { filter, aggregation }: Query,
  windowMs: number,
): Promise<TimeSeries[]> {
  const { project } = connection;
  const now = Date.now();
  return connection.list(
    {
      api: "monitoring",
      path: `v3/projects/${encodeName(project)}/timeSeries`,
      query: {
        filter,
        "interval.startTime": new Date(now - windowMs).toISOString(),
        "interval.endTime": new Date(now).toISOString(),
        ...Object.fromEntries(Object.entries(aggregation).map(([key, value]) => [`aggregation.${key}`, value])),
      },
      action: `read the ${what} of ${project}`,
      role: "roles/monitoring.viewer",
    },
    "timeSeries",
  );
}

/** A metric's recent points, one a minute and the newest first, by short subscription name. */
export async function readMetric(
  connection: Connection,
  metric: keyof typeof READINGS,
  subscription?: string,
  windowMs = WINDOW_MS,
): Promise<Map<string, Sample[]>> {
  const asked = query(READINGS[metric], connection.project, subscription && JSON.stringify(subscription));
  const series = await readSeries(connection, "metrics", asked, windowMs);
  const samples = new Map<string, Sample[]>();
  // A page can end in the middle of a series.
  for (const { resource, points = [] } of series) {
    const name = resource.labels.subscription_id;
    const more = points.map(({ interval, value }) => ({
      time: new Date(interval.endTime),
      value: Number(value.int64Value ?? 0),
    }));
    samples.set(name, [...(samples.get(name) ?? []), ...more]);
  }
  return samples;
}

/** The backlog of one subscription or of all, by short name. One with no recent point is left out: it is not empty. */
export async function readBacklogs(connection: Connection, subscription?: string): Promise<Map<string, Backlog>> {
  const [depths, ages] = await Promise.all([
    readMetric(connection, "depth", subscription),
    readMetric(connection, "age", subscription),
  ]);
  const backlogs = new Map<string, Backlog>();
  for (const [name, [depth]] of depths) {
    const oldestAgeSeconds = ages.get(name)?.[0]?.value;
    if (depth) backlogs.set(name, { depth: depth.value, oldestAgeSeconds, sampledAt: depth.time });
  }
  return backlogs;
}
