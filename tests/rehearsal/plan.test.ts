import assert from "node:assert/strict";
import { passes, rehearse } from "../../rehearsal";
import { readPlanToRehearse } from "../../rehearsal/reading";
import { alertOn, edited, planFile, SOUND, terraformPlan, UNKNOWN, type Resources } from "../support/plans";

const HOLD = "pubsub_subscription.hold";
const AGE = "subscription/oldest_unacked_message_age";
const aligned = (seconds: number, aligner: string) => [
  { alignment_period: `${seconds}s`, per_series_aligner: aligner },
];

async function play(edits: Resources, isComplete?: boolean) {
  const { reading } = await readPlanToRehearse([planFile(terraformPlan(edited(SOUND, edits)))], isComplete);
  const rehearsal = await rehearse(reading);
  const { deadLetter, depthAlert, ageAlert } = rehearsal.rows.find(
    ({ subscription }) => subscription === "work",
  )!.cells;
  return { ...rehearsal, ok: passes(rehearsal), seen: [deadLetter, depthAlert, ageAlert].map(({ status }) => status) };
}

describe("rehearse --plan", () => {
  it("plays the rest, and lists what the sandbox does not take", async () => {
    const { seen, leftOut, ok } = await play({
      "pubsub_topic.jobs": {
        schema_settings: [{ schema: UNKNOWN, encoding: "JSON" }],
        message_storage_policy: [{ allowed_persistence_regions: ["europe-west1"], enforce_in_transit: true }],
      },
      "pubsub_subscription.work": { filter: UNKNOWN, enable_message_ordering: true },
      "pubsub_subscription_iam_member.odd": { subscription: "work", role: "reader", member: "user:ana@example.com" },
      "project_iam_member.custom": { role: "projects/demo-shop/roles/deployer", member: "user:ana@example.com" },
      "monitoring_alert_policy.counted": alertOn(AGE, { aggregations: aligned(60, "ALIGN_COUNT") }),
      "monitoring_alert_policy.hidden": alertOn(AGE, { filter: UNKNOWN }),
    });
    assert.deepEqual(seen, ["passed", "passed", "cannot-tell"]);
    assert.deepEqual(
      leftOut.map(({ what }) => what.split(".")[1]),
      ["counted", "hidden", "odd"],
    );
    assert.ok(ok);
  });

  it("waits out a long alignment period", async () => {
    const slow = alertOn(AGE, { threshold_value: 180, duration: "600s", aggregations: aligned(3600, "ALIGN_MEAN") });
    const { seen, ok } = await play({ "monitoring_alert_policy.slow": slow });
    assert.deepEqual([seen[2], ok], ["passed", true]);
  });

  it("takes an export for a drain, on which a depth alert watches nothing", async () => {
    const { seen } = await play({ [HOLD]: { bigquery_config: [{ table: "demo-shop.raw.bin" }] } });
    assert.deepEqual(seen, ["passed", "not-applicable", "not-applicable"]);
  });

  it("cannot tell about a drain that the plan lacks, and fails for it if the plan is complete", async () => {
    assert.equal((await play({ [HOLD]: null })).seen[0], "cannot-tell");
    assert.equal((await play({ [HOLD]: null }, true)).seen[0], "failed");
  });

  it("fails for a value that Google would refuse, and still plays the others", async () => {
    const { seen, refused, ok } = await play({
      "pubsub_subscription.bad": { name: "bad", topic: "jobs", ack_deadline_seconds: 700 },
    });
    assert.deepEqual([seen[0], refused, ok], ["passed", ["bad: ack_deadline_seconds is 700; use 10 to 600."], false]);
  });
});
