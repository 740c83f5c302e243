import assert from "node:assert/strict";
import { toMarkdown } from "../../cli/reports/diff";
import { allPass } from "../../review/changes";
import { diffPlan } from "../../review/diff-plan";
import { AGENT, edited, planFile, terraformPlan, topicPath, type Resources } from "../support/plans";

const RING = "projects/demo-keys/locations/us/keyRings/main";
const USE = { role: "roles/cloudkms.cryptoKeyEncrypterDecrypter", member: AGENT };
const KEY = "kms_crypto_key.old";
const GRANT = "kms_crypto_key_iam_member.agent";
const TOPIC = "pubsub_topic.jobs";
const ENCRYPTED = {
  [KEY]: { name: "old", key_ring: RING },
  [GRANT]: { crypto_key_id: "demo-keys/us/main/old", ...USE },
  [TOPIC]: { name: "jobs", kms_key_name: `${RING}/cryptoKeys/old` },
};

async function diff(before: Resources, edits: Resources, options = {}) {
  const result = await diffPlan([planFile(terraformPlan(edited(before, edits), before))], options);
  return { ok: allPass([result]), text: toMarkdown(undefined, [result], []) };
}

describe("diff --plan", () => {
  it("blocks the end of a topic's key, also when the topic takes another", async () => {
    for (const topic of [{}, { kms_key_name: `${RING}/cryptoKeys/new` }]) {
      const { ok, text } = await diff(ENCRYPTED, { [KEY]: null, [TOPIC]: topic });
      assert.match(
        text,
        /the key `old`, and that is destroyed, which makes every waiting message unreadable[^]*--allow-loss jobs/,
      );
      assert.ok(!ok);
    }
    assert.ok((await diff(ENCRYPTED, { [KEY]: null }, { allowLoss: ["jobs"] })).ok);
  });

  it("blocks the end of the agent's grant on the key, unless it has one on the ring or the project", async () => {
    const { ok, text } = await diff(ENCRYPTED, { [GRANT]: null });
    assert.match(text, /Loses messages[^]*agent loses its grant on that, which stops every publish and delivery/);
    assert.ok(!ok);
    for (const wider of [
      { "kms_key_ring_iam_member.agent": { key_ring_id: RING, ...USE } },
      { "project_iam_member.agent": { project: "demo-keys", ...USE } },
    ])
      assert.ok((await diff(ENCRYPTED, { [GRANT]: null, ...wider })).ok);
  });

  it("passes the end of a key that no topic has", async () => {
    assert.ok((await diff({ ...ENCRYPTED, [TOPIC]: { name: "jobs" } }, { [KEY]: null, [GRANT]: null })).ok);
  });

  it("blocks a grant on the project that moves to a new address only if it is about messages", async () => {
    const moved = async (role: string) => {
      const grant = { role, member: "user:ana@example.com" };
      return (
        await diff({ "project_iam_member.a": grant }, { "project_iam_member.a": null, "project_iam_member.b": grant })
      ).ok;
    };
    assert.deepEqual([await moved("roles/cloudsql.client"), await moved("roles/pubsub.subscriber")], [true, false]);
  });

  it("sees a key in one root, and its topic in another", async () => {
    const topic = { [TOPIC]: ENCRYPTED[TOPIC] };
    const files = [terraformPlan({}, { [KEY]: ENCRYPTED[KEY] }), terraformPlan(topic, topic)].map((plan) =>
      planFile(plan),
    );
    assert.deepEqual(
      (await diffPlan(files, {})).changes.map(({ key }) => key),
      ["kmsKey.destroyed"],
    );
  });

  it("says that events stop with the last publisher, be it a member or a job, and sees a trigger go", async () => {
    const [member, job, trigger] = [
      "pubsub_topic_iam_member.shop",
      "cloud_scheduler_job.tick",
      "eventarc_trigger.read",
    ];
    const before = {
      [TOPIC]: { name: "jobs" },
      "pubsub_topic_iam_member.look": { topic: "jobs", role: "roles/pubsub.viewer", member: "user:ana@example.com" },
      [member]: { topic: "jobs", role: "roles/pubsub.publisher", member: "user:shop@example.com" },
      [job]: { pubsub_target: [{ topic_name: topicPath("jobs") }] },
      [trigger]: { transport: [{ pubsub: [{ topic: topicPath("jobs") }] }] },
    };
    assert.match(
      (await diff(before, { [member]: null, [job]: null })).text,
      /Weakens safety[^]*which stops its events/,
    );
    assert.doesNotMatch((await diff(before, { [member]: null })).text, /Weakens|stops/);
    assert.match(
      (await diff(before, { [trigger]: null })).text,
      /Weakens safety[^]*loses `google_eventarc_trigger.read`/,
    );
  });
});
