import assert from "node:assert/strict";
import { request } from "node:http";
import { text } from "node:stream/consumers";
import { startConsole, type RunningConsole } from "../../console";
import { until } from "../client/rig";
import { events, PROJECT, seeds, World } from "../operations/dlq/world";

describe("the console's server", () => {
  const world = World.perTest();
  let running: RunningConsole;
  const start = async (options = {}) =>
    (running = await startConsole({ connection: world.connection, waitMs: 20, by: "ana", ...options }));
  afterEach(() => running.close());

  function ask(path: string, input?: object, headers = {}) {
    const { origin, searchParams } = new URL(running.url);
    const all = { authorization: `Bearer ${searchParams.get("token")}`, ...headers };
    return new Promise<any>((resolve, reject) => {
      const sent = request(`${origin}/${path}`, { method: input ? "POST" : "GET", headers: all }, (answer) => {
        void text(answer).then((body) => resolve({ status: answer.statusCode, headers: answer.headers, body }));
      });
      sent.on("error", reject).end(input && JSON.stringify(input));
    });
  }
  const name = "billing";
  const api = async (endpoint: string, input = {}) =>
    JSON.parse((await ask(`api/${endpoint}`, { name, ...input })).body);
  async function ended(step: "dryRun" | "run") {
    await until(async () => (await api("incident")).change[step].isRunning === false);
    return (await api("incident")).change;
  }
  const replayAll = { change: { command: "replay", select: "all" } };

  it("gives data only for its token, its own host and its own page", async () => {
    await start();
    const { port } = new URL(running.url);
    const statusWith = async (headers: object) => (await ask("api/overview", {}, headers)).status;
    const wrong = [
      { authorization: "" },
      { authorization: "Bearer x" },
      { host: `shop.example:${port}` },
      { origin: "https://shop.example" },
      { origin: "null" },
    ];
    assert.deepEqual(await Promise.all([{}, ...wrong].map(statusWith)), [200, 401, 401, 403, 403, 403]);
    assert.deepEqual(
      [(await ask("api/overview")).status, (await ask("package.json", undefined, { authorization: "" })).status],
      [404, 401],
    );
    const page = await ask("", undefined, { authorization: "" });
    assert.match(page.headers["content-security-policy"], /^default-src 'none'; script-src 'self'; style-src 'self';/);
    assert.ok(running.url.startsWith("http://127.0.0.1:") && !page.body.includes(PROJECT));
  });

  it("refuses every change with --read-only, and still reads", async () => {
    await start({ readOnly: true });
    await world.seed(seeds("a:1"));
    const event = { topic: "orders", key: "", eventId: "e", body: "{}", attributes: {} };
    for (const [endpoint, input] of Object.entries({ propose: replayAll, confirm: { id: "x" }, publish: event }))
      assert.match((await api(endpoint, input)).error, /--read-only/);
    await api("read", { place: "drain" });
    await until(async () => (await api("incident")).drain.result);
    assert.deepEqual([events(await world.onDrain()), await world.take("billing")], [["a:1"], []]);
  });

  it("pulls nothing until it is asked to, and then only from the drain", async () => {
    await start();
    const pulled = new Set<string>();
    world.sandbox.faults.onCall((call) => /Pull/.test(call.name) && pulled.add(call.resource.split("/").at(-1)!));
    for (const endpoint of ["session", "overview", "audit", "incident", "topics", "tail"])
      assert.equal((await api(endpoint)).error, undefined);
    assert.equal(pulled.size, 0);
    await api("read", { place: "drain" });
    await api("find", { key: "a" });
    assert.deepEqual([...pulled], ["dead-sub"]);
  });

  it("runs only the change whose dry run was shown, and only on the messages that it showed", async () => {
    await start();
    await world.seed(seeds("a:1"));
    assert.match((await api("propose", { change: { command: "discard", select: {} } })).error, /select/);
    await api("propose", replayAll);
    assert.match((await api("confirm", { id: "another" })).error, /whose dry run has ended/);
    const { id, dryRun, command } = await ended("dryRun");
    assert.deepEqual([dryRun.result.moved, await world.take("billing")], [1, []]);
    assert.match(command, / dlq replay billing --all --project demo-oncall$/);
    await world.seed(seeds("b:1"));
    await api("confirm", { id });
    assert.equal((await ended("run")).run.result.moved, 1);
    assert.deepEqual([events(await world.take("billing")), events(await world.onDrain())], [["a:1"], ["b:1"]]);
  });

  it("publishes nowhere but to the sandbox", async () => {
    // With no route for its activity, the server is any other emulator.
    world.sandbox.faults.fail({ call: "sandbox.activity.list", times: Infinity }, { code: "NOT_FOUND" });
    await start();
    const event = { topic: "orders", key: "", eventId: "e", body: "{}", attributes: {} };
    assert.deepEqual(
      [(await api("session")).server, (await api("publish", event)).error],
      ["emulator", "The console publishes only to the sandbox."],
    );
  });
});
