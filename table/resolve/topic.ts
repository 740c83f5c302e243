import type { Complete, ResolvedSchema, ResolvedTopic } from "../../model/resolved";
import { checkDefinition } from "../../model/schemas";
import { TOPIC } from "../../model/settings";
import { messageOf, Refusal, refuse } from "../../text/errors";
import { DEFAULTS, LIMITS } from "../defaults";
import type { Path } from "../problems";
import type { TopicRow } from "../schema/topic";
import { resolveExtra, resolveTransforms } from "./escapes";
import { labelsOf, physicalName, resolveMembers, type Scope } from "./scope";

type SchemaKeys = NonNullable<TopicRow["schema"]>;

export function resolveTopic(row: string, keys: TopicRow, at: Path, scope: Scope): Complete<ResolvedTopic> {
  const name = physicalName(row, at, scope);
  if (keys.enforceInTransit && !keys.regions?.length)
    scope.report.error([...at, "enforceInTransit"], "got true, which needs regions; list them, or remove it");
  return {
    row,
    name,
    project: scope.project,
    ordered: keys.ordered ?? DEFAULTS.ordered,
    publishers: resolveMembers(keys.publishers, scope.project),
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

function resolveSchema(row: string, keys: SchemaKeys, at: Path, scope: Scope): ResolvedSchema | undefined {
  const { report } = scope;
  const { type } = keys;
  const atDefinition = [...at, keys.file ? "file" : "definition"];
  if (!type) report.error([...at, "type"], "missing, use avro or protobuf");
  try {
    const definition = readDefinition(keys, scope);
    if (!type) return undefined;
    const { doubt } = checkSyntax(type, definition);
    if (doubt) report.note(atDefinition, `Google has the last word on this schema: ${doubt}`);
    const name = physicalName(keys.name ?? `${row}-schema`, keys.name ? [...at, "name"] : at, scope);
    const encoding = keys.encoding ?? DEFAULTS.schemaEncoding;
    return { name, adopt: scope.adopted.schemas.has(name), type, definition, encoding };
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    report.error(atDefinition, error.message);
    return undefined;
  }
}

function readDefinition({ file, definition: inline }: SchemaKeys, { readFile }: Scope): string {
  if (file && inline) refuse("write definition or file, not both");
  const text = file ? readFile(file) : (inline ?? refuse("missing, write definition or file"));
  // Line endings differ between checkouts, and would make a new revision at every `up`.
  const definition = text.replaceAll("\r\n", "\n").trim();
  if (Buffer.byteLength(definition) > LIMITS.schemaBytes) refuse("the schema is over Google's 300 KB; shorten it");
  return definition;
}

function checkSyntax(type: string, definition: string): { doubt?: string } {
  try {
    return checkDefinition({ type, definition });
  } catch (error) {
    refuse(`that is not a valid ${type} schema: ${messageOf(error)}`);
  }
}
