// Finds a message that passes a filter.
import { matches, parseFilter, type Filter } from "./filter";

type Attributes = Record<string, string>;

/** Attributes that pass a filter, or undefined if no message can. A filter's 256 bytes keep the search small. */
export function attributesThatPass(text: string | undefined): Attributes | undefined {
  return text ? passing(parseFilter(text)) : {};
}

/** An example of what the first filter takes and the second does not. Undefined if there is none. */
export function leftBehind(before: string | undefined, after: string | undefined): string | undefined {
  if (!after || after === before) return undefined;
  const missed = { op: "NOT", operand: parseFilter(after) } as const;
  const example = passing(before ? { op: "AND", operands: [parseFilter(before), missed] } : missed);
  if (!example) return undefined;
  return Object.keys(example).length > 0
    ? `events such as one with the attributes ${JSON.stringify(example).replaceAll("~other", "…")}`
    : "events such as one without attributes";
}

function passing(filter: Filter): Attributes | undefined {
  const choices = new Map<string, Set<string>>();
  collect(filter, choices);

  const search = ([next, ...rest]: [string, Set<string>][], chosen: Attributes): Attributes | undefined => {
    if (!next) return matches(filter, chosen) ? chosen : undefined;
    const [key, values] = next;
    let found = search(rest, chosen);
    for (const value of values) found ??= search(rest, { ...chosen, [key]: value });
    return found;
  };
  return search([...choices], {});
}

/** The attributes, unless Google would refuse to publish them. It sets `goog` attributes itself, on a topic with a schema. */
export function publishable(attributes: Attributes | undefined): Attributes | undefined {
  return Object.keys(attributes ?? {}).some((key) => /^(goog|$)/i.test(key)) ? undefined : attributes;
}

/** For each key, one value of every kind that the filter can tell apart. */
function collect(filter: Filter, choices: Map<string, Set<string>>): void {
  if ("operand" in filter) return collect(filter.operand, choices);
  if ("operands" in filter) return filter.operands.forEach((operand) => collect(operand, choices));
  const values = choices.get(filter.key) ?? new Set(["~other"]);
  if (filter.op !== "has") values.add(filter.op === "prefix" ? `${filter.value}~other` : filter.value);
  choices.set(filter.key, values);
}
