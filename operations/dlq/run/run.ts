import assert from "node:assert";
import { setMaxListeners } from "node:events";
import { messageOf } from "../../../text/errors";
import { Previewer, type PreviewOptions } from "../content/preview";
import { namesOf, selector, type Selection } from "../content/selection";
import { PrivateFile } from "../disk/private-file";
import type { Letter } from "../letter";
import { DEFAULT_PASS_BYTES, type ReadOptions } from "../options";
import { Lineup, type Offer } from "../ordering/lineup";
import type { Pass } from "../ordering/pass";
import { Twins } from "../ordering/twins";
import { Notes, Obstacle, STOPPED } from "../problems";
import type { Queue, QueueOptions } from "../queue";
import { DrainReader } from "../reading/drain";
import type { Reading } from "../reading/hidden";
import type { DeadLetterSource } from "../reading/source";
import type { Archive, Grounds } from "../storage/archive";
import { RecordError } from "../storage/bucket";
import { DrainLease } from "../storage/lease";
import { Ledger, type Fate, type Outcome } from "./outcome";

/** What the person is asked to agree to. */
export interface Proposal {
  readonly messages: number;
  /** How many of the messages would go ahead of an earlier message of their key. */
  readonly overtaking: number;
  /** Subscriptions, or a bucket. */
  readonly targets: readonly string[];
  /** How many parts a split sends. */
  readonly parts?: number;
}

export interface RunOptions extends QueueOptions, ReadOptions, PreviewOptions {
  readonly select?: Selection;
  /**
   * Leaves a selected message where it is if an earlier message of its key stays, or may be hidden. Default: true for a
   * command that sends events.
   */
  readonly keepOrder?: boolean;
  /** Reads, checks and counts, and changes nothing. */
  readonly dryRun?: boolean;
  /** Told the ID of each message that was dealt with or, in a dry run, would be. */
  readonly onSettled?: (id: string) => void;
  /** Asked once, before the first change, while the leases are held. */
  readonly confirm?: (proposal: Proposal) => Promise<boolean>;
}

/** What sets one command apart. */
export interface Command {
  readonly name: string;
  /**
   * The subscription that a letter is sent to, within which its key keeps its order. Only a command that sends events
   * has this, and only then can a message overtake another.
   */
  readonly destinationOf?: (letter: Letter) => Promise<string>;
}

/** A pass that has been checked, and has changed nothing yet. */
export interface PreparedPass extends Pick<Proposal, "targets" | "parts"> {
  readonly act: () => Promise<unknown>;
}

export interface Work {
  /** Where the letters come from. It must give each to `Run.offer`. Default: the drain. */
  readonly source?: DeadLetterSource;
  /** Turns away more of the drain's letters than the selection does. */
  readonly admits?: (letter: Letter) => boolean;
  readonly prepare: (pass: Pass) => Promise<PreparedPass>;
}

const BEHIND = "an earlier message of its key stays; deal with that one first, or add --no-keep-order to overtake it";
const MAYBE_BEHIND =
  "an earlier message of its key may be among those that it could not see; once those are back, run this again, " +
  "or add --no-keep-order to send it now";

/** One command that changes something: its lease, its passes, its counts and its stopping. */
export class Run {
  readonly ledger: Ledger;
  readonly previewer: Previewer;
  readonly lineup: Lineup;
  readonly keepsOrder: boolean;
  /** Aborts when the run is to stop. What has been sent is still finished. */
  readonly signal: AbortSignal;
  private readonly file = new PrivateFile();
  private readonly isSelected: (letter: Letter) => boolean;
  /** Whether it was told exactly which messages. Beside a cause, a list of IDs only narrows it. */
  private readonly isById: boolean;
  private readonly missingIds: Set<string>;
  private readonly missingCauses: Set<string>;
  private readonly targets = new Set<string>();
  private source?: DeadLetterSource;
  /** Whether a selected letter could be behind one that has not been seen. */
  private dependsOnOthers = false;
  /** Why no message with a key may go. Once it is set, it stands to the end. */
  private keysHeld?: string;
  /** The reading whose doubt held the keys, which the outcome reports even if the hidden messages come after all. */
  private doubted?: Reading;

