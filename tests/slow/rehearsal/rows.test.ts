import assert from "node:assert/strict";
import { cli, stackFiles, tempProject } from "../../support/project";
import { oneRow } from "../../support/table";

async function rehearse(table: object, config?: object) {
  const { code, stdout, output } = await cli(tempProject(stackFiles(table, config)), "rehearse", "--json");
  assert.ok(stdout, output);
  const { rows } = JSON.parse(stdout);
  const all = rows.flatMap(({ cells }) => Object.values(cells));
  assert.ok(
    all.every(({ status, detail }) => status === "passed" || detail),
    "a cell that did not pass says why",
  );
  const notPassed = ({ cells }) =>
    Object.entries<any>(cells).flatMap(([check, { status, text }]) => (status === "passed" ? [] : `${check}: ${text}`));
  return { code, output, rows, notPassed: Object.fromEntries(rows.map((row) => [row.subscription, notPassed(row)])) };
}

describe("a rehearsal", () => {
  it("passes every check for push, filtered, exactly-once, brief and shared rows", async () => {
    const shared = { deadLetter: { topic: "bin" }, alerts: { deadLetters: { above: 3 } } };
    const subscriptions = {
      pushed: { topic: "jobs", push: { secretFrom: "url" }, deadLetter: { maxAttempts: 7 } },
      filtered: { topic: "jobs", filter: 'hasPrefix(attributes.kind, "a") AND NOT attributes:test', ...shared },
      once: { topic: "jobs", exactlyOnce: true, ...shared },
      brief: { topic: "jobs", retention: "1h", expiration: "1d", retry: false },
    };
    const table = oneRow({ alerts: { deadLetters: { above: 5000 } } }, { subscriptions });
    const { code, notPassed, rows } = await rehearse(table, { "reliable-pubsub:url": { secure: "v1:x" } });
    assert.deepEqual(notPassed, { brief: [], filtered: [], "jobs-sub": [], once: [], pushed: [] });
    assert.deepEqual(
      rows.map(({ cells }) => cells.deadLetter.text.replace(" on drain", "")),
      ["5 tries, 1", "5 tries, 4", "5 tries, 1", "5 tries, 4", "7 tries, 1"],
    );
    assert.equal(code, 0);
  });

  it("says why a check does not apply", async () => {
    const subscriptions = {
      files: { topic: "jobs", cloudStorage: { bucket: "demo-files" } },
      open: { topic: "jobs", isolateReplays: false, ordered: false, alerts: false },
      plain: { topic: "projects/other-team/topics/events", deadLetter: false },
    };
    const { code, notPassed } = await rehearse(oneRow({}, { subscriptions }));
    assert.deepEqual(notPassed, {
      files: ["order", "deadLetter", "depthAlert", "ageAlert", "replay", "recovery"].map((check) => `${check}: export`),
      "jobs-sub": ["replay: fans out"],
      open: ["order: unordered", "depthAlert: off", "ageAlert: off", "recovery: none opened"],
      plain: ["deadLetter: no queue", "depthAlert: no queue", "replay: no queue"],
    });
    assert.equal(code, 0);
  });

  it("is not misled by a filter on the event ID, or on an attribute that only Google sets", async () => {
    const subscriptions = {
      orders: {
        topic: "jobs",
        filter: 'hasPrefix(attributes.eventId, "order-")',
        alerts: { deadLetters: { above: 2 } },
      },
      encoded: { topic: "jobs", filter: 'attributes.googclient_schemaencoding = "JSON"' },
    };
    const { code, notPassed } = await rehearse(oneRow({ filter: "NOT attributes:eventId" }, { subscriptions }));
    assert.deepEqual(
      [code, notPassed.orders, notPassed["jobs-sub"], notPassed.encoded[0]],
      [0, [], [], "order: filter"],
    );
  });

  it("finds a dead letter on a drain that keeps it no longer than one backoff", async () => {
    const { notPassed } = await rehearse(oneRow({ retry: { minBackoff: "10m" }, deadLetter: { retention: "10m" } }));
    assert.deepEqual(notPassed, { "jobs-sub": [] });
  });

  it("blames the drain's retention for dead letters that were gone before the replay", async () => {
    const { rows } = await rehearse(
      oneRow({ deadLetter: { retention: "10m" }, alerts: { deadLetters: { for: "9m" } } }),
    );
    assert.match(rows[0].cells.replay.detail, /drain's retention ended/);
  });

  it("fails a row whose filter lets nothing through", async () => {
    const { code, rows } = await rehearse(oneRow({ filter: 'attributes.a = "1" AND attributes.a = "2"' }));
    assert.deepEqual([code, rows[0].cells.order.detail], [1, "no message can match the row's filter"]);
  });
});

describe("a rehearsal of a program of one's own", () => {
  const run = (...lines: string[]) => {
    const program = ['import { ReliableSubscription } from "./components";', ...lines].join("\n");
    return cli(tempProject({ ...stackFiles(oneRow()), "index.ts": program }), "rehearse");
  };
  const row = (name: string, project: string) =>
    `new ReliableSubscription("${name}", { topic: "jobs", project: "${project}", allow: ["no-channel"] });`;

  it("follows subscriptions in two projects", async () => {
    const { stdout, output } = await run(row("near", "demo-near"), row("far", "demo-far"));
    assert.match(stdout, /^12 checks passed, 0 failed/m, output);
  });

  it("shows the program's error and nothing else", async () => {
    const { code, stderr } = await run(row("near", "demo-near"), 'throw new Error("no such team");');
    assert.deepEqual([code, stderr], [1, "error: the Pulumi program failed: no such team\n"]);
  });
});
