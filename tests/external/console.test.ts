// The console in a real browser.
import assert from "node:assert/strict";
import { source as axe } from "axe-core";
import type { Browser, Page } from "playwright-core";
import { consume, OrderedPublisher, PermanentError, PostgresStore } from "../../client";
import { LIMITS } from "../../client/attributes";
import { startConsole, type RunningConsole } from "../../console";
import { topicPath } from "../../model/paths";
import { openStore } from "../../operations/store";
import { startSandbox } from "../../sandbox";
import { startChromium } from "../../scripts/programs/chromium";
import { policy, range, Rig, until } from "../client/rig";
import { because, PROJECT, World } from "../operations/dlq/world";
import { Database } from "./client/database";

describe("the console", () => {
  const db = new Database();
  const rig = new Rig(startSandbox);
  const world = new World();
  let browser: Browser;
  let running: RunningConsole;
  let page: Page;
  const ends: (() => Promise<unknown>)[] = [];
  /** What the browser blocked or the page threw, and each request to another server. */
  let faults: string[];

  before(async () => (browser = await startChromium()));
  after(() => browser.close());
  beforeEach(() => world.start());
  afterEach(async function () {
    if (this.currentTest?.state === "failed") console.error(await page.locator("body").innerText());
    for (const end of ends.splice(0)) await end();
    await page.context().close();
    await running.close();
    await world.stop();
    assert.deepEqual(faults, []);
  });

  async function open(options = {}) {
    running = await startConsole({ connection: world.connection, waitMs: 200, by: "ana", ...options });
    const context = await browser.newContext();
    context.setDefaultTimeout(45_000);
    faults = [];
    context.on("weberror", (error) => faults.push(error.error().message));
    context.on("console", (line) => /Content.Security.Policy/i.test(line.text()) && faults.push(line.text()));
    context.on("request", (request) => request.url().startsWith("http://127.0.0.1:") || faults.push(request.url()));
    page = await context.newPage();
    await page.goto(running.url);
  }

  const button = (name: string | RegExp) => page.getByRole("button", { name });
  const link = (name: string | RegExp) => page.getByRole("link", { name }).last();
  const sees = (words: string | RegExp) => page.getByText(words).filter({ visible: true }).first().waitFor();

  /** In both themes, and at the width of a phone too. */
  async function isAccessible() {
    await page.evaluate(axe);
    for (const [colorScheme, width] of [
      ["dark", 400],
      ["light", 1280],
    ] as const) {
      await Promise.all([page.emulateMedia({ colorScheme }), page.setViewportSize({ width, height: 800 })]);
      const { violations } = await page.evaluate<any>("axe.run()");
      const serious = violations.filter(({ impact }: any) => impact === "serious" || impact === "critical");
      assert.deepEqual(
        serious.map(({ id, nodes }: any) => `${id}: ${nodes[0].html} ${nodes[0].failureSummary}`),
        [],
      );
      assert.ok((await page.evaluate<number>("document.documentElement.scrollWidth")) <= width);
    }
  }

  async function confirm(name: RegExp, result: string) {
    await button(name).press("Enter");
    await sees(result);
    if (result.endsWith("discarded")) await sees(/^ID \d+ +event P-19\d\d:0 +key/);
    await button("Close").press("Enter");
  }

  it("takes an incident of 2,000 dead letters from its alert to an empty drain, with every effect once and in order", async () => {
    const { pubsub } = world.connection;
    await pubsub.subscription("shipping").delete();
    const store = new PostgresStore(db.pool);
    await store.createTable();
    await db.pool.query("CREATE TABLE effects (position bigserial, key int, step int)");
    let isFixed = false;
    const errorOf = (key: number) =>
      key < 1200
        ? `call ${key} timed out`
        : key < 1900
          ? `invalid type for cents: "${key}"`
          : `merchant ${key} not found`;
    const consumer = consume(pubsub, {
      subscription: "billing",
      deadLetterTopic: "dead",
      store,
      logger: false,
      async handler(event, { transaction }) {
        const [key, step] = event.json() as number[];
        if (step === 0 && (!isFixed || key >= 1900)) throw new PermanentError(errorOf(key));
        await transaction.query("INSERT INTO effects (key, step) VALUES ($1, $2)", [key, step]);
      },
    });
    ends.push(() => consumer.stop());
    const publisher = new OrderedPublisher(pubsub, "orders");
    await Promise.all(
      range(4000).map((n) =>
        publisher.publish({ key: `P-${n >> 1}`, eventId: `P-${n >> 1}:${n % 2}`, json: [n >> 1, n % 2] }),
      ),
    );
    await world.alert();
    await until(() => consumer.stats().blocked + consumer.stats().saved >= 2000, 200_000);
    world.sandbox.skip(180_000);
    isFixed = true;

    const operated = await openStore(db.server.url);
    ends.push(() => operated.close());
    await open({ store: operated });
    const worst = page.getByRole("row").nth(1);
    await worst.waitFor();
    assert.match(await worst.innerText(), /^billing\s+DLQ\s+Alert[^]*2,000\s+2,000$/);
    await isAccessible();
    await worst.getByRole("link").press("Enter");
    await button("Read the dead letters").press("Enter");
    await sees("2,000 messages with 3 causes");
    await link(/merchant # not found/).press("Enter");
    await sees("1 to 20 of 100");
    await link(/^P-19\d\d:0$/).press("Enter");
    await sees(/^P-19\d\d:1$/);
    await page.reload();
    await sees("Waiting behind it 1 event");
    await isAccessible();

    // The tab is closed while the replay runs.
    await button(/Replay transient/).press("Enter");
    await sees("1,200 of 2,000 messages would be replayed");
    await isAccessible();
    const hold = world.sandbox.faults.slow({ call: "Publish", times: Infinity }, 100);
    await button("Replay 1,200 messages in demo-oncall").press("Enter");
    await sees(/of 1,200 replayed/);
    const [context, address] = [page.context(), page.url()];
    await page.close();
    hold();
    page = await context.newPage();
    await page.goto(address);
    await sees("1,200 of 2,000 messages were replayed");
    await button("Close").press("Enter");

    await button(/Quarantine schema/).press("Enter");
    await page.keyboard.type("until the fix is out\n");
    await confirm(/Quarantine 700 messages/, "700 of 800 messages were quarantined");
    await page.getByRole("checkbox").first().press("Space");
    await button("Discard 1 selected").press("Enter");
    await confirm(/Discard 1 message in/, "1 of 100 messages were discarded");
    await link(/^P-19\d\d:0$/).press("Enter");
    await button("Discard key").press("Enter");
    await confirm(/Discard 1 message in/, "1 of 99 messages were discarded");
    await button(/Discard stale/).press("Enter");
    await confirm(/Discard 98 messages/, "98 of 98 messages were discarded");
    await sees("The drain is empty");

    await link("Find").press("Enter");
    await page.getByRole("searchbox").fill("P-1500");
    await page.keyboard.press("Enter");
    await sees("quarantined, blocks the key");
    await isAccessible();
    await link("Deal with it").press("Enter");
    await button("Read the dead letters").press("Enter");
    await button(/Restore schema/).press("Enter");
    await confirm(/Restore 700 messages/, "700 of 700 messages were restored");

    await until(
      async () => (await store.blockedKeys("projects/demo-oncall/subscriptions/billing")).length === 0,
      200_000,
    );
    await consumer.stop();
    const { rows } = await db.pool.query(
      "SELECT array_agg(step ORDER BY position) AS steps FROM effects GROUP BY key ORDER BY key",
    );
    assert.deepEqual(
      rows.map(({ steps }) => steps),
      range(2000).map((key) => (key < 1900 ? [0, 1] : [1])),
    );
    world.sandbox.skip(300_000);
    await link("Overview").press("Enter");
    await page.getByRole("row", { name: /^billing OK/ }).waitFor();
  });

  it("shows markup as text, the start of a body of 10 MB, and binary data as hex", async () => {
    const markup = '<img src=x onerror="document.title=1"><script>document.title=1</script>';
    await world.seed([
      { event: "markup", key: markup, data: markup, attributes: { ...because(markup), [markup]: `${markup}\u202e` } },
      { event: "large", data: Buffer.alloc(LIMITS.messageBytes - 1000, "abc") },
      { event: "binary", data: Buffer.from([0, 255, 27, 10]) },
    ]);
    await open();
    await link("billing").click();
    await button("Read the dead letters").click();
    const bodyOf = async (event: string) => {
      await page.getByRole("link", { name: event, exact: true }).click();
      await page.getByRole("definition").getByText(event, { exact: true }).waitFor();
      return page.locator("pre").innerText();
    };
    assert.equal(await bodyOf("markup"), markup);
    await sees(`${markup}\\u{202e}`);
    assert.deepEqual(
      [await page.locator("main img, main script").count(), await page.title()],
      [0, "billing · reliable-pubsub"],
    );
    assert.equal(await bodyOf("large"), `${"abc".repeat(1334).slice(0, 4000)}...`);
    await sees("9,998,488 bytes, of which this is the start");
    assert.equal(await bodyOf("binary"), "(binary) 00ff1b0a");
    await isAccessible();
  });

  it("empties only the panels whose role is missing, and names the role", async () => {
    const member = "user:ana@example.com";
    await world.post("cloudresourcemanager", `v1/projects/${PROJECT}:setIamPolicy`, {
      policy: policy("viewer", member),
    });
    world.sandbox.actAs(member);
    await open();
    await sees(/Could not list the open alerts.*roles\/monitoring.viewer/);
    await page.getByRole("row", { name: /^shipping No data/ }).waitFor();
    await isAccessible();
    await link("billing").click();
    await button("Read the dead letters").click();
    await page
      .getByRole("alert")
      .getByText(/roles\/storage.objectViewer/)
      .waitFor();
  });

  it("stays searchable at 500 rows, and keeps the search in its address", async () => {
    for (const n of range(498)) await world.subscribe(`row-${n}`);
    await open({ readOnly: true });
    await sees("The worst 10 of 500");
    assert.equal(await page.getByRole("row").count(), 51);
    await page.getByRole("searchbox").fill("row-497");
    await until(async () => (await page.getByRole("row").count()) === 2);
    await page.reload();
    await page.getByRole("row", { name: /^row-497/ }).waitFor();
  });

  it("publishes a test event, shows a schema's refusal, and tails what follows", async () => {
    const definition = JSON.stringify({ type: "record", name: "Paid", fields: [{ name: "cents", type: "int" }] });
    const schema = await (await world.connection.pubsub.createSchema("paid", "AVRO", definition)).getName();
    await world.connection.pubsub.createTopic({ name: "typed", schemaSettings: { schema, encoding: "JSON" } });
    await world.source("typed-sub", { topic: topicPath(PROJECT, "typed") });
    await open();
    await link("Sandbox").click();
    await sees("Nothing yet");
    await page.getByLabel("Topic").selectOption("typed");
    await page.getByLabel("Body").fill('{"cents":"many"}');
    await button("Publish").click();
    assert.match(await page.getByRole("alert").innerText(), /failed schema validation: invalid "int": "many"/);
    await page.getByLabel("Body").fill('{"cents":5}');
    await button("Publish").click();
    await sees(/^Published test-/);
    await world.reject("typed-sub");
    await world.take("dead-sub");
    for (const name of [
      /published typed/,
      /delivered typed-sub/,
      /failed typed-sub/,
      /dead-lettered dead/,
      /acked dead-sub/,
    ])
      await page.getByRole("row", { name }).first().waitFor();
    await isAccessible();
  });

  it("shows nothing for a wrong token, and answers no other page", async () => {
    await open();
    await sees("billing");
    assert.ok(!page.url().includes("token"));
    const { origin, searchParams } = new URL(running.url);
    await page.goto(`${origin}/?token=wrong`);
    await page
      .getByRole("alert")
      .getByText(/no token, or that of an earlier run/)
      .waitFor();
    assert.equal(await page.getByText("billing").count(), 0);

    // Even a page that has the token is refused.
    await page.goto(await rig.serve((_, response) => response.end("another page")));
    const init = { method: "POST", body: "{}", headers: { authorization: `Bearer ${searchParams.get("token")}` } };
    const post = (options: object) =>
      page.evaluate(
        ([url, given]: any) =>
          fetch(url, given).then(
            () => "answered",
            () => "refused",
          ),
        [`${origin}/api/overview`, options],
      );
    assert.deepEqual([await post(init), await post({ ...init, mode: "no-cors" })], ["refused", "refused"]);
  });
});
