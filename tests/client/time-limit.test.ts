import assert from "node:assert/strict";
import { once } from "node:events";
import { OutageError } from "../../client";
import { startSandbox } from "../../sandbox";
import { gate, idsOf, ofKey, range, Rig, until } from "./rig";

describe("handlerTimeoutMs", () => {
  const rig = new Rig(startSandbox);

  it("frees the slots of ten handlers that hang and ignore their signal, and nacks nothing", async () => {
    const queue = await rig.queue({ maxAttempts: 5 });
    const ids = range(100).map((n) => `k${n % 20}:${n}`);
    await queue.publish(ids);
    const signals: AbortSignal[] = [];
    const done: string[] = [];
    const consumer = queue.consume({
      handlerTimeoutMs: 300,
      handler: ({ eventId }, { signal }) => (signals.push(signal) <= 10 ? gate().opened : done.push(eventId)),
    });
    await until(() => done.length === ids.length);
    for (const n of range(20)) assert.deepEqual(ofKey(done, `k${n}`), ofKey(ids, `k${n}`));
    const { failed, nacked, deadLettered } = consumer.stats();
    assert.deepEqual([failed, nacked, deadLettered, signals.filter(({ aborted }) => aborted).length], [10, 0, 0, 10]);
  });

  it("dead-letters an event that is always too slow, whatever its handler makes of the signal", async () => {
    const queue = await rig.queue();
    await queue.publish(["returns:1", "outage:1"]);
    queue.consume({
      handlerTimeoutMs: 20,
      async handler({ key }, { signal }) {
        await once(signal, "abort");
        if (key === "outage") throw new OutageError("The provider is unreachable");
      },
    });
    const letters = await rig.take(queue.drain, 2);
    assert.deepEqual(idsOf(letters).sort(), ["outage:1", "returns:1"]);
    for (const { attributes } of letters) assert.match(attributes.deadLetterReason!, /within handlerTimeoutMs \(20\)/);
  });

  it("is divided by speed, as the backoffs are", async () => {
    const queue = await rig.queue();
    await queue.publish(["a:1"]);
    const retry = { maxAttempts: 5, minBackoffMs: 600_000 };
    queue.consume({ speed: 10_000, retry, handler: ({ attempt }) => (attempt === 5 ? gate().opened : assert.fail()) });
    const [letter] = await rig.take(queue.drain, 1);
    assert.match(letter.attributes.deadLetterReason!, /within handlerTimeoutMs \(2000\)/);
  });

  it("honours more attempts than Google makes deliveries, for an event without a key", async () => {
    const queue = await rig.queue({ ordered: false, maxAttempts: 5 });
    await queue.publish(["plain"]);
    queue.consume({ deliveryLimit: 5, retry: { ...queue.retry, maxAttempts: 7 }, handler: () => assert.fail("no") });
    const [{ attributes }] = await rig.take(queue.drain, 1);
    assert.deepEqual(
      [attributes.CloudPubSubDeadLetterSourceDeliveryCount, attributes.deadLetterReason],
      ["7", "AssertionError: no"],
    );
  });
});
