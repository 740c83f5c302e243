// An engine is slow to start, so one preview has every edit, each in its own copy of one deployed table.
import assert from "node:assert/strict";
import { replayAddress } from "../../../model/replay-filter";
import { startSandbox } from "../../../sandbox";
import { BASE, EDITS } from "../../support/edits";
import { Engine } from "../../support/engine";
import { cli, commitAll, stackFiles, tempFolder, write } from "../../support/project";

/** The first is really deployed, and the second shows that a copy is faithful. */
const CASES: { overrides: any; project?: string }[] = [
  { overrides: {} },
  { overrides: {} },
  ...EDITS.map(([overrides]) => ({ overrides })),
  { overrides: {}, project: "demo-moved" },
];
const prefixOf = (index: number) => `copy${String(index).padStart(3, "0")}-`;
const FIRST = prefixOf(0);

function program(cases: typeof CASES) {
  const copies = cases.map(({ overrides, project }, index) => {
    const args = {
      project,
      table: BASE,
      overrides: { ...overrides, namePrefix: prefixOf(index) + (overrides.namePrefix ?? "") },
    };
    return `new Messaging("${prefixOf(index)}messaging", ${JSON.stringify(args)});`;
  });
  return { "index.ts": `import { Messaging } from "./components";\n${copies.join("\n")}` };
}

/** The state that deploying the table under another prefix would have left. */
function copyOf(resources: any[], prefix: string) {
  let text = JSON.stringify(resources.filter(({ urn }) => urn.includes(FIRST)));
  for (const { id, inputs } of resources.filter(({ inputs }) => inputs?.filter)) {
    const [old, now] = [FIRST, prefix].map((each) =>
      replayAddress(inputs.topic.replace(FIRST, each), id.replace(FIRST, each)),
    );
    text = text.replaceAll(old.key, now.key).replaceAll(old.token, now.token);
  }
  return JSON.parse(text.replaceAll(FIRST, prefix));
}

describe("diff and a real pulumi preview", () => {
  const folder = tempFolder(stackFiles(BASE));
  let steps: Awaited<ReturnType<Engine["preview"]>>;
  const stepsOf = (index: number) =>
    steps
      .filter(({ name }) => name.startsWith(prefixOf(index)))
      .map((step) => ({ ...step, name: step.name.slice(FIRST.length) }));

  before(async () => {
    const sandbox = await startSandbox();
    try {
      const engine = await Engine.create(sandbox, BASE);
      write(engine.folder, program(CASES.slice(0, 1)));
      await engine.up("--skip-preview");
      const state = JSON.parse(await engine.ok("stack", "export"));
      const { resources } = state.deployment;
      resources.push(...CASES.slice(1).flatMap((_, index) => copyOf(resources, prefixOf(index + 1))));
      write(engine.folder, { "state.json": JSON.stringify(state), ...program(CASES) });
      await engine.ok("stack", "import", "--file", "state.json");
      steps = await engine.preview();
      await commitAll(folder);
    } finally {
      await sandbox.close();
    }
  });

  it("has nothing to do in a copy that is not edited", () => assert.deepEqual(stepsOf(1), []));

  for (const [index, { overrides, project = "demo-local" }] of [...CASES.entries()].slice(2)) {
    it(`agree on what is replaced or deleted by ${JSON.stringify(overrides)} in ${project}`, async () => {
      write(folder, stackFiles(BASE, { "gcp:project": project, "reliable-pubsub:overrides": overrides }));
      const diff = await cli(folder, "diff", "--base", "HEAD", "--json");
      const lost = (action: string, name: string) =>
        ["replace", "delete"].includes(action) ? [`${action} ${name}`] : [];
      const byEngine = stepsOf(index)
        .filter(({ type }) => ["Topic", "Subscription", "Bucket"].includes(type))
        .flatMap(({ op, type, name }) => lost(op, type === "Bucket" ? "" : `${type.toLowerCase()}s/${name}`));
      const byDiff = JSON.parse(diff.stdout).stacks[0].changes.flatMap(({ action, resource }) =>
        lost(action, resource.split("/").slice(2).join("/")),
      );
      assert.notDeepEqual(stepsOf(index), []);
      assert.deepEqual(byDiff.sort(), byEngine.sort());
    });
  }
});
