// One table from its layers. A row's defaults are the table's, then its file's, then those of the stack's overrides.
import type { Json } from "../../model/fields";
import { merge, parseLayer } from "../layers";
import { Report } from "../problems";
import { tableSchema, type Table } from "../schema";
import { isMap } from "../schema/building-blocks";
import type { SubscriptionRow } from "../schema/subscription";

const SECTIONS = ["topics", "subscriptions"] as const;

/** Stands at `fileDefaults` in a table that was joined from several files, to keep which rows each file has. */
export class FilesWithDefaults {
  constructor(readonly files: readonly { readonly file?: string; readonly content: Json }[]) {}
}

export interface MergedTable extends Omit<Table, "defaults" | "fileDefaults"> {
  /** For a row, or with no row, for the table as a whole. */
  defaultsFor(section?: string | number, row?: string | number): SubscriptionRow;
}

export function mergeLayers(written: { table: unknown; overrides?: unknown }, report: Report): MergedTable {
  const { withoutFileDefaults, files } = splitOffFileDefaults(written.table);
  const table = parseLayer(tableSchema, withoutFileDefaults, report);
  const overrides = parseLayer(tableSchema, written.overrides, report, "overrides");
  if (overrides.fileDefaults !== undefined)
    report.error(["fileDefaults"], "it belongs in a file of the table; here, write defaults", "overrides");

  const layered = (ofFile: Table["fileDefaults"]): SubscriptionRow =>
    merge(merge(table.defaults, ofFile), overrides.defaults) ?? {};
  const common = layered(undefined);
  const byRow = new Map<string, SubscriptionRow>();
  for (const { file, content } of files) {
    const ofFile = new Report();
    const defaults = layered(parseLayer(tableSchema, { fileDefaults: content.fileDefaults }, ofFile).fileDefaults);
    for (const { path, message } of ofFile.problems) report.error(path, message, "table", file);
    for (const section of SECTIONS)
      for (const row of Object.keys(content[section] ?? {})) byRow.set(`${section}.${row}`, defaults);
  }
  return { ...merge(table, overrides), defaultsFor: (section, row) => byRow.get(`${section}.${row}`) ?? common };
}

function splitOffFileDefaults(table: unknown): { withoutFileDefaults: unknown; files: FilesWithDefaults["files"] } {
  if (!isMap(table)) return { withoutFileDefaults: table, files: [] };
  const { fileDefaults, ...withoutFileDefaults } = table;
  if (fileDefaults instanceof FilesWithDefaults) return { withoutFileDefaults, files: fileDefaults.files };
  return { withoutFileDefaults, files: fileDefaults === undefined ? [] : [{ content: table }] };
}
