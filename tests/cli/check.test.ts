import assert from "node:assert/strict";
import { join } from "node:path";
import { cli, ROOT, run, stackFiles, tempFolder } from "../support/project";
import { oneRow } from "../support/table";

const bare = (table: object, ...args: string[]) =>
  cli(tempFolder({ "t.json": JSON.stringify(table) }), "check", "t.json", ...args);

describe("reliable-pubsub check", () => {
  it("passes the shipped stacks without a warning, and shows each row's time to the DLQ", async () => {
    const { code, stdout, stderr } = await cli(ROOT, "check", "--strict");
    assert.equal(code, 0);
    assert.match(stderr, /^note \[no-backstop\] strictOrder is not written on .* and 3 more\. .*\n$/);
    assert.match(stdout, /^Only the table was read, .* `rehearse` runs the program\.$/m);
    assert.match(stdout, /^prod, in example-prod: 6 topics, 8 subscriptions, 8 queues, 41 alerts$/m);
    assert.match(
      stdout,
      /^staging-webhook-delivery-sub .* 3m10s to 39m +none +staging-webhook-delivery-dead-letter-drain$/m,
    );
    assert.match(stdout, /^orders-processor .* 7d +orders-dead-letter-processor$[^]*^To get acked messages back/m);
  });

  it("prints every error with its place on standard error, and no table", async () => {
    const { code, stdout, stderr } = await cli(
      tempFolder(stackFiles(oneRow({ ackDeadline: 5, retention: 7 }))),
      "check",
    );
    assert.deepEqual([code, stdout], [1, ""]);
    assert.match(
      stderr,
      /^Pulumi.yaml:16:11 subscriptions.jobs-sub.ackDeadline: got 5, use 10s to 600s\nPulumi.yaml:17:11 .*\nlocal: 2 errors\n$/,
    );
  });

  it("counts the errors that it prints, and not the warnings", async () => {
    const row = { retry: false, push: { secretFrom: "url" } };
    const { stderr } = await cli(tempFolder(stackFiles(oneRow(row))), "check");
    assert.match(stderr, /warning \[no-retry\]/);
    assert.match(stderr, /push.secretFrom: .* is not set[^]*\nlocal: 1 error\n$/);
  });

  it("fails on a warning only with --strict", async () => {
    const [lax, strict] = await Promise.all([
      bare(oneRow({ retry: false })),
      bare(oneRow({ retry: false }), "--strict", "--json"),
    ]);
    assert.deepEqual([lax.code, strict.code], [0, 1]);
    const { ok, stacks } = JSON.parse(strict.stdout);
    assert.deepEqual([ok, stacks[0].problems[0].code, stacks[0].plan.project], [false, "no-retry", "demo-local"]);
  });

  it("lists what the owner of a topic elsewhere must grant", async () => {
    const { stdout } = await bare(
      oneRow({ topic: "projects/other-team/topics/events" }, { operators: "group:ops@example.com" }),
    );
    assert.match(
      stdout,
      /owner of projects\/other-team\/topics\/events must grant .*subscriber.*publisher to group:ops/,
    );
  });

  it("refuses an alias bomb, deep nesting and a flood of rows within 100 MB of heap", async () => {
    const level = (at) => `a${at + 1}: &a${at + 1} {<<: [${Array(9).fill(`*a${at}`).join()}]}\n`;
    const files = {
      bomb: `a0: &a0 {x: 1}\n${Array.from({ length: 40 }, (_, at) => level(at)).join("")}`,
      deep: "- ".repeat(2_000_000),
      wide: `topics: [${"a,".repeat(2_000_000)}]`,
    };
    for (const file of Object.keys(files)) {
      const args = ["--max-old-space-size=100", join(ROOT, "dist/cli/main.js"), "check", file];
      const { code, stderr } = await run(process.execPath, args, { cwd: tempFolder({ [file]: files[file] }) });
      assert.equal(code, 1, stderr);
      assert.match(stderr, /^\w+:1:\d+ (aliases repeat|nested more|more than 10,000)/);
    }
  });

  it("draws the paths, with names kept as text", async () => {
    const { stdout } = await bare(
      { topics: { end: {} }, subscriptions: { "a%%b": { topic: "end" } } },
      "--format",
      "mermaid",
    );
    assert.deepEqual(stdout.trim().split("\n  "), [
      "flowchart LR",
      's0n0(["end"])',
      's0n1["a#37;#37;b"]',
      "s0n0 -->|ordered| s0n1",
      's0n2(["a#37;#37;b-dlq"])',
      "s0n1 -.->|5 attempts| s0n2",
      's0n3[("a#37;#37;b-dlq-sub")]',
      "s0n2 --> s0n3",
    ]);
  });
});

describe("a wrong call", () => {
  const CALLS: [string[], RegExp][] = [
    [["chekc"], /Did you mean check/],
    [["check", "--stack", "qa"], /use one of local, prod, staging/],
    [["check", "--cwd", "nowhere"], /no folder nowhere/],
    [["check", "--cwd", tempFolder()], /no Pulumi.yaml.*init/],
    [["diff"], /--base/],
    [["sandbox", "--port", "http"], /0 to 65535/],
  ];
  for (const [args, says] of CALLS) {
    it(`exits 2 with the fix: ${says.source}`, async () => {
      const { code, stdout, stderr } = await cli(ROOT, ...args);
      assert.deepEqual([code, stdout], [2, ""]);
      assert.match(stderr, says);
      assert.doesNotMatch(stderr, /^\s+at /m);
    });
  }
});
