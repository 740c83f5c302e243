import { deliveryOf, type Subscription } from "../../../model/topology";
import { messageOf } from "../../../text/errors";
import { readBacklog, tolerate, type Connection } from "../../google";
import { causeOfError, firstLine, type Cause } from "../content/causes";
import { Groups, type Group } from "../content/groups";
import { Twins } from "../ordering/twins";
import { Previewer } from "../content/preview";
import { selector } from "../content/selection";
import { isDrill } from "../letter";
import { DEFAULT_LOG_LIMIT, DEFAULT_PEEK_LIMIT, type ReadOptions } from "../options";
import { lookUp, type Lookup, type QueueOptions } from "../queue";
import { scan } from "../reading/scan";
import { consoleUrlOf, filterFor, textOf, type LogEntry } from "./log-entries";

export interface LogsOptions extends QueueOptions, ReadOptions {
  /** The consumer's name in the logs. Default: each source's `consumer` label. */
  readonly service?: string;
  /** Default: a minute before the oldest message was first published. */
  readonly since?: Date;
  readonly until?: Date;
  /** The most entries to read. Default: 1,000. */
  readonly limit?: number;
}

/** Log entries that differ only in IDs, numbers and quoted values. */
export interface LoggedCause extends Cause {
  entries: number;
  readonly example: { readonly time: Date; readonly text: string };
}

export interface Logs {
  /** False if Logging failed, or the drain may hold more. What was read is still there. */
  readonly ok: boolean;
  readonly services: readonly string[];
  readonly since: Date;
  /** What `since` was taken from. */
  readonly basis: "given" | "oldest dead letter" | "oldest unacked message" | "last hour";
  /** How many of its dead letters were read. */
  readonly deadLetters: number;
  readonly entries: number;
  readonly filter: string;
  readonly consoleUrl: string;
  /** The dead letters by cause, and the log entries by cause. The largest first. */
  readonly groups: readonly Group[];
  readonly logged: readonly LoggedCause[];
  readonly notes: readonly string[];
}

/** Logging answers 60 requests a minute for a whole project. */
const PAGE_PAUSE_MS = 1500;
const MINUTE_MS = 60_000;

/** Reads the consumer's warnings and errors, and the dead letters' own reasons, and sorts both into causes. */
export async function logs(connection: Connection, options: LogsOptions): Promise<Logs> {
  const lookup = await lookUp(connection, options);
  const drain = await readDrain(lookup, options);
  const { since, basis }: Pick<Logs, "since" | "basis"> = options.since
    ? { since: options.since, basis: "given" }
    : await startOf(lookup, drain);

  const { services, unlabelled } = options.service
    ? { services: [options.service], unlabelled: [] }
    : await consumersOf(lookup, drain);
  const notes = [...drain.notes];
  if (unlabelled.length > 0)
    notes.push(
      `No consumer label on ${unlabelled.join(", ")}, so it looked for that name in all logs; --service names the consumer.`,
    );

  const filter = filterFor(services, unlabelled, since, options.until);
  const { logged, entries, isRead } = await readEntries(connection, filter, options, notes);
  return {
    ok: isRead && !drain.doubt,
    services,
    since,
    basis,
    deadLetters: drain.count,
    entries,
    filter,
    consoleUrl: consoleUrlOf(filter, connection.project),
    groups: drain.groups.sorted(),
    logged: [...logged.values()].sort((a, b) => b.entries - a.entries),
    notes,
  };
}

/** The consumers of the subscriptions that failed, by their labels, and the names of those that have no label. */
async function consumersOf(
  { live, named, drain, sources }: Lookup,
  summary: DrainSummary,
): Promise<{ services: string[]; unlabelled: string[] }> {
  const claimed = await Promise.all(
    [...summary.sources].map((path) => live.subscription(path).catch(tolerate(400, 403))),
  );
  const failing = claimed
    .filter((each) => each !== undefined)
    .filter((each) => each.deadLetter?.topic === drain?.topic);
  // The first of these that is known says most about where the errors are.
  const candidates = [named ? [named] : [], failing, sources];
  const meant = candidates.find(({ length }) => length > 0) ?? [];
  const searched = meant.length === 0 && drain ? [drain] : meant;
  return {
    services: [...new Set(meant.flatMap(({ labels }) => labels.consumer ?? []))],
    unlabelled: searched.filter(({ labels }) => !labels.consumer).map(({ name }) => name),
  };
}

