import assert from "node:assert/strict";
import fc from "fast-check";
import { errorsOf, oneRow, resolve, SEEDED } from "../support/table";

const KEY = "projects/demo-keys/locations/us/keyRings/r/cryptoKeys/k";
const other = (row: object) => ({ subscriptions: { other: { topic: "jobs", ...row } } });
const topic = (keys: object) => ({ topics: { jobs: keys } });
const many = (count: number, value: (index: number) => unknown) =>
  Object.fromEntries(Array.from({ length: count }, (_, index) => [`row${index}`, value(index)]));

/** The key that the error names, what it says, the row, and the rest of the table. */
const REFUSED: [string, RegExp, object, object?][] = [
  ["ackDeadline", /got 9, use 10s to 600s/, { ackDeadline: 9 }],
  ["ackDeadline", /use 10s to 600s/, { ackDeadline: "601s" }],
  ["retention", /add the unit/, { retention: 7 }],
  ["retention", /10m to 31d/, { retention: "32d" }],
  ["expiration", /at least the retention of 7d/, { retention: "7d", expiration: "2d" }],
  ["expiration", /1d/, { expiration: "12h" }],
  ["retry.minBackoff", /at most maxBackoff/, { retry: { minBackoff: 30, maxBackoff: 20 } }],
  ["deadLetter.maxAttempts", /got 4, .*5 to 100/, { deadLetter: { maxAttempts: 4 } }],
  ["deadLetter.maxAttempts", /got 101/, { deadLetter: { maxAttempts: 101 } }],
  ["deadLetter.topic", /also a source/, { deadLetter: { topic: "jobs", drain: "bin" } }],
  ["deadLetter.drain", /same name as the row jobs-sub/, { deadLetter: { drain: "jobs-sub" } }],
  ["deadLetter.topic", /jobs also gets .*jobs-dlq/, {}, { subscriptions: { jobs: { topic: "jobs" } } }],
  [
    "deadLetter.retention",
    /shares the queue bin/,
    {},
    { defaults: { deadLetter: { topic: "bin" } }, ...other({ deadLetter: { retention: "9d" } }) },
  ],
  ["topic", /did you mean jobs\?/, { topic: "jbos" }],
  ["topic", /project number/, { topic: "projects/1234567/topics/jobs" }],
  ["topic", /omit this row too/, {}, topic({ omit: true })],
  ["ordered", /true or false/, { ordered: "maybe" }],
  ["filter", /parentheses/, { filter: "attributes:a AND attributes:b OR attributes:c" }],
  ["filter", /in capitals/, { filter: "attributes:a and attributes:b" }],
  ["filter", /straight double quotes/, { filter: "attributes.a = “b”" }],
  ["filter", /sees only attributes/, { filter: 'data.kind = "a"' }],
  ["filter", /AND or OR/, { filter: "attributes:a) OR (attributes:b" }],
  ["subscribers.0", /public/, { subscribers: "allUsers" }],
  ["subscribers.1", /group:ana@example.com or user:/, { subscribers: ["worker", "ana@example.com"] }],
  ["subscribers.0", /no service account/, { subscribers: "serviceAccount:ana@example.com" }],
  ["subscribers.0", /write serviceAccount:/, { subscribers: "user:worker@demo-test.iam.gserviceaccount.com" }],
  ["subscribers.0", /colon and a space/, { subscribers: [{ group: "ops@example.com" }] }],
  ["labels.cost", /in quotes/, { labels: { cost: 123 } }],
  ["labels.Team", /lowercase/, { labels: { Team: "a" } }],
  ["labels", /at most 62/, { labels: many(63, () => "a") }],
  ["exactlyOnce", /only with pull/, { exactlyOnce: true, push: { endpoint: "https://example.com" } }],
  ["push.endpoint", /https/, { push: { endpoint: "http://example.com" } }],
  ["push.serviceAccount", /audience needs one/, { push: { endpoint: "https://example.com", audience: "a" } }],
  ["cloudStorage", /one way/, { bigquery: { table: "a.b" }, cloudStorage: { bucket: "demo-files" } }],
  ["bigquery.useTableSchema", /keep one/, { bigquery: { table: "a.b", useTopicSchema: true, useTableSchema: true } }],
  ["ackDeadline", /maxDuration/, { ackDeadline: 60, cloudStorage: { bucket: "demo-files", maxDuration: "5m" } }],
  ["alerts.deadLetters.for", /whole minutes, such as 2m/, { alerts: { deadLetters: { for: "90s" } } }],
  [
    "alerts.oldestUnacked.olderThan",
    /retention deletes/,
    { retention: "1h", alerts: { oldestUnacked: { olderThan: "2h" } } },
  ],
  [
    "alerts.oldestUnacked.for",
    /got 15m, .* 10m after the threshold/,
    { retention: "1h", alerts: { oldestUnacked: { olderThan: "50m", for: "15m" } } },
  ],
  ["alerts.backlogExpiry.for", /before the alert opens/, { alerts: { backlogExpiry: { before: "1h", for: "1h" } } }],
  ["alerts.channels", /did you mean team\?/, { alerts: { channels: "teem" } }],
  ["ack_deadline_seconds", /ackDeadline/, { ack_deadline_seconds: 60 }],
  ["max-delivery-attempts", /deadLetter\.maxAttempts/, { "max-delivery-attempts": 5 }],
  ["enableMessageOrdering", /ordered/, { enableMessageOrdering: true }],
  ["retenton", /retention/, { retenton: null }],
  ["topics.google-jobs", /goog/, {}, { topics: { "google-jobs": {} } }],
  [
    `${"x".repeat(250)}.deadLetter.topic`,
    /258 characters/,
    {},
    { subscriptions: { ["x".repeat(250)]: { topic: "jobs" } } },
  ],
  ["topics.jobs.kmsKey", /without a version/, {}, topic({ kmsKey: `${KEY}/cryptoKeyVersions/1` })],
  ["topics.jobs.schema.definition", /not a valid avro/, {}, topic({ schema: { type: "avro", definition: "{" } })],
  [
    "topics.jobs.schema.definition",
    /not a valid protobuf/,
    {},
    topic({ schema: { type: "protobuf", definition: "message {" } }),
  ],
  [
    "topics.jobs.schema.definition",
    /not a valid avro schema/,
    {},
    topic({ schema: { type: "avro", definition: "null" } }),
  ],
  [
    "topics.jobs.schema.definition",
    /one top-level message/,
    {},
    topic({ schema: { type: "protobuf", definition: "package a.b; message A {} message B {}" } }),
  ],
  ["topics.jobs.schema.file", /no file a.avsc/, {}, topic({ schema: { type: "avro", file: "a.avsc" } })],
  ["quarantine.location", /europe-west1/, {}, topic({ regions: "europe-west1" })],
  ["channels.chat.secretFrom", /slack needs it/, {}, { channels: { chat: { type: "slack", channel: "#a" } } }],
  ["adopt.topics.0", /did you mean jobs\?/, {}, { adopt: { topics: "job" } }],
  ["isolateReplays", /adopted row must write/, { ordered: true }, { adopt: { subscriptions: "jobs-sub" } }],
];

