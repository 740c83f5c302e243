// What the console has read of each subscription's dead letters, and the change that is under way there.
import { randomUUID } from "node:crypto";
import pLimit from "p-limit";
import { peek, type Peek, type PeekedMessage } from "../operations/dlq/commands/peek";
import { adviceInBucket, adviceOnDrain, hasNoReason, KIND_TITLES } from "../operations/dlq/content/advice";
import type { Group } from "../operations/dlq/content/groups";
import type { RunOptions } from "../operations/dlq/run/run";
import { describeReading } from "../operations/dlq/run/summary";
import { UsageError } from "../text/errors";
import { present } from "../text/sentences";
import type { ConsoleOptions } from "./options";
import { commandFor, runChange, type Change, type ChangeReport } from "./changes";
import { Task, type Hooks, type TaskView } from "./task";

export type Place = "drain" | "bucket";

export interface CauseView extends Pick<Group, "cause" | "pattern" | "count" | "blocking" | "first" | "last"> {
  readonly kind: string;
  /** The `dlq` command that usually comes next, and what must come first. */
  readonly advice: { readonly command: string; readonly when: string };
}

export interface ReadingView extends TaskView<{ readonly notes: readonly string[]; readonly isWhole: boolean }> {
  /** While it still reads, those so far. */
  readonly causes: readonly CauseView[];
}

export interface ChangeView {
  readonly id: string;
  readonly change: Change;
  readonly command: string;
  readonly dryRun: TaskView<ChangeReport>;
  readonly run?: TaskView<ChangeReport>;
}

export interface IncidentView extends Partial<Record<Place, ReadingView>> {
  readonly change?: ChangeView;
}

/** The server holds these in memory, so both are bounded. A change still reaches every message of a cause. */
const MOST_LETTERS = 10_000;
const BODY_CHARACTERS = 4000;

export class Incidents {
  private readonly incidents = new Map<string, Incident>();
  /** A drain has one lease, and subscriptions can share a drain. So the console's own commands take turns. */
  private readonly inTurn = pLimit(1);
  private readonly closing = new AbortController();

  constructor(private readonly options: ConsoleOptions) {}

  of(name: string): Incident {
    const incident = this.incidents.get(name) ?? new Incident(name, this.options, this);
    this.incidents.set(name, incident);
    return incident;
  }

  alone<Result>(work: (signal: AbortSignal) => Promise<Result>, stop = this.closing.signal): Promise<Result> {
    const signal = AbortSignal.any([stop, this.closing.signal]);
    return this.inTurn(() => (signal.aborted ? Promise.reject(new Error("It was stopped.")) : work(signal)));
  }

  async close(): Promise<void> {
    this.closing.abort();
    await this.inTurn(() => {});
  }
}

class Incident {
  private readonly readings = new Map<Place, { readonly task: Task<Peek>; firstGroups: readonly Group[] }>();
  private proposal?: {
    readonly id: string;
    readonly change: Change;
    readonly dryRun: Task<ChangeReport>;
    readonly ids: readonly string[];
    run?: Task<ChangeReport>;
  };

  constructor(
    private readonly name: string,
    private readonly options: ConsoleOptions,
    private readonly all: Incidents,
  ) {}

  view(): IncidentView {
    const { proposal } = this;
    const change = proposal && {
      id: proposal.id,
      change: proposal.change,
      command: commandFor(this.options, this.name, proposal.change),
      dryRun: proposal.dryRun.view,
      run: proposal.run?.view,
    };
    return { drain: this.readingView("drain"), bucket: this.readingView("bucket"), change };
  }

  read(place: Place): void {
    if (this.readings.get(place)?.task.view.isRunning) return;
    const onFirstGroups = (groups: readonly Group[]): void => void (reading.firstGroups = groups);
    const own = {
      quarantined: place === "bucket",
      select: { limit: MOST_LETTERS },
      width: BODY_CHARACTERS,
      onFirstGroups,
    };
    const task = this.start((options) => peek(this.options.connection, { ...options, ...own }));
    const reading = { task, firstGroups: [] as readonly Group[] };
    this.readings.set(place, reading);
  }

  letters(place: Place, cause?: string): PeekedMessage[] {
    const groups = this.readings.get(place)?.task.view.result?.groups ?? [];
    return groups.filter((group) => cause === undefined || group.cause === cause).flatMap(({ messages }) => messages);
  }

  propose(change: Change): void {
    if (this.proposal?.run?.view.isRunning) throw new UsageError("A change is running here. Wait for it, or stop it.");
    this.proposal?.dryRun.stop();
    const ids: string[] = [];
    const onSettled = (id: string): void => void ids.push(id);
    const dryRun = this.start((options) => runChange(this.options, change, { ...options, dryRun: true, onSettled }));
    this.proposal = { id: randomUUID(), change, dryRun, ids };
  }

  /** Runs the change on the very messages that its dry run moved, whatever has come since. */
  confirm(id: string): void {
    const { proposal } = this;
    if (proposal?.id !== id || !proposal.dryRun.view.result)
      throw new UsageError("Only a change whose dry run has ended can be confirmed.");
    proposal.run ??= this.start(async (options) => {
      const report = await runChange(this.options, proposal.change, { ...options, select: { ids: proposal.ids } });
      // What was read is out of date now.
      this.readings.clear();
      return report;
    });
  }

  /** Stops a change that is running, and puts away one that is not. */
  dismiss(): void {
    if (this.proposal?.run?.view.isRunning) return this.proposal.run.stop();
    this.proposal?.dryRun.stop();
    this.proposal = undefined;
  }

  private start<Result>(work: (options: RunOptions & Hooks) => Promise<Result>): Task<Result> {
    const { by, waitMs } = this.options;
    return new Task((hooks) =>
      this.all.alone((signal) => work({ name: this.name, by, waitMs, ...hooks, signal }), hooks.signal),
    );
  }

  private readingView(place: Place): ReadingView | undefined {
    const reading = this.readings.get(place);
    if (!reading) return undefined;
    const { result: found, ...view } = reading.task.view;
    const groups = found?.groups ?? reading.firstGroups;
    const causes = groups.map((group): CauseView => {
      const { cause, pattern, count, blocking, first, last } = group;
      const kind = hasNoReason(group) ? "No reason given" : KIND_TITLES[group.kind];
      const { command, when } = (place === "drain" ? adviceOnDrain : adviceInBucket)(group, groups);
      return { cause, pattern, count, blocking, first, last, kind, advice: { command, when } };
    });
    const notes = present([
      found?.reading?.doubt && describeReading(found.reading),
      found?.complete === false &&
        "There are more than the console reads. A change to a cause or a key still reaches all of them.",
      ...(found?.notes ?? []),
    ]);
    return { ...view, causes, result: found && { notes, isWhole: found.complete && !found.reading?.doubt } };
  }
}
