import { boundOf, type Harshness } from "../harsh";
import { idOf, projectOf } from "../resources";
import { MINUTE } from "../timeline";

type Labels = Record<string, string>;

const METRIC_PREFIX = "pubsub.googleapis.com/subscription/";
const REGION = { region: "sandbox" };
/** It holds nothing, and reports only while the other region is missing. */
const EMPTY_REGION = { region: "sandbox-empty" };

/** One time series, sampled at each whole minute of model time. */
export interface Series {
  readonly type: string;
  readonly kind: "GAUGE" | "DELTA";
  readonly labels: Labels;
  readonly history: History;
  /** Undefined where there is no point. For a minute that has not come yet, the value as it stands `now`. */
  valueAt(minute: number, now: number): number | undefined;
}

/** A subscription's state from `minute` until the next sample, and what was counted in the minute before. */
interface Sample {
  readonly minute: number;
  /** Undefined once the subscription is gone. */
  depth?: number;
  oldestAt?: number;
  /** The gauges have no point before this minute. */
  readonly gapUntil: number;
  /** Whether that gap is one region's, so that the gauges by region still report the other. */
  readonly isPartial: boolean;
  readonly counts: Map<string, number>;
}

const depthOf = ({ depth }: Sample): number | undefined => depth;
const ageOf = ({ depth, oldestAt }: Sample, at: number): number | undefined =>
  depth && Math.floor((at - (oldestAt ?? at)) / 1000);

const gauges = [
  ["num_undelivered_messages", {}, depthOf],
  ["num_unacked_messages_by_region", REGION, depthOf],
  ["oldest_unacked_message_age", {}, ageOf],
  ["oldest_unacked_message_age_by_region", REGION, ageOf],
] as const;

const deltas = [
  "dead_letter_message_count",
  "expired_ack_deadlines_count",
  "push_request_count",
  "sent_message_count",
  "ack_message_count",
];

const USUAL_LAG_MINUTES = 2;
const SLOWEST = ["dead_letter_message_count", "expired_ack_deadlines_count"];

/** The kind of a metric that the sandbox models. */
export function kindOf(type: string): Series["kind"] | undefined {
  if (gauges.some(([name]) => METRIC_PREFIX + name === type)) return "GAUGE";
  return deltas.some((name) => METRIC_PREFIX + name === type) ? "DELTA" : undefined;
}

/** One subscription's metrics. Only minutes in which something changed are kept, so idle time costs nothing. */
export class History {
  readonly series = new Map<string, Series>();
  private readonly samples: Sample[] = [];

  constructor(
    readonly resourceLabels: Labels,
    private readonly harsh: Harshness,
  ) {
    for (const [name, labels, read] of gauges) {
      this.define(name, name, "GAUGE", labels, (minute, now) => {
        const sample = this.samples[this.indexAt(minute)];
        return sample && minute >= sample.gapUntil ? read(sample, Math.min(minute * MINUTE, now)) : undefined;
      });
      if (labels !== REGION) continue;
      this.define(`${name} empty`, name, "GAUGE", EMPTY_REGION, (minute) => {
        const sample = this.samples[this.indexAt(minute)];
        return sample?.isPartial && sample.depth !== undefined && minute < sample.gapUntil ? 0 : undefined;
      });
    }
  }

  record(at: number, depth: number, oldestAt: number | undefined): void {
    const sample = this.sampleAfter(at);
    sample.depth = depth;
    sample.oldestAt = oldestAt;
  }

  end(at: number): void {
    this.sampleAfter(at).depth = undefined;
  }

  count(at: number, name: string, labels: Labels, amount: number): void {
    const key = `${name} ${Object.values(labels).join()}`;
    const { counts } = this.sampleAfter(at);
    counts.set(key, (counts.get(key) ?? 0) + amount);
    if (this.series.has(key)) return;
    this.define(key, name, "DELTA", labels, (minute) => {
      const sample = this.samples[this.indexAt(minute)];
      return sample?.minute === minute ? sample.counts.get(key) : undefined;
    });
  }

  /** The minutes of the changes on either side of `minute`. The end of a gap counts as the earlier change. */
  changesAround(minute: number): [previous: number, next: number] {
    const index = this.indexAt(minute);
    const last = this.samples[index];
    return [last ? Math.max(last.minute, last.gapUntil) : -Infinity, this.samples[index + 1]?.minute ?? Infinity];
  }

  private define(key: string, name: string, kind: Series["kind"], labels: Labels, valueAt: Series["valueAt"]): void {
    this.series.set(key, { type: METRIC_PREFIX + name, kind, labels, history: this, valueAt });
  }

  private sampleAfter(at: number): Sample {
    const minute = Math.floor(at / MINUTE) + 1;
    const last = this.samples.at(-1);
    if (last && last.minute >= minute) return last;
    const gap = last && last.gapUntil >= minute ? last : this.newGap(minute);
    const sample = {
      ...last,
      minute,
      gapUntil: gap.gapUntil,
      isPartial: gap.isPartial,
      counts: new Map<string, number>(),
    };
    this.samples.push(sample);
    return sample;
  }

  private newGap(minute: number): Pick<Sample, "gapUntil" | "isPartial"> {
    const whole = this.harsh.roll("metricGaps");
    return { gapUntil: minute + (whole || this.harsh.roll("missingRegions")), isPartial: !whole };
  }

  private indexAt(minute: number): number {
    return firstWhere(0, this.samples.length, (index) => (this.samples[index]?.minute ?? Infinity) > minute) - 1;
  }
}

/** Bisects for the first whole number from `low` that passes `test`, or else `high`. All later numbers must pass too. */
export function firstWhere(low: number, high: number, test: (candidate: number) => boolean): number {
  while (low < high) {
    const middle = Math.floor((low + high) / 2);
    if (test(middle)) high = middle;
    else low = middle + 1;
  }
  return low;
}

/** Histories by subscription. They outlive their subscriptions, as Google's do. */
export class Metrics {
  private readonly histories = new Map<string, History>();

  constructor(private readonly harsh: Harshness) {}

  /** How many minutes pass before a point of this metric can be read. */
  lagOf(type: string): number {
    if (!this.harsh.has("laggingMetrics")) return 0;
    return SLOWEST.some((name) => METRIC_PREFIX + name === type) ? boundOf("laggingMetrics") : USUAL_LAG_MINUTES;
  }

  historyOf(name: string): History {
    const history =
      this.histories.get(name) ?? new History({ project_id: projectOf(name), subscription_id: idOf(name) }, this.harsh);
    this.histories.set(name, history);
    return history;
  }

  /** The project's series, of the given subscriptions only if there is a list. */
  seriesIn(project: string, subscriptionIds?: string[]): Series[] {
    const prefix = `projects/${project}/subscriptions/`;
    const names = subscriptionIds?.map((id) => prefix + id) ?? [...this.histories.keys()];
    return [...new Set(names)]
      .filter((name) => name.startsWith(prefix))
      .flatMap((name) => [...(this.histories.get(name)?.series.values() ?? [])]);
  }
}
