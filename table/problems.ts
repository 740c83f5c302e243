import type { Position } from "../model/topology";
import { printable } from "../text/printable";

/** Where a value stands in the table, such as `["subscriptions", "jobs-sub", "ackDeadline"]`. */
export type Path = readonly (string | number)[];

/** The two config keys that hold a table. `overrides` is merged over `table`. */
export type Layer = "table" | "overrides";

/** What is wrong at one key. `message` gives the value and the fix. */
export interface Problem {
  /** A note is advice, and fails nothing. */
  readonly severity: "error" | "warning" | "note";
  readonly path: Path;
  readonly message: string;
  /** Set if a rule of the catalogue found it. */
  readonly code?: string;
  readonly layer?: Layer;
  /** For a key that several of the table's files may have, until it has a position. */
  readonly file?: string;
  readonly position?: Position;
}

/** Collects problems, so that one run shows them all. */
export class Report {
  readonly problems: Problem[] = [];
  private readonly refused = new Set<string>();

  /** Keeps only a key's first error, since the later ones follow from it. */
  error(path: Path, message: string, layer?: Layer, file?: string): void {
    if (!layer && this.refuses(path)) return;
    this.refused.add(JSON.stringify(path));
    this.problems.push({ severity: "error", path, message, layer, ...(file && { file }) });
  }

  note(path: Path, message: string): void {
    this.problems.push({ severity: "note", path, message });
  }

  /** Whether this key, or a section that holds it, has an error already. */
  refuses(path: Path): boolean {
    return path.some((_, index) => this.refused.has(JSON.stringify(path.slice(0, index + 1))));
  }

  get failed(): boolean {
    return this.refused.size > 0;
  }
}

/** A table that must not be deployed. The message lists every error. */
export class TableError extends Error {
  override readonly name = "TableError";

  constructor(readonly problems: readonly Problem[]) {
    super(problems.map(formatProblem).join("\n"));
  }

  static at(path: Path, message: string, position?: Position): TableError {
    return new TableError([{ severity: "error", path, message, position }]);
  }
}

export function errorsAmong(problems: readonly Problem[]): Problem[] {
  return problems.filter(({ severity }) => severity === "error");
}

/** Throws a `TableError` if any of the problems is an error. */
export function throwErrors(problems: readonly Problem[]): void {
  const errors = errorsAmong(problems);
  if (errors.length > 0) throw new TableError(errors);
}

export function formatProblem({ severity, position, file, path, message, code }: Problem): string {
  const parts = [
    position ? `${position.file}:${position.line}:${position.column}` : file,
    (severity !== "error" || code) && severity,
    code && `[${code}]`,
    path.length > 0 && `${path.join(".")}:`,
    message,
  ];
  return printable(parts.filter(Boolean).join(" "));
}
