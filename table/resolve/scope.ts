import type { Labels } from "../../model/fields";
import { parseName, parseProjectId } from "../../model/names";
import { distinctMembers, type Member, type ResolvedChannel } from "../../model/resolved";
import { refusalOf } from "../../text/errors";
import { show } from "../../text/printable";
import { nearest } from "../../text/suggest";
import { LIMITS } from "../defaults";
import { merge } from "../layers";
import type { Path, Report } from "../problems";
import { memberIn } from "../values/member";

/** What a row inherits from around it: from the table's top level, or from a lone component's arguments. */
export interface Scope {
  readonly project: string;
  readonly prefix: string;
  readonly protect: boolean;
  readonly labels?: Labels | null;
  readonly channels: readonly Pick<ResolvedChannel, "name" | "minSeverity">[];
  readonly adopted: Readonly<Record<"topics" | "subscriptions" | "schemas", Pick<ReadonlySet<string>, "has">>>;
  /** Reads the file of a schema or a transform, and throws a `Refusal` if it cannot. */
  readonly readFile: (file: string) => string;
  /** Whether the provider points at the sandbox. */
  readonly isSandbox?: boolean;
  readonly report: Report;
}

/** Adds the prefix, and checks the name as Google will see it. */
export function physicalName(name: string, at: Path, { prefix, report }: Scope): string {
  const refusal = refusalOf(() => parseName(prefix + name));
  if (refusal) report.error(at, `the name ${show(prefix + name)} would be refused: ${refusal.message}`);
  return prefix + name;
}

/** Completes each bare account ID with the project. */
export function resolveMembers(members: readonly Member[] = [], project: string): Member[] {
  return distinctMembers(
    members.map(({ name, value }) => ({ name: memberIn(name, project), value: memberIn(value, project) })),
  );
}

/** Pulumi's provider adds one label, and the stack at most one. */
const ROOM_FOR_LABELS = LIMITS.labels - 2;

export function labelsOf(own: Labels | null | undefined, at: Path, { labels, report }: Scope): Labels {
  const entries = Object.entries(merge(labels, own) ?? {});
  if (entries.length > ROOM_FOR_LABELS) {
    const fix = `use at most ${ROOM_FOR_LABELS}: Google allows ${LIMITS.labels}, and the stack adds two`;
    report.error(own ? [...at, "labels"] : ["labels"], `got ${entries.length} labels, ${fix}`);
  }
  return Object.fromEntries(entries);
}

/** The end of a message about a name that is not among `names`. */
export function didYouMean(typed: string, names: Iterable<string>, otherwise: string, report: Report): string {
  // Each search reads every name, so a table that is wrong throughout would take quadratic time.
  const close = report.problems.length < 100 ? nearest(typed, names) : undefined;
  return close ? `did you mean ${close}?` : otherwise;
}

/** Rows in the order of their names, so that the order in the file never matters. */
export function sorted<T>(rows: Readonly<Record<string, T>> | null | undefined): [string, T][] {
  return Object.entries(rows ?? {}).sort(([a], [b]) => (a < b ? -1 : 1));
}

type WithoutNull<T> = { [K in keyof T]: Exclude<T[K], null> };

/** A map without the keys that were switched off. */
export function written<T extends object>(keys: T): WithoutNull<T> {
  return Object.fromEntries(Object.entries(keys).filter(([, value]) => value !== null)) as WithoutNull<T>;
}

export function checkedProject(project: string | undefined, at: Path, report: Report): string {
  const refusal = project && refusalOf(() => parseProjectId(project));
  if (refusal) report.error(at, `got ${show(project)}, ${refusal.message}`);
  if (!project)
    report.error(at, "missing, run `pulumi config set gcp:project PROJECT_ID`, or pass `project` to the component");
  return project ?? "";
}
