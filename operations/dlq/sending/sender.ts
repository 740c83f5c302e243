import { setImmediate } from "node:timers/promises";
import { eventIdOf, messageBytes, type OutgoingMessage } from "../../../client/attributes";
import { asError, STATUS, statusOf } from "../../../client/errors";
import { isDrill, type Letter } from "../letter";
import { CompactMap } from "../ordering/compact-map";
import { batches, type Batch, type Pass, type Ties } from "../ordering/pass";
import { STOPPED } from "../outcome";
import { Groups } from "../reading/groups";
import type { Run, Step } from "../run";
import { Audience } from "./audience";
import { Pacer } from "./pacer";
import { Packets, receiptOf, type Packet, type Receipt } from "./packets";
import type { Repairer } from "./repair";
import { outgoing, type Route, type Router } from "./routes";

export interface SendOptions {
  /** Sends even what a sibling subscription would get too. */
  readonly allowFanout?: boolean;
  /** Messages a second. Default: no limit. */
  readonly rate?: number;
  /** The subscription for dead letters whose source is missing, gone or not on this queue. */
  readonly to?: string;
}

export interface SendFindings {
  /** Sent without an `eventId` of their own, so a consumer that had partly handled one cannot tell. */
  readonly withoutEventId: number;
  readonly ties: Ties;
}

export interface SenderOptions extends SendOptions {
  /** Whether the next three have anything to do for any of these. */
  readonly concerns?: (ids: readonly string[]) => Promise<boolean>;
  /** Says why a message must stay. */
  readonly bars?: (letter: Letter) => Promise<string | undefined>;
  /** Whether an earlier command is known to have published it, so that only its ack is missing. */
  readonly isOut?: (letter: Letter) => Promise<boolean>;
  /** Runs between a batch's publish and its ack. */
  readonly onSent?: (letters: readonly Letter[]) => Promise<void>;
  readonly repairer?: Repairer;
}

interface Delivery {
  readonly letter: Letter;
  readonly route: Route;
  readonly message: OutgoingMessage;
  readonly isRepaired: boolean;
}

/** One request, and what follows it. */
interface Shipment {
  readonly route: Route;
  readonly hasKey: boolean;
  readonly receipts: readonly Receipt[];
  readonly request: OutgoingMessage[] | Uint8Array;
  readonly settle: () => Promise<void>;
  /** One message that misfits the topic's schema fails its whole request. Sending it in parts finds that one. */
  readonly inParts?: () => Promise<boolean>;
}

const BEHIND_A_GAP = "an earlier message of its key was not replayed";

/**
 * Publishes dead letters to their sources, each key in order, and settles each one after Pub/Sub has confirmed it.
 * Each method that sends says whether the key may go on.
 */
export class Sender {
  private withoutEventId = 0;
  private readonly pacer: Pacer;
  private readonly packets: Packets;
  /** Lanes of which a message stayed behind. Their later ones must not overtake it. */
  private readonly gaps = new CompactMap<never>();
  private readonly brokenRoutes = new Set<Route>();
  private readonly sent = new CompactMap(["deadLetteredAt"]);

  constructor(
    private readonly run: Run,
    private readonly router: Router,
    private readonly options: SenderOptions,
  ) {
    this.pacer = new Pacer(options.rate);
    this.packets = new Packets(run.file);
  }

  get findings(): SendFindings {
    return { withoutEventId: this.withoutEventId, ties: this.run.lineup.ties };
  }

  /** Whether this is one of our replays, dead-lettered again. Both times are Google's, so our clock plays no part. */
  isBounce(letter: Letter): boolean {
    const row = this.sent.size > 0 ? this.sent.find(`${letter.source} ${eventIdOf(letter)}`) : -1;
    return row >= 0 && letter.originalTime > this.sent.get(row, "deadLetteredAt");
  }

  /** Encodes requests in time that would be spent waiting. It sends nothing, and leaves any odd batch for its turn. */
  async packAhead(hasTime: () => boolean): Promise<void> {
    if (!hasTime()) return;
    for (const batch of this.run.lineup.likelyPass().batches(this.pacer.batchSize)) {
      const packet = await this.pack(batch.letters());
      if (packet) this.packets.add(batch, packet);
      await setImmediate();
      if (!hasTime()) return;
    }
  }

