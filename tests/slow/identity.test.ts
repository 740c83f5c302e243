import assert from "node:assert/strict";
import fc from "fast-check";
import { shipped } from "../support/project";
import { account, errorsOf, oneRow, planOf, SEEDED } from "../support/table";
import { AGENT, declare, type Evaluated } from "../components/mocks";

const KEY = "projects/demo-keys/locations/us/keyRings/main/cryptoKeys/messages";
const urns = ({ resources }: Evaluated) => resources.map(({ urn }) => urn).sort();

describe("URNs", () => {
  // They are stored in users' state. One that changes deletes a resource, or revokes a grant.
  it("never change", async () => {
    const table = oneRow(
      { subscribers: "worker", alerts: { expiredAcks: true } },
      {
        operators: "group:ops@example.com",
        quarantine: { kmsKey: KEY },
        topics: {
          jobs: {
            publishers: "sender",
            kmsKey: KEY,
            schema: { type: "avro", definition: '"string"', encoding: "binary" },
          },
        },
        subscriptions: {
          rows: { topic: "jobs", deadLetter: false, alerts: false, bigquery: { table: "raw.jobs" } },
          files: { topic: "jobs", deadLetter: false, alerts: false, cloudStorage: { bucket: "demo-files" } },
        },
      },
    );
    assert.deepEqual(urns(await declare(table)), shipped("tests/components/urns.txt").trim().split(/\r?\n/));
  });
});

// Few names and members, so that rows collide, share queues and spell one member in several ways.
const members = fc.subarray(["worker", account("Worker"), "sender", "group:ops@example.com"]);
const topics = fc.record({
  jobs: fc.record({ publishers: members, kmsKey: fc.constant(KEY) }),
  mail: fc.record({ publishers: members, kmsKey: fc.constant(KEY) }),
});
const row = fc.record(
  {
    topic: fc.constantFrom("jobs", "mail"),
    subscribers: members,
    deadLetter: fc.oneof(
      fc.constant(false),
      fc.record({ topic: fc.constantFrom("bin", "one-dlq", "mail"), subscribers: members }, { requiredKeys: [] }),
    ),
    cloudStorage: fc.constantFrom(false, { bucket: "demo-files" }),
  },
  { requiredKeys: ["topic"] },
);
const tables = fc
  .record({
    topics,
    operators: members,
    quarantine: fc.constantFrom(true, { bucket: "demo-files" }),
    subscriptions: fc.dictionary(fc.constantFrom("one", "one-sub", "two", "bin-sub", "jobs"), row, { minKeys: 2 }),
  })
  .map((table) => JSON.parse(JSON.stringify(table)))
  .filter((table) => errorsOf(table).length === 0);

const reversed = (value) =>
  Array.isArray(value)
    ? value.toReversed()
    : typeof value === "object"
      ? Object.fromEntries(
          Object.entries(value)
            .map(([key, each]) => [key, reversed(each)])
            .reverse(),
        )
      : value;
const FEW = { ...SEEDED, numRuns: 25 };

describe("any accepted table", () => {
  it("resolves and declares the same with its rows and lists in another order", async () => {
    fc.assert(
      fc.property(tables, (table) => assert.deepEqual(planOf(reversed(table)), planOf(table))),
      SEEDED,
    );
    const inputs = async (table) =>
      Object.fromEntries((await declare(table)).resources.map((each) => [each.urn, each.inputs]));
    await fc.assert(
      fc.asyncProperty(tables, async (table) => assert.deepEqual(await inputs(reversed(table)), await inputs(table))),
      { ...FEW, numRuns: 10 },
    );
  });

  it("declares no URN, name or grant twice, and both of the agent's grants for each dead-letter policy", () =>
    fc.assert(
      fc.asyncProperty(tables, async (table) => {
        const stack = await declare(table);
        const names = stack.all(/^(Topic|Subscription)$/).map(({ type, inputs }) => `${type} ${inputs.name}`);
        const grants = stack.all(/IAMMember$/).map(({ type, inputs }) => type + JSON.stringify(inputs).toLowerCase());
        for (const list of [urns(stack), names, grants]) assert.deepEqual(list, [...new Set(list)]);
        for (const { name, inputs } of stack.all("Subscription").filter((each) => each.inputs.deadLetterPolicy)) {
          assert.ok(stack.grants().includes(`${name} pubsub.subscriber ${AGENT}`));
          assert.ok(
            stack
              .grants()
              .includes(`${inputs.deadLetterPolicy.deadLetterTopic.split("/")[3]} pubsub.publisher ${AGENT}`),
          );
        }
      }),
      FEW,
    ));

  it("keeps every other URN when a row is removed", () =>
    fc.assert(
      fc.asyncProperty(tables, async (table) => {
        const before = urns(await declare(table));
        const after = urns(
          await declare({ ...table, subscriptions: Object.fromEntries(Object.entries(table.subscriptions).slice(1)) }),
        );
        assert.deepEqual(
          after.filter((urn) => !before.includes(urn)),
          [],
        );
      }),
      { ...FEW, numRuns: 10 },
    ));
});
