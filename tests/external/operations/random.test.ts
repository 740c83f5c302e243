// Random sequences of operations on a live service. SEEDS=1-200 runs more of them.
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { Pool } from "pg";
import { formerlyLabels } from "../../../model/moves";
import { subscriptionPath, topicPath } from "../../../model/paths";
import { replayAddress, withReplayClause } from "../../../model/replay-filter";
import { find, type Story } from "../../../operations/find";
import { readMetric } from "../../../operations/google";
import { migrate } from "../../../operations/moves/migrate";
import { openStore } from "../../../operations/store";
import type { ServiceStore } from "../../../operations/store/service-store";
import { seededRandom } from "../../../sandbox/harsh";
import { range, until } from "../../client/rig";
import { PROJECT, World } from "../../operations/dlq/world";
import { Database } from "../client/database";
import { Model, type Event } from "./model";
import { Operator } from "./operator-process";
import { IDENTITY, Service } from "./service";

const [first, last = first] = (process.env.SEEDS ?? "1-3").split("-").map(Number);
const STEPS = 9;
/** Each kill moves the sandbox's clock on by a minute, to end the dead command's leases. */
const KILLS = 4;
const BACKSTOP = { deadLetterPolicy: { deadLetterTopic: topicPath(PROJECT, "dead"), maxDeliveryAttempts: 100 } };

class Incident {
  readonly model = new Model();
  readonly log: string[] = [];
  readonly world = new World();
  service!: Service;
  private store!: ServiceStore;
  private name = "ledger";
  private kills = 0;
  private readonly random: () => number;

  constructor(
    private readonly seed: number,
    private readonly operator: Operator,
    private readonly url: string,
    private readonly pool: Pool,
  ) {
    this.random = seededRandom(seed * 7919 * 104_729);
  }

  async start() {
    await this.world.start(KILLS * 61_000, this.seed);
    await this.world.connection.pubsub.topic("orders").setMetadata({ messageRetentionDuration: { seconds: 604_800 } });
    await this.world.source("ledger", BACKSTOP);
    this.service = new Service(this.world, this.pool, this.model, seededRandom(this.seed * 15_485_863));
    await this.service.start();
    this.store = await openStore(this.url);
    await until(() => this.model.events.size >= 30);
  }

  async stop() {
    await this.service.stop();
    await Promise.all([this.store.close(), this.world.stop()]);
  }

  async step() {
    const blocker = this.pick(await this.blockers());
    const skipped = this.pick([...this.model.events.values()].filter(({ fate }) => fate === "skipped"));
    const steps = [() => this.command("replay", {}), () => this.bugAndRewind()];
    if (this.name === "ledger") steps.push(() => this.move());
    if (skipped) steps.push(() => this.restore(skipped));
    if (blocker) steps.push(...range(3).map(() => () => this.mend(blocker)));
    if (blocker && blocker.kind !== "plain" && !blocker.fate) {
      steps.push(
        () => this.drop(blocker, "discarded"),
        () => this.drop(blocker, "skipped"),
        () => this.keepBlocked(blocker),
      );
    }
    await this.pick(steps)();
  }

  /** Mends all that is left, and sends every stale dead letter again. */
  async clearUp() {
    for (let round = 0; ; round++) {
      assert.ok(round < 60, "the keys do not come free");
      await this.quiet();
      const blockers = await this.blockers();
      for (const blocker of blockers) await this.mend(blocker);
      if (blockers.length > 0) continue;
      const { outcome } = await this.command("replay", {});
      if (outcome.seen === 0 && (await this.keys()).length === 0 && this.model.isComplete(await this.service.effects()))
        return;
    }
  }

  async checkFind() {
    await this.quiet();
    const [effects, keys] = [await this.service.effects(), await this.keys()];
    for (const key of this.model.keys) {
      const options = { store: this.store, subscription: this.name, waitMs: 10 };
      let story!: Story;
      await until(async () => (story = await find(this.world.connection, { key }, options)).unread.length === 0);
      const blocker = keys.find((each) => each.key === key && !each.released)?.eventId;
      this.model.checkStory(key, story.events, effects, blocker);
    }
  }

