import assert from "node:assert/strict";
import fc from "fast-check";
import { CompactMap } from "../../../operations/dlq/disk/compact-map";
import { DiskList } from "../../../operations/dlq/disk/disk-list";
import { PrivateFile } from "../../../operations/dlq/disk/private-file";
import { range } from "../../client/rig";
import { SEEDED } from "../../support/table";

describe("what orders dead letters on disk", () => {
  it("reads back any bytes, on either side of its buffer and across it", () => {
    const sizes = fc.array(fc.constantFrom(0, 1, 400_000, 999_999, 1_000_001), { minLength: 2, maxLength: 5 });
    const property = fc.property(sizes, (all) => {
      const file = new PrivateFile();
      const pieces = all.map((size, index) => Buffer.alloc(size, index + 1));
      const places = pieces.map((piece) => file.append(piece));
      for (const [index, place] of places.entries()) assert.ok(file.read(place).equals(pieces[index]!));
      assert.ok(file.read([0, all[0]! + all[1]!]).equals(Buffer.concat(pieces.slice(0, 2))));
      file.close();
    });
    fc.assert(property, { ...SEEDED, numRuns: 30 });
  });

  it("sorts a list of any length with any memory", async () => {
    for (const length of [0, 1, 127, 128, 129, 1024, 5000]) {
      const list = new DiskList<number>(new PrivateFile(), 200);
      for (const n of range(length)) list.push((n * 7919) % length);
      assert.deepEqual([...(await list.sorted((a, b) => a - b))], range(length));
    }
  });

  it("finds each of many keys, and no other", () => {
    const map = new CompactMap(["n"]);
    for (const n of range(10_000)) map.set(map.add(`id-${n}`), "n", n * 2);
    assert.deepEqual([map.size, map.add("id-7"), map.find("id-10000")], [10_000, 7, -1]);
    assert.ok(range(10_000).every((n) => map.get(map.find(`id-${n}`), "n") === n * 2));
  });
});
