// What the product rests on, and neither Google's documentation nor its emulator settles.
import assert from "node:assert/strict";
import { texts } from "../../sandbox/harness";
import { CannotTell, type Project } from "./project";
import { stackIn } from "./stack";

/** Nacks all that the source delivers, until something is on the drain. */
function forwarded(c: Project, { source, drain }: { source: string; drain: string }) {
  return c.eventually("a dead letter", async () => {
    const [tried, dead] = await Promise.all([c.pull(source), c.pull(drain)]);
    await c.modify(source, tried, 0);
    return dead[0]?.message;
  });
}

export function deliveryAssumptions(c: Project) {
  it("sends a replay to its own subscription alone, past that one's filter", async () => {
    const { row, sibling } = await stackIn(c);
    for (const [body, { filter }] of [
      ["for the row", row],
      ["for the sibling", sibling],
    ]) {
      const [, key, token] = /attributes\.(deliverTo_\w+) = "(\w+)"/.exec(filter)!;
      await c.publish([body], { attributes: { [key]: token } }, row.topic);
    }
    await c.publish(["unwanted"], {}, row.topic);
    await c.publish(["wanted"], { attributes: { kind: "wanted" } }, row.topic);
    const seenBy = async ({ name }: any, count: number) =>
      [...new Set(texts([...(await c.receive(name, count, { ack: true })), ...(await c.pull(name))]))].sort();
    assert.deepEqual(await seenBy(row, 3), ["for the row", "unwanted", "wanted"]);
    assert.deepEqual(await seenBy(sibling, 2), ["for the sibling", "wanted"]);
  });

  it("reads single quotes and escapes in a filter", async () => {
    const subscription = await c.subscribe({ filter: String.raw`attributes.code = '\x41\102\u0043'` });
    await c.publish(["matches"], { attributes: { code: "ABC" } });
    assert.deepEqual(texts(await c.receive(subscription, 1)), ["matches"]);
  });

  it("keeps a forwarded message's key and attributes, and adds its source", async () => {
    const path = await c.deadLetterPath({ enableMessageOrdering: true });
    const sentAt = Date.now();
    await c.publish(["bad"], { orderingKey: "k", attributes: { own: "kept" } });
    const { data, orderingKey, attributes } = await forwarded(c, path);
    const added = (name: string) => attributes[`CloudPubSubDeadLetterSource${name}`];
    assert.deepEqual(
      [String(data), orderingKey, attributes.own, added("Subscription"), added("SubscriptionProject")],
      ["bad", "k", "kept", path.source.split("/")[3], c.id],
    );
    assert(Math.abs(Date.parse(added("TopicPublishTime")) - sentAt) < 60_000, added("TopicPublishTime"));
    assert(Number(added("DeliveryCount")) >= 3, `forwarded after ${added("DeliveryCount")} of 5 attempts`);
  });

  for (const [title, isNacked] of [
    ["charges a key's follower nothing for a nack of the message before it", false],
    ["charges a key's follower that is nacked too", true],
  ] as const) {
    it(title, async () => {
      const path = await c.deadLetterPath({ enableMessageOrdering: true, ackDeadlineSeconds: 60 });
      // Attempts count only once the grants hold, which a first dead letter shows.
      await c.publish(["probe"], { orderingKey: "other" });
      await forwarded(c, path);
      await c.publish(["first", "follower"], { orderingKey: "k" });
      let nacks = 0;
      const follower = await c.eventually("the follower to come again", async () => {
        const received = await c.pull(path.source);
        const [first, second] = ["first", "follower"].map((body) => received.find((each) => texts([each])[0] === body));
        if (second && nacks > 0) return second;
        if (second && !first) throw new CannotTell("the two messages never came in one pull");
        if (second) nacks++;
        await c.modify(
          path.source,
          received.filter((each) => isNacked || each !== second),
          0,
        );
      });
      assert.equal(follower.deliveryAttempt > 1, isNacked, `the follower came as attempt ${follower.deliveryAttempt}`);
    });
  }
}

