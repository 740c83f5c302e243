// What the step from one table to another does. A test holds this short way against comparing both topologies whole.
import { isDeepStrictEqual } from "node:util";
import { compare, type Change } from "../../model/compare";
import { namesMembers, type ManagedResource, type ResolvedTable } from "../../model/resolved";
import type { Declared, Topology } from "../../model/topology";
import { accessIn, messagingIn } from ".";
import { readWithRows } from "./rows";

export function compareTables_(before: ResolvedTable | undefined, after: ResolvedTable): Change[] {
  if (!before) return compare(undefined, messagingOf(after));
  // Only a named member's grant can move, and only the quarantine can change a queue from outside its own entry.
  if ([before, after].some(namesMembers) || !isDeepStrictEqual(before.quarantine, after.quarantine))
    return compare(messagingOf(before, accessIn(before)), messagingOf(after, accessIn(after)));

  const [oldTopics, topics] = differing(before.topics, after.topics);
  const [oldQueues, queues] = differing(before.queues, after.queues);
  return compare(
    messagingOf({ ...before, topics: oldTopics, queues: oldQueues }),
    messagingOf({ ...after, topics, queues }),
  );
}

/** A table's alerts and members are compared by their keys, so their resources need not be written out. */
function messagingOf(resolved: ResolvedTable, grants: readonly Declared[] = []): Topology {
  return readWithRows([...messagingIn(resolved), ...grants], [resolved]);
}

/** Left out before their resources are built, which halves the time of a comparison. */
function differing<T extends ManagedResource>(before: readonly T[], after: readonly T[]): [T[], T[]] {
  const old = new Set(before.map((each) => JSON.stringify(each)));
  const same = new Set(after.filter((each) => old.has(JSON.stringify(each))).map(({ name }) => name));
  const differs = ({ name }: T): boolean => !same.has(name);
  return [before.filter(differs), after.filter(differs)];
}
