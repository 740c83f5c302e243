import assert from "node:assert/strict";
import { join } from "node:path";
import * as values from "../../cli/values";
import { tempFolder } from "../support/project";

describe("dlq's flags", () => {
  it("reads a time only where it has one meaning", () => {
    for (const typed of [
      "2026-01-31T14:05:00Z",
      "2026-01-31 16:05 +02:00",
      "2026-01-31t14:05 utc",
      "2026-01-31T09:05-0500",
    ])
      assert.equal(values.time(typed).toISOString(), "2026-01-31T14:05:00.000Z", typed);
    assert.equal(Math.round((Date.now() - +values.time("1h30m ago")) / 600_000), 9);
    assert.throws(() => values.time("2026-01-31T14:05"), /time zone/);
    for (const typed of ["", "5", "2026-02-30", "2026-13-01", "2026-01-31T25:00Z", "31/01/2026", "yesterday"])
      assert.throws(() => values.time(typed), /Write a time/, typed);
  });

  it("reads IDs from a file as people and jq write it", () => {
    const files = { crlf: "\uFEFF1\r\n\r\n2\r\n", json: '[\n  "1",\n  "2"\n]', commas: "1, 2", objects: '{"id": "1"}' };
    const folder = tempFolder(files);
    for (const file of ["crlf", "json", "commas"]) assert.deepEqual(values.idsIn(join(folder, file)), ["1", "2"]);
    assert.throws(() => values.idsIn(join(folder, "objects")), /no message ID/);
  });

  it("refuses an empty value, which would select everything", () => {
    for (const parse of [values.list, values.repeated, values.attribute, values.whole])
      assert.throws(() => parse(""), { code: "commander.invalidArgument" });
    assert.deepEqual(values.attribute("a=b=c,d", { e: "" }), { e: "", a: "b=c,d" });
  });
});
