import type { PubSub } from "@google-cloud/pubsub";
import { setMaxListeners } from "node:events";
import { asError, STATUS, statusOf } from "../errors";
import type { SubscriberSettings } from "../options";
import { pause } from "../pause";
import { Warnings } from "../log";
import { UnconfirmedError } from "./acks";
import { connects } from "./connection";
import { Puller, type PulledMessage, type StreamOptions } from "./puller";

const PULL_CANNOT_WORK = new Set<number | undefined>([
  STATUS.invalidArgument,
  STATUS.notFound,
  STATUS.permissionDenied,
  STATUS.failedPrecondition,
]);
/** Longer than Google holds an empty pull, because one that is given up on may still lease messages. */
const PULL_TIMEOUT_MS = 120_000;
const CALL_TIMEOUT_MS = 10_000;
const MIN_PULL_MS = 100;
const RETRY_MS = { step: 250, max: 5000 };

type Reply = "ack" | "release";

const retryMs = (failures: number): number => Math.min(failures * RETRY_MS.step, RETRY_MS.max);

/** A subscription as a long-running service reads it: failures are reported and outlasted, not thrown. */
export class Feed {
  /** Why Pub/Sub cannot be read now. */
  trouble: Error | undefined;
  hasConnected = false;
  private readonly puller: Puller;
  private readonly retries = new AbortController();
  private readonly warnings: Warnings;
  private failedPulls = 0;
  private hasAnswered = false;

  constructor(
    private readonly pubsub: PubSub,
    private readonly settings: SubscriberSettings,
    warn: (warning: Error) => void,
  ) {
    this.warnings = new Warnings(warn);
    setMaxListeners(0, this.retries.signal);
    this.puller = new Puller(pubsub, settings.subscription, {
      ackDeadlineSeconds: settings.ackDeadlineSeconds,
      callTimeoutMs: CALL_TIMEOUT_MS,
      onRenewalError: (error) => this.warnings.report("renew", error),
    });
  }

  get held(): number {
    return this.puller.held;
  }

  /** One pull, which may bring nothing. It throws only when no later pull can work either. */
  async next(maxMessages: number, signal: AbortSignal): Promise<PulledMessage[]> {
    try {
      if (!this.isWell && !(await this.isConnected(signal))) return [];
      const start = performance.now();
      const messages = await this.puller.pull(maxMessages, { signal, timeoutMs: PULL_TIMEOUT_MS });
      this.warnings.clear("pull");
      this.failedPulls = 0;
      this.trouble = undefined;
      this.hasAnswered = true;
      if (messages.length === 0) await pause(Math.max(0, start + MIN_PULL_MS - performance.now()), signal);
      return messages;
    } catch (error) {
      const status = statusOf(error);
      // A pull with no status never left the process, as when there are no credentials.
      const neverWorked = status === undefined && !this.hasAnswered && this.failedPulls === 0;
      if (PULL_CANNOT_WORK.has(status) || neverWorked || !this.pubsub.isOpen) throw error;
      this.trouble = asError(error);
      this.warnings.report("pull", this.trouble);
      await pause(retryMs(++this.failedPulls), signal);
      return [];
    }
  }

  /** Whether the last pull worked. A stream is opened only then, since pulls are what diagnose and reconnect. */
  get isWell(): boolean {
    return this.hasAnswered && this.failedPulls === 0 && this.pubsub.isOpen;
  }

  /** One stream, until it ends. It never throws. */
  async stream(options: StreamOptions): Promise<void> {
    const start = performance.now();
    await this.puller.stream(options).catch((error: Error) => {
      this.failedPulls++;
      // Google ends every stream sooner or later, with an error of its own. Only gRPC's errors are news.
      if (/connection|ECONN/i.test(error.message)) this.warnings.report("pull", error);
    });
    await pause(Math.max(0, start + MIN_PULL_MS - performance.now()), options.end);
  }

  /** Acks, and tries again for as long as that can help. Leases are renewed meanwhile. */
  ack(messages: readonly PulledMessage[]): Promise<void> {
    return this.insist("ack", messages);
  }

  /** Nacks those of the messages that it still holds, and tries again for as long as that can help. */
  handBack(messages: readonly PulledMessage[]): Promise<void> {
    return this.insist("release", messages);
  }

  /** One try. It returns the messages for which another can help, and lets go of the rest. */
  async tryTo(reply: Reply, messages: readonly PulledMessage[]): Promise<PulledMessage[]> {
    try {
      await this.puller[reply](messages);
      return [];
    } catch (error) {
      if (!(error instanceof UnconfirmedError)) throw error;
      const expired = error.code === STATUS.invalidArgument ? " Their leases may have run out." : "";
      const warning = new Error(`${error.message}${expired} They may come again.`, { cause: error });
      this.warnings.report(`${reply}${expired}`, warning);
      const again = messages.filter(({ ackId }) => error.reasons.get(ackId) === "transient");
      if (!this.retries.signal.aborted) return again;
      this.puller.forget(again);
      return [];
    }
  }

  beforeRetry(failures: number): Promise<void> {
    return pause(retryMs(failures), this.retries.signal);
  }

  /** From now on, an ack or a nack that fails is given up. */
  stopRetrying(): void {
    this.retries.abort();
  }

  /** Stops renewing a lease that a redelivery has replaced. */
  forget(message: PulledMessage): void {
    this.puller.forget([message]);
  }

  /** Hands back all that it holds. Let pulls end first. */
  close(): Promise<void> {
    return this.puller.close();
  }

  private async insist(reply: Reply, messages: readonly PulledMessage[]): Promise<void> {
    let left = await this.tryTo(reply, messages);
    for (let failures = 1; left.length > 0; failures++) {
      await this.beforeRetry(failures);
      left = await this.tryTo(reply, left);
    }
  }

  private async isConnected(signal: AbortSignal): Promise<boolean> {
    let giveUp = (): void => {};
    const connected = await new Promise<boolean>((resolve, reject) => {
      giveUp = () => resolve(false);
      signal.addEventListener("abort", giveUp);
      connects(this.pubsub, "SubscriberClient").then(resolve, reject);
    }).finally(() => signal.removeEventListener("abort", giveUp));
    this.hasConnected ||= connected;
    // An empty pull is held for a long time, so the connection is the first sign of a recovery.
    if (connected) this.trouble = undefined;
    else if (!signal.aborted) {
      this.trouble = new Error(`Could not connect to Pub/Sub for ${this.settings.subscription}. Still trying.`);
      this.warnings.report("pull", this.trouble);
    }
    return connected;
  }
}
