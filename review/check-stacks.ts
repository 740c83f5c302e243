// The problems of each stack's table and program.
import { basename, dirname } from "node:path";
import { findingsIn, sift, type Finding } from "../model/judge";
import { unknownsIn, type UnknownValue } from "../model/read/unknowns";
import { mergeTables, type ResolvedTable } from "../model/resolved";
import { byPath, type Resource, type Topology } from "../model/topology";
import { onDisk, PROJECT_FILES } from "../table/files/folder";
import { resolveBareTable, type Stack } from "../table/files/stack";
import { errorsAmong, TableError, type Problem } from "../table/problems";
import { notesOn } from "../table/resolve/resolution";
import { UsageError } from "../text/errors";
import { isOnlyItsTable, readingOf, readStack, readTable, topologyIn, type Reading } from "./program";
import { chooseStacks, openProject } from "./program/stacks";

export interface CheckOptions {
  /** A table on its own, or one of a project's files. Default: the project of the working directory. */
  readonly file?: string;
  readonly stack?: string;
  /** Findings to accept: `CODE`, or `CODE:NAME` for one resource. */
  readonly allow?: readonly string[];
  readonly strict?: boolean;
}

export interface CheckedStack {
  readonly name: string;
  /** Absent if there is an error among `problems`. */
  readonly table?: ResolvedTable;
  /** Errors and warnings. */
  readonly problems: readonly Problem[];
  readonly notes?: readonly Problem[];
  readonly unknown?: readonly UnknownValue[];
  /** The rules' verdicts on the resources that a program declares. */
  readonly findings?: readonly Finding[];
  readonly unseen?: readonly string[];
  /** The program only declares the table, so it was not run. */
  readonly skippedProgram?: boolean;
}

export async function checkStacks(options: CheckOptions): Promise<{ ok: boolean; stacks: CheckedStack[] }> {
  const stacks = await checkAll(options);
  const fails = ({ severity }: Problem | Finding): boolean =>
    severity === "error" || (severity === "warning" && Boolean(options.strict));
  return { ok: !stacks.some(({ problems, findings = [] }) => [...problems, ...findings].some(fails)), stacks };
}

async function checkAll({ file, stack: asked, allow = [] }: CheckOptions): Promise<CheckedStack[]> {
  const stackOfFile = /^Pulumi\.(.+)\.ya?ml$/.exec(basename(file ?? ""))?.[1];
  if (file && !stackOfFile && !PROJECT_FILES.includes(basename(file))) {
    if (asked) throw new UsageError("a table on its own has no stacks; leave out the file or --stack");
    return [checkBareTable(file)];
  }
  try {
    const { project, directory } = openProject(file && dirname(file));
    const checks = chooseStacks(project.stacks, asked ?? stackOfFile).map(async (name) => {
      try {
        return await checkStack(project.stack(name), directory, allow);
      } catch (error) {
        return unreadable(name, error);
      }
    });
    return await Promise.all(checks);
  } catch (error) {
    return [unreadable("Pulumi.yaml", error)];
  }
}

function checkBareTable(file: string): CheckedStack {
  try {
    return judge(file, readingOf(resolveBareTable(onDisk("."), file, onDisk(dirname(file)))), []);
  } catch (error) {
    return unreadable(file, error);
  }
}

async function checkStack(stack: Stack, directory: string, allow: readonly string[]): Promise<CheckedStack> {
  if (isOnlyItsTable(stack)) return { ...judge(stack.name, readTable(stack), allow), skippedProgram: true };
  return judge(stack.name, await readStack(stack, directory), allow);
}

function judge(name: string, reading: Reading, allow: readonly string[]): CheckedStack {
  const { tables, failure, wasRun } = reading;
  const problems = reading.problems.filter(({ severity }) => severity !== "note");
  const notes = reading.problems.filter(({ severity }) => severity === "note");
  if (errorsAmong(problems).length > 0) return { name, problems, notes };
  if (failure && tables.length === 0) throw TableError.at([], `the Pulumi program failed: ${failure}`);

  const table = mergeTables(tables);
  const unseen = [...reading.unseen, ...(failure ? [`what the program declares, since it failed: ${failure}`] : [])];
  const checked = { name, problems, notes: [...notes, ...notesOn(table)], unseen, table };
  if (!wasRun) return checked;
  const { findings } = sift(findingsBeyondRows(topologyIn(reading)), new Set(allow));
  return { ...checked, unknown: unknownsIn(reading.declared), findings };
}

/** A row has had its warnings from its table already, where `allow` can accept them. */
function findingsBeyondRows(topology: Topology): Finding[] {
  const ofRows = byPath<Resource>([...topology.topics, ...topology.subscriptions].filter(({ row }) => row));
  return findingsIn(topology).filter(({ resource, severity }) => severity === "error" || !ofRows.has(resource));
}

function unreadable(name: string, error: unknown): CheckedStack {
  if (error instanceof TableError) return { name, problems: error.problems };
  throw error;
}
