// What `protoc` checks of a definition once it is parsed, and protobufjs does not.
import protobuf from "protobufjs";
import { refuse } from "../../text/errors";

const { Enum, Field, Namespace, Type } = protobuf;

const MOST_FIELD_NUMBER = 2 ** 29 - 1;
const PROTOBUFS_OWN: Span = [19_000, 19_999];

type Span = readonly number[];
/** `proto2`, `proto3`, or an edition. */
type Syntax = string;

const holds = ([from = 0, to = 0]: Span, number: number): boolean => number >= from && number <= to;

/** protobufjs leaves a list undefined until it has an item, although its types say otherwise. */
const orEmpty = <T>(list: T[] | undefined): T[] => list ?? [];

/** Throws a `Refusal`. */
export function checkMeaning(scope: protobuf.Namespace, syntax: Syntax): void {
  const fields = scope instanceof Type ? [...scope.fieldsArray, ...scope.oneofsArray] : [];
  // An enum's values are named in the scope that holds the enum, and a map makes a message for its entries.
  const names = [...scope.nestedArray, ...fields].flatMap((each) => {
    if (each instanceof Enum) return [each.name, ...Object.keys(each.values)];
    return each instanceof protobuf.MapField ? [each.name, `${inPascalCase(each.name)}Entry`] : [each.name];
  });
  refuseTwice(names, (name) => `${name} is defined twice in one scope`);

  if (scope instanceof Type) checkMessage(scope, syntax);
  for (const each of scope.nestedArray) {
    if (each instanceof Enum) checkEnum(each, syntax);
    else if (each instanceof Field) checkExtension(each, syntax);
    else if (each instanceof Namespace) checkMeaning(each, syntax);
  }
}

function checkMessage(type: protobuf.Type, syntax: Syntax): void {
  const { name, fieldsArray, oneofsArray } = type;
  const extensions = orEmpty(type.extensions);
  const reserved = orEmpty(type.reserved);
  const own = fieldsArray.filter(({ declaringField }) => !declaringField);
  for (const field of own) {
    checkField(field, syntax);
    if (isReserved(reserved, field.name, field.id)) refuse(`the name or number of ${field.name} is reserved`);
    if (extensions.some((span) => holds(span, field.id))) refuse(`${field.name} has a number that is for extensions`);
  }
  for (const oneof of oneofsArray) if (oneof.fieldsArray.length === 0) refuse(`the oneof ${oneof.name} is empty`);
  if ([...reserved, ...extensions].some((span) => span[0] === 0)) refuse(`the numbers of ${name} start at 1`);
  checkReserved(name, [...reserved, ...extensions]);
  if (syntax === "proto3" && (extensions.length > 0 || ("group" in type && type.group)))
    refuse("proto3 has no extensions and no groups");
  if (syntax === "proto2") return;
  const jsonNames = own.map((field) => field.name.replace(/_+(.?)/g, (_, letter: string) => letter.toUpperCase()));
  refuseTwice(jsonNames, (json) => `two fields of ${name} are both ${json} in JSON`);
}

function checkField(field: protobuf.Field, syntax: Syntax): void {
  const { name, id, type, options = {}, repeated, map, resolvedType } = field;
  if (id < 1 || id > MOST_FIELD_NUMBER || holds(PROTOBUFS_OWN, id))
    refuse(`${name} has the number ${id}; use 1 to ${MOST_FIELD_NUMBER}, but not ${PROTOBUFS_OWN.join(" to ")}`);
  if (resolvedType && !inScope(field))
    refuse(`the type ${type} is not in the scope of ${name}; write the names of the messages that hold it too`);
  const isMessage = resolvedType instanceof Type;
  if (options.packed && (!repeated || isMessage || type === "string" || type === "bytes"))
    refuse(`${name} cannot be packed; only a repeated number, bool or enum can`);
  if (options.lazy && !isMessage) refuse(`${name} cannot be lazy; only a message can`);
  if (options.default === undefined) return;
  if (syntax === "proto3" || repeated || map || isMessage) refuse(`${name} cannot have a default`);
  const isKnown = !(resolvedType instanceof Enum) || Object.hasOwn(resolvedType.values, options.default);
  const most = { int32: 2 ** 31, sint32: 2 ** 31, sfixed32: 2 ** 31, uint32: 2 ** 32, fixed32: 2 ** 32 }[type];
  if (!isKnown || (most && !holds([-most, most - 1], Number(options.default))))
    refuse(`the default of ${name} is no value of ${type}`);
}

