import assert from "node:assert/strict";
import { Messaging } from "../../components";
import { account, oneRow, PROJECT, rowOf } from "../support/table";
import { AGENT, declare, evaluate, valueOf } from "./mocks";

const project = PROJECT;
const labels = { team: "payments", pii: "false" };
const topicPath = (name: string) => `projects/${project}/topics/${name}`;
const BUCKET = `${project}-quarantine-0a1b2c3d`;

describe("Messaging, with one row", () => {
  let stack: Awaited<ReturnType<typeof declare>>;
  before(async () => {
    const top = {
      labels: { team: "payments", pii: false },
      operators: "group:ops@example.com",
      topics: { jobs: { publishers: "sender" } },
    };
    stack = await declare(
      oneRow({ subscribers: "worker", consumer: "billing", ackDeadline: "60.0s", expiration: "" }, top),
    );
  });

  it("declares the topic and the dead-letter topic", () => {
    for (const name of ["jobs", "jobs-dlq"])
      assert.deepEqual(stack.one("Topic", name).inputs, { project, name, labels });
  });

  it("declares a subscription that never expires, with whole seconds and text labels", () => {
    assert.deepEqual(stack.one("Subscription", "jobs-sub").inputs, {
      project,
      name: "jobs-sub",
      topic: topicPath("jobs"),
      labels: { ...labels, consumer: "billing" },
      enableMessageOrdering: true,
      enableExactlyOnceDelivery: false,
      filter: rowOf({}).filter,
      ackDeadlineSeconds: 60,
      messageRetentionDuration: "604800s",
      retainAckedMessages: false,
      expirationPolicy: { ttl: "" },
      retryPolicy: { minimumBackoff: "10s", maximumBackoff: "600s" },
      deadLetterPolicy: { deadLetterTopic: topicPath("jobs-dlq"), maxDeliveryAttempts: 5 },
    });
  });

  it("declares a drain that never expires, unordered and unfiltered", () => {
    assert.deepEqual(stack.one("Subscription", "jobs-dlq-sub").inputs, {
      project,
      name: "jobs-dlq-sub",
      topic: topicPath("jobs-dlq"),
      labels: { ...labels, "quarantine-bucket": BUCKET },
      ackDeadlineSeconds: 60,
      messageRetentionDuration: "2678400s",
      expirationPolicy: { ttl: "" },
    });
  });

  it("grants what the path needs and no more, member by member", () => {
    assert.deepEqual(stack.grants(), [
      `${BUCKET} storage.objectCreator group:ops@example.com`,
      `${BUCKET} storage.objectViewer group:ops@example.com`,
      "jobs pubsub.publisher group:ops@example.com",
      `jobs pubsub.publisher ${account("sender")}`,
      "jobs pubsub.viewer group:ops@example.com",
      `jobs-dlq pubsub.publisher ${AGENT}`,
      `jobs-dlq pubsub.publisher ${account("worker")}`,
      "jobs-dlq pubsub.viewer group:ops@example.com",
      "jobs-dlq-sub pubsub.subscriber group:ops@example.com",
      "jobs-dlq-sub pubsub.viewer group:ops@example.com",
      `jobs-sub pubsub.subscriber ${AGENT}`,
      `jobs-sub pubsub.subscriber ${account("worker")}`,
      "jobs-sub pubsub.viewer group:ops@example.com",
    ]);
    assert.deepEqual(stack.all(/IAM(Binding|Policy)/i), []);
  });

  it("gives a row's own operators its queue alone, and the viewer roles only when asked", async () => {
    const subscriptions = { mail: { topic: "jobs", operators: "group:mail@example.com" } };
    const other = await declare(oneRow({}, { subscriptions, operators: "group:ops@example.com", viewerRoles: true }));
    const pullers = other.grants().filter((grant) => /dlq-sub pubsub.subscriber/.test(grant));
    assert.deepEqual(pullers, [
      "jobs-dlq-sub pubsub.subscriber group:ops@example.com",
      "mail-dlq-sub pubsub.subscriber group:mail@example.com",
    ]);
    assert.ok(other.grants().includes("jobs-sub pubsub.viewer group:mail@example.com"));
    assert.deepEqual(
      other
        .all("IAMMember")
        .map(({ inputs }) => `${inputs.role} ${inputs.member}`)
        .sort(),
      [
        "roles/logging.viewer group:mail@example.com",
        "roles/logging.viewer group:ops@example.com",
        "roles/monitoring.viewer group:mail@example.com",
        "roles/monitoring.viewer group:ops@example.com",
      ],
    );
  });

  it("enables the APIs for good, and asks for the service agent", () => {
    assert.deepEqual(
      stack.all("Service").map(({ inputs }) => inputs),
      ["pubsub", "monitoring", "storage"].map((api) => ({
        project,
        service: `${api}.googleapis.com`,
        disableOnDestroy: false,
      })),
    );
    assert.deepEqual(stack.one("ServiceIdentity").inputs, { project, service: "pubsub.googleapis.com" });
  });

  it("declares a private bucket that keeps records for a year", () => {
    assert.deepEqual(stack.one("RandomId").inputs, { byteLength: 4 });
    assert.deepEqual(stack.one("Bucket").inputs, {
      project,
      labels,
      name: BUCKET,
      location: "US",
      uniformBucketLevelAccess: true,
      publicAccessPrevention: "enforced",
      retentionPolicy: { retentionPeriod: "31536000", isLocked: false },
    });
  });

  it("creates things in an order that loses no message", () => {
    const order = [
      stack.one("Service", "messaging/pubsub"),
      stack.one("ServiceIdentity"),
      stack.one("Topic", "jobs-dlq"),
      stack.one("Subscription", "jobs-dlq-sub"),
      stack.one("TopicIAMMember", "jobs-dlq/pubsub.publisher/service-agent"),
      stack.one("Subscription", "jobs-sub"),
      stack.one("SubscriptionIAMMember", "jobs-sub/pubsub.subscriber/service-agent"),
      stack.one("TopicIAMMember", `jobs/pubsub.publisher/${account("sender")}`),
    ];
    order
      .slice(1)
      .forEach((each, index) => assert.ok(each.after.has(order[index]), `${each.name} waits for ${order[index].name}`));
    assert.ok(stack.resources.every(({ after }) => [...after].every(({ custom }) => custom)));
  });

  it("protects what holds messages and nothing else, and deletes before it replaces", () => {
    assert.deepEqual(
      stack.resources.filter(({ options }) => options.protect),
      stack.all(/^(Topic|Subscription|Bucket)$/),
    );
    for (const { name, options } of stack.all(/^(Topic|Subscription)|IAMMember$/))
      assert.ok(options.deletebeforereplace, name);
  });

  it("gives services their names and retry settings", async () => {
    assert.deepEqual(await valueOf(stack.result.outputs), {
      quarantineBucket: BUCKET,
      topics: { jobs: topicPath("jobs") },
      subscriptions: {
        "jobs-sub": {
          subscription: `projects/${project}/subscriptions/jobs-sub`,
          topic: topicPath("jobs"),
          deadLetterTopic: topicPath("jobs-dlq"),
          drain: `projects/${project}/subscriptions/jobs-dlq-sub`,
          ackDeadlineSeconds: 60,
          deliveryLimit: 5,
          retry: { maxAttempts: 5, minBackoffMs: 10_000, maxBackoffMs: 600_000 },
        },
      },
    });
  });
});

