import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";
import { deployStack } from "../../../rehearsal/deploy";
import { startSandbox } from "../../../sandbox";
import { onDisk } from "../../../table/files/folder";
import { Project } from "../../../table/files/stack";
import { idsOf, Rig, until } from "../../client/rig";
import { ROOT } from "../../support/project";
import { Database } from "./database";

const PROGRAM = "dist/examples/order-service.js";

describe("examples/order-service, on the shipped stack", () => {
  const db = new Database();
  const rig = new Rig(startSandbox);
  const run = (args: string[], env = {}) => rig.run([PROGRAM, ...args], { GOOGLE_CLOUD_PROJECT: "demo-local", ...env });
  const actAs = (account: string) => rig.server.actAs(`serviceAccount:${account}@demo-local.iam.gserviceaccount.com`);
  before(() => deployStack(new Project(onDisk(ROOT)).stack("local"), ROOT, rig.server));

  /** Places the orders and starts the service, each with the roles that the table grants it. */
  async function serve(orders: string[], statusOf: (charge: number) => number) {
    const charges: { key: unknown; body: unknown }[] = [];
    const payments = createServer((request, response) => {
      void json(request).then((body) => {
        response.writeHead(statusOf(charges.push({ key: request.headers["idempotency-key"], body }))).end();
      });
    });
    await once(payments.listen(0, "127.0.0.1"), "listening");
    rig.defer(() => payments.close());

    actAs("checkout");
    for (const order of orders) assert.equal(await run(["place", order]).exited, 0);
    actAs("order-worker");
    const service = run(["serve"], {
      DATABASE_URL: db.server.url,
      PAYMENTS_URL: `http://127.0.0.1:${(payments.address() as AddressInfo).port}`,
    });
    return { ...service, charges };
  }

  it("charges once for an order placed twice, through a provider's failure, and ends on SIGTERM", async () => {
    const { lines, logs, kill, charges } = await serve(["o1", "o1"], (charge) => (charge === 1 ? 503 : 200));
    await until(() => lines.length >= 6);
    assert.equal(await kill("SIGTERM"), 0);

    const ids = ["o1:created", "o1:updated", "o1:shipped"];
    const logged = (what: string) => lines.flatMap((line) => line[what] ?? []);
    assert.deepEqual([logged("handled"), logged("duplicate")], [ids, ids]);
    assert.deepEqual(
      logs.map(({ severity, err }) => [severity, err?.message]),
      [
        ["WARNING", "The payment provider is down"],
        ["INFO", undefined],
      ],
    );
    assert.match(String(charges[0]!.key), /^[0-9a-f]{64}$/);
    assert.deepEqual(charges, Array(2).fill({ key: charges[0]!.key, body: { order: "o1", cents: 4500 } }));
  });

  it("puts a declined charge on the stack's drain, with its reason", async () => {
    const { logs, kill } = await serve(["o2"], () => 402);
    await until(() => logs.some(({ severity }) => severity === "ERROR"));
    assert.equal(await kill("SIGTERM"), 0);
    rig.server.actAs(undefined);
    const dead = await rig.take("projects/demo-local/subscriptions/orders-dead-letter-processor", 1);
    assert.deepEqual(idsOf(dead), ["o2:shipped"]);
    assert.equal(dead[0]!.attributes.deadLetterReason, "PermanentError: The card was declined");
  });
});
