// The problems of each stack's table and program.
import { basename, dirname } from "node:path";
import { printJson } from "../cli/output";
import { whileWorking } from "../cli/progress";
import { checkedAsJson, showChecked, type Checked } from "../cli/reports/check";
import { unknownsIn } from "../model/read/unknowns";
import { mergeTables } from "../model/resolved";
import type { Finding } from "../model/rules/finding";
import { byPath, type Resource, type Topology } from "../model/topology";
import { onDisk, PROJECT_FILES } from "../table/files/folder";
import { resolveBareTable } from "../table/files/stack";
import { TableError } from "../table/problems";
import { backstopAdvice } from "../table/resolve/notes";
import { UsageError } from "../text/errors";
import { readingOf, readStack, topologyIn, type Reading } from "./program";
import { chooseStacks, openProject } from "./program/stacks";

export interface StackOptions {
  readonly stack?: string;
  readonly strict?: boolean;
  readonly json?: boolean;
  readonly format: "table" | "mermaid";
}

/** Prints the result, and says whether every stack passes. */
export async function checkStacks(
  file: string | undefined,
  { stack, strict, json, format }: StackOptions,
): Promise<boolean> {
  const checked = await whileWorking("running the program", checkAll(file, stack));
  const ok = checked.every(({ resolved, problems }) => resolved && !(strict && problems.length > 0));
  if (json) printJson({ ok, stacks: checked.map(checkedAsJson) });
  else showChecked(checked, format);
  return ok;
}

async function checkAll(file: string | undefined, stack: string | undefined): Promise<Checked[]> {
  const stackOfFile = /^Pulumi\.(.+)\.ya?ml$/.exec(basename(file ?? ""))?.[1];
  if (file && !stackOfFile && !PROJECT_FILES.includes(basename(file))) {
    if (stack) throw new UsageError("a table on its own has no stacks; leave out the file or --stack");
    const read = (): Reading => readingOf(resolveBareTable(onDisk("."), file, onDisk(dirname(file))));
    return [await attempt(file, read)];
  }
  try {
    const { project, directory } = openProject(file && dirname(file));
    const names = chooseStacks(project.stacks, stack ?? stackOfFile);
    return await Promise.all(names.map((name) => attempt(name, () => readStack(project.stack(name), directory))));
  } catch (error) {
    return [unreadable("Pulumi.yaml", error)];
  }
}

async function attempt(name: string, read: () => Reading | Promise<Reading>): Promise<Checked> {
  try {
    return judge(name, await read());
  } catch (error) {
    return unreadable(name, error);
  }
}

function judge(name: string, reading: Reading): Checked {
  const { tables, failure, wasRun } = reading;
  const problems = reading.problems.filter(({ severity }) => severity !== "note");
  const notes = reading.problems.filter(({ severity }) => severity === "note");
  if (problems.some(({ severity }) => severity === "error")) return { name, problems, notes };
  if (failure && tables.length === 0) throw TableError.at([], `the Pulumi program failed: ${failure}`);
  const unseen = [...reading.unseen, ...(failure ? [`what the program declares, since it failed: ${failure}`] : [])];
  const resolved = mergeTables(tables);
  const checked = { name, problems, notes: [...notes, ...backstopAdvice(resolved)], unseen, resolved };
  return wasRun
    ? { ...checked, unknown: unknownsIn(reading.declared), findings: beyondTheRows(topologyIn(reading)) }
    : checked;
}

/** Our rows have had their warnings from the table, where they can be allowed. */
function beyondTheRows(topology: Topology): Finding[] {
  const { findingsIn } = require("../model/rules") as typeof import("../model/rules");
  const ours = byPath<Resource>([...topology.topics, ...topology.subscriptions].filter(({ row }) => row));
  return findingsIn(topology).filter(({ resource, severity }) => severity === "error" || !ours.has(resource));
}

function unreadable(name: string, error: unknown): Checked {
  if (error instanceof TableError) return { name, problems: error.problems };
  throw error;
}
