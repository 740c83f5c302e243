import { ALERT_DEFAULTS, ALERT_SEVERITIES, type AlertKey } from "../../model/alerts/signals";
import type { Alert } from "../../model/resolved";
import { formatDuration } from "../../text/duration";
import { show } from "../../text/printable";
import { DEFAULTS, LIMITS } from "../defaults";
import type { Path } from "../problems";
import type { AlertRows } from "../schema/alerts";
import { didYouMean, type Scope } from "./scope";

/** The subscription or drain that alerts watch. */
interface WatchedRow {
  readonly retention: number;
  readonly ackDeadline: number;
  readonly isPush?: boolean;
}

/** What a threshold must fit into. */
interface Timing extends WatchedRow {
  /** Returns a written age, and reports it if retention ends first. */
  readonly reachable: (key: string, seconds: number | null | undefined) => number | undefined;
  /** Returns a built-in age, lowered if a written `for` would otherwise end after retention. */
  readonly inTime: (seconds: number) => number;
}

type WrittenAlert<K extends AlertKey> = NonNullable<AlertRows[K]>;

const half = (retention: number): number => Math.floor(retention / 2);

function nearExpiry(
  { before }: WrittenAlert<"backlogExpiry">,
  { retention, reachable, inTime }: Timing,
): Alert["conditions"] {
  const margin = reachable("before", before);
  const builtIn = inTime(retention - Math.min(DEFAULTS.beforeExpiry, half(retention)));
  return [{ signal: "age", above: margin ? retention - margin : builtIn }];
}

/** When each alert opens. Defaults bend to the retention, so that they can always be reached. */
const CONDITIONS: { [K in AlertKey]: (keys: WrittenAlert<K>, context: Timing) => Alert["conditions"] } = {
  deadLetters: (keys, { retention, inTime }) => {
    const depth = { signal: "depth", above: keys.above ?? DEFAULTS.deadLettersAbove } as const;
    // A few dead letters under a high threshold would otherwise never be noticed.
    const forgotten = {
      signal: "age",
      above: inTime(Math.min(DEFAULTS.forgottenDeadLetter, half(retention))),
    } as const;
    return depth.above > 0 ? [depth, forgotten] : [depth];
  },
  oldestUnacked: ({ olderThan }, { retention, ackDeadline, reachable, inTime }) => {
    const builtIn = Math.min(Math.max(DEFAULTS.oldestUnacked, 2 * ackDeadline), half(retention));
    return [{ signal: "age", above: reachable("olderThan", olderThan) ?? inTime(builtIn) }];
  },
  backlogExpiry: nearExpiry,
  forwardingFailures: () => [{ signal: "forwardingFailures", above: 0 }],
  deadLetterExpiry: nearExpiry,
  expiredAcks: ({ perMinute }, { isPush }) => [
    { signal: isPush ? "pushTimeouts" : "expiredAcks", above: perMinute ?? DEFAULTS.expiredAcksPerMinute },
  ],
};

export const DRAIN_ALERTS: readonly AlertKey[] = ["deadLetters", "deadLetterExpiry"];
export const SOURCE_ALERTS = (Object.keys(ALERT_DEFAULTS) as AlertKey[]).filter((key) => !DRAIN_ALERTS.includes(key));

/** The alerts among `wanted` that are switched on. `at` is the path of the row's `alerts` key. */
export function resolveAlerts(
  wanted: readonly AlertKey[],
  rows: AlertRows | null | undefined,
  watched: WatchedRow,
  at: Path,
  scope: Scope,
): Alert[] {
  if (rows === null) return [];
  const rowChannels = knownChannels(rows?.channels, [...at, "channels"], scope) ?? scope.channels;

  return wanted.flatMap(<K extends AlertKey>(key: K): Alert[] => {
    const written = rows?.[key];
    if (written === null || (!written && !ALERT_DEFAULTS[key].on)) return [];
    const keys = (written ?? {}) as WrittenAlert<K>;
    const severity = keys.severity ?? ALERT_DEFAULTS[key].severity;
    const channels = (knownChannels(keys.channels, [...at, key, "channels"], scope) ?? rowChannels)
      .filter(
        ({ minSeverity }) =>
          !minSeverity || ALERT_SEVERITIES.indexOf(severity) >= ALERT_SEVERITIES.indexOf(minSeverity),
      )
      .map(({ name }) => name);
    if (channels.length > LIMITS.channelsPerAlert) {
      const fix = `list at most ${LIMITS.channelsPerAlert}, which is Google's limit`;
      scope.report.error([...at, "channels"], `an alert would have ${channels.length} channels, ${fix}`);
    }

    const tooLate = (setting: string, seconds: number): void =>
      scope.report.error(
        [...at, key, setting],
        `got ${formatDuration(seconds)}, but retention deletes a message after ${formatDuration(watched.retention)}; use less, or raise retention`,
      );
    const reachable: Timing["reachable"] = (setting, seconds) => {
      if (seconds && seconds >= watched.retention) tooLate(setting, seconds);
      return seconds ?? undefined;
    };
    const lastChance = watched.retention - (reachable("for", keys.for) ?? 0);
    const inTime: Timing["inTime"] = (seconds) => (seconds < lastChance ? seconds : half(lastChance));
    const conditions = CONDITIONS[key](keys, { reachable, inTime, ...watched });
    // What remains of the retention once a message is old enough to meet the condition.
    const left = watched.retention - (conditions.find(({ signal }) => signal === "age")?.above ?? 0);
    const wait = keys.for ?? (DEFAULTS.alertFor < left ? DEFAULTS.alertFor : 0);
    if (left > 0 && wait >= left) {
      const cause = `retention deletes a message ${formatDuration(left)} after the threshold, before the alert opens`;
      scope.report.error([...at, key, "for"], `got ${formatDuration(wait)}, but ${cause}; use less`);
    }
    return [{ key, severity, channels, for: wait, renotify: keys.renotify ?? undefined, conditions }];
  });
}

function knownChannels(
  names: readonly string[] | undefined,
  at: Path,
  { channels, report }: Scope,
): Scope["channels"] | undefined {
  const known = channels.map(({ name }) => name);
  for (const name of names ?? []) {
    if (known.includes(name) || report.refuses(["channels", name])) continue;
    report.error(at, `got ${show(name)}, which is not in channels; ${didYouMean(name, known, "add it there", report)}`);
  }
  return names && channels.filter(({ name }) => names.includes(name));
}
