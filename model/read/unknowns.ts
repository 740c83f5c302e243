import type { Declared } from "../topology";
import { splitAtUnknowns } from "../unknown";
import { idOf, readDeclared, TYPES } from "./declared";

export interface UnknownValue {
  /** The resource's name, and its field. */
  readonly key: string;
  readonly source: string;
}

/** The arguments of messaging resources that only a deployment can tell, but for those that Google always picks. */
export function unknownsIn(declared: readonly Declared[]): UnknownValue[] {
  const others = new Set(readDeclared(declared).others);
  const channels = new Set(declared.filter(({ type }) => type === TYPES.channel).map(idOf));
  const find = (value: unknown, key: string): UnknownValue[] => {
    if (typeof value === "object" && value)
      return Object.entries(value).flatMap(([inner, each]) => find(each, `${key}.${inner}`));
    if (typeof value !== "string" || channels.has(value)) return [];
    const sources = splitAtUnknowns(value).flatMap((part) => /^⟨not known yet: (.*)⟩$/.exec(part)?.[1] ?? []);
    return sources
      .filter((source) => !/^(the number of|a random suffix)/.test(source))
      .map((source) => ({ key, source: source.replaceAll("∕", "/") }));
  };
  // A row's grant has its member's name at the end of its own, which would only make the key longer.
  const nameOf = ({ name }: Declared): string => name.replace(/\/(serviceAccount:|service-agent).*/, "");
  const relevant = declared.filter((each) => !others.has(each));
  return relevant.sort((a, b) => a.name.length - b.name.length).flatMap((each) => find(each.inputs, nameOf(each)));
}
