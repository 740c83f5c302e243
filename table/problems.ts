import type { Position } from "../model/topology";
import { printable } from "../text/printable";

/** Where a value stands in the table, such as `["subscriptions", "jobs-sub", "ackDeadline"]`. */
export type Path = readonly (string | number)[];

/** The two config keys that hold a table. `overrides` is merged over `table`. */
export type Layer = "table" | "overrides";

/** Every warning's stable code, which `allow` takes, and what it means. */
export const WARNINGS = {
  "no-channel": "An alert notifies nobody.",
  "unread-topic": "A topic has no subscription and no retention, so what is published to it is dropped.",
  "can-expire": "A subscription is deleted, with its backlog, once it has been idle for a while.",
  "no-retry": "A failed message comes back at once, so a short outage uses up its attempts.",
  "no-dead-letter": "A poison message is retried until retention ends, and then deleted.",
  "short-drain": "A drain keeps messages for less time than its source does.",
  "slow-retries": "Retention can end before the last attempt, which deletes the message instead of dead-lettering it.",
  "mixed-isolation": "Only some subscriptions of a topic isolate replays, so the others would get each replay too.",
  "alert-quota": "There are more alert policies than Google's quota of 2,000.",
  adopting: "A row is being adopted, so its settings are not in force yet.",
  "unlabelled-bucket": "The quarantine bucket's name cannot be a label, so `dlq` commands need `--bucket`.",
} as const;
export type WarningCode = keyof typeof WARNINGS;

/** One error or warning: the key, then the value and the fix in `message`. */
export interface Problem {
  /** A note is advice, and fails nothing. */
  readonly severity: "error" | "warning" | "note";
  readonly path: Path;
  readonly message: string;
  readonly code?: WarningCode;
  readonly layer?: Layer;
  readonly position?: Position;
}

/** `key` is dotted, and empty for the row as a whole. */
export type Warn = (code: WarningCode, key: string, message: string) => void;

/** Collects problems, so that one run shows them all. */
export class Report {
  readonly problems: Problem[] = [];
  private readonly refused = new Set<string>();

  /** Only a key's first error is kept: the later ones follow from it. */
  error(path: Path, message: string, layer?: Layer): void {
    if (!layer && this.refuses(path)) return;
    this.refused.add(JSON.stringify(path));
    this.problems.push({ severity: "error", path, message, layer });
  }

  /** For the row at `at`, which accepts the warnings in `allowed`. */
  warner(at: Path, allowed: readonly WarningCode[] = []): Warn {
    return (code, key, message) => {
      if (allowed.includes(code)) return;
      this.problems.push({ severity: "warning", path: key ? [...at, ...key.split(".")] : at, message, code });
    };
  }

  note(path: Path, message: string): void {
    this.problems.push({ severity: "note", path, message });
  }

  /** Whether this key, or one that holds it, has an error already. */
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

export function formatProblem({ severity, position, path, message, code }: Problem): string {
  const place = position && `${position.file}:${position.line}:${position.column}`;
  const key = path.length > 0 && `${path.join(".")}:`;
  return printable(
    [place, severity !== "error" && (code ? `${severity} [${code}]` : severity), key, message]
      .filter(Boolean)
      .join(" "),
  );
}