  /** Throws a `FanoutError` before anything is sent. */
  async prepare(pass: Pass): Promise<Step> {
    const audience = new Audience();
    let isIsolated = true;
    for (const letter of pass.samples()) {
      const route = await this.router.routeOf(letter);
      if (typeof route === "string") continue;
      audience.add(route, []);
      isIsolated &&= route.isIsolated;
    }
    // Whether another sibling would get a message depends on its attributes.
    if (!isIsolated) {
      await pass.visit(async (letter) => {
        const route = await this.router.routeOf(letter);
        if (typeof route === "string" || isDrill(letter)) return;
        const addressed = route.addressFor(letter);
        if (typeof addressed === "object") audience.add(route, addressed.siblings);
      });
    }
    const act = (): Promise<void> => pass.inOrder(this.pacer.batchSize, (batch) => this.take(batch));
    return { targets: audience.approve(this.run, this.options), act };
  }

  private async pack(letters: readonly Letter[]): Promise<Packet | undefined> {
    const groups = new Groups(this.run.previewer);
    const all: Delivery[] = [];
    for (const letter of letters) {
      const delivery = isDrill(letter) ? undefined : await this.deliveryOf(letter, {});
      if (typeof delivery !== "object") return undefined;
      all.push(delivery);
      groups.add(letter);
    }
    const { source, orderingKey } = letters[0]!;
    const request = all[0]!.route.encode(all.map(({ message }) => message));
    return { source, hasKey: Boolean(orderingKey), letters: letters.map(receiptOf), groups: groups.counted, request };
  }

  private async take(batch: Batch): Promise<void> {
    const { lane, ids, letters } = batch;
    if (this.run.signal.aborted) return this.run.ledger.undone(letters(), "skipped", STOPPED);
    const isOpen = this.gaps.size === 0 || this.gaps.find(lane) < 0;
    const packet = isOpen ? this.packets.find(batch) : undefined;
    const isReady = packet && !(await this.options.concerns?.(ids));
    const goesOn = await (isReady ? this.sendPacket(packet, batch) : this.sendLetters(letters(), isOpen));
    if (!goesOn) this.gaps.add(lane);
  }

  private async sendLetters(letters: readonly Letter[], isOpen: boolean): Promise<boolean> {
    const { ledger } = this.run;
    const { isOut } = this.options;
    const hasKey = Boolean(letters[0]!.orderingKey);
    const fail = (letter: Letter, why: string): void => {
      ledger.undone([letter], "failed", why);
      isOpen = !hasKey;
    };
    const ready: Delivery[] = [];
    const out: Letter[] = [];
    for (const letter of letters) {
      if (isOut && (await isOut(letter))) {
        out.push(letter);
        continue;
      }
      const delivery = isOpen && !isDrill(letter) ? await this.deliveryOf(letter) : undefined;
      if (typeof delivery === "object") ready.push(delivery);
      else if (delivery) fail(letter, delivery);
      else ledger.undone([letter], "skipped", isOpen ? "a drill's message is never replayed" : BEHIND_A_GAP);
    }
    if (out.length > 0) await this.run.settle(out, "replayed");
    const kept = await this.keepOriginals(ready, fail);
    const isSent = await this.sendInOrder(batches(kept, this.pacer.batchSize, ({ message }) => messageBytes(message)));
    return isOpen && isSent;
  }

  /** A string says why it cannot be sent. */
  private async deliveryOf(letter: Letter, { bars, repairer } = this.options): Promise<Delivery | string> {
    const route = await this.router.routeOf(letter);
    if (typeof route === "string") return route;
    const change = (bars && (await bars(letter))) ?? (repairer && (await repairer.repair(letter)));
    if (typeof change === "string") return change;
    const addressed = route.addressFor(letter, change ?? outgoing(letter));
    if (typeof addressed === "string") return addressed;
    if (addressed.siblings.length > 0 && !this.options.allowFanout)
      return `with its new attributes it would also reach ${addressed.siblings[0]}; see --allow-fanout`;
    return { letter, route, message: addressed.message, isRepaired: change !== undefined };
  }

