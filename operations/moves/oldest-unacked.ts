import { readMetric, type Connection } from "../google";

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
