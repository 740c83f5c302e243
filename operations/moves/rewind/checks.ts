// How far back a rewind must seek, and whether that is safe. It only reads, and throws where it is not.
import { formerly } from "../../../model/moves";
import { deliveryOf, rewindWindow, type Subscription } from "../../../model/topology";
import { formatDuration, HOUR } from "../../../text/duration";
import { ackedBefore, oldestUnacked, SAMPLING_MARGIN_MS, tolerate, type Connection } from "../../google";
import type { ServiceStore } from "../../store/service-store";
import { survey, type Span, type Survey } from "./places";

export interface Target {
  readonly connection: Connection;
  readonly subscription: Subscription;
  /** The oldest time that is still retained. */
  readonly earliest: Date;
}

export interface Request extends Span {
  /** How far behind the consumer was at `since`. Default: what Monitoring saw. */
  readonly backlogAgeMs?: number;
  /** Refuses where an event would run again after a later one of its key. Default: true. */
  readonly keepOrder?: boolean;
}

/** The gauge can have gaps of minutes. */
const LOOK_BACK_MS = 30 * 60_000;
/** A record's publish time is Google's own, but for its rounding. */
const ROUNDING_MS = 1000;
/** Records must outlast the time that the consumer takes to get through what comes again. */
const CATCHING_UP_MS = HOUR * 1000;
export const GIVE_UP_ORDER = "Leave --until out, so that those run again too, or add --no-keep-order";

export function targetOf(connection: Connection, subscription: Subscription): Target {
  const { name, fields } = subscription;
  if (deliveryOf(subscription) === "push")
    throw new Error(
      `${name} pushes, and each push that fails meanwhile brings a live event closer to the drain. ` +
        "Take `push` out of its row and deploy, wait until the pushes have stopped, and rewind. Then put `push` back",
    );
  const topicRetention = fields.topicMessageRetentionDuration;
  const window = rewindWindow(subscription, typeof topicRetention === "string" ? parseFloat(topicRetention) : 0);
  if (!window)
    throw new Error(
      `${name} retains no acked message, and nothing can bring those back. For next time, give its topic a \`retention\`, or its row \`retainAcked: true\``,
    );
  return { connection, subscription, earliest: new Date(Date.now() - window * 1000) };
}

function requireRetained({ subscription, earliest }: Target, time: number, why: string): void {
  if (time >= +earliest) return;
  const window = formatDuration(Math.round((Date.now() - +earliest) / 60_000) * 60);
  throw new Error(`${subscription.name} can go back ${window}, to ${earliest.toISOString()}${why}`);
}

/** Unless its topic retains messages, a subscription that has taken over lacks those from before it was made. */
async function requireOwnPast({ connection, subscription }: Target, publishedAt: number): Promise<void> {
  if (
    publishedAt === Infinity ||
    formerly(subscription).length === 0 ||
    subscription.fields.topicMessageRetentionDuration
  )
    return;
  const samples = await oldestUnacked(connection, subscription.path, Date.now() - publishedAt + LOOK_BACK_MS);
  if (samples.some(({ at }) => at <= publishedAt)) return;
  throw new Error(
    `an event of that span may be older than ${subscription.name}, and its topic retains none, so it would never come. Use a later --since`,
  );
}

/** What was handled after a sample was either waiting then, or published later. */
export async function seekTimeByMonitoring(target: Target, { since, backlogAgeMs }: Request): Promise<number> {
  const { connection, subscription } = target;
  requireRetained(target, +since, "; nothing retains what is older");
  const samples = await oldestUnacked(connection, subscription.path, Date.now() - +since + LOOK_BACK_MS).catch(
    backlogAgeMs === undefined ? undefined : tolerate(403, 404),
  );
  const before = samples?.filter(({ at }) => at <= +since) ?? [];
  const from = backlogAgeMs === undefined ? ackedBefore(before) : +since - backlogAgeMs;
  if (from === undefined)
    throw new Error(
      `Monitoring has too few samples of ${subscription.name} from before ${since.toISOString()}; say how far behind its consumer was then, with --backlog-age`,
    );
  const behind = `, and at --since its consumer was still at ${new Date(from).toISOString()}`;
  requireRetained(target, from, `${behind}. To get back what is retained, use --backlog-age 0`);
  return Math.min(from, samples?.[0]?.oldest ?? from) - SAMPLING_MARGIN_MS;
}

/** `latestSeek` is how far back the waiting messages reach, once that is known. */
export async function seekTimeByStore(
  target: Target,
  { store, identity }: { readonly store: ServiceStore; readonly identity: string },
  request: Request,
  latestSeek = Infinity,
): Promise<Survey & { seekTo: number }> {
  const found = await survey(store, identity, request);
  if (!found.hasRecords)
    throw new Error(
      `${store.address} has no record of ${identity}; check --store, --store-table and the consumer's identity`,
    );
  if (found.events === 0)
    throw new Error(`${identity} handled no event in that span, so there is nothing to run again`);
  const keepsOrder = target.subscription.ordered && request.keepOrder !== false;
  if (found.overtakenKeys > 0 && keepsOrder) {
    const example = found.overtakenExample === undefined ? "" : `, such as ${JSON.stringify(found.overtakenExample)}`;
    throw new Error(
      `${found.overtakenKeys} key(s) have had later events handled since --until${example}. ${GIVE_UP_ORDER}`,
    );
  }
  if (found.withoutKey > 0 && found.withoutKey < found.events && keepsOrder)
    throw new Error(
      "that span has records from before 0.3.0, which name no key, and newer ones, whose events would go ahead of those. " +
        "Use a --since after the upgrade, or add --no-keep-order",
    );
  if (found.withoutKey > 0 && (await store.client.blockedKeys(identity)).length > 0)
    throw new Error(
      `${found.withoutKey} record(s) of that span are from before 0.3.0 and name no key, so their events cannot go ahead ` +
        "of those that wait in the store. Release the blocked keys first; `dlq status` counts them",
    );
  const oldest = new Date(Math.min(found.oldestPublished, Date.now())).toISOString();
  requireRetained(
    target,
    found.oldestPublished,
    `, and an event of that span was published at ${oldest}. Use a later --since`,
  );

  await requireOwnPast(target, found.oldestPublished);

  const byMonitoring = found.withoutKey > 0 ? await seekTimeByMonitoring(target, request) : Infinity;
  const seekTo = Math.min(found.oldestPublished - ROUNDING_MS, byMonitoring, latestSeek);
  if (seekTo + found.retentionMs < Date.now() + CATCHING_UP_MS)
    throw new Error(
      `the seek must go back to ${new Date(seekTo).toISOString()}, and records last only ${formatDuration(Math.round(found.retentionMs / 1000))}, ` +
        "so events that were handled well would run twice. Use a later --since",
    );
  return { ...found, seekTo };
}
