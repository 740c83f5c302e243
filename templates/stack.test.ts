import assert from "node:assert/strict";
import { mockStack } from "reliable-pubsub/testing";

it("gives every row in prod a dead-letter policy", async () => {
  const { outputs, resource } = await mockStack({ stack: "prod" });
  for (const row of Object.keys(outputs.subscriptions)) {
    const name = outputs.subscriptions[row].subscription.split("/").pop();
    assert.ok(resource("Subscription", name).inputs.deadLetterPolicy, `${row} has no dead-letter policy`);
  }
});
