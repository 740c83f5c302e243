// The row that makes an edit by a move, where the edit itself would replace a subscription.
import { stringify } from "yaml";
import type { Located } from "../cli/reports/diff";
import { MOVABLE } from "../cli/reports/safe-way";
import { freeName } from "../model/paths";
import type { ResolvedSubscription, ResolvedTable } from "../model/resolved";
import type { Stack } from "../table/files/stack";

export function withRowsToAdd(changes: readonly Located[], tables: readonly ResolvedTable[], stack: Stack): Located[] {
  const rows = new Map(
    tables.flatMap(({ subscriptions }) => subscriptions).map((each) => [`subscriptions.${each.row}`, each]),
  );
  return changes.map((change) => {
    const resolved = rows.get(change.row);
    if (!resolved || change.kind !== "subscription" || change.action !== "replace" || !MOVABLE.includes(change.key))
      return change;
    const written = stack.writtenRow(resolved.row);
    // The delivery follows once the new row has caught up. A row in code has no text to copy.
    const {
      push: _push,
      bigquery: _table,
      cloudStorage: _bucket,
      formerly: _names,
      ...keys
    } = written ?? { filter: resolved.rowFilter };
    const names = namesOf(resolved);
    const name = freeName(`${names[0]!}-v${names.length + 1}`, (each) => rows.has(`subscriptions.${each}`));
    const edited =
      change.key === "filter" ? (resolved.rowFilter ?? false) : resolved[change.key as "ordered" | "isolateReplays"];
    const yaml = stringify(
      { [name]: { formerly: names, ...keys, [change.key]: edited } },
      { compat: "yaml-1.1", lineWidth: 0, aliasDuplicateObjects: false },
    );
    return { ...change, rowToAdd: `${yaml}${written ? "" : `  # and the other keys of ${resolved.row}`}`.trimEnd() };
  });
}

/** Every name that a row has had, oldest first, and without the table's prefix. */
function namesOf({ row, name, formerly = [] }: ResolvedSubscription): string[] {
  const prefixLength = name.length - row.length;
  return [...formerly.map((each) => each.slice(prefixLength)), row];
}
