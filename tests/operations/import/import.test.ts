import assert from "node:assert/strict";
import fc from "fast-check";
import { parse } from "yaml";
import { readSubscription, readTopic } from "../../../model/read/google";
import { replayAddress, withReplayClause } from "../../../model/replay-filter";
import { importProject, type ImportOptions } from "../../../operations/import";
import { toYaml } from "../../../operations/import/yaml";
import type { LiveProject } from "../../../operations/project";
import { YamlFile } from "../../../table/files/yaml-file";
import { resolveTable } from "../../../table/resolve/table";
import { deployable } from "../../../table/resolve/resolution";
import { PROJECT, PUSH_URL, subscriptionPath, topicPath } from "../messy-project";

const KEY = "projects/demo-keys/locations/europe-west1/keyRings/main/cryptoKeys/messages";
const dead = (name: string, project = PROJECT) => ({ deadLetterPolicy: { deadLetterTopic: topicPath(name, project) } });

/** Imports resources given as Google's JSON, which can hold what the sandbox does not model. */
function importJson(topics: Record<string, object>, subscriptions: Record<string, any>, options?: ImportOptions) {
  const survey = {
    project: PROJECT,
    grantsOn: async () => [],
    schema: async (path) => ({ path, type: "AVRO", definition: '"string"' }),
    topics: async () => Object.entries(topics).map(([name, json]) => readTopic({ ...json, name: topicPath(name) })),
    subscriptions: async () =>
      Object.entries(subscriptions).map(([name, { topic = "jobs", ...json }]) =>
        readSubscription({ ...json, name: subscriptionPath(name), topic: topicPath(topic) }),
      ),
  };
  return importProject(survey as unknown as LiveProject, options);
}

/** Also writes the YAML, and reads it back. */
async function imported(...args: Parameters<typeof importJson>) {
  const result = await importJson(...args);
  const text = toYaml(result);
  const table: any = new YamlFile({ read: () => text, list: () => [] }, "table.yaml").value;
  const plan = result.table.adopt
    ? deployable(resolveTable({ project: PROJECT, table, readFile: () => "" }))
    : undefined;
  const leftOut = Object.fromEntries(
    result.leftOut.map(({ resource, reason }) => [resource.split("/").at(-1), reason]),
  );
  return { ...result, text, table, plan: plan!, leftOut };
}

