// What a person waits for, and how they stop waiting.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { until } from "../../client/rig";
import { because, MAIN, PROJECT, World } from "../../operations/dlq/world";
import { run } from "../../support/project";

describe("a dlq command that takes long", () => {
  const world = World.perTest();

  function start(...args: string[]) {
    const env = { ...process.env, PUBSUB_EMULATOR_HOST: world.sandbox.host };
    const child = spawn(process.execPath, [MAIN, "dlq", ...args, "--project", PROJECT], { env });
    const started = { child, stderr: "", exit: once(child, "exit") };
    child.stderr.on("data", (text) => (started.stderr += text));
    return started;
  }

  it("shows peek's first groups long before the quiet period ends", async () => {
    await world.seed([{ event: "a:1", attributes: because("merchant 7 not found") }]);
    const peek = start("peek", "billing", "--wait", "10m");
    await until(() => /So far.*\n +stale-\w+: 1 message.*\n +merchant # not found/.test(peek.stderr));
    peek.child.kill("SIGINT");
    await peek.exit;
  });

  it("ends at Ctrl+C while the bucket stores its lease and answers 503", async () => {
    let writes = 0;
    world.sandbox.faults.onCall(({ name }) => name === "storage.objects.insert" && writes++);
    world.sandbox.faults.fail(
      { call: "storage.objects.insert", times: Infinity },
      { code: "UNAVAILABLE", after: true },
    );
    const peek = start("peek", "billing");
    await until(() => writes > 0);
    peek.child.kill("SIGINT");
    assert.deepEqual([await peek.exit, writes < 5], [[1, null], true], peek.stderr);
  });

  it("refuses an endless list of IDs at its limit", async () => {
    const command = `yes 1234567890 | node "$0" dlq replay billing --ids-from - --yes --project ${PROJECT}`;
    const { code, stderr } = await run("sh", ["-c", command, MAIN]);
    assert.deepEqual([code, /standard input is over 100 MB/.test(stderr)], [2, true], stderr);
  });
});
