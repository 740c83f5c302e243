import fc from "fast-check";
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { Puller } from "../../../client/transport/puller";
import { range, until } from "../../client/rig";
import { Database } from "./database";
import { startService } from "./service";

/** `BAD_DAY_SEEDS=50` runs the seeds 1 to 50, and `BAD_DAY_SEEDS=7-9` those three. */
const [LAST_SEED, FIRST_SEED = 1] = (process.env.BAD_DAY_SEEDS ?? "2").split("-").map(Number).reverse();
const [KEYS, EVENTS, REPLICAS] = [12, 360, 3];
const PATIENCE_MS = 180_000;
const FATES = ["poison", "hopeless", "late", "hangs"];

type Service = Awaited<ReturnType<typeof startService>>;

/** Waits until no event is left to run, and then judges by the database alone. */
async function assertOnceAndInOrder(service: Service, plan: { key: string; n: number }[]) {
  const isOver = async () =>
    new Set((await sleep(200).then(service.effects)).map(({ n }) => n)).size === plan.length &&
    (await service.pool.query("TABLE processed_events_keys")).rowCount === 0;
  await until(isOver, PATIENCE_MS);
  const byKey = (rows: typeof plan) =>
    rows.map(({ key, n }) => ({ key, n })).sort((a, b) => a.key.localeCompare(b.key));
  assert.deepEqual(byKey(await service.effects()), byKey(plan));
}

// The seed fixes the events, their fates, the order of the faults, the victims and the sandbox's dice. Timing varies.
async function badDay(service: Service, seed: number, backstop: boolean) {
  const { stack, pool, toPubSub, toDatabase, replicas, said } = service;
  assert.equal(service.row.deliveryLimit, backstop ? 100 : 5);
  const dice = fc.sample(fc.noBias(fc.nat(999_999)), { seed, numRuns: EVENTS * 3 + 100 });
  const roll = (sides: number) => dice.pop()! % sides;
  // Each fate comes early once, on a key of its own, and may come again.
  const plan = range(EVENTS).map((n) =>
    n < 4 ? { key: `k${n}`, n, fate: FATES[n] } : { key: `k${roll(KEYS)}`, n, fate: FATES[roll(150)] },
  );
  const publish = (json: (typeof plan)[number]) =>
    service.publisher.publish({ key: json.key, eventId: `e${json.n}`, json });
  // The first event has lost a delivery already, so at least one is saved, whatever the faults happen to strike.
  await publish(plan[0]);
  const puller = new Puller(service.pubsub, service.row.subscription);
  await until(async () => (await puller.pull(1)).length).finally(() => puller.close());
  stack.setHarsh(true);
  range(REPLICAS).forEach(service.launch);
  await until(() => said("started") === REPLICAS, PATIENCE_MS);

  const signal = async (name: NodeJS.Signals, thawAfterMs?: number) => {
    const number = roll(REPLICAS);
    await until(() => replicas[number].lines.includes("started"), PATIENCE_MS);
    const { kill } = replicas[number];
    void kill(name);
    if (thawAfterMs) await sleep(thawAfterMs).then(() => void kill("SIGCONT"));
  };
  const dependencyOutage = async (state: string) => {
    await pool.query("UPDATE world SET dependency = $1", [state]);
    await sleep(1500);
    await pool.query("UPDATE world SET dependency = 'up'");
  };
  // The freeze outlasts the replica's leases and its locks.
  const faults: (() => unknown)[] = [
    () => signal("SIGKILL"),
    () => signal("SIGSTOP", 14_000),
    () => dependencyOutage("declared"),
    () => dependencyOutage("undeclared"),
    () => sleep(1500, toDatabase.refuse()).then(toDatabase.restore),
    () => toDatabase.reset(),
  ];
  // Without the backstop, the harsh sandbox may forward an event that loses three deliveries before it is saved. So
  // only two faults there can cost a delivery: the first two above.
  if (backstop)
    faults.push(
      () => signal("SIGKILL"),
      () => signal("SIGTERM"),
      () => signal("SIGTERM"),
      toPubSub.reset,
      toPubSub.reset,
    );

  // One event in twenty is followed by a resend of an earlier one.
  const sends = plan.flatMap((event, n) => (roll(20) ? [event] : [event, plan[Math.floor(n / 2)]]));
  const publishing = (async () => {
    for (const json of sends) await sleep(20, await publish(json));
  })();
  // Faults overlap. The poison is fixed in their midst, so that they also strike replays and saved events.
  const striking: unknown[] = [];
  const strike = async (count: number) => {
    for (const _ of range(count)) {
      await sleep(400 + roll(400));
      striking.push(faults.splice(roll(faults.length), 1)[0]());
    }
  };
  await strike(Math.ceil(faults.length / 2));
  await until(() => said("blocked") > 0, PATIENCE_MS);
  await service.fixAndReplay();
  await strike(faults.length);
  await Promise.all([publishing, ...striking]);

  await assertOnceAndInOrder(service, plan);
  assert.ok(said("saved") > 0, "no event was saved");
  assert.ok(service.logs().some(({ message }) => message === "Dead-lettered an event and blocked its key"));
}

/** Two events crash every process that runs them, under Google's five attempts. */
async function crashes(service: Service) {
  const plan = range(120).map((n) => ({ key: `k${n % KEYS}`, n, fate: n === 14 ? "crashes" : "fine" }));
  const keyless = { key: "none", n: 120, fate: "crashes" };
  await Promise.all(plan.map((json) => service.publisher.publish({ key: json.key, eventId: `e${json.n}`, json })));
  await service.publisher.publish({ eventId: "keyless", json: keyless });
  range(2).forEach(service.launch);

  const healthy = plan.filter(({ key, n }) => key !== "k2" || n < 14);
  const deadLetters = () => service.logs().filter(({ severity }) => severity === "ERROR");
  await until(
    async () => (await sleep(200).then(service.effects)).length === healthy.length && deadLetters().length >= 2,
    PATIENCE_MS,
  );
  const drain = new Puller(service.pubsub, service.row.drain!);
  const letters = await drain.pull(100).finally(() => drain.close());
  const charged = letters.flatMap(({ attributes }) => (attributes.deadLetterReason ? [attributes] : []));
  assert.deepEqual(new Set(charged.map(({ eventId }) => eventId)), new Set(["e14", "keyless"]));
  for (const attributes of charged) {
    assert.equal(attributes.deadLetterReason, "CrashError: The process ended while this event ran alone");
    assert.equal(attributes.CloudPubSubDeadLetterSourceDeliveryCount, "5");
  }
  await service.fixAndReplay();
  await assertOnceAndInOrder(service, [...plan, keyless]);
}

describe("the manual's first example, on the shipped table", () => {
  const db = new Database();
  async function on(options: Parameters<typeof startService>[1], play: (service: Service) => Promise<void>) {
    const service = await startService(db, options);
    await play(service).finally(() => service.close());
  }

  for (const seed of range(LAST_SEED + 1).slice(FIRST_SEED)) {
    it(`has every effect once and every key in order on a bad day, with and without the backstop (seed ${seed})`, async () => {
      const results = await Promise.allSettled(
        [true, false].map((backstop) => on({ seed, backstop }, (service) => badDay(service, seed, backstop))),
      );
      const failures = results.flatMap((result, index) =>
        result.status === "rejected" ? [`${index ? "without" : "with"} it: ${result.reason}`] : [],
      );
      assert.deepEqual(failures, []);
    });
  }

  it("dead-letters an event that crashes the process, and blames none of its neighbours", () =>
    on({ backstop: false }, crashes));
});
