import { formatDuration } from "../../text/duration";
import { whySilent } from "../causes";
import { failed, notApplicable, passed, type LiveRow, type Stage } from "../stage";

/** A message that nobody takes opens the age alert. Nothing else would notice: it is never dead-lettered. */
export async function stoppedConsumerAlerts(rows: readonly LiveRow[], stage: Stage): Promise<void> {
  await stage.each(rows, ({ consumer }) => consumer.setRunning?.(false));
  const stoppedAt = stage.sandbox.now();
  await stage.send(rows, () => [""]);
  stage.skipPast(rows.map(({ ageAlert }) => (ageAlert ? ageAlert.above + ageAlert.for : 0)));

  const incidents = stage.incidents();
  for (const row of rows) {
    const { meant, ageAlert } = row;
    const opened = incidents(meant, ageAlert).find(({ openedAt }) => openedAt >= stoppedAt);
    const off = meant.row ? "alerts.oldestUnacked is switched off" : "no alert watches the age of its messages";
    if (!ageAlert) row.cells.ageAlert = notApplicable("off", off);
    else if (!opened) row.cells.ageAlert = failed("silent", whySilent(meant, ageAlert, stage));
    else
      row.cells.ageAlert = passed(
        `open after ${formatDuration(60 * Math.ceil((opened.openedAt - stoppedAt) / 60_000))}`,
      );
  }
  await stage.each(rows, ({ consumer }) => consumer.setRunning?.(true));
}
