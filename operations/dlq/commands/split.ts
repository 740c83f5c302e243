import { createHash } from "node:crypto";
import { EVENT_ID, eventIdOf, messageBytes, SPLIT_PARTS } from "../../../client/attributes";
import { asError } from "../../../client/errors";
import type { Connection } from "../../google";
import type { Letter } from "../letter";
import { batches, type Pass } from "../ordering/pass";
import type { Outcome } from "../outcome";
import { findQueue } from "../queue";
import { Run, type RunOptions, type Step } from "../run";
import { Audience } from "../sending/audience";
import { Pacer } from "../sending/pacer";
import { outgoing, Router } from "../sending/routes";
import type { SendOptions } from "../sending/sender";
import { cutArray } from "../sending/split-body";
import { Archive } from "../storage/archive";

export interface SplitOptions extends Omit<RunOptions, "select">, SendOptions {
  readonly id: string;
  /** An array in the body and the most items for a part, or the parts' bodies. */
  readonly into: { readonly field: string; readonly size: number } | readonly Buffer[];
  readonly reason?: string;
  readonly ticket?: string;
}

export interface SplitOutcome extends Outcome {
  /** The `gs://` folder of the original's record. */
  readonly records: string;
  readonly parts: { planned: number; published: number };
}

/**
 * Replaces one dead letter by parts. The original and the plan are recorded first, and it stays on the drain until
 * every part is published. A second run sends the same parts under the same event IDs, so a consumer drops repeats.
 */
export async function split(connection: Connection, options: SplitOptions): Promise<SplitOutcome> {
  const { id, into, reason = "split into parts", ticket, dryRun } = options;
  const queue = await findQueue(connection, options);
  const archive = await Archive.open(queue, options);
  const router = await Router.open(queue, options.to);
  const run = new Run(queue, { ...options, select: { ids: [id] } });
  const progress = { planned: 0, published: 0 };

  async function prepare(pass: Pass): Promise<Step> {
    let letter!: Letter;
    await pass.visit((only) => void (letter = only));
    const audience = new Audience();
    const route = await router.routeOf(letter);
    if (typeof route === "string") throw new Error(`message ${id} stays on the drain: ${route}`);
    const bodies = "field" in into ? cutArray(letter.data, into.field, into.size) : into;
    const parts = bodies.map((data, index) => {
      const eventId = `${eventIdOf(letter)}#${index + 1}`;
      const attributes = {
        ...outgoing(letter).attributes,
        [EVENT_ID]: eventId,
        [SPLIT_PARTS]: `${bodies.length}`,
      };
      const addressed = route.addressFor(letter, { data, attributes, orderingKey: letter.orderingKey });
      if (typeof addressed === "string")
        throw new Error(`message ${id} stays on the drain: part ${index + 1}: ${addressed}`);
      audience.add(route, addressed.siblings);
      return { ...addressed, entry: { eventId, sha256: createHash("sha256").update(data).digest("hex") } };
    });
    const targets = audience.approve(run, options);
    const plan = { ...("field" in into && into), parts: parts.map(({ entry }) => entry) };
    await archive.holds(letter, plan).catch((error: Error) => {
      throw new Error(`message ${id} stays on the drain: ${error.message}`);
    });
    progress.planned = parts.length;

    const publish = async (): Promise<void> => {
      await archive.keep(letter, { reason, ticket, split: plan });
      const pacer = new Pacer(options.rate);
      for (const batch of batches(parts, pacer.batchSize, ({ message }) => messageBytes(message))) {
        await pacer.wait(batch.length, run.signal);
        if (run.signal.aborted) throw new Error("It was interrupted.");
        await route.publish(batch.map(({ message }) => message));
        progress.published += batch.length;
        options.onProgress?.(progress.published, parts.length, "parts published");
      }
    };
    const act = async (): Promise<void> => {
      try {
        if (!dryRun) await publish();
        await run.settle([letter], "quarantined");
      } catch (error) {
        run.ledger.undone([letter], "failed", `${asError(error).message} Run the same split again to finish it.`);
      }
    };
    return { targets, parts: parts.length, act };
  }

  return {
    ...(await run.work({ command: "split", router, prepare })),
    records: archive.address,
    parts: progress,
  };
}
