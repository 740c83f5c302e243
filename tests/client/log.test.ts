import assert from "node:assert/strict";
import { OutageError } from "../../client";
import { textOf } from "../../operations/dlq/commands/log-entries";
import { startSandbox } from "../../sandbox";
import { Rig, until } from "./rig";

describe("the log", () => {
  const rig = new Rig(startSandbox);

  it("has failures and dead letters by default, as JSON lines that dlq logs reads, and never a body", async () => {
    const queue = await rig.queue();
    await queue.publisher.publish({ key: "a\u009b", eventId: "a:1", json: "card 4242" });
    const program = `
      const { consume, MemoryStore } = require("./dist/client");
      consume(new (require("@google-cloud/pubsub").PubSub)(), {
        ...${JSON.stringify({ ...queue.row, strictOrder: false, retry: { maxAttempts: 2, minBackoffMs: 1 } })},
        store: new MemoryStore(),
        handler: (event) => Promise.reject(Object.assign(new RangeError("declined"), { detail: event.json() })),
      });`;
    const { logs } = rig.run(["--eval", program]);
    await until(() => logs.length === 3);
    assert.deepEqual(
      logs.map((line) => [line.severity, line.attempt, textOf({ timestamp: line.time, jsonPayload: line })]),
      [
        ["WARNING", 1, "An attempt failed: declined"],
        ["WARNING", 2, "An attempt failed: declined"],
        ["ERROR", 2, "Dead-lettered an event: declined"],
      ],
    );
    assert.deepEqual([logs[2].subscription, logs[2].key, logs[2].eventId], [queue.subscription, "a\u009b", "a:1"]);
    assert.doesNotMatch(JSON.stringify(logs), /card 4242/);
  });

  it("goes to the logger that it is given, with an outage once however long it lasts", async () => {
    const queue = await rig.queue();
    await queue.publish(["a:1"]);
    const lines: string[] = [];
    const at = (level: string) => (fields: any, message: string) =>
      lines.push(`${level} ${message} ${fields.err?.message}`);
    let calls = 0;
    const consumer = queue.consume({
      logger: { info: at("info"), warn: at("warn"), error: at("error") },
      handler: () => ++calls < 5 && Promise.reject(new OutageError("down")),
    });
    await until(() => lines.length === 2);
    await consumer.stop({ timeout: 1 } as any);
    assert.deepEqual(lines, [
      "warn Paused for an outage, and will resume by itself down",
      "info Resumed after an outage undefined",
      "warn timeout: not a known option; did you mean timeoutMs? undefined",
    ]);
  });
});
