// A schema's TypeScript types, from the same parsed schema that the client decodes with.
import { types as avro, type Type as AvroType } from "avsc";
import { Enum, MapField, Type as ProtobufType, type Field } from "protobufjs";
import { avroType, protobufType, type TopicSchema } from "../../client/schemas";

/** `body` is what a handler gets. `json` is what a publisher sends, where the encoding is JSON. */
export type Side = "body" | "json";

const text = (value: string): string => JSON.stringify(value);

const PROTOBUF_LONGS = new Set(["int64", "uint64", "sint64", "fixed64", "sfixed64"]);

/** Writes types, and gathers the interfaces that they name. A schema may refer to itself, so each record gets one. */
export class Declarations {
  readonly interfaces: string[] = [];
  private readonly taken = new Set(["Outputs", "Topic", "Subscription", "Schema", "Record", "Array", "Buffer"]);
  private readonly known = new Map<string, string>();

  /** Topics that share a schema share its types. */
  typeOf(schema: TopicSchema, side: Side): string {
    const key = JSON.stringify([schema.definition, side]);
    const names = new Map<object, string>();
    const type =
      this.known.get(key) ??
      (schema.type === "avro"
        ? this.ofAvro(avroType(schema.definition), side, names)
        : this.ofMessage(protobufType(schema.definition), side, names));
    this.known.set(key, type);
    return type;
  }

  private ofAvro(type: AvroType, side: Side, names: Map<object, string>): string {
    const of = (inner: AvroType): string => this.ofAvro(inner, side, names);
    if (type instanceof avro.RecordType) {
      return this.declare(type, type.name ?? "", side, names, () =>
        type.fields.map((field) => `${text(field.name)}: ${of(field.type)}`),
      );
    }
    if (type instanceof avro.EnumType) return type.symbols.map(text).join(" | ");
    if (type instanceof avro.ArrayType) return `Array<${of(type.itemsType)}>`;
    if (type instanceof avro.MapType) return `Record<string, ${of(type.valuesType as AvroType)}>`;
    if (type instanceof avro.UnwrappedUnionType || type instanceof avro.WrappedUnionType) {
      // Avro's JSON names the branch of every value but null.
      const isWrapped = side === "json" || type instanceof avro.WrappedUnionType;
      const branch = (each: AvroType): string =>
        isWrapped && each.typeName !== "null" ? `{ ${text(each.branchName ?? "")}: ${of(each)} }` : of(each);
      return type.types.map(branch).join(" | ");
    }
    const { typeName } = type as AvroType;
    if (typeName === "bytes" || typeName === "fixed") return side === "body" ? "Buffer" : "string";
    return ["null", "boolean", "string"].includes(typeName) ? typeName : "number";
  }

  private ofMessage(type: ProtobufType, side: Side, names: Map<object, string>): string {
    const member = (field: Field): string => {
      const value = this.ofValue(field, side, names);
      const name = text(side === "json" ? String(field.options?.json_name ?? field.name) : field.name);
      const optional = (side === "json" && !field.required) || field.partOf ? "?" : "";
      if (field instanceof MapField) return `${name}${optional}: Record<string, ${value}>`;
      if (field.repeated) return `${name}${optional}: Array<${value}>`;
      const mayBeNull = field.resolvedType instanceof ProtobufType && !optional && !field.required;
      return `${name}${optional}: ${value}${mayBeNull ? " | null" : ""}`;
    };
    return this.declare(type, type.name, side, names, () => type.fieldsArray.map(member));
  }

  private ofValue({ type, resolvedType }: Field, side: Side, names: Map<object, string>): string {
    if (resolvedType instanceof ProtobufType) return this.ofMessage(resolvedType, side, names);
    // A later revision may have a value that this one has no name for.
    if (resolvedType instanceof Enum) return [...Object.keys(resolvedType.values).map(text), "number"].join(" | ");
    if (PROTOBUF_LONGS.has(type)) return side === "body" ? "string" : "string | number";
    if (type === "bytes") return side === "body" ? "Buffer" : "string";
    if (type === "bool") return "boolean";
    return type === "string" ? type : "number";
  }

  private declare(
    type: object,
    fullName: string,
    side: Side,
    names: Map<object, string>,
    members: () => string[],
  ): string {
    const known = names.get(type);
    if (known) return known;
    const short = fullName.slice(fullName.lastIndexOf(".") + 1);
    const wanted = `${short.charAt(0).toUpperCase()}${short.slice(1)}${side === "json" ? "Json" : ""}`;
    let name = wanted;
    for (let number = 2; this.taken.has(name); number++) name = `${wanted}${number}`;
    this.taken.add(name);
    names.set(type, name);
    const lines = members().map((member) => `  ${member};\n`);
    this.interfaces.push(`export interface ${name} {\n${lines.join("")}}`);
    return name;
  }
}
