import { rowsWithQueues } from "../resolved";
import { defineRule } from "./support/rule";

const ADOPTING = "is being adopted, so its settings are not in force; after the next `up`, remove it from adopt";

export default defineRule({
  code: "adopting",
  severity: "warning",
  meaning: "A row is being adopted, so its settings are not in force yet.",

  *table(table) {
    for (const row of table.topics) if (row.adopt) yield { row, message: `it ${ADOPTING}` };
    for (const { row, queue } of rowsWithQueues(table)) {
      if (row.adopt) yield { row, message: `it ${ADOPTING}` };
      else if (queue?.adopt || queue?.adoptDrain) yield { row, message: `its queue ${ADOPTING}` };
    }
  },
});
