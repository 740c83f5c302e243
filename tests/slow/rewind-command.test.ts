import assert from "node:assert/strict";
import pLimit from "p-limit";
import { DAY, PROJECT, Site, topicPath } from "../operations/messy-project";

const HOUR = 3_600_000;

describe("rewind", () => {
  let site: Site;
  let behind: number;
  const rewind = (...args: string[]) => site.cli(".", "rewind", "work", "--project", PROJECT, ...args);
  /** The sandbox's clock starts five hours ago. */
  const at = (hoursAgo: number) => (behind = hoursAgo * HOUR);

  beforeEach(async () => {
    at(5);
    site = await Site.start({ clock: () => Date.now() - behind });
    await site.pubsub.createTopic({ name: "jobs", messageRetentionDuration: { seconds: DAY } });
    await site.subscribe("jobs", "work");
  });
  afterEach(() => site.close());

  it("reaches back by the backlog's age, changes nothing in a dry run, and can be undone", async () => {
    for (const [hoursAgo, published, isConsumed] of [
      [4.5, "done", true],
      [4, "queued", false],
      [2, "spoilt", true],
    ] as const) {
      at(hoursAgo);
      await site.publish("jobs", published);
      if (isConsumed) await site.consume("work");
    }
    at(0);
    const dry = await rewind("--since", "3h", "--dry-run");
    assert.match(
      dry.stdout,
      /about 2 deliveries[^]*await store.forget\(\{ subscription: "projects\/demo-local\/subscriptions\/work", since: new Date/,
    );
    assert.deepEqual([await site.consume("work"), site.sandbox.inventory().snapshots], [[], {}]);

    const [, since] = /since: new Date\("(.*?)"/.exec(dry.stdout)!;
    const printed = /-- reliable-pubsub (rewind .*)/.exec(dry.stdout)![1].split(" ");
    assert.equal(printed[printed.indexOf("--since") + 1], since);
    assert.match(dry.stdout, /A consumer on a MemoryStore, or with no store, handles all of that again/);
    const done = await site.cli(".", ...printed, "--yes");
    assert.match(
      done.stdout,
      /snapshot keeps all of the topic's messages[^]*gcloud pubsub snapshots delete work-rewind-/,
    );
    assert.deepEqual(await site.consume("work"), ["queued", "spoilt"]);
    await site.publish("jobs", "new");
    const { snapshot } = JSON.parse((await rewind("--since", "3h", "--yes", "--json")).stdout);
    assert.equal((await rewind("--undo", snapshot, "--yes")).code, 0);
    assert.deepEqual(await site.consume("work"), ["new"]);

    await site.subscribe("jobs", "sibling");
    const other = await site.cli(".", "rewind", "sibling", "--project", PROJECT, "--undo", snapshot, "--yes");
    assert.match(other.stderr, /did not take .* of sibling/);
  });

  it("never acks a waiting message, even where Monitoring cannot be read", async () => {
    await site.publish("jobs", "waiting");
    at(0);
    await site.grant(`projects/${PROJECT}`, "roles/pubsub.editor", "user:ana@example.com");
    site.sandbox.actAs("user:ana@example.com");
    assert.match((await rewind("--since", "1h", "--yes")).stderr, /roles\/monitoring.viewer/);
    assert.equal((await rewind("--since", "1h", "--backlog-age", "0", "--yes")).code, 0);
    assert.deepEqual(await site.consume("work"), ["waiting"]);
  });

  it("goes on only when told to if a quarantine record cannot be read, also on a listing's first page", async () => {
    at(0);
    await site.queue("bin");
    await site.subscribe("bin", "bin-sub", { labels: { "quarantine-bucket": "records" } });
    await site.pubsub.subscription("work").setMetadata({ deadLetterPolicy: { deadLetterTopic: topicPath("bin") } });
    await site.rest(`storage/v1/b?project=${PROJECT}`, { name: "records" });
    await pLimit(16).map(Array(1001).keys(), (id) =>
      site.rest(`upload/storage/v1/b/records/o?name=dlq-quarantine/bin-sub/${id}.json`, {}),
    );
    site.sandbox.faults.slow({ call: "storage.objects.list", times: Infinity }, 300);

    const args = ["--since", "1h", "--backlog-age", "0", "--dry-run"];
    assert.match((await rewind(...args)).stderr, /could not be listed: .*add --without-store/);
    const { code, stdout, stderr } = await rewind(...args, "--without-store");
    assert.equal(code, 0, stderr);
    assert.match(stdout, /could not be listed: its object is not a quarantine record/);
  });

  it("refuses a time that nothing retains, and to go ahead unasked", async () => {
    at(0);
    assert.match((await rewind("--since", "2d", "--yes")).stderr, /can go back 1d, .*nothing retains what is older/);
    assert.match((await rewind("--since", "1h")).stderr, /no terminal to ask in/);
    await site.pubsub.topic("jobs").setMetadata({ messageRetentionDuration: null });
    assert.match((await rewind("--since", "1h", "--yes")).stderr, /retains no acked message/);
    assert.deepEqual(site.sandbox.inventory().snapshots, {});
  });
});
