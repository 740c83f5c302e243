import { setMaxListeners } from "node:events";
import { asError } from "../../client/errors";
import type { Letter } from "./letter";
import { DEFAULT_PASS_BYTES } from "./limits";
import { Notes } from "./notes";
import { Lineup } from "./ordering/lineup";
import type { Pass } from "./ordering/pass";
import { PrivateFile } from "./ordering/private-file";
import { Ledger, lettersIn, type Outcome, type Problem, type Tally } from "./outcome";
import type { Queue, QueueOptions } from "./queue";
import { DrainReader, type DrainOptions } from "./reading/drain";
import type { Reading } from "./reading/hidden";
import { Previewer, type PreviewOptions } from "./reading/preview";
import { namesOf, selector, type Selection } from "./reading/selection";
import type { DeadLetterSource, ReadOptions, Visit } from "./reading/source";
import type { Router } from "./sending/routes";
import { DrainLease } from "./storage/lease";

/** What the person is asked to agree to. */
export interface Proposal {
  readonly messages: number;
  /** How many of them would go ahead of an earlier message of their key. */
  readonly overtaking: number;
  /** Subscriptions, or a bucket. */
  readonly targets: readonly string[];
  /** Of a split. */
  readonly parts?: number;
}

export interface RunOptions extends QueueOptions, ReadOptions, PreviewOptions {
  readonly select?: Selection;
  /** Leaves a selected message where it is if an earlier one of its key stays. */
  readonly keepOrder?: boolean;
  /** Reads, checks and counts, and changes nothing. */
  readonly dryRun?: boolean;
  /** Asked once, before the first change, while the leases are held. */
  readonly confirm?: (proposal: Proposal) => Promise<boolean>;
}

/** A pass that has been checked, and has changed nothing yet. */
export interface Step extends Pick<Proposal, "targets" | "parts"> {
  readonly act: () => Promise<unknown>;
}

/** What sets one command apart. */
export interface Job extends Pick<DrainOptions, "whileQuiet"> {
  readonly command: string;
  /** Only a command that sends events has one, and only then can a message overtake another. */
  readonly router?: Router;
  /** Default: the drain. */
  readonly source?: (visit: Visit, lease: DrainLease) => DeadLetterSource;
  /** Can turn away more than the selection does. */
  readonly admits?: (letter: Letter) => boolean;
  readonly prepare: (pass: Pass) => Promise<Step> | Step;
}

const BEHIND = "an earlier message of its key stays, and --keep-order keeps it behind that";
const MAYBE_BEHIND = "an earlier message of its key may be among those that it could not see";

/** One command that changes something: its lease, its passes, its counts and its stopping. */
export class Run {
  readonly ledger: Ledger;
  readonly notes: Notes;
  readonly previewer: Previewer;
  readonly file = new PrivateFile();
  readonly lineup: Lineup;
  /** Aborts when the run is to stop. What has been sent is still finished. */
  readonly signal: AbortSignal;
  private readonly controller = new AbortController();
  private readonly isSelected: (letter: Letter) => boolean;
  /** Whether it was told exactly which messages. Beside a cause, a list of IDs only narrows it. */
  private readonly isById: boolean;
  private readonly missingIds: Set<string>;
  private readonly missingCauses: Set<string>;
  private readonly targets = new Set<string>();
  private source?: DeadLetterSource;
  /** Once keys are held back for a doubt, it stands to the end, even if the hidden messages come after all. */
  private doubted?: Reading;

  constructor(
    readonly queue: Queue,
    readonly options: RunOptions,
  ) {
    this.signal = AbortSignal.any([this.controller.signal, options.signal ?? this.controller.signal]);
    // Every request that waits for its turn listens.
    setMaxListeners(0, this.signal);
    this.previewer = new Previewer(options.redact, options.width);
    this.ledger = new Ledger(this.previewer);
    this.notes = new Notes(options.onWarning);
    this.lineup = new Lineup(this.file, options.passBytes ?? DEFAULT_PASS_BYTES);
    this.isSelected = selector(queue, options.select);
    this.isById = Boolean(options.select?.ids && !options.select.causes);
    this.missingIds = new Set(this.isById ? options.select!.ids : []);
    this.missingCauses = new Set(options.select?.causes);
  }

  stop(why: string): void {
    this.controller.abort(why);
  }

  selects(letter: Letter): boolean {
    if (!this.isSelected(letter)) return false;
    this.missingIds.delete(letter.id);
    if (this.missingCauses.size > 0) for (const name of namesOf(letter)) this.missingCauses.delete(name);
    return true;
  }

  /** Counts a message that is turned away before its pass. */
  refuse(id: string, result: Problem["result"], why: string): void {
    this.missingIds.delete(id);
    this.ledger.undone([{ id }], result, why);
  }

