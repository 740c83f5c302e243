import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { startSandbox } from "../../sandbox";
import { Engine } from "../support/engine";
import { examples } from "../support/manual";
import { commitAll, ROOT, run, tempFolder, write } from "../support/project";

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

const SOURCES = {
  async tarball() {
    const folder = tempFolder();
    await ok(ROOT, "npm", "pack", "--pack-destination", folder);
    return join(folder, readdirSync(folder)[0]);
  },
  "git URL": async () => `git+${pathToFileURL(await repository()).href}`,
};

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

for (const [source, make] of Object.entries(SOURCES)) {
  describe(`the package, installed from a ${source} into an empty folder`, () => {
    const folder = tempFolder();
    const shell = (script: string, env = {}) => run("bash", ["-ec", script], { cwd: folder, env: { ...USER, ...env } });
    let start: Awaited<ReturnType<typeof run>>;
    before(async () => {
      start = await shell(examples("docs/start.md", "sh", "1. Start your own stack")[0], { PACKAGE: await make() });
    });

    it("passes a rehearsal, as the manual says", () => {
      assert.equal(start.code, 0, start.output);
      assert.match(start.stdout, /\d+ checks passed, 0 failed/);
    });

    // Both sources give the same files, so the rest of the guide is followed from one.
    if (source === "tarball") {
      it("reviews a change, as the manual says", async () => {
        const [change, undo] = examples("docs/start.md", "sh", "2. Review a change");
        const { code, stdout } = await shell(change);
        assert.equal(stdout, examples("docs/start.md", "text")[0]);
        assert.equal(code, 1);
        assert.equal((await shell(`${undo} git diff --exit-code`)).code, 0);
      });

      it("replays a dead letter, as the manual says", async () => {
        const [serve, steps] = examples("docs/start.md", "sh", "3. Replay a dead letter");
        write(folder, { "worker.js": examples("docs/start.md", "js")[0] });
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

      it("deploys with a real pulumi", async () => {
        const sandbox = await startSandbox();
        try {
          await (await Engine.open(sandbox, folder)).up();
          assert.equal(Object.keys(sandbox.inventory().subscriptions).length, 16);
        } finally {
          await sandbox.close();
        }
      });
    }

    it("gives each export, with its types, to CommonJS and to ESM", async () => {
      write(folder, { "user.cts": USER_CODE, "user.mts": USER_CODE });
      await ok(
        folder,
        "npx",
        "--no",
        "--",
        "tsc",
        "--strict",
        "--skipLibCheck",
        "--module",
        "nodenext",
        "user.cts",
        "user.mts",
      );
      for (const file of ["user.cjs", "user.mjs"])
        assert.match(await ok(folder, "node", file), /^(function,){6}function\n$/);
    });
  });
}
