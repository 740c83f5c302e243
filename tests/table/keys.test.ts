import assert from "node:assert/strict";
import { compare } from "../../model/compare";
import { findingsIn } from "../../model/judge";
import { topologyOf } from "../../table/expand";
import { clientSettings } from "../../table/expand/client-settings";
import { cli, tempFolder } from "../support/project";
import { errorsOf, oneRow, planOf, resolve, rowOf } from "../support/table";

const ELSEWHERE = "projects/demo-platform/topics/failures";
const same = { function: "same", code: "function same(message) { return message; }" };
const deployed = (table: object, name = "jobs-sub") =>
  topologyOf(planOf(table)).subscriptions.find((each) => each.name === name)!;
const check = (table: object) =>
  cli(tempFolder({ "table.json": JSON.stringify(table) }), "check", "--strict", "table.json");

describe("a row", () => {
  for (const [keys, top, error] of [
    [{ transforms: [{ ...same, function: "other" }] }, {}, /transforms.0: the code does not define other/],
    [{ transforms: [{ ...same, code: "function same( {" }] }, {}, /not plain JavaScript/],
    [{ transforms: [same, same] }, {}, /transforms.1: another transform has that function/],
    [{ extra: { filter: "attributes:a" } }, {}, /extra.filter: the stack is built on this argument/],
    [{ ackDeadline: 20, extra: { ackDeadlineSeconds: 30 } }, {}, /the row also sets it, by ackDeadline/],
    [{ extra: { tag: { a: "b" } } }, {}, /did you mean tags/],
    [{ strictOrder: true, ordered: false }, {}, /strictOrder: got true, which needs an ordered row/],
    [{ cloudStorage: { bucket: "demo-files", datePattern: "YYYY/MM/DD" } }, {}, /use each of YYYY/],
    [{ push: { endpoint: "http://127.0.0.1:9120/" } }, {}, /only a stack that points at the sandbox/],
    [{ alerts: { oldestUnacked: { for: "1d" } } }, {}, /use 0s to 23h25m/],
    [{}, { topics: { jobs: { enforceInTransit: true } } }, /needs regions/],
    [
      {},
      { quarantine: { kmsKey: "projects/demo-keys/locations/europe-west1/keyRings/a/cryptoKeys/b" } },
      /where the bucket is, in US/,
    ],
  ] as const)
    it(`is refused with ${JSON.stringify({ ...keys, ...top })}`, () =>
      assert.match(errorsOf(oneRow(keys, top)).join("\n"), error));

  it("with strictOrder gives the client its attempts, and Google a backstop", () => {
    const keys = { strictOrder: true, deadLetter: { maxAttempts: 7 } };
    const { strictOrder, retry } = clientSettings(rowOf(keys));
    assert.deepEqual([strictOrder, retry.maxAttempts, deployed(oneRow(keys)).deadLetter?.maxAttempts], [true, 7, 100]);
  });

  for (const [keys, strictOrder, deliveryLimit] of [
    [{}, "absent", 5],
    [{ strictOrder: true }, true, 100],
    [{ strictOrder: false }, false, 5],
    [{ ordered: false, deadLetter: { maxAttempts: 7 } }, false, 7],
    [{ deadLetter: false }, "absent", "absent"],
    [{ extra: { deadLetterPolicy: { maxDeliveryAttempts: 9 } } }, "absent", 9],
  ] as const)
    it(`with ${JSON.stringify(keys)} gives the client strictOrder ${strictOrder} and deliveryLimit ${deliveryLimit}`, () => {
      const output = { strictOrder: "absent", deliveryLimit: "absent", ...clientSettings(rowOf(keys)) };
      assert.deepEqual([output.strictOrder, output.deliveryLimit], [strictOrder, deliveryLimit]);
    });

  it("with signed push gives the client the account, and the audience or else the URL", () => {
    const endpoint = "https://example.com/in";
    const verifyOf = (push: object) => clientSettings(rowOf({ push: { endpoint, ...push } })).verify;
    const serviceAccount = "pusher@demo-test.iam.gserviceaccount.com";
    assert.equal(verifyOf({}), undefined);
    assert.deepEqual(verifyOf({ serviceAccount: "pusher" }), { serviceAccount, audience: endpoint });
    assert.deepEqual(verifyOf({ serviceAccount: "pusher", audience: "shop" }), { serviceAccount, audience: "shop" });
  });

  it("that is ordered and does not write strictOrder is told of the backstop once, and passes --strict", async () => {
    const subscriptions = {
      second: { topic: "jobs" },
      decided: { topic: "jobs", strictOrder: false },
      unordered: { topic: "jobs", ordered: false },
      exported: { topic: "jobs", bigquery: { table: "raw.jobs" } },
      pushed: { topic: "jobs", push: { endpoint: "https://example.com/" } },
    };
    const { code, stderr } = await check(oneRow({}, { subscriptions }));
    assert.deepEqual(stderr.match(/not written on [^.]*\. \w+ \S+/g), [
      "not written on jobs-sub, second. Google can",
      "not written on pushed. The client's",
    ]);
    assert.equal(code, 0);
  });

  it("with push is alerted on requests that time out, since no ack of its expires", () => {
    const { alertPolicies } = topologyOf(
      planOf(oneRow({ push: { endpoint: "https://example.com/" }, alerts: { expiredAcks: true } })),
    );
    assert.match(
      JSON.stringify(alertPolicies.find(({ key }) => key === "expiredAcks")),
      /push_request_count.*deadline_exceeded/,
    );
  });

  it("with signed push is told what the stack cannot grant", async () => {
    const { stdout } = await check(oneRow({ push: { endpoint: "https://example.com/", serviceAccount: "pusher" } }));
    assert.match(stdout, /roles\/run.invoker.*roles\/iam.serviceAccountTokenCreator/);
  });

  it("with a queue that is owned elsewhere makes none, and is told what the owner must provide", async () => {
    const table = oneRow({ deadLetter: { topic: ELSEWHERE }, subscribers: ["worker"] });
    assert.deepEqual([planOf(table).queues, deployed(table).deadLetter?.topic], [[], ELSEWHERE]);
    const { code, stdout } = await check(table);
    assert.match(
      stdout,
      /owner of projects\/demo-platform\/topics\/failures must .*never expires.*service agent.*worker@/,
    );
    assert.equal(code, 0);
  });

  it("that exports a dead-letter topic has no queue and no filter, and is no fault", () => {
    const table = oneRow({}, { subscriptions: { copy: { topic: "jobs-dlq", bigquery: { table: "raw.failed" } } } });
    const { topic, deadLetter, filter } = deployed(table, "copy");
    assert.deepEqual([topic, deadLetter, filter], ["projects/demo-test/topics/jobs-dlq", undefined, undefined]);
    assert.deepEqual([resolve(table).problems, findingsIn(topologyOf(planOf(table)))], [[], []]);
  });

  it("has its extra judged by the table of settings, and cannot tell for the rest", () => {
    const diff = (extra: object) => compare(topologyOf(planOf(oneRow())), topologyOf(planOf(oneRow({ extra }))));
    assert.deepEqual(
      diff({ messageRetentionDuration: "600s" })
        .filter(({ key }) => key === "retention")
        .map(({ level }) => level),
      ["loss"],
    );
    assert.deepEqual(
      diff({ deletionPolicy: "ABANDON", newField: 1 }).map(({ key, cannotTell }) => [key, cannotTell]),
      [["extra.newField", true]],
    );
  });
});
