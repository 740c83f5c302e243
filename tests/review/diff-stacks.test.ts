import assert from "node:assert/strict";
import { mkdirSync, renameSync, rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { parse } from "yaml";
import { cli, commitAll, git, stackFiles, tempFolder, write } from "../support/project";
import { oneRow } from "../support/table";

async function change(before: Record<string, string>, after: Record<string, string>) {
  const folder = tempFolder(before);
  await commitAll(folder);
  write(folder, after);
  return folder;
}
const diff = (folder: string, ...args: string[]) => cli(folder, "diff", "--base", "HEAD", ...args);

describe("reliable-pubsub diff", () => {
  it("exits 1 for a loss in a protected row, and says it once for stacks that need the same advice", async () => {
    const staging = "config:\n  gcp:project: demo-staging\n  reliable-pubsub:overrides: {protect: false}\n";
    const folder = await change(
      {
        ...stackFiles(oneRow()),
        "Pulumi.staging.yaml": staging,
        "Pulumi.prod.yaml": "config: {gcp:project: demo-prod}",
      },
      stackFiles(oneRow({ ordered: false })),
    );
    const [all, one] = await Promise.all([diff(folder), diff(folder, "--stack", "staging", "--json")]);
    assert.equal(all.code, 1);
    assert.match(
      all.stdout,
      /Blocked[^]*- `local` \(\*\*protected\*\*\), `prod` \(\*\*protected\*\*\), `staging`: `subscriptions.jobs-sub.ordered`/,
    );
    assert.equal(one.code, 0);
    assert.match(JSON.parse(one.stdout).stacks[0].changes[0].safeWay, /names it in `formerly`/);
  });

  it("says a plain rename once, with the row to paste, which then starts a move", async () => {
    const table = (subscriptions: object) => stackFiles({ ...oneRow(), namePrefix: "qa-", subscriptions });
    const old = { billing: { topic: "jobs", formerly: ["first"] } };
    const folder = await change(table(old), table({ invoices: { topic: "jobs", ackDeadline: 90 } }));
    const { code, stdout } = await diff(folder);
    assert.equal(code, 1);
    assert.equal(stdout.match(/^- /gm)?.length, 1, stdout);
    assert.match(stdout, /`subscriptions.billing` is renamed to `subscriptions.invoices`.*\n.*`migrate invoices`/);

    const pasted = parse(stdout.match(/^ {6}.*/gm)!.join("\n"));
    assert.deepEqual(pasted, { invoices: { formerly: ["first", "billing"], topic: "jobs", ackDeadline: 90 } });
    write(folder, table({ ...old, ...pasted }));
    assert.match(
      (await diff(folder)).stdout,
      /No loss found[^]*\*\*starts\*\* the move from `qa-billing` to `qa-invoices`/,
    );
  });

  it("reads the base's own table file, from a project in a subfolder", async () => {
    const inFolder = (row) => ({ "infra/rows.json": JSON.stringify(oneRow(row)) });
    const project = Object.entries(stackFiles("rows.json")).map(([file, text]) => [`infra/${file}`, text]);
    const folder = await change({ ...Object.fromEntries(project), ...inFolder({}) }, inFolder({ ackDeadline: 90 }));
    assert.match(
      (await diff(folder, "--cwd", "infra")).stdout,
      /No loss found[^]*ackDeadline` goes from `1m` to `1m30s`/,
    );
  });

  it("finds a loss behind a linked table, a moved project and a renamed stack", async () => {
    const flipped = oneRow({ ordered: false });
    const linked = tempFolder({ ...stackFiles("link.json"), "rows.json": JSON.stringify(oneRow()) });
    symlinkSync("rows.json", join(linked, "link.json"));
    await commitAll(linked);
    write(linked, { "rows.json": JSON.stringify(flipped) });

    const moved = await change(stackFiles(oneRow()), stackFiles(flipped));
    mkdirSync(join(moved, "infra"));
    for (const file of Object.keys(stackFiles({}))) renameSync(join(moved, file), join(moved, "infra", file));

    const renamed = await change(stackFiles(oneRow()), stackFiles(flipped));
    renameSync(join(renamed, "Pulumi.local.yaml"), join(renamed, "Pulumi.dev.yaml"));

    for (const folder of [linked, join(moved, "infra"), renamed])
      assert.match((await diff(folder)).stdout, /Blocked[^]*ordered` is switched off/);
  });

  it("lists the errors of a wrong table by line, as check does", async () => {
    const { code, stderr } = await diff(await change({}, stackFiles(oneRow({ retention: 7, ackDeadline: 5 }))));
    assert.equal(code, 1);
    assert.match(stderr, /retention: got 7.*\n.*ackDeadline: got 5/);
  });

  it("takes everything as new when the base has no table", async () => {
    const { code, stdout } = await diff(await change({}, stackFiles(oneRow())));
    assert.equal(code, 0);
    assert.match(stdout, /creates the subscription `jobs-sub`[^]*the base has no table/);
  });

  it("still finds a loss when the base no longer passes check", async () => {
    const { code, stdout } = await diff(
      await change(stackFiles(oneRow({ ackDeadline: 1 })), stackFiles(oneRow({ ordered: false }))),
    );
    assert.equal(code, 1);
    assert.match(stdout, /replaces[^]*the base no longer passes `check`: `Pulumi.yaml:\d+/);
  });

  it("says that it compared nothing when the base is not YAML", async () => {
    const { stdout } = await diff(await change({ "Pulumi.yaml": "name: [" }, stackFiles(oneRow())));
    assert.match(stdout, /not compared/);
    assert.doesNotMatch(stdout, /No (loss|change) found/);
  });

  it("names the limit when the base's table is far over it", async () => {
    const rows = JSON.stringify(oneRow());
    const files = { ...stackFiles("rows.json"), "rows.json": rows + " ".repeat(20e6) };
    const { code, stdout } = await diff(await change(files, { "rows.json": rows }));
    assert.equal(code, 1);
    assert.match(stdout, /not compared[^]*rows.json is over the limit of 5 MB/);
  });

  it("does not vouch for a base with a misspelt section", async () => {
    const { subscriptions: subscription, ...rest } = oneRow();
    const { stdout } = await diff(await change(stackFiles({ ...rest, subscription }), stackFiles(oneRow())));
    assert.match(stdout, /not compared/);
  });

  it("says that a removed stack file deletes nothing", async () => {
    const folder = await change(stackFiles(oneRow()), {});
    rmSync(join(folder, "Pulumi.local.yaml"));
    assert.match((await diff(folder)).stdout, /`local`: its file is removed/);
  });

  it("refuses a working tree that does not pass check", async () => {
    const { code, stdout, stderr } = await diff(
      await change(stackFiles(oneRow()), stackFiles(oneRow({ ackDeadline: 1 }))),
    );
    assert.deepEqual([code, stdout], [1, ""]);
    assert.match(stderr, /Pulumi.yaml:\d+:\d+ subscriptions.jobs-sub.ackDeadline/);
  });

  it("works in a shallow clone that has the base, and else says how to fetch it", async () => {
    const origin = await change(stackFiles(oneRow()), stackFiles(oneRow({ ackDeadline: 90 })));
    await commitAll(origin);
    const clone = tempFolder();
    await git(clone, "clone", "--depth", "1", pathToFileURL(origin).href, ".");
    const [missing, present] = await Promise.all([cli(clone, "diff", "--base", "HEAD~1"), diff(clone)]);
    assert.equal(missing.code, 2);
    assert.match(missing.stderr, /shallow.*fetch-depth: 0/);
    assert.match(present.stdout, /No change found\./);
  });

  it("needs a git repository", async () => {
    const { code, stderr } = await diff(tempFolder(stackFiles(oneRow())));
    assert.equal(code, 2);
    assert.match(stderr, /not in a git repository/);
  });
});
