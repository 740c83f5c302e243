import assert from "node:assert/strict";
import { startSandbox, type Sandbox } from "../../../sandbox";
import { Engine } from "../../support/engine";

const member = (id: string) => `serviceAccount:${id}@demo-local.iam.gserviceaccount.com`;
const A = "projects/demo-local/subscriptions/a-sub";
const BIN = "projects/demo-local/topics/bin";

describe("changes to a stack, under a real pulumi", () => {
  let sandbox: Sandbox;
  let engine: Engine;
  const table = (a: object, top: object = {}) => ({
    quarantine: false,
    dashboard: false,
    defaults: { deadLetter: { topic: "bin" }, alerts: false },
    topics: { jobs: { publishers: ["sender"] } },
    subscriptions: {
      "a-sub": { topic: "jobs", subscribers: ["worker", "second"], ...a },
      "b-sub": { topic: "jobs", subscribers: ["worker", "only-b"], protect: false },
    },
    ...top,
  });

  before(async () => {
    sandbox = await startSandbox();
    engine = await Engine.create(sandbox, table({}));
    await engine.up("--skip-preview");
  });
  after(() => sandbox.close());

  it("sees no change when rows and members are reordered or respelt", async () => {
    const respelt = table({
      subscribers: ["serviceAccount:Second@demo-local.iam.gserviceaccount.com", "worker"],
      ackDeadline: "60.0s",
    });
    const subscriptions = Object.fromEntries(Object.entries(respelt.subscriptions).reverse());
    assert.deepEqual(await engine.setTable({ ...respelt, subscriptions }).preview(), []);
  });

  it("refuses an ordering flip while the row is protected, and touches nothing", async () => {
    const before = sandbox.inventory();
    const { code, output } = await engine.setTable(table({ ordered: false })).pulumi("up", "--yes");
    assert.notEqual(code, 0);
    assert.match(output, /protect/);
    assert.deepEqual(sandbox.inventory(), before);
  });

  it("gives a replaced subscription its grants back in the same up", async () => {
    const grants = sandbox.inventory().iam[A];
    assert.equal(grants["roles/pubsub.subscriber"].length, 3);
    await engine.setTable(table({ ordered: false, filter: "attributes:kind", protect: false })).up("--skip-preview");
    const { subscriptions, iam } = sandbox.inventory();
    assert.ok(!subscriptions[A].enableMessageOrdering);
    assert.deepEqual(iam[A], grants);
  });

  it("removes one row of a shared queue, and keeps the other's grants and those made by hand", async () => {
    const url = `${sandbox.url}/v1/${BIN}`;
    const policy: any = await (await fetch(`${url}:getIamPolicy`)).json();
    policy.bindings[0].members.push("user:ana@example.com");
    await fetch(`${url}:setIamPolicy`, { method: "POST", body: JSON.stringify({ policy }) });
    const before = sandbox.inventory().iam[BIN]["roles/pubsub.publisher"];
    assert.ok(before.includes("user:ana@example.com") && before.includes(member("only-b")));

    await engine
      .setConfig({ "reliable-pubsub:overrides": { subscriptions: { "b-sub": { omit: true } } } })
      .up("--skip-preview");
    const { subscriptions, iam } = sandbox.inventory();
    assert.deepEqual(Object.keys(subscriptions).sort(), [A, "projects/demo-local/subscriptions/bin-sub"]);
    assert.deepEqual(
      iam[BIN]["roles/pubsub.publisher"],
      before.filter((each) => each !== member("only-b")),
    );
  });
});
