// Advice that came after the first release. It is never a warning, so a table that passed `check --strict` still does.
import { groupBy } from "../../model/group-by";
import { attributesThatPass } from "../../model/matching-attributes";
import { isStrictlyOrdered, type ResolvedSubscription, type ResolvedTable } from "../../model/resolved";
import { deliveryOf } from "../../model/topology";
import { formatDuration, MINUTE } from "../../text/duration";
import { someOf } from "../../text/printable";
import type { Problem, Report } from "../problems";

/** Google's counters and gauges arrive this late, at worst. */
const METRIC_DELAY = 4 * MINUTE;
const MULTI_REGIONS = /^(US|EU|ASIA|NAM4|EUR[4578]|ASIA1)$/;
const REGION =
  /^(africa|asia|australia|europe|me|northamerica|southamerica|us)-(central|(north|south)?(east|west)|north|south)\d+$/i;

export function addNotes({ subscriptions, queues, quarantine }: ResolvedTable, report: Report): void {
  for (const row of subscriptions) {
    const at = ["subscriptions", row.row];
    if (row.rowFilter && !attributesThatPass(row.rowFilter))
      report.note([...at, "filter"], "no message can match it, so the subscription receives nothing");
    if (deliveryOf(row) === "export" && row.alerts.some(({ key }) => key === "expiredAcks"))
      report.note(
        [...at, "alerts", "expiredAcks"],
        "an export has no acks that could expire, so this alert never opens",
      );
    if (row.strictOrder && deliveryOf(row) === "push")
      report.note(
        [...at, "strictOrder"],
        "it holds only if the endpoint keeps a key's later events, as the client does",
      );
  }
  for (const { retention, alerts, sources } of queues) {
    const wait = alerts.find(({ key }) => key === "deadLetters")?.for;
    if (wait === undefined || wait + METRIC_DELAY < retention) continue;
    const cause = `the drain deletes a dead letter after ${formatDuration(retention)}, and its alert takes ${formatDuration(wait)} and Monitoring's delay to open`;
    report.note(
      ["subscriptions", sources[0]!.row, "deadLetter", "retention"],
      `${cause}; keep dead letters for longer`,
    );
  }
  if (quarantine && !MULTI_REGIONS.test(quarantine.location) && !REGION.test(quarantine.location))
    report.note(
      ["quarantine", "location"],
      `${quarantine.location} is not a location that we know; use one such as US, EU or europe-west1`,
    );
}

/** A note for each kind of ordered row that does not write `strictOrder`. Only its author knows who consumes it. */
export function backstopAdvice({ subscriptions }: ResolvedTable): Problem[] {
  const undecided = subscriptions.filter((row) => isStrictlyOrdered(row) && row.strictOrder === undefined);
  return [...groupBy(undecided, adviceFor)].map(([advice, rows]) => ({
    severity: "note",
    path: [],
    message: `strictOrder is not written on ${someOf(rows.map(({ row }) => row))}. ${advice}`,
  }));
}

function adviceFor({ deadLetter, push }: ResolvedSubscription): string {
  if (!deadLetter)
    return "With no dead-letter topic the client refuses to start; switch deadLetter on, or write false.";
  const risk = push
    ? "The client's push handler does not start without a backstop"
    : "Google can then dead-letter an event before the client has saved it, and its key goes on";
  return `${risk}. Write true where the consumer uses the client, for a backstop of 100 attempts, or else false.`;
}
