// Metrics through OpenTelemetry's API, by its conventions for messaging where they have a name. With no SDK, they cost nothing.
import {
  metrics,
  type Attributes,
  type BatchObservableResult,
  type Counter,
  type Histogram,
  type Meter,
} from "@opentelemetry/api";
import { shortName } from "./transport/connection";

const GAUGES = {
  held: { name: "reliable_pubsub.held", unit: "{event}", description: "Events that this process has in hand" },
  paused: { name: "reliable_pubsub.paused", unit: "1", description: "1 while this process waits out an outage" },
  blockedKeys: {
    name: "reliable_pubsub.blocked_keys",
    unit: "{key}",
    description: "Keys behind a dead letter or an overdue delay",
  },
  savedEvents: { name: "reliable_pubsub.saved_events", unit: "{event}", description: "Events that wait in the store" },
  depth: {
    name: "reliable_pubsub.outbox.depth",
    unit: "{event}",
    description: "Events that are committed and not published",
  },
  stuck: { name: "reliable_pubsub.outbox.stuck", unit: "{event}", description: "Events whose last publish failed" },
  oldestAge: {
    name: "reliable_pubsub.outbox.oldest_age",
    unit: "s",
    description: "The age of the oldest event in the outbox",
  },
};

type Gauge = keyof typeof GAUGES;

/** The conventions' own buckets, and three more for a handler that takes minutes. */
const SECONDS = {
  unit: "s",
  advice: {
    explicitBucketBoundaries: [0.005, 0.01, 0.025, 0.05, 0.075, 0.1, 0.25, 0.5, 0.75, 1, 2.5, 5, 7.5, 10, 30, 120, 600],
  },
};

/** Unlike a tracer, a meter belongs to the SDK that was registered when it was asked for. */
const meter = (): Meter => metrics.getMeter("reliable-pubsub");

const secondsSince = (start: number): number => (performance.now() - start) / 1000;

/** Reports gauges at each collection, until the returned function is called. A reading that fails leaves a gap. */
export function observe<Name extends Gauge>(
  names: Name[],
  attributes: Attributes,
  read: () => Record<Name, number> | Promise<Record<Name, number>>,
): () => void {
  const own = meter();
  const gauges = names.map((gauge) => {
    const { name, ...options } = GAUGES[gauge];
    return { gauge, instrument: own.createObservableGauge(name, options) };
  });
  const collect = async (result: BatchObservableResult): Promise<void> => {
    const values = await read();
    for (const { gauge, instrument } of gauges) result.observe(instrument, values[gauge], attributes);
  };
  const instruments = gauges.map(({ instrument }) => instrument);
  own.addBatchObservableCallback(collect, instruments);
  return () => own.removeBatchObservableCallback(collect, instruments);
}

/** What a consumer, a push handler or a relay measures. */
export class SubscriberMetrics {
  readonly attributes: Attributes;
  private readonly processing: Attributes;
  private readonly byOutcome: Record<string, Attributes> = {};
  private readonly consumed: Counter;
  private readonly outcomes: Counter;
  private readonly duration: Histogram;

  constructor(subscription: string) {
    const own = meter();
    this.attributes = {
      "messaging.system": "gcp_pubsub",
      "messaging.destination.subscription.name": shortName(subscription),
    };
    this.processing = { ...this.attributes, "messaging.operation.name": "process" };
    this.consumed = own.createCounter("messaging.client.consumed.messages", {
      unit: "{message}",
      description: "Messages delivered",
    });
    this.outcomes = own.createCounter("reliable_pubsub.events", {
      unit: "{event}",
      description: "What became of events",
    });
    this.duration = own.createHistogram("messaging.process.duration", { ...SECONDS, description: "Attempts" });
  }

  received(count: number): void {
    this.consumed.add(count, this.processing);
  }

  reached(outcome: string, count = 1): void {
    this.outcomes.add(count, (this.byOutcome[outcome] ??= { ...this.attributes, "reliable_pubsub.outcome": outcome }));
  }

  /** An attempt that began at `start`, by `performance.now()`, has ended. */
  attempted(start: number, error?: Error): void {
    this.duration.record(
      secondsSince(start),
      error ? { ...this.processing, "error.type": error.name } : this.processing,
    );
  }
}

/** What a publisher measures. */
export class PublisherMetrics {
  private readonly attributes: Attributes;
  private readonly messages: Counter;
  private readonly duration: Histogram;

  constructor(topic: string) {
    const own = meter();
    this.attributes = {
      "messaging.system": "gcp_pubsub",
      "messaging.operation.name": "send",
      "messaging.destination.name": shortName(topic),
    };
    this.messages = own.createCounter("messaging.client.sent.messages", {
      unit: "{message}",
      description: "Messages sent",
    });
    this.duration = own.createHistogram("messaging.client.operation.duration", {
      ...SECONDS,
      description: "Requests to publish",
    });
  }

  /** A request that began at `start`, by `performance.now()`, has ended. */
  sent(count: number, start: number, error?: Error): void {
    const attributes = error ? { ...this.attributes, "error.type": error.name } : this.attributes;
    this.messages.add(count, attributes);
    this.duration.record(secondsSince(start), attributes);
  }
}
