import assert from "node:assert/strict";
import fc from "fast-check";
import { flatten } from "../../model/compare/settings";
import { byKey } from "../../model/fields";
import { readSubscription, readTopic } from "../../model/read/google";
import { SUBSCRIPTION, TOPIC } from "../../model/settings";
import { readStack, topologyIn } from "../../review/program";
import { deploy } from "../../rehearsal/deploy";
import { startSandbox } from "../../sandbox";
import { onDisk } from "../../table/files/folder";
import { Project } from "../../table/files/stack";
import { declaredIn, topologyOf } from "../../table/expand";
import { stackFiles, tempProject } from "../support/project";
import { errorsOf, planOf, PROJECT, SEEDED } from "../support/table";
import { tables } from "../support/tables";

/** What must be the same whatever it was read from. The agent's number, the bucket's suffix and Monitoring's IDs are not. */
function essence({ topics, subscriptions, schemas, grants, alertPolicies, channels, buckets }: any, prefix: string) {
  const all = {
    holders: [...topics, ...subscriptions].map((each) => ({ path: each.path, ...flatten(each) })),
    schemas: schemas.map(({ path, type, definition }) => ({ path, type, definition })),
    grants: grants.map(({ resource, role, member }) => `${resource} ${role} ${member}`),
    alerts: alertPolicies.map(({ displayName, notificationChannels = [], conditions }) => ({
      displayName,
      notifies: notificationChannels.length,
      conditions: conditions.map(({ conditionThreshold: { filter, thresholdValue = 0, duration } }) => [
        filter,
        thresholdValue,
        duration,
      ]),
    })),
    channels: channels.map(({ displayName, type }) => `${displayName} ${type}`),
    buckets: buckets.map(({ name, location }) => `${name} ${location}`),
  };
  const tidy = (item: unknown) =>
    JSON.stringify(item)
      .replace(/service-(\d+|⟨[^⟩]*⟩)@/g, "service-N@")
      .replace(/quarantine-([\da-f]{8}|⟨[^⟩]*⟩)/g, "quarantine-X")
      .replace(/⟨secret⟩|https:\/\/standin\.example\.com\//, "SECRET");
  return Object.values(all).flatMap((items) =>
    items
      .map(tidy)
      .filter((item) => item.includes(prefix))
      .sort(),
  );
}

describe("one topology", () => {
  it("is the same from a plan, from its program and from the sandbox that it was deployed into", async () => {
    const samples = fc.sample(
      tables.filter((table) => errorsOf(table).length === 0),
      { ...SEEDED, numRuns: 12 },
    );
    const projects = samples.map((_, index) => `${PROJECT}-${index + 10}`);
    const prefixed = samples.map((table, index) =>
      JSON.parse(JSON.stringify({ ...table, namePrefix: `p${index}-` }).replaceAll("demo-", `${projects[index]}-`)),
    );
    const program = `
      import { Messaging } from "./components";
      ${JSON.stringify(prefixed)}.forEach((table, index) => new Messaging("m" + index, { table, project: ${JSON.stringify(projects)}[index] }));`;
    const folder = tempProject({
      ...stackFiles(undefined, { "reliable-pubsub:url": { secure: "v1:x" } }),
      "index.ts": program,
    });
    const reading = await readStack(new Project(onDisk(folder)).stack("local"), folder);
    assert.equal(reading.failure, undefined);

    const sandbox = await startSandbox();
    try {
      await deploy(reading, sandbox);
      const stored = sandbox.inventory();
      const values = (kind: string): any[] => Object.values(stored[kind]);
      const deployed = {
        topics: values("topics").map(readTopic),
        subscriptions: values("subscriptions").map(readSubscription),
        schemas: values("schemas").map((schema) => ({ ...schema, path: schema.name.split("@")[0] })),
        grants: Object.entries(stored.iam).flatMap(([resource, roles]) =>
          Object.entries(roles).flatMap(([role, members]) => members.map((member) => ({ resource, role, member }))),
        ),
        alertPolicies: values("alertPolicies"),
        channels: values("channels"),
        buckets: values("buckets"),
      };
      for (const [index, table] of prefixed.entries()) {
        const planned = topologyOf(planOf(table, undefined, projects[index]));
        assert.notDeepEqual(essence(planned, projects[index]), []);
        for (const mark of [projects[index], `"p${index}-`]) {
          assert.deepEqual(essence(topologyIn(reading), mark), essence(planned, mark));
          assert.deepEqual(essence(deployed, mark), essence(planned, mark));
        }
      }
    } finally {
      await sandbox.close();
    }
  }).timeout(120_000);

  it("is tried with every setting, so a new one must be added to the random tables", () => {
    const plans = fc
      .sample(tables, SEEDED)
      .filter((table) => errorsOf(table).length === 0)
      .map((table) => planOf(table));
    const fields = JSON.stringify(plans.map(declaredIn));
    for (const [key, { field }] of [...byKey(SUBSCRIPTION), ...byKey(TOPIC)])
      assert.ok(fields.includes(`"${field.split(".").at(-1)}":`), `tests/support/tables.ts never sets ${key}`);
  });
});
