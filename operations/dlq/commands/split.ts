import assert from "node:assert";
import { hash } from "node:crypto";
import { EVENT_ID, eventIdOf, SPLIT_PARTS } from "../../../client/attributes";
import { messageOf } from "../../../text/errors";
import type { Connection } from "../../google";
import { cutArray } from "../content/split-body";
import type { Letter } from "../letter";
import type { Pass } from "../ordering/pass";
import { Obstacle } from "../problems";
import { findQueue } from "../queue";
import { Run, type PreparedPass, type RunOptions } from "../run/run";
import type { Outcome } from "../run/outcome";
import { Pacer } from "../sending/pacer";
import { Audience, outgoing, Router, type Addressed, type Route } from "../sending/routes";
import type { SendOptions } from "../sending/sender";
import { Archive, type SplitManifest } from "../storage/archive";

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
 * Replaces one dead letter by parts. The original is recorded first, with a list of the parts, and is acked only once
 * every part is published. A second run sends the same parts under the same event IDs, so a consumer drops repeats.
 */
export async function split(connection: Connection, options: SplitOptions): Promise<SplitOutcome> {
  const { id, into, reason = "split into parts", ticket, dryRun } = options;
  const queue = await findQueue(connection, options);
  const archive = await Archive.open(queue, options);
  const router = await Router.open(queue, options.to);
  const command = { name: "split", destinationOf: router.destinationOf };
  const run = await Run.begin(queue, { ...options, select: { ids: [id] } }, command);
  const progress = { planned: 0, published: 0 };

  async function send(letter: Letter, parts: readonly Addressed[], manifest: SplitManifest): Promise<void> {
    await run.lease.permit();
    await archive.keep(letter, { reason, ticket, split: manifest });
    const pacer = new Pacer(options.rate);
    for (const request of pacer.requestsOf(parts)) {
      await pacer.wait(request.length, run.signal);
      if (run.signal.aborted) throw new Error("It was interrupted.");
      const messages = request.map(({ message }) => message);
      await request[0].route.publish(messages, run);
      progress.published += request.length;
      options.onProgress?.(progress.published, parts.length, "parts published");
    }
  }

  async function prepare(pass: Pass): Promise<PreparedPass> {
    const [letter] = pass.samples();
    assert(letter, "A pass is never empty.");
    const route = await router.routeOf(letter);
    if (route instanceof Obstacle) throw staysOnDrain(letter, route.reason);
    const retransform = route.retransformOf(letter, options);
    if (retransform) throw staysOnDrain(letter, retransform.reason);
    const bodies = "field" in into ? cutArray(letter.data, into.field, into.size) : into;
    const parts = addressParts(letter, bodies, route);
    const audience = new Audience();
    for (const part of parts) audience.add(part);
    const targets = audience.approve(options);
    const manifest = {
      ...("field" in into && into),
      parts: bodies.map((data, index) => ({ eventId: partIdOf(letter, index), sha256: hash("sha256", data) })),
    };
    await archive.holds(letter, manifest).catch((error: unknown) => {
      throw staysOnDrain(letter, messageOf(error));
    });
    progress.planned = parts.length;

    const act = async (): Promise<void> => {
      try {
        if (!dryRun) await send(letter, parts, manifest);
        await run.settle([letter], "quarantined");
      } catch (error) {
        run.ledger.undone([letter], new Obstacle(`${messageOf(error)} Run the same split again to finish it.`));
      }
    };
    return { targets, parts: parts.length, act };
  }

  return { ...(await run.work({ prepare })), records: archive.address, parts: progress };
}

const partIdOf = (letter: Letter, index: number): string => `${eventIdOf(letter)}#${index + 1}`;
const staysOnDrain = ({ id }: Letter, why: string): Error => new Error(`message ${id} stays on the drain: ${why}`);

function addressParts(letter: Letter, bodies: readonly Buffer[], route: Route): Addressed[] {
  const original = outgoing(letter);
  return bodies.map((data, index) => {
    const attributes = {
      ...original.attributes,
      [EVENT_ID]: partIdOf(letter, index),
      [SPLIT_PARTS]: `${bodies.length}`,
    };
    const addressed = route.addressFor(letter, { ...original, data, attributes });
    if (addressed instanceof Obstacle) throw staysOnDrain(letter, `part ${index + 1}: ${addressed.reason}`);
    return addressed;
  });
}
