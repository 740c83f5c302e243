import { refuse } from "../text/errors";
import { show } from "../text/printable";

export const MAX_FILTER_BYTES = 256;

/** A subscription filter, parsed. `!=` is the NOT of `equals`. */
export type Filter =
  | { readonly op: "has"; readonly key: string }
  | { readonly op: "equals" | "prefix"; readonly key: string; readonly value: string }
  | { readonly op: "NOT"; readonly operand: Filter }
  | { readonly op: "AND" | "OR"; readonly operands: readonly Filter[] };

const STRING = String.raw`"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'`;
const TOKEN = new RegExp(String.raw`${STRING}|\w[\w-]*|[=!<>&|]+|\S`, "gu");
const ESCAPE = /\\([0-3][0-7]{2}|[xX]\p{AHex}{2}|u\p{AHex}{4}|U\p{AHex}{8}|.)/gsu;
const NAMED_ESCAPES: Record<string, string> = { a: "\x07", b: "\b", f: "\f", n: "\n", r: "\r", t: "\t", v: "\v" };

function unescaped(escape: string, body: string): string {
  if (/^["'`?\\]$/.test(body)) return body;
  const codePoint = /^\d/.test(body) ? parseInt(body, 8) : parseInt(body.slice(1), 16);
  if (body.length >= 3 && codePoint <= 0x10ffff) return String.fromCodePoint(codePoint);
  return NAMED_ESCAPES[body] ?? refuse(`${escape} is no escape that Google knows; for a backslash, write two`);
}

/** One line with single spaces, so that wrapping a filter in YAML does not replace its subscription. */
export function tidyFilter(text: string): string {
  return text
    .replace(new RegExp(String.raw`(${STRING})|\s*[\r\n]\s*`, "g"), (_, quoted?: string) => quoted ?? " ")
    .trim();
}

/** Parses by Google's grammar, and refuses with the token that is wrong. */
export function parseFilter(text: string): Filter {
  const bytes = Buffer.byteLength(text);
  if (bytes > MAX_FILTER_BYTES) refuse(`it has ${bytes} bytes, and Google allows ${MAX_FILTER_BYTES}; shorten it`);
  const tokens = text.match(TOKEN) ?? [];
  let next = 0;

  const expected = (what: string): never =>
    refuse(`expected ${what}, found ${next < tokens.length ? show(tokens[next]) : "the end"}`);
  const take = (token: string): boolean => {
    if (tokens[next] !== token) return false;
    next++;
    return true;
  };
  const need = (token: string): boolean => take(token) || expected(show(token));

  function string(): string {
    const token = tokens[next] ?? "";
    if (!/^["']./s.test(token)) expected("text in straight double quotes");
    next++;
    return token.slice(1, -1).replace(ESCAPE, unescaped);
  }

  function key(): string {
    const token = tokens[next] ?? "";
    if (!/^\w/.test(token)) return string();
    next++;
    return token;
  }

  function comparison(): Filter {
    if (take("(")) {
      const inner = expression();
      need(")");
      return inner;
    }
    if (take("hasPrefix")) {
      ["(", "attributes", "."].forEach(need);
      const name = key();
      need(",");
      const value = string();
      need(")");
      return { op: "prefix", key: name, value };
    }
    if (!take("attributes")) expected("attributes, hasPrefix or NOT (a filter sees only attributes)");
    if (take(":")) return { op: "has", key: key() };
    need(".");
    const name = key();
    if (take("!=")) return { op: "NOT", operand: { op: "equals", key: name, value: string() } };
    return take("=") ? { op: "equals", key: name, value: string() } : expected("= or !=");
  }

  const term = (): Filter => (take("NOT") || take("-") ? { op: "NOT", operand: comparison() } : comparison());

  function expression(): Filter {
    const first = term();
    const op = tokens[next];
    if (op !== "AND" && op !== "OR") return first;
    const operands = [first];
    while (take(op)) operands.push(term());
    if (tokens[next] === "AND" || tokens[next] === "OR") refuse("put parentheses where AND and OR meet");
    return { op, operands };
  }

  const filter = expression();
  return next < tokens.length ? expected("AND or OR, in capitals") : filter;
}

export function matches(filter: Filter, attributes: Readonly<Record<string, string>>): boolean {
  switch (filter.op) {
    case "has":
      return Object.hasOwn(attributes, filter.key);
    case "equals":
      return attributes[filter.key] === filter.value;
    case "prefix":
      return Object.hasOwn(attributes, filter.key) && Boolean(attributes[filter.key]?.startsWith(filter.value));
    case "NOT":
      return !matches(filter.operand, attributes);
    case "AND":
      return filter.operands.every((operand) => matches(operand, attributes));
    case "OR":
      return filter.operands.some((operand) => matches(operand, attributes));
  }
}