/** A failure of Logging keeps what was read before it, and goes into `notes`. */
async function readEntries(
  connection: Connection,
  filter: string,
  { limit = DEFAULT_LOG_LIMIT, onProgress, signal }: LogsOptions,
  notes: string[],
): Promise<{ logged: Map<string, LoggedCause>; entries: number; isRead: boolean }> {
  const { project } = connection;
  const body = {
    resourceNames: [`projects/${project}`],
    filter,
    orderBy: "timestamp asc",
    pageSize: Math.min(limit, 1000),
  };
  const call = { path: "v2/entries:list", body, action: `read the logs of ${project}`, role: "roles/logging.viewer" };
  const logged = new Map<string, LoggedCause>();
  let entries = 0;
  try {
    for await (const entry of connection.items<LogEntry>({ ...call, api: "logging" }, "entries", PAGE_PAUSE_MS)) {
      const text = textOf(entry);
      const cause = causeOfError(text);
      const example = { time: new Date(entry.timestamp), text: firstLine(text, 300) };
      const group = logged.get(cause.name) ?? { ...cause, entries: 0, example };
      logged.set(cause.name, group);
      group.entries++;
      entries++;
      onProgress?.(entries, limit, "log entries");
      signal?.throwIfAborted();
      if (entries < limit) continue;
      notes.push(`It read the first ${limit} entries, up to ${entry.timestamp}; --since or --limit shows more.`);
      break;
    }
    return { logged, entries, isRead: true };
  } catch (error) {
    notes.push(`It read only ${entries} log entries. ${messageOf(error)}`);
    return { logged, entries, isRead: false };
  }
}

interface DrainSummary {
  count: number;
  /** The earliest original publish time, or `Infinity`. */
  oldest: number;
  complete: boolean;
  doubt?: string;
  readonly groups: Groups;
  /** The subscriptions that the dead letters name as their sources. */
  readonly sources: Set<string>;
  readonly notes: string[];
}

async function readDrain({ drain, ...lookup }: Lookup, options: ReadOptions): Promise<DrainSummary> {
  const groups = new Groups(new Previewer());
  const summary: DrainSummary = { count: 0, oldest: Infinity, complete: false, groups, sources: new Set(), notes: [] };
  if (!drain || deliveryOf(drain) !== "pull") return summary;
  const queue = { ...lookup, drain };
  const isSelected = selector(queue);
  const events = new Twins(queue);
  const { complete, notes, reading } = await scan(queue, { ...options, command: "logs" }, (letter) => {
    if (!isSelected(letter) || isDrill(letter) || events.hasSeveral(events.add(letter))) return true;
    summary.oldest = Math.min(summary.oldest, letter.originalTime);
    if (letter.source) summary.sources.add(letter.source);
    groups.add(letter);
    summary.count++;
    return summary.count < DEFAULT_PEEK_LIMIT;
  });
  if (!complete) notes.push(`It read ${DEFAULT_PEEK_LIMIT} dead letters, and the drain has more.`);
  if (reading.doubt) notes.push(reading.doubt);
  return { ...summary, complete, notes, doubt: reading.doubt };
}

/** An alert on a source is about its backlog, which can be older than anything on the drain. */
async function startOf({ live, named, drain }: Lookup, read: DrainSummary): Promise<Pick<Logs, "since" | "basis">> {
  const oldestOf = async (subscription: Subscription | undefined): Promise<number> => {
    const backlog = subscription && (await readBacklog(live.connection, subscription.path).catch(tolerate(403)));
    if (!backlog || backlog.depth === 0 || backlog.oldestAgeSeconds === undefined) return Infinity;
    return backlog.sampledAt.getTime() - backlog.oldestAgeSeconds * 1000;
  };
  const deadLetter = Math.min(read.oldest, read.complete ? Infinity : await oldestOf(drain));
  const unacked = await oldestOf(named);
  const oldest = Math.min(deadLetter, unacked);
  if (oldest === Infinity) return { since: new Date(Date.now() - 60 * MINUTE_MS), basis: "last hour" };
  return {
    since: new Date(oldest - MINUTE_MS),
    basis: oldest === deadLetter ? "oldest dead letter" : "oldest unacked message",
  };
}