  /** Takes the drain's lease, which `work` gives back. */
  static async begin(queue: Queue, options: RunOptions, command: Command): Promise<Run> {
    const notes = new Notes(options.onWarning);
    const stopper = new AbortController();
    const onLost = (why: string): void => stopper.abort(why);
    const lease = await DrainLease.take(queue, { ...options, command: command.name, notes, onLost });
    return new Run(queue, options, notes, lease, command, stopper);
  }

  private constructor(
    readonly queue: Queue,
    readonly options: RunOptions,
    readonly notes: Notes,
    readonly lease: DrainLease,
    private readonly command: Command,
    private readonly stopper: AbortController,
  ) {
    const { select = {} } = options;
    this.signal = AbortSignal.any([stopper.signal, options.signal ?? stopper.signal]);
    // Every request that waits for its turn listens.
    setMaxListeners(0, this.signal);
    this.keepsOrder = options.keepOrder ?? this.sends;
    this.previewer = new Previewer(options.redact, options.width);
    this.ledger = new Ledger(this.previewer);
    this.lineup = new Lineup(this.file, options.passBytes ?? DEFAULT_PASS_BYTES, new Twins(queue));
    this.isSelected = selector(queue, select);
    this.isById = Boolean(select.ids && !select.causes);
    this.missingIds = new Set(this.isById ? select.ids : []);
    this.missingCauses = new Set(select.causes);
  }

  private get sends(): boolean {
    return this.command.destinationOf !== undefined;
  }

  stop(why: string): void {
    this.stopper.abort(why);
  }

  /** Whether a change may be made now: the run has not stopped, and the lease is still its own. */
  async mayGoOn(): Promise<boolean> {
    // A lost lease stops the run, so the signal tells of that too.
    await this.lease.permit().catch(() => {});
    return !this.signal.aborted;
  }

  selects(letter: Letter): boolean {
    if (!this.isSelected(letter)) return false;
    this.missingIds.delete(letter.id);
    if (this.missingCauses.size > 0) for (const name of namesOf(letter)) this.missingCauses.delete(name);
    return true;
  }

  /** Puts a letter in line. One that is not selected stays where it is, and the later letters of its key are behind it. */
  async offer(letter: Letter, offer: Offer): Promise<void> {
    const hasOrder = Boolean(letter.orderingKey) && (this.sends || this.keepsOrder);
    this.dependsOnOthers ||= offer.selected && hasOrder;
    const destination = (await this.command.destinationOf?.(letter)) ?? String(letter.source);
    this.lineup.add(letter, destination, offer);
  }

  /** Counts a message that is turned away before its pass. */
  refuse(id: string, obstacle: Obstacle): void {
    this.missingIds.delete(id);
    this.ledger.undone([{ id }], obstacle);
  }

  /** From now on no message with a key is sent, unless the person has given order up. */
  holdKeys(why: string): void {
    if (this.keepsOrder) this.keysHeld ??= why;
  }

  /** Writes a letter's record, or in a dry run sees that it could. */
  record(archive: Archive, letter: Letter, grounds: Grounds): Promise<Obstacle | undefined> {
    return archive.inTurn(async () => {
      if (!(await this.mayGoOn())) return STOPPED;
      try {
        await (this.options.dryRun ? archive.holds(letter, undefined) : archive.keep(letter, grounds));
        return undefined;
      } catch (error) {
        // A bucket that refuses one message would refuse them all.
        if (!(error instanceof RecordError)) this.stop(messageOf(error));
        return new Obstacle(messageOf(error));
      }
    });
  }

  /** Takes letters and their twins off the drain, after `mark` has succeeded. Call it only once they are safe elsewhere. False if that failed. */
  async settle(letters: readonly Letter[], result: Fate, mark?: () => Promise<void>): Promise<boolean> {
    const { ledger, options, source } = this;
    assert(source, "Letters are settled only during `work`.");
    try {
      await mark?.();
      const twins = letters.flatMap((letter) => this.lineup.twinIds.get(letter.id) ?? []).map((id) => ({ id }));
      // The twins go first, so that a kill leaves the letter whose record tells what has begun.
      for (const each of [twins, letters]) if (!options.dryRun && each.length > 0) await source.finish(each);
      ledger.done(letters, result, twins.length);
      for (const { id } of letters) options.onSettled?.(id);
    } catch (error) {
      const why = messageOf(error);
      ledger.undone(letters, new Obstacle(`${result}, but not marked as done, so a second run repeats it: ${why}`));
      this.stop(why);
      return false;
    }
    options.onProgress?.(Math.min(ledger.handled, ledger.selected), ledger.selected, result);
    return true;
  }

