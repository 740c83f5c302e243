// What holds for every shell and YAML example of the manual, with or without a test of its own.
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { join } from "node:path";
import { parse, stringify } from "yaml";
import { defineProgram } from "../../cli/program";
import { packageSchema } from "../../plugin/schema";
import { checkStacks } from "../../review/check-stacks";
import { blocksIn, callsOf, PAGES, proseOf } from "../support/manual";
import { tempProject } from "../support/project";

describe("the manual's shell examples", () => {
  it("are valid bash", () => {
    for (const { at, code } of blocksIn("sh"))
      assert.equal(spawnSync("bash", ["-n"], { input: code }).status, 0, `${at} is not valid`);
  });

  for (const { at, args } of callsOf("reliable-pubsub").filter((call) => call.args[0] !== "COMMAND"))
    it(`pass the argument parser: ${args.join(" ")}, in ${at}`, () => {
      const program = defineProgram((name) => args.includes(name)).hook("preAction", () => {
        throw new Error("accepted");
      });
      return assert.rejects(program.parseAsync(args, { from: "user" }), { message: "accepted" });
    });

  it("give a command only flags that it has, in inline code too", () => {
    const { commands } = defineProgram(() => true);
    const byName = new Map<string, (typeof commands)[number]>();
    for (const command of commands) {
      byName.set(command.name(), command);
      for (const inner of command.commands) byName.set(inner.name(), inner).set(`dlq ${inner.name()}`, inner);
    }
    // The changelog also names what is gone.
    const uses = PAGES.filter((page) => page !== "CHANGELOG.md").flatMap((page) =>
      [...proseOf(page).matchAll(/`([^`]+)`/g)].flatMap(([, code]) => {
        const command = byName.get(/^(dlq\s)?\w+/.exec(code)?.[0].replace(/\s/, " ") ?? "");
        return command ? (code.match(/--[a-z-]+/g) ?? []).map((flag) => ({ page, command, flag })) : [];
      }),
    );
    assert.notEqual(uses.length, 0);
    for (const { page, command, flag } of uses)
      assert.ok(
        command.options.some(({ long }) => long === flag),
        `${page}: ${command.name()} has no ${flag}`,
      );
  });
});

/** The rows that an example may name without showing them. */
const TABLE = {
  topics: { orders: {}, refunds: {} },
  subscriptions: { "orders-processor": { topic: "orders" }, "orders-sub": { topic: "orders" } },
};

/** A project that has the example as its stack's file, as part of Pulumi.yaml, or as its table. */
function projectWith(example: any) {
  const isStack = example.config?.["gcp:project"];
  const isTable = !example.config && !example.plugins;
  const project = { name: "shop", runtime: "nodejs", main: "index.ts", config: { table: "table.yaml" } };
  const table = {
    ...example,
    topics: { ...TABLE.topics, ...example.topics },
    subscriptions: { ...TABLE.subscriptions, ...example.subscriptions },
  };
  return tempProject({
    "Pulumi.yaml": stringify(isStack || isTable ? project : { ...project, ...example }),
    "Pulumi.local.yaml": stringify(isStack ? example : { config: { "gcp:project": "demo-shop" } }),
    "table.yaml": stringify(isTable ? table : TABLE),
    "pubsub.yaml": stringify(TABLE),
    "common.yaml": stringify({ topics: TABLE.topics }),
    "teams/billing.yaml": stringify({ subscriptions: TABLE.subscriptions }),
    "transforms/redact.js": "function redact(message) { return message; }",
  });
}

/** Pulumi's YAML host is not among the tests' programs, so a program in YAML is held to the plugin's schema. */
function assertFitsPlugin({ resources, outputs }: any) {
  const components = (packageSchema() as any).resources;
  for (const { type, properties = {} } of Object.values<any>(resources)) {
    assert.ok(type in components, `the plugin has no ${type}`);
    for (const name of Object.keys(properties)) assert.ok(name in components[type].inputProperties, name);
  }
  for (const [reference, resource, output] of JSON.stringify(outputs).matchAll(/\$\{(\w+)\.(\w+)/g))
    assert.ok(output in components[resources[resource].type].properties, reference);
}

describe("the manual's YAML examples", () => {
  for (const { at, code } of blocksIn("yaml"))
    it(`pass check, or fit the plugin: ${at}`, async () => {
      const example = parse(code);
      if (example.resources) return assertFitsPlugin(example);
      const { ok, stacks } = await checkStacks({ file: join(projectWith(example), "Pulumi.yaml") });
      assert.ok(ok, JSON.stringify(stacks[0].problems, null, 2));
    });
});
