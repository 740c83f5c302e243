import assert from "node:assert/strict";
import { mock } from "node:test";
import { KeyPacer } from "../../client/transport/key-pacer";

describe("the pacing of one key", () => {
  afterEach(() => mock.restoreAll());

  it("lets a second's worth go at once, and then 1 MB a second, whatever other keys send", () => {
    let now = 5000;
    mock.method(performance, "now", () => now);
    const pacer = new KeyPacer();
    const delay = (orderingKey: string, bytes: number) =>
      Math.round(pacer.delayMs("t", [{ data: Buffer.alloc(bytes), attributes: {}, orderingKey }]));
    assert.deepEqual(
      [1, 2, 3, 4].map(() => delay("a", 500_000)),
      [0, 0, 500, 1000],
    );
    assert.deepEqual([delay("b", 9e6), delay("b", 1), delay("", 9e6), delay("", 9e6)], [0, 8000, 0, 0]);
    now += 2100;
    assert.equal(delay("a", 900_000), 0);
  });
});
