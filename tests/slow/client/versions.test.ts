import assert from "node:assert/strict";
import { PubSub } from "pubsub-6";
import { startSandbox } from "../../../sandbox";
import { portableTests } from "../../client/portable";
import { idsOf, Rig } from "../../client/rig";

// The client imports only types from Google's package, so the instance that it is given decides the version.
describe("the client on version 6 of Google's", () => {
  const rig = new Rig(startSandbox, PubSub as any);
  portableTests(rig);

  it("verifies a push and dead-letters it", async () => {
    const queue = await rig.queue();
    await queue.pushTo(await rig.serve(queue.pushHandler({ parse: () => assert.fail("no"), handler() {} })));
    await queue.publish(["a:1"]);
    assert.deepEqual(idsOf(await rig.take(queue.drain, 1)), ["a:1"]);
  });
});
