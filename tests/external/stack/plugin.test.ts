import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { startSandbox, type Sandbox } from "../../../sandbox";
import { Engine } from "../../support/engine";
import { callsOf, example } from "../../support/manual";
import { ROOT, run, stackFiles, tempFolder, write } from "../../support/project";
import { pluginsOf, REMOTE_MESSAGING } from "../../support/remote";
import { errorsOf, oneRow } from "../../support/table";

const PLUGIN = join(ROOT, "plugin");

const TABLE = `
  import { Topic } from "@pulumi/gcp/pubsub";
  import { RandomId } from "@pulumi/random";
  const legacy = new Topic("legacy", { name: "legacy" });
  const build = new RandomId("build", { byteLength: 4 }).hex;
  const member = (role) => pulumi.interpolate\`\${role}-\${build}\`;
  const table = {
    protect: false,
    labels: { build },
    channels: { team: { type: "email", address: "team@example.com" } },
    topics: { jobs: { schema: { type: "avro", file: "job.avsc", encoding: "binary" } }, spare: null },
    subscriptions: {
      "jobs-sub": { topic: "jobs", subscribers: { worker: member("worker") }, deadLetter: { maxAttempts: 7 } },
      hook: { topic: legacy.id, push: { endpoint: pulumi.secret("https://example.com/" + "s3cr3t"), serviceAccount: "pusher" } },
    },
  };
  const messaging = new Messaging("messaging", { table });`;

const REMOTE = `${REMOTE_MESSAGING}${TABLE}
  messaging.call("grantPublish", { topic: "jobs", members: { sender: member("sender") } });
  messaging.call("grantConsume", { subscription: "jobs-sub", members: { helper: "helper" } });
  export const { topics, subscriptions, quarantineBucket } = messaging;`;

const IN_TYPESCRIPT = `
  import * as pulumi from "@pulumi/pulumi";
  import { Messaging } from "./components";${TABLE}
  messaging.topics.jobs.grantPublish({ sender: member("sender") });
  messaging.subscriptions["jobs-sub"].grantConsume({ helper: "helper" });
  export const { topics, subscriptions, quarantineBucket } = messaging.outputs;`;

describe("the plugin, under a real pulumi", () => {
  let sandbox: Sandbox;
  let engine: Engine;
  let planned: Awaited<ReturnType<Engine["preview"]>>;
  let output: string;
  const stackOutputs = async () => JSON.parse(await engine.ok("stack", "output", "--json", "--show-secrets"));
  const errorOf = async (program: string) => {
    write(engine.folder, { "index.ts": REMOTE_MESSAGING + program });
    const { code, output } = await engine.pulumi("preview");
    assert.notEqual(code, 0);
    return output;
  };

  before(async () => {
    sandbox = await startSandbox();
    engine = await Engine.create(sandbox);
    const project = stackFiles(undefined)["Pulumi.yaml"] + pluginsOf(PLUGIN);
    write(engine.folder, { "Pulumi.yaml": project, "index.ts": REMOTE, "job.avsc": '"string"' });
    planned = await engine.preview();
    output = await engine.up("--skip-preview", "--diff");
  });
  after(() => sandbox.close());

  it("shows every resource in a first preview, in which the Outputs are not known", async () => {
    const { resources } = JSON.parse(await engine.ok("stack", "export")).deployment;
    const made = resources.map(({ urn }) => urn.split("::")[3]).filter((name) => !name.startsWith("default"));
    assert.deepEqual(planned.map(({ name }) => name).sort(), made.sort());
  });

  it("deploys the Outputs, a file of the project, a row with no value, and the methods' grants", () => {
    const { topics, subscriptions, iam: policies } = sandbox.inventory() as any;
    const at = (path: string) => `projects/demo-local/${path}`;
    const { build } = topics[at("topics/spare")].labels;
    const account = (id: string) => `serviceAccount:${id}@demo-local.iam.gserviceaccount.com`;
    assert.match(build, /^[\da-f]{8}$/);
    assert.equal(subscriptions[at("subscriptions/hook")].topic, at("topics/legacy"));
    assert.equal(subscriptions[at("subscriptions/hook")].pushConfig.pushEndpoint, "https://example.com/s3cr3t");
    assert.deepEqual(policies[at("topics/jobs")], { "roles/pubsub.publisher": [account(`sender-${build}`)] });
    assert.deepEqual(policies[at("schemas/jobs-schema")], {
      "roles/pubsub.viewer": [account("helper"), account(`worker-${build}`)],
    });
  });

  it("keeps a secret out of the output and the state", () => {
    const files = readdirSync(engine.state, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
    const state = files.map((file) => readFileSync(join(file.parentPath, file.name), "utf8")).join();
    assert.match(state, /pushEndpoint/);
    assert.doesNotMatch(state + output, /s3cr3t/);
  });

  it("previews no change", async () => assert.deepEqual(await engine.preview(), []));

  it("has the resources and the outputs of the TypeScript component", async () => {
    const outputs = await stackOutputs();
    assert.equal(outputs.subscriptions["jobs-sub"].deliveryLimit, 7);
    write(engine.folder, { "index.ts": IN_TYPESCRIPT });
    await engine.up("--skip-preview", "--expect-no-changes");
    assert.deepEqual(await stackOutputs(), outputs);
  });

  it("gives a mistake the message that TypeScript gets", async () => {
    const table = oneRow({ ackDeadline: 1, retension: "1d" });
    const said = await errorOf(`
      const table = ${JSON.stringify(table)};
      new Messaging("messaging", { table: { ...table, dashboard: pulumi.secret(true) } });`);
    assert.equal(errorsOf(table).length, 2);
    for (const error of [...errorsOf(table), "dashboard: got an Output"]) assert.ok(said.includes(error), said);
  });

  it("fails a preview for a grant on a row that is not there", async () => {
    const program = `new Messaging("other", { table: { topics: { mail: {} } } }).call("grantPublish", { topic: "male", members: {} });`;
    assert.match(await errorOf(program), /topic: got "male", use the name of a row: mail/);
  });
});

describe("the plugin's SDK", () => {
  it("is generated for Python, byte-compiles, and has each class, method and keyword that the guide uses", async () => {
    const out = tempFolder();
    const generated = await run("pulumi", ["package", "gen-sdk", PLUGIN, "--language", "python", "--out", out]);
    assert.equal(generated.code, 0, generated.output);
    const program = example("plugin-python");
    write(out, { "program.py": program });
    const { code, output } = await run("python3", ["-m", "compileall", "-q", out]);
    assert.deepEqual([code, output], [0, ""]);
    const sdk = ["_inputs.py", "messaging.py"].map((file) => join(out, "python/pulumi_reliable_pubsub", file));
    const compared = await run("python3", [join(__dirname, "sdk-names.py"), join(out, "program.py"), ...sdk]);
    assert.equal(compared.code, 0, compared.output);
  });
});

describe("the manual's pulumi commands", () => {
  it("name commands and flags that pulumi has", async () => {
    for (const { at, args } of callsOf("pulumi")) {
      // With --help, pulumi parses the flags and does nothing. An unknown command gets the help of its parent.
      const { code, output } = await run("pulumi", [...args, "--help"]);
      const words = args.slice(0, ["stack", "package"].includes(args[0]) ? 2 : 1).join(" ");
      assert.ok(code === 0 && output.includes(`Usage:\n  pulumi ${words} `), `${at}: ${output}`);
    }
  });
});
