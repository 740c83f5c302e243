import assert from "node:assert/strict";
import { formerlyLabels } from "../../../model/moves";
import { Connection } from "../../../operations/google";
import { importProject } from "../../../operations/import";
import { migrate } from "../../../operations/moves/migrate";
import { PROJECT, Site, subscriptionPath } from "../messy-project";

const MINUTE = 60_000;

describe("migrate", () => {
  let site: Site;
  beforeEach(async () => {
    site = await Site.start();
    await site.topics("jobs");
    await site.subscribe("jobs", "old", { filter: "attributes:kind" });
  });
  afterEach(() => site.close());
  const addHeir = (options = {}) =>
    site.subscribe("jobs", "heir", { labels: formerlyLabels([subscriptionPath("old")]), ...options });
  const stepAfter = async (minutes: number, name = "heir") => {
    site.sandbox.skip(minutes * MINUTE);
    return (await migrate(new Connection({ project: PROJECT, emulatorHost: site.sandbox.host }), { name, waitMs: 0 }))
      .step;
  };

  it("reads each step from the project, and never lets the old one go with a message that only it has", async () => {
    await site.publish("jobs", "early");
    assert.equal(await stepAfter(1, "old"), "add-row");
    await addHeir();
    await site.publish("jobs", "late");
    assert.equal(await stepAfter(30), "catching-up");
    // Its consumer has moved too soon.
    assert.deepEqual(await site.consume("heir"), ["late"]);
    assert.equal(await stepAfter(30, "old"), "catching-up");
    await site.consume("old");
    assert.equal(await stepAfter(30), "move-consumer");
    await site.publish("jobs", "last");
    await Promise.all(["old", "heir"].map((name) => site.consume(name)));
    assert.equal(await stepAfter(5), "stop-old");
    await site.publish("jobs", "after");
    await site.consume("heir");
    assert.equal(await stepAfter(8), "remove-old");
    await site.pubsub.subscription("old").delete();
    assert.deepEqual([await stepAfter(0), await stepAfter(0, "old")], ["done", "done"]);
  });

  it("never lets the old one go on a metric that lacks the region of its backlog", async () => {
    await site.publish("jobs", "early");
    site.sandbox.skip(180 * MINUTE);
    await addHeir();
    site.sandbox.setHarsh(["missingRegions"]);
    for (let minute = 0; minute < 30; minute++) {
      await site.pubsub.topic("jobs").publishMessage({ data: Buffer.from("more"), attributes: { kind: "paid" } });
      await site.consume("heir");
      assert.equal(await stepAfter(1), "catching-up");
    }
  });

  it("waits again for a new one that was deleted and made anew", async () => {
    await addHeir();
    assert.equal(await stepAfter(30), "move-consumer");
    await site.publish("jobs", "only in the old one");
    site.sandbox.skip(10 * MINUTE);
    await site.pubsub.subscription("heir").delete();
    await addHeir();
    assert.equal(await stepAfter(10), "catching-up");
  });

  it("lets the old one go when the consumer left it longer ago than its retention", async () => {
    await site.pubsub.subscription("old").setMetadata({ messageRetentionDuration: { seconds: 3600 } });
    await addHeir();
    for (let minute = 0; minute < 90; minute++) {
      site.sandbox.skip(MINUTE);
      await site.publish("jobs", "paid");
      await site.consume("heir");
    }
    assert.equal(await stepAfter(0), "remove-old");
  });

  it("says what the move changes while it waits, and exits 1 if the wait ends first", async () => {
    await addHeir({ filter: 'attributes.kind = "paid"', enableMessageOrdering: true });
    const { code, stdout, stderr } = await site.cli(".", "migrate", "heir", "--project", PROJECT, "--wait", "1s");
    assert.match(stderr, /narrower, and leaves behind[^]*Order starts only with heir/);
    assert.match(stdout, /^Step 2 of 4/);
    assert.equal(code, 1);
  });

  it("leaves a past that import writes back", async () => {
    await addHeir();
    await site.pubsub.subscription("old").delete();
    const { formerly, labels } = (await importProject(site.survey())).table.subscriptions!.heir;
    assert.deepEqual([formerly, labels], [["old"], undefined]);
  });
});
