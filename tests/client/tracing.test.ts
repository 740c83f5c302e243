import { PubSub } from "@google-cloud/pubsub";
import { SpanKind, SpanStatusCode } from "@opentelemetry/api";
import assert from "node:assert/strict";
import { PermanentError } from "../../client";
import { replay } from "../../operations/dlq/commands/replay";
import { Connection } from "../../operations/google";
import { startSandbox } from "../../sandbox";
import { PROJECT, range, Rig } from "./rig";
import { recordSpans } from "./spans";

// Google's client turns its tracing on for the whole process, and has no public way back.
const { setGloballyEnabled } = require("@google-cloud/pubsub/build/src/telemetry-tracing");

const TRACE = { googclient_traceparent: `00-${"a".repeat(32)}-${"b".repeat(16)}-01`, googclient_tracestate: "a=1" };
const poison = () => Promise.reject(new PermanentError("poison"));

describe("tracing", () => {
  const rig = new Rig(startSandbox);

  for (const way of ["consume", "pushHandler"] as const) {
    it(`makes one trace from publish through ${way}, the dead letter and dlq replay`, async () => {
      const spans = recordSpans(rig);
      const queue = await rig.queue({ maxAttempts: 5, topicId: way });
      let calls = 0;
      const running = queue[way]({ handler: () => (calls++ === 0 ? poison() : spans.inSpan("charge", () => {})) });
      if (typeof running === "function") await queue.pushTo(await rig.serve(running));
      const [messageId] = await spans.inSpan("checkout", () => queue.publish(["a:1"]));
      await spans.named(`send ${way}-processor-dlq`);
      const connection = new Connection({ project: PROJECT, emulatorHost: rig.server.host });
      rig.defer(() => connection.close());
      await replay(connection, { name: queue.drain, waitMs: 20, allowFanout: true, withoutLease: true });

      const process = `process ${way}-processor`;
      const path = ["checkout", `send ${way}`, `send ${way}-processor-dlq`, process, "charge"];
      assert.deepEqual(await spans.pathTo("charge"), path);
      assert.equal(new Set(spans.all().map((span) => span.spanContext().traceId)).size, 1);
      const [[send], [failed, handled]] = [await spans.named(`send ${way}`), await spans.named(process, 2)];
      assert.deepEqual([send!.kind, send!.attributes["messaging.message.id"]], [SpanKind.PRODUCER, messageId]);
      assert.deepEqual([failed!.kind, failed!.status.code], [SpanKind.CONSUMER, SpanStatusCode.ERROR]);
      assert.equal(failed!.parentSpanId, send!.spanContext().spanId);
      assert.deepEqual(failed!.attributes, {
        "messaging.system": "gcp_pubsub",
        "messaging.operation.name": "process",
        "messaging.operation.type": "process",
        "messaging.destination.name": `${way}-processor`,
        "messaging.destination.subscription.name": `${way}-processor`,
        "messaging.message.id": messageId,
        "messaging.message.body.size": 12,
        "messaging.gcp_pubsub.message.ordering_key": "a",
        "messaging.gcp_pubsub.message.delivery_attempt": 1,
        "reliable_pubsub.event_id": "a:1",
        "error.type": "PermanentError",
      });
      assert.equal(handled!.attributes["reliable_pubsub.outcome"], "handled");
    });
  }

  it("joins up with Google's client, in both directions", async () => {
    const spans = recordSpans(rig);
    const google = new PubSub({ projectId: PROJECT, apiEndpoint: rig.server.host, enableOpenTelemetryTracing: true });
    rig.defer(() => google.close().finally(() => setGloballyEnabled(false)));
    const [there, back] = [await rig.queue({ topicId: "there" }), await rig.queue({ topicId: "back" })];
    there.consume({ handler: () => back.publish(["a:2"]) });
    const subscription = google.subscription(back.subscription).on("message", (message) => message.ack());
    rig.defer(() => subscription.close());
    await google.topic("there").publishMessage({ json: {} });
    const path = ["there create", "process there-processor", "send back", "back-processor subscribe"];
    assert.deepEqual(await spans.pathTo("back-processor subscribe"), path);
  });

  it("links a relay's batch to its messages, and ignores a context that is not one", async () => {
    const queue = await rig.queue({ topicId: "bulk" });
    await queue.publisher.publish({ eventId: "good", json: 1, attributes: TRACE });
    await queue.publisher.publish({ eventId: "bad", json: 1, attributes: { googclient_traceparent: "00-0-0-01" } });
    const spans = recordSpans(rig);
    queue.relay({ pulls: 1, sink() {} });
    const [batch] = await spans.named("process bulk-processor");
    const links = batch!.links.map(({ context }) => [context.spanId, context.traceState?.serialize()]);
    assert.deepEqual([links, batch!.attributes["messaging.batch.message_count"]], [[["b".repeat(16), "a=1"]], 2]);
  });

  it("leaves the context off a message that has no room for it", async () => {
    const spans = recordSpans(rig);
    const queue = await rig.queue({ topicId: "full" });
    const attributes = (count: number) => Object.fromEntries(range(count).map((n) => [`a${n}`, ""]));
    await queue.publisher.publish({ eventId: "full", json: 1, attributes: attributes(98) });
    assert.equal(Object.keys((await rig.take(queue.subscription, 1))[0]!.attributes).length, 100);
    await queue.publisher.publish({ eventId: "nearly", json: 1, attributes: attributes(92) });
    queue.consume({ handler: poison });
    assert.equal(Object.keys((await rig.take(queue.drain, 1))[0]!.attributes).length, 100);
    await spans.named("send full-processor-dlq");
  });

  it("without an SDK adds no attribute, and still carries a trace to the dead letter", async () => {
    const queue = await rig.queue();
    await queue.publisher.publish({ key: "a", eventId: "plain", json: 1 });
    await queue.publisher.publish({ key: "a", eventId: "traced", json: 1, attributes: TRACE });
    queue.consume({ handler: poison });
    const traces = (await rig.take(queue.drain, 2)).map(({ attributes }) => [
      attributes.eventId,
      Object.fromEntries(Object.entries(attributes).filter(([name]) => name.startsWith("goog"))),
    ]);
    assert.deepEqual(Object.fromEntries(traces), { plain: {}, traced: TRACE });
  });
});
