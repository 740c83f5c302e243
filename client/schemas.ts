// Decodes bodies by a topic's schema. `reliable-pubsub types` describes the results from the same parsed schemas.
import { Type as AvroType, type Schema as AvroSchema } from "avsc";
import { Enum, MapField, parse, Type as ProtobufType, util, type Field } from "protobufjs";
import { withKnownEdition, withNullFirst, withoutComments } from "./schema-text";

/** A topic's schema, as a row's output has it. */
export interface TopicSchema<Body = unknown> {
  readonly type: "avro" | "protobuf";
  readonly encoding: "json" | "binary";
  readonly definition: string;
  /** Only for the compiler. `reliable-pubsub types` sets it. */
  readonly "~body"?: Body;
}

/** Either encoding gives the same value. */
export interface Decoder {
  fromJson(this: void, text: string): unknown;
  fromBinary(data: Buffer): unknown;
}

type Fields = Record<string, unknown>;

/** 64-bit integers as text, enums by name, and every field that has no presence of its own. */
const PLAIN_OBJECT = { longs: String, enums: String, defaults: true };

const LONG = /^[us]?(int|fixed)64$/;

/** `writer` is the definition of the revision that wrote binary Avro. */
export function decoderOf({ type: kind, definition }: TopicSchema, writer = definition): Decoder {
  if (kind === "protobuf") {
    const type = protobufType(definition);
    return {
      fromJson: (text) => type.toObject(type.fromObject(fromJsonMessage(type, JSON.parse(text))), PLAIN_OBJECT),
      fromBinary: (data) => withTextKeys(type, type.toObject(type.decode(data), PLAIN_OBJECT)),
    };
  }
  const type = avroType(definition);
  // Binary gives a union's branch by its number, so the writer's branches keep their order. Its defaults play no part.
  const resolver = type.createResolver(parseAvro(writer, (key, value) => (key === "default" ? undefined : value)));
  return { fromJson: (text) => type.fromString(text), fromBinary: (data) => type.fromBuffer(data, resolver) };
}

/** A union's value is given bare, unless two of its branches would look alike. */
export function avroType(definition: string): AvroType {
  return parseAvro(definition, (_, value) => withNullFirst(value));
}

function parseAvro(definition: string, reviver: (key: string, value: unknown) => unknown): AvroType {
  const schema = JSON.parse(withoutComments(definition), reviver) as AvroSchema;
  return AvroType.forSchema(schema, { wrapUnions: "auto" });
}

/** The definition's one top-level message. Its fields are named in camel case. */
export function protobufType(definition: string): ProtobufType {
  const { root, package: inside } = parse(withKnownEdition(definition));
  root.resolveAll();
  const message = (inside ? root.define(inside) : root).nestedArray.find((each) => each instanceof ProtobufType);
  if (!message) throw new TypeError("schema.definition: it has no message");
  return message;
}

/** Applies `change` to a field's value or, in a list or a map, to each of its values. */
function eachValue(field: Field, value: unknown, change: (each: unknown) => unknown): unknown {
  if (field.map) return Object.fromEntries(Object.entries(Object(value)).map(([key, each]) => [key, change(each)]));
  return Array.isArray(value) ? value.map(change) : change(value);
}

/** Protobuf's JSON may name a field as the definition does, in camel case, or by its `json_name`. */
function fromJsonMessage(type: ProtobufType, json: unknown): Fields {
  if (typeof json !== "object" || json === null || Array.isArray(json)) throw new TypeError("It is not an object");
  const squash = (name: string): string => name.replaceAll("_", "").toLowerCase();
  const fields: Fields = {};
  for (const [name, value] of Object.entries(json)) {
    const field =
      type.fieldsArray.find((each) => each.name === name || each.options?.json_name === name) ??
      type.fieldsArray.find((each) => squash(each.name) === squash(name));
    if (field && value !== null) fields[field.name] = eachValue(field, value, (each) => fromJsonValue(field, each));
  }
  return fields;
}

/** Throws for what the library would turn into another value in silence. */
function fromJsonValue({ type, resolvedType }: Field, value: unknown): unknown {
  if (resolvedType instanceof ProtobufType) return fromJsonMessage(resolvedType, value);
  if (resolvedType instanceof Enum && typeof value === "string" && !Object.hasOwn(resolvedType.values, value)) {
    throw new RangeError("An enum has a name that this revision lacks");
  }
  if (type === "bytes") return Buffer.from(String(value), "base64");
  if (!LONG.test(type) || (typeof value === "string" && /^-?\d+$/.test(value))) return value;
  if (Number.isSafeInteger(Number(value))) return Number(value);
  throw new RangeError("A 64-bit integer has lost digits as a number of JSON");
}

/** From binary, the library gives a map's 64-bit key as its eight bytes. */
function withTextKeys(type: ProtobufType, message: Fields): Fields {
  for (const field of type.fieldsArray) {
    const { name, resolvedType: inner } = field;
    if (inner instanceof ProtobufType && message[name])
      eachValue(field, message[name], (each) => withTextKeys(inner, Object(each)));
    if (!(field instanceof MapField) || !LONG.test(field.keyType)) continue;
    const isUnsigned = /^(uint|fixed)/.test(field.keyType);
    const asText = (key: string): unknown => (key.length === 8 ? util.longFromHash(key, isUnsigned) : key);
    message[name] = Object.fromEntries(Object.entries(Object(message[name])).map(([key, each]) => [asText(key), each]));
  }
  return message;
}
