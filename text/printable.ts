// Values from a table, a project or a message, as text for a person to read.

/** Spells out control and invisible characters, which could move a terminal's cursor or hide the fault. */
export function printable(text: string): string {
  return text.replace(/[\p{C}\p{Zl}\p{Zp}\u00a0]/gu, (char) => `\\u{${char.codePointAt(0)?.toString(16)}}`);
}

/** A value as an error shows it. Maps and lists are never opened, since they may hold a secret. */
export function show(value: unknown): string {
  if (typeof value === "string") return JSON.stringify(value.length > 80 ? `${value.slice(0, 77)}...` : value);
  if (typeof value === "number" || typeof value === "boolean") return String(value);
  if (Array.isArray(value)) return "a list";
  return value ? "a map" : "nothing";
}

/** The first three names, and how many more there are. */
export function someOf(names: readonly string[]): string {
  return names.slice(0, 3).join(", ") + (names.length > 3 ? ` and ${names.length - 3} more` : "");
}
