import assert from "node:assert/strict";
import { DEAD_LETTER } from "../../../client/attributes";
import { kindOf } from "../../../operations/dlq/content/error-kinds";
import { logs } from "../../../operations/dlq/commands/logs";
import { because, EPOCH, PROJECT, seeds, World } from "./world";

const at = (ms: number) => new Date(EPOCH + ms).toISOString();

describe("logs", () => {
  const world = World.perTest();

  it("reads the failing consumer's errors from a minute before the oldest first publish, and sorts them", async () => {
    const [, id] = await world.seed([
      { event: "e1" },
      { event: "e2", attributes: { [DEAD_LETTER.reason]: "batch too large" } },
    ]);
    await world.log("shipping-worker", { textPayload: "SyntaxError" });
    await world.log(
      "billing-worker",
      { textPayload: "SyntaxError", timestamp: at(-60_001) },
      { textPayload: "connect ETIMEDOUT\n  at x", timestamp: at(-60_000) },
      { jsonPayload: { message: "write", err: { code: "ECONNRESET" } } },
      { httpRequest: { status: 503 } },
      { textPayload: "Error: odd", severity: "DEFAULT" },
      { textPayload: "parsed 3 events", severity: "INFO" },
    );
    const found = await logs(...world.on("dead-sub"));
    assert.deepEqual([found.services, found.since.toISOString(), found.entries], [["billing-worker"], at(-60_000), 4]);
    assert.deepEqual(
      found.logged.map(({ kind, entries }) => [kind, entries]),
      [
        ["transient", 1],
        ["transient", 1],
        ["transient", 1],
        ["unknown", 1],
      ],
    );
    assert.equal(found.logged[0]!.example.text, "connect ETIMEDOUT");
    assert.equal(found.groups.find(({ kind }) => kind === "tooLarge")!.exampleId, id);
    const [, query, project] = /^https:\/\/console.cloud.google.com\/logs\/query;query=([^()]*)\?project=(.*)$/.exec(
      found.consoleUrl,
    )!;
    assert.deepEqual([decodeURIComponent(query!), project, (await world.onDrain()).length], [found.filter, PROJECT, 2]);
  });

  it("finds pino's and winston's errors and a worker pool's, and groups them by cause", async () => {
    await world.seed([{ event: "e1", attributes: because("merchant m_1 not found") }]);
    const plain = (jsonPayload: object) => ({ jsonPayload, severity: "DEFAULT" });
    const resource = { type: "cloud_run_worker_pool", labels: { worker_pool_name: "billing-worker" } };
    await world.log(
      "billing-worker",
      plain({ level: 50, err: { message: "merchant m_2 not found", stack: "at x" } }),
      plain({ level: "error", message: "merchant m_3 not found" }),
      { resource, textPayload: "timed out after 30 ms" },
      plain({ level: 30, msg: "fine" }),
      plain({ level: "info", message: "fine" }),
    );
    const { logged, groups } = await logs(...world.on("billing"));
    assert.deepEqual(
      logged.map(({ pattern, entries }) => [pattern, entries]),
      [
        ["merchant # not found", 2],
        ["timed out after # ms", 1],
      ],
    );
    assert.equal(logged[0]!.name, groups[0]!.cause);
  });

  it("starts at the oldest unacked message when the alert is about a backlog", async () => {
    await world.publish("orders", { data: Buffer.from("x"), attributes: {} });
    world.sandbox.skip(3 * 3_600_000);
    const { basis, since } = await logs(...world.on("billing"));
    assert.deepEqual([basis, Math.round((Date.now() - +since) / 3_600_000)], ["oldest unacked message", 3]);
  });

  it("takes a service's name as text, and stops at its limit", async () => {
    await world.seed(seeds("e1"));
    const service = 'a") OR severity=("ERROR';
    await world.log("other", { textPayload: "timeout" });
    await world.log(service, { textPayload: "one" }, { textPayload: "two" });
    assert.equal((await logs(...world.on("billing", { service }))).entries, 2);
    const { entries, notes } = await logs(...world.on("billing", { service, limit: 1 }));
    assert.deepEqual([entries, notes.length], [1, 1]);
  });

  it("works with no consumer label, no dead-letter policy, or no drain", async () => {
    await world.subscribe("analytics");
    await world.log("any", { textPayload: "analytics: deadline exceeded" }, { textPayload: "unrelated" });
    const { entries, notes } = await logs(...world.on("analytics"));
    assert.equal(entries, 1);
    assert.match(notes.join(), /No consumer label on analytics/);
    await world.connection.pubsub.subscription("dead-sub").delete();
    assert.deepEqual((await logs(...world.on("dead"))).services, ["billing-worker", "shipping-worker"]);
  });
});

describe("the kind of an error", () => {
  const cases = {
    transient: [
      "connect ECONNREFUSED 10.0.0.1:5432",
      "Connection refused",
      "14 UNAVAILABLE",
      "HTTP 429",
      "status code 503",
      "deadlock detected",
    ],
    schema: [
      "Unexpected token < in JSON",
      'column "total" does not exist',
      "missing required field id",
      "KeyError: 'id'",
    ],
    tooLarge: ["HTTP 413", "invalid request: payload too large", "JavaScript heap out of memory"],
    refused: ["endpoint answered 403", "HTTP 404 Not Found", "card declined"],
    staleReference: ["merchant 404 not found", "violates foreign key constraint", "the account was deleted"],
    unknown: ["order 503 failed", ""],
  };
  for (const [cause, texts] of Object.entries(cases))
    it(`is ${cause}`, () => texts.forEach((text) => assert.equal(kindOf(text), cause, text)));
});
