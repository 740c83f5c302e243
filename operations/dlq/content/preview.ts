import type { Attributes } from "../../../client/attributes";
import { printable } from "../../../text/printable";
import type { StoredMessage } from "../letter";
import { JsonReader, parsePath, rootOf, stringAt, textOf, type Span } from "./json-text";

export const HIDDEN = "[redacted]";
const HEX_BYTES = 32;

export interface PreviewOptions {
  /** Fields of the body, and attributes, to hide. */
  readonly redact?: readonly string[];
  /** The characters of each body to show. Default: 200. */
  readonly width?: number;
}

/** Shows messages without their secrets, and with nothing that a terminal would act on. */
export class Previewer {
  private readonly names: ReadonlySet<string>;

  /** A field is hidden at any depth and in any letter case. Of a path, only the last name counts. */
  constructor(
    redact: readonly string[] = [],
    private readonly width = 200,
  ) {
    const names = redact.flatMap((field) => [
      field,
      parsePath(field).findLast((key) => !/^(\d+|\*)$/.test(key)) ?? field,
    ]);
    this.names = new Set(names.map((name) => name.toLowerCase()));
  }

  attributes(attributes: Attributes): Attributes {
    return Object.fromEntries(
      Object.entries(attributes).map(([name, value]) => [
        name,
        this.hides(name) || this.mentionsHidden(value) ? HIDDEN : value,
      ]),
    );
  }

  /** Hides each value in an error that is a hidden field's or attribute's in the error's message. */
  error(error: string, { data, attributes }: Pick<StoredMessage, "data" | "attributes">): string {
    const lower = error.toLowerCase();
    const quoted = new Set<string>();
    // The list grows while it is walked, with what is inside each value.
    const values: [value: unknown, isHidden: boolean][] = [[[attributes, data.toString()], false]];
    for (const [value, isHidden] of values) {
      if (typeof value === "object")
        for (const [name, inner] of Object.entries(value ?? {})) values.push([inner, isHidden || this.hides(name)]);
      if (typeof value !== "string") continue;
      if (/^\s*[[{]/.test(value) && rootOf(value)) values.push([JSON.parse(value.trim()), isHidden]);
      if (isHidden && value.trim() && lower.includes(value.toLowerCase())) quoted.add(value);
    }
    if (quoted.size === 0) return error;
    const escaped = [...quoted].sort((a, b) => b.length - a.length).map((text) => text.replace(/\W/g, "\\$&"));
    return error.replace(new RegExp(`(?<![a-z])(?:${escaped.join("|")})(?![a-z])`, "gi"), HIDDEN);
  }

  body(data: Buffer): string {
    if (data.length === 0) return "(empty)";
    const text = textOf(data);
    if (this.isRedacting) {
      const root = text && rootOf(text);
      return root ? this.cut(this.redacted(text, root)) : "(not JSON, so nothing in it can be redacted)";
    }
    if (text !== undefined) return this.cut(text);
    const bytes = Math.max(HEX_BYTES, Math.floor(this.width / 8));
    return `(binary) ${data.toString("hex", 0, bytes)}${data.length > bytes ? "..." : ""}`;
  }

  get isRedacting(): boolean {
    return this.names.size > 0;
  }

  readonly hides = (name: string): boolean => this.names.has(name.toLowerCase());

  /** Whether a string may hold a JSON document of its own, with a hidden field in it. */
  private mentionsHidden(text: string): boolean {
    return [...this.names].some((name) => [`"${name}"`, `"${name}\\`].some((key) => text.toLowerCase().includes(key)));
  }

  private cut(text: string): string {
    // The copy lets go of the whole body, which a slice would keep in memory.
    const start = Buffer.from(text.slice(0, this.width)).toString();
    return printable(start) + (text.length > this.width ? "..." : "");
  }

  /** The start of a JSON text, without its white space. */
  private redacted(text: string, root: Span): string {
    const reader = new JsonReader(text, root.start);
    let shown = "";
    let lastString = "";
    for (let token = reader.token(); token.start < root.end && shown.length <= this.width; token = reader.token()) {
      if (text[token.start] === ":" && this.hides(lastString)) {
        reader.value();
        shown += `:"${HIDDEN}"`;
      } else {
        lastString = stringAt(text, token);
        shown += this.mentionsHidden(lastString) ? `"${HIDDEN}"` : text.slice(token.start, token.end);
      }
    }
    return shown;
  }
}
