import type { PubSub } from "@google-cloud/pubsub";
import { EventEmitter } from "node:events";
import { asError } from "./errors";
import type { Log } from "./log";
import { MAX_TIMER_MS, refuseUnknown } from "./options";
import { requireSupported, type PubSubInstance } from "./transport/connection";

export interface ServiceEvents {
  /** The service goes on, but someone should look. Each warning is also logged. */
  warning: [warning: Error];
}

export interface StopOptions {
  /** Gives up after this long: aborts running work's signal, and hands back what is unfinished. Default: no limit. */
  readonly timeoutMs?: number;
}

export interface Health {
  /** `paused` ends by itself, so restarting the process does not help. `failed` does not end. */
  readonly status: "starting" | "ok" | "paused" | "stopped" | "failed";
  /** Why it is paused, or has failed. */
  readonly reason?: string;
}

/** How long `stop`, once out of time, still waits for Pub/Sub to take its acks and what it hands back. */
const LAST_WORDS_MS = 3000;

/** What all that runs in the background shares: events, warnings and stopping once. */
export abstract class Service<Events extends Record<keyof Events, unknown[]>> extends EventEmitter<Events> {
  protected readonly pubsub: PubSub;
  /** When `stop` runs out of time, by `performance.now()`. */
  protected stopsAt = Infinity;
  protected stopped?: Promise<void>;
  /** Why it has stopped by itself. */
  protected failure: Error | undefined;
  /** Called as it stops. */
  protected readonly cleanups: (() => void)[] = [];
  /** Resolves when `stop` has run out of time. */
  protected readonly outOfTime: Promise<void>;
  private timeIsUp = (): void => {};

  protected constructor(
    pubsub: PubSubInstance,
    protected readonly log: Log,
  ) {
    super();
    this.pubsub = requireSupported(pubsub);
    this.outOfTime = new Promise((resolve) => (this.timeIsUp = resolve));
  }

  /** Ends intake, finishes its work, flushes acks and hands back the rest. It never rejects. */
  async stop(options: StopOptions = {}): Promise<void> {
    const timeoutMs = this.timeoutOf(options);
    for (const cleanup of this.cleanups.splice(0)) cleanup();
    this.stopsAt = Math.min(this.stopsAt, performance.now() + timeoutMs);
    let timer: NodeJS.Timeout | undefined;
    await new Promise<void>((resolve) => {
      const giveUp = (): void => {
        this.warn(new Error("Stopped without an answer from Pub/Sub. What was not acked comes again."));
        resolve();
      };
      const timeOut = (): void => {
        this.abandon();
        this.timeIsUp();
        timer = setTimeout(giveUp, LAST_WORDS_MS);
      };
      timer = setTimeout(timeOut, Math.min(timeoutMs, MAX_TIMER_MS));
      void (this.stopped ??= this.drain().catch((error) => this.warn(asError(error)))).then(resolve);
    });
    clearTimeout(timer);
  }

  /** For a probe. It makes no call. */
  health(): Health {
    if (this.failure) return { status: "failed", reason: this.failure.message };
    if (this.stopped) return { status: "stopped" };
    const trouble = this.trouble();
    if (trouble) return { status: "paused", reason: trouble.message };
    return { status: this.hasStarted() ? "ok" : "starting" };
  }

  /** What it is waiting out, if anything. */
  protected abstract trouble(): Error | undefined;

  protected abstract hasStarted(): boolean;

  /** Does the work of `stop`. It waits for running work only until `outOfTime`. */
  protected abstract drain(): Promise<void>;

  /** Calls off running work. */
  protected abstract abandon(): void;

  /** Emits outside the caller's stack, so that a listener that throws cannot derail a message. */
  protected notify<K extends keyof Events & string>(name: K, ...args: Events[K]): void {
    const emitter = this as EventEmitter;
    if (emitter.listenerCount(name) > 0) queueMicrotask(() => emitter.emit(name, ...args));
  }

  protected warn(warning: Error): void {
    this.log("warn", warning.message);
    (this as unknown as Service<ServiceEvents>).notify("warning", warning);
  }

  /** A stop must go on whatever it is given, so a wrong option is only a warning here. */
  private timeoutOf(options: StopOptions): number {
    try {
      // A signal's listener is called with the signal's name.
      if (typeof options === "object") refuseUnknown(options, { timeoutMs: true });
    } catch (error) {
      this.warn(asError(error));
    }
    return options.timeoutMs ?? MAX_TIMER_MS;
  }
}
