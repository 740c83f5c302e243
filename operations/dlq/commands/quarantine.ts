import { SKIP } from "../../../client/attributes";
import { messageOf } from "../../../text/errors";
import type { Connection } from "../../google";
import { blocksKey, type Letter } from "../letter";
import type { Pass } from "../ordering/pass";
import { Obstacle } from "../problems";
import { findQueue } from "../queue";
import { Run, type PreparedPass, type RunOptions } from "../run/run";
import type { Outcome } from "../run/outcome";
import { Audience, outgoing, Router, type Addressed, type RouteOptions } from "../sending/routes";
import { Archive } from "../storage/archive";

export interface QuarantineOptions extends RunOptions, RouteOptions {
  readonly reason: string;
  readonly ticket?: string;
  /** Lets each key that one of the messages blocks go on without it. */
  readonly unblock?: boolean;
  /** Quarantines a message that blocks its key, and leaves the key blocked until the message is restored. */
  readonly keepBlocked?: boolean;
}

export interface QuarantineOutcome extends Outcome {
  /** Of those quarantined, how many had blocked their key, by what became of the key. */
  readonly keys: { unblocked: number; stillBlocked: number };
}

/** Each batch is acked as one. */
const BATCH = 100;
const BLOCKS = new Obstacle(
  "it blocks its key; add --unblock to let the key go on without it, or --keep-blocked to have the key wait for a restore",
);

/** Writes each selected dead letter to the bucket, and only then takes it off the drain. */
export async function quarantine(connection: Connection, options: QuarantineOptions): Promise<QuarantineOutcome> {
  const queue = await findQueue(connection, options);
  const archive = await Archive.open(queue, options);
  const unblocker = options.unblock ? await Router.open(queue, options.to) : undefined;
  const run = await Run.begin(queue, options, { name: "quarantine" });
  const { prepare, keys } = new Quarantine(run, archive, options, unblocker);
  return { ...(await run.work({ prepare })), keys };
}

export class Quarantine {
  readonly keys = { unblocked: 0, stillBlocked: 0 };

  /** `unblocker` finds the subscriptions whose keys are to be unblocked. */
  constructor(
    private readonly run: Run,
    private readonly archive: Archive,
    private readonly options: Omit<QuarantineOptions, "name">,
    private readonly unblocker?: Router,
  ) {}

  readonly prepare = async (pass: Pass): Promise<PreparedPass> => {
    const audience = new Audience();
    if (this.unblocker) {
      await pass.visit(async (letter) => {
        const skip = await this.skipOf(letter);
        if (skip && !(skip instanceof Obstacle)) audience.add(skip);
      });
    }
    return {
      targets: [this.archive.address, ...audience.approve(this.options)],
      act: () => pass.inAnyOrder(BATCH, (letters) => this.moveAll(letters)),
    };
  };

  private async moveAll(letters: readonly Letter[]): Promise<void> {
    const obstacles = await Promise.all(letters.map((letter) => this.move(letter)));
    const moved: Letter[] = [];
    for (const [index, letter] of letters.entries()) {
      const obstacle = obstacles[index];
      if (obstacle) this.run.ledger.undone([letter], obstacle);
      else moved.push(letter);
    }
    await this.run.settle(moved, "quarantined");
  }

  /** The record comes first, so that no key goes on past a message that is kept nowhere. */
  private async move(letter: Letter): Promise<Obstacle | undefined> {
    const { run, archive } = this;
    const { reason, ticket } = this.options;
    const skip = await this.skipOf(letter);
    if (skip instanceof Obstacle) return skip;
    const obstacle = await run.record(archive, letter, { reason, ticket });
    if (obstacle) return obstacle;
    try {
      if (skip && !run.options.dryRun) await archive.inTurn(() => skip.route.publish([skip.message], run));
    } catch (error) {
      return new Obstacle(messageOf(error));
    }
    if (blocksKey(letter)) this.keys[skip ? "unblocked" : "stillBlocked"]++;
    return undefined;
  }

  /** What unblocks a letter's key: the message itself, marked to be skipped. Undefined if no key is to be unblocked. */
  private async skipOf(letter: Letter): Promise<Addressed | Obstacle | undefined> {
    if (!blocksKey(letter) || this.options.keepBlocked) return undefined;
    const route = (await this.unblocker?.routeOf(letter)) ?? BLOCKS;
    if (route instanceof Obstacle) return route;
    const message = outgoing(letter);
    return route.addressFor(letter, { ...message, attributes: { ...message.attributes, [SKIP]: "true" } });
  }
}
