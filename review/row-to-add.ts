// The row that makes an edit by a move, where the edit itself would replace a subscription.
import { stringify } from "yaml";
import { freeName } from "../model/paths";
import type { Stack } from "../table/files/stack";
import type { Plan, SubscriptionPlan } from "../table/plan";
import type { Located } from "../cli/reports/diff";
import { MOVABLE } from "../cli/reports/safe-way";

export function withRowsToAdd(changes: readonly Located[], plans: readonly Plan[], stack: Stack): Located[] {
  const rows = new Map(
    plans.flatMap(({ subscriptions }) => subscriptions).map((each) => [`subscriptions.${each.row}`, each]),
  );
  return changes.map((change) => {
    const plan = rows.get(change.row);
    if (!plan || change.kind !== "subscription" || change.action !== "replace" || !MOVABLE.includes(change.key))
      return change;
    const written = stack.writtenRow(plan.row);
    // The delivery follows once the new row has caught up. A row in code has no text to copy.
    const {
      push: _push,
      bigquery: _table,
      cloudStorage: _bucket,
      formerly: _names,
      ...keys
    } = written ?? { filter: plan.rowFilter };
    const names = namesOf(plan);
    const name = freeName(`${names[0]!}-v${names.length + 1}`, (each) => rows.has(`subscriptions.${each}`));
    const edited =
      change.key === "filter" ? (plan.rowFilter ?? false) : plan[change.key as "ordered" | "isolateReplays"];
    const yaml = stringify(
      { [name]: { formerly: names, ...keys, [change.key]: edited } },
      { compat: "yaml-1.1", lineWidth: 0, aliasDuplicateObjects: false },
    );
    return { ...change, rowToAdd: `${yaml}${written ? "" : `  # and the other keys of ${plan.row}`}`.trimEnd() };
  });
}

/** Every name that a row has had, oldest first, and without the table's prefix. */
function namesOf({ row, name, formerly = [] }: SubscriptionPlan): string[] {
  const prefixLength = name.length - row.length;
  return [...formerly.map((each) => each.slice(prefixLength)), row];
}
