import { query, type Metric, type Query } from "../../model/alerts/signals";
import { projectOf, shortName } from "../../model/paths";
import { encodeName, type Connection } from "./connection";

/** What Monitoring last saw of a subscription. */
export interface Backlog {
  /** Unacknowledged messages. */
  readonly depth: number;
  /** The age of the oldest message when it was sampled. This is a metric of its own, and can be missing alone. */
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

/** The alerts read the gauges by region. Those leave out a region that is down, so they cannot show that nothing is left. */
const READINGS = {
  depth: { type: "num_undelivered_messages", reducer: "REDUCE_SUM" },
  age: { type: "oldest_unacked_message_age", reducer: "REDUCE_MAX" },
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
  project = connection.project,
): Promise<TimeSeries[]> {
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

/** A subscription's recent points, one a minute and the newest first. They are read from the subscription's own project. */
export async function readMetric(
  connection: Connection,
  metric: keyof typeof READINGS,
  path: string,
  windowMs = WINDOW_MS,
): Promise<Sample[]> {
  const project = projectOf(path);
  const name = shortName(path);
  const asked = query(READINGS[metric], project, JSON.stringify(name));
  return bySubscription(await readSeries(connection, "metrics", asked, windowMs, project)).get(name) ?? [];
}

/** A point stands for a whole minute, and Monitoring's clock is not Pub/Sub's. */
export const SAMPLING_MARGIN_MS = 2 * 60_000;

/** For each sample, the newest first: when it was taken, and a time before which everything was acked by then. */
export async function oldestUnacked(
  connection: Connection,
  path: string,
  windowMs?: number,
): Promise<{ at: number; oldest: number }[]> {
  const ages = await readMetric(connection, "age", path, windowMs);
  return ages.map(({ time, value }) => ({ at: time.getTime(), oldest: time.getTime() - value * 1000 }));
}

/** No decision rests on fewer points of a metric than this. */
export const POINTS = 3;

/** A time before which everything was acked, by each of the first few samples. Undefined if there are too few. */
export function ackedBefore(samples: readonly { oldest: number }[]): number | undefined {
  return samples.length < POINTS ? undefined : Math.min(...samples.slice(0, POINTS).map(({ oldest }) => oldest));
}

/** Undefined if the subscription has no recent point, which does not mean that it is empty. */
export async function readBacklog(connection: Connection, path: string): Promise<Backlog | undefined> {
  const [[depth], ages] = await Promise.all([
    readMetric(connection, "depth", path),
    readMetric(connection, "age", path),
  ]);
  return depth && backlogOf(depth, ages);
}

/** The points of the whole project, by short name and the newest first. */
export async function readHistories(
  connection: Connection,
  metric: "depth" | "age",
  windowMs = WINDOW_MS,
): Promise<Map<string, Sample[]>> {
  return bySubscription(await readSeries(connection, "metrics", query(READINGS[metric], connection.project), windowMs));
}

/** The backlogs of the whole project that have a recent point, by short name. */
export async function readBacklogs(connection: Connection): Promise<Map<string, Backlog>> {
  const [depths, ages] = await Promise.all([readHistories(connection, "depth"), readHistories(connection, "age")]);
  return new Map([...depths].flatMap(([name, [depth]]) => (depth ? [[name, backlogOf(depth, ages.get(name))]] : [])));
}

/** The short names of the project's subscriptions that were empty at each of their newest points. */
export async function readIdle(connection: Connection): Promise<Set<string>> {
  const depths = await readHistories(connection, "depth");
  const isIdle = (samples: Sample[]): boolean =>
    samples.length >= POINTS && samples.slice(0, POINTS).every(({ value }) => value === 0);
  return new Set([...depths].flatMap(([name, samples]) => (isIdle(samples) ? [name] : [])));
}

function backlogOf({ value, time }: Sample, ages: readonly Sample[] = []): Backlog {
  return { depth: value, oldestAgeSeconds: ages[0]?.value, sampledAt: time };
}

function bySubscription(series: readonly TimeSeries[]): Map<string, Sample[]> {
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