describe("a wrong table", () => {
  for (const [key, says, row, top] of REFUSED) {
    it(`gets one error, at ${key.slice(-40)}: ${says.source}`, () => {
      const [error, ...more] = errorsOf(oneRow(row, top));
      assert.ok(error?.split(": ")[0].endsWith(key), error);
      assert.match(error, says);
      assert.deepEqual(more, []);
    });
  }

  it("has all its errors in one report, those of single values and those across rows", () => {
    const errors = errorsOf(
      oneRow({ ackDeadline: 1, deadLetter: { topic: "jobs", drain: "bin" } }, other({ topic: "none" })),
      { protect: 3 },
    );
    assert.deepEqual(errors.map((error) => error.split(":")[0]!).sort(), [
      "protect",
      "subscriptions.jobs-sub.ackDeadline",
      "subscriptions.jobs-sub.deadLetter.topic",
      "subscriptions.other.topic",
    ]);
  });

  it("has each error once, and no false one, when a key inside a list's item is wrong", () => {
    const table = oneRow({ ackDeadline: 1, transforms: [{ function: "not a name", code: "" }] });
    const errors = errorsOf(table, { subscriptions: { "jobs-sub": { retention: "1d" } } });
    assert.deepEqual(errors.map((error) => error.split(":")[0]!).sort(), [
      "subscriptions.jobs-sub.ackDeadline",
      "subscriptions.jobs-sub.transforms.0.function",
    ]);
  });

  it("is one that gives a reader of a binary Avro schema two names", () => {
    const topics = { jobs: { schema: { type: "avro", definition: '"string"', encoding: "binary" } } };
    const subscriptions = { mail: { topic: "jobs", subscribers: { mailer: "worker" } } };
    const [error] = errorsOf(oneRow({ subscribers: "worker" }, { topics, subscriptions }));
    assert.match(error, /has two names on the schema jobs-schema/);
  });

  it("is one that gives a drain's reader two names, unless the queue is owned elsewhere", () => {
    const subscribers = { first: "reader", second: "reader" };
    const errors = (topic: string) => errorsOf(oneRow({ deadLetter: { topic, subscribers } }));
    assert.match(errors("bin")[0], /deadLetter.subscribers: .* has two names/);
    assert.deepEqual(errors("projects/other-team/topics/bin"), []);
  });

  it("is one with no rows, which would delete everything", () => assert.match(errorsOf({})[0], /no topics and no/));

  it("is one whose overrides misspell a row", () => {
    assert.match(errorsOf(oneRow(), { subscriptions: { "job-sub": { omit: true } } })[0], /did you mean jobs-sub/);
  });

  it("never has a secret in its errors", () => {
    const pushes = [
      { endpoint: { secure: "v1:S3CR3T" } },
      { endpoint: "http://example.com/S3CR3T" },
      { endpoint: "https://a:S3CR3T@example.com" },
      { secretFrom: "https://example.com/S3CR3T" },
    ];
    for (const push of pushes) assert.match(errorsOf(oneRow({ push })).join(), /^(?!.*S3CR3T).*push\./);
    assert.match(errorsOf(oneRow({ push: pushes[0] }))[0], /secretFrom/);
    const channels = { hook: { type: "webhook", address: "https://example.com/S3CR3T" } };
    assert.match(errorsOf(oneRow({}, { channels })).join(), /^(?!.*S3CR3T).*address/);
  });

  it("has no raw control character in its errors", () => {
    assert.doesNotMatch(errorsOf(oneRow({ "\u001b[2J": 1, topic: "\u202ejobs" })).join(), /\p{C}/u);
  });

  it("is refused past 10,000 subscriptions, with drains counted", () => {
    assert.throws(
      () => resolve(oneRow({}, { subscriptions: many(5000, () => ({ topic: "jobs" })) })),
      /10002 .*10,000/,
    );
  });

  it("gives problems and never a crash, whatever stands at a key", () => {
    const paths = REFUSED.map(([key]) => key.split(".").filter((step) => !/^\d/.test(step)));
    const holds = (path, value, inRow) => {
      const nested = path.reduceRight((inner, step) => ({ [step]: inner }), value);
      return Array.isArray(resolve(inRow ? oneRow(nested) : oneRow({}, nested)).problems);
    };
    fc.assert(fc.property(fc.constantFrom(...paths), fc.jsonValue({ maxDepth: 2 }), fc.boolean(), holds), {
      ...SEEDED,
      numRuns: 600,
    });
  });
});
