import assert from "node:assert/strict";
import * as gcp from "@pulumi/gcp";
import * as pulumi from "@pulumi/pulumi";
import { DeadLetterQueue, Messaging, OrderedTopic, ReliableSubscription } from "../../components";
import { checked } from "../../components/inputs/outputs";
import { Bindings } from "../../components/resources/grants";
import { parseKmsKey } from "../../model/names";
import { account, errorsOf, oneRow, PROJECT } from "../support/table";
import { declare, evaluate, valueOf, type Evaluated } from "./mocks";

const KEY = "projects/demo-keys/locations/us/keyRings/main/cryptoKeys/messages";
const FOREIGN = "projects/other-team/topics/events";

/** `wrap` makes each value an Output, or leaves it a literal. */
const table = (wrap: (text: string) => any) => ({
  labels: { team: wrap("pay") },
  operators: { "group:ops@example.com": wrap("group:ops@example.com") },
  quarantine: { bucket: wrap("demo-records") },
  channels: { team: { type: "email", address: wrap("team@example.com") }, pager: { type: "existing", id: wrap("12") } },
  topics: { jobs: { kmsKey: wrap(KEY), publishers: { sender: wrap("Sender") } } },
  subscriptions: {
    pushed: {
      topic: "jobs",
      runbookUrl: wrap("https://example.com/runbook"),
      push: { endpoint: wrap("https://example.com/in"), serviceAccount: wrap("pusher"), audience: wrap("shop") },
    },
    rows: { topic: "jobs", bigquery: { table: wrap("raw.jobs") } },
    files: { topic: "jobs", cloudStorage: { bucket: wrap("gs://demo-files"), prefix: wrap("a/") } },
    far: {
      topic: wrap(FOREIGN),
      filter: "attributes:a",
      subscribers: { worker: wrap(account("worker")) },
      deadLetter: { subscribers: { reader: wrap("reader") } },
    },
  },
});
const allInputs = ({ resources }: Evaluated) =>
  resources.map(({ type, inputs }) => type + JSON.stringify(inputs)).sort();
const aliasesOf = ({ options }) => options.aliasesList.map(({ spec }) => spec.name);

describe("Outputs", () => {
  it("declare what their values would as literals, and each grant keeps the literal's URN or an alias to it", async () => {
    const literal = await declare(table((text) => text));
    for (const wrap of [pulumi.output, (text) => Promise.resolve(text)]) {
      const stack = await evaluate(() => new Messaging("messaging", { table: table(wrap) as any }));
      assert.deepEqual(allInputs(stack), allInputs(literal));
      const names = stack.resources.flatMap((each) => [each.name, ...aliasesOf(each)]);
      for (const { name } of literal.resources) assert.ok(names.includes(name), name);
      const { far, pushed } = (await valueOf(stack.result.outputs)).subscriptions;
      assert.equal(far.topic, FOREIGN);
      assert.deepEqual(pushed.verify, {
        serviceAccount: `pusher@${PROJECT}.iam.gserviceaccount.com`,
        audience: "shop",
      });
    }
  });

  it("keep a secret push URL secret in the row's output, where it is the audience", async () => {
    const url = "https://example.com/t0ken";
    for (const [push, audience, isSecret] of [
      [{ secretFrom: "url" }, url, true],
      [{ endpoint: pulumi.secret(url) }, url, true],
      [{ secretFrom: "url", audience: "shop" }, "shop", false],
    ] as const) {
      const { result } = await declare(oneRow({ push: { ...push, serviceAccount: "pusher" } }), { "shop:url": url });
      const output = result.outputs.subscriptions["jobs-sub"];
      assert.deepEqual([(await valueOf(output)).verify.audience, await pulumi.isSecret(output)], [audience, isSecret]);
    }
  });

  it("name a grant on a bucket by its row, and keep it on delete", async () => {
    const stack = await evaluate(() => {
      const files = { topic: "jobs", cloudStorage: { bucket: pulumi.output("demo-files") } };
      const twin = { topic: "jobs", cloudStorage: { bucket: pulumi.output("demo-files") } };
      return new Messaging("m", { table: oneRow({}, { subscriptions: { files, twin } }) });
    });
    const grants = stack.all("BucketIAMMember").filter(({ inputs }) => inputs.role.endsWith("Creator"));
    assert.deepEqual(
      grants.map(({ name, options }) => [name, options.retainondelete]).sort(([a], [b]) => a.localeCompare(b)),
      [
        ["m/buckets/subscriptions.files.cloudStorage.bucket/storage.objectCreator/service-agent", true],
        ["m/buckets/subscriptions.twin.cloudStorage.bucket/storage.objectCreator/service-agent", true],
      ],
    );
    assert.equal(grants.flatMap(aliasesOf).filter((name) => name.includes("demo-files")).length, 1);
  });

  it("are taken by the standalone components and their grant methods", async () => {
    const stack = await evaluate(() => {
      const topic = new OrderedTopic("jobs", { kmsKey: pulumi.output(KEY) });
      const row = new ReliableSubscription("one", { topic });
      new ReliableSubscription("two", { topic: pulumi.output("jobs"), deadLetter: false });
      row.grantConsume({ worker: pulumi.output("worker") });
      topic.grantPublish(["first", "second"]);
      topic.grantPublish(new gcp.serviceaccount.Account("checkout", { accountId: "checkout" }).accountId);
    });
    assert.equal(stack.one("Topic", "one-dlq").inputs.kmsKeyName, KEY);
    assert.equal(stack.one("Subscription", "two").inputs.topic, `projects/${PROJECT}/topics/jobs`);
    assert.ok(stack.grants().includes(`jobs pubsub.publisher ${account("second")}`));
    assert.ok(stack.grants().includes(`one-dlq pubsub.publisher ${account("worker")}`));
    assert.equal(
      stack.one("TopicIAMMember", "jobs/pubsub.publisher/member-of:checkout").inputs.member,
      account("checkout"),
    );
  });

  it("are refused, with the reason, where a plain value is needed", () =>
    evaluate(() => {
      const refused = (row: object, why: RegExp) =>
        assert.throws(() => new Messaging("m", { table: oneRow(row) }), why);
      refused({ ordered: pulumi.output(true) }, /jobs-sub\.ordered: got an Output, and this value decides/);
      refused({ push: pulumi.output({}) }, /jobs-sub\.push: got an Output/);
      refused({ subscribers: [pulumi.output("worker")] }, /subscribers\.0: got an Output.*write a map/);
      for (const [key, value] of Object.entries({ project: PROJECT, adopt: false, channels: {} }))
        assert.throws(() => new OrderedTopic("jobs", { [key]: pulumi.output(value) }), RegExp(`${key}: got an Output`));
      assert.throws(() => new Messaging("m", { table: pulumi.output({}) as any }), /table: got an Output/);
      assert.throws(() => new OrderedTopic("jobs").grantPublish(pulumi.output("worker")), /write a map/);
    }));

  it("are asked for where a resource is given in their place", () =>
    evaluate(() => {
      const plain: any = new gcp.pubsub.Topic("plain");
      assert.throws(() => new ReliableSubscription("one", { topic: plain }), /one\.topic: got a resource; pass/);
      assert.throws(() => new OrderedTopic("jobs").grantPublish(plain), /jobs: got a resource; pass/);
      assert.throws(
        () => new ReliableSubscription("one", { topic: "jobs", deadLetterQueue: plain }),
        /one\.deadLetterQueue: pass a DeadLetterQueue/,
      );
    }));

  it("are checked when they are known, without being quoted", () => {
    assert.throws(() => checked("jobs.kmsKey", undefined as any, parseKmsKey), /jobs\.kmsKey: it has no value/);
    assert.throws(() => checked("jobs.extra.tags", {} as any, String), /jobs\.extra\.tags: its value is not text/);
    assert.throws(
      () => checked("topics.jobs.kmsKey", "hunter2", parseKmsKey),
      ({ message }) => /kmsKey.*write projects/.test(message) && !message.includes("hunter2"),
    );
  });
});

