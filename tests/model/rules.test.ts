import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { AlertIndex } from "../../model/alerts/watchers";
import { checksOf, FINDING_CODES, inOrder, RULES, withFixFor } from "../../model/judge";
import { formerlyLabels } from "../../model/moves";
import { readSubscription, readTopic } from "../../model/read/google";
import { Context } from "../../model/rules/support/context";
import { Unseen } from "../../model/unknown";
import { topologyOf } from "../../table/expand";
import { notesOn } from "../../table/resolve/resolution";
import { ROOT } from "../support/project";
import { oneRow, planOf, PROJECT, resolve } from "../support/table";

const sibling = { subscriptions: { other: { topic: "jobs" } } };
const manyRows = Object.fromEntries(Array.from({ length: 400 }, (_, index) => [`row-${index}`, { topic: "jobs" }]));

/** For each rule that judges a table: the keys of a row, and of the top level, that break it and no other rule. */
const TABLES: Record<string, [row: object, top?: object]> = {
  adopting: [{}, { adopt: { topics: "jobs" } }],
  "alert-quota": [{}, { subscriptions: manyRows }],
  "can-expire": [{ expiration: "30d" }],
  "idle-alert": [{ bigquery: { table: "raw.jobs" }, alerts: { expiredAcks: true } }],
  "late-alert": [
    {
      retention: "10m",
      retry: { maxBackoff: 10 },
      deadLetter: { retention: "10m" },
      alerts: { deadLetters: { for: "9m" } },
    },
  ],
  "mixed-isolation": [{ isolateReplays: false }, sibling],
  "no-backstop": [{}],
  "no-channel": [{ alerts: { channels: false } }],
  "no-dead-letter": [{ deadLetter: false }],
  "no-match": [{ filter: 'attributes.a = "x" AND attributes.a = "y"' }],
  "no-retry": [{ retry: false }],
  "push-audience": [
    {
      strictOrder: true,
      push: { endpoint: "https://ledger-1.europe-west1.run.app/", serviceAccount: "pusher", audience: "ledger" },
    },
  ],
  "short-drain": [{ deadLetter: { retention: "1d" } }],
  "slow-retries": [{ retention: "30m" }],
  "unknown-location": [{}, { quarantine: { location: "europe-nowhere" } }],
  "unlabelled-bucket": [{}, { quarantine: { bucket: "records.example.com" } }],
  "unread-topic": [{}, { topics: { lonely: null } }],
};

const topic = (name: string) => `projects/${PROJECT}/topics/${name}`;
const subscription = (name: string) => `projects/${PROJECT}/subscriptions/${name}`;
const SOUND = topologyOf(planOf(oneRow()));
const fieldsOf = (resources) => Object.fromEntries(resources.map(({ name, fields }) => [name, fields]));
const anotherRow = fieldsOf(SOUND.subscriptions)["jobs-sub"];

interface Edit {
  /** Google's fields to change, by the resource's name. Null deletes the resource. */
  readonly topics?: object;
  readonly subscriptions?: object;
  readonly facts?: object;
  /** `tool` for a plan, and `intended` for `audit --stack`. */
  readonly judged?: object;
}

