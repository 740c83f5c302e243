import { DEAD_LETTER } from "../../../client/attributes";
import { blocksKey, errorOf, isDrill, reasonOf, sourceNameOf, type Letter } from "../letter";
import { causeOf, patternOf, shapeOf, type Cause } from "./causes";
import { HIDDEN, type Previewer } from "./preview";

/** The dead letters of one source that have one cause. */
export interface Group extends Omit<Cause, "name"> {
  /** What `--cause` takes. Absent for the group of all that came after too many others. */
  readonly cause?: string;
  readonly source: string;
  /** The error of one message, as an example. */
  readonly reason: string;
  readonly exampleId: string;
  count: number;
  /** How many of them block their key, under `strictOrder`. */
  blocking: number;
  /** The first and last original publish times. */
  first: Date;
  last: Date;
}

/** Causes can differ for every message, so all after this many go into one group. */
const MAX_GROUPS = 1000;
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

/** Counts dead letters by source and cause. */
export class Groups {
  private readonly groups = new Map<string, Group>();

  constructor(private readonly previewer: Previewer) {}

  add(letter: Letter): Group {
    const group = this.groupOf(letter);
    group.count++;
    if (blocksKey(letter)) group.blocking++;
    if (letter.originalTime < group.first.getTime()) group.first = new Date(letter.originalTime);
    if (letter.originalTime > group.last.getTime()) group.last = new Date(letter.originalTime);
    return group;
  }

  /** The largest first. */
  sorted(): Group[] {
    return [...this.groups.values()].sort((a, b) => b.count - a.count || a.first.getTime() - b.first.getTime());
  }

  private groupOf(letter: Letter): Group {
    const cause = causeOf(letter);
    const ownKey = `${letter.source} ${cause.name}`;
    const fits = this.groups.size < MAX_GROUPS || this.groups.has(ownKey);
    const key = fits ? ownKey : OTHER.pattern;
    const group = this.groups.get(key) ?? { ...this.emptyGroup(letter, cause), ...(!fits && OTHER) };
    this.groups.set(key, group);
    return group;
  }

  private emptyGroup(letter: Letter, { name, kind, pattern }: Cause): Group {
    const { previewer } = this;
    const reason = shownReason(letter, previewer);
    const hasError = Boolean(errorOf(letter)) || isDrill(letter);
    const errorPattern = previewer.isRedacting ? reason : pattern;
    const time = new Date(letter.originalTime);
    return {
      cause: name,
      kind,
      source: sourceNameOf(letter),
      pattern: hasError ? errorPattern : shapeOf(letter, previewer.hides).slice(0, 200),
      reason,
      exampleId: letter.id,
      count: 0,
      blocking: 0,
      first: time,
      last: time,
    };
  }
}