/** Runs an alert condition's own query, and says whether any point of the last half hour is above 0. */
async function seesSomething(c: Project, { filter, aggregations: [aggregation] }: any) {
  const query = new URLSearchParams({
    filter,
    "interval.startTime": new Date(Date.now() - 30 * 60_000).toISOString(),
    "interval.endTime": new Date().toISOString(),
  });
  for (const [key, values] of Object.entries<string>(aggregation)) {
    for (const value of [values].flat()) query.append(`aggregation.${key}`, value);
  }
  const { timeSeries = [] } = await c.rest("monitoring", "GET", `v3/${c.path}/timeSeries?${query}`);
  return timeSeries.some(({ points }) => points.some(({ value }) => Number(value.int64Value ?? value.doubleValue) > 0));
}

export function alertAssumptions(c: Project) {
  const thresholdsOf = ({ conditions }: any) => conditions.map(({ conditionThreshold }) => conditionThreshold);

  async function watching({ name }: any, metric: string) {
    const all = (await stackIn(c)).alertPolicies.flatMap(thresholdsOf);
    const found = all.find(({ filter }) => filter.includes(metric) && filter.includes(`"${name.split("/")[3]}"`));
    assert(found, `the stack has no alert on ${metric} of ${name}`);
    return found;
  }

  it("accepts every alert policy of a row and its drain, and keeps their filters", async () => {
    const { alertPolicies } = await stackIn(c);
    const create = (kind: string, body: object) => {
      const displayName = c.newName(kind).split("/")[3];
      return c.rest("monitoring", "POST", `v3/${c.path}/${kind}`, { ...body, displayName, enabled: false });
    };
    const channel = await create("notificationChannels", {
      type: "email",
      labels: { email_address: "nobody@example.com" },
    });
    for (const declared of alertPolicies) {
      const text = JSON.stringify(declared).replace(/projects\/[^/"]+\/notificationChannels\/\w+/g, channel.name);
      const policy = JSON.parse(text, (key, value) =>
        /^(name|creationRecord|mutationRecord)$/.test(key) ? undefined : value,
      );
      const filters = (each: object) => thresholdsOf(each).map(({ filter }) => filter);
      assert.deepEqual(filters(await create("alertPolicies", policy)), filters(declared));
    }
  });

  it("shows a dead letter to the depth alert's query, and a waiting message to the age alert's", async () => {
    const { row, drain } = await stackIn(c);
    for (const { topic } of [row, drain]) await c.publish(["waiting"], {}, topic);
    for (const condition of [await watching(drain, "num_un"), await watching(row, "oldest_unacked")]) {
      await c.eventually(condition.filter, () => seesSomething(c, condition));
    }
  });

  it("shows a lapsed lease to the expired-acks alert's query", async () => {
    const { row } = await stackIn(c);
    const condition = await watching(row, "expired_ack_deadlines_count");
    await c.publish(["slow"], {}, row.topic);
    await c.eventually(condition.filter, async () => {
      await c.modify(row.name, await c.pull(row.name), 1);
      return seesSomething(c, condition);
    });
  });

  it("shows the agent's missing grants to the forwarding alert's query", async () => {
    const { row, drain } = await stackIn(c);
    const condition = await watching(row, "dead_letter_message_count");
    await c.publish(["bad"], {}, row.topic);
    await c.eventually(condition.filter, async () => {
      const [tried, dead] = await Promise.all([c.pull(row.name), c.pull(drain.name)]);
      if (dead.some(({ message }) => message.attributes.CloudPubSubDeadLetterSourceSubscription)) {
        throw new CannotTell("the agent forwards through a role on the whole project");
      }
      await c.modify(row.name, tried, 0);
      return seesSomething(c, condition);
    });
  });
}
