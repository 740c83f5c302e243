// What a stack declares. A program that is only its table is not run.
import { subscriptionPath } from "../../model/paths";
import { idOf, TYPES } from "../../model/read/declared";
import type { ResolvedTable } from "../../model/resolved";
import type { Declared, Topology } from "../../model/topology";
import { isUnknown } from "../../model/unknown";
import { declaredIn } from "../../table/expand";
import { isOurAddress, readWithRows } from "../../table/expand/rows";
import type { Stack } from "../../table/files/stack";
import { throwErrors, type Problem } from "../../table/problems";
import type { Resolution } from "../../table/resolve/table";
import { Refusal } from "../../text/errors";
import { asDeclared } from "./as-declared";

export interface Reading {
  /** Of the tables and the standalone components, as far as they could be filled in. */
  readonly tables: readonly ResolvedTable[];
  readonly declared: readonly Declared[];
  readonly problems: readonly Problem[];
  readonly wasRun: boolean;
  /** Why the program could not be run. The rest is then of the stack's table alone, if it has one. */
  readonly failure?: string;
  /** Each completes "Not seen:". */
  readonly unseen: readonly string[];
}

/** The index.ts that `init` writes, without comments and white space. */
const ONLY_THE_TABLE = new RegExp(
  String.raw`^import\{Messaging,readStackTable\}from"(reliable-pubsub|\./components)";` +
    String.raw`constmessaging=newMessaging\("messaging",readStackTable\(\)\);(exportconst\w+=messaging\.outputs\.\w+;)*$`,
);

/** Also true where there is no program at all. */
export function isOnlyItsTable({ program: { main, folder } }: Stack): boolean {
  const files = folder.list(".");
  const entry = main ?? "index.ts";
  if (!main && files.some((file) => /^(package\.json|index\.[cm]?js|__main__\.py|main\.go)$/.test(file))) return false;
  try {
    const code = folder.read(entry).replace(/\/\*[^]*?\*\/|\/\/.*|\s/g, "");
    return ONLY_THE_TABLE.test(code.replaceAll("'", '"'));
  } catch (error) {
    if (error instanceof Refusal) return entry === "index.ts" && !files.includes(entry);
    throw error;
  }
}

/** Throws a `TableError` if the table cannot be read at all. */
export function readTable(stack: Stack, project?: string): Reading {
  return readingOf(stack.resolve(project));
}

export function readingOf({ resolved, problems }: Resolution): Reading {
  return {
    tables: [resolved],
    problems,
    wasRun: false,
    unseen: [],
    get declared() {
      return declaredIn(resolved);
    },
  };
}

export async function readStack(stack: Stack, directory: string): Promise<Reading> {
  return isOnlyItsTable(stack) ? readTable(stack) : readProgram(stack, directory);
}

export async function readProgram(stack: Stack, directory: string): Promise<Reading> {
  // Loaded late: it brings gRPC and Pulumi's protocol, and `check` should start quickly.
  const { evaluate } = require("./evaluate") as typeof import("./evaluate");
  const { resolutions, declared, unseen, error } = await evaluate(stack, directory);
  const tables = resolutions.map(({ resolved }) => resolved);
  const table = stack.hasTable
    ? readTable(stack, tables.find((resolved) => !resolved.isStandalone)?.project)
    : undefined;

  // The table's own problems have a file and a line.
  const essence = ({ path, message }: Problem): string => JSON.stringify([path, message]);
  const located = new Set(table?.problems.map(essence));
  const all = resolutions.flatMap(({ problems }) => problems).filter((each) => !located.has(essence(each)));
  // A refused mark is no fault of the program's, since a deployment has the value itself.
  const inCode = all.filter(({ severity, message }) => severity !== "error" || !isUnknown(message));
  // Advice about the program must not fail a table that passes `check --strict`.
  const problems = [
    ...(table?.problems ?? []),
    ...inCode.map((each): Problem => (table && each.severity === "warning" ? { ...each, severity: "note" } : each)),
  ];
  if (error === undefined)
    return { tables, problems, unseen, declared: withPlannedFilters(declared, tables), wasRun: true };
  const blind = all.find((each) => !inCode.includes(each));
  const failure = blind ? `only a deployment can tell ${blind.path.join(".")}, and the rest depends on it` : error;
  return { tables: [], declared: [], ...table, problems, unseen, wasRun: false, failure };
}

/** The replay clause is made from the topic, so it hides the row's filter for as long as the topic is not known. */
function withPlannedFilters(declared: readonly Declared[], tables: readonly ResolvedTable[]): Declared[] {
  const filters = new Map(
    tables.flatMap(({ subscriptions }) =>
      subscriptions.map(({ project, name, filter }) => [subscriptionPath(project, name), filter]),
    ),
  );
  return declared.map((each) => {
    const isHidden = each.type === TYPES.subscription && isOurAddress(each.address) && isUnknown(each.inputs.filter);
    return isHidden
      ? { ...each, inputs: { ...each.inputs, filter: filters.get(idOf(each)!) ?? each.inputs.filter } }
      : each;
  });
}

export function topologyIn({
  declared,
  tables,
  wasRun,
}: Pick<Reading, "declared" | "tables"> & Partial<Reading>): Topology {
  const topology = readWithRows(declared, tables);
  return wasRun ? asDeclared(topology, tables, declared) : topology;
}

/** Throws unless all that the stack declares was read, and may be deployed. */
export function requireWhole(reading: Reading): Reading {
  throwErrors(reading.problems);
  if (reading.failure) throw new Error(`the Pulumi program failed: ${reading.failure}`);
  return reading;
}
