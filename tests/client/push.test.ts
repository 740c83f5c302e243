import { PubSub } from "@google-cloud/pubsub";
import assert from "node:assert/strict";
import { once } from "node:events";
import { mock } from "node:test";
import { z } from "zod";
import { OutageError, pushHandler } from "../../client";
import { startSandbox } from "../../sandbox";
import { statusOf, wrapped } from "./pushes";
import { lenient, gate, ofKey, PROJECT, range, Rig, until } from "./rig";

describe("pushHandler", () => {
  const rig = new Rig(startSandbox);

  async function endpoint(options: any, queueOptions = {}) {
    const queue = await rig.queue(queueOptions);
    const listener = queue.pushHandler(options);
    return { queue, listener, url: await rig.serve(listener) };
  }

  it("handles each event once and each key in order, and dead-letters poison with its reason", async () => {
    for (const unwrap of [false, true]) {
      const [done, attempts] = [[] as string[], [] as number[]];
      const handler = ({ eventId, attempt }: any) =>
        eventId === "a:2" ? assert.fail(`declined ${attempts.push(attempt)}`) : done.push(eventId);
      const retry = { maxAttempts: 3 };
      const { queue, listener, url } = await endpoint({ handler, retry, outage: false }, { maxAttempts: 5 });
      await queue.pushTo(url, { unwrap });
      await queue.publish(["a:1", "a:1", "a:2", "a:3", "b:1", "keyless"]);
      const [letter] = await rig.take(queue.drain, 1);
      await until(() => done.length === 4);
      assert.deepEqual(
        [ofKey(done, "a"), attempts],
        [
          ["a:1", "a:3"],
          [1, 2, 3],
        ],
      );
      assert.deepEqual([letter!.orderingKey, letter!.attributes.deadLetterReason], ["a", "AssertionError: declined 3"]);
      const { duplicates, nacked, deadLettered } = listener.stats();
      assert.deepEqual([duplicates, nacked, deadLettered], [1, 2, 1]);
    }
  });

  it("refuses a failure whose dead letter cannot be published", async () => {
    const { queue, url } = await endpoint({ handler: () => assert.fail("no"), deadLetterTopic: "none", outage: false });
    assert.equal(await statusOf(url, wrapped("a:1", 5)), 503);
    assert.match(queue.warnings.join(), /could not be dead-lettered, so it is not acked/);
  });

  it("keeps requests open through a short outage, declared or not, so that it costs no attempt", async () => {
    for (const error of [new OutageError("down"), new Error("connection refused")]) {
      let isDown = true;
      const { listener, url } = await endpoint({ handler: () => isDown && Promise.reject(error) });
      const answers = Promise.all(range(4).map((n) => statusOf(url, wrapped(`k${n}:1`, 5))));
      await until(() => listener.stats().paused && listener.stats().failed > 10);
      isDown = false;
      assert.deepEqual(await answers, [204, 204, 204, 204]);
      const { handled, paused } = listener.stats();
      assert.deepEqual([handled, paused], [4, false]);
    }
  });

  it("runs a key's redelivery and follower only after the handler that is still running", async () => {
    const { open, opened } = gate();
    const calls: string[] = [];
    const { listener, url } = await endpoint({ handler: ({ eventId }: any) => (calls.push(eventId), opened) });
    const answers = [];
    for (const id of ["a:1", "a:1", "a:2"]) {
      answers.push(statusOf(url, wrapped(id)));
      await until(() => listener.stats().held === answers.length);
    }
    assert.deepEqual(calls, ["a:1"]);
    open();
    assert.deepEqual(
      [await Promise.all(answers), calls],
      [
        [204, 204, 204],
        ["a:1", "a:2"],
      ],
    );
  });

  it("on stop finishes a running handler, and refuses what waits, what is new and what outlasts timeoutMs", async () => {
    const { open, opened } = gate();
    const { listener, url } = await endpoint({
      handler({ key }: any, { signal }: any) {
        if (key === "down") throw new OutageError("down");
        return key === "slow" ? opened : once(signal, "abort");
      },
      retry: { minBackoffMs: 10_000 },
    });
    const [down, slow, hung] = ["down:1", "slow:1", "hung:1"].map((id) => statusOf(url, wrapped(id)));
    await until(() => listener.stats().running === 2 && listener.stats().paused);
    void listener.stop();
    assert.deepEqual([await down, await statusOf(url, wrapped("new:1"))], [503, 503]);
    open();
    assert.equal(await slow, 204);
    await listener.stop({ timeoutMs: 0 });
    assert.deepEqual([await hung, listener.stats().handled], [503, 1]);
  });
});

