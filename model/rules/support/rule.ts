// What a rule is. Each file of model/rules/ has one, and model/judge.ts runs them.
import type { Tool } from "../../read/tool-plan";
import type { ResolvedSubscription, ResolvedTable, ResolvedTopic } from "../../resolved";
import type { Subscription, Topic } from "../../topology";
import type { Unseen } from "../../unknown";
import type { Context, Queue } from "./context";
import { AFTER_DEPLOYING, NOT_KNOWN_YET } from "./facts";

/**
 * A rule has a method for each kind of thing that it judges, which yields what is wrong with it. A method has no
 * effects: on a live project it is stopped when it asks for a fact that must be fetched, and then run again.
 */
export interface Rule {
  /** Stable, since `allow` and scripts name it. It is also the file's name. */
  readonly code: string;
  /** An error loses messages now, or will by itself. A note is advice on a table, and fails nothing. */
  readonly severity: "error" | "warning" | "note";
  /** Its line in docs/reference/rules.md. */
  readonly meaning: string;
  /** Judges a table, before any resource exists. */
  readonly table?: (table: ResolvedTable) => Iterable<TableVerdict>;
  readonly topic?: (topic: Topic, context: Context) => Iterable<Verdict>;
  readonly subscription?: (subscription: Subscription, context: Context) => Iterable<Verdict>;
  /** Judges a dead-letter topic, which may be in another project, or may not exist. */
  readonly queue?: (queue: Queue, context: Context) => Iterable<Verdict>;
  /** With `audit --stack`: judges the live project against one topic or subscription of the stack. */
  readonly intended?: (declared: Topic | Subscription, context: Context) => Iterable<Verdict>;
  /** Judges all the resources at once. Each verdict names its own. */
  readonly project?: (context: Context) => Iterable<Verdict & { readonly resource: string }>;
  /** Fixes that replace the verdict's own, by what manages the resource. */
  readonly fixes?: Partial<Record<Manager, string>>;
}

/** What deploys a resource, and would undo a change by hand. */
export type Manager = "table" | Tool;

/** Checks a rule's shape, and keeps the literal type of its code. */
export function defineRule<const R extends Rule>(rule: R): R {
  return rule;
}

/** What is wrong in a table. */
export interface TableVerdict {
  /** Absent for a key at the table's top level. */
  readonly row?: ResolvedTopic | ResolvedSubscription;
  /** Dotted. Absent for the row as a whole. */
  readonly key?: string;
  /** The fault, and then the fix. */
  readonly message: string;
}

/** What is wrong with a resource. */
export interface Verdict {
  /** A full path. Default: that of the resource which is being judged. */
  readonly resource?: string;
  readonly message: string;
  /** For a resource that is managed by hand. */
  readonly fix: string;
  /** The fix for a POSIX shell. It never deletes anything. */
  readonly command?: string;
  /** The fault could be neither confirmed nor ruled out. */
  readonly isUncertain?: boolean;
  /** Why it is uncertain, in words that every verdict with that cause shares. `fix` then says how to settle it. */
  readonly cause?: string;
}

/** For a value that only a deployment can tell. */
export function notKnownYet(message: string): Verdict {
  return { message, fix: AFTER_DEPLOYING, isUncertain: true, cause: NOT_KNOWN_YET };
}

/** For a fact that could not be read. */
export function unread(resource: string, { message, fix }: Unseen): Verdict & { readonly resource: string } {
  return { resource, message, fix, isUncertain: true, cause: message };
}
