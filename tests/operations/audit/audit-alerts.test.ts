import assert from "node:assert/strict";
import { AlertIndex, seriesOf } from "../../../model/alerts/watchers";
import { readSubscription } from "../../../model/read/google";
import { depthFilter, subscriptionPath, topicPath } from "../messy-project";

const drain = (name: string) =>
  readSubscription({ name: subscriptionPath(name), topic: topicPath("bin"), labels: { role: "dlq" } });

/** True if the condition surely watches the drain, undefined if it may. */
function watches(condition: object, name = "orders-dlq-sub", policy: object = {}) {
  const [watcher] = new AlertIndex([{ conditions: [condition], ...policy }]).watchers(
    seriesOf(drain(name), "num_undelivered_messages"),
  );
  return watcher ? watcher.isCertain || undefined : false;
}
const threshold = (match: string, comparison = "COMPARISON_GT") => ({
  conditionThreshold: { filter: depthFilter(match), comparison },
});

describe("audit: what an alert watches", () => {
  const ID = "resource.labels.subscription_id";
  const filters: [string, boolean | undefined][] = [
    ["", true],
    [`AND ${ID} = "orders-dlq-sub"`, true],
    [`${ID} = "orders-dlq"`, false],
    ['resource.label."subscription_id"="orders-dlq-sub"', true],
    [`${ID} != "orders-dlq-sub"`, false],
    [`${ID} != "other"`, true],
    [`NOT ${ID} = ends_with("-sub")`, false],
    [`${ID} = one_of("a", "orders-dlq-sub")`, true],
    [`${ID} = one_of("a", "b")`, false],
    [`${ID} = starts_with("orders-")`, true],
    [`${ID} = has_substring("DLQ")`, false],
    [`${ID} = has_substring("DLQ", true)`, true],
    [`${ID} : "dlq"`, true],
    [`${ID} = monitoring.regex.full_match("dlq")`, false],
    [String.raw`${ID} = monitoring.regex.full_match("(?i)\\w+-DLQ-[[:alpha:]]+")`, true],
    [`${ID} = monitoring.regex.full_match("(")`, undefined],
    [`(${ID} = "a" OR ${ID} = "orders-dlq-sub")`, true],
    [`${ID} = "a" OR ${ID} = starts_with("o")`, true],
    [`resource.labels.project_id = "other" AND ${ID} = "a" OR ${ID} = "orders-dlq-sub"`, false],
    ['project = "demo-local"', true],
    ['metadata.user_labels."role" = "dlq"', true],
    ['metadata.user_labels.team = "dlq"', false],
    ['metadata.system_labels.topic_id = "bin"', true],
    ['group.id = "12"', undefined],
    [`group.id = "12" AND ${ID} = starts_with("x")`, false],
  ];
  for (const [match, expected] of filters)
    it(`${expected} for the filter ${match}`, () => assert.equal(watches(threshold(match)), expected));

  const PROM = "pubsub_googleapis_com:subscription_num_undelivered_messages";
  const MQL = "fetch pubsub_subscription | metric 'pubsub.googleapis.com/subscription/num_undelivered_messages'";
  const queries: [string, boolean | undefined][] = [
    [`${PROM} > 0`, true],
    [
      `sum by (subscription_id) (${PROM}{monitored_resource="pubsub_subscription", subscription_id=~".*-dlq-.*"}) > 0`,
      true,
    ],
    [
      '{"__name__"="pubsub.googleapis.com/subscription/num_undelivered_messages","subscription_id"="orders-dlq-sub"} > 0',
      true,
    ],
    [`${PROM}{subscription_id!~".*dlq.*"} > 0`, false],
    [`${PROM}{subscription_id="other"} > 0`, false],
    [`${PROM}{subscription_id="other"} > 0 or ${PROM}{subscription_id="orders-dlq-sub"} > 0`, undefined],
    [`${PROM}{metadata_user_team="x"} > 0`, undefined],
    [`${PROM} == 0`, undefined],
    ["kubernetes_io:container_restart_count > 0", false],
    [`${MQL} | filter resource.subscription_id == 'orders-dlq-sub' | condition val() > 0 '1'`, true],
    [`${MQL} | filter (resource.subscription_id =~ 'x.*') | condition val() > 0`, false],
    [
      `${MQL} | filter resource.subscription_id == 'a' || resource.subscription_id == 'b' | condition val() > 0`,
      undefined,
    ],
  ];
  for (const [query, expected] of queries) {
    const kind = query.startsWith("fetch") ? "conditionMonitoringQueryLanguage" : "conditionPrometheusQueryLanguage";
    it(`${expected} for the query ${query}`, () => assert.equal(watches({ [kind]: { query } }), expected));
  }

  it("does not count a condition that opens on a low value, or be sure of one that needs another", () => {
    assert.equal(watches(threshold("", "COMPARISON_LT")), false);
    const conditions = [threshold(""), threshold(`${ID} = "other"`)];
    assert.equal(watches({}, "bin-sub", { conditions, combiner: "AND" }), undefined);
    assert.equal(watches({}, "bin-sub", { conditions, combiner: "OR" }), true);
  });

  it("finishes a regular expression that backtracking never would", () => {
    assert.equal(watches(threshold(`${ID} = monitoring.regex.full_match("(a*)*-dlq")`), "a".repeat(200)), false);
  });
});
