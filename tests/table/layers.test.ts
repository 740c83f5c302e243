import assert from "node:assert/strict";
import { asPublic } from "../../model/resolved";
import { timeToDeadLetter } from "../../model/topology";
import { account, oneRow, planOf, resolve, rowOf } from "../support/table";

const DAY = 86400;
const over = (row: object) => ({ subscriptions: { "jobs-sub": row } });
const alert = (holder, key) => holder.alerts.find((each) => each.key === key);

describe("a row with only a topic", () => {
  it("gets the whole dead-letter path, and no warning", () => {
    const { resolved, problems } = resolve(oneRow());
    const [row] = resolved.subscriptions;
    const [queue] = resolved.queues;
    assert.deepEqual(problems, []);
    assert.deepEqual(
      [row.ordered, row.protect, row.exactlyOnce, row.ackDeadline, row.retention, row.expiration],
      [true, true, false, 60, 7 * DAY, undefined],
    );
    assert.deepEqual(row.retry, { minBackoff: 10, maxBackoff: 600 });
    assert.deepEqual(row.deadLetter, { topic: "jobs-dlq", drain: "jobs-dlq-sub", maxAttempts: 5 });
    assert.equal(queue.retention, 31 * DAY);
    assert.deepEqual(
      [...row.alerts, ...queue.alerts].map(({ key, severity, conditions }) => [key, severity, conditions[0].above]),
      [
        ["oldestUnacked", "warning", 300],
        ["backlogExpiry", "critical", 4 * DAY],
        ["forwardingFailures", "critical", 0],
        ["deadLetters", "critical", 0],
        ["deadLetterExpiry", "critical", 28 * DAY],
      ],
    );
    assert.deepEqual(timeToDeadLetter(row), { least: 40, most: 4 * 600 + 5 * 60 });
  });
});

