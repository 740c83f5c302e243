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

  it("takes the table of a Python project, and lets only its consumers read a binary Avro schema", async () => {
    const schema = { type: "avro", definition: '"string"' };
    const topics = { jobs: { schema: { ...schema, encoding: "binary" } }, mail: { schema } };
    const subscriptions = { "mail-sub": { topic: "mail", subscribers: "mailer" } };
    const files = stackFiles(oneRow({ subscribers: "worker" }, { topics, subscriptions }));
    files["Pulumi.yaml"] = files["Pulumi.yaml"].replace("nodejs", "python");
    const stack = await startStack({ cwd: tempProject(files) });
    const read = async (account: string, name: string) => {
      stack.actAs(`serviceAccount:${account}@demo-local.iam.gserviceaccount.com`);
      return (await fetch(`${stack.url}/v1/projects/demo-local/schemas/${name}-schema`)).status;
    };
    const statuses = [await read("worker", "jobs"), await read("mailer", "jobs"), await read("mailer", "mail")];
    await stack.close();
    assert.deepEqual(statuses, [200, 403, 403]);
  });

  it("refuses a table with an error", () =>
    assert.rejects(
      startStack({ cwd: tempProject(stackFiles(oneRow({ ackDeadline: 1 }))) }),
      /Pulumi.yaml:\d+.*ackDeadline/,
    ));
});
