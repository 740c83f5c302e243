import { DEAD_LETTER, eventIdOf } from "../../../client/attributes";
import { unlessFree } from "../../../client/processing/strict-order";
import { ifBlockedBy, keyedRecord, type Change, type Found } from "../../../client/stores/keys";
import { messageOf } from "../../../text/errors";
import { present } from "../../../text/sentences";
import type { Connection } from "../../google";
import { changeKey, knowsOf, requireIdentity, type ServiceStore } from "../../store/service-store";
import { blocksKey, heirOf, isDrill, isReminder, sourceNameOf, type Letter } from "../letter";
import type { Pass } from "../ordering/pass";
import { Obstacle, STOPPED } from "../problems";
import { findQueue } from "../queue";
import type { Outcome } from "../run/outcome";
import { Run, type PreparedPass, type RunOptions } from "../run/run";
import { Leftovers, stateIn } from "../sending/leftovers";

export interface DiscardOptions extends RunOptions {
  /** Where the end of each event is recorded, and its key is released. */
  readonly store?: ServiceStore;
}

/** Names a dead letter that is gone, and holds nothing of its body. */
export interface ReceiptLine {
  readonly id: string;
  readonly eventId: string;
  readonly key?: string;
  readonly source: string;
  readonly publishedAt: Date;
}

export interface DiscardOutcome extends Outcome {
  readonly receipt: readonly ReceiptLine[];
}

const BATCH = 100;
const NEEDS_STORE = new Obstacle("it blocks its key; add --store, so that the key can be released");
const WRONG_STORE = new Obstacle(
  "it blocks its key, but the store knows nothing of it; check --store and --store-table",
);
const UNKNOWN_SOURCE = new Obstacle("the store knows nothing of its subscription; check --store and --store-table");
const UNRECORDED =
  "Without --store nothing records a discard, so a move or a rewind can deliver the event again, and run it.";
const HAD_RUN = "Some of these events had been handled already, from a twin or a rewind. A discard does not undo that.";
const HALF_SPLIT = new Obstacle(
  "a split of it has begun, and its key waits for the parts; finish that with `dlq split`",
);

/** Ends dead letters for good. With a store, each is recorded there first, so that no twin, move or rewind runs it. */
export async function discard(connection: Connection, options: DiscardOptions): Promise<DiscardOutcome> {
  const { store, dryRun } = options;
  const queue = await findQueue(connection, options);
  // An error can quote the body.
  const redact = [...(options.redact ?? []), DEAD_LETTER.reason, DEAD_LETTER.exportError];
  const run = await Run.begin(queue, { ...options, redact }, { name: "discard" });
  const leftovers = Leftovers.of(run);
  const receipt: ReceiptLine[] = [];
  const known = new Map<string, Promise<boolean>>();
  if (!store) run.notes.warn(UNRECORDED);

  async function end(letter: Letter): Promise<Obstacle | undefined> {
    if (!(await run.mayGoOn())) return STOPPED;
    const state = await stateIn(leftovers, letter);
    if (state instanceof Obstacle) return state;
    const source = heirOf(letter, queue);
    const identity = source ? requireIdentity(source) : letter.source;
    if (!store || !identity || isDrill(letter) || isReminder(letter))
      return blocksKey(letter) ? NEEDS_STORE : undefined;
    if (!known.has(identity)) known.set(identity, knowsOf(store, identity));
    if (!(await known.get(identity))) return UNKNOWN_SOURCE;
    const record = {
      ...keyedRecord(identity, eventIdOf(letter), letter.orderingKey),
      publishedAt: new Date(letter.originalTime),
    };
    const { obstacle } = await changeKey(store, record, (found) => {
      if (found.recorded?.ending === "handled") run.notes.add(HAD_RUN);
      const change = endOf(letter, found);
      return dryRun ? { obstacle: change.obstacle } : change;
    });
    return obstacle;
  }

  async function endAll(letters: readonly Letter[]): Promise<void> {
    const ended: Letter[] = [];
    for (const letter of letters) {
      const obstacle = await end(letter).catch((error: unknown) => {
        run.stop(messageOf(error));
        return new Obstacle(messageOf(error));
      });
      if (obstacle) run.ledger.undone([letter], obstacle);
      else ended.push(letter);
    }
    const isSettled = await run.settle(ended, "discarded", async () => {
      for (const each of leftovers) await each.markSent(ended);
    });
    if (isSettled) receipt.push(...ended.map(lineOf));
  }

  async function prepare(pass: Pass): Promise<PreparedPass> {
    if (run.ledger.passes === 0) for (const each of leftovers) await each.load();
    return { targets: ["nowhere"], act: () => pass.inAnyOrder(BATCH, endAll) };
  }

  return { ...(await run.work({ prepare })), targets: [], receipt };
}

function endOf(letter: Letter, { recorded, state }: Found): Change & { readonly obstacle?: Obstacle } {
  if (blocksKey(letter) && !recorded && !state) return { obstacle: WRONG_STORE };
  const blocked = ifBlockedBy(state, eventIdOf(letter));
  if (blocked && recorded?.ending === "split") return { obstacle: HALF_SPLIT };
  const hasRun = recorded?.ending === "handled" || recorded?.ending === "split";
  return { record: hasRun ? undefined : "discarded", state: blocked && unlessFree({ ...blocked, released: true }) };
}

function lineOf(letter: Letter): ReceiptLine {
  const { id, orderingKey: key, originalTime } = letter;
  return { id, eventId: eventIdOf(letter), key, source: sourceNameOf(letter), publishedAt: new Date(originalTime) };
}

export function describeReceiptLine({ id, eventId, key, source, publishedAt }: ReceiptLine): string {
  return present([
    `ID ${id}`,
    `event ${eventId}`,
    key && `key ${key}`,
    `of ${source}`,
    `published ${publishedAt.toISOString()}`,
  ]).join("  ");
}
