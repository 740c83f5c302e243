import { projectOf } from "../resources";
import { MINUTE, type Timeline } from "../timeline";
import { firstWhere, type Metrics } from "./metrics";
import type { Policy, Threshold } from "./policy-rules";
import type { Group } from "./selection";

/** An alert that has opened. Times are milliseconds of model time since the sandbox started. */
export interface Incident {
  /** The alert policy's resource name. */
  readonly policy: string;
  readonly displayName: string;
  /** The display name of the condition that was met. */
  readonly condition: string;
  /** The subscription's ID, unless the condition's aggregation drops it. */
  readonly subscription: string | undefined;
  readonly severity: string | undefined;
  /** The resource names of the channels that Google would notify. */
  readonly channels: string[];
  readonly openedAt: number;
  state: "open" | "closed";
  closedAt?: number;
}

/** Minutes over which a condition is met throughout, not met, or (undefined) has no data. */
interface Stretch {
  readonly from: number;
  readonly to: number;
  readonly isMet: boolean | undefined;
}

/** Where one condition stands for one group of series. */
interface Standing {
  metSince?: number;
  lastDataAt?: number;
  incident?: Incident;
}

const DEFAULT_AUTO_CLOSE_SECONDS = 7 * 86_400;

/**
 * Splits the minutes into stretches without visiting each. Once a change has left the alignment window, a value is constant
 * or, for an age, rising until the next change, so the verdict flips at most once and bisection finds where.
 */
function* stretches(rule: Threshold, group: Group, first: number, last: number): Generator<Stretch> {
  const verdict = (minute: number): boolean | undefined => {
    const value = rule.selection.valueAt(group, minute, Infinity);
    if (value === undefined) return undefined;
    return rule.comparison === "COMPARISON_GT" ? value > rule.thresholdValue : value < rule.thresholdValue;
  };
  for (let from = first; from <= last;) {
    let steadyUntil = last + 1;
    for (const { history } of group.members) {
      const [previous, next] = history.changesAround(from);
      steadyUntil = Math.min(steadyUntil, from < previous + rule.selection.period ? from + 1 : next);
    }
    const isMet = verdict(from);
    const flips = steadyUntil > from + 1 && verdict(steadyUntil - 1) !== isMet;
    const end = flips ? firstWhere(from + 1, steadyUntil, (minute) => verdict(minute) !== isMet) : steadyUntil;
    yield { from, to: end - 1, isMet };
    from = end;
  }
}

/** Evaluates one alert policy against the recorded metrics, from where it last stopped. */
class Watch {
  private readonly standings = new Map<string, Standing>();

  constructor(
    private readonly name: string,
    readonly policy: Policy,
    private evaluatedTo: number,
    private readonly incidents: Incident[],
  ) {}

  evaluate(metrics: Metrics, minute: number): void {
    if (minute <= this.evaluatedTo || !this.policy.enabled) return;
    for (const [index, rule] of this.policy.thresholds.entries()) {
      const lag = metrics.lagOf(rule.selection.metricType);
      for (const [key, group] of rule.selection.groups(metrics, projectOf(this.name))) {
        const standing = this.standings.get(index + key) ?? {};
        this.standings.set(index + key, standing);
        for (const { from, to, isMet } of stretches(rule, group, this.evaluatedTo + 1 - lag, minute - lag)) {
          this.apply(rule, group, standing, { from: from + lag, to: to + lag, isMet });
        }
      }
    }
    this.evaluatedTo = minute;
  }

  closeAll(minute: number): void {
    for (const standing of this.standings.values()) close(standing, minute);
  }

  private apply(rule: Threshold, group: Group, standing: Standing, { from, to, isMet }: Stretch): void {
    if (isMet !== undefined) standing.lastDataAt = to;
    if (standing.lastDataAt === undefined) return;
    const whenMissing = rule.evaluationMissingData?.replace("EVALUATION_MISSING_DATA_", "");
    if (isMet ?? whenMissing === "ACTIVE") {
      standing.metSince ??= from;
      const opensAt = standing.metSince + rule.duration / 60;
      if (opensAt <= to) standing.incident ??= this.open(rule, group, opensAt);
      return;
    }
    standing.metSince = undefined;
    const autoClose = (this.policy.alertStrategy.autoClose ?? DEFAULT_AUTO_CLOSE_SECONDS) / 60;
    const closesAt = isMet === false || whenMissing === "INACTIVE" ? from : standing.lastDataAt + autoClose;
    if (closesAt <= to) close(standing, closesAt);
  }

  private open(rule: Threshold, group: Group, minute: number): Incident {
    const incident: Incident = {
      policy: this.name,
      displayName: this.policy.displayName,
      condition: rule.displayName,
      subscription: group.fields["resource.labels.subscription_id"],
      severity: this.policy.severity,
      channels: this.policy.notificationChannels,
      openedAt: minute * MINUTE,
      state: "open",
    };
    this.incidents.push(incident);
    return incident;
  }
}

function close(standing: Standing, minute: number): void {
  if (!standing.incident) return;
  standing.incident.state = "closed";
  standing.incident.closedAt = minute * MINUTE;
  standing.incident = undefined;
}

/** Every policy's incidents. Metrics keep their history, so policies are evaluated only when somebody asks. */
export class Alerting {
  private readonly watches = new Map<string, Watch>();
  private readonly incidents: Incident[] = [];

  constructor(
    private readonly time: Timeline,
    private readonly metrics: Metrics,
  ) {}

  /** Starts, restarts or, with no policy, stops watching. The earlier version's incidents close. */
  watch(name: string, policy?: Policy): void {
    const minute = this.time.minute();
    const earlier = this.watches.get(name);
    earlier?.evaluate(this.metrics, minute);
    earlier?.closeAll(minute);
    if (policy) this.watches.set(name, new Watch(name, policy, minute, this.incidents));
    else this.watches.delete(name);
  }

  list(): Incident[] {
    const minute = this.time.minute();
    for (const watch of this.watches.values()) watch.evaluate(this.metrics, minute);
    return this.incidents.map((incident) => ({ ...incident })).sort((a, b) => a.openedAt - b.openedAt);
  }
}
