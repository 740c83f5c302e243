import { bodyParser } from "@koa/bodyparser";
import Fastify from "fastify";
import Koa from "koa";
import assert from "node:assert/strict";
import { once } from "node:events";
import { PermanentError } from "../../../client";
import { startSandbox } from "../../../sandbox";
import { freePort } from "../../../scripts/programs/process";
import { post, statusOf, wrapped } from "../../client/pushes";
import { Rig, until } from "../../client/rig";
import { example, runExample } from "../../support/manual";

const { getTestServer } = require("@google-cloud/functions-framework/testing");

describe("a push handler", () => {
  const rig = new Rig(startSandbox);

  async function service(options = {}) {
    const queue = await rig.queue({ maxAttempts: 5 });
    const sizes: number[] = [];
    const listener = queue.pushHandler({
      outage: false,
      handler({ key, data }) {
        if (key === "poison") throw new PermanentError("no");
        assert.notEqual(key, "fails");
        sizes.push(data.length);
      },
      ...options,
    });
    return { queue, sizes, listener };
  }

  async function run(name: string, listener: unknown, result?: string) {
    const port = await freePort();
    const AppModule = class {};
    require("@nestjs/common").Module({})(AppModule);
    require("@nestjs/common").Logger.overrideLogger(false);
    const scope = { listener, port, host: "127.0.0.1", AppModule };
    return { port, value: await runExample(example(name), scope, result, require) };
  }

  const SERVERS = {
    "push-node": "server",
    "push-express": "server",
    "push-fastify": "app.server",
    "push-koa": "server",
    "push-nest": "app.getHttpServer()",
    "push-hono": "server",
  };
  for (const name of [...Object.keys(SERVERS), "push-functions"]) {
    it(`takes pushes of any size, wrapped or not, as the manual's ${name} shows`, async () => {
      const { queue, sizes, listener } = await service();
      const { port, value: server } = await run(name, listener, SERVERS[name as keyof typeof SERVERS]);
      if (server) rig.defer(() => server.close().closeAllConnections());
      if (server && !server.listening) await once(server, "listening");
      const url = `${server ? `http://127.0.0.1:${port}/` : await rig.serve(getTestServer("ledger"))}push`;

      assert.deepEqual([await statusOf(url, wrapped("fails:1")), await statusOf(url, wrapped("poison:1"))], [503, 204]);
      assert.equal(await statusOf(url, wrapped("a:1"), { headers: { authorization: "Bearer forged" } }), 401);
      await queue.pushTo(url);
      await queue.publisher.publish({ key: "a", eventId: "large", data: Buffer.alloc(9_990_000, 1) });
      await until(() => sizes.length === 1);
      await queue.pushTo(url, { unwrap: true });
      await queue.publisher.publish({ key: "a", eventId: "large", data: Buffer.alloc(9_990_000, 1) });
      await queue.publisher.publish({ key: "a", eventId: "unwrapped", data: Buffer.from([0, 255, 1]) });
      await until(() => sizes.length === 2);
      assert.deepEqual([sizes, listener.stats().duplicates], [[9_990_000, 3], 1]);
    });
  }

  it("takes Eventarc's CloudEvents as the manual shows, and has a failed one sent again", async () => {
    const { sizes, listener } = await service({ verify: false });
    await run("push-cloud-event", listener);
    const url = await rig.serve(getTestServer("ledgerEvents"));
    const headers = {
      "ce-id": "1",
      "ce-specversion": "1.0",
      "ce-source": "//pubsub.googleapis.com/projects/p/topics/t",
      "ce-type": "google.cloud.pubsub.topic.v1.messagePublished",
    };
    const log = console.error;
    console.error = () => {};
    rig.defer(() => (console.error = log));
    assert.deepEqual(
      [await statusOf(url, wrapped("a:1"), { headers }), await statusOf(url, wrapped("fails:1"), { headers })],
      [204, 500],
    );
    assert.deepEqual(sizes, [2]);
    await assert.rejects(
      (await service()).listener.cloudEvent({ data: {} }),
      /A CloudEvent has no token. Set verify: false/,
    );
  });

  it("says what is wrong with a mount that cannot work, and goes on", async () => {
    const { sizes, listener } = await service();
    const fastify = Fastify();
    fastify.post("/express", listener as any).post("/plugin", listener.fastify as any);
    fastify.post("/raw", (request, reply) => listener(request.raw, reply.hijack().raw));
    await fastify.ready();
    const url = await rig.serve(fastify.server);
    for (const path of ["express", "plugin", "raw"])
      assert.match((await post(url + path, wrapped("a:1"))).text, /app.register\(listener.fastify\)/);

    const behindParser = (middleware: any) => rig.serve(new Koa().use(bodyParser()).use(middleware).callback() as any);
    const byHand = await behindParser(
      (context: any) => ((context.respond = false), listener(context.req, context.res)),
    );
    assert.match((await post(byHand, wrapped("a:1"))).text, /has read its body.*With Koa, use listener.koa/);
    assert.deepEqual([await statusOf(await behindParser(listener.koa), wrapped("a:1")), sizes], [204, [2]]);
  });
});
