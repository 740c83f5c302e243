import assert from "node:assert/strict";
import { texts, topic, until, useSandbox } from "./harness";

describe("sandbox: faults", () => {
  const h = useSandbox();
  const publish = () => h.outcome("POST", `${topic("orders")}:publish`, { messages: [{ data: "aGk=" }] });
  beforeEach(() => h.subscribe("sub"));

  for (const [after, stored] of [
    [false, 2],
    [true, 3],
  ] as const) {
    it(`fails the nth matching call ${after ? "after" : "before"} it takes effect`, async () => {
      h.sandbox.faults.fail({ call: "Publish", resource: "other", times: Infinity });
      h.sandbox.faults.fail({ call: "Publish", resource: "orders", nth: 2 }, { code: "INTERNAL", after });
      await h.ok("GET", topic("orders"));
      assert.deepEqual([await publish(), await publish(), await publish()], ["OK", "INTERNAL", "OK"]);
      assert.equal((await h.pull("sub")).length, stored);
    });
  }

  it("takes a code by its number, and refuses one that is none", async () => {
    h.sandbox.faults.fail({ call: "storage.buckets.get" }, { code: 7 });
    const { status, json } = await h.call("GET", "/storage/v1/b/demo-files");
    assert.deepEqual([status, json.error.status], [403, "PERMISSION_DENIED"]);
    for (const code of [0, 403, "OK", "DENIED", "toString"])
      assert.throws(() => h.sandbox.faults.fail({}, { code: code as never }), /is not an error code: use 1 to 16/);
  });

  it("shortens pulls until the fault is withdrawn", async () => {
    await h.publish(["a", "b", "c", "d"]);
    h.sandbox.faults.shortPull({}, 0);
    const withdraw = h.sandbox.faults.shortPull({ times: Infinity }, 1);
    assert.deepEqual([(await h.pull("sub")).length, (await h.pull("sub")).length], [0, 1]);
    withdraw();
    assert.equal((await h.pull("sub")).length, 3);
  });

  it("delivers an acked message once more", async () => {
    await h.publish(["a"]);
    h.sandbox.faults.duplicate({ resource: "sub" });
    for (const expected of [["a"], ["a"], []]) {
      const received = await h.pull("sub");
      assert.deepEqual(texts(received), expected);
      await h.ack("sub", received);
    }
  });

  it("shows a hook every call, and holds a slow one back", async () => {
    const seen: string[] = [];
    h.sandbox.faults.onCall(({ name, resource }) => seen.push(`${name} ${resource}`));
    h.sandbox.faults.slow({ call: "Publish" }, 600_000);
    publish().catch(() => "cut off when the sandbox closes");
    await until(() => seen.length === 1);
    await h.call("GET", "/storage/v1/b/audit");
    assert.deepEqual(seen, [`Publish ${topic("orders")}`, "storage.buckets.get audit"]);
    assert.deepEqual(await h.pull("sub"), []);
  });
});
