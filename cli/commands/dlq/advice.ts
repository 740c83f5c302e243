// Which command comes next for a cause. One that sends always keeps order.
import { CAUSE_PREFIXES } from "../../../operations/dlq/limits";
import type { Group } from "../../../operations/dlq/reading/groups";
import type { Kind } from "../../../operations/dlq/reading/kinds";
import { printable } from "../../../text/printable";
import { count, paint } from "../../output";
import type { Session } from "./session";

export const TITLES: Record<Kind, string> = {
  transient: "Transient",
  schema: "Parse or schema",
  tooLarge: "Too large",
  refused: "Refused by the endpoint",
  staleReference: "Stale reference",
  unknown: "Not recognised",
};

export interface Advice {
  /** What must come first, as a clause that follows "Next". */
  readonly when: string;
  readonly command: string;
}

const hasSeveralSources = (all: readonly Group[]): boolean => all.some(({ source }) => source !== all[0]!.source);

export function titleOf(group: Group, noun: string, all: readonly Group[]): string {
  const { cause = "others", kind, source, blocking } = group;
  const sort = cause.startsWith(CAUSE_PREFIXES.noReason) ? "no reason given" : TITLES[kind].toLowerCase();
  const from = hasSeveralSources(all) ? ` from ${printable(source)}` : "";
  const blocks = blocking > 0 ? `, which block ${count(blocking, "key")}` : "";
  return `${paint("bold", cause)}: ${count(group.count, noun)}${from} (${sort})${blocks}`;
}

/** Two sources can have one cause, and a source's name selects its own dead letters. The name is the message's claim. */
function nameFor({ source }: Group, all: readonly Group[]): string | undefined {
  return hasSeveralSources(all) && source !== "unknown" && /^[a-z]/i.test(source) ? source : undefined;
}

export const isForQuarantine = ({ kind, cause }: Group): boolean =>
  kind === "refused" || kind === "staleReference" || Boolean(cause?.startsWith(CAUSE_PREFIXES.drill));

/** `guess` is what the logs say, for dead letters with no reason of their own. */
export function nextCommand(group: Group, all: readonly Group[], { suggest }: Session, guess?: Kind): Advice {
  const { cause, exampleId, blocking } = group;
  const kind = guess ?? group.kind;
  const on = (command: string, ...flags: string[]): string => suggest(command, flags, nameFor(group, all));
  if (!cause) return { when: "", command: on("peek", "--error", "TEXT") };
  const replay = on("replay", "--cause", cause, "--keep-order");
  // A guess from the logs is too little to take messages out of the flow by.
  if (isForQuarantine(group)) {
    const reason = kind === "unknown" ? "drill" : TITLES[kind].toLowerCase();
    const command = on("quarantine", "--cause", cause, "--reason", reason, ...(blocking > 0 ? ["--unblock"] : []));
    return { when: blocking > 0 ? ", to let their keys go on without them" : "", command };
  }
  if (kind === "transient") return { when: ", once the consumer is healthy", command: replay };
  if (kind === "schema") return { when: ", after a fix to the consumer, or with --transform FILE", command: replay };
  if (kind === "tooLarge") {
    const command = on("split", "--id", exampleId, "--field", "PATH", "--size", "N", "--keep-order");
    return { when: group.count > 1 ? ", for each" : "", command };
  }
  if (cause.startsWith(CAUSE_PREFIXES.noReason) && !guess) return { when: "", command: on("logs") };
  return { when: ", once you know why and have fixed it", command: replay };
}

/** The same, for a cause in the bucket. */
export function restoreCommand(group: Group, all: readonly Group[], { suggest }: Session): Advice {
  if (!group.cause) return { when: "", command: suggest("peek", ["--quarantined", "--error", "TEXT"]) };
  const command = suggest("restore", ["--cause", group.cause, "--keep-order"], nameFor(group, all));
  return { when: ", to send those not yet restored", command };
}
