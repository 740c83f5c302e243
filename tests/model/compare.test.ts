import assert from "node:assert/strict";
import { toMarkdown } from "../../cli/reports/diff";
import { compare } from "../../model/compare";
import { blocks } from "../../review/changes";
import { topologyOf } from "../../table/expand";
import { BASE, EDITS } from "../support/edits";
import { planOf } from "../support/table";

const diff = (after: object, before: object = {}) =>
  compare(topologyOf(planOf(BASE, before)), topologyOf(planOf(BASE, after)));
const report = (after: object) =>
  toMarkdown("main", [{ stack: "prod", compared: true, changes: diff(after), notes: [] }], []);
const row = (keys: object) => ({ subscriptions: { "jobs-sub": keys } });

describe("the difference between two tables", () => {
  for (const [edit, level, key] of EDITS) {
    it(`is rated ${level} for ${JSON.stringify(edit)}`, () => {
      const changes = diff(edit);
      const worst = ["loss", "weakened", "other"].find((each) => changes.some((change) => change.level === each));
      assert.equal(worst, level, JSON.stringify(changes));
      assert.ok(
        changes.some((change) => change.level === level && change.key === key),
        JSON.stringify(changes),
      );
    });
  }

  it("is a loss when a subscriber only gets another name, since the engine then revokes its grant", () => {
    const changes = diff(row({ subscribers: { second: "worker" } }), row({ subscribers: { first: "worker" } }));
    assert.deepEqual(
      changes.map(({ level, how }) => `${level} ${how}`),
      ["loss moved", "loss moved"],
    );
  });

  it("is weakened when data is dropped, attempts run out sooner, or an old key must be kept", () => {
    const exported = (keys = {}) => row({ bigquery: { table: "raw.jobs", useTableSchema: true, ...keys } });
    const keyed = (name: string) => ({
      topics: { jobs: { kmsKey: `projects/demo-keys/locations/us/keyRings/main/cryptoKeys/${name}` } },
    });
    for (const [before, after, key] of [
      [exported(), exported({ dropUnknownFields: true }), "bigquery.dropUnknownFields"],
      [exported({ writeMetadata: true }), exported({ writeMetadata: false }), "bigquery.writeMetadata"],
      [exported(), {}, "bigquery"],
      [{}, row({ retry: { minBackoff: 0, maxBackoff: 0 } }), "retry.maxBackoff"],
      [row({ deadLetter: { maxAttempts: 20 } }), {}, "deadLetter.maxAttempts"],
      [keyed("old"), keyed("new"), "kmsKey"],
    ] as const)
      assert.equal(diff(after, before).find((change) => change.key === key)?.level, "weakened", key);
  });

  it("is weakened or a loss when a row gives up the backstop or the client's strict order, and not when it takes them", () => {
    const strict = (strictOrder?: boolean) => row(strictOrder === undefined ? {} : { strictOrder });
    for (const [before, after, level] of [
      [undefined, false, "weakened"],
      [true, false, "loss"],
      [true, undefined, "weakened"],
      [undefined, true, "other"],
      [false, true, "other"],
      [false, undefined, "other"],
    ] as const)
      assert.deepEqual(
        diff(strict(after), strict(before)).map((change) => `${change.key} ${change.level}`),
        [`strictOrder ${level}`],
      );
  });

  it("says what becomes of saved events without strict order, and blocks where the row surely has the client", () => {
    const off = row({ strictOrder: false, protect: true });
    assert.ok(diff(off, row({ strictOrder: true })).some(blocks));
    assert.ok(!diff(off).some(blocks));
    assert.match(report(off), /leaves the events that wait behind a blocked key in the store.*Cannot tell/);
  });

  it("stops events with a topic's only publisher, and is harmless for a shorter backoff of minutes", () => {
    const publishers = (...names: string[]) => ({ topics: { jobs: { publishers: names } } });
    const levels = (after: object, before?: object) =>
      diff(after, before).map(({ level, cause = "" }) => `${level} ${cause}`);
    assert.match(levels({}, publishers("shop")).join(), /^weakened stops its events/);
    assert.deepEqual(levels(publishers("shop"), publishers("shop", "till")), ["other "]);
    assert.deepEqual(levels(row({ retry: { maxBackoff: "5m" } })), ["other "]);
  });

  it("is nothing for another spelling of the same values", () => {
    assert.deepEqual(diff(row({ ackDeadline: "1 minute", ordered: "yes", subscribers: "serviceAccount:worker" })), []);
  });

  it("blocks a loss in a row that is protected on either side, and only that", () => {
    const blocked = (before, after) =>
      diff(row({ ordered: false, protect: after }), row({ protect: before })).some(blocks);
    assert.deepEqual([blocked(true, false), blocked(false, true), blocked(false, false)], [true, true, false]);
    assert.ok(!diff(row({ protect: false }), row({ protect: true })).some(blocks));
  });

  it("blocks the deletion of an unprotected topic that a protected row still reads", () => {
    const handedOver = {
      ...row({ topic: "projects/demo-test/topics/jobs", protect: true }),
      topics: { jobs: { omit: true } },
    };
    assert.deepEqual(
      diff(handedOver, row({ protect: true }))
        .filter(blocks)
        .map(({ kind }) => kind),
      ["topic"],
    );
  });

  it("is reported with losses first, each with its key and the safe way", () => {
    assert.match(
      report(row({ ackDeadline: 90, retry: false, ordered: false })),
      /Loses messages\n\n.*`subscriptions.jobs-sub.ordered` is switched off.*replaces.*\n {2}Safe way: Leave this row as it was[^]*Weakens safety[^]*Other changes\n\n.*`1m` to `1m30s`/,
    );
  });

  it("advises lifting protection only where there is some", () => {
    assert.match(report(row({ topic: "typed", protect: true })), /deploy `protect: false` alone/);
    assert.match(report({ protect: true, quarantine: { location: "EU" } }), /alone at the top of the table/);
    assert.doesNotMatch(report(row({ topic: "typed" })), /protect: false/);
  });

  it("keeps the table's text as text", () => {
    const text = report(row({ poisonHint: "` @team <img src=x> [a](b) `" }));
    assert.ok(text.includes("`` ` @team <img src=x> [a](b) ` ``"), text);
  });
});
