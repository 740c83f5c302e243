// Spans by OpenTelemetry's conventions for messaging. The context travels as it does between Google's own clients.
import {
  context,
  createTraceState,
  isSpanContextValid,
  ROOT_CONTEXT,
  SpanKind,
  SpanStatusCode,
  trace,
  type Attributes as SpanAttributes,
  type Context,
  type ProxyTracerProvider,
  type Span,
  type SpanContext,
} from "@opentelemetry/api";
import { brokenLimit, TRACE, withoutTrace, type Attributes, type OutgoingMessage } from "./attributes";
import { asError } from "./errors";
import type { ReceivedEvent } from "./event";
import { shortName } from "./transport/connection";

/** W3C's form: a version, the trace's ID, the span's ID and the flags. */
const TRACE_PARENT = /^(?!ff)[\da-f]{2}-([\da-f]{32})-([\da-f]{16})-([\da-f]{2})(-|$)/;

/** The work gets no span unless the process has registered an SDK. */
type Work<Result> = (span?: Span) => Promise<Result>;

interface Subject {
  readonly eventId: string;
  readonly key?: string;
}

interface SpanDescription {
  readonly operation: "create" | "send" | "process";
  readonly kind: SpanKind;
  /** A topic or a subscription, short or full. */
  readonly destination: string;
  readonly attributes: SpanAttributes;
  readonly parent: Context;
  readonly links?: (SpanContext | undefined)[];
}

/** An event starts its way, as part of what the caller is doing. Pass the span to {@link withTrace}. */
export function traceNew<R>(operation: "create" | "send", topic: string, event: Subject, work: Work<R>): Promise<R> {
  return traced(work, () => ({
    operation,
    kind: SpanKind.PRODUCER,
    destination: topic,
    attributes: describe(event),
    parent: context.active(),
  }));
}

/** A message that has a trace already is sent on: as it is from the outbox, or as a copy to the dead-letter topic. */
export function traceOnward<R>(
  what: "original" | "copy",
  topic: string,
  event: Subject & { readonly attributes: Attributes },
  work: Work<R>,
): Promise<R> {
  return traced(work, () => ({
    operation: "send",
    kind: what === "copy" ? SpanKind.PRODUCER : SpanKind.CLIENT,
    destination: topic,
    attributes: describe(event),
    parent: within(ROOT_CONTEXT, creatorOf(event.attributes)),
  }));
}

/** One attempt at an event. Only for a pushed one does the caller's own span say anything about it. */
export function traceAttempt<R>(
  subscription: string,
  event: ReceivedEvent,
  isPushed: boolean,
  work: Work<R>,
): Promise<R> {
  return traced(work, () => {
    const [caller, creator] = [isPushed ? context.active() : ROOT_CONTEXT, creatorOf(event.attributes)];
    return {
      operation: "process",
      kind: SpanKind.CONSUMER,
      destination: subscription,
      attributes: {
        ...describe(event),
        "messaging.message.id": event.messageId,
        "messaging.message.body.size": event.data.length,
        "messaging.gcp_pubsub.message.delivery_attempt": event.attempt,
      },
      parent: within(caller, creator),
      links: creator && [creator, trace.getSpanContext(caller)],
    };
  });
}

/** One call of a relay's sink. A span has one parent, so it links to the batch's messages instead. */
export function traceBatch<R>(subscription: string, batch: ReceivedEvent[], work: Work<R>): Promise<R> {
  return traced(work, () => ({
    operation: "process",
    kind: SpanKind.CONSUMER,
    destination: subscription,
    attributes: { "messaging.batch.message_count": batch.length },
    parent: ROOT_CONTEXT,
    links: batch.map(({ attributes }) => creatorOf(attributes)),
  }));
}

/** The message with the span as its context, if it has room for that: tracing never makes a publish fail. */
export function withTrace(message: OutgoingMessage, span: Span | undefined): OutgoingMessage {
  const own = span?.spanContext();
  if (!own || !isSpanContextValid(own)) return message;
  const state = own.traceState?.serialize();
  const attributes = {
    ...withoutTrace(message.attributes),
    // Always W3C's format, whichever propagator is registered, since Google's clients read no other.
    [TRACE.parent]: `00-${own.traceId}-${own.spanId}-${own.traceFlags.toString(16).padStart(2, "0")}`,
    ...(state && { [TRACE.state]: state }),
  };
  return brokenLimit({ ...message, attributes }) ? message : { ...message, attributes };
}

/** Notes on the span the ID that Pub/Sub gives its message. */
export function withMessageId(sent: Promise<string>, span: Span | undefined): Promise<string> {
  return span ? sent.then((id) => (span.setAttribute("messaging.message.id", id), id)) : sent;
}

function traced<Result>(work: Work<Result>, description: () => SpanDescription): Promise<Result> {
  // Unlike `trace.getTracer`, this gives nothing while there is no SDK.
  const tracer = (trace.getTracerProvider() as ProxyTracerProvider).getDelegateTracer("reliable-pubsub");
  if (!tracer) return work();
  const { operation, kind, destination, attributes, parent, links = [] } = description();
  const name = shortName(destination);
  const options = {
    kind,
    links: links.flatMap((each) => (each ? { context: each } : [])),
    attributes: {
      "messaging.system": "gcp_pubsub",
      "messaging.operation.name": operation,
      "messaging.operation.type": operation,
      "messaging.destination.name": name,
      ...(operation === "process" && { "messaging.destination.subscription.name": name }),
      ...attributes,
    },
  };
  return tracer.startActiveSpan(`${operation} ${name}`, options, parent, async (span) => {
    try {
      return await work(span);
    } catch (thrown) {
      const error = asError(thrown);
      span.recordException(error);
      span.setAttribute("error.type", error.name).setStatus({ code: SpanStatusCode.ERROR, message: error.message });
      throw thrown;
    } finally {
      span.end();
    }
  });
}

function describe({ eventId, key }: Subject): SpanAttributes {
  return { "reliable_pubsub.event_id": eventId, ...(key && { "messaging.gcp_pubsub.message.ordering_key": key }) };
}

/** The span that a message names as its origin. */
function creatorOf(attributes: Attributes): SpanContext | undefined {
  const [, traceId, spanId, flags] = TRACE_PARENT.exec(attributes[TRACE.parent] ?? "") ?? [];
  if (!traceId || !spanId || !flags) return undefined;
  const creator = {
    traceId,
    spanId,
    traceFlags: parseInt(flags, 16),
    traceState: createTraceState(attributes[TRACE.state]),
    isRemote: true,
  };
  return isSpanContextValid(creator) ? creator : undefined;
}

const within = (base: Context, parent?: SpanContext): Context => (parent ? trace.setSpanContext(base, parent) : base);