  /** Those that may go on: a repaired message only once its original is in the bucket. */
  private async keepOriginals(all: Delivery[], fail: (letter: Letter, why: string) => void): Promise<Delivery[]> {
    const { repairer } = this.options;
    if (!repairer) return all;
    const faults = await Promise.all(all.map(async ({ letter, isRepaired }) => isRepaired && repairer.keep(letter)));
    const first = faults.findIndex(Boolean);
    return all.filter(({ letter }, index) => {
      const [fault, isBehind] = [faults[index], Boolean(letter.orderingKey) && first >= 0 && index > first];
      if (isBehind) this.run.ledger.undone([letter], "skipped", BEHIND_A_GAP);
      else if (fault === STOPPED) this.run.ledger.undone([letter], "skipped", fault);
      else if (fault) fail(letter, fault);
      return !isBehind && !fault;
    });
  }

  private async sendInOrder(series: Iterable<Delivery[]>): Promise<boolean> {
    let isOpen = true;
    for (const batch of series) {
      if (isOpen) isOpen = await this.sendDeliveries(batch);
      else this.run.ledger.undone(lettersOf(batch), "skipped", BEHIND_A_GAP);
    }
    return isOpen;
  }

  private sendDeliveries(batch: Delivery[]): Promise<boolean> {
    const { repairer, onSent } = this.options;
    const letters = lettersOf(batch);
    const half = Math.ceil(batch.length / 2);
    const mark = async (): Promise<void> => {
      await repairer?.markSent(lettersOf(batch.filter(({ isRepaired }) => isRepaired)));
      await onSent?.(letters);
    };
    return this.send({
      route: batch[0]!.route,
      hasKey: Boolean(letters[0]!.orderingKey),
      receipts: letters.map(receiptOf),
      request: batch.map(({ message }) => message),
      settle: () => this.run.settle(letters, "replayed", mark),
      inParts: batch.length > 1 ? () => this.sendInOrder([batch.slice(0, half), batch.slice(half)]) : undefined,
    });
  }

  private async sendPacket(packet: Packet, { letters }: Batch): Promise<boolean> {
    return this.send({
      route: (await this.router.routeOf(packet)) as Route,
      hasKey: packet.hasKey,
      receipts: packet.letters,
      request: packet.request,
      settle: () => this.run.settle(packet, "replayed"),
      inParts: () => this.sendLetters(letters(), true),
    });
  }

  private async send({ route, hasKey, receipts, request, settle, inParts }: Shipment): Promise<boolean> {
    const { run, sent } = this;
    if (!run.options.dryRun && !this.brokenRoutes.has(route)) await this.pacer.wait(receipts.length, run.signal);
    if (run.signal.aborted || this.brokenRoutes.has(route)) {
      run.ledger.undone(receipts, "skipped", run.signal.aborted ? STOPPED : `a publish for ${route.name} had failed`);
      return true;
    }
    for (const { eventId, deadLetteredAt } of receipts)
      sent.set(sent.add(`${route.subscription.path} ${eventId}`), "deadLetteredAt", deadLetteredAt);
    try {
      const confirmed = run.options.dryRun ? receipts : await route.publish(request);
      if (confirmed.length !== receipts.length) throw new Error("Pub/Sub did not confirm every message of a request");
    } catch (error) {
      const isAboutAMessage = statusOf(error) === STATUS.invalidArgument;
      if (isAboutAMessage && inParts) return inParts();
      run.ledger.undone(receipts, "failed", asError(error).message);
      if (!isAboutAMessage) this.brokenRoutes.add(route);
      return !hasKey;
    }
    this.withoutEventId += receipts.filter(({ hasEventId }) => !hasEventId).length;
    await settle();
    return true;
  }
}

const lettersOf = (batch: readonly Delivery[]): Letter[] => batch.map(({ letter }) => letter);
