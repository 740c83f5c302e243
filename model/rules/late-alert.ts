import { formatDuration, MINUTE } from "../../text/duration";
import { rowsWithQueues } from "../resolved";
import { defineRule } from "./support/rule";

/** Google's metrics arrive this late, at worst. */
const METRIC_DELAY = 4 * MINUTE;

export default defineRule({
  code: "late-alert",
  severity: "warning",
  meaning: "A drain can delete a dead letter before its alert has opened.",

  *table(table) {
    for (const { row, queue } of rowsWithQueues(table)) {
      const alert = queue?.alerts.find(({ key }) => key === "deadLetters");
      if (!queue || !alert || alert.for + METRIC_DELAY < queue.retention) continue;
      const deleted = `the drain deletes a dead letter after ${formatDuration(queue.retention)}`;
      const opened = `its alert takes ${formatDuration(alert.for)} and Monitoring's delay to open`;
      yield { row, key: "deadLetter.retention", message: `${deleted}, and ${opened}; keep dead letters for longer` };
    }
  },
});
