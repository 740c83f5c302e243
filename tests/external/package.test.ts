import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { parse, stringify } from "yaml";
import { startSandbox } from "../../sandbox";
import { until } from "../client/rig";
import { Engine } from "../support/engine";
import { example, examples } from "../support/manual";
import { commitAll, ROOT, run, shipped, tempFolder, write } from "../support/project";
import { REMOTE_MESSAGING } from "../support/remote";

const PLUGIN = "node_modules/reliable-pubsub/plugin";

async function ok(cwd: string, program: string, ...args: string[]) {
  const { code, stdout, output } = await run(program, args, { cwd });
  assert.equal(code, 0, `${program} ${args.join(" ")}:\n${output}`);
  return stdout;
}

/** What git would hold of the working tree, with no build. */
async function repository() {
  const folder = tempFolder();
  const files = await ok(ROOT, "git", "ls-files", "-z", "--cached", "--others", "--exclude-standard");
  for (const file of files.split("\0").filter((each) => each && existsSync(join(ROOT, each))))
    cpSync(join(ROOT, file), join(folder, file));
  await commitAll(folder);
  return folder;
}

async function tarball() {
  const folder = tempFolder();
  await ok(ROOT, "npm", "pack", "--pack-destination", folder);
  return join(folder, readdirSync(folder)[0]);
}

/** What a user's own settings would supply. */
const USER = {
  npm_config_prefer_offline: "true",
  npm_config_audit: "false",
  GIT_AUTHOR_NAME: "test",
  GIT_AUTHOR_EMAIL: "test@example.com",
  GIT_COMMITTER_NAME: "test",
  GIT_COMMITTER_EMAIL: "test@example.com",
};

const USER_CODE = `
import { DeadLetterQueue, Messaging, OrderedTopic, ReliableSubscription, type OrderedTopicArgs } from "reliable-pubsub";
import { consume, OrderedPublisher, relay } from "reliable-pubsub/client";
import { startSandbox, type Sandbox } from "reliable-pubsub/sandbox";

// @ts-expect-error If the types were missing, this would pass.
export const args: OrderedTopicArgs = { publishers: 5 };
// @ts-expect-error
export const noOptions = () => consume();
// @ts-expect-error
export const port = (sandbox: Sandbox): number => sandbox.host;
console.log([Messaging, OrderedTopic, DeadLetterQueue, ReliableSubscription, OrderedPublisher, relay, startSandbox].map((each) => typeof each).join());
`;

