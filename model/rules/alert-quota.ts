import { defineRule } from "./support/rule";

const POLICIES_IN_A_PROJECT = 2000;

export default defineRule({
  code: "alert-quota",
  severity: "warning",
  meaning: "There are more alert policies than Google's quota of 2,000.",

  *table({ subscriptions, queues }) {
    const policies = [...subscriptions, ...queues].flatMap(({ alerts }) => alerts).length;
    if (policies <= POLICIES_IN_A_PROJECT) return;
    const fix = "share queues, switch alerts off, or ask for more";
    yield { key: "subscriptions", message: `${policies} alert policies pass Google's quota of 2,000; ${fix}` };
  },
});