  /** Takes messages off the drain. Call it only once they are safe elsewhere. `first` must succeed before that. */
  async settle(
    settled: readonly Letter[] | Tally,
    result: "replayed" | "quarantined",
    first?: () => Promise<unknown>,
  ): Promise<void> {
    const { ledger, options } = this;
    const letters = lettersIn(settled);
    try {
      await first?.();
      if (!options.dryRun && letters.length > 0) await this.source!.finish(letters);
      ledger.done(settled, result);
    } catch (error) {
      const { message } = asError(error);
      ledger.undone(letters, "failed", `${result}, but not marked as done, so a second run repeats it: ${message}`);
      this.stop(message);
    }
    options.onProgress?.(Math.min(ledger.handled, ledger.selected), ledger.selected, result);
  }

  /** An error before the first change is thrown. A later one ends in `stopped`, so that the counts are not lost. */
  async work(job: Job): Promise<Outcome> {
    const { ledger, options, notes, signal, queue } = this;
    const onLost = (why: string): void => this.stop(why);
    const lease = await DrainLease.take(queue, { ...options, command: job.command, notes, onLost });
    try {
      this.source = await this.open(job, lease);
      // Another reading after each pass finds stragglers, lost acks, and replays that came straight back.
      while ((await this.source.read(), this.lineup.isWaiting && !signal.aborted)) await this.pass(job, lease);
    } catch (error) {
      if (ledger.passes === 0) throw error;
      this.stop(asError(error).message);
    } finally {
      await this.source?.close?.();
      this.file.close();
      await lease.release();
    }
    const { aborted, reason } = signal;
    return ledger.outcome({
      drain: queue.drain.name,
      dryRun: options.dryRun ?? false,
      seen: this.source!.seen,
      targets: [...this.targets],
      stopped: aborted ? (typeof reason === "string" ? reason : "It was interrupted.") : undefined,
      notFound: aborted ? [] : [...this.missingIds, ...this.missingCauses],
      reading: aborted ? undefined : (this.doubted ?? this.source!.reading),
      notes: [...notes],
    });
  }

  private async open({ router, source, admits, whileQuiet }: Job, lease: DrainLease): Promise<DeadLetterSource> {
    const { options, notes, signal } = this;
    let dependsOnOthers = false;
    const visit: Visit = async (letter, isLate) => {
      const isAdmitted = admits?.(letter) ?? true;
      if (isAdmitted && isLate) this.ledger.arrivedLater++;
      const isSelected = isAdmitted && !isLate && this.selects(letter);
      const hasOrder = Boolean(letter.orderingKey && (router || options.keepOrder));
      dependsOnOthers ||= isSelected && hasOrder;
      if (!isSelected && !hasOrder) return;
      const destination = await router?.destinationOf(letter);
      this.lineup.add(letter, typeof destination === "object" ? destination.path : `${letter.source}`, isSelected);
    };
    const hasEnough = (): boolean => this.isById && this.missingIds.size === 0 && !dependsOnOthers;
    const onFailure = ({ message }: Error): void => this.stop(message);
    const own = { signal, lease, notes, visit, hasEnough, whileQuiet, onFailure };
    return source?.(visit, lease) ?? DrainReader.open(this.queue, { ...options, ...own });
  }

  private async pass({ router, prepare }: Job, lease: DrainLease): Promise<void> {
    const { ledger, signal, options } = this;
    const { select: { limit = Infinity } = {}, dryRun, confirm, keepOrder, waitMs } = options;
    // With no wait, the person has chosen to go by what one look shows.
    const isCareful = keepOrder || (router && waitMs !== 0);
    const { reading } = this.source!;
    if (isCareful && reading?.doubt && !this.queue.drain.ordered) this.doubted ??= reading;
    const holdsBack = (id: string, isBehind: boolean): boolean => {
      const why = keepOrder && isBehind ? BEHIND : this.doubted && MAYBE_BEHIND;
      if (why) this.refuse(id, this.isById ? "failed" : "skipped", why);
      return Boolean(why);
    };
    options.onProgress?.(0, 1, "sorting");
    const pass = await this.lineup.nextPass({ limit: limit - ledger.selected, holdsBack });
    if (pass.size === 0 || signal.aborted) return;
    const overtaking = router ? pass.overtaking : 0;
    const { act, ...step } = await prepare(pass);
    if (this.targets.size === 0 && step.targets.length > 0 && !dryRun && confirm) {
      // The answer may have come hours later, from a laptop that slept.
      if (await confirm({ messages: pass.size, overtaking, ...step })) await lease.renew();
      else this.stop("It was not confirmed.");
      if (signal.aborted) return;
    }
    // An ordered drain gives a key's later messages only after the earlier ones are acked.
    if (router && this.targets.size > 0 && !this.queue.drain.ordered) ledger.stragglers += pass.keyed;
    for (const target of step.targets) this.targets.add(target);
    ledger.passes++;
    ledger.selected += pass.size;
    ledger.overtaking += overtaking;
    await act();
  }
}
