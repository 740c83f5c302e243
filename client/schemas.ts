// Decodes bodies by a topic's schema. `reliable-pubsub types` describes the results from the same parsed schemas.
import { Type as AvroType, type Schema as AvroSchema } from "avsc";
import { fromProto3JSON, type JSONValue } from "proto3-json-serializer";
import { parse, Type as ProtobufType } from "protobufjs";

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

const COMMENT_OR_STRING = /\/\*[^]*?\*\/|\/\/.*|("(?:\\.|[^\\"])*")/g;
const NEWER_EDITION = /(\bedition\s*=\s*["'])(?!2023)(20[2-9]\d)/;
/** 64-bit integers as text, enums by name, and every field that has no presence of its own. */
const PLAIN_OBJECT = { longs: String, enums: String, defaults: true };

/** `writer` is the definition of the revision that wrote binary Avro, if that is not `schema`'s own. */
export function decoderOf(schema: TopicSchema, writer?: string): Decoder {
  if (schema.type === "protobuf") {
    const type = protobufType(schema.definition);
    const fromBinary = (data: Uint8Array): unknown => type.toObject(type.decode(data), PLAIN_OBJECT);
    const fromJson = (text: string): unknown => {
      const message = fromProto3JSON(type, withJsonNames(type, JSON.parse(text)) as JSONValue);
      return fromBinary(type.encode(message ?? {}).finish());
    };
    return { fromJson, fromBinary };
  }
  const type = avroType(schema.definition);
  const resolver = writer === undefined ? undefined : type.createResolver(avroType(writer));
  return { fromJson: (text) => type.fromString(text), fromBinary: (data) => type.fromBuffer(data, resolver) };
}

/** A union's value is given bare, unless two of its branches would look alike. */
export function avroType(definition: string): AvroType {
  const json = definition.replace(COMMENT_OR_STRING, "$1");
  return AvroType.forSchema(JSON.parse(json, (_, value: unknown) => withUsableDefault(value)) as AvroSchema, {
    wrapUnions: "auto",
  });
}

/** The parser wants a default to fit a union's first branch. Moving `null` there would change the binary encoding. */
function withUsableDefault(value: unknown): unknown {
  const { type, default: fallback, ...rest } = Object(value) as Record<string, unknown>;
  return fallback === null && Array.isArray(type) && type.indexOf("null") > 0 ? { ...rest, type } : value;
}

/** The definition's one top-level message. Its fields are named in camel case. */
export function protobufType(definition: string): ProtobufType {
  const { root, package: inside } = parse(definition.replace(NEWER_EDITION, "$12023"));
  root.resolveAll();
  const message = (inside ? root.define(inside) : root).nestedArray.find((each) => each instanceof ProtobufType);
  if (!message) throw new TypeError("schema.definition: it has no message");
  return message;
}

/** Protobuf's JSON may name a field as the definition does, in camel case, or by its `json_name`. */
function withJsonNames(type: ProtobufType, json: unknown): unknown {
  if (Array.isArray(json)) return json.map((each) => withJsonNames(type, each));
  if (typeof json !== "object" || json === null) return json;
  const squash = (name: string): string => name.replaceAll("_", "").toLowerCase();
  const entries = Object.entries(json).flatMap(([name, value]: [string, unknown]) => {
    const field =
      type.fieldsArray.find((each) => each.name === name || each.options?.json_name === name) ??
      type.fieldsArray.find((each) => squash(each.name) === squash(name));
    if (!field || value === null) return [];
    const inner = field.resolvedType;
    if (!(inner instanceof ProtobufType)) return [[field.name, value]];
    const renamed = (each: unknown): unknown => withJsonNames(inner, each);
    const values = (): object =>
      Object.fromEntries(Object.entries(value as object).map(([key, each]) => [key, renamed(each)]));
    return [[field.name, field.map ? values() : renamed(value)]];
  });
  return Object.fromEntries(entries);
}
