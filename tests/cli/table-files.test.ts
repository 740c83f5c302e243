import assert from "node:assert/strict";
import { cli, commitAll, stackFiles, tempFolder, write } from "../support/project";

const FILES = {
  ...stackFiles(["common.yaml", "teams/*.yaml"]),
  "common.yaml": "channels:\n  team: { type: email, address: team@example.com }\ntopics:\n  jobs:\n",
  "teams/billing.yaml": "subscriptions:\n  billing:\n    topic: jobs\n",
  "teams/mail.yaml": "\ufeff# Mail\r\nsubscriptions:\r\n  mail:\r\n    topic: jobs\r\n",
};

describe("a table in several files", () => {
  it("is one table", async () => {
    const { code, stdout } = await cli(tempFolder(FILES), "check", "--strict");
    assert.match(stdout, /1 topic, 2 subscriptions/);
    assert.equal(code, 0);
  });

  for (const [what, files, said] of [
    [
      "a wrong value",
      { "teams/more.yaml": "subscriptions:\n  more:\n    topic: jobs\n    ackDeadline: 5\n" },
      /^teams\/more.yaml:4:5 .*got 5/,
    ],
    [
      "a row that stands twice",
      { "teams/more.yaml": "subscriptions:\n  billing: { topic: jobs }\n" },
      /^teams\/more.yaml:2:3 .*also written at teams\/billing.yaml:2/,
    ],
    [
      "defaults in two files",
      { "teams/a.yaml": "defaults: { ackDeadline: 20s }", "teams/b.yaml": "defaults: { ackDeadline: 30s }" },
      /^teams\/b.yaml:1:1 defaults: .*teams\/a.yaml:1; write fileDefaults/,
    ],
    [
      "a wrong value in the second file's defaults",
      { "teams/a.yaml": "fileDefaults: { ackDeadline: 20s }", "teams/b.yaml": "\nfileDefaults: { ackDeadline: 5 }" },
      /^teams\/b.yaml:2:17 fileDefaults.ackDeadline: got 5/,
    ],
    [
      "a conflict that a row inherits from its file",
      {
        "teams/a.yaml": "fileDefaults: { alerts: { channels: team } }",
        "teams/b.yaml": "subscriptions: { bills: { topic: jobs } }\nfileDefaults: { alerts: { channels: taem } }",
      },
      /^teams\/b.yaml:2:27 subscriptions.bills.alerts.channels: got "taem"/,
    ],
    ["a pattern that finds nothing", stackFiles(["common.yaml", "team/*.yaml"]), /no file matches "team\/\*.yaml"/],
  ] as const)
    it(`names the place of ${what}`, async () => {
      const { code, stderr } = await cli(tempFolder({ ...FILES, ...files }), "check");
      assert.match(stderr, said);
      assert.equal(code, 1);
    });

  it("serves check, diff and role in a Python project, whose program they do not run", async () => {
    const project = "name: reliable-pubsub\nruntime: python\nconfig: { table: { value: [common.yaml, teams/*.yaml] } }";
    const folder = tempFolder({ ...FILES, "Pulumi.yaml": project, "__main__.py": "" });
    await commitAll(folder);
    write(folder, { "teams/mail.yaml": `${FILES["teams/mail.yaml"]}fileDefaults: { ordered: false }` });
    const check = await cli(folder, "check", "--strict");
    assert.match(check.output, /2 subscriptions[^]*its runtime is python/);
    const diff = await cli(folder, "diff", "--base", "HEAD");
    assert.match(diff.stdout, /Blocked[^]*subscriptions.mail.ordered.*teams\/mail.yaml:5/);
    assert.deepEqual([check.code, diff.code], [0, 1]);
    assert.match((await cli(folder, "role")).stdout, /- serviceusage.operations.get/);
  });

  it("has each change at its file and line, and none for a row that only moved", async () => {
    const folder = tempFolder(FILES);
    await commitAll(folder);
    write(folder, {
      "teams/billing.yaml": "",
      "teams/mail.yaml": "subscriptions:\n  billing: { topic: jobs }\n  mail:\n    topic: jobs\n    ordered: false\n",
    });
    const { changes } = JSON.parse((await cli(folder, "diff", "--base", "HEAD", "--json")).stdout).stacks[0];
    assert.deepEqual(
      changes.map(({ key, position }) => [key, position.file, position.line]),
      [["ordered", "teams/mail.yaml", 5]],
    );
  });
});
