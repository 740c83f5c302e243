import type { ResolvedTopic } from "../../model/resolved";
import { checkDefinition } from "../../model/schemas";
import { TOPIC } from "../../model/settings";
import { Refusal, refuse } from "../../text/errors";
import { DEFAULTS, LIMITS } from "../defaults";
import type { Path } from "../problems";
import type { TopicRow } from "../schema/topic";
import { resolveExtra, resolveTransforms } from "./escapes";
import { resolveMembers } from "./members";
import { labelsOf, physicalName, type Scope } from "./scope";

export function resolveTopic(row: string, keys: TopicRow, at: Path, scope: Scope): ResolvedTopic {
  const name = physicalName(row, at, scope);
  const [publishers, publisherValues] = resolveMembers(keys.publishers, scope.project);
  if (keys.enforceInTransit && !keys.regions?.length)
    scope.report.error([...at, "enforceInTransit"], "got true, which needs regions; list them, or remove it");
  return {
    row,
    name,
    project: scope.project,
    ordered: keys.ordered ?? DEFAULTS.ordered,
    publishers,
    publisherValues,
    retention: keys.retention ?? undefined,
    regions: [...new Set(keys.regions)].sort(),
    enforceInTransit: keys.enforceInTransit || undefined,
    kmsKey: keys.kmsKey ?? undefined,
    transforms: resolveTransforms(keys.transforms, [...at, "transforms"], scope),
    extra: resolveExtra(keys, TOPIC, at, scope),
    schema: keys.schema ? resolveSchema(row, keys.schema, [...at, "schema"], scope) : undefined,
    labels: labelsOf(keys.labels, at, scope),
    protect: keys.protect ?? scope.protect,
    adopt: scope.adopted.topics.has(name),
  };
}

function resolveSchema(
  row: string,
  keys: NonNullable<TopicRow["schema"]>,
  at: Path,
  scope: Scope,
): ResolvedTopic["schema"] {
  const { type, file, encoding } = keys;
  if (!type) scope.report.error([...at, "type"], "missing, use avro or protobuf");
  try {
    if (file && keys.definition) refuse("write definition or file, not both");
    const text = file ? scope.readFile(file) : (keys.definition ?? refuse("missing, write definition or file"));
    // Line endings differ between checkouts, and would make a new revision at every `up`.
    const definition = text.replaceAll("\r\n", "\n").trim();
    if (Buffer.byteLength(definition) > LIMITS.schemaBytes) refuse("the schema is over Google's 300 KB; shorten it");
    if (!type) return undefined;
    const doubt = checkSyntax(type, definition);
    if (doubt)
      scope.report.note([...at, file ? "file" : "definition"], `Google has the last word on this schema: ${doubt}`);
    const name = physicalName(keys.name ?? `${row}-schema`, keys.name ? [...at, "name"] : at, scope);
    return {
      name,
      adopt: scope.adopted.schemas.has(name),
      type,
      definition,
      encoding: encoding ?? DEFAULTS.schemaEncoding,
    };
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    scope.report.error([...at, file ? "file" : "definition"], error.message);
    return undefined;
  }
}

function checkSyntax(type: string, definition: string): string | undefined {
  try {
    return checkDefinition({ type, definition });
  } catch (error) {
    refuse(`that is not a valid ${type} schema: ${(error as Error).message}`);
  }
}
