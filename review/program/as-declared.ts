// A plan knows neither the grants that a program adds, nor where an Output comes from. The declared resources do.
import { groupBy } from "../../model/group-by";
import { projectOf } from "../../model/paths";
import { idOf, TYPES } from "../../model/read/declared";
import type { ResolvedTable } from "../../model/resolved";
import type { Declaration, Declared, Flat, Grant, Resource, Subscription, Topic, Topology } from "../../model/topology";
import { operatorsOf } from "../../table/expand/operators";
import { ROLES } from "../../table/expand/project";
import { isOurAddress } from "../../table/expand/rows";

const sorted = (values: readonly string[]): string[] => [...new Set(values)].sort();
const membersOf = (grants: readonly Grant[]): string[] => grants.map(({ member }) => member);
const isOurs = ({ address }: Declaration): boolean => isOurAddress(address);

/** Gives each row the members and channels that it really gets, but for those that another key accounts for. */
export function asDeclared(
  topology: Topology,
  tables: readonly ResolvedTable[],
  declared: readonly Declared[],
): Topology {
  const grants = groupBy(
    topology.grants.filter(({ declaration }) => !declaration!.name.endsWith("/service-agent")),
    ({ resource, role }) => `${resource} ${role}`,
  );
  const granted = (path: string, role: string): Grant[] => grants.get(`${path} ${role}`) ?? [];
  const operators = tables.flatMap((resolved) => Object.values(operatorsOf(resolved, resolved.subscriptions)));
  const members = ({ path, row }: Resource, key: string, role: string, implied: readonly string[]): Flat => {
    const listed = [row!.settings[key]].flat();
    const all = membersOf(granted(path, role));
    return { [key]: sorted(all.filter((each) => listed.includes(each) || !implied.includes(each))) };
  };

  const sources = groupBy(topology.subscriptions, ({ deadLetter }) => deadLetter?.topic);
  const ofTopic = (topic: Topic): Flat => {
    if (topic.row!.role === "topic") return members(topic, "publishers", ROLES.publish, operators);
    const consumers = sources.get(topic.path)?.flatMap(({ path }) => granted(path, ROLES.consume)) ?? [];
    const implied = membersOf(consumers.filter(({ declaration }) => isOurs(declaration!)));
    return members(topic, "deadLetter.publishers", ROLES.publish, implied);
  };

  const ours = groupBy(declared.filter(isOurs), ({ type }) => type);
  const tableChannels = new Set([
    ...tables.flatMap(({ channels }) => channels.map(({ id }) => id)),
    ...(ours.get(TYPES.channel) ?? []).map(idOf),
  ]);
  const alerts = groupBy(
    ours.get(TYPES.alertPolicy) ?? [],
    ({ name, inputs }) => `${inputs.project as string} ${name.split("/")[0]}`,
  );
  const notified = ({ path, name }: Subscription): string[] =>
    alerts
      .get(`${projectOf(path)} ${name}`)
      ?.flatMap(({ inputs }) => (inputs.notificationChannels ?? []) as string[]) ?? [];
  const ofSubscription = (subscription: Subscription): Flat => {
    const ofSources = sources.get(subscription.topic)?.flatMap(notified) ?? [];
    const channels = sorted(notified(subscription).filter((id) => !tableChannels.has(id) && !ofSources.includes(id)));
    return subscription.row!.role === "drain"
      ? { ...members(subscription, "deadLetter.subscribers", ROLES.consume, operators), notificationChannels: channels }
      : { ...members(subscription, "subscribers", ROLES.consume, []), notificationChannels: channels };
  };

  const withSettings = <T extends Resource>(all: readonly T[], settingsOf: (each: T) => Flat): T[] =>
    all.map((each) =>
      each.row ? { ...each, row: { ...each.row, settings: { ...each.row.settings, ...settingsOf(each) } } } : each,
    );
  return {
    ...topology,
    topics: withSettings(topology.topics, ofTopic),
    subscriptions: withSettings(topology.subscriptions, ofSubscription),
  };
}
