// What a stack declares: by running its program, or where that is only its table, from the table.
import { subscriptionPath } from "../../model/paths";
import { idOf, TYPES } from "../../model/read/declared";
import type { ResolvedTable } from "../../model/resolved";
import type { PlanScope } from "../../model/rules/support/context";
import type { Declared, Topology } from "../../model/topology";
import { isUnknown } from "../../model/unknown";
import { declaredIn } from "../../table/expand";
import { isOurAddress, readWithRows } from "../../table/expand/rows";
import type { Stack } from "../../table/files/stack";
import { throwErrors, type Problem } from "../../table/problems";
import type { Resolution } from "../../table/resolve/resolution";
import { Refusal } from "../../text/errors";
import { asDeclared } from "./as-declared";
import { evaluate } from "./evaluate";

export interface Reading {
  /** The tables and the lone components, as far as they could be resolved. */
  readonly tables: readonly ResolvedTable[];
  readonly declared: readonly Declared[];
  readonly problems: readonly Problem[];
  readonly wasRun: boolean;
  /** Set if the resources are those of a plan. */
  readonly plan?: PlanScope;
  /** Why the program could not be run. The reading is then of the stack's table alone, if it has one. */
  readonly failure?: string;
  /** Each completes "Not seen:". */
  readonly unseen: readonly string[];
}

export const NOTHING_READ: Reading = { tables: [], declared: [], problems: [], unseen: [], wasRun: false };

const OTHER_VERSION = "its components are of another version of reliable-pubsub than this command";

/** Runs the stack's program. `directory` has the Pulumi.yaml. */
export async function readStack(stack: Stack, directory: string): Promise<Reading> {
  const { resolutions, declared, unseen, error } = await evaluate(stack, directory);
  const tables = resolutions.map(({ resolved }) => resolved);
  const project = tables.find(({ isStandalone }) => !isStandalone)?.project;
  const table = stack.hasTable ? readTable(stack, project) : NOTHING_READ;

  // The program reports the table's problems too, but without their file and line.
  const essence = ({ path, message }: Problem): string => JSON.stringify([path, message]);
  const located = new Set(table.problems.map(essence));
  const inCode = resolutions.flatMap(({ problems }) => problems).filter((each) => !located.has(essence(each)));
  const problems = [...table.problems, ...inCode.filter((each) => !isRefusedMark(each))];

  const isUnheard = tables.length === 0 && declared.some(({ address }) => isOurAddress(address));
  if (error === undefined && !isUnheard)
    return { tables, problems, unseen, declared: withResolvedFilters(declared, tables), wasRun: true };
  const blind = inCode.find(isRefusedMark);
  const cause = blind && `only a deployment can tell ${blind.path.join(".")}, and the rest depends on it`;
  return { ...table, problems, unseen, failure: cause ?? error ?? OTHER_VERSION };
}

/** A program in another language cannot be run here. It hands its table to the plugin, so the table stands for it. */
export async function readStackOrTable(stack: Stack, directory: string): Promise<Reading> {
  return stack.program.runtime !== "nodejs" && stack.hasTable ? readTable(stack) : readStack(stack, directory);
}

/** A refused mark is no fault of the program's, since a deployment has the value itself. */
function isRefusedMark({ severity, message }: Problem): boolean {
  return severity === "error" && isUnknown(message);
}

/** The replay clause is made from the topic, so while the topic is not known, the program's whole filter is not. */
function withResolvedFilters(declared: readonly Declared[], tables: readonly ResolvedTable[]): Declared[] {
  const rows = tables.flatMap(({ subscriptions }) => subscriptions);
  const filters = new Map(rows.map(({ project, name, filter }) => [subscriptionPath(project, name), filter]));
  return declared.map((each) => {
    const isHidden = each.type === TYPES.subscription && isOurAddress(each.address) && isUnknown(each.inputs.filter);
    const filter = isHidden && filters.get(idOf(each) ?? "");
    return filter ? { ...each, inputs: { ...each.inputs, filter } } : each;
  });
}

/** The index.ts that `init` writes, without comments and white space. */
const ONLY_THE_TABLE = new RegExp(
  String.raw`^import\{Messaging,readStackTable\}from"(reliable-pubsub|\./components)";` +
    String.raw`constmessaging=newMessaging\("messaging",readStackTable\(\)\);(exportconst\w+=messaging\.outputs\.\w+;)*$`,
);
const DEFAULT_ENTRY = /^(package\.json|index\.[cm]?js|__main__\.py|main\.go)$/;

/**
 * Whether `check` and `diff` may read the table in place of running the program, which is also so if there is none.
 * A rehearsal never does: it would pass with the components broken.
 */
export function isOnlyItsTable({ program: { main }, folder }: Stack): boolean {
  const files = folder.list(".");
  if (!main && files.some((file) => DEFAULT_ENTRY.test(file))) return false;
  const entry = main ?? "index.ts";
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
    ...NOTHING_READ,
    tables: [resolved],
    problems,
    // `check` needs only the table, whose resources would fill its memory.
    get declared() {
      return declaredIn(resolved);
    },
  };
}

export function topologyIn({ declared, tables, wasRun }: Reading): Topology {
  const topology = readWithRows(declared, tables);
  return wasRun ? asDeclared(topology, tables, declared) : topology;
}

/** Throws unless all that the stack declares was read, and may be deployed. */
export function requireWhole(reading: Reading): Reading {
  throwErrors(reading.problems);
  if (reading.failure) throw new Error(`the Pulumi program failed: ${reading.failure}`);
  return reading;
}