describe("members by name", () => {
  it("refuse one name with two values, and two names with one value, on one target", () => {
    const shared = (subscribers: object) => ({ topic: "jobs", deadLetter: { topic: "bin" }, subscribers });
    const errors = (one: object, two: object) =>
      errorsOf(oneRow({}, { subscriptions: { one: shared(one), two: shared(two) } })).join();
    assert.match(errors({ worker: "first" }, { worker: "second" }), /stands for two members on the topic bin/);
    assert.match(errors({ worker: "first" }, ["first"]), /has two names on the topic bin/);
    assert.equal(errors({ worker: "first" }, { worker: account("first") }), "");

    const bindings = new Bindings();
    assert.equal(bindings.claim("a", "x", false), "x");
    assert.throws(() => bindings.claim("a", "y", false), /stands for two members/);
    assert.throws(() => bindings.claim("b", "x", false), /the same grant as a/);
  });
});

describe("the faults of the first release's components", () => {
  it("names both standalone rows in their shared queue's alert", async () => {
    const stack = await evaluate(() => {
      const deadLetterQueue = new DeadLetterQueue("bin");
      for (const name of ["one", "two"])
        new ReliableSubscription(name, {
          topic: "jobs",
          deadLetterQueue,
          consumer: `${name}-worker`,
          poisonHint: name,
        });
    });
    assert.match(
      stack.one("AlertPolicy", "bin-sub/deadLetters").inputs.documentation.content,
      /`one-worker`.*: one\n.*`two-worker`/,
    );
  });

  it("refuses deadLetter: false with a deadLetterQueue", () =>
    evaluate(() => {
      const args = { topic: "jobs", deadLetter: false, deadLetterQueue: new DeadLetterQueue("bin") };
      assert.throws(() => new ReliableSubscription("one", args), /deadLetter: got false, and a deadLetterQueue too/);
    }));

  it("keeps the stack of an error in a transformation", () =>
    evaluate(() => {
      function mine({ type }) {
        if (type.startsWith("gcp:")) throw new Error("no");
        return undefined;
      }
      assert.throws(
        () => new Messaging("m", { table: oneRow() }, { transformations: [mine] }),
        ({ stack }) => /^Error: no\n.*outputs\.test\.ts/.test(stack),
      );
    }));

  it("still declares without stack traces, which is most of the speed", async () => {
    const limits: number[] = [];
    await evaluate(() => {
      const watch = ({ type, props, opts }) => ({
        opts,
        props: type.endsWith(":Topic")
          ? Object.defineProperty(props, "name", { get: () => String(limits.push(Error.stackTraceLimit)) })
          : props,
      });
      new Messaging("m", { table: oneRow() }, { transformations: [watch] });
    });
    assert.ok(limits.includes(0));
  });
});
