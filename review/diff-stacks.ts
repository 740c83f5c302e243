// The stacks in the working tree, compared with what they were at a git revision.
import type { Located, StackDiff } from "../cli/reports/diff";
import { compare } from "../model/compare";
import { unknownsIn } from "../model/read/unknowns";
import { compareTables_ } from "../table/expand/compare";
import { PROJECT_FILES, type Folder } from "../table/files/folder";
import { Project, type Stack } from "../table/files/stack";
import { errorsAmong, formatProblem, TableError, throwErrors } from "../table/problems";
import { code } from "../text/markdown";
import { someOf } from "../text/printable";
import { atRevision, type Revision } from "./git";
import { isOnlyItsTable, readProgram, readTable, requireWhole, topologyIn, type Reading } from "./program";
import { chooseStacks, openProject } from "./program/stacks";
import { withRowsToAdd } from "./row-to-add";

export async function diffStacks(base: string, only?: string): Promise<{ diffs: StackDiff[]; notes: string[] }> {
  const { project, directory } = openProject();
  const revision = atRevision(directory, base);
  const old = openBase(revision.folder);
  const known = new Set([...project.stacks, ...(old instanceof Project ? old.stacks : [])]);
  const diffs: StackDiff[] = [];
  for (const name of chooseStacks([...known], only))
    diffs.push({ stack: name, ...(await diffStack(name, { project, directory }, old, revision)) });
  const behind = `${code(base)} has commits that this branch lacks, and they show here as undone. Merge it first.`;
  return { diffs, notes: revision.merged === false ? [behind] : [] };
}

function openBase(folder: Folder): Project | TableError | undefined {
  return PROJECT_FILES.some((file) => folder.list(".").includes(file)) ? orError(() => new Project(folder)) : undefined;
}

type Result = Omit<StackDiff, "stack">;

async function diffStack(
  name: string,
  { project, directory }: { project: Project; directory: string },
  old: Project | TableError | undefined,
  revision: Revision,
): Promise<Result> {
  if (!project.stacks.includes(name)) {
    const note = "its file is removed. Its resources stay, unmanaged, unless `pulumi destroy` ran first.";
    return { compared: true, changes: [], notes: [note] };
  }
  const head = project.stack(name);
  const base = old instanceof Project ? orError(() => counterpart(head, project, old)) : old;
  const baseStack = base instanceof TableError ? undefined : base;
  const runs = [head, baseStack].some((stack) => stack && !isOnlyItsTable(stack));
  const [now, before] = await Promise.all([
    runs ? readProgram(head, directory) : readTable(head),
    runs && baseStack ? readBase(baseStack, revision) : undefined,
  ]);
  throwErrors(now.problems);
  if (now.failure && !head.hasTable) requireWhole(now);
  if (base instanceof TableError) return notCompared(base);
  const finish = ({ changes, ...result }: Result): Result => ({
    ...result,
    changes: withRowsToAdd(withPositions(changes, head, baseStack), now.tables, head),
  });
  if (now.wasRun && (before?.wasRun || !baseStack)) return finish(comparePrograms(before, now));

  const tables = finish(
    compareTables(baseStack, runs && head.hasTable ? readTable(head, now.tables[0]?.project) : now),
  );
  const failure = now.failure ?? before?.failure;
  if (!failure) return tables;
  const whose = now.failure ? "the program" : "the base's program";
  const note = `${whose} could not be run, so only the table was compared: ${code(failure.split("\n")[0]!)}.`;
  const isWhole = head.hasTable && (!baseStack || baseStack.hasTable || isOnlyItsTable(baseStack));
  return { ...tables, compared: tables.compared && isWhole, notes: [...tables.notes, note] };
}

function withPositions(changes: readonly Located[], head: Stack, base: Stack | undefined): Located[] {
  return changes.map((change) => {
    const { row, key, field } = change;
    // A row's name may have dots in it.
    const [, section = row, name] = /^(topics|subscriptions)\.(.*)/.exec(row) ?? [];
    const path = [section, name, ...key.split(".")].filter((step): step is string => Boolean(step));
    const position =
      field === undefined ? (head.locate(key === "namePrefix" ? [key] : path) ?? base?.locate(path)) : undefined;
    return { ...change, position };
  });
}

function readBase(stack: Stack, revision: Revision): Promise<Reading> {
  return revision
    .checkOut((directory) => readProgram(stack, directory))
    .catch((error: unknown) => {
      if (!(error instanceof TableError)) throw error;
      return { tables: [], declared: [], problems: [], unseen: [], wasRun: false, failure: error.message };
    });
}

function comparePrograms(before: Reading | undefined, now: Reading): Result {
  const notes = [...new Set([...now.unseen, ...(before?.unseen ?? [])])].map((what) => `not seen: ${what}.`);
  const replacing = unknownsIn(now.declared).filter(({ key }) => /\.(topic|filter|name)$/.test(key));
  if (replacing.length > 0) {
    const keys = someOf(replacing.map(({ key }) => code(key)));
    notes.push(`only a deployment can tell ${keys}. With the same source on both sides, each counts as unchanged.`);
  }
  if (!before) notes.push("the base has no such stack, so everything is new.");
  return { compared: true, changes: compare(before && topologyIn(before), topologyIn(now)), notes };
}

/** A base that today's rules refuse may well be deployed, so as much of it as can be read is compared. */
function compareTables(base: Stack | undefined, now: Reading): Result {
  const project = now.tables[0]?.project;
  const old = base?.hasTable ? orError(() => readTable(base, isOnlyItsTable(base) ? undefined : project)) : undefined;
  if (old instanceof TableError) return notCompared(old);
  if (!old?.tables[0]!.project) {
    const notes = ["the base has no table for it, so everything is new."];
    return { compared: true, changes: compareTables_(undefined, now.tables[0]!), notes };
  }
  const changes = compareTables_(old.tables[0], now.tables[0]!);
  const errors = errorsAmong(old.problems);
  if (errors.length === 0) return { compared: true, changes, notes: [] };
  const note = `the base no longer passes \`check\`: ${code(formatProblem(errors[0]!))}. Its refused values count as defaults here.`;
  // A refused section takes its rows with it, and they then look new.
  return { compared: errors.every(({ path }) => path.length > 1), changes, notes: [note] };
}

function notCompared({ problems }: TableError): Result {
  const note = `the base cannot be read: ${code(formatProblem(problems[0]!))}. Read \`pulumi preview\` instead.`;
  return { compared: false, changes: [], notes: [note] };
}

/** The stack of the same name, or else a removed one that had the same project and prefix. */
function counterpart(head: Stack, project: Project, base: Project): Stack | undefined {
  if (base.stacks.includes(head.name)) return base.stack(head.name);
  const identity = (stack: Stack): string =>
    JSON.stringify([stack.config["gcp:project"], stack.hasTable && stack.resolve().resolved.namePrefix]);
  return base.stacks
    .filter((name) => !project.stacks.includes(name))
    .map((name) => base.stack(name))
    .find((stack) => identity(stack) === identity(head));
}

function orError<T>(work: () => T): T | TableError {
  try {
    return work();
  } catch (error) {
    if (error instanceof TableError) return error;
    throw error;
  }
}
