// TABLE_CASES names a second folder like cases/, to try tables from outside the repository too.
import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { parse } from "yaml";
import { startSandbox, type Sandbox } from "../../../sandbox";
import { merge } from "../../../table/layers";
import { Engine } from "../../support/engine";
import { cli, shipped, stackFiles, tempFolder, tempProject, write } from "../../support/project";

const FOLDERS = [join(__dirname, "cases"), process.env.TABLE_CASES ?? []].flat();
const filesIn = (name: string) =>
  FOLDERS.flatMap((folder) =>
    readdirSync(join(folder, name)).map((file) => ({ file, text: readFileSync(join(folder, name, file), "utf8") })),
  );

/** Tries the config keys `table0`, `table1` and so on, and prints what each throws. */
const TRY_EACH = `
  import * as pulumi from "@pulumi/pulumi";
  import { Messaging } from "./components";
  for (let index = 0, table; (table = new pulumi.Config().getObject("table" + index)); index++) {
    try {
      new Messaging("messaging" + index, { table });
    } catch (error) {
      if (pulumi.RunError.isInstance(error)) console.log("refused " + index + ": " + JSON.stringify(error.message));
    }
  }`;

const DEPLOY_EACH = `
  import * as pulumi from "@pulumi/pulumi";
  import { Messaging } from "./components";
  for (let index = 0, table; (table = new pulumi.Config().getObject("table" + index)); index++) {
    const overrides = { namePrefix: "case" + index + "-" };
    new Messaging("messaging" + index, { project: "demo-case-" + index, table, overrides });
  }`;

/** A project file with these config keys. They stay text, so that Pulumi's own YAML reader sees every spelling. */
function projectWith(tables: Record<string, string>) {
  const keys = Object.entries(tables).map(([key, text]) => `  ${key}:\n    value:\n${text.replace(/^/gm, "      ")}`);
  return `name: reliable-pubsub\nruntime: nodejs\nmain: index.ts\nconfig:\n${keys.join("\n")}\n`;
}

describe("the tables among the cases", () => {
  let sandbox: Sandbox;
  before(async () => (sandbox = await startSandbox()));
  after(() => sandbox.close());

  describe("that are wrong", () => {
    const cases = FOLDERS.flatMap((folder) => parse(readFileSync(join(folder, "refused.yaml"), "utf8")));
    const tables = cases.map(({ row, table }) =>
      merge({ topics: { jobs: {} }, subscriptions: { "jobs-sub": { topic: "jobs", ...row } } }, table),
    );
    let engine: Engine;
    let preview: string;
    before(async () => {
      engine = await Engine.create(sandbox, tables[0]);
      engine.setConfig(Object.fromEntries(tables.map((table, index) => [`reliable-pubsub:table${index}`, table])));
      write(engine.folder, { "index.ts": TRY_EACH });
      preview = await engine.ok("preview");
    });

    it("declare nothing, and fail a preview without a stack trace", async () => {
      assert.doesNotMatch(preview, /gcp:\w+:\w+|reliable-pubsub:index/);
      write(engine.folder, { "index.ts": shipped("index.ts") });
      const { code, output } = await engine.pulumi("preview");
      assert.notEqual(code, 0);
      assert.ok(output.includes(cases[0].names[0]), output);
      assert.doesNotMatch(output, /gcp:\w+:\w+|^\s+at /m);
    });

    for (const [index, { why, names }] of cases.entries()) {
      it(`are refused by check and by the program: ${why}`, async () => {
        const check = await cli(tempFolder(stackFiles(tables[index])), "check");
        assert.equal(check.code, 1);
        assert.match(check.stderr, /^Pulumi\.yaml:\d+:\d+ /);
        const [, refusal = '""'] = new RegExp(`refused ${index}: (.*)`).exec(preview) ?? [];
        for (const output of [check.output, JSON.parse(refusal)])
          for (const name of names) assert.ok(output.includes(name), `${name} in ${output}`);
      });
    }
  });

  // Each says in its first line what it expects.
  for (const { file, text } of filesIn("next/tables")) {
    it(`get their verdict: ${file}`, async () => {
      const project = tempProject({ ...stackFiles(file), [file]: text });
      const { ok, stacks } = JSON.parse((await cli(project, "check", "--json")).stdout);
      const isRefused = text.startsWith("# expect: refused");
      assert.equal(ok, !isRefused, JSON.stringify(stacks[0].problems));
      if (isRefused) assert.equal(stacks[0].problems.length, Object.keys(parse(text).topics).length);
      else if (/^.*rehears/.test(text)) assert.match((await cli(project, "rehearse")).output, / 0 failed/);
    });
  }

  // An engine spends most of its time waiting for grants, so one deploys them all, each under a prefix of its own.
  describe("that are accepted", () => {
    const cases = filesIn("accepted");
    let changes: Awaited<ReturnType<Engine["preview"]>>;
    before(async () => {
      const engine = await Engine.create(sandbox);
      write(engine.folder, {
        "Pulumi.yaml": projectWith(Object.fromEntries(cases.map(({ text }, index) => [`table${index}`, text]))),
        "index.ts": DEPLOY_EACH,
      });
      for (const { text } of cases)
        for (const [path] of text.matchAll(/projects\/[\w-]+\/topics\/[\w-]+/g))
          await fetch(`${sandbox.url}/v1/${path}`, { method: "PUT", body: "{}" });
      await engine.up();
      changes = await engine.preview();
    });

    it("show no change once they are deployed", () => assert.deepEqual(changes, []));

    for (const [index, { file, text }] of cases.entries()) {
      it(`deploy, and pass a rehearsal or say why not: ${file}`, async () => {
        const project = tempProject({ ...stackFiles(undefined), "Pulumi.yaml": projectWith({ table: text }) });
        const { rows } = JSON.parse((await cli(project, "rehearse", "--json")).stdout);
        const { topics, subscriptions } = sandbox.inventory();
        const path = (kind: string, name = "") => `projects/demo-case-${index}/${kind}/case${index}-${name}`;
        assert.ok(Object.keys(topics).some((name) => name.startsWith(path("topics"))));
        for (const { subscription } of rows)
          assert.ok(subscriptions[path("subscriptions", subscription)], subscription);
        const failures = rows.flatMap(({ cells }) => Object.values(cells)).filter(({ status }) => status === "failed");
        for (const { detail } of failures) assert.match(detail, /no message can match/);
      });
    }
  });
});
