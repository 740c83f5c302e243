import assert from "node:assert/strict";
import { cpSync, mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { PubSub } from "pubsub-6";
import { startSandbox } from "../../../sandbox";
import { portableTests } from "../../client/portable";
import { idsOf, Rig } from "../../client/rig";

// Most of these give the client an instance of another copy of Google's package than the one that it loads itself.
describe("the client on version 6 of Google's", () => {
  const rig = new Rig(startSandbox, PubSub as any);
  portableTests(rig);

  it("publishes and receives where version 6 is the only copy", async () => {
    const service = mkdtempSync(join(tmpdir(), "version-6-"));
    rig.defer(() => rmSync(service, { recursive: true }));
    cpSync("dist/client", join(service, "client"), { recursive: true });
    const links = {
      "@google-cloud/pubsub": "pubsub-6",
      "@opentelemetry/api": "",
      "google-auth-library": "",
      avsc: "",
      protobufjs: "",
    };
    for (const [name, target] of Object.entries(links)) {
      const link = join(service, "node_modules", name);
      mkdirSync(dirname(link), { recursive: true });
      symlinkSync(resolve("node_modules", target || name), link, "junction");
    }
    const { topic, subscription } = await rig.queue();
    const program = `
      const { PubSub } = require("@google-cloud/pubsub");
      const { OrderedPublisher, relay } = require("./client");
      const pubsub = new PubSub({ projectId: "demo-client" });
      const running = relay(pubsub, { subscription: "${subscription}", strictOrder: false, sink() {} });
      running.on("relayed", ([{ eventId }]) => running.stop().then(() => console.log(JSON.stringify(eventId))));
      new OrderedPublisher(pubsub, "${topic}").publish({ key: "a", eventId: "a:1", json: 1 });`;
    writeFileSync(join(service, "main.js"), program);
    const { lines, exited } = rig.run([join(service, "main.js")]);
    assert.deepEqual([await exited, lines], [0, ["a:1"]]);
  });

  it("verifies a push and dead-letters it", async () => {
    const queue = await rig.queue();
    await queue.pushTo(await rig.serve(queue.pushHandler({ parse: () => assert.fail("no"), handler() {} })));
    await queue.publish(["a:1"]);
    assert.deepEqual(idsOf(await rig.take(queue.drain, 1)), ["a:1"]);
  });
});
