import { attributesThatPass } from "../matching-attributes";
import { defineRule } from "./support/rule";

export default defineRule({
  code: "no-match",
  severity: "warning",
  meaning: "No message can match a row's filter.",

  *table({ subscriptions }) {
    const message = "no message can match it, so the subscription receives nothing";
    for (const row of subscriptions) if (!attributesThatPass(row.rowFilter)) yield { row, key: "filter", message };
  },
});
