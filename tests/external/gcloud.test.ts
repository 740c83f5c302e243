import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { MINUTE } from "../../text/duration";
import { PROJECT, texts, useSandbox } from "../sandbox/harness";

describe("gcloud against the sandbox", () => {
  const h = useSandbox();
  let configFolder: string;
  before(() => (configFolder = mkdtempSync(join(tmpdir(), "gcloud-"))));
  after(() => rmSync(configFolder, { recursive: true }));

  async function gcloud(command: string, group = "pubsub") {
    const env = {
      ...process.env,
      ...h.sandbox.env,
      CLOUDSDK_CONFIG: configFolder,
      CLOUDSDK_CORE_DISABLE_USAGE_REPORTING: "true",
      CLOUDSDK_COMPONENT_MANAGER_DISABLE_UPDATE_CHECK: "true",
    };
    const args = [group, ...command.split(" "), "--project=demo-test", "--format=json", "--quiet"];
    return JSON.parse((await promisify(execFile)("gcloud", args, { env, timeout: 120_000 })).stdout || "null");
  }

  it("subscribes, publishes, pulls and acks", async () => {
    await gcloud("subscriptions create sub --topic=orders --enable-message-ordering");
    await gcloud("topics publish orders --message=héllo?>> --attribute=type=paid --ordering-key=k");
    const received = await gcloud("subscriptions pull sub");
    const [{ ackId, message }] = received;
    assert.deepEqual([texts(received), message.attributes, message.orderingKey], [["héllo?>>"], { type: "paid" }, "k"]);
    await gcloud(`subscriptions ack sub --ack-ids=${ackId}`);
    h.now += MINUTE;
    assert.deepEqual(await h.pull("sub"), []);
  });

  it("takes a snapshot, and seeks to it and to a time", async () => {
    await h.subscribe("sub");
    await h.publish(["a"]);
    await gcloud("snapshots create before --subscription=sub");
    await gcloud("subscriptions seek sub --time=2030-01-03T00:00:00Z");
    assert.deepEqual(await h.pull("sub"), []);
    await gcloud("subscriptions seek sub --snapshot=before");
    assert.deepEqual(texts(await h.pull("sub")), ["a"]);
  });

  it("validates a message against a schema", async () => {
    await h.ok("POST", `${PROJECT}/schemas?schemaId=amount`, { type: "AVRO", definition: '"int"' });
    const validate = (body: string) =>
      gcloud(`schemas validate-message --schema-name=amount --message-encoding=json --message=${body}`);
    await validate("12");
    await assert.rejects(validate("true"), /INVALID_ARGUMENT.*schema validation/);
  });

  it("reaches the other APIs through the printed variables", async () => {
    const called: string[] = [];
    h.sandbox.faults.onCall(({ name }) => called.push(name));
    for (const [group, command, call] of [
      ["iam", "roles list", "iam.roles.list"],
      ["logging", "read severity=ERROR", "logging.entries.list"],
      ["monitoring", "dashboards list", "monitoring.dashboards.list"],
      ["projects", "get-iam-policy demo-test", "resourcemanager.projects.getIamPolicy"],
      ["storage", "buckets list", "storage.buckets.list"],
    ]) {
      await gcloud(command, group);
      assert(called.includes(call), `${call} is not in ${called.join()}`);
    }
  });

  it("takes a call that is not modelled as refused", async () => {
    const refusal = await gcloud("sinks list", "logging").catch((error) => error);
    assert.match(refusal.stderr, /UNIMPLEMENTED: The sandbox does not model GET \/v2\/projects\/demo-test\/sinks/);
  });

  it("shows the sandbox's refusal", async () => {
    await assert.rejects(gcloud("topics publish missing --message=a"), /NOT_FOUND: Resource not found/);
  });
});
