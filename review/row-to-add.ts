// The row that makes an edit by a move, where the edit itself would replace a subscription.
import { stringify } from "yaml";
import type { Json } from "../model/fields";
import { freeName } from "../model/paths";
import type { ResolvedSubscription, ResolvedTable } from "../model/resolved";
import { DELIVERY_KEYS } from "../model/topology";
import type { Stack } from "../table/files/stack";
import { MOVABLE, type ReviewedChange } from "./changes";

/** The new row gets its own history, and its delivery only once it has caught up. */
const NOT_COPIED: readonly string[] = ["formerly", ...DELIVERY_KEYS];

export function withRowsToAdd(
  changes: readonly ReviewedChange[],
  tables: readonly ResolvedTable[],
  stack: Stack,
): ReviewedChange[] {
  const subscriptions = tables.flatMap((table) => table.subscriptions);
  const rows = new Map(subscriptions.map((each) => [`subscriptions.${each.row}`, each]));
  return changes.map((change) => {
    const row = rows.get(change.row);
    const isMovable = change.kind === "subscription" && change.action === "replace" && MOVABLE.includes(change.key);
    if (!row || !isMovable) return change;
    const isTaken = (name: string): boolean => rows.has(`subscriptions.${name}`);
    return { ...change, rowToAdd: rowToAdd(row, change.key, stack.writtenRow(row.row), isTaken) };
  });
}

/** `written` is undefined for a row in code, which has no text to copy. */
function rowToAdd(
  row: ResolvedSubscription,
  editedKey: string,
  written: Json | undefined,
  isTaken: (name: string) => boolean,
): string {
  const formerly = namesOf(row);
  const name = freeName(`${formerly[0]}-v${formerly.length + 1}`, isTaken);
  const copied = Object.entries(written ?? { filter: row.rowFilter }).filter(([key]) => !NOT_COPIED.includes(key));
  const edited: Json = { filter: row.rowFilter ?? false, ordered: row.ordered, isolateReplays: row.isolateReplays };
  const yaml = stringify(
    { [name]: { formerly, ...Object.fromEntries(copied), [editedKey]: edited[editedKey] } },
    { compat: "yaml-1.1", lineWidth: 0, aliasDuplicateObjects: false },
  );
  return written ? yaml.trimEnd() : `${yaml}  # and the other keys of ${row.row}`;
}

/** Every name that a row has had, oldest first, and without the table's prefix. */
function namesOf({ row, name, formerly = [] }: ResolvedSubscription): string[] {
  const prefixLength = name.length - row.length;
  return [...formerly.map((each) => each.slice(prefixLength)), row];
}
