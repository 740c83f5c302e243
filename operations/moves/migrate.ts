// Says which step of a move a row is at. It only reads, so it can be stopped and run again by anyone.
import { setTimeout as sleep } from "node:timers/promises";
import { DAY } from "../../text/duration";
import { formerly, successorAmong } from "../../model/moves";
import { subscriptionPath } from "../../model/paths";
import { splitFilter } from "../../model/replay-filter";
import { deliveryOf, type Subscription } from "../../model/topology";
import { leftBehind } from "../../model/matching-attributes";
import { findSubscription } from "../dlq/queue";
import { ackedBefore, oldestUnacked, POINTS, readMetric, SAMPLING_MARGIN_MS, type Connection } from "../google";
import { LiveProject } from "../project";

export interface Migration {
  readonly step: "add-row" | "catching-up" | "move-consumer" | "stop-old" | "remove-old" | "done";
  /** Full names. */
  readonly from?: string;
  readonly to?: string;
  readonly state: string;
  readonly next: string;
  readonly warnings: readonly string[];
}

export interface MigrateOptions {
  readonly name: string;
  readonly waitMs: number;
  /** Called before each wait. */
  readonly onWait?: (migration: Migration) => void;
}

export const isWaiting = ({ step }: Migration): boolean => step === "catching-up" || step === "stop-old";

/** Monitoring counts a delivery up to four minutes late. */
const QUIET_MS = 10 * 60_000;
const LONGEST_PAUSE_MS = 30_000;

export async function migrate(connection: Connection, { name, waitMs, onWait }: MigrateOptions): Promise<Migration> {
  const deadline = Date.now() + waitMs;
  for (let pause = 500; ; pause = Math.min(pause * 1.3, LONGEST_PAUSE_MS)) {
    const migration = await currentStep(new LiveProject(connection), name);
    if (!isWaiting(migration) || Date.now() + pause > deadline) return migration;
    onWait?.(migration);
    await sleep(pause);
  }
}

async function currentStep(live: LiveProject, name: string): Promise<Migration> {
  const all = await live.subscriptions();
  const successorOf = successorAmong(all);
  const heir =
    successorOf(name.includes("/") ? name : subscriptionPath(live.project, name)) ??
    (await findSubscription(live, name));
  const old = all.find((each) => successorOf(each.path) === heir);
  if (old)
    return {
      ...(await stepBetween(live.connection, old, heir)),
      from: old.path,
      to: heir.path,
      warnings: warningsOf(old, heir),
    };
  if (formerly(heir).length > 0) {
    const state = `${heir.name} has taken over, and its former subscriptions are gone.`;
    return { step: "done", to: heir.path, state, next: "Nothing. Keep `formerly` in its row.", warnings: [] };
  }
  const next = `Add a row with a new name and \`formerly: [ROW]\`, where ROW is that of ${heir.name}, and deploy it.`;
  return { step: "add-row", from: heir.path, state: `Nothing takes over from ${heir.name} yet.`, next, warnings: [] };
}

async function stepBetween(
  connection: Connection,
  old: Subscription,
  heir: Subscription,
): Promise<Pick<Migration, "step" | "state" | "next">> {
  if (old.topic !== heir.topic || heir.detached)
    throw new Error(`${heir.name} does not read the topic of ${old.name}, so it cannot take over`);
  const isRead = async (each: Subscription, windowMs = QUIET_MS): Promise<boolean> => {
    const deliveries = await readMetric(connection, "deliveries", each.path, windowMs);
    return deliveries.some(({ value }) => value > 0);
  };
  const oldReachesTo = ackedBefore(await oldestUnacked(connection, old.path));
  // The window reaches well past the old subscription's oldest message, however long ago its consumer left.
  const windowMs = Date.now() - (oldReachesTo ?? Date.now()) + DAY * 1000;
  const samples = await oldestUnacked(connection, heir.path, windowMs);
  // The heir's first samples show that it existed by then, also if it has never held a message.
  const holdsFrom = samples.map(({ oldest }) => oldest).toSorted((a, b) => a - b)[POINTS - 1];
  const heirReachesTo = Math.max(...samples.slice(0, POINTS).map(({ oldest }) => oldest));
  const isBehind =
    oldReachesTo === undefined ||
    holdsFrom === undefined ||
    oldReachesTo < holdsFrom + SAMPLING_MARGIN_MS ||
    // Samples outlive a subscription that is deleted and made again. An heir that nobody has read still holds all that
    // it ever got, so its newest samples tell how far back it reaches.
    (oldReachesTo < heirReachesTo - SAMPLING_MARGIN_MS && !(await isRead(heir, windowMs)));
  if (isBehind) {
    const state =
      oldReachesTo && holdsFrom
        ? `${old.name} may still hold messages from ${new Date(oldReachesTo).toISOString()} that ${heir.name} lacks.`
        : `Monitoring has too few recent samples of ${(oldReachesTo ? heir : old).name} yet.`;
    const next = `Keep the consumer of ${old.name} running, and run this again. Nothing may read ${heir.name} yet, or a key's later events overtake.`;
    return { step: "catching-up", state, next };
  }

  const holdsAll = `${heir.name} holds everything that ${old.name} has not handled.`;
  const remove = `remove the row of ${old.name} and deploy; if it is protected, first deploy \`protect: false\` on it`;
  if (deliveryOf(heir) === "pull" && !(await isRead(heir))) {
    const how =
      deliveryOf(old) === "pull"
        ? `Deploy the consumer with the stack's output for ${heir.name}, whose \`identity\` makes it skip what was handled. A consumer without our durable store gets again all that came since the move began, and must deduplicate on eventId.`
        : `Move the delivery key from the row of ${old.name} to that of ${heir.name}, and deploy. Its target gets again all that came since the move began, and must deduplicate on eventId, as pushHandler does.`;
    return {
      step: "move-consumer",
      state: holdsAll,
      next: `${how} Then run this again. On an idle topic it cannot see the consumer; once that has moved, ${remove}.`,
    };
  }
  if (deliveryOf(old) !== "pull" || (await isRead(old))) {
    const state = `${heir.name} is being read, and so was ${old.name} within the last ${QUIET_MS / 60_000} minutes.`;
    return { step: "stop-old", state, next: `Stop whatever still reads ${old.name}, and run this again.` };
  }
  return {
    step: "remove-old",
    state: `${holdsAll} Nobody reads ${old.name}, so it can go.`,
    next: `To finish, ${remove}. Keep \`formerly\`.`,
  };
}

function warningsOf(old: Subscription, heir: Subscription): string[] {
  const left = leftBehind(splitFilter(old).filter, splitFilter(heir).filter);
  return [
    left &&
      `The filter of ${heir.name} is narrower, and leaves behind ${left}. Once the consumer has moved, nothing handles those.`,
    heir.ordered &&
      !old.ordered &&
      `Order starts only with ${heir.name}. Stop the consumer of ${old.name} before you start the new one.`,
    old.ordered && !heir.ordered && `Order ends with ${old.name}.`,
  ].filter((warning) => typeof warning === "string");
}
