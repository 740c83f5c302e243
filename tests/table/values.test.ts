import assert from "node:assert/strict";
import fc from "fast-check";
import { parseBigQueryTable } from "../../model/names";
import { memberIn, parseMember } from "../../table/values/member";
import { parseSize } from "../../table/values/size";
import { formatDuration, parseDuration } from "../../text/duration";
import { Refusal } from "../../text/errors";
import { account, PROJECT, SEEDED } from "../support/table";

/** Any text gives a whole number or a refusal, and never another error. */
function parsesOrRefuses(parse, alphabet: string) {
  const text = fc.string({ unit: fc.constantFrom(...alphabet.split("")), maxLength: 10 });
  const holds = (typed) => {
    try {
      return Number.isInteger(parse(typed)) && parse(typed) >= 0;
    } catch (error) {
      return error instanceof Refusal;
    }
  };
  fc.assert(fc.property(text, holds), { ...SEEDED, numRuns: 3000 });
}

describe("a duration", () => {
  it("is read as people type it", () => {
    const typed = { "90s": 90, "1h30m": 5400, "60.0s": 60, "10 minutes": 600, "7 Days": 604800, " 1.5h ": 5400 };
    for (const [text, seconds] of Object.entries(typed)) assert.equal(parseDuration(text), seconds, text);
  });

  it("needs a unit, unless the key is in seconds", () => {
    assert.throws(() => parseDuration(7), /add the unit: 7d/);
    assert.equal(parseDuration(7, true), 7);
  });

  it("is refused where a guess could be wrong", () => {
    for (const text of ["1,5h", "-5s", "1 month", "1e3s", "1.5s", "1h30", "", "h", "٣s"])
      assert.throws(() => parseDuration(text), Refusal, text);
  });

  it("survives being printed and read again", () => {
    fc.assert(
      fc.property(fc.nat(10 ** 9), (seconds) => parseDuration(formatDuration(seconds)) === seconds),
      SEEDED,
    );
  });

  it("is the sum of its parts, in any letter case and spacing", () => {
    const units = { s: 1, SECONDS: 1, m: 60, Min: 60, h: 3600, hours: 3600, d: 86400, Day: 86400, w: 604800 };
    const part = fc.tuple(fc.nat(999), fc.constantFrom("", " "), fc.constantFrom(...Object.keys(units)));
    const holds = (parts) =>
      parseDuration(parts.map((each) => each.join("")).join(" ")) ===
      parts.reduce((sum, [amount, , unit]) => sum + amount * units[unit], 0);
    fc.assert(fc.property(fc.array(part, { minLength: 1 }), holds), SEEDED);
  });

  it("is whole seconds or a refusal", () => parsesOrRefuses(parseDuration, "019.,- smhde"));
});

describe("a size", () => {
  it("counts KB in thousands and KiB in powers of two", () => {
    const units = { "": 1, B: 1, KB: 1e3, mb: 1e6, " GB": 1e9, KiB: 2 ** 10, MiB: 2 ** 20, gib: 2 ** 30 };
    const holds = (amount, unit) => parseSize(`${amount}${unit}`) === amount * units[unit];
    fc.assert(fc.property(fc.nat(9999), fc.constantFrom(...Object.keys(units)), holds), SEEDED);
    assert.equal(parseSize("1.5MB"), 1_500_000);
  });

  it("is refused where a guess could be wrong", () => {
    for (const text of ["10M", "1,5MB", "-1", "0.5B", "1TB", ""]) assert.throws(() => parseSize(text), Refusal, text);
  });

  it("is whole bytes or a refusal", () => parsesOrRefuses(parseSize, "019.,- kmgibB"));
});

describe("a member", () => {
  it("has one spelling", () => {
    const email = `worker@${PROJECT}.iam.gserviceaccount.com`;
    const spellings = ["worker", "Worker", email, `serviceaccount: ${email.toUpperCase()}`, "serviceAccount:worker"];
    assert.deepEqual([...new Set(spellings.map((each) => memberIn(parseMember(each), PROJECT)))], [account("worker")]);
  });

  it("keeps the letter case of a federated identity", () => {
    const member = "principalSet://iam.googleapis.com/pools/p/attribute.repository/Shop/Orders";
    assert.equal(parseMember(member), member);
  });

  it("finds an account of a domain-scoped project", () => {
    assert.deepEqual(
      [memberIn("worker", "example.com:shop")],
      ["serviceAccount:worker@shop.example.com.iam.gserviceaccount.com"],
    );
  });
});

it("a BigQuery table has three spellings", () => {
  const full = { project: "demo-data", dataset: "raw", table: "events" };
  assert.deepEqual(["demo-data.raw.events", "demo-data:raw.events", "raw.events"].map(parseBigQueryTable), [
    full,
    full,
    { ...full, project: undefined },
  ]);
});
