import type { IncomingMessage } from "../attributes";
import { asError } from "../errors";
import { Job } from "../processing/job";
import type { ProcessingEvents, ProcessingStats } from "../processing/host";
import { Processor } from "../processing/processor";
import { RecentMap } from "../recent-map";
import { Subscriber } from "../subscriber";
import { shortName, type PubSubInstance } from "../transport/connection";
import { Warnings } from "../log";
import type { PushSettings } from "./options";
import { readPush, Refusal, type PushRequest } from "./request";
import { TokenCheck } from "./token";
import { identified } from "../processing/event-id";
import type { Health } from "../service";

export interface PushEvents extends Omit<ProcessingEvents, "error"> {}

export interface PushStats extends ProcessingStats {
  /** Events in hand now, running or waiting. */
  readonly held: number;
  /** Requests that got 503, for Pub/Sub to send again. */
  readonly nacked: number;
  /** Requests that got a 4xx. */
  readonly rejected: number;
}

/** What to answer a request with, whatever the framework. */
export interface Answer {
  readonly status: number;
  readonly text?: string;
}

/** The share of the ack deadline for which a request may wait. */
const WAITING_SHARE = 0.9;
const REMEMBERED_EVENTS = 20_000;

/** Turns each request into a job for the processor, and the job's end into a status. */
export class Receiver<Transaction> extends Subscriber<ProcessingEvents> {
  declare protected readonly settings: PushSettings<Transaction>;
  private readonly processor: Processor<Transaction>;
  private readonly tokens: TokenCheck | false;
  private readonly warnings = new Warnings((warning) => this.warn(warning));
  /** Each job in hand, with the promise of its answer. */
  private readonly jobs = new Map<Job, Promise<unknown>>();
  /** By key, the job that has the turn. */
  private readonly turns = new Map<string, Promise<unknown>>();
  /** By event, the attempts that it has spent here in earlier deliveries. */
  private readonly spent = new RecentMap<number>(REMEMBERED_EVENTS);
  private readonly counts = { nacked: 0, rejected: 0 };
  private starting: Promise<void> | undefined;
  private startError: Error | undefined;
  private isStarted = false;

  constructor(pubsub: PubSubInstance, settings: PushSettings<Transaction>) {
    super(pubsub, settings);
    this.tokens = settings.verify && new TokenCheck(this.pubsub, settings.verify);
    this.processor = new Processor(settings, {
      notify: (name, ...args) => this.notify(name, ...args),
      deadLetter: (...args) => this.deadLetter(...args),
      pubsub: this.pubsub,
      metrics: this.metrics,
      deadline: () => this.stopsAt,
      warn: (warning) => this.warn(warning),
      holdsRedelivery: () => false,
    });
    // Each request tries again, and gets 503 for as long as this fails.
    this.start().catch((error: Error) => this.stopped ?? this.warn(error));
  }

  stats(): PushStats {
    return { held: this.jobs.size, ...this.processor.stats(), ...this.counts };
  }

  /** It never rejects. */
  async answer(request: PushRequest): Promise<Answer> {
    const answer = await this.judge(request).catch((error: unknown) => this.answerTo(asError(error)));
    if (answer.status === 503) this.counts.nacked++;
    return answer;
  }

  /** A push handler that has refused to start tries again at each request, so that is no lasting failure. */
  override health(): Health {
    return this.startError && !this.stopped ? { status: "failed", reason: this.startError.message } : super.health();
  }

  protected trouble(): Error | undefined {
    return this.processor.outage;
  }

  protected hasStarted(): boolean {
    return this.isStarted;
  }

  protected async drain(): Promise<void> {
    const storedEnded = this.processor.stop();
    for (const job of this.jobs.keys()) if (job.waitsFor) job.cancel(new Error("The push handler is stopping"));
    await Promise.all([Promise.race([storedEnded, this.outOfTime]), ...this.jobs.values()]);
  }

  protected abandon(): void {
    const reason = new Error("The push handler was stopped before the handler finished");
    for (const job of this.jobs.keys()) job.cancel(reason);
    this.processor.abandon(reason);
  }

