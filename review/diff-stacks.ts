// The stacks in the working tree, compared with what they were at a git revision.
import { compare } from "../model/compare";
import { unknownsIn } from "../model/read/unknowns";
import { PROJECT_FILES, type Folder } from "../table/files/folder";
import { Project, type Stack } from "../table/files/stack";
import { errorsAmong, formatProblem, TableError, throwErrors } from "../table/problems";
import { code, firstLineAsCode } from "../text/markdown";
import { someOf } from "../text/printable";
import type { ReviewedChange, StackDiff } from "./changes";
import { atRevision, type Revision } from "./git";
import { isOnlyItsTable, NOTHING_READ, readStack, readTable, requireWhole, topologyIn, type Reading } from "./program";
import { chooseStacks, openProject } from "./program/stacks";
import { withRowsToAdd } from "./row-to-add";

type Comparison = Omit<StackDiff, "stack">;

/** The two sides of a comparison. `base` is undefined if the revision has no Pulumi project. */
interface Sides {
  readonly head: Project;
  readonly directory: string;
  readonly base: Project | TableError | undefined;
  readonly revision: Revision;
}

export async function diffStacks(ref: string, only?: string): Promise<{ diffs: StackDiff[]; notes: string[] }> {
  const { project: head, directory } = openProject();
  const revision = atRevision(directory, ref);
  const base = openBase(revision.folder);
  const known = new Set([...head.stacks, ...(base instanceof Project ? base.stacks : [])]);
  const diffs: StackDiff[] = [];
  for (const name of chooseStacks([...known], only))
    diffs.push({ stack: name, ...(await diffStack(name, { head, directory, base, revision })) });
  const behind = `${code(ref)} has commits that this branch lacks, and they show here as undone. Merge it first.`;
  return { diffs, notes: revision.merged === false ? [behind] : [] };
}

function openBase(folder: Folder): Sides["base"] {
  return PROJECT_FILES.some((file) => folder.list(".").includes(file)) ? orError(() => new Project(folder)) : undefined;
}

async function diffStack(name: string, sides: Sides): Promise<Comparison> {
  if (!sides.head.stacks.includes(name)) {
    const note = "its file is removed. Its resources stay, unmanaged, unless `pulumi destroy` ran first.";
    return { compared: true, changes: [], notes: [note] };
  }
  const head = sides.head.stack(name);
  const baseOrError = orError(() => counterpart(head, sides));
  const base = baseOrError instanceof TableError ? undefined : baseOrError;

  const skippedProgram = isOnlyItsTable(head) && (!base || isOnlyItsTable(base));
  const [now, before] = skippedProgram
    ? [readTable(head)]
    : await Promise.all([readStack(head, sides.directory), base && readBase(base, sides.revision)]);
  throwErrors(now.problems);
  if (!head.hasTable) requireWhole(now);
  if (baseOrError instanceof TableError) return notCompared(baseOrError);

  const failure = now.failure ?? before?.failure;
  let comparison: Comparison;
  if (skippedProgram) comparison = compareTables(base, now);
  else if (failure === undefined) comparison = comparePrograms(before, now);
  else comparison = compareWithoutPrograms(base, head, now, failure);
  const changes = withRowsToAdd(withPositions(comparison.changes, head, base), now.tables, head);
  return { ...comparison, changes, skippedProgram };
}

/** The base's stack of the same name, or else a removed one that had the same project and prefix. */
function counterpart(stack: Stack, { head, base }: Sides): Stack | TableError | undefined {
  if (!(base instanceof Project)) return base;
  if (base.stacks.includes(stack.name)) return base.stack(stack.name);
  const identityOf = (each: Stack): string =>
    JSON.stringify([each.project, each.hasTable && each.resolve().resolved.namePrefix]);
  return base.stacks
    .filter((name) => !head.stacks.includes(name))
    .map((name) => base.stack(name))
    .find((removed) => identityOf(removed) === identityOf(stack));
}

async function readBase(stack: Stack, revision: Revision): Promise<Reading> {
  try {
    return await revision.checkOut((directory) => readStack(stack, directory));
  } catch (error) {
    if (error instanceof TableError) return { ...NOTHING_READ, failure: error.message };
    throw error;
  }
}

function comparePrograms(before: Reading | undefined, now: Reading): Comparison {
  const notes = [...new Set([...now.unseen, ...(before?.unseen ?? [])])].map((what) => `not seen: ${what}.`);
  const replacing = unknownsIn(now.declared).filter(({ key }) => /\.(topic|filter|name)$/.test(key));
  if (replacing.length > 0) {
    const keys = someOf(replacing.map(({ key }) => code(key)));
    notes.push(`only a deployment can tell ${keys}. With the same source on both sides, each counts as unchanged.`);
  }
  if (!before) notes.push("the base has no such stack, so everything is new.");
  return { compared: true, changes: compare(before && topologyIn(before), topologyIn(now)), notes };
}

/** For when one of the two programs has failed. */
function compareWithoutPrograms(base: Stack | undefined, head: Stack, now: Reading, failure: string): Comparison {
  const tables = compareTables(base, head.hasTable ? readTable(head, now.tables[0]?.project) : now);
  const whose = now.failure ? "the program" : "the base's program";
  const note = `${whose} could not be run, so only the table was compared: ${firstLineAsCode(failure)}.`;
  const hasBothTables = head.hasTable && (!base || base.hasTable || isOnlyItsTable(base));
  return { ...tables, compared: tables.compared && hasBothTables, notes: [...tables.notes, note] };
}

/** A base that today's rules refuse may well be deployed, so as much of it as can be read is compared. */
function compareTables(base: Stack | undefined, now: Reading): Comparison {
  // A program may give its table a project, and is then taken to have given the base the same.
  const project = base && !isOnlyItsTable(base) ? now.tables[0]?.project : undefined;
  const before = base?.hasTable ? orError(() => readTable(base, project)) : undefined;
  if (before instanceof TableError) return notCompared(before);
  if (!before?.tables[0]?.project) {
    const notes = ["the base has no table for it, so everything is new."];
    return { compared: true, changes: compare(undefined, topologyIn(now)), notes };
  }
  const changes = compare(topologyIn(before), topologyIn(now));
  const errors = errorsAmong(before.problems);
  if (!errors[0]) return { compared: true, changes, notes: [] };
  const note = `the base no longer passes \`check\`: ${code(formatProblem(errors[0]))}. Its refused values count as defaults here.`;
  // A refused section takes its rows with it, and they then look new.
  return { compared: errors.every(({ path }) => path.length > 1), changes, notes: [note] };
}

function notCompared({ message }: TableError): Comparison {
  const note = `the base cannot be read: ${firstLineAsCode(message)}. Read \`pulumi preview\` instead.`;
  return { compared: false, changes: [], notes: [note] };
}

function withPositions(changes: readonly ReviewedChange[], head: Stack, base: Stack | undefined): ReviewedChange[] {
  return changes.map((change) => {
    const { row, key, field } = change;
    // A plain resource is in no table.
    if (field !== undefined) return { ...change, position: undefined };
    // A row's name may have dots in it.
    const [, section = row, name = ""] = /^(topics|subscriptions)\.(.*)/.exec(row) ?? [];
    const path = [section, name, ...key.split(".")].filter(Boolean);
    return { ...change, position: head.locate(key === "namePrefix" ? [key] : path) ?? base?.locate(path) };
  });
}

function orError<T>(work: () => T): T | TableError {
  try {
    return work();
  } catch (error) {
    if (error instanceof TableError) return error;
    throw error;
  }
}
