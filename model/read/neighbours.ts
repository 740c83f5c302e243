// The resources of other services that read a topic or publish to one.
import { fieldAt } from "../fields";
import type { Declaration, Declared } from "../topology";
import { isUnknown, unknownFrom } from "../unknown";
import { inputsOf, pathOf, TYPES } from "./declared";

export interface Neighbour {
  readonly declaration: Declaration;
  /** Google makes a subscription for whatever `reads`. A job that `dead-letters` publishes its own failures. */
  readonly does: "reads" | "publishes" | "dead-letters";
  /** A full path, or a mark. */
  readonly topic: string;
  /** For a log sink: the member that it publishes as. */
  readonly writer?: string;
}

const SINK_PREFIX = "pubsub.googleapis.com/";

export function neighboursIn(resources: readonly Declared[]): Neighbour[] {
  return resources.flatMap((declaration) =>
    [...topicsOf(declaration)].flatMap(([does, topic]): Neighbour[] => {
      if (typeof topic !== "string" || !topic) return [];
      const path = pathOf(inputsOf(declaration).project, "topics", topic.replace(SINK_PREFIX, ""));
      return [{ declaration, does, topic: path, writer: writerOf(declaration) }];
    }),
  );
}

function* topicsOf({ type, inputs }: Declared): Iterable<[Neighbour["does"], topic: unknown]> {
  const at = (field: string): unknown => fieldAt(inputs, field);
  switch (type) {
    case TYPES.function:
      if (String(at("eventTrigger.eventType")).includes("pubsub")) yield ["reads", at("eventTrigger.resource")];
      return;
    case TYPES.functionV2:
      return yield ["reads", at("eventTrigger.pubsubTopic")];
    case TYPES.trigger:
      return yield ["reads", at("transport.pubsub.topic")];
    case TYPES.schedulerJob:
      return yield ["publishes", at("pubsubTarget.topicName")];
    case TYPES.bucketNotification:
      return yield ["publishes", at("topic")];
    case TYPES.dataflowJob:
    case TYPES.flexJob:
      return yield* topicsAmong(inputs.parameters);
    default: {
      const destination = isLogSink(type) ? String(inputs.destination) : "";
      // A sink may write to a bucket or a dataset too, so one whose destination is not known is left out.
      if (destination.includes("/topics/")) yield ["publishes", destination];
    }
  }
}

/** Google's templates for Dataflow name their parameters alike. */
function* topicsAmong(parameters: unknown): Iterable<[Neighbour["does"], topic: unknown]> {
  // In Terraform one unknown value hides the whole map.
  const all = isUnknown(parameters) ? { inputTopic: parameters, deadLetterTopic: parameters } : Object(parameters);
  for (const [name, value] of Object.entries(all)) {
    if (/(dead_?letter|dlq)_?topic$/i.test(name)) yield ["dead-letters", value];
    else if (/topic$/i.test(name)) yield [/^input/i.test(name) ? "reads" : "publishes", value];
  }
}

/** The paths of the subscriptions that Dataflow jobs read. */
export function jobInputsIn(resources: readonly Declared[]): string[] {
  return resources.flatMap((job) => {
    const isJob = job.type === TYPES.dataflowJob || job.type === TYPES.flexJob;
    const input = isJob && fieldAt(job.inputs, "parameters.inputSubscription");
    return typeof input === "string" ? pathOf(inputsOf(job).project, "subscriptions", input) : [];
  });
}

function isLogSink(type: string): boolean {
  return /^gcp:logging\/\w+Sink:/.test(type);
}

/** Undefined for anything but a log sink. Logging picks the address, which is known not to be Pub/Sub's agent. */
export function writerOf({ type, address, inputs: { writerIdentity } }: Declared): string | undefined {
  if (!isLogSink(type)) return undefined;
  return typeof writerIdentity === "string" && !isUnknown(writerIdentity)
    ? writerIdentity
    : `serviceAccount:${unknownFrom(address)}@gcp-sa-logging.iam.gserviceaccount.com`;
}
