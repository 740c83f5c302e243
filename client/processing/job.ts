import { eventIdOf, type IncomingMessage } from "../attributes";
import type { Attempt } from "./attempt";

/** One event on its way through the processor. Whoever brought it can watch it wait, and call it off. */
export class Job<Message extends IncomingMessage = IncomingMessage> {
  readonly eventId: string;
  /** Why it was called off. */
  cancelled: Error | undefined;
  /** What it is waiting for now: its own backoff, or something that is not its fault. */
  waitsFor: "backoff" | "others" | undefined;
  /** The attempt that is under way. */
  attempt: Attempt | undefined;
  /** The attempts that the event has spent. */
  spent = 0;
  /** The event, or a later one of its key, has spent one of Google's deliveries, or is about to. It should be saved. */
  isAtRisk: boolean;
  private interrupt: (() => void) | undefined;
  private onCancel: (() => void) | undefined;

  constructor(
    readonly source: "pull" | "push" | "store",
    public message: Message,
    /** Told each time that it starts to wait. */
    private readonly onWait?: () => void,
  ) {
    this.eventId = eventIdOf(message);
    this.isAtRisk = message.deliveryAttempt > 1;
  }

  cancel(reason: Error): void {
    this.cancelled ??= reason;
    this.attempt?.abort(reason);
    this.wake();
    this.onCancel?.();
  }

  /** The result of `work`, or undefined as soon as the job is called off. One caller may wait so. */
  unlessCancelled<Result>(work: Promise<Result>): Promise<Result | undefined> {
    return new Promise((resolve, reject) => {
      this.onCancel = () => resolve(undefined);
      work.then(resolve, reject);
    });
  }

  /** Waits until `wake` or `cancel`, or at most `ms`. */
  async sleep(waitsFor: "backoff" | "others", ms?: number): Promise<void> {
    if (this.cancelled) return;
    let timer: NodeJS.Timeout | undefined;
    await new Promise<void>((resolve) => {
      this.interrupt = resolve;
      this.waitsFor = waitsFor;
      if (ms !== undefined) timer = setTimeout(resolve, ms);
      this.onWait?.();
    });
    clearTimeout(timer);
    this.waitsFor = undefined;
    this.interrupt = undefined;
  }

  wake(): void {
    this.interrupt?.();
  }
}
