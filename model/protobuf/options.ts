// Without imports, a definition can set only the options of protobuf's own descriptor.proto.
import protobuf from "protobufjs";
import descriptor from "protobufjs/google/protobuf/descriptor.json";
import { refuse } from "../../text/errors";

export type OptionOwner = "File" | "Message" | "Field" | "Oneof" | "Enum" | "EnumValue" | "Service" | "Method";

let descriptors: protobuf.Root | undefined;

/** `value` is as it is written, but a string is only its opening quote. */
export function checkOption(owner: OptionOwner, name: string, value: string): void {
  // These two are written as options, and are no part of FieldOptions.
  if (owner === "Field" && (name === "default" || (name === "json_name" && value.startsWith('"')))) return;
  // A later edition may have features that protobufjs does not know.
  if (name.startsWith("features.")) return;
  descriptors ??= protobuf.Root.fromJSON(descriptor as protobuf.INamespace);
  const { fieldsArray } = descriptors.lookupType(`google.protobuf.${owner}Options`);
  const field = fieldsArray.find((each) => each.name.replace(/[A-Z]/g, "_$&").toLowerCase() === name);
  if (!field) refuse(`protobuf has no option ${name} there`);
  if (!fits(field, value)) refuse(`the option ${name} takes a ${field.type}`);
}

function fits(field: protobuf.Field, value: string): boolean {
  const { type, resolvedType } = field.resolve() as protobuf.Field;
  if (resolvedType instanceof protobuf.Enum) return Object.hasOwn(resolvedType.values, value);
  return type === "bool" ? value === "true" || value === "false" : type === "string" && value.startsWith('"');
}
