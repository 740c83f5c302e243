import { EVENT_ID, eventIdOf, RESTORE, type Attributes } from "../../../client/attributes";
import { STATUS, statusOf } from "../../../client/errors";
import { messageOf } from "../../../text/errors";
import { CompactMap } from "../disk/compact-map";
import { isDrill, isReminder, type Letter } from "../letter";
import type { Ties } from "../ordering/lineup";
import type { Pass } from "../ordering/pass";
import { Obstacle, STOPPED } from "../problems";
import type { PreparedPass, Run } from "../run/run";
import { stateIn, type Leftovers } from "./leftovers";
import { Pacer } from "./pacer";
import type { Repairer } from "./repair";
import { Audience, type Addressed, type Route, type RouteOptions, type Router } from "./routes";

export interface SendOptions extends RouteOptions {
  /** Messages a second. Default: no limit. */
  readonly rate?: number;
  /** Sends even what a transform of the topic or the subscription has changed once already. */
  readonly allowRetransform?: boolean;
}

export interface SendFindings {
  /** Sent without an `eventId` of their own, so a consumer that had partly handled one cannot tell. */
  readonly withoutEventId: number;
  readonly ties: Ties;
}

interface SenderOptions extends SendOptions {
  readonly leftovers?: readonly Leftovers[];
  readonly repairer?: Repairer;
  /** The letters come from the bucket. */
  readonly restores?: boolean;
}

/** A letter, and the message that is sent in its place. */
interface Delivery extends Addressed {
  readonly letter: Letter;
  readonly isRepaired: boolean;
}

const BEHIND_A_GAP = new Obstacle("an earlier message of its key was not replayed", "skipped");
const REMINDED =
  "A reminder of blocked keys is no event, so it was only taken off. `dlq status --store` counts those keys.";
const A_DRILL = new Obstacle("a drill's message is never replayed", "skipped");

/** Publishes dead letters to their sources, each key in order, and settles each one after Pub/Sub has confirmed it. */
export class Sender {
  private withoutEventId = 0;
  private readonly pacer: Pacer;
  /** The lanes in which a message stayed behind. Their later batches must not overtake it. */
  private readonly gaps = new CompactMap();
  private readonly brokenRoutes = new Set<Route>();
  /** By subscription and event ID, when each letter that it sent had reached the drain. */
  private readonly sent = new CompactMap(["deadLetteredAt"]);

  constructor(
    private readonly run: Run,
    private readonly router: Router,
    private readonly options: SenderOptions,
  ) {
    this.pacer = new Pacer(options.rate);
  }

  get findings(): SendFindings {
    return { withoutEventId: this.withoutEventId, ties: this.run.lineup.ties };
  }

  /** Whether a letter is one of this run's replays, dead-lettered again. Both times are Google's, not this machine's. */
  isBounce(letter: Letter): boolean {
    const row = this.sent.size > 0 ? this.sent.find(`${letter.source} ${eventIdOf(letter)}`) : -1;
    return row >= 0 && letter.originalTime > this.sent.get(row, "deadLetteredAt");
  }

  /** Throws a `FanoutError` before anything is sent. */
  readonly prepare = async (pass: Pass): Promise<PreparedPass> => {
    const audience = new Audience();
    let isIsolated = true;
    for (const letter of pass.samples()) {
      const route = await this.router.routeOf(letter);
      if (route instanceof Obstacle) continue;
      audience.add({ route, siblings: [] });
      isIsolated &&= route.isIsolated;
    }
    // Whether a sibling without the replay clause would get a message depends on the message's attributes.
    if (!isIsolated) {
      await pass.visit(async (letter) => {
        const route = await this.router.routeOf(letter);
        if (route instanceof Obstacle || isDrill(letter)) return;
        const addressed = route.addressFor(letter);
        if (!(addressed instanceof Obstacle)) audience.add(addressed);
      });
    }
    const targets = audience.approve(this.options);
    if (this.run.ledger.passes === 0) for (const each of this.options.leftovers ?? []) await each.load();
    return { targets, act: () => pass.inOrder(this.pacer.batchSize, (letters, lane) => this.take(letters, lane)) };
  };

  /** Deals with one batch of a lane. Each stage passes on only the letters that are ahead of its first failure. */
  private async take(letters: readonly Letter[], lane: string): Promise<void> {
    const { ledger, signal } = this.run;
    if (signal.aborted) return ledger.undone(letters, STOPPED);
    const ready = await this.address(letters, lane);
    const recorded = await this.keepOriginals(ready, lane);
    await this.sendInOrder(recorded, lane);
  }

  /** Counts letters that stay, and keeps the later ones of their key behind them. */
  private leave(letters: readonly Letter[], obstacle: Obstacle, lane: string): void {
    this.run.ledger.undone(letters, obstacle);
    if (letters.some(({ orderingKey }) => orderingKey)) this.gaps.add(lane);
  }

