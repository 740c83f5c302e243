import { SKIP } from "../../../client/attributes";
import { asError } from "../../../client/errors";
import type { Connection } from "../../google";
import { blocksKey, type Letter } from "../letter";
import { STOPPED, type Outcome } from "../outcome";
import type { Pass } from "../ordering/pass";
import { findQueue } from "../queue";
import { Run, type Job, type RunOptions, type Step } from "../run";
import { Audience } from "../sending/audience";
import { outgoing, Router, type Addressed, type Route } from "../sending/routes";
import type { SendOptions } from "../sending/sender";
import { Archive } from "../storage/archive";
import { record } from "../storage/record";

export interface QuarantineOptions extends RunOptions, Omit<SendOptions, "rate"> {
  readonly reason: string;
  readonly ticket?: string;
  /** Lets each key that one of the messages blocks go on without it. */
  readonly unblock?: boolean;
  /** Quarantines such a message, and leaves its key blocked until it is restored. */
  readonly keepBlocked?: boolean;
}

export interface QuarantineOutcome extends Outcome {
  /** Of those quarantined, how many had blocked their key, by what became of the key. */
  readonly keys: { unblocked: number; stillBlocked: number };
}

/** Each batch is acked as one. */
const BATCH = 100;
const BLOCKS =
  "it blocks its key; add --unblock to let the key go on without it, or --keep-blocked to have the key wait for a restore";

/** Writes each selected dead letter to the bucket, and only then takes it off the drain. */
export async function quarantine(connection: Connection, options: QuarantineOptions): Promise<QuarantineOutcome> {
  const queue = await findQueue(connection, options);
  const archive = await Archive.open(queue, options);
  const run = new Run(queue, options);
  const job = new Quarantine(run, archive, options, options.unblock ? await Router.open(queue, options.to) : undefined);
  return { ...(await run.work(job)), keys: job.keys };
}

export class Quarantine implements Job {
  readonly command = "quarantine";
  readonly keys = { unblocked: 0, stillBlocked: 0 };

  /** With `unblocker`, it unblocks keys. */
  constructor(
    private readonly run: Run,
    private readonly archive: Archive,
    private readonly options: Omit<QuarantineOptions, "name">,
    private readonly unblocker?: Router,
  ) {}

  readonly prepare = async (pass: Pass): Promise<Step> => {
    const audience = new Audience();
    if (this.unblocker) {
      await pass.visit(async (letter) => {
        const skip = await this.skipOf(letter);
        if (typeof skip === "object") audience.add(skip.route, skip.siblings);
      });
    }
    const act = (): Promise<void> =>
      pass.inAnyOrder(BATCH, async (letters) => {
        const moved = await Promise.all(letters.map((letter) => this.move(letter)));
        await this.run.settle(
          letters.filter((_, index) => moved[index]),
          "quarantined",
        );
      });
    return { targets: [this.archive.address, ...audience.approve(this.run, this.options)], act };
  };

  /** Whether it may be acked. The record comes first, so that no key goes on past a message that is kept nowhere. */
  private async move(letter: Letter): Promise<boolean> {
    const { run, archive } = this;
    const { reason, ticket } = this.options;
    const skip = await this.skipOf(letter);
    let fault = typeof skip === "string" ? skip : await record(run, archive, letter, { reason, ticket });
    if (!fault && typeof skip === "object" && !run.options.dryRun)
      await archive.inTurn(() => skip.route.publish([skip.message])).catch((error) => (fault = asError(error).message));
    if (fault) run.ledger.undone([letter], fault === STOPPED ? "skipped" : "failed", fault);
    else if (blocksKey(letter)) this.keys[skip ? "unblocked" : "stillBlocked"]++;
    return !fault;
  }

  /** What unblocks its key: the message itself, marked to be skipped. A string says why it must stay on the drain. */
  private async skipOf(letter: Letter): Promise<(Addressed & { route: Route }) | string | undefined> {
    if (!blocksKey(letter) || this.options.keepBlocked) return undefined;
    const route = (await this.unblocker?.routeOf(letter)) ?? BLOCKS;
    if (typeof route === "string") return route;
    const message = outgoing(letter);
    const addressed = route.addressFor(letter, { ...message, attributes: { ...message.attributes, [SKIP]: "true" } });
    return typeof addressed === "string" ? addressed : { ...addressed, route };
  }
}
