import type { Connection } from "../../google";
import type { Letter } from "../letter";
import { findQueue } from "../queue";
import { Run, type RunOptions } from "../run/run";
import type { Outcome } from "../run/outcome";
import { Leftovers } from "../sending/leftovers";
import { REPAIRED_BY, Repairer, type Repairs, type Transform } from "../sending/repair";
import { Router } from "../sending/routes";
import { Sender, type SendFindings, type SendOptions } from "../sending/sender";
import { Archive } from "../storage/archive";

export interface ReplayOptions extends RunOptions, SendOptions {
  /** Repairs messages on their way. `name` goes into the records of their originals. */
  readonly transform?: { readonly name: string; readonly apply: Transform };
}

export interface ReplayOutcome extends Outcome, SendFindings {
  /** Replays that were dead-lettered again while it ran. The first one stops it. */
  readonly bounced: number;
  readonly repaired?: Repairs;
}

/**
 * Sends dead letters back to the subscription that each failed on, and acks them once Pub/Sub has confirmed that.
 * Throws if it could not start, as with a `FanoutError`. Later trouble is in the outcome's `problems` and `stopped`.
 */
export async function replay(connection: Connection, options: ReplayOptions): Promise<ReplayOutcome> {
  const { transform } = options;
  const queue = await findQueue(connection, options);
  const router = await Router.open(queue, options.to);
  const archive = transform && (await Archive.open(queue, options));
  const run = await Run.begin(queue, options, { name: "replay", destinationOf: router.destinationOf });
  const repairer = transform && archive && new Repairer(run, archive, transform.apply, REPAIRED_BY + transform.name);
  const sender = new Sender(run, router, { ...options, repairer, leftovers: Leftovers.of(run) });
  let bounced = 0;
  const admits = (letter: Letter): boolean => {
    if (options.dryRun || !sender.isBounce(letter)) return true;
    bounced++;
    run.stop("A replay was dead-lettered again, so the consumer still fails. Fix it, then replay the rest.");
    return false;
  };
  const outcome = await run.work({ admits, prepare: sender.prepare });
  return { ...outcome, ...sender.findings, bounced, repaired: repairer?.repairs };
}