  private async address(letters: readonly Letter[], lane: string): Promise<Delivery[]> {
    const ready: Delivery[] = [];
    const sentBefore: Letter[] = [];
    for (const letter of letters) {
      const state = await stateIn(this.options.leftovers ?? [], letter);
      if (isReminder(letter)) this.run.notes.add(REMINDED);
      if (state === "sent" || isReminder(letter)) sentBefore.push(letter);
      else if (this.gaps.has(lane)) this.run.ledger.undone([letter], BEHIND_A_GAP);
      else if (isDrill(letter)) this.run.ledger.undone([letter], A_DRILL);
      else {
        const delivery =
          state instanceof Obstacle ? state : await this.deliveryOf(letter, { isRecorded: state === "recorded" });
        if (delivery instanceof Obstacle) this.leave([letter], delivery, lane);
        else ready.push(delivery);
      }
    }
    if (sentBefore.length > 0) await this.run.settle(sentBefore, "replayed");
    return ready;
  }

  private async deliveryOf(letter: Letter, { isRecorded }: { isRecorded: boolean }): Promise<Delivery | Obstacle> {
    const route = await this.router.routeOf(letter);
    if (route instanceof Obstacle) return route;
    const retransform = route.retransformOf(letter, this.options);
    if (retransform) return retransform;
    const repaired = await this.options.repairer?.repair(letter);
    if (repaired instanceof Obstacle) return repaired;
    // A quarantine, also one that broke off, may have had the consumer record the event as skipped.
    const marks: Attributes = this.options.restores || isRecorded ? { [RESTORE]: "true" } : {};
    const addressed = route.addressFor(letter, repaired, marks);
    if (addressed instanceof Obstacle) return addressed;
    const { message, siblings } = addressed;
    if (siblings.length > 0 && !this.options.allowFanout)
      return new Obstacle(`with its new attributes it would also reach ${siblings[0]}; see --allow-fanout`);
    return { route, message, siblings, letter, isRepaired: repaired !== undefined };
  }

  /** A repaired message goes on only once its original is in the bucket. */
  private async keepOriginals(deliveries: Delivery[], lane: string): Promise<Delivery[]> {
    const { repairer } = this.options;
    if (!repairer) return deliveries;
    const obstacles = await Promise.all(
      deliveries.map(async ({ letter, isRepaired }) => (isRepaired ? repairer.keep(letter) : undefined)),
    );
    let hasGap = false;
    return deliveries.filter(({ letter }, index) => {
      const obstacle = hasGap ? BEHIND_A_GAP : obstacles[index];
      if (!obstacle) return true;
      this.leave([letter], obstacle, lane);
      hasGap = Boolean(letter.orderingKey);
      return false;
    });
  }

  /** False if one of the deliveries stayed, and its key must go no further. */
  private async sendInOrder(deliveries: readonly Delivery[], lane: string): Promise<boolean> {
    let goesOn = true;
    for (const request of this.pacer.requestsOf(deliveries)) {
      if (goesOn) goesOn = await this.send(request, lane);
      else this.run.ledger.undone(lettersOf(request), BEHIND_A_GAP);
    }
    return goesOn;
  }

  /** Publishes one request, and settles its letters. False if the key must go no further. */
  private async send(request: [Delivery, ...Delivery[]], lane: string): Promise<boolean> {
    const { run, sent } = this;
    const [{ route, letter: first }] = request;
    const letters = lettersOf(request);
    if (!run.options.dryRun && !this.brokenRoutes.has(route)) await this.pacer.wait(request.length, run.signal);
    // Whatever is behind these letters is skipped for the same reason.
    if (!(await run.mayGoOn())) {
      run.ledger.undone(letters, STOPPED);
      return true;
    }
    if (this.brokenRoutes.has(route)) {
      run.ledger.undone(letters, new Obstacle(`a publish for ${route.name} had failed`, "skipped"));
      return true;
    }

    for (const letter of letters)
      sent.set(
        sent.add(`${route.subscription.path} ${eventIdOf(letter)}`),
        "deadLetteredAt",
        letter.publishTime.getTime(),
      );
    try {
      const messages = request.map(({ message }) => message);
      if (!run.options.dryRun) await route.publish(messages, run);
    } catch (error) {
      const isAboutAMessage = statusOf(error) === STATUS.invalidArgument;
      if (isAboutAMessage && request.length > 1) return this.sendInHalves(request, lane);
      if (!isAboutAMessage) this.brokenRoutes.add(route);
      this.leave(letters, new Obstacle(messageOf(error)), lane);
      return !first.orderingKey;
    }

    this.withoutEventId += letters.filter(({ attributes }) => !attributes[EVENT_ID]).length;
    await run.settle(letters, "replayed", async () => {
      await this.options.repairer?.markSent(lettersOf(request.filter(({ isRepaired }) => isRepaired)));
      for (const each of this.options.leftovers ?? []) await each.markSent(letters);
    });
    return true;
  }

  /** One message that misfits the topic's schema fails its whole request. Halving finds that message. */
  private async sendInHalves(request: readonly Delivery[], lane: string): Promise<boolean> {
    const half = Math.ceil(request.length / 2);
    if (await this.sendInOrder(request.slice(0, half), lane)) return this.sendInOrder(request.slice(half), lane);
    this.run.ledger.undone(lettersOf(request.slice(half)), BEHIND_A_GAP);
    return false;
  }
}

const lettersOf = (deliveries: readonly Delivery[]): Letter[] => deliveries.map(({ letter }) => letter);
