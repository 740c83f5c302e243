import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { parse, stringify } from "yaml";
import type { Sandbox } from "../../sandbox";
import { run, shipped, stackFiles, tempFolder, tempProject, write } from "./project";

/** The stack `local` of a project, driven by the real `pulumi` on PATH against a sandbox. */
export class Engine {
  private constructor(
    readonly folder: string,
    private readonly sandbox: Sandbox,
    readonly state: string,
  ) {}

  /** Without a table, the shipped project. */
  static create(sandbox: Sandbox, table?: unknown, overrides?: unknown) {
    const folder = tempProject({
      "Pulumi.yaml": shipped("Pulumi.yaml"),
      "Pulumi.local.yaml": shipped("Pulumi.local.yaml"),
      ".gitignore": "node_modules\ncomponents\n",
    });
    return Engine.open(sandbox, folder).then((engine) =>
      table === undefined ? engine : engine.setTable(table, overrides),
    );
  }

  static async open(sandbox: Sandbox, folder: string, state = tempFolder()) {
    const engine = new Engine(folder, sandbox, state);
    write(folder, { "Pulumi.local.yaml": engine.stackFile().replaceAll("127.0.0.1:8085", sandbox.host) });
    await engine.ok("stack", "init", "local");
    return engine;
  }

  setTable(table: unknown, overrides: unknown = {}) {
    write(this.folder, { "Pulumi.yaml": stackFiles(table)["Pulumi.yaml"] });
    return this.setConfig({ "reliable-pubsub:overrides": overrides });
  }

  setConfig(config: object) {
    const stack = parse(this.stackFile());
    write(this.folder, { "Pulumi.local.yaml": stringify({ ...stack, config: { ...stack.config, ...config } }) });
    return this;
  }

  pulumi(...args: string[]) {
    const env = {
      ...this.sandbox.env,
      PULUMI_BACKEND_URL: pathToFileURL(this.state).href,
      PULUMI_CONFIG_PASSPHRASE: "",
      PULUMI_SKIP_UPDATE_CHECK: "true",
    };
    return run("pulumi", [...args, "--non-interactive"], { cwd: this.folder, env });
  }

  async ok(...args: string[]) {
    const { code, stdout, output } = await this.pulumi(...args);
    assert.equal(code, 0, `pulumi ${args.join(" ")}:\n${output.replace(/^ *(warning|[+=@] ).*\n/gm, "")}`);
    return stdout;
  }

  up(...flags: string[]) {
    return this.ok("up", "--yes", "--parallel", "64", ...flags);
  }

  /** What a preview would do, without the resources that stay the same. */
  async preview(): Promise<{ op: string; type: string; name: string }[]> {
    const { steps } = JSON.parse(await this.ok("preview", "--json", "--parallel", "64"));
    return steps
      .filter(({ op }) => op !== "same" && op !== "read")
      .map(({ op, urn }) => ({ op, type: urn.split("::")[2].split(":").at(-1), name: urn.split("::")[3] }));
  }

  private stackFile() {
    return readFileSync(join(this.folder, "Pulumi.local.yaml"), "utf8");
  }
}