  private async mend(event: Event) {
    const { eventId, kind } = event;
    if (event.fate !== "discarded") event.fate = "mended";
    this.service.fixed.add(eventId);
    await this.whileBlocking(event, async () => {
      if (kind !== "large")
        return this.command(kind === "malformed" ? "repair" : "replay", { select: { keys: [event.key] } });
      const { events } = await find(this.world.connection, { eventId }, { subscription: this.name, waitMs: 10 });
      const id = events.find(({ state }) => state === "dead-letter")?.id;
      return id ? this.command("split", { id, into: { field: "items", size: 2 } }) : undefined;
    });
  }

  private async drop(event: Event, fate: "discarded" | "skipped") {
    if (event.isInBucket) await this.restore(event);
    event.fate = fate;
    event.hasNoPlace = true;
    const [command, options] =
      fate === "discarded" ? ["discard", {}] : ["quarantine", { reason: "a test", unblock: true }];
    await this.whileBlocking(event, () => this.command(command, { ...options, ...only(event) }, event));
  }

  private async keepBlocked(event: Event) {
    event.isInBucket = true;
    await this.command("quarantine", { reason: "a test", keepBlocked: true, ...only(event) }, event);
  }

  /** A key's records go together, since none may overtake another. */
  private async restore({ key }: Event) {
    const select = { keys: [key] };
    const records = this.model.of(key).filter(({ isInBucket, fate }) => isInBucket ?? fate === "skipped");
    for (const event of records) {
      Object.assign(event, {
        wasRestored: true,
        isInBucket: undefined,
        fate: event.fate === "skipped" ? undefined : event.fate,
      });
    }
    for (let tries = 0; ; tries++) {
      const { ok, outcome } = await this.command("restore", { select });
      if (ok && !isHeldBack(outcome)) return;
      assert.ok(tries < 20, "the restore does not finish");
      // An earlier event of the key, restored before, may have failed again.
      const earlier = (await this.blockers()).find((each) => each.key === key && !records.includes(each));
      await sleep(100 * tries, await (earlier ? this.mend(earlier) : this.command("replay", { select })));
    }
  }

  private async bugAndRewind() {
    const { service } = this;
    const since = new Date(Date.now() + 20);
    service.bugSince = since;
    service.lostToBug = 0;
    await sleep(40);
    const key = `bug${this.log.length}`;
    for (const _ of range(6)) await service.publish(key, "plain");
    await until(() => service.lostToBug >= 2);
    await sleep(this.random() * 300);
    const { ok, outcome } = await this.command("rewind", { since });
    assert.ok(ok, outcome);
    await this.quietKeys();
  }

  private async move() {
    const { world } = this;
    this.log.push("move");
    const filter = withReplayClause(replayAddress(topicPath(PROJECT, "orders"), IDENTITY));
    await world.source("ledger-v2", { ...BACKSTOP, filter, labels: formerlyLabels([IDENTITY]) });
    this.name = "ledger-v2";
    // What operators do meanwhile reaches the new subscription too, and comes again from there.
    for (const event of (await this.blockers()).slice(0, 2)) {
      if (event.kind !== "plain" && !event.fate && this.random() < 0.5) await this.drop(event, "skipped");
      else await this.mend(event);
    }
    await until(async () => {
      world.sandbox.skip(60_000);
      return (await migrate(world.connection, { name: this.name, waitMs: 0 })).step === "move-consumer";
    });
    await this.service.deploy(this.name);
    await world.connection.pubsub.subscription("ledger").delete();
  }

