import { deliveryOf } from "../topology";
import { defineRule } from "./support/rule";

export default defineRule({
  code: "idle-alert",
  severity: "warning",
  meaning: "An export has the alert `expiredAcks`, which can never open there.",

  *table({ subscriptions }) {
    const message = "an export has no acks that could expire, so this alert never opens; switch it off";
    for (const row of subscriptions) {
      if (deliveryOf(row) === "export" && row.alerts.some(({ key }) => key === "expiredAcks"))
        yield { row, key: "alerts.expiredAcks", message };
    }
  },
});
