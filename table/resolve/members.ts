import type { MemberValues } from "../../model/resolved";
import type { Member } from "../schema/members";
import { memberIn } from "../values/member";

/** The names, sorted and without repeats, and the value of each that is not simply its name. */
export function resolveMembers(members: readonly Member[] = [], project: string): [string[], MemberValues | undefined] {
  const entries = members.map(({ name, value }) => [memberIn(name, project), memberIn(value, project)] as const);
  const named = entries.filter(([name, value]) => name !== value);
  return [[...new Set(entries.map(([name]) => name))].sort(), named.length > 0 ? Object.fromEntries(named) : undefined];
}

/** Each member by its name. */
export function byMemberName(names: readonly string[], values: MemberValues = {}): MemberValues {
  return Object.fromEntries(names.map((name) => [name, values[name] ?? name]));
}
