// What the person who adopts a table must know of each row.
import type { Difference } from "../../model/compare/settings";
import { groupBy } from "../../model/group-by";
import { shortName, subscriptionPath, topicPath } from "../../model/paths";
import { commandLine } from "../../text/shell-quote";
import { byPath } from "../../model/topology";
import type { ResolvedQueue } from "../../model/resolved";
import { BUCKET_LABEL } from "../../table/expand/pubsub";
import type { Adoption, Draft } from "./draft";
import type { Found } from "./layout";
import { ownLabels } from "./rows";

export interface Remark {
  /** The path of the topic or subscription whose row the remark stands above. */
  readonly row: string;
  /** A `caution` needs a decision before the second `up`. */
  readonly kind: "creates" | "changes" | "note" | "caution";
  readonly text: string;
}

export function remarksOn({ adoptions, table }: Omit<Draft, "leftOut">, facts: Found): Remark[] {
  const existing = byPath(facts.topics);
  const declared = new Set(adoptions.map(({ path }) => path));
  const readers = groupBy(facts.subscriptions, ({ topic }) => topic);
  const location = table.quarantine?.location;

  function cautionOn({ path, role, holder, live, changes }: Adoption): string | undefined {
    switch (role) {
      case "topic": {
        const isElsewhere = location && holder.regions.length > 0 && !holder.regions.includes(location);
        if (!isElsewhere) return undefined;
        return "Its quarantined messages would leave its regions. Change quarantine.location, or split the table.";
      }
      case "dead-letter topic":
        return changes.some(({ key }) => key === "retention") ? retentionCaution(holder) : undefined;
      case "drain": {
        const [reader] = readers.get(topicPath(facts.project, holder.name)) ?? [];
        if (live || !reader) return undefined;
        return `${shortName(path)} will also keep what ${reader.name} handles. Replaying such a copy handles it twice.`;
      }
      case "subscription": {
        const { topic, deadLetter } = holder;
        const leftOut = declared.has(topic) ? undefined : existing.get(topic);
        const isRestricted = leftOut && (leftOut.kmsKey || leftOut.regions.length > 0);
        if (!isRestricted || !deadLetter?.drain || existing.has(topicPath(facts.project, deadLetter.topic)))
          return undefined;
        return `${deadLetter.topic} will not get the key and regions of ${shortName(topic)}, which is left out.`;
      }
    }
  }

  return adoptions.flatMap((adoption) => {
    const { path, role, holder, live, changes } = adoption;
    const isQueue = role === "dead-letter topic" || role === "drain";
    // A queue has no row of its own, so its remarks stand above its first source's.
    const [source] = isQueue ? holder.sources : [];
    const row = source ? subscriptionPath(facts.project, source.name) : path;
    const name = isQueue ? `the ${role} ${shortName(path)}` : "it";
    const remarks: Remark[] = [];
    const say = (kind: Remark["kind"], text: string): void => void remarks.push({ row, kind, text });

    if (!live) say("creates", `The first up creates ${name}.`);
    if (changes.length > 0) say("changes", `The second up changes ${name}: ${describe(changes)}.`);
    const labels = Object.keys(isQueue && live ? ownLabels(live.labels) : {});
    const unlisted = labels.filter((key) => !Object.hasOwn(holder.labels, key) && key !== BUCKET_LABEL);
    if (unlisted.length > 0) say("note", `The table does not keep these labels of ${name}: ${unlisted.join(", ")}.`);
    const definition = facts.schemas.get(path)?.definition;
    if (role === "topic" && definition && definition !== holder.schema?.definition)
      say("changes", "The second up gives its schema a new revision, which differs only in white space.");
    const caution = cautionOn(adoption);
    if (caution) say("caution", caution);
    return remarks;
  });
}

/** Such as `expiration 31d -> never; retry none -> minBackoff 10s, maxBackoff 10m`. */
function describe(changes: readonly Difference[]): string {
  const groups = groupBy(changes, ({ key }) => key.replace(/\..*/s, ""));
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