describe("Messaging", () => {
  it("declares nothing for a table with an error", async () => {
    const { resources } = await evaluate(() =>
      assert.throws(
        () => new Messaging("messaging", { table: oneRow({ ackDeadline: 5, retention: 7 }) }),
        /ackDeadline.*\n.*retention/,
      ),
    );
    assert.deepEqual(resources, []);
  });

  it("warns of a risky table", async () => {
    assert.match(
      (await declare(oneRow({ retry: false }))).warnings.join(),
      /\[no-retry\] subscriptions.jobs-sub.retry/,
    );
  });

  it("leaves out what is switched off", async () => {
    const stack = await declare(
      oneRow({ deadLetter: false, alerts: false, retry: false }, { dashboard: false, channels: false }),
    );
    const types = new Set(stack.resources.filter(({ custom }) => custom).map(({ type }) => type));
    assert.deepEqual([...types], ["Service", "ServiceIdentity", "Topic", "Subscription"]);
    assert.ok(
      !("deadLetterPolicy" in stack.one("Subscription").inputs || "retryPolicy" in stack.one("Subscription").inputs),
    );
  });

  it("grants nothing on a topic owned elsewhere", async () => {
    const topic = "projects/other-team/topics/events";
    const stack = await declare(oneRow({ topic }, { operators: "group:ops@example.com" }));
    assert.equal(stack.one("Subscription", "jobs-sub").inputs.topic, topic);
    assert.deepEqual(
      stack.all("TopicIAMMember").map(({ inputs }) => inputs.topic),
      ["jobs-dlq", "jobs-dlq"],
    );
  });

  it("imports what it adopts, and only that", async () => {
    const stack = await declare(
      oneRow({ ordered: false, isolateReplays: false }, { adopt: { topics: "jobs", subscriptions: "jobs-sub" } }),
    );
    const imported = stack.resources.filter(({ options }) => options.importid);
    assert.deepEqual(
      imported.map(({ options }) => options.importid),
      [topicPath("jobs"), `projects/${project}/subscriptions/jobs-sub`],
    );
    const { ignorechangesList } = imported[1].options;
    assert.ok(ignorechangesList.includes("deadLetterPolicy") && !ignorechangesList.includes("filter"));
  });

  it("leaves no global setting changed, also after an error", async () => {
    const before = Error.stackTraceLimit;
    const fail = (args) => (args.type.startsWith("gcp:") ? assert.fail("from a transformation") : undefined);
    await declare(oneRow());
    await evaluate(() =>
      assert.throws(() => new Messaging("m", { table: oneRow() }, { transformations: [fail] }), /transformation/),
    );
    assert.ok(before > 0);
    assert.equal(Error.stackTraceLimit, before);
  });
});
