import { asError } from "../../../client/errors";
import { deliveryOf, type Subscription } from "../../../model/topology";
import { readBacklog, tolerate, type Connection } from "../../google";
import { errorOf, isDrill } from "../letter";
import { DEFAULT_LOG_LIMIT, DEFAULT_PEEK_LIMIT } from "../limits";
import { findPlace, type Place, type QueueOptions } from "../queue";
import { causeOfError, type Cause } from "../reading/causes";
import { Groups, type Group } from "../reading/groups";
import { kindOf, NEXT_STEP, type Kind } from "../reading/kinds";
import { filterFor, textOf, type LogEntry } from "../reading/log-entries";
import { Previewer } from "../reading/preview";
import { scan } from "../reading/scan";
import { selector } from "../reading/selection";
import type { ReadOptions } from "../reading/source";

export interface LogsOptions extends QueueOptions, ReadOptions {
  /** The consumer's name in the logs. Default: each source's `consumer` label. */
  readonly service?: string;
  /** Default: a minute before the oldest message was first published. */
  readonly since?: Date;
  readonly until?: Date;
  /** The most entries to read. Default: 1,000. */
  readonly limit?: number;
}

/** All that is of one kind. */
export interface Finding {
  readonly cause: Kind;
  readonly next: (typeof NEXT_STEP)[Kind];
  /** Log entries that point to it. */
  entries: number;
  /** The dead letters whose own reason points to it. */
  readonly ids: string[];
  /** The first few that differ. `id` is a dead letter's. */
  readonly examples: { time: Date; text: string; id?: string }[];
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
  /** The most frequent first, and the unknown last. */
  readonly causes: readonly Finding[];
  /** The dead letters by cause, and the log entries by cause. The largest first. */
  readonly groups: readonly Group[];
  readonly logged: readonly LoggedCause[];
  readonly notes: readonly string[];
}

/** Logging answers 60 requests a minute for a whole project. */
const PAGE_PAUSE_MS = 1500;
const EXAMPLES = 3;
const MINUTE_MS = 60_000;

/** Reads the consumer's warnings and errors, and the dead letters' own reasons, and sorts both into causes. */
export async function logs(connection: Connection, options: LogsOptions): Promise<Logs> {
  const { project } = connection;
  const { until, limit = DEFAULT_LOG_LIMIT } = options;
  const place = await findPlace(connection, options);
  const findings = new Findings();
  const drain = await readDrain(place, options, findings);
  const { since, basis } = options.since
    ? { since: options.since, basis: "given" as const }
    : await startOf(place, drain);

  const read = (path?: string) => (path ? place.live.subscription(path).catch(tolerate(400, 403)) : undefined);
  const named = await Promise.all([...drain.sources].map(async (path) => read(path)));
  const failing = named
    .filter((each) => each !== undefined)
    .filter((each) => each.deadLetter?.topic === place.drain?.topic);
  const sources = place.named ? [place.named] : failing.length > 0 ? failing : place.sources;
  const services = options.service
    ? [options.service]
    : [...new Set(sources.flatMap(({ labels }) => labels.consumer ?? []))];
  const unlabelled = options.service
    ? []
    : (sources.length > 0 ? sources : [place.drain!]).filter(({ labels }) => !labels.consumer);
  const names = unlabelled.map(({ name }) => name);
  const notes = [...drain.notes];
  if (names.length > 0)
    notes.push(
      `No consumer label on ${names.join(", ")}, so it looked for that name in all logs; --service names the consumer.`,
    );

  const filter = filterFor(services, names, since, until);
  const body = {
    resourceNames: [`projects/${project}`],
    filter,
    orderBy: "timestamp asc",
    pageSize: Math.min(limit, 1000),
  };
  const call = { path: "v2/entries:list", body, action: `read the logs of ${project}`, role: "roles/logging.viewer" };

  let entries = 0;
  let isRead = true;
  try {
    for await (const entry of connection.items<LogEntry>({ ...call, api: "logging" }, "entries", PAGE_PAUSE_MS)) {
      findings.add({ time: new Date(entry.timestamp), text: textOf(entry) });
      entries++;
      options.onProgress?.(entries, limit, "log entries");
      options.signal?.throwIfAborted();
      if (entries < limit) continue;
      notes.push(`It read the first ${limit} entries, up to ${entry.timestamp}; --since or --limit shows more.`);
      break;
    }
  } catch (error) {
    isRead = false;
    notes.push(`It read only ${entries} log entries. ${asError(error).message}`);
  }
  // The console ends a parameter at a bare parenthesis.
  const query = encodeURIComponent(filter).replaceAll("(", "%28").replaceAll(")", "%29");
  const consoleUrl = `https://console.cloud.google.com/logs/query;query=${query}?project=${encodeURIComponent(project)}`;
  return {
    ok: isRead && !drain.doubt,
    services,
    since,
    basis,
    deadLetters: drain.count,
    entries,
    filter,
    consoleUrl,
    causes: findings.sorted(),
    groups: findings.groups.sorted(),
    logged: [...findings.logged.values()].sort((a, b) => b.entries - a.entries),
    notes,
  };
}

