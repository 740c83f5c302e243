import { Client, type IMessage } from "@stomp/stompjs";
import assert from "node:assert/strict";
import { startActiveMq, startPubSubEmulator } from "../../../scripts/programs";
import { ofKey, range, Rig, until } from "../../client/rig";

describe("examples/activemq-relay", () => {
  const rig = new Rig(startPubSubEmulator);

  async function subscribe(host: string, destination: string) {
    const { TCPWrapper } = await import("@stomp/tcp-wrapper");
    const [hostname, port] = host.split(":");
    const received: IMessage[] = [];
    const client = new Client({
      webSocketFactory: () => new TCPWrapper(hostname!, Number(port)),
      onConnect: () => client.subscribe(destination, (message) => received.push(message)),
    });
    client.activate();
    rig.defer(() => client.deactivate({ force: true }));
    return received;
  }

  it("loses nothing, and keeps keys in order, when the broker is killed and restarted mid-run", async () => {
    const broker = await startActiveMq();
    rig.defer(broker.stop);
    const queue = await rig.queue();
    const ids = range(6000).map((n) => `k${n % 20}:${n}`);
    const binary = { eventId: "binary", data: Buffer.from([0, 255, 10, 0]), attributes: { destination: "a:\n注" } };
    await Promise.all([queue.publish(ids.slice(0, 5000)), queue.publisher.publish(binary)]);

    const { lines, kill } = rig.run(["dist/examples/activemq-relay.js", queue.subscription, broker.host, "orders"]);
    const relayed = () => lines.reduce((sum, line) => sum + (line.relayed ?? 0), 0);
    await until(() => relayed() > 0);
    await broker.kill();
    // These make sure that there is work during the outage, however fast the first part went.
    await queue.publish(ids.slice(5000));
    await until(() => lines.filter((line) => line.failed).length >= 2);
    await broker.restart();
    await until(() => relayed() > ids.length);
    assert.equal(await kill("SIGTERM"), 0);

    // A commit whose receipt was lost is sent again, so the queue may hold repeats.
    const received = await subscribe(broker.host, "/queue/orders");
    const firsts = () => [...new Set(received.map(({ headers }) => headers.eventId!))];
    await until(() => firsts().length === ids.length + 1);
    for (const n of range(20)) assert.deepEqual(ofKey(firsts(), `k${n}`), ofKey(ids, `k${n}`));
    const { binaryBody, headers } = received.find(({ headers }) => headers.eventId === "binary")!;
    assert.deepEqual(Buffer.from(binaryBody), binary.data);
    assert.equal(new URLSearchParams(headers.attributes).get("destination"), binary.attributes.destination);
  });
});
