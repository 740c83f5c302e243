import assert from "node:assert/strict";
import { startSandbox } from "../../sandbox";
import { PROJECT, subscription, topic, useSandbox } from "./harness";

describe("sandbox: roles", () => {
  const h = useSandbox();
  const member = "group:team@example.com";
  const calls: Record<string, [string, string, object?]> = {
    publish: ["POST", `${topic("orders")}:publish`, { messages: [{ data: "aGk=" }] }],
    pull: ["POST", `${subscription("sub")}:pull`, { maxMessages: 1, returnImmediately: true }],
    get: ["GET", subscription("sub")],
    list: ["GET", `${PROJECT}/topics`],
    create: ["PUT", topic("new")],
    policy: ["GET", `${topic("orders")}:getIamPolicy`],
    alerts: ["GET", `/v3/${PROJECT}/alertPolicies`],
    logs: ["POST", "/v2/entries:list", { resourceNames: [PROJECT] }],
  };
  const cases = [
    ["pubsub.publisher", topic("orders"), "publish"],
    ["pubsub.subscriber", subscription("sub"), "pull"],
    ["pubsub.subscriber", topic("orders"), ""],
    ["pubsub.viewer", subscription("sub"), "get"],
    ["pubsub.viewer", PROJECT, "get list"],
    ["pubsub.editor", PROJECT, "publish pull get list create"],
    ["pubsub.admin", PROJECT, "publish pull get list create policy"],
    ["pubsub.admin", "projects/demo-other", ""],
    ["monitoring.viewer", PROJECT, "alerts"],
    ["logging.viewer", PROJECT, "logs"],
    ["iam.securityReviewer", PROJECT, "list policy alerts logs"],
  ] as const;

  it("enables an API by an operation, which takes a permission to poll", async () => {
    const { name, done } = await h.ok("POST", `${PROJECT}/services/pubsub.googleapis.com:enable`);
    assert.equal(done, undefined);
    assert.equal((await h.ok("GET", name)).response.service.state, "ENABLED");
    h.sandbox.actAs(member);
    assert.match((await h.call("GET", name)).json.error.message, /lacks serviceusage.operations.get/);
  });

  for (const [role, resource, expected] of cases) {
    it(`${role} on ${resource} allows ${expected || "nothing here"}`, async () => {
      await h.subscribe("sub");
      await h.grant(resource, role, member);
      h.sandbox.actAs(member);
      for (const [name, call] of Object.entries(calls)) {
        assert.equal(await h.outcome(...call), expected.includes(name) ? "OK" : "PERMISSION_DENIED", name);
      }
    });
  }

  it("refuses a stale etag, an unknown role and a bare email", async () => {
    const set = (policy: object) => h.outcome("POST", `${topic("orders")}:setIamPolicy`, { policy });
    const { etag } = await h.ok("GET", `${topic("orders")}:getIamPolicy`);
    assert.deepEqual([await set({ etag }), await set({ etag })], ["OK", "ABORTED"]);
    assert.equal(await set({ bindings: [{ role: "roles/pubsub.writer", members: [member] }] }), "INVALID_ARGUMENT");
    assert.equal(
      await set({ bindings: [{ role: "roles/pubsub.viewer", members: ["a@example.com"] }] }),
      "INVALID_ARGUMENT",
    );
  });

  it("holds a member to a custom role, as it is edited, deleted and restored", async () => {
    const role = `${PROJECT}/roles/sender`;
    const create = (...includedPermissions: string[]) =>
      h.outcome("POST", `${PROJECT}/roles`, { roleId: "sender", role: { includedPermissions } });
    const allowed = async () => {
      h.sandbox.actAs(member);
      const outcomes = [await h.outcome(...calls.publish!), await h.outcome(...calls.list!)];
      h.sandbox.actAs(undefined);
      return outcomes.map((outcome) => outcome === "OK");
    };
    for (const wrong of ["pubsub.topics.consume", "storage.*"]) assert.equal(await create(wrong), "INVALID_ARGUMENT");
    assert.equal(await create("pubsub.topics.publish"), "OK");
    await h.ok("POST", `${PROJECT}:setIamPolicy`, { policy: { bindings: [{ role, members: [member] }] } });
    assert.deepEqual(await allowed(), [true, false]);
    await h.ok("PATCH", `${role}?updateMask=includedPermissions`, { includedPermissions: ["pubsub.topics.list"] });
    assert.deepEqual(await allowed(), [false, true]);
    await h.ok("DELETE", role);
    assert.deepEqual([await allowed(), await h.ok("GET", `${PROJECT}/roles`)], [[false, false], {}]);
    await h.ok("POST", `${role}:undelete`);
    assert.deepEqual(await allowed(), [false, true]);
  });

  it("tells which permissions a caller needed, granted or not, and leaves out the agent's", async () => {
    await h.deadLetterPath();
    await h.publish(["bad"]);
    await h.grant(subscription("source"), "pubsub.subscriber", member);
    h.sandbox.actAs(member);
    await h.poison("source");
    await h.call("PUT", `${PROJECT}/snapshots/before`, { subscription: subscription("source") });
    await h.call(...calls.alerts!);
    assert.deepEqual(h.sandbox.permissionsUsed(), {
      "monitoring.alertPolicies.list": [PROJECT],
      "pubsub.snapshots.create": [PROJECT],
      "pubsub.subscriptions.consume": [subscription("source")],
    });
  });

  it("lets only a user of a service account have pushes signed as it", async () => {
    const serviceAccountEmail = "pusher@demo-test.iam.gserviceaccount.com";
    const pushConfig = { pushEndpoint: "https://service.invalid/", oidcToken: { serviceAccountEmail } };
    const create = () => {
      h.sandbox.actAs(member);
      return h.outcome("PUT", subscription("sub"), { topic: topic("orders"), pushConfig });
    };
    await h.grant(PROJECT, "pubsub.admin", member);
    assert.equal(await create(), "PERMISSION_DENIED");
    h.sandbox.actAs(undefined);
    await h.grant(`projects/-/serviceAccounts/${serviceAccountEmail}`, "iam.serviceAccountUser", member);
    assert.equal(await create(), "OK");
  });

  it("names the agent by the project's number", async () => {
    const { projectNumber } = await h.ok("GET", PROJECT);
    assert.equal(await h.agent(), `serviceAccount:service-${projectNumber}@gcp-sa-pubsub.iam.gserviceaccount.com`);
  });

  it("does not start with a bad member, region, speed or port", async () => {
    await assert.rejects(startSandbox({ as: "a@example.com" }), /not an IAM member/);
    await assert.rejects(startSandbox({ region: "Europe" }), /not a region/);
    await assert.rejects(startSandbox({ speed: 0 }), /speed must be/);
    await assert.rejects(startSandbox({ port: Number(new URL(h.sandbox.url).port) }), { code: "EADDRINUSE" });
  });
});
