import type { EventEmitter } from "node:events";
import type { IncomingMessage } from "./attributes";
import { asError, STATUS, statusOf } from "./errors";
import type { ReceivedEvent } from "./event";
import { cannotKeepOrder, type SubscriberSettings } from "./options";
import { Service, type ServiceEvents } from "./service";
import { traceOnward, withMessageId } from "./tracing";
import { fullName, rpcClient, type PubSubInstance } from "./transport/connection";
import { publishDeadLetter } from "./transport/dead-letter";
import { observe, SubscriberMetrics } from "./metrics";

/** The events that a consumer and a relay both emit. */
export interface SubscriberEvents extends ServiceEvents {
  /** The event is on the dead-letter topic. */
  deadLettered: [event: ReceivedEvent, error: Error];
  /** It cannot receive, and has stopped. With no listener, this ends the process. */
  error: [error: Error];
}

const TOPIC_CHECK_MS = 5000;

/** What a consumer, a relay and a push handler share: dead-lettering. */
export abstract class Subscriber<Events extends Record<keyof Events, unknown[]>> extends Service<Events> {
  protected readonly metrics: SubscriberMetrics;

  protected constructor(
    pubsub: PubSubInstance,
    protected readonly settings: SubscriberSettings,
  ) {
    super(pubsub, settings.log);
    this.metrics = new SubscriberMetrics(settings.subscription);
    const read = (): Record<"held" | "paused", number> => ({
      held: this.stats().held,
      paused: Number(Boolean(this.trouble())),
    });
    this.cleanups.push(observe(["held", "paused"], this.metrics.attributes, read));
    void this.checkDeadLetterTopic();
  }

  abstract stats(): { readonly held: number };

  protected fail(error: Error): void {
    if (this.stopped) return;
    this.failure = error;
    this.log("error", error.message);
    void this.stop().then(() => process.nextTick(() => (this as EventEmitter).emit("error", error)));
  }

  /** True once the copy is on the dead-letter topic, and the original may be acked. */
  protected async deadLetter(
    message: IncomingMessage,
    event: ReceivedEvent,
    error: Error,
    blocksKey = false,
  ): Promise<boolean> {
    const { deadLetterTopic, subscription } = this.settings;
    if (!deadLetterTopic) return false;
    try {
      const failure = { subscription, attempts: event.attempt, reason: `${error.name}: ${error.message}`, blocksKey };
      await traceOnward("copy", deadLetterTopic, event, (span) =>
        withMessageId(publishDeadLetter(this.pubsub, deadLetterTopic, message, failure, span), span),
      );
      const { eventId, key, attempt } = event;
      const text = blocksKey ? "Dead-lettered an event and blocked its key" : "Dead-lettered an event";
      this.log("error", text, { eventId, key, attempt, error });
      return true;
    } catch (cause) {
      const text = `Message ${message.id} could not be dead-lettered, so it is not acked. ${asError(cause).message}`;
      this.warn(new Error(text, { cause }));
      return false;
    }
  }

  /** Without this, a wrong name would show only at the first poison. */
  private async checkDeadLetterTopic(): Promise<void> {
    const { deadLetterTopic, strictOrder } = this.settings;
    if (!deadLetterTopic) return;
    try {
      const topic = await fullName(this.pubsub, "topics", deadLetterTopic);
      const client = await rpcClient(this.pubsub, "PublisherClient");
      await client.getTopic({ topic }, { retry: null, timeout: TOPIC_CHECK_MS });
    } catch (error) {
      // The publisher's role cannot read a topic, so no other answer says anything.
      if (statusOf(error) !== STATUS.notFound) return;
      const why = `deadLetterTopic ${deadLetterTopic} does not exist`;
      const fix = "Check the name and the project, and that the stack is deployed.";
      if (strictOrder) this.fail(cannotKeepOrder(why, fix));
      else this.warn(new Error(`${why}. ${fix}`));
    }
  }
}
