import { Enum, type Field, MapField, Namespace, parse, Reader, Type } from "protobufjs";
import { camelCase } from "../../resources";

const isNumeric = (value: unknown): boolean =>
  typeof value === "number" || (typeof value === "string" && value.trim() !== "" && !Number.isNaN(Number(value)));

function isInteger(value: unknown, type: string): boolean {
  const bits = type.endsWith("32") ? 32 : 64;
  const [min, max] = /^(uint|fixed)/.test(type) ? [0, 2 ** bits - 1] : [-(2 ** (bits - 1)), 2 ** (bits - 1) - 1];
  return isNumeric(value) && Number.isInteger(Number(value)) && Number(value) >= min && Number(value) <= max;
}

function fitsScalar({ type, resolvedType }: Field, value: unknown): boolean {
  if (resolvedType instanceof Enum) {
    return typeof value === "string" ? Object.hasOwn(resolvedType.values, value) : isInteger(value, "int32");
  }
  if (type === "string") return typeof value === "string";
  if (type === "bytes") return typeof value === "string" && /^[\w+/-]*={0,2}$/.test(value);
  if (type === "bool") return typeof value === "boolean";
  if (type === "float" || type === "double") return isNumeric(value) || value === "NaN";
  return isInteger(value, type);
}

function entriesOf(json: unknown, name: string): [string, unknown][] {
  if (typeof json !== "object" || json === null || Array.isArray(json)) throw new Error(`${name} must be an object`);
  return Object.entries(json);
}

function itemsOf(field: Field, value: unknown): unknown[] {
  if (field.map) return entriesOf(value, field.name).map(([, item]) => item);
  if (field.repeated !== Array.isArray(value))
    throw new Error(`${field.name} is ${field.repeated ? "" : "not "}a list`);
  return Array.isArray(value) ? value : [value];
}

const jsonName = (field: Field): string => String(field.getOption("json_name") ?? camelCase(field.name));

/** Protobuf's JSON mapping. The libraries here convert a wrong value, or skip an unknown field, rather than refuse it. */
function checkMessage(type: Type, json: unknown): void {
  const given = new Set<Field>();
  for (const [key, value] of entriesOf(json, type.name)) {
    const field = type.fieldsArray.find((each) => each.name === key || jsonName(each) === key);
    if (!field) throw new Error(`${type.name} has no field ${key}`);
    if (value === null) continue;
    if (field.partOf?.fieldsArray.some((each) => given.has(each))) throw new Error(`${field.partOf.name} is set twice`);
    given.add(field);
    for (const item of itemsOf(field, value)) {
      if (field.resolvedType instanceof Type) checkMessage(field.resolvedType, item);
      else if (!fitsScalar(field, item)) throw new Error(`${key} is not a valid ${field.type}`);
    }
  }
  const missing = type.fieldsArray.find((field) => field.required && !given.has(field));
  if (missing) throw new Error(`${missing.name} is required`);
}

function signature(field: Field): string {
  const label = field instanceof MapField ? `map from ${field.keyType} to ` : field.repeated ? "repeated " : "";
  return `${field.required ? "required " : label}${field.resolvedType?.name ?? field.type} ${field.name}`;
}

/** Only fields that are not required may come and go. No other change is allowed. */
function compare(one: Type, other: Type, seen = new Set<Type>()): void {
  if (seen.has(one)) return;
  seen.add(one);
  for (const field of one.fieldsArray) {
    const match = other.fieldsById[field.id] ?? other.fieldsArray.find(({ name }) => name === field.name);
    if (!match && field.required) throw new Error(`the required field ${field.name} is in only one of them`);
    if (!match) continue;
    if (match.id !== field.id || signature(match) !== signature(field)) {
      throw new Error(`"${signature(match)} = ${match.id}" differs from "${signature(field)} = ${field.id}"`);
    }
    if (field.resolvedType instanceof Type && match.resolvedType instanceof Type) {
      compare(field.resolvedType, match.resolvedType, seen);
    }
  }
}

/** The library takes any number. `firstEnumValue` is the one that the syntax prescribes, if it does. */
function checkNumbers(scope: Namespace, firstEnumValue?: number): void {
  for (const { name, id } of scope instanceof Type ? scope.fieldsArray : [])
    if (id < 1 || id >= 2 ** 29 || (id >= 19_000 && id < 20_000))
      throw new Error(`${name} cannot have the number ${id}`);
  for (const each of scope.nestedArray) {
    if (each instanceof Namespace) checkNumbers(each, firstEnumValue);
    if (!(each instanceof Enum)) continue;
    const [first] = Object.values(each.values);
    if (first === undefined || first !== (firstEnumValue ?? first))
      throw new Error(`${each.name} lacks its first value`);
  }
}

export class ProtobufDefinition {
  private readonly type: Type;

  constructor(text: string) {
    // protobufjs knows only the first edition. The next one reads and writes messages in the same way.
    const parsed = parse(text.replace(/(edition\s*=\s*["'])2024/, "$12023"), { keepCase: true });
    if (parsed.imports ?? parsed.weakImports) throw new Error("a definition cannot import another");
    const root = parsed.root.resolveAll();
    checkNumbers(root, /^\s*syntax\s*=\s*["']proto3/m.test(text) ? 0 : undefined);
    const scope = parsed.package ? parsed.root.define(parsed.package) : root;
    const messages = scope.nestedArray.filter((each) => each instanceof Type);
    const [type, second] = messages;
    if (!type || second) throw new Error(`it needs one top-level message, and has ${messages.length}`);
    this.type = type;
  }

  checkJson(text: string): void {
    checkMessage(this.type, JSON.parse(text));
  }

  checkBinary(bytes: Buffer): void {
    // The reader that a Buffer gets by default takes a string that is cut short.
    this.type.decode(new Reader(bytes));
  }

  checkCompatible(other: ProtobufDefinition): void {
    compare(this.type, other.type);
    compare(other.type, this.type);
  }
}
