import type { Value } from "../risks";
import type { Position, Role } from "../topology";

export type ResourceKind = Role | "alert policy" | "grant" | "stack";

/** One setting's old and new value. */
export interface Edit {
  readonly key: string;
  readonly before?: Value;
  readonly after?: Value;
}

/** What `diff` reports of one resource or setting. */
export interface Change extends Edit {
  readonly level: "loss" | "weakened" | "other";
  readonly action: "create" | "update" | "replace" | "delete";
  readonly kind: ResourceKind;
  /** The full name in Google Cloud, where it is known before the `up`. */
  readonly resource: string;
  /** The row, such as `subscriptions.jobs-sub`. `key` is the key in the row, or above it, that causes the change. */
  readonly row: string;
  /** For a plain resource: Google's name for `key`, or empty if Google has none. */
  readonly field?: string;
  /** Why an update cuts someone off, where the key alone does not say. */
  readonly cause?: string;
  /** The field has no line in settings.ts or, with `cause`, whether that applies depends on the consumer. */
  readonly cannotTell?: true;
  readonly move?: Move;
  /** Set on every change that is part of giving a row a new name without `formerly`. */
  readonly rename?: Rename;
  /** For a grant. `before` is then its member, and `after` the resource that revokes it. */
  readonly how?: Revocation;
  readonly position?: Position;
  /** On either side of the change, since the engine lets a replacement through when `protect` changes with it. */
  readonly protected: boolean;
}

/** The names of the old and the new subscription. */
export interface Move {
  readonly from: string;
  readonly to: string;
}

export interface Rename {
  /** The new row, such as `subscriptions.jobs-v2`. */
  readonly to: string;
  /** The physical names that it must list, oldest first. */
  readonly formerly: readonly string[];
}

/** How a grant is lost. */
export type Revocation = "moved" | "overridden" | "dropped" | "left the project";
