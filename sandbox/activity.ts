// What has lately happened to messages, for the console's live tail. Google has no such API.
import type { PubsubMessage } from "./pubsub/protos";
import { idOf } from "./resources";
import { route, type Route } from "./server/rest";

export interface Happening {
  /** Counts up from 1. */
  readonly number: number;
  readonly at: number;
  readonly kind: "published" | "dead-lettered" | "delivered" | "failed" | "acked";
  /** The short name of the topic or the subscription. */
  readonly on: string;
  readonly eventId: string;
  readonly key?: string;
  readonly reason?: string;
}

const KEPT = 500;

export class Activity {
  private readonly happenings: Happening[] = [];
  private count = 0;
  /** Nothing is kept until someone has asked. */
  private isWatched = false;

  note(kind: Happening["kind"], resource: string, { messageId, attributes, orderingKey }: PubsubMessage): void {
    if (!this.isWatched) return;
    const isDeadLetter = kind === "published" && attributes?.CloudPubSubDeadLetterSourceSubscription;
    this.happenings.push({
      number: ++this.count,
      at: Date.now(),
      kind: isDeadLetter ? "dead-lettered" : kind,
      on: idOf(resource),
      eventId: attributes?.eventId || messageId || "",
      key: orderingKey || undefined,
      reason: isDeadLetter ? attributes.deadLetterReason : undefined,
    });
    if (this.happenings.length >= 2 * KEPT) this.happenings.splice(0, KEPT);
  }

  route(): Route {
    return route("sandbox.activity.list", "GET /sandbox/v1/activity", () => {
      this.isWatched = true;
      return { happenings: this.happenings.slice(-KEPT) };
    });
  }
}
