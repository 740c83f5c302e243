// `ClientSettings` as a value, to be printed. It does not compile while the two differ in a key, a type or a `?`.
import type { ClientSettings } from "../../table/expand/client-settings";

type Described<T> = {
  readonly [K in keyof T & string as undefined extends T[K] ? `${K}?` : K]: Description<NonNullable<T[K]>>;
};
type Description<T> = [T] extends [boolean]
  ? "boolean"
  : [T] extends [number]
    ? "number"
    : string extends T
      ? "string"
      : [T] extends [string]
        ? { readonly oneOf: Record<T, true> }
        : Described<T>;

export const SETTINGS: Described<ClientSettings> = {
  subscription: "string",
  "identity?": "string",
  topic: "string",
  "deadLetterTopic?": "string",
  "drain?": "string",
  "strictOrder?": "boolean",
  ackDeadlineSeconds: "number",
  "deliveryLimit?": "number",
  "verify?": { serviceAccount: "string", audience: "string" },
  "schema?": {
    type: { oneOf: { avro: true, protobuf: true } },
    encoding: { oneOf: { json: true, binary: true } },
    definition: "string",
  },
  retry: { maxAttempts: "number", minBackoffMs: "number", maxBackoffMs: "number" },
};

export function textOf(description: string | object): string {
  if (typeof description === "string") return description;
  if (!("oneOf" in description)) return `{ ${membersOf(description).join("; ")} }`;
  return Object.keys(Object(description.oneOf))
    .map((word) => JSON.stringify(word))
    .join(" | ");
}

export function membersOf(described: object): string[] {
  return Object.entries(described).map(([key, description]) => `readonly ${key}: ${textOf(description)}`);
}
