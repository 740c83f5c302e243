import assert from "node:assert/strict";
import { once } from "node:events";
import { PubSub } from "@google-cloud/pubsub";
import { consume, OrderedPublisher } from "../../client";
import { startStack } from "../../rehearsal/testing";
import { stackFiles, tempProject } from "../support/project";
import { oneRow } from "../support/table";
import { lenient } from "../client/rig";

describe("startStack", () => {
  it("gives a sandbox with the stack in it, and the outputs that services take", async () => {
    const stack = await startStack({ cwd: tempProject(stackFiles(oneRow())) });
    const pubsub = new PubSub({ projectId: stack.project, apiEndpoint: stack.host });
    const seen: unknown[] = [];
    const consumer = consume(pubsub, {
      ...stack.subscriptions["jobs-sub"],
      ...lenient(),
      handler: (event) => void seen.push(event.json()),
    });
    try {
      const handled = once(consumer, "handled");
      await new OrderedPublisher(pubsub, stack.topics.jobs).publish({ key: "a", eventId: "a:1", json: 7 });
      await handled;
      assert.deepEqual(seen, [7]);
      assert.ok(!("speed" in stack.subscriptions["jobs-sub"]));
    } finally {
      await consumer.stop();
      await pubsub.close();
      await stack.close();
    }
  });

  it("passes its speed on to the client, and a secret push URL as the sandbox has it", async () => {
    const table = oneRow({ push: { secretFrom: "url", serviceAccount: "pusher" } });
    const cwd = tempProject(stackFiles(table, { "reliable-pubsub:url": { secure: "v1:abc" } }));
    const stack = await startStack({ cwd, speed: 50 });
    await stack.close();
    const { speed, verify } = stack.subscriptions["jobs-sub"];
    assert.deepEqual([speed, verify?.audience], [50, "https://standin.example.com/"]);
  });

  it("refuses a table with an error", () =>
    assert.rejects(
      startStack({ cwd: tempProject(stackFiles(oneRow({ ackDeadline: 1 }))) }),
      /Pulumi.yaml:\d+.*ackDeadline/,
    ));
});