  /** Repeats a command as an operator would, until the event no longer blocks its key. */
  private async whileBlocking(event: Event, command: () => Promise<{ outcome: any } | undefined>) {
    if (event.isInBucket) await this.restore(event);
    for (let tries = 0; (await this.blockers()).includes(event); tries++) {
      assert.ok(tries < 20, `${event.eventId} keeps blocking its key`);
      const result = await command();
      if (isHeldBack(result?.outcome)) await this.command("replay", { select: { keys: [event.key] } });
      // A pull that was cancelled as a dead letter came can hide that for an ack deadline.
      await sleep(50 + 100 * tries);
    }
  }

  /** Runs a command until it ends by itself. After a kill, someone may first replay everything. */
  private async command(command: string, options: object, event?: Event): Promise<any> {
    const killAt =
      this.kills < KILLS && this.random() < 0.3 ? 1 + this.random() * (command === "rewind" ? 1.3 : 5) : Infinity;
    const result = await this.operator.run(
      this.world,
      this.url,
      command,
      { name: this.name, waitMs: 10, by: "ana", ...options },
      killAt,
    );
    const { counts, problems, stopped } = result?.outcome ?? {};
    const told = result ? JSON.stringify(counts ? { counts, problems, stopped } : result.outcome) : "killed";
    this.log.push(`${command} ${JSON.stringify(options)}: ${told}`);
    // Monitoring's newest points come after the command.
    this.world.sandbox.skip(3 * 60_000);
    if (result) return result;
    this.kills++;
    this.world.expireLeases();
    if (command !== "rewind" && this.random() < 0.3) {
      if (event) event.wasRestored = true;
      await this.command("replay", {});
    }
    return this.command(command, options, event);
  }

  private keys() {
    return this.service.store.blockedKeys(IDENTITY);
  }

  /** A part stands for the event that was split. */
  private async blockers() {
    const blocked = (await this.keys()).filter(({ released }) => !released);
    return blocked.map(
      ({ eventId }) =>
        this.model.events.get(eventId) ?? { key: eventId.split(":")[0], eventId, kind: "plain" as const },
    );
  }

  private quietKeys() {
    return until(async () => (await this.keys()).every(({ released, awaited }) => !released && !awaited));
  }

  /** The subscription is empty, and every saved event that can run has. */
  private async quiet() {
    const isEmpty = async () =>
      (await readMetric(this.world.connection, "depth", subscriptionPath(PROJECT, this.name)))[0]?.value === 0;
    await until(isEmpty);
    await this.quietKeys();
  }

  private pick<T>(items: T[]) {
    return items[Math.floor(this.random() * items.length)];
  }
}

/** By a stale dead letter of an earlier event. */
const isHeldBack = (outcome: any) => /an earlier message/.test(JSON.stringify(outcome?.problems ?? ""));
const only = ({ eventId }: Event) => ({ select: { attributes: { eventId } } });

describe("random operations on a live service, any of which may be killed", () => {
  const database = new Database();
  let operator: Operator;
  before(() => (operator = new Operator()));
  after(() => operator.stop());

  for (let seed = first; seed <= last; seed++) {
    it(`leave every effect once and in order, and find agrees (seed ${seed})`, async () => {
      await database.pool.query(`CREATE DATABASE seed_${seed}`);
      const url = Object.assign(new URL(database.server.url), { pathname: `seed_${seed}` }).href;
      const pool = new Pool({ connectionString: url });
      const incident = new Incident(seed, operator, url, pool);
      try {
        await incident.start();
        for (const _ of range(STEPS)) await incident.step();
        await incident.service.stopPublishing();
        await incident.checkFind();
        await incident.clearUp();
        incident.model.checkEffects(await incident.service.effects());
        await incident.checkFind();
        if (process.env.SEEDS)
          console.log(
            `seed ${seed}: ${incident.model.events.size} events; ${incident.log.map((line) => line.replace(/ .*?(killed)?$/, " $1").trim()).join(", ")}`,
          );
      } catch (error) {
        const { rows } = await pool.query("SELECT state FROM processed_events_keys");
        console.error(incident.log.join("\n"), JSON.stringify(rows));
        throw error;
      } finally {
        await incident.stop();
        await pool.end();
      }
    });
  }
});
