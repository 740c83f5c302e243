import assert from "node:assert";
import { randomUUID } from "node:crypto";
import { DEAD_LETTER, EVENT_ID, type Attributes } from "../../../client/attributes";
import { pause } from "../../../client/pause";
import { shortName } from "../../../model/paths";
import { deliveryOf, timeToDeadLetter, type Subscription } from "../../../model/topology";
import { messageOf, UsageError } from "../../../text/errors";
import type { Connection } from "../../google";
import { DRILL_ATTRIBUTE, DRILL_BODY, isDrill, type Letter } from "../letter";
import type { Pass } from "../ordering/pass";
import type { Outcome } from "../run/outcome";
import { FanoutError, Notes, Obstacle } from "../problems";
import { findQueue, type Queue } from "../queue";
import { scan, type Scan } from "../reading/scan";
import { Run, type RunOptions, type PreparedPass } from "../run/run";
import { Route, type Addressed } from "../sending/routes";
import { Archive } from "../storage/archive";
import { DrainLease } from "../storage/lease";
import { explainAbsence, findDepthAlert, hasShown, type Absence, type DepthAlert } from "./drill-watch";
import { Quarantine } from "./quarantine";

/** The drill's own time, which a test can speed up. */
export interface Clock {
  now(): number;
  sleep(ms: number, signal: AbortSignal): Promise<void>;
}

export interface DrillOptions extends Omit<RunOptions, "select"> {
  readonly allowPush?: boolean;
  /** For a subscription whose filter has no replay clause, and would drop the message without them. */
  readonly attributes?: Attributes;
  /** How long to wait for the drain, and then for Monitoring. Default: what each should take, and 10 minutes. */
  readonly timeoutMs?: number;
  readonly clock?: Clock;
}

export interface DrillResult {
  readonly id: string;
  readonly subscription: string;
  readonly drain: string;
  /** In seconds, from the subscription's policies. */
  readonly expected: { readonly least: number; readonly most: number };
  /** The alert on the drain's depth, if there is one. */
  readonly alert?: DepthAlert;
  /** It arrived in time, an alert that reaches someone watches the drain, and the message has been removed. */
  passed: boolean;
  message: "notSent" | "arrived" | Absence;
  /** The timeout came before Monitoring could be sure why the message had not arrived. */
  isGuess?: boolean;
  /** From publish to dead letter, by Google's clock. */
  seconds?: number;
  /** Whether the consumer dead-lettered it itself, which it may do sooner than the policy would. */
  byConsumer?: boolean;
  monitoring?: "shown" | "notShown" | "underThreshold" | "noAlert";
  /** Why it ended early. */
  stopped?: string;
  /** The outcome of taking the message off the drain. */
  removal?: Outcome;
  /** Whether its own message is known to be off the drain. */
  removed?: boolean;
}

const POLL_MS = 5000;
/** Monitoring's counters are up to four minutes late, so an earlier verdict could be wrong. */
const SETTLE_MS = 6 * 60_000;
const GRACE_MS = 10 * 60_000;

/** Sends one malformed message to one subscription, follows it to the drain and the alert, and removes it. */
export async function drill(connection: Connection, options: DrillOptions): Promise<DrillResult> {
  const queue = await findQueue(connection, options);
  const archive = await Archive.open(queue, options);
  const id = randomUUID();
  const source = chooseSource(queue, options);
  const addressed = await address(queue, source, {
    ...options.attributes,
    [DRILL_ATTRIBUTE]: id,
    [EVENT_ID]: `drill-${id}`,
  });
  // A consumer can dead-letter by itself from a subscription with no policy, as ours does after five attempts.
  const expected = timeToDeadLetter({ ...source, deadLetter: source.deadLetter ?? { topic: "", maxAttempts: 5 } });
  assert(expected);
  const result: DrillResult = {
    id,
    subscription: source.name,
    drain: queue.drain.name,
    expected,
    alert: await findDepthAlert(queue),
    passed: false,
    message: "notSent",
  };
  await sendUnderLease(queue, addressed, result, options);
  if (result.message === "notSent") return result;

  try {
    await follow(queue, source, result, options);
  } catch (error) {
    result.stopped = options.signal?.aborted ? "It was interrupted." : messageOf(error);
  }
  if (result.seconds === undefined) return result;

  await remove(queue, archive, source, result, options).catch((error: unknown) => (result.stopped = messageOf(error)));
  const { monitoring, alert, seconds, removed = false } = result;
  const isWatched = (monitoring === "shown" || monitoring === "underThreshold") && !alert?.silence;
  return { ...result, removed, passed: seconds <= expected.most && isWatched && removed };
}

async function sendUnderLease(
  queue: Queue,
  { route, message }: Addressed,
  result: DrillResult,
  options: DrillOptions,
): Promise<void> {
  const notes = new Notes(options.onWarning);
  const lease = await DrainLease.take(queue, { ...options, command: "drill", notes, onLost: (why) => notes.warn(why) });
  try {
    // A drain that cannot be read must show before anything is sent.
    await look(queue, { ...options, waitMs: 0, lease }, () => false);
    if (options.dryRun) return;
    if (options.confirm && !(await options.confirm({ messages: 1, overtaking: 0, targets: [result.subscription] }))) {
      result.stopped = "It was not confirmed.";
      return;
    }
    await route.publish([message], { lease });
    result.message = "unknown";
  } finally {
    await lease.release();
  }
}

