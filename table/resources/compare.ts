// What the step from one table to another does. A test holds this short way against comparing both topologies whole.
import { isDeepStrictEqual } from "node:util";
import { messagingIn } from ".";
import { compare, type Change } from "../../model/compare";
import type { Topology } from "../../model/topology";
import type { ManagedResource, Plan } from "../plan";
import { readWithRows } from "./rows";

export function comparePlans(before: Plan | undefined, after: Plan): Change[] {
  if (!before) return compare(undefined, messagingOf(after));
  // These two are all that can change a topic or a queue, or revoke a grant on it, from outside its own entry.
  const hasNamedOperators = [before, after].some((plan) =>
    [plan, ...plan.subscriptions].some(({ operatorValues }) => operatorValues),
  );
  if (hasNamedOperators || !isDeepStrictEqual(before.quarantine, after.quarantine))
    return compare(messagingOf(before), messagingOf(after));

  const [oldTopics, topics] = differing(before.topics, after.topics);
  const [oldQueues, queues] = differing(before.queues, after.queues);
  return compare(
    messagingOf({ ...before, topics: oldTopics, queues: oldQueues }),
    messagingOf({ ...after, topics, queues }),
  );
}

/** A table's alerts are compared by their keys, so Monitoring's resources need not be written out. */
function messagingOf(plan: Plan): Topology {
  return readWithRows(messagingIn(plan), [plan]);
}

/** Left out before their resources and grants are built, which halves the time of a comparison. */
function differing<T extends ManagedResource>(before: readonly T[], after: readonly T[]): [T[], T[]] {
  const old = new Set(before.map((each) => JSON.stringify(each)));
  const same = new Set(after.filter((each) => old.has(JSON.stringify(each))).map(({ name }) => name));
  const differs = ({ name }: T): boolean => !same.has(name);
  return [before.filter(differs), after.filter(differs)];
}
