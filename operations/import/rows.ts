// One row of the table from one live resource.
import { formatDuration } from "../../text/duration";
import type { AnySettings, Labels } from "../../model/fields";
import { formerly, isFormerlyLabel } from "../../model/moves";
import { shortName } from "../../model/paths";
import { splitFilter } from "../../model/replay-filter";
import { SUBSCRIPTION, TOPIC } from "../../model/settings";
import type { Schema, Subscription, Topic } from "../../model/topology";
import { DEFAULTS } from "../../table/defaults";
import { tidyFilter } from "../../model/filter";
import { asSwitch } from "../../table/schema/building-blocks";

/** A row, or a group of keys inside one, as a table spells it. */
export type TableKeys = Record<string, unknown>;

const duration = (seconds: number | undefined): string | undefined =>
  seconds === undefined ? undefined : formatDuration(Math.ceil(seconds));

/** Without the keys that say nothing: those that are unset or empty, and flags that are off. */
export function compact(row: TableKeys): TableKeys {
  const says = (value: unknown): unknown => (value && typeof value === "object" ? Object.keys(value).length : value);
  return Object.fromEntries(Object.entries(row).filter(([, value]) => says(value)));
}

/** An HTTPS URL with no query and no password. */
export function isPlainUrl(text: string): boolean {
  const url = URL.parse(text);
  return url?.protocol === "https:" && !url.search && !url.hash && !url.username && !url.password;
}

/** Leaves out the `goog-` labels, which Google's tools set, and empty ones, which the provider cannot hold. */
export function ownLabels(labels: Labels): Labels {
  return Object.fromEntries(Object.entries(labels).filter(([key, value]) => value && !key.startsWith("goog-")));
}

export function topicRow(topic: Topic, publishers: readonly string[], schema?: Schema): TableKeys {
  return compact({
    publishers,
    ...keysOf(TOPIC, topic),
    schema: schema && {
      ...(shortName(schema.path) !== `${topic.name}-schema` && { name: shortName(schema.path) }),
      type: schema.type === "AVRO" ? "avro" : "protobuf",
      encoding: topic.schema?.encoding,
      definition: schema.definition.replaceAll("\r\n", "\n"),
    },
    labels: ownLabels(topic.labels),
    extra: topic.extra,
  });
}

interface Surroundings {
  /** A row's name, or a path. */
  readonly topic: string;
  readonly subscribers: readonly string[];
  readonly deadLetter: TableKeys;
  readonly secretFrom?: string;
}

/** Keeps every setting but those that lose messages. Where it writes no key, the table's safe default applies. */
export function subscriptionRow(
  live: Subscription,
  { topic, subscribers, deadLetter, secretFrom }: Surroundings,
): TableKeys {
  const names = formerly(live).map(({ name }) => name);
  // Where a label cannot hold a former name, the labels and the filter are kept as they are.
  const isNameable = !names.includes(undefined);
  const own = Object.entries(ownLabels(live.labels)).filter(([key]) => !isNameable || !isFormerlyLabel(key));
  const { consumer, ...otherLabels } = Object.fromEntries(own);
  // The table would read a consumer called `off` as a switch.
  const isNamed = asSwitch(consumer) === undefined;
  // The clause comes off only if the table would write it back byte for byte.
  const split = splitFilter(live);
  const isolateReplays =
    isNameable && split.isolateReplays && split.filter === (split.filter && tidyFilter(split.filter));
  const filter = isolateReplays ? split.filter : live.filter;
  const keys = keysOf(SUBSCRIPTION, live);
  return {
    topic,
    ordered: live.ordered,
    isolateReplays,
    ...compact({
      ...keys,
      topic,
      formerly: isNameable && names,
      filter,
      ackDeadline: `${live.ackDeadline}s`,
      retention: live.retention !== DEFAULTS.retention && keys.retention,
      expiration: undefined,
      deadLetter,
      subscribers,
      consumer: isNamed && consumer,
      push: secretFrom ? compact({ secretFrom, ...live.push, endpoint: undefined }) : keys.push,
      cloudStorage:
        live.cloudStorage &&
        compact({ ...(keys.cloudStorage as TableKeys), format: live.cloudStorage.format === "avro" && "avro" }),
      extra: live.extra,
      labels: isNamed ? otherLabels : { consumer, ...otherLabels },
    }),
  };
}

/** Each setting under its key, as a table spells it. */
function keysOf(settings: AnySettings, values: object): TableKeys {
  const entries = Object.entries(settings).map(([key, { as, keys }]) => {
    const value = (values as TableKeys)[key];
    if (keys) return [key, value && keysOf(keys, value)];
    return [key, as?.isDuration ? duration(value as number | undefined) : value];
  });
  return compact(Object.fromEntries(entries) as TableKeys);
}
