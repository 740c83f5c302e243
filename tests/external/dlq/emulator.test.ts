import assert from "node:assert/strict";
import { ownAttributes } from "../../../client/attributes";
import { startPubSubEmulator } from "../../../scripts/programs";
import { until } from "../../client/rig";
import { counts, World } from "../../operations/dlq/world";

describe("dlq on Google's emulator", () => {
  const world = new World();
  let emulator: Awaited<ReturnType<typeof startPubSubEmulator>>;
  before(async () => {
    emulator = await startPubSubEmulator();
    await world.build(emulator.host);
    // The emulator ignores filters, so a sibling would get the replay.
    await world.connection.pubsub.subscription("shipping").delete();
  });
  after(() => world.stop().finally(() => emulator.stop()));

  it("peeks at and replays what the emulator dead-lettered", async () => {
    const sent = [Buffer.from([0, 255, 27]), Buffer.alloc(0), Buffer.from("東京")].map((data, index) => ({
      data,
      orderingKey: "k",
      attributes: { eventId: `e${index}`, eventSeq: `${index}`, cities: "東京,Київ" },
    }));
    await world.publish("orders", ...sent);
    await until(async () => (await world.reject("billing"), (await world.onDrain()).length === 3));

    // The emulator has no Storage, in which a lease could be taken.
    const peeked = await world.cli("peek", "billing", "--json", "--wait", "1", "--without-lease");
    assert.equal(peeked.code, 0, peeked.output);
    const { groups } = JSON.parse(peeked.stdout);
    const [{ source }, messages] = [groups[0], groups.flatMap((group) => group.messages)];
    assert.deepEqual(
      [source, messages.map(({ key, deliveries, preview }) => `${key} ${deliveries} ${preview}`).sort()],
      ["billing", ["k 5 (binary) 00ff1b", "k 5 (empty)", "k 5 東京"]],
    );

    const replayed = await world.cli(
      "replay",
      "dead-sub",
      "--all",
      "--yes",
      "--json",
      "--wait",
      "1",
      "--without-lease",
    );
    assert.equal(replayed.code, 0, replayed.output);
    assert.deepEqual(JSON.parse(replayed.stdout).counts, counts({ replayed: 3 }));
    const got = (await world.take("billing")).map(({ data, orderingKey, attributes }) => ({
      data: Buffer.from(data),
      orderingKey,
      attributes: ownAttributes(attributes),
    }));
    assert.deepEqual([got, await world.onDrain()], [sent, []]);
  });
});