describe("the package, installed from its tarball into an empty folder", () => {
  const folder = tempFolder();
  const shell = (script: string, env = {}, cwd = folder) =>
    run("bash", ["-ec", script], { cwd, env: { ...USER, ...env } });
  const read = (file: string) => readFileSync(join(folder, file), "utf8");
  const other = tempFolder();
  let start: Awaited<ReturnType<typeof run>>;
  let fromGit: ReturnType<typeof run>;
  before(async () => {
    start = await shell(example("start-install"), { PACKAGE: await tarball() });
    // It goes on beside the next steps, which mostly wait.
    const install = 'npm init --yes && npm install "$PACKAGE" && npx --no -- reliable-pubsub --version';
    fromGit = shell(install, { PACKAGE: `git+${pathToFileURL(await repository()).href}` }, other);
  });

  it("passes its mock test and a rehearsal, as the manual says", () => {
    assert.equal(start.code, 0, start.output);
    assert.match(start.stdout, /1 passing[^]*\d+ checks passed, 0 failed/);
  });

  it("fails its mock test once the row's dead-letter policy is switched off", async () => {
    const table = read("Pulumi.yaml");
    write(folder, { "Pulumi.yaml": table.replace("strictOrder: true", "deadLetter: false") });
    const { code, output } = await shell("npm test");
    write(folder, { "Pulumi.yaml": table });
    assert.match(output, /1 failing[^]*orders-processor has no dead-letter policy/);
    assert.notEqual(code, 0);
  });

  it("reviews a change, as the manual says", async () => {
    const [change, undo] = [example("start-change"), example("start-undo")];
    const { code, stdout } = await shell(change);
    assert.equal(stdout, example("start-diff"));
    assert.equal(code, 1);
    assert.equal((await shell(`${undo} git diff --exit-code`)).code, 0);
  });

  it("replays a dead letter, as the manual says", async () => {
    const [serve, steps] = [example("start-sandbox"), example("start-replay")];
    write(folder, { "worker.js": example("start-worker") });
    const server = spawn("bash", ["-c", `${serve.trim()} --port 0`], { cwd: folder, detached: true });
    try {
      const [exports] = await Promise.race([
        once(server.stdout, "data"),
        once(server, "exit").then(() => assert.fail("the sandbox ended")),
      ]);
      const { code, output } = await shell(`${exports}${steps}`);
      assert.equal(code, 0, output);
      assert.match(output, /cannot parse the currency[^]*charged \[ \{ cents: 4500 \} \]/);
    } finally {
      process.kill(-server.pid!);
    }
  });

  it("runs the manual's tests under mocks", async () => {
    write(folder, {
      "mocked.ts": example("own-mocks"),
      "stack.test.ts": example("mock-stack"),
    });
    const { code, output } = await shell(`npx ts-node mocked.ts\n${example("mock-stack-command")}`);
    assert.equal(code, 0, output);
    assert.match(output, /^passed$[^]*1 passing/m);
  });

  it("gives each export, with its types, to CommonJS and to ESM, and its own test compiles", async () => {
    write(folder, { "user.cts": USER_CODE, "user.mts": USER_CODE, "own.cts": shipped("templates/stack.test.ts") });
    const { code, output } = await shell("npx --no -- tsc --strict --skipLibCheck --module nodenext *.cts *.mts");
    assert.equal(code, 0, output);
    for (const file of ["user.cjs", "user.mjs"])
      assert.match(await ok(folder, "node", file), /^(function,){6}function\n$/);
  });

  it("deploys with a real pulumi, and finds no change through the plugin, with the table in a file", async () => {
    const { resources } = JSON.parse(await ok(folder, "pulumi", "package", "get-schema", `./${PLUGIN}`));
    assert.deepEqual(Object.keys(resources), ["reliable-pubsub:index:Messaging"]);
    const sandbox = await startSandbox();
    try {
      const engine = await Engine.open(sandbox, folder);
      await engine.up("--skip-preview");
      assert.equal(Object.keys(sandbox.inventory().subscriptions).length, 2);
      const { config, ...project } = parse(read("Pulumi.yaml"));
      const [plugins, tableFile] = examples("plugin-config");
      write(folder, {
        "pubsub.yaml": stringify(config.table.value),
        "Pulumi.yaml": stringify(project) + plugins + tableFile,
        "index.ts": `${REMOTE_MESSAGING}\nexport const { topics, subscriptions, quarantineBucket } = new Messaging("messaging", {});`,
      });
      assert.deepEqual(await engine.preview(), []);
    } finally {
      await sandbox.close();
    }
  });

  it("serves the console from the sandbox, with its page", async () => {
    const command = "npx --no -- reliable-pubsub sandbox --port 0 --console --no-open";
    const server = spawn("bash", ["-c", command], { cwd: folder, detached: true });
    let said = "";
    server.stderr.on("data", (text) => (said += text));
    try {
      await until(() => /token=\S+\n/.test(said));
      const { origin, searchParams } = new URL(/console is at (\S+)/.exec(said)![1]);
      for (const file of ["", "main.js", "main.css"]) assert.equal((await fetch(`${origin}/${file}`)).status, 200);
      const headers = { authorization: `Bearer ${searchParams.get("token")}` };
      const session = await fetch(`${origin}/api/session`, { method: "POST", headers, body: "{}" });
      assert.match(await session.text(), /"server":"sandbox"/);
    } finally {
      process.kill(-server.pid!);
    }
  });

  it("is the same, file for file, when it is installed from a git URL", async () => {
    const { code, output } = await fromGit;
    assert.equal(code, 0, output);
    const installed = [folder, other].map((each) => join(each, "node_modules/reliable-pubsub"));
    // A file that only the tarball has is left over from an old build: delete dist/.
    assert.equal(await ok(other, "git", "diff", "--no-index", "--stat", "--summary", ...installed), "");
  });
});
