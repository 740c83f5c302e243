// Pulumi's spelling of URNs, and of values that are secret or not known yet.
import type { Json } from "../fields";
import { SECRET, unknownFrom } from "../unknown";

const UNKNOWN = "04da6b54-80e4-46f7-96ec-b56ff0331ba9";
const SIGNATURE = "4dabf18193072939515e22adb298388d";
const SECRET_SIGNATURE = "1b47061264138c4ac30d75fd1eb44270";

/** Without the stack and the project, so that a renamed stack can be compared with what it was. */
export function addressOfUrn(urn: string): string {
  return urn.split("::").slice(2).join("::");
}

/** Puts the marks of model/unknown.ts in place of Pulumi's. No text of a secret is kept. */
export function marked(value: unknown, source: () => string, isSecret = false): unknown {
  if (value === UNKNOWN) return unknownFrom(source());
  // A preview writes a secret as this word.
  if (typeof value === "string") return isSecret || value === "[secret]" ? SECRET : value;
  if (Array.isArray(value)) return value.map((item) => marked(item, source, isSecret));
  if (typeof value !== "object" || !value) return value ?? undefined;
  const fields: Json = { ...value };
  if (fields[SIGNATURE] === SECRET_SIGNATURE) return marked(fields.value ?? "", source, true);
  // The provider notes in each block which of its values it filled in.
  const entries = Object.entries(fields).filter(([key]) => key !== "__defaults");
  return Object.fromEntries(entries.map(([key, each]) => [key, marked(each, source, isSecret)]));
}