/** For each rule that judges resources: an edit of what `oneRow()` deploys, and where it breaks that rule alone. */
const RESOURCES: Record<string, [Edit, ...resources: string[]]> = {
  "broken-export": [
    { subscriptions: { "jobs-sub": { bigqueryConfig: { table: "p.d.t", state: "SCHEMA_MISMATCH" } } } },
    "jobs-sub",
  ],
  "can-expire": [{ subscriptions: { "jobs-dlq-sub": { expirationPolicy: undefined } } }, "jobs-dlq-sub"],
  "dead-letter-loop": [
    { subscriptions: { "jobs-sub": { deadLetterPolicy: { deadLetterTopic: topic("jobs") } }, "jobs-dlq-sub": null } },
    "jobs-sub",
  ],
  "deleted-dead-letter-topic": [
    {
      topics: { "jobs-dlq": null },
      subscriptions: { "jobs-dlq-sub": null },
      facts: { subscriptionsOf: () => new Unseen("", "", 404) },
    },
    "jobs-dlq",
  ],
  "deleted-schema": [{ topics: { jobs: { schemaSettings: { schema: "_deleted-schema_" } } } }, "jobs"],
  "deleted-topic": [{ subscriptions: { "jobs-sub": { topic: "_deleted-topic_" } } }, "jobs-sub"],
  detached: [{ subscriptions: { "jobs-sub": { detached: true }, "jobs-dlq-sub": null } }, "jobs-sub"],
  drift: [{ subscriptions: { "jobs-sub": { ackDeadlineSeconds: 30 } }, judged: { intended: SOUND } }, "jobs-sub"],
  "filtered-drain": [{ subscriptions: { "jobs-dlq-sub": { filter: "attributes:a" } } }, "jobs-dlq"],
  "missing-grant": [{ facts: { grantsOn: () => [] } }, "jobs-sub", "jobs-dlq"],
  "mute-sink": [
    {
      judged: {
        others: [
          { type: "gcp:logging/projectSink:ProjectSink", address: "all", inputs: { destination: topic("jobs") } },
        ],
      },
    },
    "jobs",
  ],
  "no-dead-letter": [
    { subscriptions: { "jobs-sub": { deadLetterPolicy: undefined }, "jobs-dlq-sub": null } },
    "jobs-sub",
  ],
  "no-drain": [{ subscriptions: { "jobs-dlq-sub": null } }, "jobs-dlq"],
  "no-retry": [{ subscriptions: { "jobs-sub": { retryPolicy: undefined } } }, "jobs-sub"],
  orphan: [{ subscriptions: { stray: anotherRow }, judged: { intended: SOUND } }, "stray"],
  refused: [{ subscriptions: { "jobs-sub": { ackDeadlineSeconds: 700 } }, judged: { tool: "terraform" } }, "jobs-sub"],
  "schema-revisions": [
    {
      topics: { jobs: { schemaSettings: { schema: `projects/${PROJECT}/schemas/job` } } },
      facts: { revisionsOf: () => Array(18).fill("r") },
    },
    "job",
  ],
  "unfinished-move": [
    { subscriptions: { second: { ...anotherRow, labels: formerlyLabels([subscription("jobs-sub")]) } } },
    "jobs-sub",
  ],
  "blocked-keys": [
    {
      facts: {
        traffic: {
          project: PROJECT,
          backlogs: () => new Map(),
          stored: new Map([
            [subscription("jobs-sub"), { blockedKeys: 1, savedEvents: 2, oldest: { key: "a", since: new Date(0) } }],
          ]),
        },
      },
    },
    "jobs-sub",
  ],
  "unread-backlog": [
    {
      facts: {
        traffic: {
          project: PROJECT,
          backlogs: () => new Map([["jobs-sub", { depth: 1, oldestAgeSeconds: 100_000 }]]),
          ackedWithin: () => new Set(),
        },
      },
    },
    "jobs-sub",
  ],
  "unwatched-drain": [{ facts: { alertsFor: () => [] } }, "jobs-dlq-sub"],
};

function findingsAfter({ topics: topicEdits, subscriptions: subscriptionEdits, facts, judged }: Edit) {
  const edited = (sound, edits: object = {}, pathOf: typeof topic) =>
    Object.keys({ ...fieldsOf(sound), ...edits })
      .filter((name) => edits[name] !== null)
      .map((name) => ({ ...fieldsOf(sound)[name], ...edits[name], name: pathOf(name) }));
  const topics = edited(SOUND.topics, topicEdits, topic).map(readTopic);
  const subscriptions = edited(SOUND.subscriptions, subscriptionEdits, subscription).map(readSubscription);
  const agent = "serviceAccount:service-1@gcp-sa-pubsub.iam.gserviceaccount.com";
  const context = new Context(
    { topics, subscriptions, ...judged },
    {
      subscriptionsOf: (path) => subscriptions.filter((each) => each.topic === path).map((each) => each.path),
      subscription: () => new Unseen("", ""),
      grantsOn: (resource) => [{ resource, role: "roles/pubsub.editor", member: agent }],
      revisionsOf: () => [],
      agent: () => agent,
      alertsFor: () => [new AlertIndex(SOUND.alertPolicies)],
      ...facts,
    },
  );
  return inOrder(checksOf(context).flatMap((check) => check()));
}

