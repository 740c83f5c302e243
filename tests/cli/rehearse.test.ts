import assert from "node:assert/strict";
import { cli, ROOT, run, stackFiles, tempFolder, tempProject } from "../support/project";
import { oneRow } from "../support/table";

const withRows = (count: number) => {
  const subscriptions = Object.fromEntries(
    Array.from({ length: count }, (_, index) => [`row-${index}`, { topic: "jobs" }]),
  );
  return tempProject(stackFiles(oneRow({}, { namePrefix: "qa-", subscriptions })));
};

describe("reliable-pubsub rehearse", () => {
  it("plays only the rows that it is asked for, by either name", async () => {
    const folder = withRows(2);
    const [some, none] = await Promise.all([
      cli(folder, "rehearse", "--json", "--only", "row-0", "qa-row-1"),
      cli(folder, "rehearse", "--only", "job-sub"),
    ]);
    const { ok, rows } = JSON.parse(some.stdout);
    assert.deepEqual(
      [ok, rows.map(({ subscription, cells }) => `${subscription} ${cells.replay.status}`)],
      [true, ["qa-row-0 passed", "qa-row-1 passed"]],
    );
    assert.match(none.stderr, /did you mean jobs-sub/);
    assert.equal(none.code, 2);
  });

  it("suggests no row where there is none", async () => {
    const { code, stderr } = await cli(tempProject(stackFiles({ topics: { jobs: {} } })), "rehearse", "--only", "jobs");
    assert.match(stderr, /there is no subscription jobs; none is declared\n$/);
    assert.equal(code, 2);
  });

  it("refuses a stack without its program, and one whose table Pulumi could not hand to it", async () => {
    const withoutProgram = await cli(tempFolder(stackFiles(oneRow())), "rehearse");
    assert.match(withoutProgram.stderr, /there is no index.ts/);
    const large = await cli(tempProject(stackFiles(oneRow(), { notes: "x".repeat(2 ** 21) })), "rehearse");
    assert.match(large.stderr, /too large .*; move the table to a file/);
    assert.deepEqual([withoutProgram.code, large.code], [1, 1]);
  });

  it("refuses a stack that would not fit its memory, and says what would", async () => {
    const { code, stderr } = await run(
      process.execPath,
      ["--max-old-space-size=400", `${ROOT}/dist/cli/main.js`, "rehearse"],
      { cwd: withRows(2000) },
    );
    assert.match(stderr, /need about \d+ MB.*--max-old-space-size=\d+/);
    assert.equal(code, 1);
  });
});
