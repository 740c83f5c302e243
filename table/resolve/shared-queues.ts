import { isDeepStrictEqual } from "node:util";
import { groupBy } from "../../model/group-by";
import type { MemberValues, ResolvedQueue } from "../../model/resolved";
import type { SubscriptionRow } from "../schema/subscription";
import { DRAIN_ALERTS } from "./alerts";
import { labelsOf, type Scope } from "./scope";

/** One row's view of a queue. */
export interface Claim {
  readonly row: string;
  readonly keys: SubscriptionRow;
  readonly queue: ResolvedQueue;
}

/** What rows on one queue must agree on, by the key that sets it. */
const AGREED: Record<string, (queue: ResolvedQueue) => unknown> = {
  "deadLetter.drain": ({ drain }) => drain,
  "deadLetter.retention": ({ retention }) => retention,
  topic: ({ kmsKey, regions, enforceInTransit }) => [kmsKey, regions, enforceInTransit],
  ...Object.fromEntries(
    DRAIN_ALERTS.map((key) => [
      `alerts.${key}`,
      ({ alerts }: ResolvedQueue) => alerts.find((alert) => alert.key === key),
    ]),
  ),
};

/** One queue for each dead-letter topic, however many rows name it. */
export function shareQueues(claims: readonly Claim[], scope: Scope): ResolvedQueue[] {
  return [...groupBy(claims, ({ queue }) => queue.name).values()].map(([first, ...others]) => {
    if (others.length === 0) return first!.queue;
    for (const other of others) checkAgreement(first!, other, scope);
    const queues = [first!, ...others].map(({ queue }) => queue);
    return {
      ...first!.queue,
      sources: queues.flatMap(({ sources }) => sources),
      publishers: [...new Set(queues.flatMap(({ publishers }) => publishers))].sort(),
      subscribers: [...new Set(queues.flatMap(({ subscribers }) => subscribers))].sort(),
      publisherValues: merged(queues.map(({ publisherValues }) => publisherValues)),
      subscriberValues: merged(queues.map(({ subscriberValues }) => subscriberValues)),
      protect: queues.some(({ protect }) => protect),
      labels: labelsOf(undefined, [], scope),
    };
  });
}

function merged(values: readonly (MemberValues | undefined)[]): MemberValues | undefined {
  return values.some(Boolean) ? (Object.assign({}, ...values) as MemberValues) : undefined;
}

function checkAgreement(first: Claim, other: Claim, { report }: Scope): void {
  const at = ["subscriptions", other.row];
  const [one, another] = [first, other].map(({ row, keys }) => keys.formerly?.[0] ?? row);
  if (one !== another && (!first.keys.deadLetter?.topic || !other.keys.deadLetter?.topic)) {
    const fix = "rename one, or write that deadLetter.topic in both rows to share it";
    return report.error(
      [...at, "deadLetter", "topic"],
      `${first.row} also gets the dead-letter topic ${other.queue.name}; ${fix}`,
    );
  }
  const [key] =
    Object.entries(AGREED).find(([, read]) => !isDeepStrictEqual(read(first.queue), read(other.queue))) ?? [];
  if (!key || report.refuses(["subscriptions", first.row, ...key.split(".")])) return;
  const what = key === "topic" ? "its kmsKey or regions differ from those of the topic of" : "differs from that of";
  const fix = "make them the same (defaults is a good place), or give each row its own deadLetter.topic";
  report.error([...at, ...key.split(".")], `${what} ${first.row}, which shares the queue ${other.queue.name}; ${fix}`);
}
