import assert from "node:assert/strict";
import { startSandbox, type Sandbox } from "../../../sandbox";
import { Engine } from "../../support/engine";
import { startOtherApis } from "../../support/other-apis";
import { shipped, tempProject, write } from "../../support/project";

const example = (file: string) =>
  shipped(`examples/existing-program/${file}`).replace('"reliable-pubsub"', '"./components"');
const ORDERS = "projects/demo-platform/topics/orders";
const account = (id: string) => `serviceAccount:${id}@demo-local.iam.gserviceaccount.com`;

describe("the example of an existing program, under a real pulumi", () => {
  let sandbox: Sandbox;
  let others: Awaited<ReturnType<typeof startOtherApis>>;
  let engine: Engine;
  // The engine's test provider has no Cloud Run, so another resource gives the URL. ../program.test.ts runs the example whole.
  const program = example("index.ts").replace(
    /new cloudrun\.Service\([^]*?\}\);/,
    '{ uri: pulumi.interpolate`https://charges-${new (require("@pulumi/random").RandomId)("run", { byteLength: 2 }).hex}.run.example.com` };',
  );

  before(async () => {
    sandbox = await startSandbox();
    others = await startOtherApis(sandbox);
    await fetch(`${sandbox.url}/v1/${ORDERS}`, { method: "PUT", body: "{}" });
    const local = shipped("Pulumi.local.yaml").replace(/ {2}reliable-pubsub:overrides:.*/s, "");
    const platform = await Engine.open(
      sandbox,
      tempProject({
        "Pulumi.yaml": "name: platform\nruntime: nodejs\nmain: index.ts\n",
        "Pulumi.local.yaml": local,
        "index.ts": `export const orders = "${ORDERS}";`,
      }),
    );
    await platform.up("--skip-preview");
    const folder = tempProject({
      "Pulumi.yaml": example("Pulumi.yaml"),
      "Pulumi.local.yaml": local,
      "index.ts": program,
    });
    engine = await Engine.open(sandbox, folder, platform.state);
    engine.setConfig({ ...others.config, "shop:platform": "organization/platform/local" });
    await engine.up();
  });
  after(() => {
    others.close();
    return sandbox.close();
  });

  it("deploys every Output where it belongs, and then previews no change", async () => {
    const { topics, subscriptions, iam } = sandbox.inventory() as any;
    const row = (name: string) => subscriptions[`projects/demo-local/subscriptions/${name}`];
    const key = topics["projects/demo-local/topics/payments"].kmsKeyName;
    assert.match(key, /cryptoKeys\/payments-/);
    assert.match(iam[key]["roles/cloudkms.cryptoKeyEncrypterDecrypter"].join(), /@gcp-sa-pubsub/);
    assert.deepEqual(iam["projects/demo-local/topics/payments"], { "roles/pubsub.publisher": [account("checkout")] });
    assert.match(row("charges").pushConfig.pushEndpoint, /^https:\/\/charges-\w+\.run\.example\.com$/);
    assert.match(row("archive").cloudStorageConfig.bucket, /^archive-/);
    assert.equal(row("analytics").bigqueryConfig.table, "demo-local.raw.payments");
    assert.equal(row("billing").topic, ORDERS);
    assert.deepEqual(await engine.preview(), []);
  });

  it("previews no change when Outputs become the literals that they stood for, or the other way round", async () => {
    const { topics, subscriptions } = sandbox.inventory() as any;
    const literals = program
      .replace("{ checkout: checkout.member }", '["checkout"]')
      .replace("{ billing: billing.email }", '["billing"]')
      .replace('platform.requireOutput("orders")', `"${ORDERS}"`);
    write(engine.folder, { "index.ts": literals });
    assert.deepEqual(await engine.preview(), []);

    const bucket = subscriptions["projects/demo-local/subscriptions/archive"].cloudStorageConfig.bucket;
    const key = topics["projects/demo-local/topics/payments"].kmsKeyName;
    write(engine.folder, { "index.ts": literals.replace("bucket.name", `"${bucket}"`).replace("key.id", `"${key}"`) });
    const { iam } = sandbox.inventory();
    await engine.up();
    assert.deepEqual(sandbox.inventory().iam, iam);

    write(engine.folder, { "index.ts": program.replace("{ checkout: checkout", "{ renamed: checkout") });
    assert.deepEqual(await engine.preview(), []);
  });
});
