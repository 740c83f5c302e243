// What the people on call may do. The components and the topology both declare this one list.
import { groupBy } from "../../model/group-by";
import { topicPath } from "../../model/paths";
import type { MemberValues, ResolvedSubscription, ResolvedTable } from "../../model/resolved";
import { byMemberName } from "../resolve/members";
import { ROLES } from "./project";

export interface OperatorGrant {
  readonly on: "topic" | "subscription" | "bucket" | "project";
  /** Of the topic or the subscription. */
  readonly name: string;
  readonly roles: readonly string[];
  readonly members: MemberValues;
}

/** Those of the rows that have a queue. A row that names none has the table's. */
export function operatorsOf(resolved: ResolvedTable, rows: readonly ResolvedSubscription[]): MemberValues {
  const owners = rows.filter(({ deadLetter }) => deadLetter).map((row) => (row.operators ? row : resolved));
  const lists = [...new Set(owners)].map(({ operators, operatorValues }) => byMemberName(operators!, operatorValues));
  return Object.assign({}, ...lists) as MemberValues;
}

/** Pub/Sub's roles go on single resources, so the deployer needs no right to change the project's own policy. */
export function operatorGrants(resolved: ResolvedTable): OperatorGrant[] {
  const { project, subscriptions } = resolved;
  const grants: OperatorGrant[] = [];
  const add = (on: OperatorGrant["on"], name: string, roles: readonly string[], members: MemberValues): void =>
    void grants.push({ on, name, roles, members });

  const owned = new Map(resolved.topics.map(({ name }) => [topicPath(project, name), name]));
  for (const [topic, rows] of groupBy(subscriptions, (row) => row.topic)) {
    const members = operatorsOf(resolved, rows);
    if (owned.has(topic)) add("topic", owned.get(topic)!, [ROLES.publish, ROLES.view], members);
    // A replay reads its siblings' filters too, to know that it will pass them by.
    for (const { name } of rows) add("subscription", name, [ROLES.view], members);
  }
  const sources = groupBy(subscriptions, ({ deadLetter }) => deadLetter?.topic);
  for (const { name, drain } of resolved.queues) {
    const members = operatorsOf(resolved, sources.get(name) ?? []);
    add("topic", name, [ROLES.view], members);
    add("subscription", drain, [ROLES.consume, ROLES.view], members);
  }
  const everyone = operatorsOf(resolved, subscriptions);
  if (resolved.quarantine) add("bucket", "", ROLES.keepRecords, everyone);
  if (resolved.viewerRoles)
    add("project", "", ROLES.observe, { ...byMemberName(resolved.operators, resolved.operatorValues), ...everyone });
  return grants;
}
