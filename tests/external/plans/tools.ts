// One description of some resources, deployed into a sandbox by a real OpenTofu or a real Pulumi.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { startSandbox, type Sandbox } from "../../../sandbox";
import { Engine } from "../../support/engine";
import { run, tempFolder, write } from "../../support/project";

/** By name: Pulumi's class, and its arguments. `@name.field` refers to another, and AGENT is Pub/Sub's agent. */
export type Resources = Record<string, [string, any, { was?: string; after?: string }?]>;

export interface Tool {
  set(resources: Resources): void;
  /** The file that has the plan. */
  plan(): Promise<string>;
  apply(): Promise<unknown>;
}

export class Tofu implements Tool {
  private isReady = false;
  constructor(
    private readonly sandbox: Sandbox,
    readonly folder = tempFolder(),
  ) {}

  set(resources: Resources) {
    const snake = (text: string) =>
      text
        .replace("IAM", "Iam")
        .replace(/(?<=.)[A-Z]/g, "_$&")
        .toLowerCase();
    const typeOf = (name: string) => `google_${snake(resources[name][0].replace(".", ""))}`;
    const text = (value: string) =>
      value
        .replace(/^@(\w+)\.(\w+)$/, (_, name, field) => `\${${typeOf(name)}.${name}.${field}}`)
        .replace("AGENT", "${local.agent}");
    const spell = (value: any): any => {
      if (typeof value !== "object") return typeof value === "string" ? text(value) : value;
      return Array.isArray(value)
        ? value.map(spell)
        : Object.fromEntries(Object.entries(value).map(([key, each]) => [snake(key), spell(each)]));
    };
    const all = Object.entries(resources);
    const configuration = {
      provider: { google: { project: "demo-local" } },
      data: { google_project: { this: {} } },
      locals: {
        agent: "serviceAccount:service-${data.google_project.this.number}@gcp-sa-pubsub.iam.gserviceaccount.com",
      },
      resource: all.map(([name, [, args, { after } = {}]]) => ({
        [typeOf(name)]: { [name]: { ...spell(args), depends_on: after && [`${typeOf(after)}.${after}`] } },
      })),
      moved: all.flatMap(([name, [, , { was } = {}]]) =>
        was ? { from: `${typeOf(name)}.${was}`, to: `${typeOf(name)}.${name}` } : [],
      ),
    };
    write(this.folder, { "main.tf.json": JSON.stringify(configuration) });
  }

  tofu(...args: string[]) {
    return run("tofu", args, { cwd: this.folder, env: { SANDBOX_URL: this.sandbox.url } });
  }

  async ok(...args: string[]) {
    const { code, stdout, stderr } = await this.tofu(...args);
    assert.equal(code, 0, `tofu ${args.join(" ")}: ${stderr}`);
    return stdout;
  }

  async plan() {
    this.isReady ||= Boolean(await this.ok("init"));
    await this.ok("plan", "-out=tfplan");
    write(this.folder, { "plan.json": await this.ok("show", "-json", "tfplan") });
    return `${this.folder}/plan.json`;
  }

  /** A new address for one name is created and deleted at once, so the first try may find the name taken. */
  async apply() {
    if (!this.isReady) await this.plan();
    const { code } = await this.tofu("apply", "-parallelism=64", "tfplan");
    // A refresh would put back a grant that the plan under test has lost.
    if (code !== 0) await this.ok("apply", "-parallelism=64", "-auto-approve", "-refresh=false");
  }
}

/** The JSON of the plan that would create these files' resources in the project demo-shop. */
export async function firstPlan(files: Record<string, string>) {
  const sandbox = await startSandbox();
  try {
    const folder = tempFolder({ ...files, "provider.tf": 'provider "google" { project = "demo-shop" }' });
    return JSON.parse(readFileSync(await new Tofu(sandbox, folder).plan(), "utf8"));
  } finally {
    await sandbox.close();
  }
}

const PROGRAM = `
  const pulumi = require("@pulumi/pulumi");
  const { number } = require("@pulumi/gcp/organizations").getProjectOutput({});
  const agent = pulumi.interpolate\`serviceAccount:service-\${number}@gcp-sa-pubsub.iam.gserviceaccount.com\`;
  const made = {};
  const fill = (_, value) => {
    const [, name, field] = /^@(\\w+)\\.(\\w+)$/.exec(typeof value === "string" ? value : "") ?? [];
    if (typeof value === "string" && value.includes("AGENT")) return agent.apply((member) => value.replace("AGENT", member));
    return name ? made[name][field] : value;
  };
  for (const [name, [type, args, { was, after } = {}]] of Object.entries(require("./resources.json"))) {
    const [module, kind] = type.replace("project.", "projects.").split(".");
    const options = { aliases: was && [{ name: was }], dependsOn: made[after], deleteBeforeReplace: true };
    made[name] = new (require("@pulumi/gcp/" + module)[kind])(name, JSON.parse(JSON.stringify(args), fill), options);
  }`;

export async function pulumiOn(sandbox: Sandbox): Promise<Tool> {
  const engine = await Engine.create(sandbox);
  write(engine.folder, { "index.ts": PROGRAM });
  return {
    set: (resources) => write(engine.folder, { "resources.json": JSON.stringify(resources) }),
    apply: () => engine.up("--refresh", "--skip-preview"),
    async plan() {
      const flags = ["--json", "--show-sames", "--show-replacement-steps", "--refresh", "--parallel", "64"];
      write(engine.folder, { "plan.json": await engine.ok("preview", ...flags) });
      return `${engine.folder}/plan.json`;
    },
  };
}

export const TOOLS = { OpenTofu: async (sandbox: Sandbox): Promise<Tool> => new Tofu(sandbox), Pulumi: pulumiOn };