  /** An error before the first change is thrown. A later one ends in `stopped`, so that the counts are not lost. */
  async work(work: Work): Promise<Outcome> {
    const { ledger, signal } = this;
    try {
      const source = work.source ?? (await this.openDrain(work));
      this.source = source;
      await source.read();
      while (this.lineup.isWaiting && !signal.aborted) {
        await this.pass(work, source.reading);
        // Another reading finds stragglers, lost acks, and replays that came straight back.
        await source.read();
      }
    } catch (error) {
      if (ledger.passes === 0) throw error;
      this.stop(messageOf(error));
    } finally {
      await this.source?.close?.();
      this.file.close();
      await this.lease.release();
    }
    const whyStopped = typeof signal.reason === "string" ? signal.reason : "It was interrupted.";
    return ledger.outcome({
      drain: this.queue.drain.name,
      dryRun: this.options.dryRun ?? false,
      seen: this.source?.seen ?? 0,
      targets: [...this.targets],
      stopped: signal.aborted ? whyStopped : undefined,
      notFound: signal.aborted ? [] : [...this.missingIds, ...this.missingCauses],
      reading: signal.aborted ? undefined : (this.doubted ?? this.source?.reading),
      notes: [...this.notes],
    });
  }

  private openDrain({ admits = () => true }: Work): Promise<DrainReader> {
    return DrainReader.open(this.queue, {
      ...this.options,
      signal: this.signal,
      lease: this.lease,
      notes: this.notes,
      visit: (letter, isLate) => {
        const isAdmitted = admits(letter);
        if (isAdmitted && isLate) this.ledger.arrivedLater++;
        return this.offer(letter, { selected: isAdmitted && !isLate && this.selects(letter) });
      },
      hasEnough: () => this.isById && this.missingIds.size === 0 && !this.dependsOnOthers,
      onFailure: ({ message }) => this.stop(message),
    });
  }

  private async pass({ prepare }: Work, reading: Reading | undefined): Promise<void> {
    const { ledger, signal } = this;
    const { select, dryRun, confirm, onProgress } = this.options;
    // An ordered drain gives a key's later messages only after the earlier ones are acked, so none is hidden or straggles.
    const isInOrder = this.queue.drain.ordered;
    if (this.keepsOrder && reading?.doubt && !isInOrder) {
      this.doubted ??= reading;
      this.holdKeys(MAYBE_BEHIND);
    }
    onProgress?.(0, 1, "sorting");
    const limit = (select?.limit ?? Infinity) - ledger.selected;
    const pass = await this.lineup.nextPass({ limit, holdsBack: (id, isBehind) => this.holdsBack(id, isBehind) });
    if (pass.size === 0 || signal.aborted) return;

    const overtaking = this.sends ? pass.overtaking : 0;
    const { act, targets, parts } = await prepare(pass);
    const hasBegun = this.targets.size > 0;
    if (!hasBegun && targets.length > 0 && !dryRun && confirm) {
      const isConfirmed = await confirm({ messages: pass.size, overtaking, targets, ...(parts && { parts }) });
      if (!isConfirmed) this.stop("It was not confirmed.");
      if (!(await this.mayGoOn())) return;
    }
    if (this.sends && hasBegun && !isInOrder) ledger.stragglers += pass.keyed;
    for (const target of targets) this.targets.add(target);
    ledger.passes++;
    ledger.selected += pass.size;
    ledger.overtaking += overtaking;
    await act();
  }

  private holdsBack(id: string, isBehind: boolean): boolean {
    const why = this.keysHeld ?? (this.keepsOrder && isBehind ? BEHIND : undefined);
    if (why) this.refuse(id, new Obstacle(why, this.isById ? "failed" : "skipped"));
    return why !== undefined;
  }
}
