import assert from "node:assert/strict";
import fc from "fast-check";
import { formatDuration, parseDuration } from "../../text/duration";
import { Refusal } from "../../text/errors";
import { parsesOrRefuses } from "../support/parsing";
import { SEEDED } from "../support/table";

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
