// The table's keys that Google has no field for: what `diff` compares of each, and which changes guard messages less.
// The keys that Google has a field for are in settings.ts. table/schema/coverage.ts does not compile if a key is in neither.
import { ALERT_SEVERITIES } from "./alerts/signals";
import type { Alert, Member, ResolvedQueue, ResolvedSubscription, ResolvedTable, ResolvedTopic } from "./resolved";
import { anyOf, emptied, gains, gone, higher, isSet, loses, lower, type Risk, type Value } from "./risks";
import { deliveryOf, isServiceAgent, type Flat } from "./topology";

/** A key is either read from the resolved row, or has no value of its own, since `diff` sees its effect elsewhere. */
type KeyLine<Resolved> = { readonly weakens?: Risk } & (
  { readonly read: (resolved: Resolved) => Value } | { readonly seenIn: string }
);

/** By the dotted key that people write. */
type KeyTable<Resolved> = Readonly<Record<string, KeyLine<Resolved>>>;

const valuesOf = (members: readonly Member[] | undefined): Value => members?.map(({ value }) => value);

/** A plain resource's members are listed as `MEMBER (ROLE)`, and the service agent is among them. */
const agentsIn = (members: Value): string[] =>
  [members]
    .flat()
    .map(String)
    .filter((each) => isServiceAgent(each.replace(/ \(.*/, "")));
const losesAgent: Risk = (before, after) => loses(agentsIn(before), agentsIn(after));
/** More members can take messages away, or nobody is left who can. */
const widerOrNone = anyOf(gains, emptied);

const EVERY_ROW = {
  extra: { seenIn: "the resource's fields" },
  protect: { seenIn: "the resource's declaration", weakens: gone },
  omit: { seenIn: "the resource's removal" },
  allow: { seenIn: "nothing that is deployed" },
} satisfies KeyTable<unknown>;

export const TOPIC_KEYS = {
  ...EVERY_ROW,
  ordered: { seenIn: "its subscriptions" },
  publishers: { read: ({ publishers }) => valuesOf(publishers), weakens: anyOf(gains, losesAgent) },
  "schema.adopt": { read: ({ schema }) => schema?.adopt },
  "schema.name": { seenIn: "the topic's fields" },
  "schema.type": { seenIn: "the schema's resource" },
  "schema.definition": { seenIn: "the schema's resource" },
  "schema.file": { seenIn: "schema.definition" },
} satisfies KeyTable<ResolvedTopic>;

export const SUBSCRIPTION_KEYS = {
  ...EVERY_ROW,
  consumer: { read: ({ consumer }) => consumer },
  poisonHint: { read: ({ poisonHint }) => poisonHint },
  runbookUrl: { read: ({ runbookUrl }) => runbookUrl },
  subscribers: { read: ({ subscribers }) => valuesOf(subscribers), weakens: anyOf(widerOrNone, losesAgent) },
  operators: { read: ({ operators }) => valuesOf(operators), weakens: widerOrNone },
  formerly: { read: ({ formerly }) => formerly },
  isolateReplays: { seenIn: "the filter" },
  strictOrder: {
    read: (row) => (row.ordered && deliveryOf(row) !== "export" ? row.strictOrder : undefined),
    // Leaving true loses Google's backstop, and arriving at false loses the client's strict order.
    weakens: (before, after) => before === true || after === false,
  },
  // Google's field then holds the backstop, and the row's own count is the client's.
  "deadLetter.maxAttempts": {
    read: ({ strictOrder, deadLetter }) => (strictOrder ? deadLetter?.maxAttempts : undefined),
  },
  "deadLetter.drain": { seenIn: "the drain's name" },
  "deadLetter.retention": { seenIn: "the drain's fields" },
  "push.secretFrom": { read: ({ push }) => push?.secretFrom, weakens: isSet },
  alerts: { seenIn: "ALERT_KEYS" },
} satisfies KeyTable<ResolvedSubscription>;

/** The keys of a subscription's row that belong to its queue. */
export const QUEUE_KEYS = {
  "deadLetter.subscribers": { read: ({ subscribers }) => valuesOf(subscribers), weakens: widerOrNone },
} satisfies KeyTable<ResolvedQueue>;

interface AlertOnRow extends Alert {
  /** The threshold of its first condition. */
  readonly threshold: number;
  /** The retention of the subscription that it watches. */
  readonly retention: number;
}

const rankOf = (severity: Value): number => ALERT_SEVERITIES.findIndex((each) => each === severity);

/** The keys under each alert. */
export const ALERT_KEYS = {
  severity: { read: ({ severity }) => severity, weakens: (before, after) => rankOf(after) < rankOf(before) },
  channels: { read: ({ channels }) => channels, weakens: loses },
  for: { read: (alert) => alert.for, weakens: higher },
  renotify: { read: ({ renotify }) => renotify },
  above: {
    read: ({ key, threshold }) => (key === "deadLetters" || key === "forwardingFailures" ? threshold : undefined),
    weakens: higher,
  },
  olderThan: { read: ({ key, threshold }) => (key === "oldestUnacked" ? threshold : undefined), weakens: higher },
  perMinute: { read: ({ key, threshold }) => (key === "expiredAcks" ? threshold : undefined), weakens: higher },
  before: {
    read: ({ key, threshold, retention }) => (key.endsWith("Expiry") ? retention - threshold : undefined),
    weakens: lower,
  },
} satisfies KeyTable<AlertOnRow>;

export const TOP_LEVEL_KEYS = {
  topics: { seenIn: "TOPIC_KEYS" },
  subscriptions: { seenIn: "SUBSCRIPTION_KEYS" },
  defaults: { seenIn: "each row" },
  fileDefaults: { seenIn: "each row" },
  protect: { seenIn: "each row" },
  labels: { seenIn: "each row" },
  adopt: { seenIn: "each row" },
  channels: { seenIn: "every key of each channel" },
  namePrefix: { read: ({ namePrefix }) => namePrefix },
  operators: { read: ({ operators }) => valuesOf(operators), weakens: widerOrNone },
  dashboard: { read: ({ dashboard }) => dashboard },
  "quarantine.bucket": { read: ({ quarantine }) => quarantine?.bucket, weakens: gone },
  viewerRoles: { read: ({ viewerRoles }) => viewerRoles, weakens: isSet },
} satisfies KeyTable<ResolvedTable>;

/** Keys that no table has, for what a program declares by itself. */
const PROGRAM_KEYS: KeyTable<unknown> = {
  "deadLetter.publishers": { seenIn: "the grants on a dead-letter topic", weakens: gains },
  triggers: { seenIn: "the functions and jobs that read a topic", weakens: loses },
  notificationChannels: { seenIn: "an alert policy", weakens: loses },
  enabled: { seenIn: "an alert policy", weakens: gone },
};

/** The value of each key that has one. */
export function readKeys<Resolved>(keys: KeyTable<Resolved>, resolved: Resolved): Flat {
  const values = Object.entries(keys).map(
    ([name, key]) => [name, "read" in key ? key.read(resolved) : undefined] as const,
  );
  return Object.fromEntries(values.filter(([, value]) => value !== undefined));
}

export function readAlerts({ alerts, retention }: ResolvedQueue | ResolvedSubscription): Flat {
  const sections = alerts.map((alert) => {
    const values = readKeys(ALERT_KEYS, { ...alert, retention, threshold: alert.conditions[0].above });
    return asSection(`alerts.${alert.key}`, values);
  });
  return Object.fromEntries(sections.flat());
}

export function readTopLevel(table: ResolvedTable): Flat {
  const channels = table.channels.flatMap(({ name, ...channel }) => asSection(`channels.${name}`, channel));
  return { ...readKeys(TOP_LEVEL_KEYS, table), ...Object.fromEntries(channels) };
}

function asSection(section: string, values: Flat): [string, Value][] {
  return [
    [section, true],
    ...Object.entries(values).map(([key, value]): [string, Value] => [`${section}.${key}`, value]),
  ];
}

/** Which changes of a dotted key guard messages less. */
export function risksOf(dotted: string): Risk[] {
  const [section, name, inner] = dotted.split(".");
  if ((section === "alerts" || section === "channels") && name && !inner) return [gone];
  const tables: KeyTable<never>[] =
    section === "alerts" ? [ALERT_KEYS] : [TOPIC_KEYS, SUBSCRIPTION_KEYS, QUEUE_KEYS, TOP_LEVEL_KEYS, PROGRAM_KEYS];
  const key = section === "alerts" && inner ? inner : dotted;
  return tables.flatMap((keys) => keys[key]?.weakens ?? []);
}
