import assert from "node:assert/strict";
import { mockStack } from "../../rehearsal/testing";
import { onDisk } from "../../table/files/folder";
import { TableFiles } from "../../table/files/table-files";
import { examples } from "../support/manual";
import { stackFiles, tempFolder, tempProject } from "../support/project";
import { errorsOf, oneRow, planOf, resolve, rowOf } from "../support/table";

function joined(files: Record<string, object>) {
  const texts = Object.entries(files).map(([name, content]) => [`${name}.json`, JSON.stringify(content)]);
  return new TableFiles(onDisk(tempFolder(Object.fromEntries(texts))), ["*.json"]).value;
}

describe("fileDefaults", () => {
  const table = joined({
    common: oneRow({}, { defaults: { topic: "jobs", ackDeadline: 20, retention: "5d" } }),
    team: { fileDefaults: { ackDeadline: 30 }, subscriptions: { inherits: {}, own: { ackDeadline: 50 } } },
  });
  const deadlines = (overrides?: object) =>
    Object.fromEntries(planOf(table, overrides).subscriptions.map(({ row, ackDeadline }) => [row, ackDeadline]));

  it("stand above defaults and below the row, for the rows of their file alone", () => {
    assert.deepEqual(deadlines({ subscriptions: { added: {} } }), { added: 20, inherits: 30, "jobs-sub": 20, own: 50 });
    assert.equal(planOf(table).subscriptions[0].retention, 5 * 86_400);
  });

  it("yield to a stack's overrides, of the row or of the defaults", () => {
    assert.equal(deadlines({ subscriptions: { inherits: { ackDeadline: 45 } } }).inherits, 45);
    assert.deepEqual(deadlines({ defaults: { ackDeadline: 40 } }), { inherits: 40, "jobs-sub": 40, own: 50 });
  });

  it("hold for every row of a table in one piece", () =>
    assert.equal(rowOf({}, { fileDefaults: { ackDeadline: 30 } }).ackDeadline, 30));

  it("accept a warning only for their own rows", () => {
    const team = { fileDefaults: { allow: "no-retry" }, subscriptions: { mine: { topic: "jobs", retry: false } } };
    const { problems } = resolve(joined({ common: oneRow({ retry: false }), team }));
    const warned = problems.filter(({ code }) => code === "no-retry").map(({ path }) => path[1]);
    assert.deepEqual(warned, ["jobs-sub"]);
  });

  it("name their file in an error that has no line, and are refused among overrides", () => {
    const wrong = joined({ common: oneRow(), team: { fileDefaults: { ackDeadline: 1 } } });
    assert.deepEqual(errorsOf(wrong), ["team.json fileDefaults.ackDeadline: got 1, use 10s to 600s"]);
    assert.match(errorsOf(oneRow(), { fileDefaults: { ackDeadline: 30 } })[0], /here, write defaults/);
  });

  it("page only the team of the guide's rows, through the components", async () => {
    const [common, billing, shipping] = examples("teams-file");
    const files = { "common.yaml": common, "teams/billing.yaml": billing, "teams/shipping.yaml": shipping };
    const { resource } = await mockStack({
      cwd: tempProject({ ...stackFiles(["common.yaml", "teams/*.yaml"]), ...files }),
    });
    for (const [alert, team] of [
      ["invoices/oldestUnacked", "billing"],
      ["refunds-dlq-sub/deadLetters", "billing"],
      ["labels-dlq-sub/deadLetters", "shipping"],
    ]) {
      const [channel, ...others] = resource("AlertPolicy", alert).inputs.notificationChannels;
      assert.match(channel, new RegExp(`email.${team}`));
      assert.deepEqual(others, []);
    }
  });
});