describe("how a value is found", () => {
  it("merges maps key by key, and replaces lists", () => {
    const row = rowOf(
      { retry: { minBackoff: 20 }, subscribers: ["first"] },
      {},
      over({ retry: { maxBackoff: 30 }, subscribers: "second" }),
    );
    assert.deepEqual([row.retry, asPublic(row).subscribers], [{ minBackoff: 20, maxBackoff: 30 }, [account("second")]]);
  });

  it("takes the row, then its topic, then defaults, then the top level", () => {
    const top = { defaults: { ordered: true, protect: false }, topics: { jobs: { ordered: false } }, protect: true };
    assert.deepEqual([rowOf({}, top).ordered, rowOf({ ordered: true }, top).ordered], [false, true]);
    assert.deepEqual([rowOf({}, top).protect, rowOf({ protect: true }, top).protect], [false, true]);
    assert.equal(rowOf({}, { defaults: { ordered: false } }).ordered, false);
    assert.equal(rowOf({}, { protect: false }).protect, false);
    assert.deepEqual(rowOf({ labels: { a: "row" } }, { labels: { a: "top", b: "top" } }).labels, {
      a: "row",
      b: "top",
    });
  });

  it("switches a key off with false, and starts afresh over that", () => {
    const defaults = { retry: { minBackoff: 99 } };
    assert.equal(rowOf({ retry: "off" }, { defaults }).retry, undefined);
    assert.equal(rowOf({ filter: "attributes:a" }, {}, over({ filter: false })).rowFilter, undefined);
    assert.deepEqual(planOf(oneRow({ alerts: false })).queues[0].alerts, []);
    for (const retry of [true, { maxBackoff: 600 }])
      assert.equal(rowOf({ retry: false }, { defaults }, over({ retry })).retry?.minBackoff, 10);
  });

  it("erases nothing with a key that has no value", () => {
    assert.equal(rowOf({ ackDeadline: 90 }, {}, over({ ackDeadline: null })).ackDeadline, 90);
    assert.equal(rowOf({ ackDeadline: 90 }, {}, { subscriptions: { "jobs-sub": null } }).ackDeadline, 90);
  });

  it("bends a built-in default to what is written", () => {
    assert.deepEqual(rowOf({ retry: { maxBackoff: "5s" } }).retry, { minBackoff: 5, maxBackoff: 5 });
    assert.equal(alert(rowOf({ retention: "1h" }), "backlogExpiry").conditions[0].above, 1800);
    assert.equal(alert(rowOf({ ackDeadline: "10m" }), "oldestUnacked").conditions[0].above, 1200);
    assert.equal(rowOf({ expiration: "2d" }).retention, 2 * DAY);
    assert.equal(rowOf({ alerts: { oldestUnacked: { olderThan: "10d" } } }).retention, 20 * DAY);
  });

  it("bends an alert's defaults so that it opens before retention deletes the message", () => {
    const opens = (key: string, keys: object, retention?: string) => {
      const { conditions, for: wait } = alert(rowOf({ retention, alerts: { [key]: keys } }), key);
      return [conditions[0].above, wait];
    };
    assert.deepEqual(opens("oldestUnacked", { for: "6m" }, "10m"), [120, 360]);
    assert.deepEqual(opens("backlogExpiry", { for: "40m" }, "1h"), [600, 2400]);
    assert.deepEqual(opens("backlogExpiry", { before: "1m" }, "1h"), [3540, 0]);
    assert.deepEqual(opens("oldestUnacked", { olderThan: "6d2h", for: "22h" }), [6 * DAY + 7200, DAY - 7200]);
  });

  it("reads what Pulumi hands over as text", () => {
    const row = rowOf({ ordered: "No", exactlyOnce: "True", deadLetter: { maxAttempts: "7" }, expiration: "NEVER" });
    assert.deepEqual(
      [row.ordered, row.exactlyOnce, row.deadLetter?.maxAttempts, row.expiration],
      [false, true, 7, undefined],
    );
  });

  it("puts the prefix once before each name that the stack owns, and before nothing else", () => {
    const elsewhere = "projects/other-team/topics/events";
    const resolved = planOf(
      oneRow(
        { subscribers: "worker" },
        {
          topics: { jobs: { schema: { type: "avro", definition: '"string"' } } },
          subscriptions: { far: { topic: elsewhere, deadLetter: { topic: "bin" } } },
        },
      ),
      { namePrefix: "qa-" },
    );
    assert.deepEqual(
      resolved.subscriptions.map(({ name, topic, deadLetter }) => [name, topic, deadLetter?.topic, deadLetter?.drain]),
      [
        ["qa-far", elsewhere, "qa-bin", "qa-bin-sub"],
        ["qa-jobs-sub", "projects/demo-test/topics/qa-jobs", "qa-jobs-dlq", "qa-jobs-dlq-sub"],
      ],
    );
    assert.deepEqual(
      [resolved.topics[0].schema?.name, asPublic(resolved.subscriptions[1]).subscribers],
      ["qa-jobs-schema", [account("worker")]],
    );
  });

  it("leaves out an omitted row, with its queue and the bucket", () => {
    const resolved = planOf(oneRow(), over({ omit: true }));
    assert.deepEqual([resolved.subscriptions, resolved.queues, resolved.quarantine], [[], [], undefined]);
  });

  it("sends an alert to its own channels, else the row's, else all, and none below a channel's severity", () => {
    const channels = { pager: { type: "existing", id: "12", minSeverity: "Critical" } };
    const of = (alerts) => rowOf({ alerts }, { channels }).alerts.map((each) => each.channels.join());
    assert.deepEqual(of({}), ["team", "pager,team", "pager,team"]);
    assert.deepEqual(of({ channels: "pager", backlogExpiry: { channels: "team" } }), ["", "team", "pager"]);
  });
});

describe("a shared queue", () => {
  it("has all its rows' subscribers, the top-level labels, and any row's protection", () => {
    const { queues, subscriptions } = planOf(
      oneRow(
        { subscribers: "first", labels: { own: "x" }, protect: true },
        {
          protect: false,
          labels: { team: "pay" },
          defaults: { deadLetter: { topic: "bin" } },
          subscriptions: { other: { topic: "jobs", subscribers: "second", deadLetter: { maxAttempts: 9 } } },
        },
      ),
    );
    assert.deepEqual(
      queues.map(asPublic).map(({ name, publishers, labels, protect }) => ({ name, publishers, labels, protect })),
      [{ name: "bin", publishers: [account("first"), account("second")], labels: { team: "pay" }, protect: true }],
    );
    assert.deepEqual(
      subscriptions.map(({ deadLetter }) => deadLetter?.maxAttempts),
      [5, 9],
    );
  });
});
