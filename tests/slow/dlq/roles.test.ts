import assert from "node:assert/strict";
import { join } from "node:path";
import { Connection } from "../../../operations/google";
import { deployStack } from "../../../rehearsal/deploy";
import { startSandbox } from "../../../sandbox";
import { onDisk } from "../../../table/files/folder";
import { Project } from "../../../table/files/stack";
import { events, PROJECT, World } from "../../operations/dlq/world";
import { listed } from "../../support/manual";
import { stackFiles, tempFolder, tempProject } from "../../support/project";

const OPERATOR = "group:on-call@example.com";
const TABLE = {
  operators: [OPERATOR],
  channels: { team: { type: "email", address: "team@example.com" } },
  topics: { orders: {} },
  defaults: { retry: { minBackoff: 0, maxBackoff: 0 } },
  subscriptions: {
    billing: { topic: "orders", consumer: "billing-worker", deadLetter: { topic: "dead", drain: "dead-sub" } },
    shipping: { topic: "orders" },
  },
};
const VIEWER_ROLES = listed("dlq-project-roles", /roles\/[\w.]+/g);

describe("an operator of a deployed table", () => {
  const world = new World();

  async function asOwner<T>(work: () => Promise<T>) {
    world.sandbox.actAs(undefined);
    return work().finally(() => world.sandbox.actAs(OPERATOR));
  }

  function grant(roles: string[]) {
    const policy = { bindings: roles.map((role) => ({ role, members: [OPERATOR] })) };
    return asOwner(() => world.post("cloudresourcemanager", `v1/projects/${PROJECT}:setIamPolicy`, { policy }));
  }

  async function succeeds(line: string) {
    const { code, stdout, output } = await world.cli(...line.split(" "), "--json");
    assert.equal(code, 0, output);
    return JSON.parse(stdout);
  }

  before(async () => {
    world.sandbox = await startSandbox();
    world.connection = new Connection({ project: PROJECT, emulatorHost: world.sandbox.host });
    const folder = tempProject(stackFiles(TABLE, { "gcp:project": PROJECT }));
    await deployStack(new Project(onDisk(folder)).stack("local"), folder, world.sandbox);
  });
  after(() => world.stop());

  it("can peek, replay, repair, split, quarantine and restore with the stack's grants alone", async () => {
    await grant([]);
    await assert.rejects(world.look("billing"), /roles\/pubsub.subscriber/);
    await asOwner(async () => {
      const messages = ["a", "b", "c"].map((eventId) => ({ data: Buffer.from("[1,2]"), attributes: { eventId } }));
      await world.publish("orders", ...messages);
      await world.reject("billing");
      await world.take("shipping");
      await world.log("billing-worker", { textPayload: "timeout" });
    });

    for (const name of ["dead", "dead-sub"]) assert.equal((await succeeds(`peek ${name} --wait 0`)).seen, 3);
    const { messages } = (await succeeds("peek billing --wait 0")).groups[0];
    const [a, b, c] = ["a", "b", "c"].map(
      (event) => messages.find(({ attributes }) => attributes.eventId === event).id,
    );
    const fix = join(tempFolder({ "fix.js": 'module.exports = () => ({ data: "[]" })' }), "fix.js");
    assert.deepEqual((await succeeds(`replay billing --id ${a} --transform ${fix} --yes --wait 0`)).notes, []);
    await succeeds(`split billing --id ${b} --field . --size 1 --yes --wait 0`);
    // The second finds the first one's record, which it may not overwrite.
    world.sandbox.faults.fail({ call: "storage.objects.insert", nth: 2 }, { after: true });
    await succeeds(`quarantine billing --id ${c} --reason test --yes --wait 0`);
    await succeeds(`restore billing --id ${c} --yes`);
    assert.deepEqual(events(await asOwner(() => world.take("billing"))).sort(), ["a", "b#1", "b#2", "c"]);
  });

  it("can run the other commands with the manual's viewer roles", async () => {
    await grant(VIEWER_ROLES);
    assert.equal((await succeeds("status")).queues[0].depth, 0);
    assert.equal((await succeeds("logs billing --wait 0")).entries, 1);

    // The sandbox has one caller at a time, so the drill's pulls wait while an owner plays the consumer.
    let isSent = false;
    let consumed: Promise<void> | undefined;
    const unhook = world.sandbox.faults.onCall(({ name, resource }) => {
      isSent ||= name === "Publish";
      if (!isSent || !resource.endsWith("/dead-sub")) return undefined;
      return (consumed ??= asOwner(() => world.reject("billing")).then(() => world.sandbox.skip(300_000)));
    });
    const { passed, monitoring } = await succeeds("drill billing --yes --wait 0");
    unhook();
    assert.deepEqual([passed, monitoring], [true, "shown"]);
    assert.deepEqual([await world.onDrain(), await asOwner(() => world.take("shipping"))], [[], []]);
  });

  it("is told which viewer role is missing", async () => {
    const needs = {
      "roles/pubsub.viewer": "status",
      "roles/monitoring.viewer": "status billing",
      "roles/logging.viewer": "logs billing --wait 0",
    };
    assert.deepEqual(VIEWER_ROLES, Object.keys(needs));
    for (const [role, line] of Object.entries(needs)) {
      await grant(VIEWER_ROLES.filter((each) => each !== role));
      const { code, stderr } = await world.cli(...line.split(" "));
      assert.deepEqual([code, stderr.includes(`The caller needs ${role}.`)], [1, true], stderr);
    }
  });
});
