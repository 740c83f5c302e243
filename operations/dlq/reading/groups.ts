import { DEAD_LETTER } from "../../../client/attributes";
import { blocksKey, errorOf, isDrill, reasonOf, sourceNameOf, type Letter } from "../letter";
import { causeOf, patternOf, shapeOf, type Cause } from "./causes";
import { HIDDEN, type Previewer } from "./preview";

/** The dead letters of one source that have one cause. */
export interface Group extends Omit<Cause, "name"> {
  /** What `--cause` takes. Absent for the group of all that came after too many others. */
  readonly cause?: string;
  readonly source: string;
  /** That of one message, as an example. */
  readonly reason: string;
  readonly exampleId: string;
  count: number;
  /** How many of them block their key, under `strictOrder`. */
  blocking: number;
  /** The first and last original publish times. */
  first: Date;
  last: Date;
}

const OTHER = { cause: undefined, kind: "unknown", pattern: "other reasons", reason: "other reasons" } as const;

/** An error can quote the very field that is to be hidden, so with any redaction only its pattern is shown. */
export function shownReason(letter: Letter, previewer: Previewer): string {
  if (isDrill(letter)) return "a drill";
  if (!previewer.isRedacting) return reasonOf(letter);
  const isHidden = [DEAD_LETTER.reason, DEAD_LETTER.exportError].some(
    (name) => letter.attributes[name] && previewer.hides(name),
  );
  return isHidden ? HIDDEN : patternOf(previewer.error(reasonOf(letter), letter));
}

/** Counts dead letters by source and cause. Causes can differ for every message, so past `most` they go together. */
export class Groups {
  private readonly groups = new Map<string, Group>();

  constructor(
    private readonly previewer: Previewer,
    private readonly most = 1000,
  ) {}

  add(letter: Letter): Group {
    const cause = causeOf(letter);
    const group = this.groupOf(`${letter.source} ${cause.name}`, () => this.describe(letter, cause));
    group.count++;
    if (blocksKey(letter)) group.blocking++;
    if (letter.originalTime < group.first.getTime()) group.first = new Date(letter.originalTime);
    if (letter.originalTime > group.last.getTime()) group.last = new Date(letter.originalTime);
    return group;
  }

  /** Adds what another has counted. */
  merge(counted: ReadonlyMap<string, Group>): void {
    for (const [key, other] of counted) {
      const group = this.groupOf(key, () => ({ ...other, count: 0, blocking: 0 }));
      group.count += other.count;
      group.blocking += other.blocking;
      if (other.first < group.first) group.first = other.first;
      if (other.last > group.last) group.last = other.last;
    }
  }

  get counted(): ReadonlyMap<string, Group> {
    return this.groups;
  }

  /** The largest first. */
  sorted(): Group[] {
    return [...this.groups.values()].sort((a, b) => b.count - a.count || +a.first - +b.first);
  }

  private groupOf(own: string, create: () => Group): Group {
    const key = this.groups.size < this.most || this.groups.has(own) ? own : "";
    if (!this.groups.has(key)) this.groups.set(key, { ...create(), ...(!key && OTHER) });
    return this.groups.get(key)!;
  }

  private describe(letter: Letter, { name, kind, pattern }: Cause): Group {
    const { previewer } = this;
    const reason = shownReason(letter, previewer);
    const isShape = !errorOf(letter) && !isDrill(letter);
    const shown = isShape ? shapeOf(letter, previewer.hides).slice(0, 200) : previewer.isRedacting ? reason : pattern;
    const time = new Date(letter.originalTime);
    const counts = { count: 0, blocking: 0, first: time, last: time };
    return { cause: name, kind, source: sourceNameOf(letter), pattern: shown, reason, exampleId: letter.id, ...counts };
  }
}
