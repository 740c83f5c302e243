import assert from "node:assert/strict";
import { mkdirSync, readdirSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { parse } from "yaml";
import { examples } from "../../support/manual";
import { cli, commitAll, ROOT, shipped, stackFiles, tempFolder, tempProject, write } from "../../support/project";
import { oneRow } from "../../support/table";

const IMPORTS = `
  import * as pulumi from "@pulumi/pulumi";
  import * as gcp from "@pulumi/gcp";
  import { Messaging, readStackTable, ReliableSubscription } from "./components";`;
const project = (code: string, files = {}) =>
  tempProject({ ...stackFiles(undefined), "index.ts": IMPORTS + code, ...files });

async function diff(before: string, after: string, files = {}) {
  const folder = project(before, files);
  await commitAll(folder);
  write(folder, { "index.ts": IMPORTS + after });
  const { code, stdout, output } = await cli(folder, "diff", "--base", "HEAD", "--json");
  assert.ok(stdout, output);
  const [{ changes, notes }] = JSON.parse(stdout).stacks;
  return {
    code,
    notes,
    rowsToAdd: changes.flatMap(({ rowToAdd }) => (rowToAdd ? parse(rowToAdd) : [])),
    changes: changes.map(({ level, action, row, key }) => `${level} ${action} ${row} ${key}`.trim()),
  };
}

const PLAIN = `
  const topic = new gcp.pubsub.Topic("plain", { name: "plain" });
  const dead = new gcp.pubsub.Topic("dead", { name: "dead" });
  new gcp.pubsub.Subscription("drain", { topic: dead.id });
  const worker = new gcp.pubsub.Subscription("worker", { topic: topic.id, enableMessageOrdering: true, deadLetterPolicy: { deadLetterTopic: dead.id } });
  const member = pulumi.interpolate\`serviceAccount:service-\${gcp.organizations.getProjectOutput({}).number}@gcp-sa-pubsub.iam.gserviceaccount.com\`;
  new gcp.pubsub.TopicIAMMember("forward", { topic: dead.name, role: "roles/pubsub.publisher", member });`;
const ACK = `new gcp.pubsub.SubscriptionIAMMember("ack", { subscription: worker.name, role: "roles/pubsub.subscriber", member });`;

describe("the example of an existing program", () => {
  const folder = join(ROOT, "examples/existing-program");

  it("passes check, which lists what is not known", async () => {
    const { code, stderr, output } = await cli(folder, "check", "--strict");
    assert.equal(code, 0, output);
    assert.match(
      stderr,
      /not known until it is deployed: orders of StackReference organization\/platform\/prod, in billing\.topic/,
    );
    assert.match(stderr, /CryptoKey payments, in /);
  });

  it("passes a rehearsal, which lists its stand-ins", async () => {
    const { code, stdout, output } = await cli(folder, "rehearse");
    assert.equal(code, 0, output);
    assert.match(stdout, /Has a stand-in: CryptoKey payments[^]*\n12 checks passed, 0 failed/);
  });

  it("has an edit that replaces a subscription blocked, and nothing else reported", async () => {
    const program = shipped("examples/existing-program/index.ts").replace(
      /^import.*(pulumi"|reliable-pubsub");$/gm,
      "",
    );
    const edited = program
      .replace('charges: { topic: "payments",', "$& ordered: false,")
      .replace('requireOutput("orders")', 'requireOutput("refunds")');
    const config = stackFiles(undefined, { "reliable-pubsub:platform": "organization/platform/prod" });
    const { code, changes, notes } = await diff(program, edited, config);
    assert.deepEqual(changes.sort(), [
      "loss replace subscriptions.billing topic",
      "loss replace subscriptions.charges ordered",
    ]);
    assert.match(notes.join(), /only a deployment can tell `billing.topic`/);
    assert.equal(code, 1);
  });
});

describe("diff of a program", () => {
  it("blocks the removal of Messaging, though the table is the same", async () => {
    const { code, changes } = await diff('new Messaging("messaging", readStackTable());', "", stackFiles(oneRow()));
    assert.ok(changes.includes("loss delete subscriptions.jobs-sub"), changes.join());
    assert.equal(code, 1);
  });

  it("sees a filter behind an unknown topic, a transformation, a renamed grant, and a plain resource", async () => {
    const program = (filter: string, name: string, isOrdered: boolean) => `
      const platform = new pulumi.StackReference("platform");
      const account = new gcp.serviceaccount.Account("worker", { accountId: "worker" });
      new ReliableSubscription("far", { topic: platform.getOutput("orders"), filter: "${filter}" });
      new ReliableSubscription("named", { topic: "jobs", deadLetter: false, subscribers: { ${name}: account.email } });
      const change = ({ name, props, opts }) => ({ opts, props: { ...props, ...(name === "bent" && props.topic && { enableMessageOrdering: ${isOrdered} }) } });
      new ReliableSubscription("bent", { topic: "jobs" }, { transformations: [change] });
      new gcp.pubsub.Subscription("plain", { topic: "jobs", enableMessageOrdering: ${isOrdered} });
      new gcp.pubsub.Subscription("${name}", { name: "renamed", topic: "jobs" });
      new gcp.pubsub.Subscription("${name}-kept", { topic: "jobs" }, { aliases: [{ name: "first-kept" }] });
      new gcp.pubsub.Subscription("pinned", { topic: "jobs", name: ${isOrdered} ? undefined : "pinned" });
      new ReliableSubscription("far", { project: "demo-other", topic: platform.getOutput("orders") }, { parent: platform });`;
    const { changes } = await diff(program("attributes:a", "first", true), program("attributes:b", "second", false));
    assert.deepEqual(changes.filter((change) => change.startsWith("loss")).sort(), [
      "loss delete first address",
      "loss delete named/pubsub.subscriber/serviceAccount:first@demo-local.iam.gserviceaccount.com roles/pubsub.subscriber",
      "loss replace pinned name",
      "loss replace plain ordered",
      "loss replace subscriptions.bent ordered",
      "loss replace subscriptions.far filter",
    ]);
  });

  it("sees the members and channels that a row really gets, and says which replacements it cannot see", async () => {
    const program = (isNew: boolean) => `
      const isNew = ${isNew};
      const platform = new pulumi.StackReference("platform");
      const account = new gcp.serviceaccount.Account("worker", { accountId: "worker" });
      const row = (name, args = {}) => new ReliableSubscription(name, { topic: "jobs", ...args });
      const [asked, beside] = [row("asked"), row("beside")];
      if (!isNew) {
        asked.grantConsume("worker");
        beside.deadLetterQueue.grantPublish("worker");
        new gcp.pubsub.SubscriptionIAMMember("own", { subscription: "beside", role: "roles/pubsub.subscriber", member: account.member });
      }
      row("swapped", { subscribers: { worker: platform.getOutput(isNew ? "one" : "two") } });
      row("listed", { deadLetter: false, subscribers: isNew ? ["worker"] : { mine: account.email } });
      row("paged", { channels: { team: platform.getOutput(isNew ? "one" : "two") } });
      const team = platform.getOutput("team");
      row("pair", { subscribers: { first: team.apply((all) => all.first), ...(!isNew && { second: team.apply((all) => all.second) }) } });
      const role = "roles/pubsub.publisher";
      row("bound", { subscribers: ["worker"] });
      if (isNew) new gcp.pubsub.TopicIAMBinding("only", { topic: "bound-dlq", role, members: [account.member] });
      row("twin", { deadLetter: false, alerts: { backlogExpiry: !isNew } });
      new ReliableSubscription("twin", { project: "demo-other", topic: "jobs", deadLetter: false }, { parent: platform });
      row("hidden", { topic: pulumi.secret(isNew ? "one" : "two") });
      new gcp.pubsub.Topic("touchy", {}, { replaceOnChanges: ["*"] });`;
    const { changes, notes } = await diff(program(false), program(true));
    assert.deepEqual(changes.sort(), [
      "loss delete bound-dlq/pubsub.publisher/service-agent roles/pubsub.publisher",
      "loss delete listed/pubsub.subscriber/serviceAccount:mine@demo-local.iam.gserviceaccount.com roles/pubsub.subscriber",
      "other update subscriptions.beside deadLetter.publishers",
      "weakened update subscriptions.asked subscribers",
      "weakened update subscriptions.beside subscribers",
      "weakened update subscriptions.paged notificationChannels",
      "weakened update subscriptions.swapped subscribers",
      "weakened update subscriptions.twin alerts.backlogExpiry",
    ]);
    assert.match(notes.join(), /whether hidden is replaced, since its topic is a secret/);
    assert.match(notes.join(), /whether touchy is replaced, since it has `replaceOnChanges`/);
  });

  it("lists every earlier name in the row to add, also for a row that is written in code", async () => {
    const program = (ordered: boolean) => {
      const second = { topic: "jobs", formerly: "jobs-sub", ordered };
      const table = oneRow({ omit: true }, { namePrefix: "qa-", subscriptions: { second } });
      return `new Messaging("messaging", { table: ${JSON.stringify(table)} });`;
    };
    assert.deepEqual((await diff(program(true), program(false))).rowsToAdd, [
      { "jobs-sub-v3": { formerly: ["jobs-sub", "second"], ordered: false } },
    ]);
  });

  it("judges the table, and says so, when the program cannot be run", async () => {
    const { code, notes } = await diff(
      'throw new Error("no vault");',
      'throw new Error("no vault");',
      stackFiles(oneRow()),
    );
    assert.deepEqual([code, notes], [0, ["the program could not be run, so only the table was compared: `no vault`."]]);
  });

  it("judges the table, and says so, when the base has components of another version", async () => {
    const older = `new gcp.pubsub.Topic("jobs", {}, { parent: new pulumi.ComponentResource("reliable-pubsub:index:Messaging", "m") });`;
    const { code, changes, notes } = await diff(older, 'new Messaging("m", readStackTable());', stackFiles(oneRow()));
    assert.deepEqual([code, changes], [0, []]);
    assert.match(notes.join(), /only the table was compared: `its components are of another version/);
  });

  it("runs the base with its own copy of a pnpm workspace's package, as an ES module named in package.json", async () => {
    const rows = (ordered: boolean) => ({ "rows/index.js": `export default ${JSON.stringify(oneRow({ ordered }))};` });
    const top = tempFolder({
      ".gitignore": "node_modules\n",
      ...rows(true),
      "rows/package.json": '{ "name": "@shop/rows", "type": "module", "main": "index.js" }',
      "infra/package.json": '{ "type": "module", "main": "src/stack.ts" }',
      "infra/tsconfig.json": '{ "compilerOptions": { "target": "es2022", "module": "nodenext" } }',
      "infra/Pulumi.yaml": "name: shop\nruntime: nodejs\n",
      "infra/Pulumi.prod.yaml": "config: {}\n",
      "infra/src/stack.ts": `
        import * as gcp from "@pulumi/gcp";
        import { Messaging } from "reliable-pubsub";
        import table from "@shop/rows";
        const provider: gcp.Provider = await Promise.resolve(new gcp.Provider("gcp", { project: "demo-provided" }));
        new Messaging("messaging", { table }, { providers: [provider] });`,
    });
    // As pnpm lays it out: only direct dependencies, each a link.
    const links = { "@shop/rows": join(top, "rows"), "reliable-pubsub": ROOT };
    for (const name of ["@pulumi/gcp", "@pulumi/pulumi", "typescript", "ts-node"])
      links[name] = join(ROOT, "node_modules", name);
    for (const scope of ["@shop", "@pulumi"]) mkdirSync(join(top, "infra/node_modules", scope), { recursive: true });
    for (const [name, target] of Object.entries(links))
      symlinkSync(target, join(top, "infra/node_modules", name), "junction");
    await commitAll(top);
    write(top, rows(false));
    const { code, output } = await cli(top, "-C", "infra", "diff", "--base", "HEAD", "--json");
    assert.match(output, /"resource": "projects\/demo-provided\/subscriptions\/jobs-sub",[^}]*"key": "ordered"/);
    assert.equal(code, 1);
  });
});

describe("check and rehearse of a program", () => {
  it("report plain resources' faults, and fail their rehearsal with the cause", async () => {
    const folder = project(PLAIN);
    const [check, allowed, rehearsal] = await Promise.all([
      cli(folder, "check"),
      cli(folder, "check", "--allow", "missing-grant"),
      cli(folder, "rehearse"),
    ]);
    assert.deepEqual([check.code, allowed.code], [1, 0], check.output);
    assert.match(check.stderr, /error \[missing-grant\] worker-x+:[^]*warning \[can-expire\] drain-x+:/);
    assert.doesNotMatch(check.stderr, /missing-grant\] dead/);
    assert.match(rehearsal.stdout, /✗ worker-x+, poison: .*lacks roles\/pubsub.subscriber on worker/);
  });

  it("pass sound plain resources and an awaited topic, and cannot tell behind a transform", async () => {
    const changed = `new gcp.pubsub.Subscription("changed", { topic: "other", enableMessageOrdering: true,
      messageTransforms: [{ javascriptUdf: { functionName: "f", code: "function f(m) { return m; }" } }] });`;
    const awaited = `new pulumi.StackReference("platform").getOutputValue("orders")
      .then((topic) => new ReliableSubscription("far", { topic }));`;
    const { code, stdout, output } = await cli(project(PLAIN + ACK + changed + awaited), "rehearse", "--strict");
    assert.match(stdout, /far +✓ 20 in order .*✓ 1 back/, output);
    assert.match(stdout, /worker-x+ +✓ 20 in order +✓ 5 tries, 1 on drain .*- no replay filter/, output);
    assert.match(stdout, /changed-x+ +\? transform[^]* 0 failed, \d+ did not apply, 1 cannot tell/);
    assert.equal(code, 1);
  });

  it("refuse a wrong row in code, and say what they could not see", async () => {
    const awaited = `new pulumi.StackReference("platform").getOutputValue("wait")
      .then((ackDeadline) => new ReliableSubscription("one", { topic: "jobs", ackDeadline }));`;
    const [wrong, partly, blind, twice] = await Promise.all([
      cli(project('new ReliableSubscription("one", { topic: "jobs", ackDeadline: "1s" });'), "check"),
      cli(project('new gcp.pubsub.Topic("jobs", {}, { transforms: [() => undefined] });'), "check"),
      cli(project(awaited, stackFiles(oneRow())), "check"),
      cli(project('for (const topic of ["jobs", "mail"]) new ReliableSubscription("one", { topic });'), "check"),
    ]);
    assert.deepEqual([wrong.code, partly.code, blind.code, twice.code], [1, 0, 0, 1], partly.output + blind.output);
    assert.match(twice.stderr, /it declares ReliableSubscription one twice/);
    assert.match(blind.stderr, /not seen: .*only a deployment can tell one\.ackDeadline/);
    assert.match(wrong.stderr, /one\.ackDeadline: got "1s"/);
    assert.match(partly.stderr, /not seen: what its `transforms` change/);
  });

  it("take the project from an argument, and values from secrets, look-ups and other stacks", async () => {
    const config = "config: { mail: { secure: v1:x }, one: { secure: v1:y }, two: { secure: v1:z } }";
    const program = `export = async () => {
      const secret = (key) => new pulumi.Config().requireSecret(key);
      const platform = new pulumi.StackReference("platform");
      const { member } = await gcp.serviceaccount.getAccount({ accountId: "worker" });
      const endpoint = gcp.secretmanager.getSecretVersionOutput({ secret: "url" }).secretData;
      const overrides = {
        channels: { team: { type: "email", address: secret("mail") } },
        topics: { jobs: { publishers: { one: secret("one"), two: secret("two") } } },
        subscriptions: {
          far: { topic: await platform.requireOutputValue("orders"), subscribers: [member, "other"] },
          pushed: { topic: (await platform.getOutputDetails("refunds")).value, push: { endpoint } },
        },
      };
      new Messaging("messaging", { ...readStackTable(), overrides, project: "demo-given" });
    };`;
    const folder = project(program, { ...stackFiles(oneRow()), "Pulumi.local.yaml": config });
    const { code, stdout, output } = await cli(folder, "check");
    assert.match(stdout, /^local, in demo-given: 1 topic, 3 subscriptions/, output);
    assert.match(output, /orders of StackReference platform, in far\.topic/);
    assert.equal(code, 0);
  });
});

describe("init in a Pulumi project", () => {
  it("adds a table and the workflows, overwrites nothing, and prints lines that work", async () => {
    const mine = {
      "Pulumi.yaml": "name: shop\nruntime: nodejs\nmain: index.ts\nconfig:\n",
      ".github/workflows/deploy.yml": "mine",
    };
    const folder = project("", mine);
    const { code, stdout } = await cli(folder, "init");
    assert.equal(code, 0);
    for (const [file, text] of Object.entries(mine)) assert.equal(readFileSync(join(folder, file), "utf8"), text);
    assert.equal(readdirSync(join(folder, ".github/workflows")).length, 2);
    assert.match(stdout, /Left as they are: .github\/workflows\/deploy.yml/);
    assert.match(stdout, /GitHub reads .github only at the top of a repository/);

    const [config, ...program] = stdout.match(/^ {2}\S.*/gm)!;
    for (const line of [config, ...program])
      assert.ok(examples("existing-program-edit").join("").includes(line.trim()), line);
    write(folder, {
      "Pulumi.yaml": mine["Pulumi.yaml"] + config,
      "index.ts": program.join("\n").replace("reliable-pubsub", "./components"),
    });
    assert.match((await cli(folder, "check", "--strict")).output, /^local, in demo-local: 1 topic, 1 subscription/);
  });
});
