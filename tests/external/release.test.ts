import assert from "node:assert/strict";
import { startSandbox } from "../../sandbox";
import { surfaceOf, TABLE } from "../release/surface";
import { Engine } from "../support/engine";
import { ROOT, run, shipped, write } from "../support/project";

const RELEASED = "cd7c734";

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

  it("deployed a stack that an upgrade neither replaces nor deletes any part of", async () => {
    const sandbox = await startSandbox();
    try {
      const engine = await Engine.create(sandbox, TABLE);
      const unpack = `git archive --prefix=released/ ${RELEASED} components table | tar -x -C "$0"`;
      const { code, output } = await run("sh", ["-c", unpack, engine.folder], { cwd: ROOT });
      assert.equal(code, 0, `this test needs the repository's history: ${output}`);
      write(engine.folder, { "index.ts": program("./released/components") });
      await engine.up();

      write(engine.folder, { "index.ts": program("./components") });
      const steps = await engine.preview();
      assert.deepEqual(
        steps.filter(({ op, type }) => op !== "create" && !(op === "update" && type === "AlertPolicy")),
        [],
      );
    } finally {
      await sandbox.close();
    }
  });
});