/** The type that a field names, by protobuf's rule: from the innermost scope outwards. protobufjs also looks inwards. */
function inScope({ type, parent, root }: protobuf.Field): protobuf.ReflectionObject | undefined {
  const [first = "", ...rest] = type.replace(/^\./, "").split(".");
  const child = (scope: unknown, name: string) => (scope instanceof Namespace ? scope.nested?.[name] : undefined);
  for (let scope = type.startsWith(".") ? root : parent; scope; scope = scope.parent) {
    const found = child(scope, first);
    if (found) return rest.reduce<protobuf.ReflectionObject | undefined>(child, found);
  }
  return undefined;
}

function checkExtension(field: protobuf.Field, syntax: Syntax): void {
  checkField(field, syntax);
  const extended = field.extensionField?.parent;
  const isDeclared = extended instanceof Type && extended.extensions?.some((span) => holds(span, field.id));
  if (!isDeclared || field.required) refuse(`${field.name} is no optional extension that ${field.extend} has room for`);
}

function checkEnum(type: protobuf.Enum, syntax: Syntax): void {
  const { name, values, options } = type;
  const reserved = orEmpty(type.reserved);
  const numbers = Object.values(values);
  if (numbers.length === 0) refuse(`the enum ${name} has no value`);
  if (syntax === "proto3" && numbers[0] !== 0) refuse(`in proto3, the first value of the enum ${name} must be 0`);
  if (numbers.some((number) => number !== (number | 0))) refuse(`a value of the enum ${name} needs over 32 bits`);
  if (options?.allow_alias !== undefined && new Set(numbers).size === numbers.length)
    refuse(`the enum ${name} has no aliases; remove allow_alias`);
  checkReserved(name, reserved);
  for (const [key, number] of Object.entries(values))
    if (isReserved(reserved, key, number)) refuse(`the name or number of ${key} is reserved`);
  if (syntax === "proto2") return;
  // Generated code drops the enum's name from the start of a value's. Aliases may then be alike.
  const prefix = new RegExp(`^_*${Array.from(name.replaceAll("_", "")).join("_*")}_*(?=[^_])`, "i");
  const generated = Object.entries(values).map(
    ([key, number]) => `${inPascalCase(key.replace(prefix, "").toLowerCase())} ${number}`,
  );
  const distinct = [...new Set(generated)].map((each) => each.replace(/ .*/, ""));
  refuseTwice(distinct, (alike) => `two values of the enum ${name} both come to ${alike} in generated code`);
}

function isReserved(reserved: readonly (Span | string)[], name: string, number: number): boolean {
  return reserved.some((each) => (typeof each === "string" ? each === name : holds(each, number)));
}

function checkReserved(owner: string, reserved: readonly (Span | string)[]): void {
  const names = reserved.filter((each) => typeof each === "string");
  refuseTwice(names, (name) => `${owner} reserves ${name} twice`);
  const spans = reserved.filter((each) => typeof each !== "string").sort(([a = 0], [b = 0]) => a - b);
  let end = -Infinity;
  for (const [from = 0, to = 0] of spans) {
    if (from <= end || to < from) refuse(`the ranges of ${owner} overlap, or run backwards`);
    end = to;
  }
}

function inPascalCase(name: string): string {
  return name.replace(/(?:^|_)+(.?)/g, (_, letter: string) => letter.toUpperCase());
}

function refuseTwice(names: readonly string[], message: (name: string) => string): void {
  const seen = new Set<string>();
  for (const name of names) {
    if (seen.has(name)) refuse(message(name));
    seen.add(name);
  }
}
