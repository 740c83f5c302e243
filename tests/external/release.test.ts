import assert from "node:assert/strict";
import { startSandbox } from "../../sandbox";
import { surfaceOf, TABLE } from "../release/surface";
import { Engine } from "../support/engine";
import { ROOT, run, shipped, write } from "../support/project";

const RELEASES = { "0.1.0": "cd7c734", "0.2.0": "c20555d" };

const program = (components: string) => `
  import { DeadLetterQueue, Messaging, OrderedTopic, readStackTable, ReliableSubscription } from "${components}";
  export const { subscriptions } = new Messaging("messaging", readStackTable()).outputs;
  const topic = new OrderedTopic("lone", { publishers: ["sender"] });
  const deadLetterQueue = new DeadLetterQueue("lone-bin", { subscribers: ["reader"] });
  new ReliableSubscription("lone-shared", { topic, deadLetterQueue, bigquery: { table: "raw.lone" } });
  new ReliableSubscription("lone-sub", { topic }).grantConsume("worker");`;

describe("version 0.1.0", () => {
  it("has all that it offered still there: exports, fields, flags, JSON keys, outputs, URNs and filters", async () => {
    const released = shipped("tests/release/surface.txt").trim().split(/\r?\n/);
    const offered = new Set(await surfaceOf(ROOT));
    assert.ok(released.length > 500);
    assert.deepEqual(
      released.filter((fact) => !offered.has(fact)),
      [],
    );
  });
});

describe("an upgrade", () => {
  it("neither replaces nor deletes any part of what 0.1.0 deployed, and of what 0.2.0 did only updates the alerts", async () => {
    const sandbox = await startSandbox();
    try {
      const engine = await Engine.create(sandbox, TABLE);
      const previewAfter = async (commit: string, folders: string) => {
        const unpack = `git archive --prefix=${commit}/ ${commit} ${folders} | tar -x -C "$0"`;
        const { code, output } = await run("sh", ["-c", unpack, engine.folder], { cwd: ROOT });
        assert.equal(code, 0, `this test needs the repository's history: ${output}`);
        write(engine.folder, { "index.ts": program(`./${commit}/components`) });
        await engine.up("--skip-preview");
        write(engine.folder, { "index.ts": program("./components") });
        return engine.preview();
      };

      const steps = await previewAfter(RELEASES["0.1.0"], "components table");
      assert.deepEqual(
        steps.filter(({ op, type }) => op !== "create" && !(op === "update" && type === "AlertPolicy")),
        [],
      );

      const subscriptions = {
        strict: { topic: "jobs", strictOrder: true, alerts: false },
        loose: { topic: "jobs", strictOrder: false, alerts: false, subscribers: { first: "worker" } },
      };
      engine.setTable(TABLE, { subscriptions, viewerRoles: true });
      const changes = await previewAfter(RELEASES["0.2.0"], "components model table");
      assert.deepEqual([...new Set(changes.map(({ op, type }) => `${op} ${type}`))], ["update AlertPolicy"]);
    } finally {
      await sandbox.close();
    }
  });
});
