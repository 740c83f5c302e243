// JSON is cut as text and never re-serialised, because parsing would round 64-bit numbers and reword the rest.
import { createScanner, type JSONScanner } from "jsonc-parser";

/** Where a value lies in a text. */
export interface Span {
  readonly start: number;
  readonly end: number;
}

// A byte order mark stays in the text, as every other byte does.
const utf8 = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true });

/** Undefined unless the bytes are UTF-8. */
export function textOf(data: Uint8Array): string | undefined {
  try {
    return utf8.decode(data);
  } catch {
    return undefined;
  }
}

/** The whole value. Undefined unless the text is JSON, which the other functions here take for granted. */
export function rootOf(text: string): Span | undefined {
  try {
    JSON.parse(text.replace(/^\uFEFF/, ""));
    return { start: text.search(/\S/), end: text.trimEnd().length };
  } catch {
    return undefined;
  }
}

const NESTING: Record<string, number | undefined> = { "[": 1, "{": 1, "]": -1, "}": -1 };

/** Reads JSON by tokens. The library's tree and visitor recurse, so a deeply nested body would overflow the stack. */
export class JsonReader {
  private readonly scanner: JSONScanner;

  constructor(
    private readonly text: string,
    start: number,
  ) {
    this.scanner = createScanner(text, true);
    this.scanner.setPosition(start);
  }

  /** The next token. Past the last, it is empty. */
  token(): Span {
    this.scanner.scan();
    return { start: this.scanner.getTokenOffset(), end: this.scanner.getPosition() };
  }

  /** The next value, with all that is inside it. */
  value(): Span {
    const first = this.token();
    let last = first;
    for (let depth = this.nestingOf(first); depth > 0; depth += this.nestingOf(last)) last = this.token();
    return { start: first.start, end: last.end };
  }

  private nestingOf({ start }: Span): number {
    return NESTING[this.text.charAt(start)] ?? 0;
  }
}

/** The members of an object, or the items of an array with their indexes as keys. Nothing for any other value. */
export function* childrenOf(text: string, parent: Span): Generator<Span & { readonly key: string }> {
  const opening = text[parent.start];
  if (opening !== "[" && opening !== "{") return;
  const reader = new JsonReader(text, parent.start + 1);
  for (let index = 0; ; index++) {
    const first = reader.value();
    if (first.end >= parent.end) return;
    if (opening === "[") yield { key: String(index), ...first };
    else {
      reader.token();
      yield { key: stringAt(text, first), ...reader.value() };
    }
    const commaOrClosing = reader.token();
    if (commaOrClosing.end >= parent.end) return;
  }
}

/** The value of a string token, and "" for any other token. */
export function stringAt(text: string, { start, end }: Span): string {
  return text[start] === '"' ? String(JSON.parse(text.slice(start, end))) : "";
}

/** A string's value, or any other value's text. Of a repeated key the last counts, as it does for `JSON.parse`. */
export function valueAt(text: string, path: readonly string[]): string | undefined {
  let span = rootOf(text);
  for (const key of path) {
    const parent = span;
    span = undefined;
    for (const child of parent ? childrenOf(text, parent) : []) if (child.key === key) span = child;
  }
  return span && (text[span.start] === '"' ? stringAt(text, span) : text.slice(span.start, span.end));
}

/** The keys of `a.b[0].c`, or of the pointer `/a/b/0/c`. `.` and `$` are the whole body. */
export function parsePath(path: string): string[] {
  if (!path.startsWith("/"))
    return path
      .replace(/^\$(?=$|[.[])/, "")
      .split(/[.[\]]/)
      .filter(Boolean);
  return path
    .split("/")
    .slice(1)
    .map((key) => key.replaceAll("~1", "/").replaceAll("~0", "~"));
}
