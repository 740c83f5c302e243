// Which command comes next for a cause.
import { CAUSE_PREFIXES } from "./causes";
import type { ErrorKind } from "./error-kinds";
import type { Group } from "./groups";

export const KIND_TITLES: Record<ErrorKind, string> = {
  transient: "Transient",
  schema: "Parse or schema",
  tooLarge: "Too large",
  refused: "Refused by the endpoint",
  staleReference: "Stale reference",
  unknown: "Kind unknown",
};

export interface Advice {
  /** What must come first, as a clause that follows "Next". */
  readonly when: string;
  /** A `dlq` command, and its flags. */
  readonly command: string;
  readonly flags: readonly string[];
  /** The name to run it on, where the name that was given would select another source's letters too. */
  readonly source?: string;
}

export const hasSeveralSources = (all: readonly Group[]): boolean => new Set(all.map(({ source }) => source)).size > 1;

export const hasNoReason = ({ cause }: Group): boolean => cause?.startsWith(CAUSE_PREFIXES.noReason) ?? false;

const seemsHopeless = ({ kind }: Group): boolean => kind === "refused" || kind === "staleReference";

/** A kind is guessed from an error's words, which is too little to let a key go on without one of its events. */
const isForQuarantine = (group: Group): boolean =>
  (seemsHopeless(group) && group.blocking === 0) || Boolean(group.cause?.startsWith(CAUSE_PREFIXES.drill));

/** A group's source is only what its messages claim, so one that could pass for a flag is not used. */
function sourceToName({ source }: Group, all: readonly Group[]): string | undefined {
  return hasSeveralSources(all) && source !== "unknown" && /^[a-z]/i.test(source) ? source : undefined;
}

/** For a group on the drain. `guess` is what the logs say, for dead letters with no reason of their own. */
export function adviceOnDrain(group: Group, all: readonly Group[], guess?: ErrorKind): Advice {
  const { cause, exampleId, blocking } = group;
  const kind = guess ?? group.kind;
  const advise = (when: string, command: string, ...flags: string[]): Advice => ({
    when,
    command,
    flags,
    source: sourceToName(group, all),
  });
  if (!cause) return advise("", "peek", "--error", "TEXT");
  if (cause.startsWith(CAUSE_PREFIXES.reminder)) return advise(", to see those keys", "status", "--store", "URL");
  // This goes by the group's own kind: a guess from the logs is too little to take messages out of the flow by.
  if (isForQuarantine(group)) {
    const flags = ["--cause", cause, "--reason", kind === "unknown" ? "drill" : KIND_TITLES[kind].toLowerCase()];
    if (blocking === 0) return advise("", "quarantine", ...flags);
    return advise(", to let their keys go on without them", "quarantine", ...flags, "--unblock");
  }
  if (kind === "tooLarge")
    return advise(group.count > 1 ? ", for each" : "", "split", "--id", exampleId, "--field", "PATH", "--size", "N");
  const replay = (when: string): Advice => advise(when, "replay", "--cause", cause);
  if (seemsHopeless(group))
    return replay(", once the cause is fixed (if it never can be, quarantine --unblock lets their keys go on)");
  if (kind === "transient") return replay(", once the consumer is healthy");
  if (kind === "schema") return replay(", after a fix to the consumer, or with --transform FILE");
  return hasNoReason(group) && !guess ? advise("", "logs") : replay(", once you know why and have fixed it");
}

/** For a group in the bucket. */
export function adviceInBucket(group: Group, all: readonly Group[]): Advice {
  if (!group.cause) return { when: "", command: "peek", flags: ["--quarantined", "--error", "TEXT"] };
  const flags = ["--cause", group.cause];
  return { when: ", to send those not yet restored", command: "restore", flags, source: sourceToName(group, all) };
}

/** What to do about causes on the drain that share keys. Replayed one by one, each would wait for the others. */
export function adviceOnSharedKeys(groups: readonly Group[]): string {
  const first: string[] = [];
  if (groups.some(isForQuarantine)) first.push("quarantine");
  if (groups.some(({ kind }) => kind === "tooLarge")) first.push("split");
  const sending = first.length > 0 ? `First ${first.join(" and ")} as above. Then send the rest` : "Send them";
  const repair = groups.some(({ kind }) => kind === "schema") ? " (add --transform FILE to repair them)" : "";
  return `${sending} together${repair}`;
}
