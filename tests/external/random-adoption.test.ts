// ADOPTION_SEED picks other projects.
import assert from "node:assert/strict";
import fc from "fast-check";
import { DAY, Site, topicPath } from "../operations/messy-project";
import { Engine } from "../support/engine";
import { listed } from "../support/manual";
import { write } from "../support/project";

const of = fc.constantFrom;
const some = (fields: Record<string, fc.Arbitrary<unknown>>) =>
  fc.record(fields, { requiredKeys: [], noNullPrototype: true });
const seconds = (...values: number[]) => of(...values.map((each) => ({ seconds: each })));
const messageTransforms = of([{ javascriptUdf: { functionName: "same", code: "function same(m) { return m; }\n" } }]);
const labels = of({ team: "pay" }, { consumer: "billing", tier: "1" });
const [ACCOUNT, BUCKET] = ["writer@demo-local.iam.gserviceaccount.com", "demo-archive"];

const topic = some({
  labels,
  messageTransforms,
  messageRetentionDuration: seconds(3600, 9 * DAY),
  messageStoragePolicy: of(
    { allowedPersistenceRegions: ["us-east1"] },
    { allowedPersistenceRegions: ["us-east1"], enforceInTransit: true },
  ),
  schemaSettings: of({ schema: "projects/demo-local/schemas/common", encoding: "JSON" }),
  ingestionDataSourceSettings: of({ cloudStorage: { bucket: BUCKET, textFormat: { delimiter: "," } } }),
});
const settings = some({
  labels,
  messageTransforms,
  enableMessageOrdering: fc.boolean(),
  filter: of("attributes:a", String.raw`attributes.a = "\x41"`, "attributes:a\nAND attributes:b"),
  messageRetentionDuration: seconds(600, DAY),
  retainAckedMessages: fc.boolean(),
  expirationPolicy: of({}, { ttl: { seconds: 10 * DAY } }),
  retryPolicy: of({}, { minimumBackoff: { seconds: 1 }, maximumBackoff: { seconds: 5 } }),
});
const delivery = of<object[]>(
  {},
  { enableExactlyOnceDelivery: true },
  { ackDeadlineSeconds: 45 },
  {
    pushConfig: { pushEndpoint: "https://example.com/in", oidcToken: { serviceAccountEmail: ACCOUNT }, noWrapper: {} },
  },
  { pushConfig: { pushEndpoint: "https://example.com/in", attributes: { "x-goog-version": "v1beta1" } } },
  { bigqueryConfig: { table: "demo-local.raw.jobs", writeMetadata: true, serviceAccountEmail: ACCOUNT } },
  {
    ackDeadlineSeconds: 300,
    cloudStorageConfig: { bucket: BUCKET, avroConfig: {}, filenameDatetimeFormat: "YYYY/MM/DD/hh_mm_ssZ" },
  },
);
const project = fc.record({
  topic,
  queue: of(
    {},
    {},
    { labels: { team: "pay" } },
    { messageRetentionDuration: { seconds: DAY } },
    { messageStoragePolicy: { allowedPersistenceRegions: ["us-west1"] } },
  ),
  rows: fc.array(fc.record({ settings, delivery, queue: of("", "own", "own", "far") }), { minLength: 1, maxLength: 3 }),
  drains: fc.array(fc.oneof(of({}), delivery, settings), { maxLength: 2 }),
});

/** The reasons that the manual quotes, where `…` stands for any text. */
const DOCUMENTED = listed("left-out", /"(.+?)"/g).map(
  (reason) => new RegExp(reason.replace(/[^\w …]/g, "\\$&").replaceAll("…", ".*"), "i"),
);

describe("random projects, made with Google's client", () => {
  it("are imported by a first up that changes nothing, but for what the manual lists as left out", async () => {
    const site = await Site.start();
    try {
      await site.pubsub.createSchema("common", "AVRO", '"string"');
      await site.rest("storage/v1/b?project=demo-local", { name: BUCKET });
      const writers = [site.agent, `serviceAccount:${ACCOUNT}`];
      const bindings = ["objectAdmin", "legacyBucketReader"].map((role) => ({
        role: `roles/storage.${role}`,
        members: writers,
      }));
      await site.rest(`storage/v1/b/${BUCKET}/iam`, { bindings }, "PUT");
      await site.grant("projects/demo-local", "roles/bigquery.dataEditor", writers[1]);
      await site.rest(`v1/${topicPath("far", "demo-other")}`, {}, "PUT");
      // Side by side in one Google project, since each `up` is slow to start.
      const projects = fc.sample(project, { seed: Number(process.env.ADOPTION_SEED ?? 1), numRuns: 12 });
      for (const [index, { topic, queue, rows, drains }] of projects.entries()) {
        const [source, bin] = [`jobs-${index}`, `bin-${index}`];
        await site.pubsub.createTopic({ name: source, ...structuredClone(topic) });
        await site.pubsub.createTopic({ name: bin, ...queue });
        for (const [number, row] of rows.entries()) {
          const deadLetterTopic = row.queue === "own" ? topicPath(bin) : topicPath("far", "demo-other");
          const options = {
            ...row.settings,
            ...row.delivery,
            ...(row.queue && { deadLetterPolicy: { deadLetterTopic } }),
          };
          await site.pubsub.createSubscription(source, `${source}-${number}`, structuredClone(options));
        }
        for (const [number, drain] of drains.entries())
          await site.pubsub.createSubscription(bin, `${bin}-${number}`, structuredClone(drain));
      }

      const engine = await Engine.create(site.sandbox, "table.json", { defaults: { alerts: false }, dashboard: false });
      const { table, leftOut } = JSON.parse(
        (await site.cli(".", "import", "--project=demo-local", "--plain-endpoints", "--json")).stdout,
      );
      write(engine.folder, { "table.json": JSON.stringify(table) });
      const before = site.sandbox.inventory();
      const touched: string[] = [];
      site.sandbox.faults.onCall(
        ({ name, resource }) => /^(Delete|Update|Commit)/.test(name) && touched.push(`${name} ${resource}`),
      );
      await engine.up();

      const after = site.sandbox.inventory();
      const skipped = leftOut.map(({ resource }) => resource);
      assert.deepEqual(touched, []);
      for (const kind of ["topics", "subscriptions", "schemas"] as const) {
        for (const [path, resource] of Object.entries(before[kind]).filter(([path]) => path.includes("demo-local"))) {
          assert.deepEqual(after[kind][path], resource);
          assert.notEqual(table.adopt[kind]?.includes(path.split("/")[3]) ?? false, skipped.includes(path), path);
        }
      }
      assert.deepEqual(
        leftOut.filter(({ reason }) => !DOCUMENTED.some((each) => each.test(reason))),
        [],
      );
      assert.ok(table.adopt.subscriptions.length > leftOut.length, JSON.stringify(leftOut, null, 1));
    } finally {
      await site.close();
    }
  });
});
