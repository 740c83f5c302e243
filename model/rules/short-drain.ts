import { formatDuration } from "../../text/duration";
import { rowsWithQueues } from "../resolved";
import { defineRule } from "./support/rule";

export default defineRule({
  code: "short-drain",
  severity: "warning",
  meaning: "A drain keeps messages for less time than its source does.",

  *table(table) {
    for (const { row, queue } of rowsWithQueues(table)) {
      if (!queue || queue.retention >= row.retention) continue;
      const fix = `use ${formatDuration(row.retention)} or more`;
      const message = `got ${formatDuration(queue.retention)}, less than its source keeps; ${fix}`;
      yield { row, key: "deadLetter.retention", message };
    }
  },
});