  /** A listener cannot end its server, which may have other routes. It answers 503 from then on. */
  protected override fail(error: Error): void {
    if (this.stopped) return;
    this.failure = error;
    this.warn(error);
  }

  private start(): Promise<void> {
    this.starting ??= this.processor.start(this.pubsub).then(
      () => {
        this.startError = undefined;
        this.isStarted = true;
      },
      (error: unknown) => {
        this.starting = undefined;
        this.startError = asError(error);
        throw error;
      },
    );
    return this.starting;
  }

  private async judge(request: PushRequest): Promise<Answer> {
    const waitUntil = performance.now() + this.settings.ackDeadlineSeconds * 1000 * WAITING_SHARE;
    if (request.method !== "POST") throw new Refusal(405, "It is not a POST.");
    if (this.tokens) await this.tokens.require(request.headers.authorization);
    const { message, subscription } = await readPush(request, this.settings.maxBodyBytes);
    this.metrics.received(1);
    this.noteSender(subscription);
    await this.start();
    if (this.failure) throw this.failure;
    const waitMs = Math.max(0, waitUntil - performance.now());
    const isSettled = !this.stopped && (await this.handle(identified(message, this.settings.eventId), waitMs));
    return isSettled ? { status: 204 } : { status: 503, text: "Not handled. Send it again." };
  }

  private answerTo(error: Error): Answer {
    const status = error instanceof Refusal ? error.status : 503;
    this.warnings.report(String(status), new Error(`A request got ${status}. ${error.message}`, { cause: error }));
    if (status === 503) return { status, text: "Could not check the request. Send it again." };
    this.counts.rejected++;
    return { status, text: error.message };
  }

  /** It is handled all the same, because a subscription that is being moved has two names. */
  private noteSender(sender: unknown): void {
    const { subscription, identity = subscription } = this.settings;
    if (typeof sender !== "string" || [subscription, identity].map(shortName).includes(shortName(sender))) return;
    const text = `A push from ${JSON.stringify(sender.slice(0, 300))} was taken for one from ${subscription}.`;
    this.warnings.report("sender", new Error(`${text} Give each subscription a pushHandler of its own.`));
  }

  /** True if the message may be acked. */
  private async handle(message: IncomingMessage, waitMs: number): Promise<boolean> {
    let isLate = false;
    const giveBack = (): void => job.cancel(new Error("The push ran out of time"));
    const job = new Job("push", message, () => isLate && giveBack());
    job.spent = this.spent.get(job.eventId) ?? 0;
    const untilDeadlineMs = this.settings.ackDeadlineSeconds * 1000 * (1 - WAITING_SHARE);
    let timer = setTimeout(() => {
      isLate = true;
      if (job.attempt) timer = setTimeout(() => this.warnOfSlowHandler(job), untilDeadlineMs);
      else giveBack();
    }, waitMs);

    const answer = job.unlessCancelled(this.inTurn(job));
    this.jobs.set(job, answer);
    const isSettled = (await answer) === true;
    clearTimeout(timer);
    this.jobs.delete(job);
    if (!isSettled && job.spent > 0) this.spent.set(job.eventId, job.spent);
    else this.spent.delete(job.eventId);
    return isSettled;
  }

  private warnOfSlowHandler({ eventId }: Job): void {
    const text =
      `The handler of event ${JSON.stringify(eventId)} has outlasted the ack deadline of ${this.settings.ackDeadlineSeconds} s. ` +
      "It goes on and counts once, but Google pushes the event again, and in the end puts a copy on the drain. " +
      "Raise the row's ackDeadline, to 10m at most, or use consume.";
    this.warnings.report("slow", new Error(text));
  }

  /** Pub/Sub pushes one message of a key at a time, but a handler may still be running when its redelivery comes. */
  private async inTurn(job: Job): Promise<boolean> {
    const { orderingKey: key } = job.message;
    if (!key) return this.processor.process(job);
    for (let turn; (turn = this.turns.get(key));) {
      void turn.then(() => job.wake());
      await job.sleep("others");
      if (job.cancelled) return false;
    }
    const turn = this.processor.process(job).finally(() => this.turns.delete(key));
    this.turns.set(key, turn);
    return turn;
  }
}
