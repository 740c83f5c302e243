import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { cli, tempFolder } from "../support/project";

describe("reliable-pubsub init", () => {
  it("writes a stack that passes check under its own name, and keeps the package.json", async () => {
    const folder = tempFolder({ "package.json": '\ufeff{"dependencies": {"reliable-pubsub": "file:a.tgz"}}' });
    assert.equal((await cli(folder, "init", "--name", "shop")).code, 0);
    const { code, stdout, stderr } = await cli(folder, "check", "--strict");
    assert.deepEqual([code, stderr], [0, ""]);
    assert.match(stdout, /orders-processor .*strictly ordered/);
    assert.match(stdout, /staging-orders-processor/);
    assert.match(stdout, /^prod, in example-prod: 1 topic, 1 subscription/m);
    assert.deepEqual(readdirSync(join(folder, ".github/workflows")), ["deploy.yml", "preview.yml"]);
    const read = (file) => readFileSync(join(folder, file), "utf8");
    assert.match(read("index.ts"), /from "reliable-pubsub"/);
    assert.deepEqual(JSON.parse(read("package.json")).dependencies, { "reliable-pubsub": "file:a.tgz" });
  });

  it("writes the package's own table and all five workflows with --example", async () => {
    const folder = tempFolder();
    assert.equal((await cli(folder, "init", "--example")).code, 0);
    const { code, stdout } = await cli(folder, "check", "--strict");
    assert.match(stdout, /6 topics, 8 subscriptions/);
    assert.deepEqual([code, readdirSync(join(folder, ".github/workflows")).length], [0, 5]);
  });

  it("writes nothing in a project that is not Node", async () => {
    const folder = tempFolder({ "Pulumi.yaml": "name: shop\nruntime: python\n", "Pulumi.dev.yaml": "config: {}" });
    const { code, stderr } = await cli(folder, "init");
    assert.deepEqual([code, readdirSync(folder).length], [2, 2]);
    assert.match(stderr, /runtime is python, so it uses the plugin; follow .*other-languages.md/);
  });

  it("writes nothing if it would overwrite a file", async () => {
    const folder = tempFolder({ "index.ts": "mine" });
    const { code, stderr } = await cli(folder, "init");
    assert.deepEqual([code, readdirSync(folder)], [2, ["index.ts"]]);
    assert.match(stderr, /these exist: index.ts/);
  });
});
