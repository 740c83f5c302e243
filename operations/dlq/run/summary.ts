// What a command did, in sentences.
import { count, present, roughly } from "../../../text/sentences";
import type { Reading } from "../reading/hidden";
import type { SendFindings } from "../sending/sender";
import type { Outcome } from "./outcome";

export type AnyOutcome = Outcome & Partial<SendFindings> & { readonly bounced?: number };

/** How sure the command is to have seen the whole drain. */
export function describeReading({ quietSeconds, counted, doubt }: Reading): string {
  if (doubt) return `Messages may be left. ${doubt} Run this again in a few minutes.`;
  const quiet = quietSeconds > 0 ? `The drain was quiet for ${roughly(quietSeconds)}` : "It did not wait for more";
  const check =
    counted === undefined
      ? "Monitoring gave no fresh count to check that by"
      : "Monitoring shows no other messages there";
  return `${quiet}. ${check}.`;
}

export function totalsOf({ counts, seen }: Outcome): string {
  const totals = Object.entries(counts).map(
    ([name, amount]: [string, number]) => `${amount.toLocaleString("en-US")} ${name}`,
  );
  return `${totals.join(", ")}, of ${count(seen, "message")} seen.`;
}

/** A quarantine names its bucket first, and then the subscriptions whose keys it unblocks. */
function describeTargets(targets: readonly string[]): string {
  const [first, ...others] = targets;
  return first?.startsWith("gs://") && others.length > 0
    ? `To: ${first}. The consumer of ${others.join(", ")} is told to go on without them.`
    : `To: ${targets.join(", ")}`;
}

export function describeOutcome(outcome: AnyOutcome): string[] {
  const { problems, stopped, notFound, overtaking, stragglers, reading, arrivedLater, ties, withoutEventId } = outcome;
  const some = (ids: readonly string[], of: number): string => `${ids.slice(0, 5).join(", ")}${of > 5 ? ", ..." : ""}`;
  const pairs = ties?.examples.map(({ key, ids }) => `${ids.join(" and ")} of key ${key}`) ?? [];
  return present([
    outcome.targets.length > 0 && describeTargets(outcome.targets),
    stopped && `Stopped early. ${stopped}`,
    outcome.bounced &&
      `${count(outcome.bounced, "replay")} came back to the drain. The totals count each twice: as replayed, and as left.`,
    ...problems.map(
      ({ result, count: amount, ids, reason }) => `${amount} ${result} (${some(ids, amount)}): ${reason}`,
    ),
    notFound.length > 0 && `Not found, or not selected: ${some(notFound, notFound.length)}.`,
    outcome.twins > 0 && `${count(outcome.twins, "message")} repeated another, and went with it as one event.`,
    arrivedLater > 0 && `${count(arrivedLater, "message")} arrived after the start, and stayed.`,
    overtaking > 0 &&
      `${count(overtaking, "message")} ${outcome.dryRun ? "would overtake" : "overtook"} an earlier one of the same key, as --no-keep-order allows.`,
    stragglers > 0 &&
      `${count(stragglers, "message")} with a key came only after sending had begun, and may be out of order; use a longer --wait.`,
    ties?.count &&
      `Order unknown for ${count(ties.count, "pair")} that neither publish time nor eventSeq tells apart: ${some(pairs, ties.count)}.`,
    withoutEventId &&
      `${count(withoutEventId, "message")} had no eventId, so a consumer that had partly handled one may repeat its effect.`,
    reading && describeReading(reading),
  ]);
}
