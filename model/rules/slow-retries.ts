import { formatDuration } from "../../text/duration";
import { timeToDeadLetter } from "../topology";
import { defineRule } from "./support/rule";

export default defineRule({
  code: "slow-retries",
  severity: "warning",
  meaning: "Retention can end before the last attempt, which deletes the message instead of dead-lettering it.",

  *table({ subscriptions }) {
    for (const row of subscriptions) {
      const slowest = timeToDeadLetter(row)?.most ?? 0;
      if (slowest < row.retention) continue;
      const fault = `retries can take ${formatDuration(slowest)}, and a message is deleted after ${formatDuration(row.retention)}`;
      yield { row, key: "retention", message: `${fault}; raise it, or lower maxAttempts or maxBackoff` };
    }
  },
});
