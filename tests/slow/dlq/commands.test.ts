import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import pLimit from "p-limit";
import { range } from "../../client/rig";
import { because, BUCKET, counts, events, MAIN, PROJECT, recordOf, seeds, World } from "../../operations/dlq/world";
import { tempFolder } from "../../support/project";

const HOSTILE = "\x1b[2J\x9b\u202e|<b>`x`\n# title";
const CONTROL = /(?!\n)\p{C}/u;

describe("dlq", () => {
  const world = World.perTest();
  const dlq = (line: string, ...more: string[]) => world.cli(...line.split(" "), ...more);

  it("exits 2 for a wrong call, and with no terminal and no --yes, before any call", async () => {
    let calls = 0;
    world.sandbox.faults.onCall(() => calls++);
    const changes = [
      "replay x --all",
      "restore x --all",
      "quarantine x --all --reason r",
      "split x --id 1 --field a --size 1",
      "drill x",
    ];
    const cases = {
      ...Object.fromEntries(changes.map((line) => [line, /no terminal.*--yes/])),
      "replay x --yes": /say which messages/,
      "replay x --yes --all --id 1": /--all.*cannot be used with/,
      "replay x --yes --since 1h --until 2h": /nothing can match/,
      "replay x --yes --cause timeouts": /a name that peek prints/,
      "replay x --yes --ids-from /dev/null": /has no ID/,
      "replay x --yes --all --transform missing.js": /no file missing.js/,
      "quarantine x --yes --all": /--reason/,
      "split x --yes --id 1 --parts missing.json": /cannot read missing.json/,
      "replay x --yes --all --report missing/report.md": /--report: cannot write/,
    };
    await pLimit(2).map(Object.entries(cases), async ([line, why]) => {
      const { code, stdout, stderr } = await dlq(line);
      assert.deepEqual([code, stdout], [2, ""], line);
      assert.match(stderr, why);
    });
    assert.equal(calls, 0);
  });

  it("goes from an alert to an empty drain by pasting what logs prints", async () => {
    await world.seed([
      { event: "k:1", attributes: because("timed out") },
      { event: "k:2", attributes: because("timed out") },
      { event: "gone", attributes: because("merchant not found") },
    ]);
    assert.match((await dlq("status")).stdout, /^dead-sub +3 .* ago +billing, shipping$/m);
    const { stdout } = await dlq("logs billing --wait 0");
    for (const [, line] of stdout.matchAll(
      /HOST=[\d.:]+ npx --no -- reliable-pubsub dlq (.*) --project demo-oncall$/gm,
    )) {
      const words = [...line!.matchAll(/'(.*?)'|\S+/g)].map(([word, quoted]) => quoted ?? word);
      assert.equal((await world.cli(...words, "--yes", "--wait", "0")).code, 0);
    }
    assert.deepEqual(events(await world.take("billing")), ["k:1", "k:2"]);
    assert.deepEqual(
      Object.values(await world.objects()).map(({ reason }) => reason),
      ["stale reference"],
    );
    assert.equal(JSON.parse((await dlq("status billing --json")).stdout).queues[0].depth, 0);
  });

  it("fits many causes on one screen, and suggests nothing wider than what it was asked to look at", async () => {
    const words = range(40).map((n) => "z".repeat(n + 1));
    await world.seed(words.map((word, n) => ({ event: `k:${n}`, attributes: because(`${word} timed out`) })));
    const lines = (await dlq("peek billing --key k --wait 0")).output.split("\n");
    assert.ok(lines.reduce((rows, line) => rows + Math.max(1, Math.ceil(line.length / 120)), 0) < 50);
    assert.match(lines.join("\n"), /^dead-sub: 40 messages, 40 causes[^]*^and 3\d smaller causes/m);
    for (const line of lines.filter((each) => each.includes("npx")))
      assert.match(line, /dlq replay billing --key k (--cause \S+ )?--project/);
  });

  it("suggests commands that can be pasted after --bucket and --ids-from, and reads each file of IDs", async () => {
    const [first, second] = await world.seed([
      ...seeds("e1"),
      { event: "e2", data: "", attributes: because("timeout") },
    ]);
    const folder = tempFolder({ a: first!, b: second! });
    const { stdout } = await dlq(`peek billing --wait 0 --bucket ${BUCKET} --cwd ${folder} --ids-from a --ids-from b`);
    assert.match(stdout, /^dead-sub: 2 messages/);
    assert.match(stdout, /dlq replay billing --ids-from \/\S+\/a --ids-from \/\S+\/b --cause/);
    assert.equal((await dlq(`${/dlq (logs .*) --project/.exec(stdout)![1]} --wait 0`)).code, 0);

    const args = [MAIN, ...`dlq peek billing --ids-from - --wait 0 --project ${PROJECT}`.split(" ")];
    const child = spawn(process.execPath, args, { env: world.sandbox.env });
    child.stdin.end(second);
    assert.match((await child.stdout.toArray()).join(""), /dlq replay billing --ids-from FILE --cause/);
  });

  it("names restore in a restore's report, and does not exit 2 for a report that fails after a change", async () => {
    await world.seed([{ event: "e1", attributes: because("merchant not found") }]);
    const report = join(tempFolder({}), "incident.md");
    const stop = world.sandbox.faults.onCall(
      ({ name }) => name === "Acknowledge" && (stop(), rmSync(report), mkdirSync(report)),
    );
    const moved = await dlq(`quarantine billing --all --reason r --yes --wait 0 --report ${report}`);
    assert.deepEqual([moved.code, /1 quarantined/.test(moved.stdout)], [1, true]);
    await dlq(`restore billing --all --yes --report ${report}/restore.md`);
    assert.match(readFileSync(`${report}/restore.md`, "utf8"), /dlq restore billing --cause stale-\w+ --project/);
  });

  it("keeps a redacted value that an error quotes out of each change's JSON and report", async () => {
    const data = '{"payer":"Okafor","items":[1,2]}';
    const [, large] = await world.seed(
      ["a:1", "b:1"].map((event) => ({ event, data, attributes: because("payer Okafor is barred") })),
    );
    const report = join(tempFolder({}), "incident.md");
    for (const line of [
      `split billing --id ${large} --field items --size 1 --wait 0`,
      "quarantine billing --all --reason r --wait 0",
      "restore billing --key a --wait 0",
    ]) {
      const { stdout } = await dlq(`${line} --redact payer --yes --json --report ${report}`);
      assert.equal(JSON.parse(stdout).groups[0].reason, "payer [redacted] is barred", line);
      assert.doesNotMatch(stdout + readFileSync(report, "utf8"), /Okafor/);
    }
  });

  it("gives counts that add up, the same in a dry run, and exits 1 if a message failed", async () => {
    const full = Object.fromEntries(range(99).map((n) => [`a${n}`, "x"]));
    const messages = ["k:1", "k:2"].map((eventId) => ({
      data: Buffer.from("x"),
      attributes: { ...full, eventId },
      orderingKey: "k",
    }));
    await world.publish("orders", ...messages);
    await world.reject("billing");
    await world.seed([...seeds("a:1", "a:2"), { event: "b:1" }]);

    const dry = await dlq("replay billing --key a --key k --dry-run --json --wait 0");
    const { ok, counts: planned, seen, targets } = JSON.parse(dry.stdout);
    assert.deepEqual([dry.code, ok, seen, targets], [1, false, 5, ["billing"]]);
    assert.deepEqual(
      [planned, await world.take("billing")],
      [counts({ replayed: 2, skipped: 1, failed: 1, left: 1 }), []],
    );

    const { code, stdout, stderr } = await dlq("replay billing --key a --key k --yes --wait 0");
    assert.match(stdout, /^dead-sub: 2 replayed, 0 quarantined, 1 skipped, 1 failed, 1 left, of 5 messages seen\.$/m);
    assert.match(stdout, /^1 failed \(\d+\): the number of attributes/m);
    assert.match(stderr, /not Google Cloud/);
    assert.deepEqual([code, events(await world.take("billing"))], [1, ["a:1", "a:2"]]);
  });

  it("keeps a message's text off the terminal and out of the report's markup", async () => {
    const attributes = { ...because(HOSTILE), cities: "東京,Київ" };
    const [id] = await world.seed([{ event: HOSTILE, key: HOSTILE, data: HOSTILE, attributes }]);
    const [text, json] = [await dlq("peek billing --wait 0"), await dlq("peek billing --wait 0 --json")];
    assert.match(text.stdout, new RegExp(`ID ${id}  key \\\\u\\{1b\\}.*5 deliveries`));
    assert.equal(JSON.parse(json.stdout).groups[0].messages[0].key, HOSTILE);

    const report = join(tempFolder({ "incident.md": "# Incident\n\n" }), "incident.md");
    const moved = await dlq(
      "quarantine billing --attribute cities=東京,Київ --yes --wait 0 --by ana",
      "--reason",
      HOSTILE,
      "--report",
      report,
    );
    const draft = readFileSync(report, "utf8");
    for (const output of [text.output, json.output, moved.output, draft]) assert.doesNotMatch(output, CONTROL);
    assert.deepEqual(draft.match(/^#.*/gm), [
      "# Incident",
      "## Post-mortem draft: quarantine on `dead-sub`",
      "### To fill in",
    ]);
    assert.match(draft, /Run by `ana`[^]*^\| quarantined \| 1 \|$/m);
    assert.equal(/^\| `billing`.*/m.exec(draft)![0].match(/(?<!\\)\|/g)!.length, 7);
    assert.equal((await world.objects())[recordOf(id)].reason, HOSTILE);
  });

  it("splits into parts from a file, and names a sibling before it sends anything", async () => {
    const [id] = await world.seed(seeds("k:1"));
    const folder = tempFolder({ "parts.jsonl": '\uFEFF{"n":9007199254740993}\r\n{"n":2}\r\n' });
    const line = `split billing --id ${id} --yes --wait 0 --cwd ${folder} --parts parts.jsonl --report report.md`;
    await world.subscribe("analytics");
    const refused = await dlq(line);
    assert.equal(refused.code, 1);
    assert.match(refused.stderr, /^error: This would also reach analytics.*--allow-fanout\.\n$/m);
    assert.match((await dlq(`${line} --allow-fanout`)).stdout, /2 parts, 2 published/);
    assert.deepEqual(
      (await world.take("billing")).map(({ data }) => String(data)),
      ['{"n":9007199254740993}', '{"n":2}'],
    );
    assert.ok(existsSync(join(folder, "report.md")));
  });

  it("hands back what it holds at Ctrl+C, and still gives its counts", async () => {
    await world.seed(seeds("e1", "e2", "e3"));
    const args = [
      MAIN,
      ...`dlq replay billing --all --yes --json --wait 0 --rate 0.01 --project ${PROJECT}`.split(" "),
    ];
    const child = spawn(process.execPath, args, { env: world.sandbox.env });
    world.sandbox.faults.onCall(({ name }) => name === "Publish" && child.kill("SIGINT"));
    const [chunks, [code]] = await Promise.all([child.stdout.toArray(), once(child, "close")]);
    assert.deepEqual([code, JSON.parse(chunks.join("")).counts], [1, counts({ replayed: 1, skipped: 2 })]);
    assert.equal((await world.onDrain()).length, 2);
  });

  it("keeps order unless told --no-keep-order, and sends without a lease only when told to", async () => {
    await world.subscribe("plain", { topic: `projects/${PROJECT}/topics/dead` });
    const [, second] = await world.seed(seeds("k:1", "k:2"));
    const replay = (flags: string) => dlq(`replay plain --id ${second} --yes --wait 0 ${flags}`.trim());
    const refused = await replay("");
    assert.deepEqual([refused.code, /add --without-lease/.test(refused.stderr)], [1, true]);
    for (const flags of ["--without-lease", "--without-lease --keep-order"])
      assert.match((await replay(flags)).stdout, /^1 failed .* an earlier message of its key stays/m);
    const { code, stdout } = await replay("--without-lease --no-keep-order");
    assert.deepEqual(
      [code, /1 message overtook/.test(stdout), events(await world.take("billing"))],
      [0, true, ["k:2"]],
    );
  });

  it("exits 1 and says what may be left when another reader holds the messages", async () => {
    await world.seed(seeds("e1"));
    await world.post("pubsub", `v1/projects/${PROJECT}/subscriptions/dead-sub:pull`, { maxMessages: 1 });
    const { code, stdout } = await dlq("replay billing --all --yes --wait 0");
    assert.match(stdout, /may be left. Monitoring last counted 1 on dead-sub, and this command saw 0/);
    assert.equal(code, 1);
  });
});
