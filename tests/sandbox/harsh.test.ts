import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { type HarshBehaviour, startSandbox } from "../../sandbox";
import { MINUTE, PROJECT, SECOND, subscription, texts, topic, until, useSandbox } from "./harness";

const numbers = (count: number) => Array.from({ length: count }, (_, n) => String(n));
const distinct = (values: number[]) => [...new Set(values)].sort((a, b) => a - b);
const timesEach = (bodies: string[]) => distinct(bodies.map((body) => bodies.filter((other) => other === body).length));

describe("sandbox: harsh behaviours", () => {
  const h = useSandbox();

  async function backlog(behaviour: HarshBehaviour, count: number, settings = {}) {
    await h.subscribe("sub", settings);
    await h.publish(numbers(count));
    h.sandbox.setHarsh([behaviour]);
  }

  /** Settles every delivery until none is left, and gives them all. */
  async function exhaust(id: string, settle: "ack" | "modify") {
    const all: any[] = [];
    for (let received; (received = await h.pull(id)).length > 0; await h[settle](id, received)) all.push(...received);
    return all;
  }

  async function poisoned(behaviour: HarshBehaviour) {
    await h.deadLetterPath();
    h.sandbox.setHarsh([behaviour]);
    await h.publish(numbers(200));
    return { tried: texts(await exhaust("source", "modify")), dead: texts(await h.pull("drain")) };
  }

  const waitingPull = (signal?: AbortSignal) =>
    fetch(`${h.sandbox.url}/v1/${subscription("sub")}:pull`, { method: "POST", body: '{"maxMessages":1}', signal });

  it("refuses a behaviour that it does not know", async () => {
    await assert.rejects(startSandbox({ harsh: ["rude" as never] }), /"rude" is not a harsh behaviour: use longPolls/);
  });

  it("repeats itself for a seed, differs for another, and loses nothing", async () => {
    const runs: string[][] = [];
    for (const seed of [7, 7, 8]) {
      await h.start({ harsh: true, seed });
      await h.subscribe("sub");
      await h.publish(numbers(300));
      const seen: string[] = [];
      for (let empty = 0; empty < 4;) {
        const received = await h.pull("sub");
        empty = received.length > 0 ? 0 : empty + 1;
        if (received.length > 0) await h.ack("sub", received);
        seen.push(...texts(received));
      }
      assert.equal(new Set(seen).size, 300);
      runs.push(seen);
    }
    assert.deepEqual(runs[0], runs[1]);
    assert.notDeepEqual(runs[0], runs[2]);
  });

  it("keeps each key's order, whatever else it does", async () => {
    await h.start({ harsh: true, seed: 5 });
    await h.subscribe("sub", { enableMessageOrdering: true });
    const seen: Record<string, Set<string>> = { a: new Set(), b: new Set(), c: new Set() };
    for (const orderingKey of Object.keys(seen)) await h.publish(numbers(60), { orderingKey });
    await until(async () => {
      const received = await h.pull("sub", 20);
      for (const each of received) seen[each.message.orderingKey]!.add(texts([each])[0]!);
      h.now += SECOND;
      if (received.length > 0) await h.ack("sub", received);
      return Object.values(seen).every(({ size }) => size === 60);
    });
    for (const bodies of Object.values(seen)) assert.deepEqual([...bodies], numbers(60));
  });

  it("longPolls: holds an empty pull past the usual second", async () => {
    await h.subscribe("sub");
    h.sandbox.setHarsh(["longPolls"]);
    const pulling = waitingPull();
    await sleep(1300);
    await h.publish(["late"]);
    assert.deepEqual(texts(((await (await pulling).json()) as any).receivedMessages), ["late"]);
  });

  it("latePulls: lets a later call take the messages that were there", async () => {
    await backlog("latePulls", 40);
    let arrived = 0;
    h.sandbox.faults.onCall(() => arrived++);
    for (let n = 0; n < 40; n++) waitingPull().catch(() => {});
    await until(() => arrived === 40);
    assert.notEqual((await h.pull("sub")).length, 0);
  });

  it("emptyPulls: answers nothing while messages wait, at most three times in a row", async () => {
    await backlog("emptyPulls", 200);
    let sizes = "";
    for (let n = 0; n < 200; n++) sizes += (await h.pull("sub", 1)).length;
    assert.match(sizes, /000/);
    assert.doesNotMatch(sizes, /0000/);
  });

  it("shortPulls: gives fewer than were asked for, and never none", async () => {
    await backlog("shortPulls", 1000);
    const sizes = [];
    for (let n = 0; n < 9; n++) sizes.push((await h.pull("sub", 101)).length);
    assert(Math.min(...sizes) > 0 && Math.min(...sizes) < 101 && sizes.includes(101), sizes.join());
  });

  for (const [harsh, left] of [
    [["longPolls"], ["a"]],
    [["longPolls", "abandonedPulls"], []],
  ] as const) {
    it(`${harsh.join(" with ")}: a pull whose caller has gone leaves ${left.length} of 1`, async () => {
      await h.subscribe("sub");
      h.sandbox.setHarsh(harsh);
      const caller = new AbortController();
      const withdraw = h.sandbox.faults.onCall(() => caller.abort());
      await assert.rejects(waitingPull(caller.signal));
      withdraw();
      await h.ok("GET", subscription("sub"));
      await h.publish(["a"]);
      assert.deepEqual(texts(await h.pull("sub")), left);
    });
  }

  it("duplicates: delivers some acked messages once more", async () => {
    await backlog("duplicates", 1000);
    assert.deepEqual(timesEach(texts(await exhaust("sub", "ack"))), [1, 2]);
  });

  it("earlyRedelivery: sends some again within their deadline, once, at no cost in attempts", async () => {
    await h.deadLetterPath();
    h.sandbox.setHarsh(["earlyRedelivery"]);
    await h.publish(numbers(500));
    await h.modify("source", await h.pull("source"), 600);
    h.now += SECOND;
    assert.deepEqual(distinct((await h.pull("source")).map((each) => each.deliveryAttempt)), [1]);
    h.now += SECOND;
    assert.deepEqual(await h.pull("source"), []);
  });

  it("keeps the promises of exactly-once delivery", async () => {
    await backlog("duplicates", 500, { enableExactlyOnceDelivery: true });
    h.sandbox.setHarsh(["duplicates", "earlyRedelivery"]);
    const received = await h.pull("sub");
    h.now += SECOND;
    assert.deepEqual([await h.ack("sub", received), await h.pull("sub")], ["OK", []]);
  });

  it("delayedKeys: holds up some other keys for a second, but only while a message is unacked", async () => {
    await h.subscribe("sub", { enableMessageOrdering: true, ackDeadlineSeconds: 600 });
    h.sandbox.setHarsh(["delayedKeys"]);
    const publishKeys = async (prefix: string) => {
      for (const key of numbers(100)) await h.publish([key], { orderingKey: prefix + key });
    };
    await publishKeys("first");
    assert.equal((await h.pull("sub")).length, 100);
    await publishKeys("second");
    const prompt = (await h.pull("sub")).length;
    h.now += SECOND;
    assert(prompt < 100 && prompt + (await h.pull("sub")).length === 100, String(prompt));
  });

  it("unevenBackoff: waits from half to one and a half times the backoff", async () => {
    await backlog("unevenBackoff", 100, { retryPolicy: { minimumBackoff: "10s" }, ackDeadlineSeconds: 600 });
    await h.modify("sub", await h.pull("sub"));
    const due = [];
    for (let n = 0; n < 3; n++) {
      h.now += 5 * SECOND;
      due.push((await h.pull("sub")).length);
    }
    assert(due[0] === 0 && due[1]! > 0 && due[2]! > 0 && due[1]! + due[2]! === 100, due.join());
  });

  for (const [behaviour, attempts, copies] of [
    ["earlyForwarding", [3, 4, 5], [1]],
    ["lateForwarding", [5, 6, 7], [1]],
    ["repeatedForwarding", [5], [1, 2]],
    ["attemptResets", [5, 6, 7, 8, 9, 10], [1]],
  ] as const) {
    it(`${behaviour}: forwards ${copies.join(" or ")} after ${attempts.join(", ")} attempts`, async () => {
      const { tried, dead } = await poisoned(behaviour);
      assert.deepEqual([timesEach(tried), timesEach(dead), new Set(dead).size], [attempts, copies, 200]);
    });
  }

  it("longAckIds: 3,000 no longer fit a request", async () => {
    await backlog("longAckIds", 1);
    const [received] = await h.pull("sub");
    assert.equal(await h.ack("sub", Array(3000).fill(received)), "INVALID_ARGUMENT");
    assert.equal(await h.ack("sub", Array(2500).fill(received)), "OK");
  });

  async function alertOnDepth() {
    const filter =
      'metric.type="pubsub.googleapis.com/subscription/num_undelivered_messages" resource.type="pubsub_subscription"';
    const conditionThreshold = { filter, comparison: "COMPARISON_GT", duration: "0s" };
    const conditions = [{ displayName: "depth", conditionThreshold }];
    await h.ok("POST", `/v3/${PROJECT}/alertPolicies`, { displayName: "depth", combiner: "OR", conditions });
  }

  it("laggingMetrics: shows a gauge, and opens its alert, two minutes late", async () => {
    await backlog("laggingMetrics", 3);
    await alertOnDepth();
    h.sandbox.skip(2 * MINUTE);
    assert.deepEqual([await h.points("num_undelivered_messages"), h.sandbox.incidents()], [[], []]);
    h.sandbox.skip(MINUTE);
    assert.deepEqual(await h.points("num_undelivered_messages"), [{ minutesAgo: 2, value: 3 }]);
    assert.equal(h.sandbox.incidents()[0]!.openedAt, 3 * MINUTE);
  });

  async function growFor(minutes: number) {
    for (let minute = 0; minute < minutes; minute++) {
      h.sandbox.skip(MINUTE);
      await h.publish(["more"]);
    }
  }

  it("metricGaps: leaves out up to three minutes in a row", async () => {
    await backlog("metricGaps", 1);
    await growFor(55);
    const ages = (await h.points("num_undelivered_messages")).map(({ minutesAgo }) => minutesAgo);
    assert.equal(Math.max(...ages.slice(1).map((age, index) => age - ages[index]! - 1)), 3);
  });

  it("missingRegions: the gauges by region say 0 for a while, in which the global ones have no point", async () => {
    await backlog("missingRegions", 1);
    await growFor(55);
    const global = (await h.points("num_undelivered_messages")).map(({ minutesAgo }) => minutesAgo);
    const empty = (await h.points("num_unacked_messages_by_region")).filter(({ value }) => value === 0);
    assert.ok(empty.length > 5 && empty.every(({ minutesAgo }) => minutesAgo === 0 || !global.includes(minutesAgo)));
  });

  it("slowGrants: a grant and its removal each hold within seven minutes, though both read back at once", async () => {
    h.sandbox.setHarsh(["slowGrants"]);
    const member = "user:ana@example.com";
    const nowAndLater = async () => {
      const publish = () => h.outcome("POST", `${topic("orders")}:publish`, { messages: [{ data: "aGk=" }] });
      h.sandbox.actAs(member);
      const now = await publish();
      h.sandbox.skip(7 * MINUTE);
      const later = await publish();
      h.sandbox.actAs(undefined);
      return [now, later];
    };
    await h.grant(topic("orders"), "pubsub.publisher", member);
    assert.deepEqual(h.sandbox.inventory().iam, { [topic("orders")]: { "roles/pubsub.publisher": [member] } });
    assert.deepEqual(await nowAndLater(), ["PERMISSION_DENIED", "OK"]);
    await h.ok("POST", `${topic("orders")}:setIamPolicy`, { policy: {} });
    assert.deepEqual(await nowAndLater(), ["OK", "PERMISSION_DENIED"]);
  });
});
