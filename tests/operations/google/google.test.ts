import assert from "node:assert/strict";
import { mock } from "node:test";
import { GoogleAuth } from "google-auth-library";
import * as gax from "google-gax";
import { publishBatch } from "../../../client/transport/publish";
import { Connection, encodeName, GoogleError, readBacklog, readBacklogs, tolerate } from "../../../operations/google";
import { explainFailure } from "../../../operations/google/errors";
import { startSandbox, type Sandbox } from "../../../sandbox";

describe("a connection to a project", () => {
  let sandbox: Sandbox;
  let connection: Connection;
  const purpose = { api: "pubsub", action: "list topics", role: "roles/pubsub.viewer" } as const;
  const topics = { ...purpose, path: "v1/projects/demo-ops/topics" };

  beforeEach(async () => {
    sandbox = await startSandbox();
    connection = new Connection({ project: "demo-ops", emulatorHost: sandbox.url });
  });
  afterEach(async () => {
    await connection.close();
    await sandbox.close();
  });

  it("follows pages, and retries a passing failure", async () => {
    for (const name of ["aaa", "bbb", "ccc"]) await connection.pubsub.createTopic(name);
    sandbox.faults.fail({ call: "ListTopics", nth: 2 });
    const found = await connection.list<{ name: string }>({ ...topics, query: { pageSize: 1 } }, "topics");
    assert.deepEqual(
      found.map(({ name }) => name.slice(-3)),
      ["aaa", "bbb", "ccc"],
    );
  });

  it("reaches a name with % and +", async () => {
    const [{ name }] = await connection.pubsub.createTopic("a+b%20c");
    assert.equal((await connection.call<any>({ ...purpose, path: `v1/${encodeName(name)}` })).name, name);
  });

  it("names the missing role, and carries the status", async () => {
    sandbox.actAs("user:nobody@example.com");
    const refusal = {
      status: 403,
      message: /^Could not list topics \(.*pubsub.topics.list.*needs roles\/pubsub.viewer/,
    };
    await assert.rejects(connection.call(topics), refusal);
    await assert.rejects(connection.download(topics), refusal);
    assert.equal(await connection.call(topics).catch(tolerate(403)), undefined);
    await assert.rejects(connection.call(topics).catch(tolerate(404)), GoogleError);
  });

  it("tells a failed login from a refused call", () => {
    const noCredentials = explainFailure(new Error("Could not load the default credentials"), purpose);
    assert.match(noCredentials.message, /application-default login/);
    const config = { url: "https://oauth2.googleapis.com/token" };
    const expired = explainFailure({ message: "invalid_grant", config, response: { status: 400 } }, purpose);
    assert.match(expired.message, /invalid_grant.*application-default login/);
    assert.equal(expired.status, undefined);
  });

  it("blames no role for a disabled API or a missing quota project", () => {
    const details = [{ reason: "SERVICE_DISABLED" }];
    const cases = {
      "Cloud Pub/Sub API has not been used in project 1 before or it is disabled.": /gcloud services enable/,
      "The pubsub.googleapis.com API requires a quota project, which is not set by default.": /set-quota-project/,
    };
    for (const [message, fix] of Object.entries(cases)) {
      const response = { status: 403, data: { error: { message, details } } };
      const error = explainFailure({ config: { url: "https://pubsub.googleapis.com/v1" }, response }, purpose);
      for (const text of [error.message, error.fix]) assert.ok(fix.test(text) && !/viewer/.test(text), text);
    }
  });

  it("looks up no credentials with an emulator host", async () => {
    const spies = [GoogleAuth, gax.GoogleAuth].map(({ prototype }) =>
      mock.method(prototype as any, "getApplicationDefaultAsync", () => Promise.reject(new Error("looked up"))),
    );
    try {
      await connection.pubsub.createTopic("orders");
      await connection.call(topics);
      for (const spy of spies) assert.equal(spy.mock.callCount(), 0);
    } finally {
      mock.restoreAll();
    }
  });

  it("reads depth and oldest age", async () => {
    const [topic] = await connection.pubsub.createTopic("orders");
    await topic.createSubscription("billing");
    const message = { data: Buffer.from("x"), attributes: {} };
    await publishBatch(connection.pubsub, "orders", [message, message]);
    await topic.createSubscription("late");
    sandbox.skip(600_000);
    const backlogs = await readBacklogs(connection);
    const { depth, oldestAgeSeconds } = backlogs.get("billing")!;
    assert.deepEqual([depth, Math.floor(oldestAgeSeconds / 60), backlogs.get("late")!.depth], [2, 10, 0]);
    assert.equal((await readBacklog(connection, `projects/${connection.project}/subscriptions/late`))!.depth, 0);
  });
});
