import { demand, parsing } from "../errors";
import { Tokens } from "../tokens";

export type AttributeTest = (attributes: Record<string, string>) => boolean;

const MAX_FILTER_BYTES = 256;
const TOKEN = /"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|\w[\w-]*|!=|\S/gu;

const ESCAPE = /\\(?:([0-3][0-7]{2})|([xX][\da-fA-F]{2}|u[\da-fA-F]{4}|U[\da-fA-F]{8})|(.))/gsu;
const CONTROLS: Record<string, string> = { a: "\x07", b: "\b", f: "\f", n: "\n", r: "\r", t: "\t", v: "\v" };

/** An octal, hexadecimal or Unicode escape stands for the character with that number. */
function unescape(text: string): string {
  return text.replace(ESCAPE, (whole, octal?: string, hex?: string, char: string = "") => {
    if (octal) return String.fromCodePoint(parseInt(octal, 8));
    if (hex) return String.fromCodePoint(parseInt(hex.slice(1), 16));
    const meant = CONTROLS[char] ?? ("\\\"'`?".includes(char) ? char : undefined);
    if (meant === undefined) throw new Error(`${whole} is not an escape; write \\\\ for a backslash`);
    return meant;
  });
}

const valueOf = (attributes: Record<string, string>, key: string): string | undefined =>
  Object.hasOwn(attributes, key) ? attributes[key] : undefined;

/** Compiles a subscription's filter, refusing what Google's grammar does. */
export function compileFilter(filter: string): AttributeTest {
  if (filter.trim() === "") return () => true;
  const bytes = Buffer.byteLength(filter);
  demand(bytes <= MAX_FILTER_BYTES, `The filter has ${bytes} bytes; the limit is ${MAX_FILTER_BYTES}.`);
  const tokens = new Tokens(filter, TOKEN, unescape);

  function expression(): AttributeTest {
    const terms = [term()];
    const operator = tokens.peek() === "OR" ? "OR" : "AND";
    while (tokens.accept(operator)) terms.push(term());
    if (/^(AND|OR)$/.test(tokens.peek())) throw new Error("AND and OR need parentheses to be mixed");
    return operator === "OR" ? (all) => terms.some((test) => test(all)) : (all) => terms.every((test) => test(all));
  }

  function term(): AttributeTest {
    if (!tokens.accept("NOT") && !tokens.accept("-")) return predicate();
    const negated = predicate();
    return (all) => !negated(all);
  }

  function predicate(): AttributeTest {
    if (tokens.accept("(")) return tokens.closing(expression());
    if (tokens.accept("hasPrefix")) {
      tokens.expect("(", "attributes", ".");
      const key = tokens.text();
      tokens.expect(",");
      const prefix = tokens.closing(tokens.quoted());
      return (all) => valueOf(all, key)?.startsWith(prefix) ?? false;
    }
    tokens.expect("attributes");
    if (tokens.accept(":")) {
      const key = tokens.text();
      return (all) => Object.hasOwn(all, key);
    }
    tokens.expect(".");
    const key = tokens.text();
    const wantsEqual = !tokens.accept("!=");
    if (wantsEqual) tokens.expect("=");
    const value = tokens.quoted();
    return (all) => (valueOf(all, key) === value) === wantsEqual;
  }

  return parsing("filter expression", () => tokens.ending(expression()));
}