describe("the catalogue of rules", () => {
  it("has each file of its folder, under the file's name; if not, run `npm run reference`", () => {
    const files = readdirSync(join(ROOT, "model/rules")).filter((file) => file.endsWith(".ts") && file !== "index.ts");
    assert.deepEqual(RULES.map(({ code }) => `${code}.ts`).sort(), files.sort());
  });

  it("has an example here for each rule", () => {
    const tableCodes = RULES.filter(({ table }) => table).map(({ code }) => code);
    assert.deepEqual(Object.keys(TABLES).sort(), tableCodes.sort());
    assert.deepEqual(Object.keys(RESOURCES).sort(), FINDING_CODES.toSorted());
  });

  it("finds nothing in a sound table, nor in what it deploys", () => {
    const { resolved, problems } = resolve(oneRow({ strictOrder: true }));
    assert.deepEqual([problems, notesOn(resolved)], [[], []]);
    assert.deepEqual(findingsAfter({ judged: { intended: SOUND, tool: "pulumi" } }), []);
  });

  for (const [code, [row, top]] of Object.entries(TABLES)) {
    it(`finds ${code} in a table`, () => {
      const { severity } = RULES.find((rule) => rule.code === code)!;
      const found = (overrides?: object) => {
        const { resolved, problems } = resolve(oneRow(row, top), overrides);
        return (severity === "note" ? notesOn(resolved) : problems).map(
          (each) => `${each.severity} ${each.code ?? each.message}`,
        );
      };
      assert.deepEqual(found(), [`${severity} ${code}`]);
      if (severity === "warning") assert.deepEqual(found({ defaults: { allow: code } }), []);
    });
  }

  for (const [code, [edit, ...resources]] of Object.entries(RESOURCES)) {
    it(`finds ${code} in resources`, () =>
      assert.deepEqual(
        findingsAfter(edit).map((finding) => `${finding.code} ${finding.resource.split("/").at(-1)}`),
        resources.map((name) => `${code} ${name}`),
      ));
  }

  it("finds no fault in an export that Google can write", () => {
    const files = { cloudStorageConfig: { bucket: "files", state: "ACTIVE" } };
    assert.deepEqual(findingsAfter({ subscriptions: { "jobs-sub": files } }), []);
  });

  it("refuses a number outside its setting's range, and a file that outlasts the ack deadline", () => {
    const fixes = (fields: object) =>
      findingsAfter({ subscriptions: { "jobs-sub": fields }, judged: { tool: "terraform" } })
        .filter(({ code }) => code === "refused")
        .map(({ fix }) => fix);
    assert.deepEqual(fixes({ cloudStorageConfig: { bucket: "files", maxDuration: "60s", maxMessages: 999 } }), [
      "cloud_storage_config.max_messages is 999; use 1000 or more.",
    ]);
    assert.deepEqual(fixes({ ackDeadlineSeconds: 10, cloudStorageConfig: { bucket: "files", maxDuration: "300s" } }), [
      "ack_deadline_seconds is 10, less than cloud_storage_config.max_duration; raise ack_deadline_seconds to 300 or more, up to 600.",
    ]);
  });

  it("gives the fix for whatever manages the resource", () => {
    const [finding] = findingsAfter(RESOURCES["no-retry"][0]);
    assert.match(finding.command!, /^gcloud pubsub subscriptions update /);
    assert.deepEqual(
      (["table", "terraform", "pulumi"] as const).map((manager) => withFixFor(manager, finding).fix),
      [
        "See that the table asks for it, then run `pulumi up --refresh`.",
        'Add retry_policy { minimum_backoff = "10s" }.',
        'Add retryPolicy: { minimumBackoff: "10s" }.',
      ],
    );
  });

  it("lets one row allow a warning, and says so for an audit", () => {
    const table = oneRow(
      { retry: false, allow: "no-retry" },
      { subscriptions: { other: { topic: "jobs", retry: false } } },
    );
    const { problems, allowed } = resolve(table);
    assert.deepEqual(
      [problems.map(({ path }) => path.join(".")), allowed],
      [["subscriptions.other.retry"], [`no-retry:${subscription("jobs-sub")}`]],
    );
  });
});
