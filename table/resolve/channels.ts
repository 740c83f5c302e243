import type { Json } from "../../model/fields";
import { channelIn } from "../../model/names";
import type { ResolvedChannel } from "../../model/resolved";
import type { Path, Report } from "../problems";
import type { Table } from "../schema";
import { sorted, written } from "./scope";

const SETTINGS = ["address", "channel", "secretFrom", "id"] as const;
const NEEDS: Record<ResolvedChannel["type"], readonly (typeof SETTINGS)[number][]> = {
  email: ["address"],
  slack: ["channel", "secretFrom"],
  pagerduty: ["secretFrom"],
  webhook: ["secretFrom"],
  existing: ["id"],
};

export function resolveChannels(table: Table, project: string, report: Report): ResolvedChannel[] {
  return sorted(table.channels).flatMap(([name, keys]) => {
    if (!keys) return [];
    const at = ["channels", name];
    const { type, id, ...settings } = written(keys);
    if (!/^[\p{L}\p{N}_. -]{1,100}$/u.test(name))
      report.error(at, "name a channel with letters, digits, spaces and - _ .");
    if (type) checkSettings(type, keys, at, report);
    else report.error([...at, "type"], `missing, use one of ${Object.keys(NEEDS).join(", ")}`);
    return [{ ...settings, name, type: type ?? "existing", id: id && channelIn(id, project) }];
  });
}

function checkSettings(type: ResolvedChannel["type"], keys: Json, at: Path, report: Report): void {
  for (const key of SETTINGS) {
    const isNeeded = NEEDS[type].includes(key);
    const quoting = key === "channel" ? ' (put "#name" in quotes, or YAML reads it as a comment)' : "";
    if (isNeeded && !keys[key]) report.error([...at, key], `missing, and type ${type} needs it${quoting}`);
    if (!isNeeded && keys[key])
      report.error([...at, key], `type ${type} does not use it; remove it, or set it to false`);
  }
}
