import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { parse } from "yaml";
import { startSandbox, type Sandbox } from "../../../sandbox";
import { Engine } from "../../support/engine";
import { cli } from "../../support/project";

describe("every optional feature, under a real pulumi", () => {
  const KEY = "projects/demo-keys/locations/europe-west1/keyRings/main/cryptoKeys/messages";
  const SECRETS = {
    slack: "xoxb-s3cr3t",
    pager: "pager-s3cr3t",
    hook: "https://example.com/?token=s3cr3t",
    push: "https://example.com/in/s3cr3t",
  };
  const ELSEWHERE = "projects/demo-local/topics/owned-elsewhere";
  const transforms = [{ function: "same", code: "function same(message) { return message; }" }];
  const schema = (fields: string) => ({
    name: "event",
    type: "avro",
    definition: `{"type":"record","name":"E","fields":[${fields}]}`,
  });
  const table = (fields: string, labels = {}) => ({
    protect: false,
    labels: { pii: false, ...labels },
    operators: [
      "group:on-call@example.com",
      "principalSet://iam.googleapis.com/projects/1/locations/global/workloadIdentityPools/p/attribute.role/arn:aws:sts::1:role",
    ],
    quarantine: { location: "europe-west1", kmsKey: KEY },
    channels: {
      chat: { type: "slack", channel: "#payments", secretFrom: "slack" },
      pager: { type: "pagerduty", secretFrom: "pager", minSeverity: "critical" },
      hook: { type: "webhook", secretFrom: "hook" },
    },
    defaults: { topic: "events", deadLetter: { topic: "bin" }, alerts: { deadLetters: { renotify: "1h", for: "0s" } } },
    topics: {
      events: {
        kmsKey: KEY,
        regions: "europe-west1",
        retention: "1d",
        enforceInTransit: true,
        transforms,
        schema: schema(fields),
      },
      more: { retention: "1d", schema: schema(fields) },
      imported: {
        retention: "1d",
        extra: {
          ingestionDataSourceSettings: { cloudStorage: { bucket: "demo-inbox", textFormat: { delimiter: "," } } },
        },
      },
    },
    subscriptions: {
      "push-sub": {
        push: { secretFrom: "push", serviceAccount: "pusher", unwrap: true },
        runbookUrl: "https://example.com/runbook",
      },
      "files-sub": {
        cloudStorage: { bucket: "demo-archive", prefix: "events/", maxBytes: "10MB" },
        retry: { minBackoff: 0 },
      },
      "avro-sub": {
        cloudStorage: {
          bucket: "demo-archive",
          format: "avro",
          datePattern: "YYYY/MM/DD/hh_mm_ssZ",
          maxMessages: 5000,
          serviceAccount: "writer",
        },
        alerts: false,
        deadLetter: { topic: ELSEWHERE },
      },
      "strict-sub": { strictOrder: true, transforms },
      "copy-sub": {
        topic: "bin",
        bigquery: { table: "raw.failed", serviceAccount: "writer" },
        deadLetter: false,
        alerts: false,
      },
    },
  });
  let sandbox: Sandbox;
  let engine: Engine;
  let output: string;

  before(async () => {
    sandbox = await startSandbox();
    engine = await Engine.create(sandbox, table(""));
    for (const [key, value] of Object.entries(SECRETS)) await engine.ok("config", "set", "--secret", key, value);
    await fetch(`${sandbox.url}/v1/${ELSEWHERE}`, { method: "PUT", body: "{}" });
    sandbox.actAs(undefined);
    output = await engine.up();
  });
  after(() => sandbox.close());

  it("previews no change", async () => assert.deepEqual(await engine.preview(), []));

  it("passes secrets to Google, and keeps them out of the output and the state, also after a refresh", async () => {
    assert.equal(
      (sandbox.inventory().subscriptions["projects/demo-local/subscriptions/push-sub"].pushConfig as any).pushEndpoint,
      SECRETS.push,
    );
    output += await engine.ok("refresh", "--yes", "--expect-no-changes", "--diff", "--parallel", "64");
    const files = readdirSync(engine.state, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
    const state = files.map((file) => readFileSync(join(file.parentPath, file.name), "utf8")).join();
    assert.match(state, /push-sub/);
    assert.doesNotMatch(state + output, /s3cr3t/);
  });

  it("changes only the schema for a new revision", async () => {
    engine.setTable(table('{"name":"id","type":"string","default":""}'));
    assert.deepEqual(await engine.preview(), [{ op: "update", type: "Schema", name: "event" }]);
  });

  it("needs exactly the printed role, over a create, an update, a refresh and a destroy", async () => {
    const { includedPermissions } = parse((await cli(engine.folder, "role")).stdout);
    await engine.setTable(table('{"name":"id","type":"string","default":""}', { team: "pay" })).up("--skip-preview");
    await engine.ok("destroy", "--yes", "--parallel", "64");
    assert.deepEqual(includedPermissions, Object.keys(sandbox.permissionsUsed()).sort());
  });

  it("refuses a secure value inside the table, without printing it", async () => {
    await engine.ok("config", "set", "--secret", "--path", "overrides.namePrefix", "S3CR3T value");
    const { code, output } = await engine.pulumi("preview");
    assert.notEqual(code, 0);
    assert.match(output, /secretFrom/);
    assert.doesNotMatch(output, /S3CR3T|^\s+at /m);
  });
});
