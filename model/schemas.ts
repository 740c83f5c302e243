// Avro and protobuf definitions, read by real parsers.
import avro from "avsc";
import protobuf from "protobufjs";
import { messageOf, refuse } from "../text/errors";
import { newerEdition, withKnownEdition, withNullFirst, withoutComments } from "../text/schema-text";
import { checkGrammar } from "./protobuf/grammar";
import { checkMeaning } from "./protobuf/meaning";
import type { Schema } from "./topology";

export interface Definition {
  /** `avro` or `protobuf`. */
  readonly type: string;
  readonly definition: string;
}

/** From Google's spelling of the type to the table's. */
export function definitionOf({ type, definition }: Schema): Definition {
  return { type: type.replace("PROTOCOL_BUFFER", "protobuf").toLowerCase(), definition };
}

/** Throws a `Refusal` if Google would refuse it. `doubt` is set where Google may know more than our parser. */
export function checkDefinition({ type, definition }: Definition): { doubt?: string } {
  try {
    return type === "avro" ? checkAvro(definition) : checkProtobuf(definition);
  } catch (error) {
    refuse(messageOf(error));
  }
}

function checkAvro(definition: string): { doubt?: string } {
  // Avro's own implementations disagree on which defaults fit.
  avroType(definition, { withDefaults: false });
  if (withoutComments(definition) === definition) return {};
  return { doubt: "it was checked without its comments, which Avro's specification does not have" };
}

function checkProtobuf(definition: string): { doubt?: string } {
  const { root } = topMessage(definition);
  checkMeaning(root, checkGrammar(definition));
  const edition = newerEdition(definition);
  return { doubt: edition && `edition ${edition} was checked as 2023, the newest that our parser knows` };
}

/** Why Google would refuse `after` as a revision of `before`, which has the same type. */
export function whyIncompatible(before: Definition, after: Definition): string | undefined {
  try {
    if (after.type === "protobuf") checkProtobufRevision(topMessage(before.definition), topMessage(after.definition));
    else checkAvroRevision(before.definition, after.definition);
    return undefined;
  } catch (error) {
    return messageOf(error);
  }
}

/** Each revision must be able to read the other's messages. */
function checkAvroRevision(before: string, after: string): void {
  const old = avroType(before, { withDefaults: true });
  const now = avroType(after, { withDefaults: true });
  now.createResolver(old);
  old.createResolver(now);
}

function avroType(definition: string, { withDefaults }: { withDefaults: boolean }): avro.Type {
  const schema: avro.Schema = JSON.parse(withoutComments(definition), (key, value: unknown) =>
    withDefaults || key !== "default" ? withNullFirst(value) : undefined,
  );
  return avro.Type.forSchema(schema, { noAnonymousTypes: true, wrapUnions: true });
}

function topMessage(definition: string): protobuf.Type {
  const parsed = protobuf.parse(withKnownEdition(definition), { keepCase: true });
  if (parsed.imports ?? parsed.weakImports) refuse("Pub/Sub takes no imports");
  parsed.root.resolveAll();
  const namespace = parsed.package ? parsed.root.define(parsed.package) : parsed.root;
  const [message, second] = namespace.nestedArray.filter((each) => each instanceof protobuf.Type);
  if (!message || second) refuse("Pub/Sub takes exactly one top-level message; nest the others in it");
  return message;
}

/** A revision may only add or remove fields that are not required. */
function checkProtobufRevision(before: protobuf.Type, after: protobuf.Type): void {
  const old = fieldsOf(before);
  const now = fieldsOf(after);
  for (const [path, declaration] of [...old, ...now]) {
    const was = old.get(path);
    const is = now.get(path);
    if (was === is) continue;
    if (was && is) refuse(`\`${was}\` becomes \`${is}\``);
    const parent = path.split(" ").slice(0, -1).join(" ");
    const isParentInBoth = !parent || (old.has(parent) && now.has(parent));
    if (isParentInBoth && declaration.startsWith("required")) refuse(`\`${declaration}\` comes or goes`);
  }
}

/** Each field's declaration, under the path of numbers that leads to it, and again under its name. */
function fieldsOf(type: protobuf.Type, parent = "", seen = new Set<object>()): Map<string, string> {
  seen.add(type);
  return new Map(
    type.fieldsArray.flatMap((field): [string, string][] => {
      const { id, name, resolvedType: inner } = field;
      const declaration = `${typeOf(field)} ${name} = ${id}`;
      const nested = inner instanceof protobuf.Type && !seen.has(inner) ? fieldsOf(inner, `${parent}${id} `, seen) : [];
      return [[parent + id, declaration], [parent + name, declaration], ...nested];
    }),
  );
}

function typeOf(field: protobuf.Field | protobuf.MapField): string {
  const valueType = field.resolvedType?.name ?? field.type;
  if (field instanceof protobuf.MapField) return `map<${field.keyType}, ${valueType}>`;
  if (field.required) return `required ${valueType}`;
  return field.repeated ? `repeated ${valueType}` : valueType;
}