describe("import", () => {
  it("takes off our replay clause only where it would write the same bytes back", async () => {
    const clause = (name: string, own?: string) =>
      withReplayClause(replayAddress(topicPath("jobs"), subscriptionPath(name)), own);
    const filters = {
      bare: clause("bare"),
      own: clause("own", 'attributes.a  =  "b"'),
      spaced: clause("spaced", " attributes:a"),
      copied: clause("own"),
      hidden: 'attributes.a = "\u202e\u0085#: \\"x"',
    };
    const { plan, text } = await imported(
      { jobs: {} },
      Object.fromEntries(Object.entries(filters).map(([name, filter]) => [name, { filter }])),
    );
    assert.deepEqual(Object.fromEntries(plan.subscriptions.map(({ name, filter }) => [name, filter])), filters);
    assert.deepEqual(
      plan.subscriptions.filter((row) => row.isolateReplays).map(({ name }) => name),
      ["bare", "own"],
    );
    assert.doesNotMatch(text, /[\u202e\u0085]/);
  });

  it("keeps exports, keys and regions", async () => {
    const { table, leftOut } = await imported(
      { jobs: { kmsKeyName: KEY, messageStoragePolicy: { allowedPersistenceRegions: ["europe-west1"] } } },
      {
        rows: { bigqueryConfig: { table: "demo-data:sales.jobs", writeMetadata: true } },
        files: {
          ackDeadlineSeconds: 300,
          cloudStorageConfig: { bucket: "archive", filenamePrefix: "2026-01-02", maxBytes: "5000", textConfig: {} },
        },
      },
    );
    assert.deepEqual(leftOut, {});
    assert.deepEqual(table.topics.jobs, { regions: ["europe-west1"], kmsKey: KEY });
    assert.deepEqual(table.subscriptions.rows.bigquery, { table: "demo-data.sales.jobs", writeMetadata: true });
    assert.deepEqual(table.subscriptions.files.cloudStorage, {
      bucket: "archive",
      prefix: "2026-01-02",
      maxDuration: "5m",
      maxBytes: 5000,
    });
  });

  it("writes a push URL only when asked, and never one with a query", async () => {
    const push = (pushEndpoint: string, audience?: string) => ({
      pushConfig: {
        pushEndpoint,
        oidcToken: { serviceAccountEmail: "pusher@demo-local.iam.gserviceaccount.com", audience },
      },
    });
    const subscriptions = {
      "a+b": push(PUSH_URL),
      "a~b": push("https://example.com/in"),
      signed: push(PUSH_URL, PUSH_URL),
    };
    const [hidden, plain] = await Promise.all(
      [false, true].map((plainEndpoints) => imported({ jobs: {} }, subscriptions, { plainEndpoints })),
    );
    assert.deepEqual(
      hidden.secrets.map(({ key }) => key),
      ["pushUrl-a_b", "pushUrl-a_b-2"],
    );
    assert.equal(plain.table.subscriptions["a~b"].push.endpoint, "https://example.com/in");
    assert.match(plain.leftOut.signed, /audience/);
    assert.doesNotMatch(JSON.stringify([hidden, plain]), /s3cr3t/);
  });

  it("leaves out, with the reason, what it would have to replace or weaken", async () => {
    const { table, leftOut } = await imported(
      {
        jobs: {},
        bin: {},
        "keyed-bin": { kmsKeyName: KEY },
        typed: { schemaSettings: { schema: `projects/${PROJECT}/schemas/common`, encoding: "JSON" } },
      },
      {
        kept: dead("bin"),
        "on-typed": { topic: "typed" },
        "drain-long": { topic: "bin", messageRetentionDuration: "864000s" },
        "drain-short": { topic: "bin" },
        "drain-ordered": { topic: "bin", enableMessageOrdering: true },
        far: dead("bin", "demo-other"),
        keyed: dead("keyed-bin"),
        wrapped: { filter: "attributes:a\nAND attributes:b" },
        cut: { detached: true },
        transformed: { messageTransforms: [{}] },
        avro: { ackDeadlineSeconds: 300, cloudStorageConfig: { bucket: "archive", avroConfig: {} } },
        lasting: { filter: "attributes.a > 1" },
        "eventarc-us-central1-x": {},
      },
    );
    assert.deepEqual(table.adopt, {
      schemas: ["common"],
      topics: ["bin", "jobs", "typed"],
      subscriptions: ["avro", "drain-long", "far", "kept", "keyed", "on-typed"],
    });
    assert.equal(table.topics.typed.schema.name, "common");
    assert.equal(table.subscriptions.far.deadLetter.topic, topicPath("bin", "demo-other"));
    assert.equal(table.subscriptions.keyed.deadLetter.topic, topicPath("keyed-bin"));
    const reasons = {
      "keyed-bin": /would change its kmsKey/,
      "drain-short": /one drain/,
      "drain-ordered": /is ordered/,
      wrapped: /line breaks/,
      cut: /detached/,
      transformed: /not JavaScript/,
      lasting: /would refuse its filter/,
      "eventarc-us-central1-x": /another Google service/,
    };
    assert.deepEqual(Object.keys(leftOut).sort(), Object.keys(reasons).sort());
    for (const [name, reason] of Object.entries(reasons)) assert.match(leftOut[name], reason);
  });

  it("warns before a dead-letter topic's own retention ends", async () => {
    const { text } = await imported({ jobs: {}, bin: { messageRetentionDuration: "86400s" } }, { worker: dead("bin") });
    assert.match(
      text,
      /# CAUTION: .*deletes what only the topic keeps.* gcloud pubsub subscriptions seek \S+\/bin-sub /,
    );
  });

  it("lets a drain keep as long as its topic did, before the topic stops", async () => {
    const { text, plan } = await imported(
      { jobs: {}, bin: { messageRetentionDuration: "1728000s" } },
      { worker: dead("bin"), "bin-sub": { topic: "bin" } },
    );
    assert.equal(plan.queues[0].retention, 1728000);
    assert.match(text, /# CAUTION: .* subscriptions update \S+\/bin-sub --message-retention-duration=1728000s/);
  });

  it("warns of a new drain beside a reader, and of a bucket outside a topic's regions", async () => {
    const pinned = (region: string) => ({ messageStoragePolicy: { allowedPersistenceRegions: [region] } });
    const { remarks } = await imported(
      { jobs: {}, bin: {}, asia: pinned("asia-east1"), europe: pinned("europe-west1") },
      { worker: dead("bin"), retrier: { topic: "bin", enableMessageOrdering: true } },
    );
    const cautions = remarks.filter(({ kind }) => kind === "caution").map(({ row, text }) => `${row} ${text}`);
    assert.equal(cautions.length, 2);
    assert.match(cautions[0], /topics\/europe .*leave its regions/);
    assert.match(cautions[1], /bin-sub will also keep what retrier handles/);
  });

  it("shares new queues when one for each row would pass a project's limit", async () => {
    const rows = Object.fromEntries(Array.from({ length: 5001 }, (_, index) => [`sub-${index}`, {}]));
    const { table } = await importJson({ jobs: {} }, rows);
    const plan = deployable(resolveTable({ project: PROJECT, table, readFile: () => "" }));
    assert.deepEqual([plan.subscriptions.length, plan.queues.map(({ name }) => name)], [5001, ["jobs-dlq"]]);
  });

  it("gives any project a table that passes check, replaces nothing, and accounts for every resource", async () => {
    const names = [
      "jobs",
      "jobs-sub",
      "jobs-dlq",
      "jobs-dlq-sub",
      "off",
      "Yes",
      "null",
      "constructor",
      "a.b%20",
      "x".repeat(255),
    ];
    const name = fc.constantFrom(...names);
    const record = (keys: object) => fc.record(keys, { requiredKeys: [], noNullPrototype: true });
    const labels = fc.dictionary(
      fc.constantFrom("consumer", "secure", "y", "goog-x"),
      fc.constantFrom("no", "1e3", "0x1", "1_0", ""),
    );
    const topic = record({ labels, kmsKeyName: fc.constant(KEY) });
    const settings = record({
      labels,
      enableMessageOrdering: fc.boolean(),
      filter: fc.constantFrom("", "attributes:a", " attributes:a", "-attributes:a"),
      retryPolicy: fc.constant({ minimumBackoff: "0.5s" }),
      deadLetterPolicy: name.map((queue) => dead(queue).deadLetterPolicy),
    });
    const subscription = fc.tuple(name, settings).map(([on, rest]) => ({ topic: on, ...rest }) as any);
    const property = fc.asyncProperty(
      fc.dictionary(name, topic, { size: "medium" }),
      fc.dictionary(name, subscription),
      async (topics, all) => {
        const subscriptions = Object.fromEntries(
          Object.entries(all).filter(([, { topic: on }]) => Object.hasOwn(topics, on)),
        );
        const { plan, table, text, leftOut } = await imported(topics, subscriptions);
        if (!plan) return;
        assert.deepEqual(parse(text, { version: "1.1" }), table);
        const drains = plan.queues.map(({ drain, name: queue, adoptDrain }) => ({
          name: drain,
          topic: topicPath(queue),
          adopt: adoptDrain,
          ordered: false,
          filter: undefined,
        }));
        for (const row of [...plan.subscriptions, ...drains]) {
          assert.equal(row.adopt, Object.hasOwn(subscriptions, row.name));
          if (!row.adopt) continue;
          const live = subscriptions[row.name];
          assert.deepEqual(
            [row.topic, row.ordered, row.filter],
            [topicPath(live.topic), live.enableMessageOrdering ?? false, live.filter || undefined],
          );
        }
        for (const each of [...plan.topics, ...plan.queues]) assert.equal(each.adopt, Object.hasOwn(topics, each.name));
        for (const [kind, live] of Object.entries({ topics, subscriptions }))
          for (const each of Object.keys(live))
            assert.ok(table.adopt[kind]?.includes(each) || Object.hasOwn(leftOut, each), each);
      },
    );
    await fc.assert(property, { seed: 1, numRuns: 150 });
  });
});