/** Quarantines the message, and any that an interrupted drill of the subscription left. An interrupt does not stop it. */
async function remove(
  queue: Queue,
  archive: Archive,
  source: Subscription,
  result: DrillResult,
  options: DrillOptions,
): Promise<void> {
  const { name, waitMs, by, bucket, withoutLease } = options;
  const run = await Run.begin(queue, { name, waitMs, by, bucket, withoutLease }, { name: "drill" });
  const quarantine = new Quarantine(run, archive, { reason: `drill ${result.id}` });
  let isFound = false;
  const prepare = async (pass: Pass): Promise<PreparedPass> => {
    await pass.visit(({ attributes }) => {
      if (attributes[DRILL_ATTRIBUTE] === result.id) isFound = true;
    });
    return quarantine.prepare(pass);
  };
  const removal = await run.work({ admits: (letter) => isDrill(letter) && letter.source === source.path, prepare });
  result.removal = removal;
  result.removed = isFound && removal.problems.length === 0 && !removal.stopped;
}

function chooseSource({ named, sources, drain }: Queue, { allowPush }: DrillOptions): Subscription {
  const source = named ?? (sources.length === 1 ? sources[0] : undefined);
  if (!source) {
    const names = sources.map(({ name }) => name).join(", ") || "none that it can see";
    throw new UsageError(`name the subscription to drill; the sources of ${drain.name} are ${names}`);
  }
  const name = source.name;
  if (deliveryOf(source) === "export") throw new Error(`${name} is an export, which could store the message for good`);
  if (deliveryOf(source) === "push" && !allowPush)
    throw new Error(`${name} pushes, and failures slow all of its deliveries; add --allow-push to go ahead`);
  return source;
}

async function address({ live }: Queue, source: Subscription, attributes: Attributes): Promise<Addressed> {
  const route = await Route.to(source, live);
  if (route instanceof Obstacle) throw new Error(route.reason);
  if ((await live.topic(source.topic)).schema)
    throw new Error(`${shortName(source.topic)} has a schema, so Google would refuse a malformed message`);
  const addressed = route.address({ data: DRILL_BODY, attributes });
  if (addressed instanceof Obstacle)
    throw new Error(`no drill message can be sent: ${addressed.reason}; see --attribute`);
  if (addressed.siblings.length > 0)
    throw new FanoutError(addressed.siblings, "A drill goes to one subscription only.");
  return addressed;
}

function look(
  queue: Queue,
  options: DrillOptions & { readonly lease?: DrainLease },
  visit: (letter: Letter) => boolean,
): Promise<Scan> {
  return scan(queue, { ...options, command: "drill", onProgress: undefined }, visit);
}

/** Fills in `result` as it learns, so that a failure keeps what is known. */
async function follow(queue: Queue, source: Subscription, result: DrillResult, options: DrillOptions): Promise<void> {
  const { connection } = queue.live;
  const { clock = { now: Date.now, sleep: pause }, signal = new AbortController().signal } = options;
  /** Asks `isOver` until it says yes, which it returns, or the time is up. */
  const poll = async (
    activity: string,
    expectedMs: number,
    isOver: (ms: number, isLast: boolean) => Promise<boolean>,
  ) => {
    const start = clock.now();
    const timeoutMs = options.timeoutMs ?? expectedMs + GRACE_MS;
    for (let ms = 0; ; ms = clock.now() - start) {
      options.onProgress?.(Math.round(ms / 1000), Math.round(timeoutMs / 1000), `seconds, ${activity}`);
      if (await isOver(ms, ms >= timeoutMs)) return true;
      if (ms >= timeoutMs) return false;
      await clock.sleep(Math.min(POLL_MS, timeoutMs - ms), signal);
      signal.throwIfAborted();
    }
  };

  let letter: Letter | undefined;
  let depth = 0;
  // Each look hands back what it holds, so that the drain's other readers are not kept waiting.
  await poll("waiting for the drain", result.expected.most * 1000, async (ms, isLast) => {
    // Monitoring is asked first: a message that left the source before the look is then on the drain, or accepted.
    const absence = ms >= SETTLE_MS || isLast ? await explainAbsence(connection, source.path, ms) : "unknown";
    const { seen, reading } = await look(queue, options, (each) => {
      if (each.attributes[DRILL_ATTRIBUTE] === result.id && isDrill(each)) letter = each;
      return true;
    });
    depth = seen;
    const mayBeHidden = absence === "accepted" && reading.doubt;
    if (letter) result.message = "arrived";
    else result.message = mayBeHidden ? "unknown" : absence;
    if (!letter && result.message !== "unknown" && ms < SETTLE_MS) result.isGuess = true;
    return result.message !== "unknown" && result.message !== "retrying";
  });
  if (!letter) return;
  result.seconds = (letter.publishTime.getTime() - letter.originalTime) / 1000;
  result.byConsumer = DEAD_LETTER.reason in letter.attributes;

  const { alert } = result;
  if (!alert || depth <= alert.above) {
    result.monitoring = alert ? "underThreshold" : "noAlert";
    return;
  }
  const isShown = await poll("waiting for Monitoring", alert.forSeconds * 1000, () =>
    hasShown(connection, queue.drain.path, alert),
  );
  result.monitoring = isShown ? "shown" : "notShown";
}