// With no server, whose timers would be mocked too.
describe("pushHandler's deadlines", () => {
  it("refuses what still waits near the ack deadline, lets a running handler go on, and aborts it after ten minutes", async () => {
    const pubsub = new PubSub({ projectId: PROJECT, apiEndpoint: "127.0.0.1" });
    const [slow, hung, signals] = [gate(), gate(), [] as AbortSignal[]];
    const listener = pushHandler(pubsub, {
      ...lenient(),
      subscription: "s",
      verify: false,
      concurrency: 3,
      retry: { minBackoffMs: 10_000 },
      handler({ key }, { signal }) {
        signals.push(signal);
        return key === "down" ? Promise.reject(new OutageError("down")) : key === "slow" ? slow.opened : hung.opened;
      },
    });
    const warnings: string[] = [];
    listener.on("warning", ({ message }) => warnings.push(message));
    const turn = () => new Promise(setImmediate);
    const answers: Record<string, number> = {};
    const push = async (name: string, eventId: string) => {
      const response = { writeHead: (status: number) => ((answers[name] = status), { end() {} }) };
      listener({ method: "POST", headers: {}, readableEnded: true, body: wrapped(eventId) } as any, response as any);
      await turn();
    };
    const pass = (ms: number) => (mock.timers.tick(ms), turn());
    mock.timers.enable({ apis: ["setTimeout"] });
    try {
      for (const name of ["down", "slow", "hung", "stuck", "queued"]) await push(name, `${name}:1`);
      await push("follower", "slow:2");
      await pass(53_000);
      assert.deepEqual({ ...answers }, {});
      await pass(1000);
      assert.deepEqual({ ...answers }, { down: 503, queued: 503, follower: 503 });
      await pass(5000);
      assert.deepEqual(warnings, []);
      await pass(1100);
      // Only the first of the three running handlers is named, and real time decides which that is.
      assert.match(
        warnings.join(),
        /"(slow|hung|stuck):1" has outlasted the ack deadline of 60 s.*Raise the row's ackDeadline/,
      );
      slow.open();
      await pass(539_000);
      assert.deepEqual([answers.slow, answers.hung, signals.at(-1)!.aborted], [204, undefined, false]);
      await pass(2000);
      assert.deepEqual([answers.hung, signals.at(-1)!.aborted], [undefined, true]);
      await pass(5000);
      assert.deepEqual([answers.hung, signals.length], [503, 4]);
    } finally {
      mock.timers.reset();
      hung.open();
    }
  });
});

describe("parse", () => {
  const rig = new Rig(startSandbox);
  const Payment = z.object({ order: z.object({ cents: z.int() }), currency: z.string().default("EUR") });

  for (const way of ["consume", "pushHandler"] as const) {
    it(`gives ${way}'s handler its result, and dead-letters what it refuses at once`, async () => {
      const queue = await rig.queue({ maxAttempts: 5 });
      const bodies: unknown[] = [];
      const running = queue[way]({ parse: (json) => Payment.parse(json), handler: ({ body }) => bodies.push(body) });
      if (typeof running === "function") await queue.pushTo(await rig.serve(running));
      for (const [eventId, data] of ['{"order":{"cents":"secret"}}', "secret", '{"order":{"cents":5}}'].entries()) {
        await queue.publisher.publish({ key: "a", eventId: `e${eventId}`, data });
      }
      const letters = await rig.take(queue.drain, 2);
      await until(() => bodies.length === 1);
      assert.deepEqual(letters.map(({ attributes }) => attributes.deadLetterReason!).sort(), [
        "PermanentError: Could not parse the body: it is not valid JSON",
        "PermanentError: The body is not valid: order: cents: Invalid input: expected number, received string",
      ]);
      assert.deepEqual([bodies, running.stats().failed], [[{ order: { cents: 5 }, currency: "EUR" }], 2]);
    });
  }

  it("may be asynchronous, and may declare an outage", async () => {
    const queue = await rig.queue();
    await queue.publish(["a:1"]);
    let calls = 0;
    const parse = async (json: any) => (calls++ === 0 ? Promise.reject(new OutageError("no registry")) : json.id);
    const [event] = await once(queue.consume({ parse, handler() {} }), "handled");
    assert.deepEqual([event.body, event.attempt], ["a:1", 1]);
  });
});