class Findings {
  readonly groups = new Groups(new Previewer());
  readonly logged = new Map<string, LoggedCause>();
  private readonly byCause = new Map<Kind, Finding>();

  add(example: Finding["examples"][number]): void {
    const cause = kindOf(example.text);
    const finding = this.byCause.get(cause) ?? {
      cause,
      next: NEXT_STEP[cause],
      entries: 0,
      ids: [],
      examples: [],
    };
    this.byCause.set(cause, finding);
    const text = example.text.trim().split("\n", 1)[0]!.slice(0, 300);
    if (example.id) finding.ids.push(example.id);
    else {
      finding.entries++;
      const named = causeOfError(example.text);
      const logged = this.logged.get(named.name) ?? { ...named, entries: 0, example: { time: example.time, text } };
      this.logged.set(named.name, logged);
      logged.entries++;
    }
    if (finding.examples.length < EXAMPLES && finding.examples.every((each) => each.text !== text))
      finding.examples.push({ ...example, text });
  }

  sorted(): Finding[] {
    const weight = ({ cause, entries, ids }: Finding): number => (cause === "unknown" ? 0 : entries + ids.length);
    return [...this.byCause.values()].sort((a, b) => weight(b) - weight(a));
  }
}

interface DrainSummary {
  count: number;
  oldest: number;
  complete: boolean;
  doubt?: string;
  readonly sources: Set<string | undefined>;
  readonly notes: string[];
}

async function readDrain({ drain, ...place }: Place, options: ReadOptions, findings: Findings): Promise<DrainSummary> {
  const summary: DrainSummary = { count: 0, oldest: Infinity, complete: false, sources: new Set(), notes: [] };
  if (!drain || deliveryOf(drain) !== "pull") return summary;
  const queue = { ...place, drain };
  const isSelected = selector(queue);
  const { complete, notes, reading } = await scan(queue, { ...options, command: "logs" }, (letter) => {
    if (!isSelected(letter) || isDrill(letter)) return true;
    const { id, originalTime, source } = letter;
    summary.oldest = Math.min(summary.oldest, originalTime);
    summary.sources.add(source);
    findings.groups.add(letter);
    const text = errorOf(letter);
    if (text) findings.add({ time: letter.publishTime, text, id });
    return ++summary.count < DEFAULT_PEEK_LIMIT;
  });
  if (!complete) notes.push(`It read ${DEFAULT_PEEK_LIMIT} dead letters, and the drain has more.`);
  if (reading.doubt) notes.push(reading.doubt);
  return { ...summary, complete, notes, doubt: reading.doubt };
}

/** An alert on a source is about its backlog, which can be older than anything on the drain. */
async function startOf({ live, named, drain }: Place, read: DrainSummary): Promise<Pick<Logs, "since" | "basis">> {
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
