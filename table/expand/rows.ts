// Ties a topology's resources to the rows that ask for them, and adds the keys for which Google has no field.
import type { Json } from "../../model/fields";
import { projectOf, subscriptionPath, topicPath } from "../../model/paths";
import { readDeclared } from "../../model/read/declared";
import {
  mergeTables,
  type MemberValues,
  type ResolvedQueue,
  type ResolvedSubscription,
  type ResolvedTable,
} from "../../model/resolved";
import type { Value } from "../../model/risks";
import {
  deliveryOf,
  type AlertPolicy,
  type Declaration,
  type Declared,
  type Flat,
  type Resource,
  type Row,
  type Topology,
} from "../../model/topology";
import { byMemberName } from "../resolve/members";

/** In the address of whatever our components declare. */
const OURS = "reliable-pubsub:";

export function ourAddress(type: string, name: string): string {
  return `${OURS}${type}::${name}`;
}

export function isOurAddress(address: string): boolean {
  return address.includes(OURS);
}

export function declare(type: string, name: string, inputs: Json, protect = false): Declared {
  return { type, name, inputs, protect, address: ourAddress(type, name), aliases: [] };
}

export function readWithRows(declared: readonly Declared[], tables: readonly ResolvedTable[]): Topology {
  const topology = readDeclared(declared);
  const all = mergeTables(tables);
  const rows = rowsByPath(all);
  const watchable = new Set([...all.subscriptions.map(({ name }) => name), ...all.queues.map(({ drain }) => drain)]);
  const whole = tables.filter((resolved) => !resolved.isStandalone);
  const bucket = { role: "quarantine bucket", keys: ["quarantine"], isAdopting: false, settings: {} } as const;
  const nameOf = ({ declaration }: { declaration?: Declaration }): string =>
    isOurAddress(declaration!.address) ? declaration!.name : "";
  const withRow = <T extends Resource>(resource: T, pathOf: typeof topicPath): T =>
    Object.assign(resource, { row: rows.get(pathOf(projectOf(resource.path), nameOf(resource))) });
  const alertKey = (policy: AlertPolicy): string | undefined => {
    const [watched, key] = nameOf(policy).split("/");
    return watchable.has(watched!) ? key : undefined;
  };
  return {
    ...topology,
    topics: topology.topics.map((each) => withRow(each, topicPath)),
    subscriptions: topology.subscriptions.map((each) => withRow(each, subscriptionPath)),
    buckets: topology.buckets.map((each) => (nameOf(each).endsWith("/quarantine") ? { ...each, row: bucket } : each)),
    alertPolicies: topology.alertPolicies.map((each) => ({ key: alertKey(each), ...each })),
    table: Object.assign({}, ...whole.map(topLevel)) as Flat,
  };
}

const listed = (names: readonly string[], values?: MemberValues): string[] =>
  Object.values(byMemberName(names, values));

function rowsByPath({ topics, queues, subscriptions }: ResolvedTable): Map<string, Row> {
  const rows = new Map<string, Row>();
  for (const { project, name, row, adopt, publishers, publisherValues, schema } of topics) {
    const settings = { publishers: listed(publishers, publisherValues), "schema.adopt": schema?.adopt };
    rows.set(topicPath(project, name), { role: "topic", keys: [`topics.${row}`], isAdopting: adopt, settings });
  }
  for (const queue of queues) {
    const { project, name, drain, sources, adopt, adoptDrain } = queue;
    const keys = sources.length > 0 ? sources.map(({ row }) => `subscriptions.${row}`) : [name];
    const subscribers = listed(queue.subscribers, queue.subscriberValues);
    const settings = { "deadLetter.subscribers": subscribers, ...alertKeysOf(queue) };
    rows.set(topicPath(project, name), { role: "dead-letter topic", keys, isAdopting: adopt, settings: {} });
    rows.set(subscriptionPath(project, drain), { role: "drain", keys, isAdopting: adoptDrain, settings });
  }
  for (const resolved of subscriptions) {
    const { project, name, row, adopt, consumer, poisonHint, runbookUrl } = resolved;
    const keys = [`subscriptions.${row}`];
    const settings = {
      consumer,
      poisonHint,
      runbookUrl,
      subscribers: listed(resolved.subscribers, resolved.subscriberValues),
      operators: resolved.operators && listed(resolved.operators, resolved.operatorValues),
      formerly: resolved.formerly,
      strictOrder: resolved.ordered && deliveryOf(resolved) !== "export" ? resolved.strictOrder : undefined,
      ...(resolved.strictOrder && { "deadLetter.maxAttempts": resolved.deadLetter?.maxAttempts }),
      "push.secretFrom": resolved.push?.secretFrom,
      ...alertKeysOf(resolved),
    };
    rows.set(subscriptionPath(project, name), { role: "subscription", keys, isAdopting: adopt, settings });
  }
  return rows;
}

type Keys = Record<string, Value>;

function topLevel({
  namePrefix,
  operators,
  operatorValues,
  viewerRoles,
  dashboard,
  channels,
  quarantine,
}: ResolvedTable): Flat {
  const members = listed(operators, operatorValues);
  const flat: Keys = {
    namePrefix,
    operators: members,
    dashboard,
    "quarantine.bucket": quarantine?.bucket,
    viewerRoles,
  };
  for (const { name, ...channel } of channels) addSection(flat, `channels.${name}`, channel);
  return flat;
}

function alertKeysOf({ alerts, retention }: ResolvedQueue | ResolvedSubscription): Flat {
  const flat: Keys = {};
  for (const { key, conditions, ...rest } of alerts) {
    const { signal, above } = conditions[0]!;
    addSection(flat, `alerts.${key}`, rest);
    if (key.endsWith("Expiry")) flat[`alerts.${key}.before`] = retention - above;
    else
      flat[`alerts.${key}.${key === "expiredAcks" ? "perMinute" : signal === "age" ? "olderThan" : "above"}`] = above;
  }
  return flat;
}

function addSection(flat: Keys, section: string, keys: object): void {
  flat[section] = true;
  for (const [key, value] of Object.entries(keys)) flat[`${section}.${key}`] = value as Value;
}
