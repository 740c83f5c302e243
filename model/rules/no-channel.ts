import { rowsWithQueues } from "../resolved";
import { defineRule } from "./support/rule";

export default defineRule({
  code: "no-channel",
  severity: "warning",
  meaning: "An alert notifies nobody.",

  *table(table) {
    for (const { row, queue } of rowsWithQueues(table)) {
      const silent = [...row.alerts, ...(queue?.alerts ?? [])].filter(({ channels }) => channels.length === 0);
      const names = silent.map(({ key }) => key).join(", ");
      if (names) yield { row, key: "alerts", message: `${names} would notify nobody; add a channel to channels` };
    }
  },
});
