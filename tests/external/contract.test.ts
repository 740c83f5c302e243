import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { text } from "node:stream/consumers";
import { startSandbox } from "../../sandbox";
import { type Program, startPubSubEmulator } from "../../scripts/programs";
import { PROJECT, useSandbox } from "../sandbox/harness";
import { ROOT, run } from "../support/project";
import { Project } from "./contract/project";
import { declareContract } from "./contract/suite";

/** The emulator has no IAM, so the cases that it shares make no grants. Here the agent has them on the project. */
async function startGrantedSandbox(): Promise<Program> {
  const sandbox = await startSandbox();
  const body = JSON.stringify({ policy: { bindings: [{ role: "roles/pubsub.admin", members: ["allUsers"] }] } });
  await fetch(`${sandbox.url}/v1/projects/demo-contract:setIamPolicy`, { method: "POST", body });
  return { host: sandbox.host, stop: () => sandbox.close() };
}

for (const [name, start] of Object.entries({
  "the sandbox": startGrantedSandbox,
  "Google's emulator": startPubSubEmulator,
})) {
  describe(`Pub/Sub contract, as far as the emulator has it: ${name}`, () => {
    const project = new Project();
    let server: Program | undefined;
    before(async () => project.connect("demo-contract", (server = await start()).host));
    after(async () => {
      await project.close();
      await server?.stop();
    });
    declareContract(project, "emulator");
  });
}

describe("npm run test:google, against the sandbox", () => {
  const h = useSandbox({ clock: Date.now });
  // Its build step is left out, since other tests are running the build.
  const testGoogle = (...args: string[]) =>
    run("npm", ["run", "--silent", "--ignore-scripts", "test:google", "--", ...args], {
      cwd: ROOT,
      env: h.sandbox.env,
    });

  it("prints that each assumption held, and touches nothing but what it made", async () => {
    const before = h.sandbox.inventory();
    h.sandbox.actAs(undefined);
    const { code, output } = await testGoogle("demo-test");
    assert.equal(code, 0, output);
    assert.match(output, /not Google Cloud[^]*held +sends a replay to its own[^]*\n(\d\d) of \1 held/);
    assert.deepEqual(h.sandbox.inventory(), before);
    const used = Object.values(h.sandbox.permissionsUsed()).flat();
    const others = used.filter(
      (name) => !/\/reliable-pubsub-test-|\/(alertPolicies|notificationChannels)\//.test(name),
    );
    assert.deepEqual([...new Set(others)], [PROJECT]);
  });

  it("tells a failure from what it cannot tell, exits 1, and still removes what it made", async () => {
    await h.grant(PROJECT, "pubsub.admin", await h.agent());
    h.sandbox.faults.fail({ call: "Seek", times: Infinity }, { code: "PERMISSION_DENIED" });
    h.sandbox.faults.fail({ call: "CreateSchema" }, { code: "PERMISSION_DENIED", after: true });
    const before = h.sandbox.inventory();
    const { code, output } = await testGoogle("demo-test");
    assert.match(output, /FAILED +seeks an ordered[^]*CANNOT TELL +shows the agent's missing grants/);
    assert.deepEqual([code, h.sandbox.inventory()], [1, before]);
  });

  it("removes what it made when it is interrupted", async () => {
    const before = h.sandbox.inventory();
    const args = ["-r", "ts-node/register", "tests/external/contract/google.ts", "demo-test"];
    const child = spawn(process.execPath, args, { cwd: ROOT, env: { ...process.env, ...h.sandbox.env } });
    h.sandbox.faults.onCall(({ name }) => name === "Publish" && child.kill("SIGINT"));
    const [output, [code]] = await Promise.all([text(child.stdout), once(child, "exit")]);
    assert.doesNotMatch(output, /Alerts/);
    assert.deepEqual([code, h.sandbox.inventory()], [1, before]);
  });

  it("asks for a project, and calls nothing without one", async () => {
    let calls = 0;
    h.sandbox.faults.onCall(() => calls++);
    const { code, stderr } = await testGoogle();
    assert.deepEqual([code, stderr.startsWith("Usage:"), calls], [2, true, 0]);
  });
});
