import type { Letter } from "../letter";
import { MAX_EXAMPLES } from "../options";
import type { Obstacle } from "../problems";
import type { Reading } from "../reading/hidden";
import { Groups, type Group } from "../content/groups";
import type { Previewer } from "../content/preview";

/** The counts add up to `seen`. Messages that were skipped, failed or left are still where they were. */
export interface Counts {
  readonly replayed: number;
  readonly quarantined: number;
  /** Only `discard` has this. */
  readonly discarded?: number;
  /** Selected, and not tried. */
  readonly skipped: number;
  readonly failed: number;
  /** Not selected. */
  readonly left: number;
}

export type Fate = "replayed" | "quarantined" | "discarded";

/** Selected messages that stayed where they were, for one reason. */
export interface Undone extends Obstacle {
  count: number;
  /** The first few. */
  readonly ids: string[];
}

/** The part of an outcome that the ledger does not count. */
interface RunFacts {
  readonly drain: string;
  readonly dryRun: boolean;
  readonly seen: number;
  /** The subscriptions that it sent to, or the bucket's folder. */
  readonly targets: readonly string[];
  /** Why it ended early. */
  readonly stopped: string | undefined;
  /** Asked for by ID or by cause, and not among the selected. */
  readonly notFound: readonly string[];
  /** How sure it is to have seen the whole drain. Absent for the bucket. */
  readonly reading?: Reading;
  readonly notes: readonly string[];
}

/** What a command that changes something did or, in a dry run, would do. */
export interface Outcome extends RunFacts {
  readonly startedAt: Date;
  readonly endedAt: Date;
  readonly counts: Counts;
  readonly passes: number;
  /** Of those dealt with, how many were only taken off with their twin. */
  readonly twins: number;
  /** Of those left, how many arrived after the start. */
  readonly arrivedLater: number;
  /** How many were to go ahead of an earlier message of their key, which stays behind. */
  readonly overtaking: number;
  /** Messages with a key that were first seen after sending had begun, so that later ones may have gone first. */
  readonly stragglers: number;
  /** The causes of the messages that were dealt with. */
  readonly groups: readonly Group[];
  readonly problems: readonly Undone[];
}

/** Reasons can differ for every message. Past this many, the rest are counted together. */
const MAX_PROBLEMS = 100;

/** Keeps a run's counts, in memory that does not grow with it. */
export class Ledger {
  passes = 0;
  twins = 0;
  selected = 0;
  arrivedLater = 0;
  overtaking = 0;
  stragglers = 0;
  private readonly startedAt = new Date();
  private readonly counts: { -readonly [Name in keyof Counts as Exclude<Name, "left">]: Counts[Name] } = {
    replayed: 0,
    quarantined: 0,
    skipped: 0,
    failed: 0,
  };
  private readonly groups: Groups;
  private readonly problems = new Map<string, Undone>();

  constructor(previewer: Previewer) {
    this.groups = new Groups(previewer);
  }

  get handled(): number {
    return Object.values(this.counts).reduce((sum, count) => sum + count);
  }

  done(letters: readonly Letter[], result: Fate, twins: number): void {
    this.counts[result] = (this.counts[result] ?? 0) + letters.length + twins;
    this.twins += twins;
    for (const letter of letters) this.groups.add(letter);
  }

  undone(letters: readonly Pick<Letter, "id">[], { result, reason: ownReason }: Obstacle): void {
    if (letters.length === 0) return;
    const fits = this.problems.size < MAX_PROBLEMS || this.problems.has(`${result} ${ownReason}`);
    const reason = fits ? ownReason : "other reasons";
    const problem = this.problems.get(`${result} ${reason}`) ?? { result, reason, count: 0, ids: [] };
    this.problems.set(`${result} ${reason}`, problem);
    this.counts[result] += letters.length;
    problem.count += letters.length;
    problem.ids.push(...letters.slice(0, MAX_EXAMPLES - problem.ids.length).map(({ id }) => id));
  }

  outcome(facts: RunFacts): Outcome {
    const { startedAt, passes, twins, arrivedLater, overtaking, stragglers } = this;
    return {
      ...facts,
      startedAt,
      endedAt: new Date(),
      counts: { ...this.counts, left: facts.seen - this.handled },
      passes,
      twins,
      arrivedLater,
      overtaking,
      stragglers,
      groups: this.groups.sorted(),
      problems: [...this.problems.values()],
    };
  }
}

/** Whether the job is known to be done. */
export function isDone({ counts, stopped, notFound, stragglers, reading }: Outcome): boolean {
  return counts.failed === 0 && !stopped && notFound.length === 0 && stragglers === 0 && !reading?.doubt;
}
