import assert from "node:assert/strict";
import { parse } from "yaml";
import { toMarkdown } from "../../cli/reports/diff";
import { compare } from "../../model/compare";
import { findingsIn } from "../../model/judge";
import { blocks } from "../../review/changes";
import { topologyOf } from "../../table/expand";
import { clientSettings } from "../../table/expand/client-settings";
import { formatProblem } from "../../table/problems";
import { cli, commitAll, stackFiles, tempFolder, tempProject, write } from "../support/project";
import { errorsOf, oneRow, planOf, resolve } from "../support/table";

const moving = (old: object = {}, heir: object = {}, more: object = {}) =>
  oneRow(old, { subscriptions: { second: { topic: "jobs", formerly: "jobs-sub", ...heir }, ...more } });
const moved = (heir: object = {}) => moving({ omit: true }, heir);
const diff = (before: object, after: object) => compare(topologyOf(planOf(before)), topologyOf(planOf(after)));
const report = (changes) => toMarkdown("main", [{ stack: "prod", compared: true, changes, notes: [] }], []);

describe("a row that takes over from another", () => {
  it("has the oldest name's identity, replay token and queue, also once that row is gone", () => {
    const [old] = planOf(oneRow()).subscriptions;
    const third = moving(
      { omit: true },
      { omit: true },
      { third: { topic: "jobs", formerly: ["jobs-sub", "second"] } },
    );
    for (const table of [moving(), moved(), third]) {
      const { queues, subscriptions } = planOf(table);
      const heir = subscriptions.at(-1)!;
      assert.deepEqual([heir.filter, queues.map(({ name }) => name)], [old.filter, ["jobs-dlq"]]);
      assert.equal(clientSettings(heir).identity, "projects/demo-test/subscriptions/jobs-sub");
      assert.deepEqual(resolve(table).problems, []);
    }
  });

  const push = { push: { endpoint: "https://example.com/" } };
  for (const [why, table, error] of [
    ["its own name", moving({}, { formerly: "second" }), /a move always takes a new name/],
    ["another topic", moving({}, { topic: "projects/demo-other/topics/mail" }), /a move stays on its topic/],
    [
      "a queue that is not written again",
      moving({ deadLetter: { topic: "bin" } }),
      /give this row the same queue, bin/,
    ],
    ["push on both", moving(push, push), /jobs-sub still delivers/],
    ["strictOrder switched off", moving({ strictOrder: true }, { strictOrder: false }), /would never run/],
    ["strictOrder, and no order after it", moving({ strictOrder: true }, { ordered: false }), /would never run/],
    [
      "a name left out",
      moving({ omit: true }, {}, { third: { topic: "jobs", formerly: "second" } }),
      /every name that second has had: jobs-sub, second/,
    ],
    ["a rival", moving({}, {}, { third: { topic: "jobs", formerly: "jobs-sub" } }), /has the same oldest name/],
  ] as const)
    it(`is refused for ${why}`, () => assert.match(errorsOf(table).join("\n"), error));

  it("keeps strict order without writing it, and is told when it gives up the client's default", () => {
    assert.deepEqual(resolve(moving({ strictOrder: true })).problems, []);
    assert.deepEqual(resolve(moving({ strictOrder: false }, { ordered: false })).problems, []);
    assert.match(
      resolve(moving({}, { ordered: false }))
        .problems.map(formatProblem)
        .join(),
      /^note .*would never run/,
    );
  });

  it("is told beforehand what a narrower filter leaves behind, and nothing of a wider one", () => {
    const [either, one] = [{ filter: 'attributes.a = "x" OR attributes.a = "y"' }, { filter: 'attributes.a = "x"' }];
    assert.match(
      resolve(moving(either, one)).problems.map(formatProblem).join(),
      /^note .*leaves behind .*\{"a":"y"\}$/,
    );
    assert.deepEqual(resolve(moving(one, either)).problems, []);
  });

  it("is an unfinished move until the old one is gone", () => {
    const codes = (table: object) => findingsIn(topologyOf(planOf(table))).map(({ code }) => code);
    assert.deepEqual([codes(moving()), codes(moved())], [["unfinished-move"], []]);
  });

  it("is rehearsed in the old one's place", async () => {
    const { code, stdout } = await cli(tempProject(stackFiles(moving({ isolateReplays: false }))), "rehearse");
    assert.match(stdout, /^jobs-sub +- moving[^]*^second .*✓ 1 back, only here/m);
    assert.equal(code, 0);
  });
});

describe("diff, of a move", () => {
  it("shows its start and its end as such", () => {
    assert.match(
      report(diff(oneRow(), moving())),
      /No loss found[^]*\*\*starts\*\* the move from `jobs-sub` to `second`/,
    );
    assert.match(
      report(diff(moving({ protect: false }), moved())),
      /No loss found[^]*\*\*ends\*\* the move.*`migrate second`/,
    );
  });

  it("blocks one that skips a step, or forgets the row's past", () => {
    const push = { push: { endpoint: "https://example.com/" } };
    for (const [before, after, said] of [
      [oneRow(), moved(), /deletes\*\* the subscription `jobs-sub`/],
      [oneRow(push), moving({}, push), /without waiting/],
      [moving(), moved(), /still protected/],
      [
        moved({ isolateReplays: false }),
        moved({ isolateReplays: false, formerly: false, deadLetter: { topic: "jobs-dlq" } }),
        /changes its identity/,
      ],
    ] as const) {
      assert.ok(diff(before, after).some(blocks));
      assert.match(report(diff(before, after)), said);
    }
  });

  it("prints a row to add in place of a replacement, which then passes", async () => {
    const keys = { subscribers: ["worker"], deadLetter: { topic: "bin" }, push: { endpoint: "https://example.com/" } };
    const folder = tempFolder(stackFiles(oneRow(keys)));
    await commitAll(folder);
    write(folder, stackFiles(oneRow({ ...keys, filter: 'attributes.a = "`x`"' })));
    const blocked = await cli(folder, "diff", "--base", "HEAD");
    const subscriptions = parse(blocked.stdout.match(/^ {6}.*/gm)!.join("\n"));
    assert.equal(subscriptions["jobs-sub-v2"].filter, 'attributes.a = "`x`"');

    write(folder, stackFiles(oneRow(keys, { subscriptions })));
    const { code, stdout } = await cli(folder, "diff", "--base", "HEAD");
    assert.match(stdout, /\*\*starts\*\* the move from `jobs-sub` to `jobs-sub-v2`/);
    assert.deepEqual([blocked.code, code], [1, 0]);
  });

  it("does not take a `formerly` that is switched off for a name", async () => {
    const files = (ordered: boolean) => stackFiles(oneRow({ formerly: false, ordered }));
    const folder = tempFolder(files(true));
    await commitAll(folder);
    write(folder, files(false));
    const { stdout } = await cli(folder, "diff", "--base", "HEAD", "--json");
    assert.deepEqual(
      JSON.parse(stdout).stacks[0].changes.flatMap(({ rowToAdd }) => (rowToAdd ? parse(rowToAdd) : [])),
      [{ "jobs-sub-v2": { formerly: ["jobs-sub"], topic: "jobs", ordered: false } }],
    );
  });
});
