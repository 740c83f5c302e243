// Which time series an alert's condition reads, from its Monitoring filter, or its PromQL or MQL query.
import { RE2JS } from "re2js";

/** Undefined where it cannot be told. */
export type Maybe = boolean | undefined;

/** A series' fields by their path in a filter, such as `resource.labels.subscription_id`. */
export interface Series {
  readonly "metric.type": string;
  readonly "resource.labels.project_id": string;
  readonly [field: string]: string | undefined;
}

export interface Selector {
  readonly selects: (series: Series) => Maybe;
  /** If set, the names of the only subscriptions that it can select. */
  readonly only?: readonly string[];
}

export const SUBSCRIPTION_ID = "resource.labels.subscription_id";

const STRING = String.raw`"(?:[^"\\]|\\.)*"`;
const TOKEN = new RegExp(String.raw`(?:[\w./-]|${STRING})+|[!<>]=|\S`, "g");
const MATCHER = new RegExp(
  String.raw`\b(subscription_id|topic_id|project_id|response_code)"?\s*([=!]~|[=!]?=)\s*(${STRING}|'[^']*'|\x60[^\x60]*\x60)`,
  "g",
);

const anyOf = (answers: readonly Maybe[]): Maybe =>
  answers.includes(true) || (answers.includes(undefined) ? undefined : false);
const not = (answer: Maybe): Maybe => (answer === undefined ? undefined : !answer);
const allOf = (answers: readonly Maybe[]): Maybe => not(anyOf(answers.map(not)));

const unquote = (text: string): string =>
  /^["']/.test(text) ? text.slice(1, -1).replace(/\\(["'\\])/g, "$1") : text.replaceAll("`", "");

type Test = (value: string) => boolean;

const FUNCTIONS: Record<string, (...args: string[]) => Test> = {
  one_of:
    (...options) =>
    (value) =>
      options.includes(value),
  starts_with: (start) => (value) => value.startsWith(start),
  ends_with: (end) => (value) => value.endsWith(end),
  has_substring: (part, ignoreCase) => (value) =>
    ignoreCase === "true" ? value.toLowerCase().includes(part.toLowerCase()) : value.includes(part),
  "monitoring.regex.full_match"(pattern) {
    const compiled = RE2JS.compile(pattern);
    return (value) => compiled.matches(value);
  },
};

/** A label that the resource lacks matches nothing. Any other field that the series lacks, such as a group, is not known. */
function onField(field: string, test: Test): Selector["selects"] {
  const ifAbsent = field.startsWith("metadata.user_labels.") ? false : undefined;
  return (series) => {
    const value = series[field];
    return typeof value === "string" ? test(value) : ifAbsent;
  };
}

export function fromFilter(filter: string): Selector {
  const tokens = filter.match(TOKEN) ?? [];
  let next = 0;
  const take = (token: string): boolean => {
    if (tokens[next] !== token) return false;
    next++;
    return true;
  };
  const word = (): string => tokens[next++] ?? fail();
  const fail = (): never => {
    throw new SyntaxError(filter);
  };

  function comparison(): Selector {
    const field = word()
      .replaceAll('"', "")
      .replace(/\.(user_|system_)?label\./, ".$1labels.")
      .replace(/^project$/, "resource.labels.project_id");
    const operator = word();
    const value = word();
    const isCall = Object.hasOwn(FUNCTIONS, value) && take("(");
    const plainTest = operator === ":" ? "has_substring" : "one_of";
    const name = isCall ? value : plainTest;
    const args = isCall ? callArguments() : [unquote(value)];
    if (!["=", "!=", ":"].includes(operator)) fail();
    const selects = onField(field, FUNCTIONS[name]?.(...args) ?? fail());
    if (operator === "!=") return { selects: (series) => not(selects(series)) };
    return { selects, only: field === SUBSCRIPTION_ID && name === "one_of" ? args : undefined };
  }

  function callArguments(): string[] {
    const args: string[] = [];
    while (!take(")")) if (!take(",")) args.push(unquote(word()));
    return args;
  }

  function term(): Selector {
    if (take("NOT")) {
      const { selects } = term();
      return { selects: (series) => not(selects(series)) };
    }
    if (!take("(")) return comparison();
    const inner = conjunction();
    return take(")") ? inner : fail();
  }

  // In Google's filters OR binds tighter than AND, and AND may be left out.
  function disjunction(): Selector {
    const parts = [term()];
    while (take("OR")) parts.push(term());
    const only = parts.every((part) => part.only) ? parts.flatMap((part) => part.only ?? []) : undefined;
    return { only, selects: (series) => anyOf(parts.map(({ selects }) => selects(series))) };
  }

  function conjunction(): Selector {
    const parts = [disjunction()];
    while (take("AND") || (next < tokens.length && tokens[next] !== ")")) parts.push(disjunction());
    const only = parts.find((part) => part.only)?.only;
    return { only, selects: (series) => allOf(parts.map(({ selects }) => selects(series))) };
  }

  try {
    const selector = conjunction();
    return next < tokens.length ? fail() : selector;
  } catch {
    // A filter that cannot be parsed may select any series whose metric it names.
    return { selects: (series) => mentions(filter, series) && undefined };
  }
}

/**
 * A query can compute anything, so only its plainest form is taken at its word: one metric, some label matchers, and
 * "above a number". Any other query that names the metric may select a series, unless its matchers rule that out.
 */
export function fromQuery(query: string): Selector & { readonly above?: number } {
  const [, orEqual, above] = />(=?)\s*(\d+(?:\.\d+)?)\s*(?:'[^']*')?\s*$/.exec(query) ?? [];
  const matchers = [...query.matchAll(MATCHER)];
  const bare = query.replace(MATCHER, "");
  const isSingle = bare.split(/pubsub[._]googleapis/).length === 2 && !/\|\||\b(or|not|union)\b/i.test(bare);
  const otherLabels = /\b(?!monitored_resource|__name__)\w+"?\s*([=!]~|[=!]?=)\s*["'`]/.test(bare);
  const isPlain = isSingle && above !== undefined && !otherLabels && !/\b(and|unless|absent\w*)\b/i.test(bare);
  const tests = matchers.map(([, label, operator = "", quoted = ""]) => {
    const field = `${label === "response_code" ? "metric" : "resource"}.labels.${label}`;
    const value = JSON.stringify(unquote(quoted));
    const test = operator.endsWith("~") ? `monitoring.regex.full_match(${value})` : value;
    return fromFilter(`${field} ${operator.startsWith("!") ? "!=" : "="} ${test}`);
  });
  const threshold = orEqual ? Math.ceil(Number(above)) - 1 : Number(above);
  return {
    above: isPlain ? threshold : undefined,
    only: isSingle ? tests.find(({ only }) => only)?.only : undefined,
    selects: (series) =>
      mentions(query, series) &&
      (isSingle ? allOf([...tests.map(({ selects }) => selects(series)), isPlain || undefined]) : undefined),
  };
}

/** PromQL spells the slashes of a metric's type as `_`, and reads a distribution by its `_count` or `_sum`. */
function mentions(text: string, series: Series): boolean {
  const [, kind, name = ""] = series["metric.type"].split("/");
  return text.includes(name) && new RegExp(`${kind}[/_]${name}(_count|_sum)?\\b`).test(text);
}
