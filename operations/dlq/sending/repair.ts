import { isDeepStrictEqual } from "node:util";
import { z } from "zod";
import {
  EVENT_ID,
  EVENT_SEQ,
  ownAttributes,
  SKIP,
  type Attributes,
  type OutgoingMessage,
} from "../../../client/attributes";
import { asError } from "../../../client/errors";
import { errorOf, type Letter } from "../letter";
import { causeOf, patternOf } from "../content/causes";
import { Obstacle } from "../problems";
import type { Run } from "../run/run";
import type { Archive } from "../storage/archive";
import { outgoing } from "./routes";

interface Message {
  data: Buffer;
  attributes: Record<string, string>;
  orderingKey?: string;
}

/** The user's function. It returns the changed message, or `undefined` to have it sent as it is. */
export type Transform = (message: Message, failure: { cause: string; reason?: string }) => unknown;

interface Shown {
  readonly preview: string;
  readonly attributes: Attributes;
}

export interface Repairs {
  /** Of those replayed, how many were changed. */
  count: number;
  /** The `gs://` folder of their originals. */
  readonly records: string;
  /** In a dry run, the first few changes. */
  readonly examples: { id: string; before: Shown; after: Shown }[];
}

/** How the reason in an original's record starts. */
export const REPAIRED_BY = "repaired by ";
const EXAMPLES = 3;
const returnedSchema = z.strictObject({
  data: z.union([z.instanceof(Uint8Array), z.string()], "is not a Buffer or a string").optional(),
  attributes: z.record(z.string(), z.string("is not a string")).optional(),
  orderingKey: z.string().optional(),
});

/** Runs the user's transform, and keeps the original of each message that it changes. */
export class Repairer {
  readonly repairs: Repairs;

  /** `reason` is for the originals' records. */
  constructor(
    private readonly run: Run,
    private readonly archive: Archive,
    private readonly transform: Transform,
    private readonly reason: string,
  ) {
    this.repairs = { count: 0, records: archive.address, examples: [] };
  }

  /** The changed message, or undefined if there is no change. */
  async repair(letter: Letter): Promise<OutgoingMessage | Obstacle | undefined> {
    const { previewer, options } = this.run;
    const before = outgoing(letter);
    if (SKIP in before.attributes) return undefined;
    let returned: unknown;
    try {
      // The transform gets a copy, so that it cannot change the original.
      const copy = {
        data: Buffer.from(letter.data),
        attributes: { ...before.attributes },
        orderingKey: letter.orderingKey,
      };
      returned = await this.transform(copy, { cause: causeOf(letter).name, reason: errorOf(letter) });
    } catch (thrown) {
      const { name, message } = asError(thrown);
      const detail = previewer.isRedacting ? "" : `: ${patternOf(message)}`;
      return new Obstacle(`the transform threw ${name}${detail}`);
    }
    const after = returned === undefined ? undefined : changed(before, returned);
    if (after instanceof Obstacle) return after;
    if (after && options.dryRun && this.repairs.examples.length < EXAMPLES)
      this.repairs.examples.push({ id: letter.id, before: this.show(before), after: this.show(after) });
    return after;
  }

  /** Records the original. */
  keep(letter: Letter): Promise<Obstacle | undefined> {
    return this.run.record(this.archive, letter, { reason: this.reason });
  }

  /** Has `restore` pass the originals by. Until its repair has been sent, an original is an ordinary record. */
  async markSent(letters: readonly Letter[]): Promise<void> {
    if (!this.run.options.dryRun) await this.archive.markRestored(letters);
    this.repairs.count += letters.length;
  }

  private show({ data, attributes }: OutgoingMessage): Shown {
    const { previewer } = this.run;
    return { preview: previewer.body(Buffer.from(data)), attributes: previewer.attributes(attributes) };
  }
}

/** What the transform leaves out stays as it was. */
function changed(before: OutgoingMessage, returned: unknown): OutgoingMessage | Obstacle | undefined {
  const { data: given, error } = returnedSchema.safeParse(returned);
  if (!given) {
    const [issue] = error.issues;
    return new Obstacle(
      issue?.path.length
        ? `the transform's ${issue.path.join(".")} ${issue.message}`
        : "the transform must return { data, attributes, orderingKey }, or undefined",
    );
  }
  const data = Buffer.from(given.data ?? before.data);
  // Zod's copy would drop an attribute named `__proto__`.
  const attributes = given.attributes ? ownAttributes((returned as Message).attributes) : before.attributes;
  const isRekeyed = (given.orderingKey ?? before.orderingKey ?? "") !== (before.orderingKey ?? "");
  const altered = isRekeyed
    ? "orderingKey"
    : [EVENT_ID, EVENT_SEQ].find((name) => attributes[name] !== before.attributes[name]);
  if (altered)
    return new Obstacle(`the transform changed or dropped its ${altered}, on which order and deduplication rest`);
  const isSame = data.equals(before.data) && isDeepStrictEqual(attributes, before.attributes);
  return isSame ? undefined : { data, attributes, orderingKey: before.orderingKey };
}
