import { PubSub } from "@google-cloud/pubsub";
import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { parse } from "yaml";
import { OrderedPublisher } from "../../../client";
import { Puller } from "../../../client/transport/puller";
import { startStack } from "../../../rehearsal/testing";
import { freePort } from "../../../scripts/programs/process";
import { idsOf, runProgram, until } from "../../client/rig";
import { example, examples } from "../../support/manual";
import { cli, ROOT, run, stackFiles, tempFolder, tempProject, write } from "../../support/project";
import { Database } from "./database";

describe("the manual's whole service", () => {
  const db = new Database();

  it("builds from the client's tarball with no Pulumi, passes its tests, and runs on the sandbox", async () => {
    const project = tempProject(stackFiles(parse(example("service-table"))));
    const service = tempFolder({ "messaging.ts": (await cli(project, "types")).stdout });
    for (const source of examples("service-file")) write(service, { [/^\/\/ (\S+)/.exec(source)![1]]: source });
    const stack = await startStack({ cwd: project });
    const pubsub = new PubSub({ projectId: stack.project, apiEndpoint: stack.host });
    const port = await freePort();
    const env = {
      ...stack.env,
      GOOGLE_CLOUD_PROJECT: stack.project,
      CLIENT: (await run(process.execPath, ["scripts/pack-client.js", tempFolder()], { cwd: ROOT })).stdout.trim(),
      MESSAGING: JSON.stringify({ topics: stack.topics, subscriptions: stack.subscriptions }),
      DATABASE_URL: db.server.url,
      HOST: "127.0.0.1",
      PORT: String(port),
      npm_config_prefer_offline: "true",
      npm_config_audit: "false",
    };
    let running: ReturnType<typeof runProgram> | undefined;
    try {
      const { code, output } = await run("bash", ["-ec", examples("service-command").join("\n")], {
        cwd: service,
        env,
      });
      assert.equal(code, 0, output);
      assert.match(output, /pass 2/);
      assert.ok(!existsSync(join(service, "node_modules/@pulumi")));

      const orders = new OrderedPublisher(pubsub, stack.topics.orders);
      const events = [
        ["o1", "paid", 4500],
        ["o1", "paid", 4500],
        ["o2", "paid", 0],
        ["o2", "topped-up", 900],
      ] as const;
      for (const [key, what, cents] of events)
        await orders.publish({ key, eventId: `${key}:${what}`, json: { cents } });
      stack.actAs(`serviceAccount:billing@${stack.project}.iam.gserviceaccount.com`);
      running = runProgram([join(service, "dist/main.js")], env);
      const get = (path: string) =>
        fetch(`http://127.0.0.1:${port}${path}`).then((response) => response.text(), String);
      const scraped = [
        /^reliable_pubsub_events_total{.*outcome="duplicate".*} 1$/m,
        /^reliable_pubsub_blocked_keys{.*} 1$/m,
        /^reliable_pubsub_saved_events{.*} 1$/m,
        /^reliable_pubsub_outbox_depth{.*} 0$/m,
        /^messaging_client_sent_messages_total{.*"receipts".*} 1$/m,
      ];
      await until(() => get("/metrics").then((text) => scraped.every((pattern) => pattern.test(text))));
      assert.deepEqual(JSON.parse(await get("/health")), { consumer: { status: "ok" }, forwarder: { status: "ok" } });
      assert.equal(await running.kill("SIGTERM"), 0);
      assert.deepEqual(
        running.logs.map(({ severity, key }) => `${severity} ${key}`),
        ["WARNING o2", "ERROR o2", "INFO o2"],
      );

      stack.actAs(undefined);
      const mailer = new Puller(pubsub, stack.subscriptions.mailer.subscription);
      assert.deepEqual(idsOf(await mailer.pull(10).finally(() => mailer.close())), ["o1:receipt"]);
      assert.deepEqual((await db.pool.query("TABLE charges")).rows, [{ order: "o1", cents: 4500 }]);
    } finally {
      await running?.kill("SIGKILL");
      await pubsub.close();
      await stack.close();
    }
  });
});
