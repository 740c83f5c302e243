// Random tables that between them use every setting. Some are refused.
import fc from "fast-check";

const KEY = "projects/demo-keys/locations/us/keyRings/main/cryptoKeys/messages";
const some = (keys: Record<string, fc.Arbitrary<unknown>>, ...requiredKeys: string[]) =>
  fc.record(keys, { requiredKeys });
const of = fc.constantFrom;
const members = fc.oneof(fc.subarray(["worker", "sender", "group:ops@example.com"]), of({ named: "another" }));

const transforms = of([{ function: "same", code: "function same(message) { return message; }\n" }]);
const topic = some({
  publishers: members,
  retention: of("1h", "2d"),
  kmsKey: of(KEY),
  enforceInTransit: of(true, false, false),
  transforms,
  regions: of(["us-east1"], ["us-west1", "us-east1"]),
  schema: of(
    { type: "avro", definition: '"string"', name: "shared" },
    { type: "avro", definition: '"string"', name: "shared", encoding: "binary" },
    { type: "protobuf", definition: 'syntax = "proto3"; message A {}', encoding: "binary" },
  ),
});
const delivery = of<object[]>(
  {},
  {},
  { exactlyOnce: true, strictOrder: true, ordered: true, deadLetter: true },
  {
    push: { endpoint: "https://example.com/in" },
    extra: { pushConfig: { attributes: { "x-goog-version": "v1beta1" } } },
  },
  { push: { secretFrom: "url" } },
  { push: { endpoint: "https://example.com/in", serviceAccount: "pusher", audience: "shop", unwrap: true } },
  {
    bigquery: {
      table: "raw.jobs",
      useTableSchema: true,
      writeMetadata: true,
      dropUnknownFields: true,
      serviceAccount: "writer",
    },
  },
  {
    cloudStorage: {
      bucket: "demo-files",
      prefix: "a/",
      suffix: ".txt",
      maxDuration: "1m",
      maxBytes: "1MB",
      maxMessages: 5000,
      format: "avro",
      datePattern: "YYYY/MM/DD/hh_mm_ssZ",
    },
  },
);
const keys = some(
  {
    topic: of("jobs", "mail"),
    ordered: fc.boolean(),
    filter: of("attributes:a"),
    isolateReplays: fc.boolean(),
    ackDeadline: of("90s", "600s"),
    retention: of("1d", "20d"),
    retainAcked: fc.boolean(),
    expiration: of("never", "40d"),
    retry: of<unknown[]>(false, { minBackoff: "0s", maxBackoff: "30s" }),
    deadLetter: fc.oneof(of(false), some({ maxAttempts: of(7), topic: of("bin"), subscribers: members })),
    subscribers: members,
    operators: of<unknown[]>(false, ["group:billing@example.com"]),
    consumer: of("billing"),
    transforms,
    alerts: of<unknown[]>(false, { expiredAcks: { renotify: "1h" } }),
  },
  "topic",
);
const row = fc.tuple(keys, delivery).map(([own, how]) => ({ ...own, ...how }));

export const tables = some(
  {
    topics: fc.record({ jobs: topic, mail: topic }),
    subscriptions: fc.dictionary(of("one", "two", "three"), row, { minKeys: 1 }),
    operators: of(["group:on-call@example.com"]),
    viewerRoles: of(true),
    labels: of({ team: "pay" }),
    channels: of({
      team: { type: "email", address: "team@example.com" },
      hook: { type: "webhook", secretFrom: "url" },
    }),
    quarantine: of<unknown[]>(false, { location: "US", kmsKey: KEY }, { bucket: "demo-records" }),
  },
  "topics",
  "subscriptions",
).map((table) => JSON.parse(JSON.stringify(table)));
