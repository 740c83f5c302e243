import assert from "node:assert/strict";
import fc from "fast-check";
import { parseBigQueryTable } from "../../model/names";
import { memberIn, parseMember } from "../../table/values/member";
import { parseSize } from "../../table/values/size";
import { Refusal } from "../../text/errors";
import { parsesOrRefuses } from "../support/parsing";
import { account, PROJECT, SEEDED } from "../support/table";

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
