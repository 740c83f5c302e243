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
    const { kind, action, rename } = change;
    const renamed = kind === "subscription" && action === "delete" && rename && rows.get(rename.to);
    if (renamed) {
      const keys = { formerly: withoutPrefix(rename.formerly, renamed) };
      return { ...change, rowToAdd: asYaml(renamed.row, keys, renamed, stack.writtenRow(renamed.row)) };
    }
    const row = rows.get(change.row);
    const isMovable = kind === "subscription" && action === "replace" && MOVABLE.includes(change.key);
    if (!row || !isMovable) return change;
    const isTaken = (name: string): boolean => rows.has(`subscriptions.${name}`);
    return { ...change, rowToAdd: rowToAdd(row, change.key, stack.writtenRow(row.row), isTaken) };
  });
}

function rowToAdd(
  row: ResolvedSubscription,
  editedKey: string,
  written: Json | undefined,
  isTaken: (name: string) => boolean,
): string {
  const formerly = withoutPrefix([...(row.formerly ?? []), row.name], row);
  const name = freeName(`${formerly[0]}-v${formerly.length + 1}`, isTaken);
  const edited: Json = { filter: row.rowFilter ?? false, ordered: row.ordered, isolateReplays: row.isolateReplays };
  return asYaml(name, { formerly, [editedKey]: edited[editedKey] }, row, written);
}

/** A copy of `row`, with `keys` over its own. `written` is undefined for a row in code, which has no text to copy. */
function asYaml(name: string, keys: Json, row: ResolvedSubscription, written: Json | undefined): string {
  const copied = Object.entries(written ?? { filter: row.rowFilter }).filter(([key]) => !NOT_COPIED.includes(key));
  const yaml = stringify(
    { [name]: { formerly: keys.formerly, ...Object.fromEntries(copied), ...keys } },
    { compat: "yaml-1.1", lineWidth: 0, aliasDuplicateObjects: false },
  );
  return written ? yaml.trimEnd() : `${yaml}  # and the other keys of ${row.row}`;
}

/** Physical names, as the table of `row` writes them. */
function withoutPrefix(names: readonly string[], { row, name }: ResolvedSubscription): string[] {
  return names.map((each) => each.slice(name.length - row.length));
}
