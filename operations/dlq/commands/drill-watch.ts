// What Monitoring says while a drill runs.
import { thresholdsOn } from "../../../model/alerts/watchers";
import { projectOf } from "../../../model/paths";
import { readBacklog, readMetric, type Connection } from "../../google";
import type { Queue } from "../queue";

const MINUTE_MS = 60_000;

/** An alert condition on a drain's depth. */
export interface DepthAlert {
  readonly policy: string;
  readonly above: number;
  readonly forSeconds: number;
  /** Why it reaches nobody. */
  readonly silence?: string;
}

/** The easiest threshold to meet on the drain's depth. An alert that reaches someone comes before one that does not. */
export async function findDepthAlert({ live, drain }: Queue): Promise<DepthAlert | undefined> {
  const projects = new Set([projectOf(drain.path), live.project]);
  const indexes = await Promise.all([...projects].map((project) => live.alerts(project)));
  const watchers = thresholdsOn(drain, "depth", ...indexes);
  const watcher = watchers.find(({ silence }) => !silence) ?? watchers[0];
  if (!watcher) return undefined;
  const { policy, above, silence } = watcher;
  return { policy: policy.displayName ?? "", above, forSeconds: watcher.for, ...(silence && { silence }) };
}

/** Whether the depth has been over the threshold for the alert's duration, and a minute for Monitoring to judge it. */
export async function hasShown(connection: Connection, drain: string, alert: DepthAlert): Promise<boolean> {
  const neededMs = alert.forSeconds * 1000 + MINUTE_MS;
  const samples = await readMetric(connection, "depth", drain, neededMs + 15 * MINUTE_MS);
  const end = samples.findIndex(({ value }) => value <= alert.above);
  const over = end < 0 ? samples : samples.slice(0, end);
  const times = over.map(({ time }) => time.getTime());
  return Math.max(...times) - Math.min(...times) >= neededMs;
}

/** Why a message has not reached the drain. */
export type Absence = "accepted" | "notRunning" | "retrying" | "unknown";

/** Judges from the source's metrics, for a message that was published `ageMs` ago. */
export async function explainAbsence(connection: Connection, source: string, ageMs: number): Promise<Absence> {
  const sentAt = Date.now() - ageMs;
  const backlog = await readBacklog(connection, source);
  const ageThen = (backlog?.sampledAt.getTime() ?? 0) - sentAt;
  if (!backlog || ageThen <= 0) return "unknown";
  if (backlog.depth === 0) return "accepted";
  if (backlog.oldestAgeSeconds === undefined) return "unknown";
  // A point can stand for a sample up to a minute before it.
  if (backlog.oldestAgeSeconds * 1000 < ageThen - MINUTE_MS) return "accepted";
  const deliveries = await readMetric(connection, "deliveries", source, ageMs + MINUTE_MS);
  return deliveries.some(({ time, value }) => value > 0 && time.getTime() > sentAt) ? "retrying" : "notRunning";
}
