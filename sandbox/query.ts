// The filter language that Monitoring and Logging share. In both, OR binds more tightly than AND.
import { parsing, unimplemented } from "./errors";
import { Tokens } from "./tokens";

export interface Comparison {
  /** Empty for a bare text, which is looked for everywhere. */
  readonly path: string[];
  readonly operator: string;
  /** The comparison holds if it does for any of these. */
  readonly values: string[];
  readonly patterns?: RegExp[];
}

export type Query = Comparison | { all: Query[] } | { any: Query[] } | { not: Query };

const TOKEN = /"(?:[^"\\]|\\.)*"|\w[\w/%-]*|[<>!]=|[=!]~|\S/gsu;
const OPERATORS = ["=", "!=", "<", "<=", ">", ">=", ":", "=~", "!~"];
const FUNCTIONS = ["one_of", "starts_with", "ends_with", "has_substring", "monitoring.regex.full_match"];
const ESCAPES: Record<string, string> = { n: "\n", r: "\r", t: "\t", b: "\b", f: "\f", '"': '"', "'": "'", "\\": "\\" };

/** An unknown escape keeps its backslash, as regular expressions need. */
const unescape = (text: string): string =>
  text.replace(/\\(u[\da-fA-F]{4}|.)/gs, (whole, code: string) =>
    code.length > 1 ? String.fromCharCode(parseInt(code.slice(1), 16)) : (ESCAPES[code] ?? whole),
  );

export function parseQuery(source: string): Query {
  const tokens = new Tokens(source, TOKEN, unescape);

  function separated<T>(separator: string, item: () => T): T[] {
    const items = [item()];
    while (tokens.accept(separator)) items.push(item());
    return items;
  }

  function conjunction(): Query {
    const all: Query[] = [];
    do all.push({ any: separated("OR", term) });
    while (tokens.accept("AND") || !["", ")"].includes(tokens.peek()));
    return { all };
  }

  function term(): Query {
    if (tokens.accept("NOT") || tokens.accept("-")) return { not: term() };
    if (tokens.accept("(")) return tokens.closing(conjunction());
    if (/^(AND|OR)$/.test(tokens.peek())) throw new Error(`expected a comparison, found ${tokens.peek()}`);
    const isBare = !tokens.peek().startsWith('"');
    const path = dotted();
    const operator = OPERATORS.find((each) => tokens.accept(each));
    if (operator) return comparison(path, operator);
    if (isBare && tokens.peek() === "(") throw unimplemented(`the filter function ${path.join(".")}`);
    return { path: [], operator: ":", values: [path.join(".")] };
  }

  const dotted = (): string[] => separated(".", () => tokens.text());
  const value = (): string => (tokens.accept("-") ? "-" : "") + dotted().join(".");

  function comparison(path: string[], operator: string): Query {
    if (operator === ":" && tokens.accept("*")) return { path, operator, values: [""] };
    const isCall = FUNCTIONS.some((name) => name.split(".")[0] === tokens.peek());
    let values = tokens.accept("(") ? tokens.closing(separated("OR", value)) : [value()];
    let test = operator.replace("!~", "=~").replace("!=", "=");
    if (isCall && tokens.accept("(")) {
      const [functionName = ""] = values;
      test = functionName.replace("one_of", "=");
      values = tokens.closing(separated(",", value));
    }
    const isFull = test.endsWith("full_match");
    const patterns = isFull || test === "=~" ? values.map((each) => toRegExp(each, isFull)) : undefined;
    const positive = { path, operator: test, values, patterns };
    // A negative comparison still needs the field to be there.
    return operator.startsWith("!") ? { all: [{ path, operator: ":", values: [""] }, { not: positive }] } : positive;
  }

  return parsing("filter", () => (tokens.peek() === "" ? { all: [] } : tokens.ending(conjunction())));
}

function toRegExp(source: string, isFull: boolean): RegExp {
  const body = source.replace(/^\(\?i\)/, "");
  return new RegExp(isFull ? `^(?:${body})$` : body, body === source ? "" : "i");
}

/** A field's value. `rank` orders those that are not plain text, such as times and severities. */
export type Field = { text: string; rank?: (text: string) => number } | undefined;

function holds({ operator, values, patterns }: Comparison, field: Field): boolean {
  if (!field) return false;
  const { text, rank } = field;
  if (patterns) return patterns.some((pattern) => pattern.test(text));
  return values.some((value) => {
    if (operator === ":") return text.toLowerCase().includes(value.toLowerCase());
    if (operator === "has_substring") return text.includes(value);
    if (operator === "starts_with") return text.startsWith(value);
    if (operator === "ends_with") return text.endsWith(value);
    const [left, right] = rank ? [rank(text), rank(value)] : [text, value];
    return (
      (operator.includes("=") && left === right) ||
      (operator[0] === "<" && left < right) ||
      (operator[0] === ">" && left > right)
    );
  });
}

export function matches(query: Query, read: (path: string[]) => Field): boolean {
  if ("all" in query) return query.all.every((part) => matches(part, read));
  if ("any" in query) return query.any.some((part) => matches(part, read));
  return "not" in query ? !matches(query.not, read) : holds(query, read(query.path));
}

/** The only values that a field can have in a match, if the query pins it down. */
export function pinnedValues(query: Query, isField: (path: string[]) => boolean): string[] | undefined {
  if ("all" in query) return query.all.map((part) => pinnedValues(part, isField)).find(Boolean);
  if ("any" in query) {
    const parts = query.any.map((part) => pinnedValues(part, isField));
    return parts.every((part) => part !== undefined) ? parts.flat() : undefined;
  }
  return "path" in query && query.operator === "=" && isField(query.path) ? query.values : undefined;
}
