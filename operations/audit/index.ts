// Finds the faults of a live project that lose messages later, and quietly. It only reads.
import { checksOf, inOrder, sift, withFixFor, type Finding } from "../../model/judge";
import { Context } from "../../model/rules/support/context";
import { topologyOf } from "../../table/expand";
import type { Resolution } from "../../table/resolve/resolution";
import type { LiveProject } from "../project";
import { liveFacts, withFacts } from "../project/facts";
import { storedKeysOf } from "../store/blocked";
import type { ServiceStore } from "../store/service-store";

export interface AuditOptions {
  /** The consumers' store, for blocked keys. */
  readonly store?: ServiceStore;
  /** The stack that owns the project, for drift and orphans. */
  readonly stack?: Resolution;
  /** A project whose metrics scope includes this one, and whose alert policies therefore count too. */
  readonly alertsProject?: string;
  /** Findings to accept: `CODE`, or `CODE:NAME` for one resource. `unknown` stands for all of that severity. */
  readonly allow?: readonly string[];
}

export interface Audit {
  readonly project: string;
  readonly topics: number;
  readonly subscriptions: number;
  /** Errors first, then warnings, then what is unknown. */
  readonly findings: readonly Finding[];
  /** Those that `allow` accepts, here or in the table. */
  readonly allowed: readonly Finding[];
}

export async function audit(
  live: LiveProject,
  { stack, store, alertsProject, allow = [] }: AuditOptions = {},
): Promise<Audit> {
  const [topics, subscriptions] = await Promise.all([live.topics(), live.subscriptions()]);
  const intended = stack && topologyOf(stack.resolved);
  const stored = store && (await storedKeysOf(store, subscriptions));
  const context = new Context({ topics, subscriptions, intended }, liveFacts(live, alertsProject, stored));
  const found = await Promise.all(checksOf(context).map(withFacts));

  const owned = context.intended.resources;
  const findings = inOrder(found.flat()).map((each) => (owned.has(each.resource) ? withFixFor("table", each) : each));
  return {
    project: live.project,
    topics: topics.length,
    subscriptions: subscriptions.length,
    ...sift(findings, new Set([...allow, ...(stack?.allowed ?? [])])),
  };
}
