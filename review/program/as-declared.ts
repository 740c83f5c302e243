// A resolved table knows neither the grants that a program adds, nor where an Output comes from. Its resources do.
import { groupBy } from "../../model/group-by";
import { projectOf } from "../../model/paths";
import { idOf, inputsOf, TYPES } from "../../model/read/declared";
import type { ResolvedTable } from "../../model/resolved";
import type { Declared, DeclaredGrant, Flat, Resource, Row, Subscription, Topic, Topology } from "../../model/topology";
import { operatorsOf } from "../../table/expand/grants";
import { ROLES } from "../../table/expand/project";
import { isOurAddress } from "../../table/expand/rows";

const sorted = (values: readonly string[]): string[] => [...new Set(values)].sort();
const membersOf = (grants: readonly DeclaredGrant[]): string[] => grants.map(({ member }) => member);

/** Gives each row the members and channels that it really gets, but for those that another key accounts for. */
export function asDeclared(
  topology: Topology,
  tables: readonly ResolvedTable[],
  declared: readonly Declared[],
): Topology {
  const grants = groupBy(
    topology.grants.filter(({ declaration }) => !declaration.name.endsWith("/service-agent")),
    ({ resource, role }) => `${resource} ${role}`,
  );
  const granted = (path: string, role: string): DeclaredGrant[] => grants.get(`${path} ${role}`) ?? [];
  /** The holders of `role`, as the value of `key`. One of `implied` counts only if the row lists it too. */
  const holders = (path: string, row: Row, key: string, role: string, implied: readonly string[]): Flat => {
    const listed = [row.settings[key]].flat();
    const all = membersOf(granted(path, role));
    return { [key]: sorted(all.filter((member) => listed.includes(member) || !implied.includes(member))) };
  };
  const operators = tables.flatMap((table) => operatorsOf(table, table.subscriptions)).map(({ value }) => value);
  const sources = groupBy(topology.subscriptions, ({ deadLetter }) => deadLetter?.topic);

  const ofTopic = ({ path }: Topic, row: Row): Flat => {
    if (row.role === "topic") return holders(path, row, "publishers", ROLES.publish, operators);
    const consumers = sources.get(path)?.flatMap((source) => granted(source.path, ROLES.consume)) ?? [];
    const implied = membersOf(consumers.filter(({ declaration }) => isOurAddress(declaration.address)));
    return holders(path, row, "deadLetter.publishers", ROLES.publish, implied);
  };

  const notifiedBy = channelsOutsideTables(tables, declared);
  const ofSubscription = (subscription: Subscription, row: Row): Flat => {
    const { path, topic } = subscription;
    const ofSources = sources.get(topic)?.flatMap(notifiedBy) ?? [];
    const members =
      row.role === "drain"
        ? holders(path, row, "deadLetter.subscribers", ROLES.consume, operators)
        : holders(path, row, "subscribers", ROLES.consume, []);
    return {
      ...members,
      notificationChannels: sorted(notifiedBy(subscription).filter((id) => !ofSources.includes(id))),
    };
  };

  return {
    ...topology,
    topics: topology.topics.map((each) => withSettings(each, ofTopic)),
    subscriptions: topology.subscriptions.map((each) => withSettings(each, ofSubscription)),
  };
}

function withSettings<T extends Resource>(resource: T, settingsOf: (resource: T, row: Row) => Flat): T {
  const { row } = resource;
  return row ? { ...resource, row: { ...row, settings: { ...row.settings, ...settingsOf(resource, row) } } } : resource;
}

/** Gives the IDs of the channels that a subscription's alerts notify, without those that a table's `channels` lists. */
function channelsOutsideTables(
  tables: readonly ResolvedTable[],
  declared: readonly Declared[],
): (watched: Subscription) => string[] {
  const ours = groupBy(
    declared.filter(({ address }) => isOurAddress(address)),
    ({ type }) => type,
  );
  const inTables = new Set([
    ...tables.flatMap(({ channels }) => channels.map(({ id }) => id)),
    ...(ours.get(TYPES.channel) ?? []).map(idOf),
  ]);
  // A policy's name is `SUBSCRIPTION/ALERT`.
  const policies = groupBy(
    ours.get(TYPES.alertPolicy) ?? [],
    (policy) => `${inputsOf(policy).project} ${policy.name.split("/")[0]}`,
  );
  return ({ path, name }) =>
    (policies.get(`${projectOf(path)} ${name}`) ?? [])
      .flatMap(({ inputs }) => [inputs.notificationChannels ?? []].flat().map(String))
      .filter((id) => !inTables.has(id));
}
