// What the person who adopts a table must know of each row.
import type { Difference } from "../../model/compare/settings";
import { groupBy } from "../../model/group-by";
import { shortName, subscriptionPath, topicPath } from "../../model/paths";
import { commandLine } from "../../text/shell-quote";
import { byPath } from "../../model/topology";
import type { ResolvedQueue, ResolvedSubscription, ResolvedTopic } from "../../model/resolved";
import { BUCKET_LABEL } from "../../table/expand/pubsub";
import type { Draft } from "./draft";
import type { Found } from "./layout";
import { ownLabels } from "./rows";

export interface Remark {
  /** The path of the topic or subscription whose row it stands above. */
  readonly row: string;
  /** A `caution` needs a decision before the second `up`. */
  readonly kind: "creates" | "changes" | "note" | "caution";
  readonly text: string;
}

export function remarksOn({ entries, table }: Omit<Draft, "leftOut">, facts: Found): Remark[] {
  const existing = byPath(facts.topics);
  const declared = new Set(entries.map(({ path }) => path));
  const readers = groupBy(facts.subscriptions, ({ topic }) => topic);
  const { location } = (table.quarantine ?? {}) as { location?: string };
  return entries.flatMap(({ path, kind, holder, live, changes }) => {
    const isQueue = "drain" in holder;
    const row = isQueue ? subscriptionPath(facts.project, holder.sources[0]!.name) : path;
    const name = isQueue ? `the ${kind} ${shortName(path)}` : "it";
    const remarks: Remark[] = [];
    const say = (sort: Remark["kind"], text: string): number => remarks.push({ row, kind: sort, text });

    if (!live) say("creates", `The first up creates ${name}.`);
    if (changes.length > 0) say("changes", `The second up changes ${name}: ${describe(changes)}.`);
    const labels = Object.keys(isQueue && live ? ownLabels(live.labels) : {});
    const unlisted = labels.filter((key) => !Object.hasOwn(holder.labels, key) && key !== BUCKET_LABEL);
    if (unlisted.length > 0) say("note", `The table does not keep these labels of ${name}: ${unlisted.join(", ")}.`);
    const definition = kind === "topic" && facts.schemas.get(path)?.definition;
    if (definition && definition !== (holder as ResolvedTopic).schema?.definition)
      say("changes", "The second up gives its schema a new revision, which differs only in white space.");
    if (kind === "dead-letter topic" && changes.some(({ key }) => key === "retention"))
      say("caution", retentionCaution(holder as ResolvedQueue));
    const others = kind === "drain" && !live ? readers.get(topicPath(facts.project, holder.name)) : undefined;
    if (others)
      say(
        "caution",
        `${shortName(path)} will also keep what ${others[0]!.name} handles. Replaying such a copy handles it twice.`,
      );
    const { regions: pinned = [] } = kind === "topic" ? (holder as ResolvedTopic) : {};
    if (location && pinned.length > 0 && !pinned.includes(location))
      say(
        "caution",
        "Its quarantined messages would leave its regions. Change quarantine.location, or split the table.",
      );
    if (kind === "subscription") {
      const { topic, deadLetter } = holder as ResolvedSubscription;
      const { kmsKey, regions = [] } = (!declared.has(topic) && existing.get(topic)) || {};
      if (
        (kmsKey || regions.length > 0) &&
        deadLetter?.drain &&
        !existing.has(topicPath(facts.project, deadLetter.topic))
      )
        say(
          "caution",
          `${deadLetter.topic} will not get the key and regions of ${shortName(topic)}, which is left out.`,
        );
    }
    return remarks;
  });
}

/** Such as `expiration 31d -> never; retry none -> minBackoff 10s, maxBackoff 10m`. */
function describe(changes: readonly Difference[]): string {
  const groups = groupBy(changes, ({ key }) => key.split(".")[0]!);
  return [...groups]
    .map(([group, parts]) => {
      const side = (which: "live" | "declared"): string => {
        if (parts.every((part) => part[which] === "none")) return group === "expiration" ? "never" : "none";
        const value = (part: Difference): string =>
          part.key === "deadLetter.topic" ? shortName(part[which]) : part[which];
        return parts.map((part) => `${part.key.slice(group.length + 1)} ${value(part)}`.trim()).join(", ");
      };
      return `${group} ${side("live")} -> ${side("declared")}`;
    })
    .join("; ");
}

function retentionCaution({ project, name, drain, adoptDrain, retention }: ResolvedQueue): string {
  const loss = `The second up ends the topic retention of ${name}, which deletes what only the topic keeps.`;
  const gcloud = (verb: string, flag: string): string =>
    commandLine("gcloud", "pubsub", "subscriptions", verb, subscriptionPath(project, drain), flag);
  // Pulumi changes a topic before its subscriptions, which is too late for the drain's longer retention.
  return adoptDrain
    ? `${loss} Before it, let the drain keep what waits: ${gcloud("update", `--message-retention-duration=${retention}s`)}`
    : `${loss} Before it, bring that into the new drain: ${gcloud("seek", "--time=2000-01-01T00:00:00Z")}`;
}
