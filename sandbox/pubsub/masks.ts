import { demand } from "../errors";
import { applyMask, camelCase } from "../resources";
import { pubsubType } from "./protos";

export type Mask = { updateMask?: { paths?: string[] } };

const IMMUTABLE = ["name", "topic", "filter", "enableMessageOrdering", "tags", "state", "detached", "expireTime"];

/** A topic, subscription or snapshot after an update call. */
export function updated<T extends object>(
  kind: string,
  current: T,
  update: object | undefined,
  { updateMask }: Mask,
): T {
  const paths = updateMask?.paths ?? [];
  demand(paths.length > 0, "The update_mask must be set, and must name at least one field.");
  for (const path of paths) {
    const field = camelCase(path).replace(/\..*/s, "");
    demand(Object.hasOwn(pubsubType(kind).fields, field), `Invalid update_mask: ${path} is not a field of ${kind}.`);
    demand(!IMMUTABLE.includes(field), `Invalid update_mask: the ${path} field of a ${kind} is not mutable.`);
  }
  return applyMask(current, update ?? {}, paths);
}
