import assert from "node:assert/strict";
import { onDisk } from "../../table/files/folder";
import { Project, resolveBareTable } from "../../table/files/stack";
import { formatProblem } from "../../table/problems";
import { deployable } from "../../table/resolve/resolution";
import { stackFiles, tempFolder } from "../support/project";
import { oneRow } from "../support/table";

const TABLE = `topics:
  jobs:
subscriptions:
  jobs-sub:
    topic: jobs
    poisonHint: données cassées
    filter: |
      attributes:a
      AND attributes:b
`;
const bare = (content: string | Buffer) =>
  deployable(resolveBareTable(onDisk(tempFolder({ "t.yaml": content })), "t.yaml"));
const stack = (files: Record<string, string>) => new Project(onDisk(tempFolder(files))).stack("local").resolve();

describe("a table's file", () => {
  it("means the same however an editor saved it", () => {
    const saved = [
      `\ufeff${TABLE}`,
      TABLE.replaceAll("\n", "\r\n"),
      TABLE.replaceAll("\n", "\r"),
      TABLE.trimEnd(),
      `---\n${TABLE}...\n`,
      `${TABLE}---\n`,
      TABLE.replace("jobs\n", "jobs  \t# the queue\n"),
      JSON.stringify(
        {
          topics: { jobs: null },
          subscriptions: {
            "jobs-sub": { topic: "jobs", poisonHint: "données cassées", filter: "attributes:a AND attributes:b" },
          },
        },
        null,
        "\t",
      ),
    ];
    for (const text of saved) assert.deepEqual(bare(text), bare(TABLE), JSON.stringify(text));
  });

  it("can use anchors and merge keys", () => {
    const { subscriptions } = bare(
      "topics: {jobs: }\nsubscriptions:\n  one: &row {topic: jobs, ackDeadline: 90}\n  two: {<<: *row, ordered: no}",
    );
    assert.deepEqual(
      subscriptions.map(({ ackDeadline, ordered }) => [ackDeadline, ordered]),
      [
        [90, true],
        [90, false],
      ],
    );
  });

  const bomb = Array.from({ length: 30 }, (_, at) => `a${at + 1}: &a${at + 1} [${Array(9).fill(`*a${at}`).join()}]`);
  const REFUSED: [string, string | Buffer, RegExp][] = [
    ["UTF-16", Buffer.from(`\ufeff${TABLE}`, "utf16le"), /not UTF-8 text; save it/],
    ["Latin-1", Buffer.from(TABLE, "latin1"), /not UTF-8 text/],
    ["a Markdown fence", "```yaml\n" + TABLE + "```", /t\.yaml:1:1 .*Markdown fence/],
    ["a no-break space", TABLE.replace("topic: ", "topic:\u00a0"), /t\.yaml:5:10 .*no-break space/],
    ["a comment from JavaScript", '// rows\n{\n"topics": {}\n}', /t\.yaml:1:1 .*starts with #/],
    ["tabs", TABLE.replace("  jobs:", "\tjobs:"), /t\.yaml:2:1 .*[Tt]abs/],
    ["a row written twice", `${TABLE}  jobs-sub: {}\n`, /t\.yaml:10:3 jobs-sub is written twice/],
    ["two documents", `${TABLE}---\n${TABLE}`, /second YAML document/],
    ["a number that Pulumi reads as octal", `${TABLE}    ackDeadline: 060\n`, /t\.yaml:10:5 .*got 060.*quotes/],
    ["an alias inside its anchor", "topics: &a {jobs: *a}", /inside its own anchor/],
    ["an alias bomb", ["a0: &a0 x", ...bomb].join("\n"), /aliases repeat too much/],
    ["deep nesting", `topics: ${"[".repeat(1e6)}`, /nested more than 40 deep/],
    ["too many rows", `topics:\n${"  row: {}\n".repeat(400_000)}`, /t\.yaml:2:3 more than 10,000 entries/],
    ["more than 5 MB", TABLE + "#".repeat(5 * 2 ** 20), /limit of 5 MB/],
  ];
  for (const [fault, content, says] of REFUSED)
    it(`is refused with the cause for ${fault}`, () => assert.throws(() => bare(content), says));
});

describe("a stack's files", () => {
  it("give each problem the file and line where its value is written", () => {
    const { problems } = stack({
      "Pulumi.yaml": "name: shop\nconfig:\n  table: rows.yaml\n",
      "rows.yaml": `${TABLE}defaults:\n  retry: {minBackoff: 30, maxBackoff: 20}\n`,
      "Pulumi.local.yaml": "config:\n  gcp:project: 1234567\n  shop:overrides:\n    protect: perhaps\n",
    });
    assert.deepEqual(problems.map((problem) => formatProblem(problem).split(": ")[0]!).sort(), [
      "Pulumi.local.yaml:2:3 gcp:project",
      "Pulumi.local.yaml:4:5 protect",
      "rows.yaml:11:11 subscriptions.jobs-sub.retry.minBackoff",
    ]);
  });

  it("refuse overrides that Pulumi would ignore", () => {
    for (const key of ["other-project:overrides", "reliable-pubsub:override"])
      assert.throws(() => stack(stackFiles(oneRow(), { [key]: {} })), /ignored, use reliable-pubsub:overrides/);
  });

  it("must set each key that secretFrom names", () => {
    const table = oneRow({ push: { secretFrom: "pushUrl" } });
    assert.match(stack(stackFiles(table)).problems[0].message, /pulumi config set --secret/);
    assert.deepEqual(stack(stackFiles(table, { "reliable-pubsub:pushUrl": { secure: "v1:x" } })).problems, []);
  });
});
