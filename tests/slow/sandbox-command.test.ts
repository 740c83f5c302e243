import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { cli, ROOT, run, stackFiles, tempProject } from "../support/project";
import { oneRow } from "../support/table";

describe("reliable-pubsub sandbox", () => {
  it("serves a deployed stack under one member's roles, prints the variables, and stops cleanly", async () => {
    const cwd = tempProject(stackFiles(oneRow({ subscribers: "worker" })));
    const args = ["sandbox", "--stack", "local", "--port", "0", "--as", "worker", "--harsh", "--seed", "3"];
    const child = spawn(process.execPath, [join(ROOT, "dist/cli/main.js"), ...args], { cwd });
    try {
      const exports = String(await once(child.stdout, "data"));
      const [, host, port] = /^export PUBSUB_EMULATOR_HOST=(127\.0\.0\.1:(\d+))$/m.exec(exports)!;
      const outputs = JSON.parse((await run("bash", ["-ec", `${exports}printenv MESSAGING`])).stdout);
      assert.deepEqual(outputs, JSON.parse(readFileSync(join(cwd, "sandbox-outputs.json"), "utf8")));
      assert.deepEqual(outputs.topics, { jobs: "projects/demo-local/topics/jobs" });
      assert.equal(outputs.subscriptions["jobs-sub"].drain, "projects/demo-local/subscriptions/jobs-dlq-sub");
      assert.match(outputs.quarantineBucket, /^demo-local-quarantine-[\da-f]{8}$/);
      const pull = async (name) => {
        const body = JSON.stringify({ maxMessages: 1, returnImmediately: true });
        return (
          await fetch(`http://${host}/v1/projects/demo-local/subscriptions/${name}:pull`, { method: "POST", body })
        ).status;
      };
      assert.deepEqual([await pull("jobs-sub"), await pull("jobs-dlq-sub")], [200, 403]);
      const wrong = await cli(cwd, "sandbox", "--harsh", "duplicates,rude");
      assert.deepEqual([wrong.code, /Use some of: longPolls/.test(wrong.stderr)], [2, true]);
      const second = await cli(cwd, "sandbox", "--port", port);
      assert.equal(second.code, 1);
      assert.match(second.stderr, new RegExp(`${port}.*in use`));
    } finally {
      child.kill("SIGINT");
    }
    assert.deepEqual(await once(child, "exit"), [0, null]);
  });
});
